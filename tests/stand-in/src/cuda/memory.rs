//! Device memory. Each allocation is an anonymous file, so that another process can map it.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::fs::File;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::sync::{Mutex, MutexGuard};

use rustix::fs::{FlockOperation, MemfdFlags, fcntl_lock, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};

use super::capture::check_unsafe_call;
use super::context::current_device;
use super::status::{INVALID_VALUE, NOT_SUPPORTED, OUT_OF_MEMORY};
use super::streams::{Stream, synchronize};
use crate::exports::{Out, exports, require};
use crate::machine::MACHINE;

pub(super) const CAPACITY: usize = 1 << 30;
/// This much of a new allocation holds rubbish. The rest stays untouched, and takes no room.
const DIRTY_BYTES: usize = 5 << 20;

struct Allocation {
    size: usize,
    /// A process that imports it holds a shared lock on this.
    file: File,
    is_imported: bool,
}

/// Allocations by their address.
pub(crate) struct Memory(BTreeMap<usize, Allocation>);

pub(crate) fn memory() -> MutexGuard<'static, Memory> {
    static MEMORY: Mutex<Memory> = Mutex::new(Memory(BTreeMap::new()));
    MEMORY.lock().unwrap()
}

impl Memory {
    /// Ends the process if the bytes are not inside one allocation.
    pub(crate) fn at(&mut self, address: usize, length: usize) -> &mut [u8] {
        if length == 0 {
            return &mut [];
        }
        let (start, Allocation { size, .. }) =
            self.0.range(..=address).next_back().expect("the address is the device's");
        assert!(address + length <= start + size, "{length} bytes pass the end of an allocation");
        // SAFETY: they are mapped.
        unsafe { std::slice::from_raw_parts_mut(address as *mut u8, length) }
    }

    pub(super) fn allocate(&mut self, bytes: usize) -> usize {
        current_device();
        let file = File::from(memfd_create("device", MemfdFlags::CLOEXEC).unwrap());
        file.set_len(bytes.max(1) as u64).unwrap();
        let address = self.map(file, false);
        self.at(address, bytes.min(DIRTY_BYTES)).fill(0xee);
        address
    }

    fn map(&mut self, file: File, is_imported: bool) -> usize {
        let size = file.metadata().unwrap().len() as usize;
        // SAFETY: the kernel picks a free address.
        let address = unsafe {
            mmap(std::ptr::null_mut(), size, ProtFlags::READ | ProtFlags::WRITE, MapFlags::SHARED, &file, 0)
        };
        let address = address.unwrap() as usize;
        self.0.insert(address, Allocation { size, file, is_imported });
        address
    }

    fn is_imported(&self, address: usize) -> bool {
        self.0.range(..=address).next_back().is_some_and(|(_, allocation)| allocation.is_imported)
    }

    /// A kernel that still uses the memory then crashes.
    fn unmap(&mut self, address: usize) {
        let Allocation { size, file, is_imported } = self.0.remove(&address).expect("it is allocated");
        // CUDA's reference makes this undefined behaviour.
        let is_in_use = !is_imported && fcntl_lock(file, FlockOperation::NonBlockingLockExclusive).is_err();
        assert!(!is_in_use, "memory is freed before the process that imported it has closed it");
        // SAFETY: this is the mapping.
        unsafe { munmap(address as _, size) }.unwrap()
    }
}

/// A process and one of its files.
#[repr(C)]
struct Handle([u32; 16]);

fn read_host(from: usize, bytes: usize) -> Vec<u8> {
    if bytes == 0 {
        return Vec::new();
    }
    // SAFETY: the caller gives that many bytes.
    unsafe { std::slice::from_raw_parts(from as *const u8, bytes) }.to_vec()
}

fn write(to: usize, bytes: &[u8]) {
    memory().at(to, bytes.len()).copy_from_slice(bytes)
}

fn copy_on_device(to: usize, from: usize, bytes: usize) {
    let copied = memory().at(from, bytes).to_vec();
    if !(MACHINE.loses_peer_writes && memory().is_imported(to)) {
        write(to, &copied)
    }
}

