//! Pinned buffers between the kernel and a connection. To the kernel they are a queue like any other, with the proxy as
//! its peer.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use ringtune_schedule::QUEUE_DEPTH;

use super::abi::{DeviceLink, HEADER_BYTES, LINES_OFFSET};
use super::driver::{PinnedMemory, PrimaryContext};
use crate::Error;
use crate::transport::MessageHeader;

/// The two halves of the memory. Each is flags and then slots.
#[derive(Clone, Copy)]
enum StagingHalf {
    /// What the kernel polls.
    Kernel,
    /// What the kernel writes.
    Proxy,
}

pub(super) struct Staging {
    memory: Arc<PinnedMemory>,
    slot_bytes: usize,
    counter_mask: u32,
    /// The messages taken from the kernel, and given to it.
    taken: u32,
    given: u32,
    is_registered: bool,
}

impl Staging {
    /// Also returns the memory, which must be kept until the last kernel has ended.
    pub(super) fn new(
        context: &Arc<PrimaryContext>,
        slot_bytes: usize,
        counter_mask: u32,
    ) -> Result<(Self, Arc<PinnedMemory>), Error> {
        let memory = Arc::new(PinnedMemory::pin(context, 2 * (LINES_OFFSET + QUEUE_DEPTH * slot_bytes))?);
        Ok((
            Self {
                memory: memory.clone(),
                slot_bytes,
                counter_mask,
                taken: 0,
                given: 0,
                is_registered: false,
            },
            memory,
        ))
    }

    /// All of the memory, the first time that this is called.
    pub(super) fn take_unregistered(&mut self) -> Option<*mut [u8]> {
        let memory = std::ptr::slice_from_raw_parts_mut(
            self.at(StagingHalf::Kernel, 0),
            2 * (LINES_OFFSET + QUEUE_DEPTH * self.slot_bytes),
        );
        (!std::mem::replace(&mut self.is_registered, true)).then_some(memory)
    }

    pub(super) fn link(&self) -> DeviceLink {
        let address = |half, offset| self.at(half, offset) as u64;
        DeviceLink {
            own_flags: address(StagingHalf::Kernel, 0),
            peer_flags: address(StagingHalf::Proxy, 0),
            own_slots: address(StagingHalf::Kernel, LINES_OFFSET),
            peer_slots: address(StagingHalf::Proxy, LINES_OFFSET),
            slot_bytes: self.slot_bytes as u32,
            has_lines: 0,
            counters: [0; 2],
        }
    }

    fn at(&self, half: StagingHalf, offset: usize) -> *mut u8 {
        let start = half as usize * (LINES_OFFSET + QUEUE_DEPTH * self.slot_bytes);
        self.memory.raw.cast::<u8>().wrapping_add(start + offset)
    }

    fn slot(&self, half: StagingHalf, number: u32) -> *mut u8 {
        self.at(half, LINES_OFFSET + number as usize % QUEUE_DEPTH * self.slot_bytes)
    }

    /// Six words, each 4 bytes of the header below the message's flag.
    fn header(&self, half: StagingHalf, number: u32) -> &[AtomicU64; 6] {
        // SAFETY: it is aligned and inside the memory, and both sides access each word whole.
        unsafe { &*self.at(half, (1 + number as usize % QUEUE_DEPTH) * HEADER_BYTES).cast() }
    }

    /// How many messages the other side has taken.
    fn credit(&self, half: StagingHalf) -> &AtomicU32 {
        // SAFETY: as for a header.
        unsafe { &*self.at(half, 0).cast() }
    }

    fn after(&self, number: u32) -> u32 {
        number.wrapping_add(1) & self.counter_mask
    }

    /// The kernel's next message, once it is whole. It stays until [`Self::take`].
    pub(super) fn outgoing(&self) -> Option<*const u8> {
        let is_flagged = |word: &AtomicU64| word.load(Acquire) >> 32 == u64::from(self.after(self.taken));
        self.header(StagingHalf::Proxy, self.taken)
            .iter()
            .all(is_flagged)
            .then(|| self.slot(StagingHalf::Proxy, self.taken).cast_const())
    }

    pub(super) fn take(&mut self) {
        self.taken = self.after(self.taken);
        self.credit(StagingHalf::Kernel).store(self.taken, Release);
    }

    /// The slot for the next message to the kernel, once it is free. It stays the same until [`Self::give`].
    pub(super) fn room(&self) -> Option<*mut u8> {
        let waiting =
            self.given.wrapping_sub(self.credit(StagingHalf::Proxy).load(Acquire)) & self.counter_mask;
        (waiting < QUEUE_DEPTH as u32).then(|| self.slot(StagingHalf::Kernel, self.given))
    }

    pub(super) fn give(&mut self, header: MessageHeader) {
        let (flag, parts) = (self.after(self.given), bytemuck::cast::<_, [u32; 6]>(header));
        for (word, part) in self.header(StagingHalf::Kernel, self.given).iter().zip(parts) {
            word.store(u64::from(flag) << 32 | u64::from(part), Release);
        }
        self.given = flag;
    }
}
