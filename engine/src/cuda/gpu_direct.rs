//! GPUDirect RDMA: staging slots in the GPU's own memory, which the adapter reads and writes.

use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::sync::Arc;

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::CUmemRangeHandleType::CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD;
use cudarc::driver::sys::{self, CUdeviceptr};
use ringtune_core::ReduceOp;

use super::driver::{DeviceMemory, PrimaryContext};
use super::warnings::warn_once;
use crate::transport::GpuRegistration;
use crate::{Communicator, Error};

/// Adapters map GPU memory in pages of this size, which no host's pages exceed.
const GPU_PAGE_BYTES: usize = 64 << 10;

/// Whole pages of GPU memory, which an adapter can be given. The host must never touch them.
pub(super) struct AdapterMemory {
    allocation: DeviceMemory,
    bytes: usize,
}

/// These need the context to be current.
impl AdapterMemory {
    pub(super) fn allocate(context: &Arc<PrimaryContext>, bytes: usize) -> Result<Self, Error> {
        let bytes = bytes.next_multiple_of(GPU_PAGE_BYTES);
        // A small allocation can start anywhere in a page.
        Ok(Self { allocation: DeviceMemory::allocate(context, bytes + GPU_PAGE_BYTES)?, bytes })
    }

    fn start(&self) -> CUdeviceptr {
        self.allocation.raw.next_multiple_of(GPU_PAGE_BYTES as u64)
    }

    pub(super) fn pages(&self) -> *mut [u8] {
        std::ptr::slice_from_raw_parts_mut(
            std::ptr::without_provenance_mut(self.start() as usize),
            self.bytes,
        )
    }

    /// The pages as a DMA-BUF, if the driver can export one. Only NVIDIA's open kernel module does.
    pub(super) fn export(&self) -> Option<OwnedFd> {
        self.allocation
            .context
            .attribute(CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED)
            .ok()
            .filter(|can| *can != 0)?;
        let (mut descriptor, kind) = (-1_i32, CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD);
        // SAFETY: the range is whole pages of one allocation, and the call writes a descriptor that nothing else owns.
        unsafe {
            let place = (&raw mut descriptor).cast();
            let exported = sys::cuMemGetHandleForAddressRange(place, self.start(), self.bytes, kind, 0);
            exported.result().ok().map(|()| OwnedFd::from_raw_fd(descriptor))
        }
    }
}

/// Whether the job's adapters take the GPUs' data from GPU memory. All ranks call this together, and get one answer.
pub(super) fn is_used(host: &mut Communicator, context: &Arc<PrimaryContext>) -> Result<bool, Error> {
    let (own, rank) = (try_registering(host, context)?, host.connections.control.global_rank());
    let mut all_can = [u8::from(own.is_ok())];
    host.all_reduce_in_place(&mut all_can, ReduceOp::Min)?;
    match own {
        Ok(way) if all_can == [1] => tracing::info!("rank {rank} uses GPUDirect RDMA, through {way}"),
        Ok(_) => tracing::info!("rank {rank} stages RDMA through pinned memory, as another rank must"),
        Err(cause) => {
            warn_once(format!("rank {rank} stages RDMA through pinned memory, which is slower: {cause}"))
        }
    }
    Ok(all_can == [1])
}

/// An inner error says why this rank's adapters should not be given its GPU's memory.
fn try_registering(
    host: &Communicator,
    context: &Arc<PrimaryContext>,
) -> Result<Result<GpuRegistration, String>, Error> {
    if context.attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED)? == 0 {
        return Ok(Err("its GPU does not support GPUDirect RDMA".into()));
    }
    let sample = AdapterMemory::allocate(context, GPU_PAGE_BYTES)?;
    let dma_buf = sample.export();
    // SAFETY: the sample outlives the call.
    Ok(unsafe { host.connections.check_gpu_direct(sample.pages(), dma_buf.as_ref().map(AsFd::as_fd)) })
}