exports! {
    fn cuMemAlloc_v2(address: Out<usize>, bytes: usize) {
        check_unsafe_call()?;
        require(bytes <= CAPACITY, OUT_OF_MEMORY).map(|()| address.set(memory().allocate(bytes)))
    }
    fn cuMemFree_v2(address: usize) { check_unsafe_call().map(|()| memory().unmap(address)) }
    fn cuMemHostAlloc(address: Out<usize>, bytes: usize, _: u32) { check_unsafe_call().map(|()| address.set(memory().allocate(bytes))) }
    fn cuMemFreeHost(address: usize) { check_unsafe_call().map(|()| memory().unmap(address)) }
    fn cuMemHostRegister_v2(address: usize, _: usize, _: u32) { check_unsafe_call().map(|()| assert_eq!(address % 4096, 0)) }
    fn cuMemHostUnregister(_: usize) { check_unsafe_call() }
    fn cuMemHostGetDevicePointer_v2(mapped: Out<usize>, address: usize, _: u32) { mapped.set(address) }
    fn cuIpcGetMemHandle(handle: Out<Handle>, address: usize) {
        let mut words = [0; 16];
        words[..2].copy_from_slice(&[std::process::id(), memory().0[&address].file.as_raw_fd() as u32]);
        handle.set(Handle(words))
    }
    fn cuIpcOpenMemHandle_v2(address: Out<usize>, handle: Handle, _: c_int) {
        let [process, file, ..] = handle.0;
        assert_ne!(process, std::process::id(), "a handle cannot be opened where it was made");
        require(MACHINE.gpu_without_ipc != Some(current_device()), NOT_SUPPORTED).map(|()| {
            let file = File::options().read(true).write(true).open(format!("/proc/{process}/fd/{file}")).unwrap();
            fcntl_lock(&file, FlockOperation::NonBlockingLockShared).unwrap();
            address.set(memory().map(file, true))
        })
    }
    fn cuIpcCloseMemHandle(address: usize) { memory().unmap(address) }
    // No adapter takes this for a DMA-BUF, so its user has to go on to the peer-memory module.
    fn cuMemGetHandleForAddressRange(descriptor: Out<c_int>, address: usize, bytes: usize, kind: c_int, _: u64) {
        require(MACHINE.has_dma_buf, NOT_SUPPORTED)?;
        require(kind == 1 && bytes > 0 && (address | bytes).is_multiple_of(4096), INVALID_VALUE)?;
        memory().at(address, bytes);
        descriptor.set(File::open("/dev/null").unwrap().into_raw_fd());
        Ok(())
    }

    // These four are on the default stream.
    fn cuMemsetD8_v2(to: usize, byte: u8, bytes: usize) { synchronize(None).map(|()| memory().at(to, bytes).fill(byte)) }
    fn cuMemcpyHtoD_v2(to: usize, from: usize, bytes: usize) { synchronize(None).map(|()| write(to, &read_host(from, bytes))) }
    fn cuMemcpyDtoH_v2(to: Out<u8>, from: usize, bytes: usize) { synchronize(None).map(|()| to.fill(memory().at(from, bytes))) }
    fn cuMemcpyDtoD_v2(to: usize, from: usize, bytes: usize) { synchronize(None).map(|()| copy_on_device(to, from, bytes)) }

    fn cuMemsetD8Async(to: usize, byte: u8, bytes: usize, stream: Option<&Stream>) {
        Stream::or_default(stream).copy(move || memory().at(to, bytes).fill(byte))
    }
    fn cuMemcpyHtoDAsync_v2(to: usize, from: usize, bytes: usize, stream: Option<&Stream>) {
        let stream = Stream::or_default(stream);
        // A graph keeps only the address, and reads it at every launch.
        let staged = (!stream.is_capturing()).then(|| read_host(from, bytes));
        stream.copy(move || match &staged {
            Some(staged) => write(to, staged),
            None => write(to, &read_host(from, bytes)),
        })
    }
    fn cuMemcpyDtoDAsync_v2(to: usize, from: usize, bytes: usize, stream: Option<&Stream>) {
        Stream::or_default(stream).copy(move || copy_on_device(to, from, bytes))
    }
    fn cuMemcpyDtoHAsync_v2(to: Out<u8>, from: usize, bytes: usize, stream: Option<&Stream>) {
        synchronize(stream).map(|()| to.fill(memory().at(from, bytes)))
    }
}
