//! The registration of memory that is not a link's own. None outlives its memory.
//!
//! - A caller's buffer is registered for one call, since nothing tells when it is freed.
//! - A shared buffer stays registered until it, or the communicator, is dropped.
//! - A GPU's staging slots are registered for the life of their connection.

use std::ops::Range;
#[cfg(feature = "cuda")]
use std::os::fd::BorrowedFd;
use std::ptr::slice_from_raw_parts;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use crate::shared::Allocation;
use crate::verbs::{Access, Adapter, MemoryRegion};

/// A shorter message costs less to copy than to agree on its destination.
pub(super) const MIN_DIRECT_BYTES: usize = 32 << 10;
/// A shorter buffer costs less to copy than to register for one call.
const MIN_REGISTERED_BYTES: usize = 1 << 20;

/// The keys of registered memory: this rank's, and the one for its peer.
#[derive(Clone, Copy)]
pub(super) struct MemoryKeys {
    pub(super) local: u32,
    pub(super) remote: u32,
}

impl MemoryKeys {
    pub(super) fn of(region: &MemoryRegion) -> Self {
        Self { local: region.local_key, remote: region.remote_key }
    }
}

/// Whose memory a message lies in.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "cuda"), expect(dead_code, reason = "only GPUs have staging slots"))]
pub(super) enum MemoryOwner {
    Call,
    /// A GPU's staging slots, in the host's memory.
    PinnedStaging,
    /// Staging slots that the processor must not touch, and whose writes must be flushed.
    Gpu,
}

/// Memory that a message can be sent from, or received into, in place of its slot.
#[derive(Clone, Copy)]
pub(super) struct Registered {
    pub(super) address: u64,
    pub(super) bytes: u64,
    pub(super) keys: MemoryKeys,
    pub(super) owner: MemoryOwner,
}

pub(super) fn range_of(memory: *const [u8]) -> Range<usize> {
    let start = memory.cast::<u8>() as usize;
    start..start + memory.len()
}

