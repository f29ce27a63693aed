//! A lane's pinned buffers towards a socket. The kernel uses them as any queue, and the proxy plays its peer.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use ringtune_schedule::QUEUE_DEPTH;

use super::abi::{HEADER_BYTES, LINES_OFFSET, Link};
use super::driver::{Context, PinnedMemory};
use crate::Error;
use crate::transport::Stamp;

/// The two halves of the memory. Each is flags and then slots.
#[derive(Clone, Copy)]
enum Half {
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
}

impl Staging {
    /// Also returns the memory, which must be kept until the last kernel has ended.
    pub(super) fn new(
        context: &Arc<Context>,
        slot_bytes: usize,
        counter_mask: u32,
    ) -> Result<(Self, Arc<PinnedMemory>), Error> {
        let memory = Arc::new(PinnedMemory::pin(context, 2 * (LINES_OFFSET + QUEUE_DEPTH * slot_bytes))?);
        Ok((Self { memory: memory.clone(), slot_bytes, counter_mask, taken: 0, given: 0 }, memory))
    }

    pub(super) fn link(&self) -> Link {
        let address = |half, offset| self.at(half, offset) as u64;
        Link {
            own_flags: address(Half::Kernel, 0),
            peer_flags: address(Half::Proxy, 0),
            own_slots: address(Half::Kernel, LINES_OFFSET),
            peer_slots: address(Half::Proxy, LINES_OFFSET),
            slot_bytes: self.slot_bytes as u32,
            has_lines: 0,
            counters: [0; 2],
        }
    }

    fn at(&self, half: Half, offset: usize) -> *mut u8 {
        let start = half as usize * (LINES_OFFSET + QUEUE_DEPTH * self.slot_bytes);
        self.memory.raw.cast::<u8>().wrapping_add(start + offset)
    }

    fn slot(&self, half: Half, number: u32) -> *mut u8 {
        self.at(half, LINES_OFFSET + number as usize % QUEUE_DEPTH * self.slot_bytes)
    }

    /// Six words, each 4 bytes of the stamp below the message's flag.
    fn header(&self, half: Half, number: u32) -> &[AtomicU64; 6] {
        // SAFETY: it is aligned and inside the memory, and both sides access each word whole.
        unsafe { &*self.at(half, (1 + number as usize % QUEUE_DEPTH) * HEADER_BYTES).cast() }
    }

    /// How many messages the other side has taken.
    fn credit(&self, half: Half) -> &AtomicU32 {
        // SAFETY: as for a header.
        unsafe { &*self.at(half, 0).cast() }
    }

    fn after(&self, number: u32) -> u32 {
        number.wrapping_add(1) & self.counter_mask
    }

    /// The kernel's next message, once it is whole. It stays until [`Self::take`].
    pub(super) fn outgoing(&self) -> Option<*const u8> {
        let is_flagged = |word: &AtomicU64| word.load(Acquire) >> 32 == u64::from(self.after(self.taken));
        self.header(Half::Proxy, self.taken)
            .iter()
            .all(is_flagged)
            .then(|| self.slot(Half::Proxy, self.taken).cast_const())
    }

    pub(super) fn take(&mut self) {
        self.taken = self.after(self.taken);
        self.credit(Half::Kernel).store(self.taken, Release);
    }

    /// The slot for the next message to the kernel, once it is free. It stays the same until [`Self::give`].
    pub(super) fn room(&self) -> Option<*mut u8> {
        let waiting = self.given.wrapping_sub(self.credit(Half::Proxy).load(Acquire)) & self.counter_mask;
        (waiting < QUEUE_DEPTH as u32).then(|| self.slot(Half::Kernel, self.given))
    }

    pub(super) fn give(&mut self, stamp: Stamp) {
        let (flag, parts) = (self.after(self.given), bytemuck::cast::<_, [u32; 6]>(stamp));
        for (word, part) in self.header(Half::Kernel, self.given).iter().zip(parts) {
            word.store(u64::from(flag) << 32 | u64::from(part), Release);
        }
        self.given = flag;
    }
}
