//! The driver's calls. Work is done at once, and events read a clock that only collectives move.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64};
use std::sync::{Mutex, MutexGuard};

use crate::machine::MACHINE;

const OUT_OF_MEMORY: c_int = 2;
const NO_DEVICE: c_int = 100;
const INVALID_DEVICE: c_int = 101;
const NOT_READY: c_int = 600;
const MEMORY_BYTES: usize = 1 << 30;

pub(crate) static CLOCK_NANOS: AtomicU64 = AtomicU64::new(0);
pub(crate) static IS_STUCK: AtomicBool = AtomicBool::new(false);
pub(crate) static DEVICE: AtomicI32 = AtomicI32::new(-1);

/// Allocations by their address.
pub(crate) struct Memory(BTreeMap<usize, Vec<u8>>);

pub(crate) fn memory() -> MutexGuard<'static, Memory> {
    static MEMORY: Mutex<Memory> = Mutex::new(Memory(BTreeMap::new()));
    MEMORY.lock().unwrap()
}

impl Memory {
    /// Ends the process if the bytes are not inside one allocation.
    pub(crate) fn at(&mut self, address: usize, length: usize) -> &mut [u8] {
        let (start, bytes) = self.0.range_mut(..=address).next_back().expect("the address is the device's");
        &mut bytes[address - start..][..length]
    }
}

/// Exports each function under its own name. A result that is left out means success.
macro_rules! exports {
    ($(fn $name:ident($($argument:tt: $kind:ty),*) $body:block)+) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($argument: $kind),*) -> c_int {
            Status::code($body)
        }
    )+};
}
pub(crate) use exports;

pub(crate) trait Status {
    fn code(self) -> c_int;
}

impl Status for () {
    fn code(self) -> c_int {
        0
    }
}

impl Status for Result<(), c_int> {
    fn code(self) -> c_int {
        self.err().unwrap_or(0)
    }
}

fn require(holds: bool, error: c_int) -> Result<(), c_int> {
    holds.then_some(()).ok_or(error)
}

/// # Safety
/// `pointer` must be good for `length` bytes.
unsafe fn host<'a>(pointer: *mut c_void, length: usize) -> &'a mut [u8] {
    // SAFETY: by this function's contract.
    unsafe { std::slice::from_raw_parts_mut(pointer.cast(), length) }
}

/// A place that the caller gives for a result.
#[repr(transparent)]
pub(crate) struct Out<T>(*mut T);

impl<T> Out<T> {
    pub(crate) fn set(self, value: T) {
        // SAFETY: only C callers make these, from a place of that type.
        unsafe { self.0.write(value) }
    }
}

type Event = &'static AtomicU64;

exports! {
    fn cuInit(_: u32) { require(MACHINE.gpus != 0, NO_DEVICE).and(require(MACHINE.gpus > 0, INVALID_DEVICE)) }
    fn cuDriverGetVersion(version: Out<c_int>) { version.set(12_080) }
    fn cuGetErrorName(code: c_int, name: Out<*const c_char>) {
        name.set(if code == OUT_OF_MEMORY { c"CUDA_ERROR_OUT_OF_MEMORY" } else { c"CUDA_ERROR_INVALID_DEVICE" }.as_ptr())
    }
    fn cuDeviceGetCount(count: Out<c_int>) { count.set(MACHINE.gpus) }
    fn cuDeviceGet(device: Out<c_int>, ordinal: c_int) {
        require(ordinal < MACHINE.gpus, INVALID_DEVICE).map(|()| device.set(ordinal))
    }
    fn cuDeviceGetName(name: *mut c_void, length: c_int, _: c_int) {
        let text = format!("{}\0", MACHINE.model);
        // SAFETY: the caller gives that much room.
        let room = unsafe { host(name, length as usize) };
        room[..text.len()].copy_from_slice(text.as_bytes())
    }
    fn cuDeviceGetAttribute(value: Out<c_int>, attribute: c_int, _: c_int) {
        assert_eq!(attribute, 20, "only the compute mode is known");
        value.set(MACHINE.compute_mode)
    }
    fn cuDeviceTotalMem_v2(bytes: Out<usize>, _: c_int) { bytes.set(MEMORY_BYTES) }
    fn cuDevicePrimaryCtxRetain(context: Out<usize>, device: c_int) { context.set(device as usize + 1) }
    fn cuCtxSetCurrent(context: usize) { DEVICE.store(context as i32 - 1, SeqCst) }
    fn cuCtxSynchronize() {}
    fn cuStreamCreate(stream: Out<usize>, _: u32) { stream.set(1) }
    fn cuEventCreate(event: Out<Event>, flags: u32) {
        assert_eq!(flags, 0, "the event could not be timed");
        event.set(Box::leak(Box::default()))
    }
    fn cuEventRecord(event: Event, _: usize) { event.store(CLOCK_NANOS.load(SeqCst), SeqCst) }
    fn cuEventQuery(_: Event) { require(!IS_STUCK.load(SeqCst), NOT_READY) }
    fn cuEventElapsedTime(millis: Out<f32>, start: Event, end: Event) {
        millis.set((end.load(SeqCst) - start.load(SeqCst)) as f32 / 1e6)
    }
    fn cuMemHostAlloc(pointer: Out<*mut u8>, bytes: usize, _: u32) { pointer.set(vec![0_u8; bytes].leak().as_mut_ptr()) }
    fn cuMemAlloc_v2(address: Out<usize>, bytes: usize) {
        require(bytes <= MEMORY_BYTES, OUT_OF_MEMORY).map(|()| {
            let allocation = vec![0xee; bytes];
            address.set(allocation.as_ptr().addr());
            memory().0.insert(allocation.as_ptr().addr(), allocation);
        })
    }
    fn cuMemFree_v2(address: usize) { drop(memory().0.remove(&address).expect("it is allocated")) }
    fn cuMemcpyHtoD_v2(to: usize, from: *const u8, bytes: usize) {
        // SAFETY: the caller gives that many bytes.
        memory().at(to, bytes).copy_from_slice(unsafe { std::slice::from_raw_parts(from, bytes) })
    }
    fn cuMemcpyDtoH_v2(to: *mut c_void, from: usize, bytes: usize) {
        // SAFETY: the caller gives that much room.
        unsafe { host(to, bytes) }.copy_from_slice(memory().at(from, bytes))
    }
    fn cuMemcpyDtoD_v2(to: usize, from: usize, bytes: usize) {
        let copied = memory().at(from, bytes).to_vec();
        memory().at(to, bytes).copy_from_slice(&copied)
    }
}
