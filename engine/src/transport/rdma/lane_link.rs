//! What both directions of a lane share: the link, and the credits that ride on every write.

use super::signal::Signal;
use crate::transport::header::MessageHeader;
use crate::verbs::{Link, RemoteMemory, Write};

/// Tells a sender where the messages from `first` up to `end` may go.
#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Notice {
    /// Any other message goes to the slot, where the receiver finds the mismatch.
    pub(super) expected: MessageHeader,
    pub(super) first: u64,
    pub(super) end: u64,
    /// The memory, or 0 if the messages should go to their slots.
    pub(super) address: u64,
    pub(super) bytes: u64,
    pub(super) key: u32,
    /// Whether the memory is a call's whole output, and not one message's destination.
    pub(super) is_for_call: u32,
}

const _: () =
    assert!(size_of::<Notice>() <= 64 && MessageHeader::BYTES < 64, "each has one line of a link's memory");

impl Notice {
    pub(super) fn covers(&self, number: u64) -> bool {
        (self.first..self.end).contains(&number)
    }

    /// Where message `number` can be written, if anywhere. `offset` is its place in the peer's output, if it has one.
    #[inline]
    pub(super) fn destination(
        &self,
        number: u64,
        header: &MessageHeader,
        offset: Option<usize>,
    ) -> Option<RemoteMemory> {
        let (expected, offset) = match self.is_for_call {
            0 => (self.expected, 0),
            _ => (self.expected.with_length(header.length as usize), offset? as u64),
        };
        let fits = self.address != 0 && offset + u64::from(header.length) <= self.bytes;
        (self.covers(number) && fits && expected == *header)
            .then(|| RemoteMemory { address: self.address + offset, key: self.key })
    }
}

pub(super) struct LaneLink {
    pub(super) verbs: Link,
    /// The peer's messages that this rank has released, and that it has given credits for.
    pub(super) released: u64,
    pub(super) reported: u64,
    pub(super) copied_bytes: u64,
}

impl LaneLink {
    pub(super) fn new(verbs: Link) -> Self {
        Self { verbs, released: 0, reported: 0, copied_bytes: 0 }
    }

    /// The credits for a write that is about to be posted on the first pair.
    #[inline]
    pub(super) fn report(&mut self) -> u8 {
        self.reported = self.released;
        self.released as u8
    }

    pub(super) fn send_credits(&mut self, pair: usize, is_awaited: bool) {
        let released = self.report();
        self.signal(pair, Signal::Credit { released }, is_awaited);
    }

    pub(super) fn announce_pair(&mut self, index: u8, is_connected: bool) {
        let number = self.verbs.pair_number(index.into());
        self.signal(0, Signal::Pair { index, number, is_connected }, false);
    }

    fn signal(&mut self, pair: usize, signal: Signal, is_awaited: bool) {
        let write = Write {
            from: &[],
            to: self.verbs.remote(0),
            immediate: signal.encode(),
            is_inline: false,
            is_awaited,
        };
        // SAFETY: it has no data.
        unsafe { self.verbs.write(pair, write) };
    }
}