pub(super) fn holds(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A buffer that is registered with each adapter when a message first needs that.
struct LazyRegions {
    range: Range<usize>,
    access: Access,
    /// By adapter. There is no region where the registration has failed.
    regions: Vec<(usize, Option<MemoryRegion>)>,
}

impl LazyRegions {
    fn new(range: Range<usize>, access: Access) -> Self {
        Self { range, access, regions: Vec::new() }
    }

    fn keys(&mut self, adapter: &Arc<Adapter>) -> Option<MemoryKeys> {
        if self.regions.iter().all(|(index, _)| *index != adapter.index) {
            let memory = slice_from_raw_parts(self.range.start as *const u8, self.range.len());
            // SAFETY: this is dropped when its call ends, or emptied before its shared buffer is freed.
            let region = unsafe { adapter.register(memory, self.access) };
            let region = region.inspect_err(|problem| tracing::debug!("a buffer is copied, since {problem}"));
            self.regions.push((adapter.index, region.ok()));
        }
        self.regions.iter().find(|(index, _)| *index == adapter.index)?.1.as_ref().map(MemoryKeys::of)
    }
}

/// Attached to a shared buffer, which drops it just before its pages are freed.
struct Deregistration(Weak<Mutex<LazyRegions>>);

impl Drop for Deregistration {
    fn drop(&mut self) {
        if let Some(buffer) = self.0.upgrade() {
            *lock(&buffer) = LazyRegions::new(0..0, Access::Nothing);
        }
    }
}

/// A caller's buffer, while calls use it.
struct OpenBuffer {
    buffer: LazyRegions,
    calls: usize,
    /// Whether it overlaps another call's. A message there could belong to either, and outlast the other's registration.
    is_ambiguous: bool,
}

#[derive(Default)]
struct Buffers {
    shared: Vec<Arc<Mutex<LazyRegions>>>,
    open: Vec<OpenBuffer>,
}

/// The buffers of one communicator's calls, which its connections send from and receive into.
#[derive(Default)]
pub(crate) struct CallMemory(Mutex<Buffers>);

/// The input and the output, or in place, only the one that holds the other.
fn distinct(operands: [*const [u8]; 2]) -> impl Iterator<Item = (Range<usize>, Access)> {
    let [input, output] = operands.map(range_of);
    let buffers = match (holds(&input, &output) && !output.is_empty(), holds(&output, &input)) {
        (_, true) => [(0..0, Access::Nothing), (output, Access::Write)],
        (true, _) => [(0..0, Access::Nothing), (input, Access::Write)],
        _ => [(input, Access::Nothing), (output, Access::Write)],
    };
    buffers.into_iter().filter(|(range, _)| range.len() >= MIN_DIRECT_BYTES)
}

impl CallMemory {
    /// Lets messages use a call's input and output, which must stay valid until [`Self::end_call`] or [`Self::end_all`].
    pub(crate) fn begin_call(&self, operands: [*const [u8]; 2]) {
        for (range, access) in distinct(operands) {
            let Buffers { shared, open } = &mut *lock(&self.0);
            if shared.iter().any(|buffer| holds(&lock(buffer).range, &range)) {
                continue;
            }
            if let Some(allocation) =
                Allocation::find(slice_from_raw_parts(range.start as *const u8, range.len()))
            {
                let buffer =
                    Arc::new(Mutex::new(LazyRegions::new(range_of(allocation.memory()), Access::Write)));
                allocation.attach(Box::new(Deregistration(Arc::downgrade(&buffer))));
                shared.retain(|buffer| !lock(buffer).range.is_empty());
                shared.push(buffer);
            } else if let Some(same) =
                open.iter_mut().find(|one| one.buffer.range == range && one.buffer.access == access)
            {
                same.calls += 1;
            } else {
                let mut is_ambiguous = false;
                for other in open
                    .iter_mut()
                    .filter(|one| one.buffer.range.start < range.end && range.start < one.buffer.range.end)
                {
                    (other.is_ambiguous, is_ambiguous) = (true, true);
                }
                open.push(OpenBuffer { buffer: LazyRegions::new(range, access), calls: 1, is_ambiguous });
            }
        }
    }

    pub(crate) fn end_call(&self, operands: [*const [u8]; 2]) {
        for (range, access) in distinct(operands) {
            lock(&self.0).open.retain_mut(|one| {
                one.calls -= usize::from(one.buffer.range == range && one.buffer.access == access);
                one.calls > 0
            });
        }
    }

    pub(crate) fn end_all(&self) {
        lock(&self.0).open.clear();
    }

    /// The keys for `memory` on `adapter`, if it is worth registering, and can be.
    pub(super) fn keys(
        &self,
        adapter: &Arc<Adapter>,
        memory: &Range<usize>,
        is_written: bool,
    ) -> Option<MemoryKeys> {
        let Buffers { shared, open } = &mut *lock(&self.0);
        if let Some(mut buffer) =
            shared.iter().map(|buffer| lock(buffer)).find(|buffer| holds(&buffer.range, memory))
        {
            return buffer.keys(adapter);
        }
        let OpenBuffer { buffer, is_ambiguous, .. } =
            open.iter_mut().find(|one| holds(&one.buffer.range, memory))?;
        let is_allowed = !*is_ambiguous && (!is_written || buffer.access != Access::Nothing);
        (is_allowed && buffer.range.len() >= MIN_REGISTERED_BYTES).then(|| buffer.keys(adapter))?
    }
}

/// Slots that a GPU's kernel fills or reads.
pub(super) struct StagingRegion {
    pub(super) range: Range<usize>,
    pub(super) region: MemoryRegion,
    pub(super) owner: MemoryOwner,
}

/// Where a GPU's staging slots lie.
#[cfg(feature = "cuda")]
#[derive(Clone, Copy)]
pub(crate) enum StagingMemory<'a> {
    Pinned,
    /// With the memory exported as a DMA-BUF, where the driver can do that.
    Gpu {
        dma_buf: Option<BorrowedFd<'a>>,
    },
}

