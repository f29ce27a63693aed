//! Buffers between the kernel and a connection. To the kernel they are a queue like any other, with the proxy as its peer.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use ringtune_schedule::QUEUE_DEPTH;

use super::abi::{DeviceLink, HEADER_BYTES, LINES_OFFSET};
use super::driver::{PinnedMemory, PrimaryContext};
use super::gpu_direct::AdapterMemory;
use crate::Error;
use crate::lane::LaneId;
use crate::transport::{Connections, MessageHeader, StagingMemory};

/// The two directions. Each has flags and slots.
#[derive(Clone, Copy)]
enum StagingHalf {
    /// What the kernel polls.
    Kernel,
    /// What the kernel writes.
    Proxy,
}

/// One lane's memory, which must be kept until the last kernel has ended and the connection is closed.
pub(super) struct StagingBuffers {
    /// Both halves' flags, and then their slots unless those are on the GPU.
    pinned: PinnedMemory,
    on_gpu: Option<AdapterMemory>,
    slot_bytes: usize,
}

impl StagingBuffers {
    /// The context must be current.
    pub(super) fn new(
        context: &Arc<PrimaryContext>,
        slot_bytes: usize,
        is_on_gpu: bool,
    ) -> Result<Self, Error> {
        let slots = 2 * QUEUE_DEPTH * slot_bytes;
        let on_gpu = is_on_gpu.then(|| AdapterMemory::allocate(context, slots)).transpose()?;
        let pinned = PinnedMemory::pin(context, 2 * LINES_OFFSET + if is_on_gpu { 0 } else { slots })?;
        Ok(Self { pinned, on_gpu, slot_bytes })
    }

    pub(super) fn link(&self) -> DeviceLink {
        DeviceLink {
            own_flags: self.flags(StagingHalf::Kernel) as u64,
            peer_flags: self.flags(StagingHalf::Proxy) as u64,
            own_slots: self.slot(StagingHalf::Kernel, 0) as u64,
            peer_slots: self.slot(StagingHalf::Proxy, 0) as u64,
            slot_bytes: self.slot_bytes as u32,
            has_lines: 0,
            counters: [0; 2],
        }
    }

    fn flags(&self, half: StagingHalf) -> *mut u8 {
        self.pinned.raw.cast::<u8>().wrapping_add(half as usize * LINES_OFFSET)
    }

    /// The slots of both halves.
    fn slots(&self) -> *mut [u8] {
        let start = self.pinned.raw.cast::<u8>().wrapping_add(2 * LINES_OFFSET);
        let pinned = std::ptr::slice_from_raw_parts_mut(start, 2 * QUEUE_DEPTH * self.slot_bytes);
        self.on_gpu.as_ref().map_or(pinned, AdapterMemory::pages)
    }

    fn slot(&self, half: StagingHalf, number: u32) -> *mut u8 {
        let index = half as usize * QUEUE_DEPTH + number as usize % QUEUE_DEPTH;
        self.slots().cast::<u8>().wrapping_add(index * self.slot_bytes)
    }

    /// Six words, each 4 bytes of the header below the message's flag.
    fn header(&self, half: StagingHalf, number: u32) -> &[AtomicU64; 6] {
        // SAFETY: it is aligned and inside the memory, and both sides access each word whole.
        unsafe { &*self.flags(half).add((1 + number as usize % QUEUE_DEPTH) * HEADER_BYTES).cast() }
    }

    /// How many messages the other side has taken.
    fn credit(&self, half: StagingHalf) -> &AtomicU32 {
        // SAFETY: as for a header.
        unsafe { &*self.flags(half).cast() }
    }
}

/// The proxy's end of one lane's queues.
pub(super) struct Staging {
    buffers: Arc<StagingBuffers>,
    counter_mask: u32,
    /// The kernel's messages that have been sent, and those of them whose slots it has got back.
    sent: u32,
    returned: u32,
    /// The messages given to the kernel.
    given: u32,
    /// It is closed once the slots are registered.
    dma_buf: Option<OwnedFd>,
    /// Whether the adapter uses the slots themselves. It is known once the connection is open.
    is_lent: Option<bool>,
}

impl Staging {
    /// The context must be current.
    pub(super) fn new(buffers: Arc<StagingBuffers>, counter_mask: u32) -> Self {
        let dma_buf = buffers.on_gpu.as_ref().and_then(AdapterMemory::export);
        Self { buffers, counter_mask, sent: 0, returned: 0, given: 0, dma_buf, is_lent: None }
    }

    /// Registers the slots with an open lane the first time, and says whether its adapter uses them where they lie.
    ///
    /// # Safety
    /// `connections` must be dropped before this.
    pub(super) unsafe fn register(
        &mut self,
        connections: &mut Connections,
        lane_id: LaneId,
    ) -> Result<bool, Error> {
        if let Some(is_lent) = self.is_lent {
            return Ok(is_lent);
        }
        let dma_buf = self.dma_buf.take();
        let kind = match self.buffers.on_gpu {
            Some(_) => StagingMemory::Gpu { dma_buf: dma_buf.as_ref().map(AsFd::as_fd) },
            None => StagingMemory::Pinned,
        };
        // SAFETY: the slots live as long as this.
        Ok(*self
            .is_lent
            .insert(unsafe { connections.register_staging(lane_id, self.buffers.slots(), kind) }?))
    }

    fn after(&self, number: u32) -> u32 {
        number.wrapping_add(1) & self.counter_mask
    }

    /// The kernel's next message, once it is whole. It stays until [`Self::take`].
    pub(super) fn outgoing(&self) -> Option<*const u8> {
        let is_flagged = |word: &AtomicU64| word.load(Acquire) >> 32 == u64::from(self.after(self.sent));
        let is_whole = self.buffers.header(StagingHalf::Proxy, self.sent).iter().all(is_flagged);
        is_whole.then(|| self.buffers.slot(StagingHalf::Proxy, self.sent).cast_const())
    }

    pub(super) fn take(&mut self) {
        self.sent = self.after(self.sent);
    }

    /// Gives the kernel back the slots of all messages that were taken, but for the latest `in_use`.
    pub(super) fn return_slots(&mut self, in_use: usize) {
        if (self.sent.wrapping_sub(self.returned) & self.counter_mask) as usize > in_use {
            self.returned = self.sent.wrapping_sub(in_use as u32) & self.counter_mask;
            self.buffers.credit(StagingHalf::Kernel).store(self.returned, Release);
        }
    }

    /// The slot for the next message to the kernel, once it is free. It stays the same until [`Self::give`].
    pub(super) fn room(&self) -> Option<*mut u8> {
        let waiting = self.given.wrapping_sub(self.buffers.credit(StagingHalf::Proxy).load(Acquire))
            & self.counter_mask;
        (waiting < QUEUE_DEPTH as u32).then(|| self.buffers.slot(StagingHalf::Kernel, self.given))
    }

    pub(super) fn give(&mut self, header: MessageHeader) {
        let (flag, parts) = (self.after(self.given), bytemuck::cast::<_, [u32; 6]>(header));
        for (word, part) in self.buffers.header(StagingHalf::Kernel, self.given).iter().zip(parts) {
            word.store(u64::from(flag) << 32 | u64::from(part), Release);
        }
        self.given = flag;
    }
}
