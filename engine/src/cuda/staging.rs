//! Buffers between the kernel and a connection. To the kernel they are a queue like any other, with the proxy as its peer.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use ringtune_schedule::QUEUE_DEPTH;

use super::abi::{DeviceLink, HEADER_BYTES, LINES_OFFSET};
use super::driver::{PinnedMemory, PrimaryContext};
use crate::Error;
use crate::transport::MessageHeader;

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
    /// Both halves' flags, and then their slots.
    pinned: PinnedMemory,
    slot_bytes: usize,
}

impl StagingBuffers {
    pub(super) fn pinned(context: &Arc<PrimaryContext>, slot_bytes: usize) -> Result<Self, Error> {
        Ok(Self {
            pinned: PinnedMemory::pin(context, 2 * (LINES_OFFSET + QUEUE_DEPTH * slot_bytes))?,
            slot_bytes,
        })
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
        std::ptr::slice_from_raw_parts_mut(start, 2 * QUEUE_DEPTH * self.slot_bytes)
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
    /// The messages taken from the kernel, and given to it.
    taken: u32,
    given: u32,
    is_registered: bool,
}

impl Staging {
    pub(super) fn new(buffers: Arc<StagingBuffers>, counter_mask: u32) -> Self {
        Self { buffers, counter_mask, taken: 0, given: 0, is_registered: false }
    }

    /// All of the slots, the first time that this is called.
    pub(super) fn take_unregistered(&mut self) -> Option<*mut [u8]> {
        (!std::mem::replace(&mut self.is_registered, true)).then_some(self.buffers.slots())
    }

    fn after(&self, number: u32) -> u32 {
        number.wrapping_add(1) & self.counter_mask
    }

    /// The kernel's next message, once it is whole. It stays until [`Self::take`].
    pub(super) fn outgoing(&self) -> Option<*const u8> {
        let is_flagged = |word: &AtomicU64| word.load(Acquire) >> 32 == u64::from(self.after(self.taken));
        let is_whole = self.buffers.header(StagingHalf::Proxy, self.taken).iter().all(is_flagged);
        is_whole.then(|| self.buffers.slot(StagingHalf::Proxy, self.taken).cast_const())
    }

    pub(super) fn take(&mut self) {
        self.taken = self.after(self.taken);
        self.buffers.credit(StagingHalf::Kernel).store(self.taken, Release);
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
