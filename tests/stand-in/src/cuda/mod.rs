//! The driver's calls: here those for devices and contexts.

mod kernels;
pub(crate) mod memory;
pub(crate) mod streams;

use std::cell::RefCell;
use std::ffi::{c_char, c_int};

use crate::exports::{Out, exports, require, text};
use crate::machine::MACHINE;

const OUT_OF_MEMORY: c_int = 2;
const NO_DEVICE: c_int = 100;
const INVALID_DEVICE: c_int = 101;
pub(crate) const NOT_SUPPORTED: c_int = 801;

thread_local! {
    /// A context is its device's number plus 1.
    static CONTEXTS: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
}

/// The device of this thread's context. Ends the process if there is none.
pub(crate) fn current_device() -> usize {
    CONTEXTS.with_borrow(|stack| stack.last().expect("a context is current") - 1)
}

/// This thread's context, or 0.
pub(crate) fn context() -> usize {
    CONTEXTS.with_borrow(|stack| stack.last().copied().unwrap_or(0))
}

pub(crate) fn set_context(context: usize) {
    CONTEXTS.with_borrow_mut(|stack| {
        stack.pop();
        stack.push(context)
    })
}

fn check_device(device: c_int) -> Result<(), c_int> {
    require((0..MACHINE.gpus).contains(&device), INVALID_DEVICE)
}

exports! {
    fn cuInit(_: u32) { require(MACHINE.gpus != 0, NO_DEVICE).and(check_device(0)) }
    fn cuDriverGetVersion(version: Out<c_int>) { version.set(12_080) }
    fn cuGetErrorName(code: c_int, name: Out<*const c_char>) {
        name.set(match code {
            OUT_OF_MEMORY => c"CUDA_ERROR_OUT_OF_MEMORY",
            NOT_SUPPORTED => c"CUDA_ERROR_NOT_SUPPORTED",
            _ => c"CUDA_ERROR_INVALID_DEVICE",
        }.as_ptr())
    }
    fn cuDeviceGetCount(count: Out<c_int>) { count.set(MACHINE.gpus) }
    fn cuDeviceGet(device: Out<c_int>, ordinal: c_int) { check_device(ordinal).map(|()| device.set(ordinal)) }
    fn cuDeviceGetName(name: Out<u8>, _: c_int, _: c_int) { name.fill(format!("{}\0", MACHINE.model).as_bytes()) }
    fn cuDeviceGetPCIBusId(id: Out<u8>, _: c_int, device: c_int) { id.fill(format!("0000:{device:02}:00.0\0").as_bytes()) }
    fn cuDeviceGetByPCIBusId(device: Out<c_int>, id: *const c_char) { device.set(text(id)[5..7].parse().unwrap()) }
    fn cuDeviceCanAccessPeer(can: Out<c_int>, one: c_int, other: c_int) {
        can.set((one / MACHINE.gpus_per_switch == other / MACHINE.gpus_per_switch).into())
    }
    fn cuDeviceGetAttribute(value: Out<c_int>, attribute: c_int, _: c_int) {
        value.set(match attribute {
            16 => MACHINE.multiprocessors,
            20 => MACHINE.compute_mode,
            75 => MACHINE.compute_capability,
            // Memory pools.
            115 => 0,
            _ => panic!("attribute {attribute} is unknown"),
        })
    }
    fn cuDeviceTotalMem_v2(bytes: Out<usize>, _: c_int) { bytes.set(memory::CAPACITY) }
    fn cuDevicePrimaryCtxRetain(context: Out<usize>, device: c_int) { context.set(device as usize + 1) }
    fn cuDevicePrimaryCtxRelease_v2(_: c_int) {}
    fn cuCtxGetCurrent(current: Out<usize>) { current.set(context()) }
    fn cuCtxSetCurrent(context: usize) { set_context(context) }
    fn cuCtxPushCurrent_v2(context: usize) { CONTEXTS.with_borrow_mut(|stack| stack.push(context)) }
    fn cuCtxPopCurrent_v2(context: Out<usize>) { context.set(CONTEXTS.with_borrow_mut(|stack| stack.pop().unwrap())) }
    fn cuCtxEnablePeerAccess(context: usize, _: u32) { assert_ne!(context - 1, current_device()) }
    // Only copies outside any stream come before it, and those are done at once.
    fn cuCtxSynchronize() {}
}
