//! The driver's virtual memory management, from which NCCL takes its own buffers.
//!
//! Only kernels would use these across processes, so nothing is shared, and untouched pages take no room.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::fs::File;
use std::os::fd::IntoRawFd;
use std::sync::Mutex;

use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap_anonymous, mprotect};

use crate::exports::{Out, functions};

const GRANULARITY: usize = 2 << 20;
const INVALID_VALUE: c_int = 1;
/// Nothing tells one handle from another.
const HANDLE: u64 = 1;

/// The length of each mapping, by its start.
static MAPPINGS: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

fn reserve(bytes: usize, access: ProtFlags) -> usize {
    // SAFETY: the kernel picks a free address.
    let start = unsafe {
        mmap_anonymous(std::ptr::null_mut(), bytes, access, MapFlags::PRIVATE | MapFlags::NORESERVE)
    };
    start.unwrap() as usize
}

pub(super) fn anonymous(bytes: usize) -> usize {
    reserve(bytes.max(1), ProtFlags::READ | ProtFlags::WRITE)
}

fn mapping_at(address: usize) -> Result<(usize, usize), c_int> {
    let mappings = MAPPINGS.lock().unwrap();
    let below = mappings.range(..=address).next_back().map(|(start, bytes)| (*start, *bytes));
    below.filter(|(start, bytes)| address < start + bytes).ok_or(INVALID_VALUE)
}

functions! {
    fn cuMemAddressFree | cuMemRelease | cuMemSetAccess | cuMulticastAddDevice | cuMulticastBindAddr | cuMulticastBindMem
        | cuMulticastUnbind() {}
    fn cuMemGetAllocationGranularity | cuMulticastGetGranularity(bytes: Out<usize>) { bytes.set(GRANULARITY) }
    fn cuMemCreate | cuMulticastCreate | cuMemImportFromShareableHandle(handle: Out<u64>) { handle.set(HANDLE) }
    // Pinned memory that is shared by file descriptor, on a device.
    fn cuMemGetAllocationPropertiesFromHandle(properties: Out<[c_int; 3]>) { properties.set([1; 3]) }
    // NCCL sends the descriptor to its peer, so it has to be a real one.
    fn cuMemExportToShareableHandle(descriptor: Out<c_int>) { descriptor.set(File::open("/dev/null").unwrap().into_raw_fd()) }
    fn cuMemAddressReserve(address: Out<usize>, bytes: usize, alignment: usize) {
        let alignment = alignment.max(GRANULARITY);
        address.set(reserve(bytes + alignment, ProtFlags::empty()).next_multiple_of(alignment))
    }
    fn cuMemMap(address: usize, bytes: usize) {
        MAPPINGS.lock().unwrap().insert(address, bytes);
        // SAFETY: NCCL maps only into addresses that it has reserved.
        unsafe { mprotect(address as _, bytes, MprotectFlags::READ | MprotectFlags::WRITE) }.unwrap()
    }
    fn cuMemUnmap(address: usize) { MAPPINGS.lock().unwrap().remove(&address).map(drop).ok_or(INVALID_VALUE) }
    fn cuMemRetainAllocationHandle(handle: Out<u64>, address: usize) { mapping_at(address).map(|_| handle.set(HANDLE)) }
    fn cuMemGetAddressRange(start: Option<&mut usize>, bytes: Option<&mut usize>, address: usize) {
        mapping_at(address).map(|found| {
            start.into_iter().for_each(|start| *start = found.0);
            bytes.into_iter().for_each(|bytes| *bytes = found.1)
        })
    }
}