/// How an adapter was given a GPU's memory.
#[cfg(feature = "cuda")]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum GpuRegistration {
    DmaBuf,
    PeerMemory,
}

#[cfg(feature = "cuda")]
impl std::fmt::Display for GpuRegistration {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(if *self == Self::DmaBuf { "DMA-BUF" } else { "the peer-memory module" })
    }
}

#[cfg(feature = "cuda")]
impl GpuRegistration {
    /// Registers GPU `memory` by DMA-BUF, or else through the peer-memory module.
    ///
    /// # Safety
    /// The memory must outlive the region.
    pub(crate) unsafe fn register(
        adapter: &Arc<Adapter>,
        memory: *mut [u8],
        dma_buf: Option<BorrowedFd<'_>>,
    ) -> Result<(MemoryRegion, Self), String> {
        let exported = dma_buf.ok_or_else(|| "the GPU's driver exports none".to_owned());
        // SAFETY: the caller vouches for the memory.
        unsafe {
            match exported.and_then(|file| adapter.register_dma_buf(memory, file, Access::WriteAndFlush)) {
                Ok(region) => Ok((region, Self::DmaBuf)),
                Err(first) => adapter.register(memory, Access::WriteAndFlush).map(|region| (region, Self::PeerMemory)).map_err(
                    |second| format!("GPU memory is refused as a DMA-BUF ({first}) and without one ({second}); load nvidia-peermem"),
                ),
            }
        }
    }
}

#[cfg(feature = "cuda")]
impl StagingRegion {
    /// # Safety
    /// The memory must outlive the result.
    pub(super) unsafe fn new(
        adapter: &Arc<Adapter>,
        memory: *mut [u8],
        kind: StagingMemory<'_>,
    ) -> Result<Self, String> {
        // SAFETY: the caller vouches for the memory.
        let (region, owner) = unsafe {
            match kind {
                StagingMemory::Pinned => {
                    (adapter.register(memory, Access::Write)?, MemoryOwner::PinnedStaging)
                }
                StagingMemory::Gpu { dma_buf } => {
                    (GpuRegistration::register(adapter, memory, dma_buf)?.0, MemoryOwner::Gpu)
                }
            }
        };
        Ok(Self { range: range_of(memory), region, owner })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each open buffer's start in MiB, its calls, and whether it is writable and ambiguous.
    fn open(memory: &CallMemory) -> Vec<(usize, usize, bool, bool)> {
        let describe = |one: &OpenBuffer| {
            (one.buffer.range.start >> 20, one.calls, one.buffer.access == Access::Write, one.is_ambiguous)
        };
        lock(&memory.0).open.iter().map(describe).collect()
    }

    #[test]
    fn a_buffer_is_open_only_during_its_calls_and_is_not_used_where_calls_overlap() {
        let at = |start: usize, length: usize| slice_from_raw_parts((start << 20) as *const u8, length << 20);
        let (memory, nothing) = (CallMemory::default(), at(0, 0));
        for in_place in [[at(8, 4), at(8, 4)], [at(9, 1), at(8, 4)], [at(8, 4), at(10, 1)]] {
            memory.begin_call(in_place);
            assert_eq!(open(&memory), [(8, 1, true, false)]);
            memory.end_call(in_place);
        }
        let (send, part) = ([at(8, 4), nothing], [at(9, 1), at(20, 1)]);
        [send, send].into_iter().for_each(|call| memory.begin_call(call));
        assert_eq!(open(&memory), [(8, 2, false, false)]);
        memory.begin_call(part);
        memory.end_call(send);
        assert_eq!(open(&memory), [(8, 1, false, true), (9, 1, false, true), (20, 1, true, false)]);
        [send, part].into_iter().for_each(|call| memory.end_call(call));
        assert_eq!(open(&memory), []);
    }
}
