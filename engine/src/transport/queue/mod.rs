//! The protocol of a lock-free queue in each direction between two ranks.
//!
//! It knows no addresses, so the model checker runs this very code on a memory of its own.

#[cfg(test)]
mod tests;

use std::sync::atomic::Ordering::{self, Acquire, Release};

/// The short messages that a queue holds. So many let a sender run ahead without hearing from the
/// receiver for each.
pub(super) const CELLS: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Way {
    Out,
    In,
}

/// A counter that one rank writes and the other reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Word {
    /// In the cell of a message, counted from 0: the latest message there, counted from 1.
    Number(Way, u32),
    /// How many of a queue's messages have been taken.
    Taken(Way),
}

/// What a cell holds beside its number. It is packed to follow that without a gap.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub(super) struct Label<S> {
    /// How many messages the sender has taken from the opposite queue. In a steady exchange this
    /// saves fetching the queue's own counter.
    taken: u32,
    stamp: S,
}

/// One rank's view of what it shares with the other.
pub(super) trait Memory {
    type Stamp: Copy;

    fn load(&self, word: Word, order: Ordering) -> u32;
    fn store(&self, word: Word, value: u32, order: Ordering);

    /// # Safety
    /// The peer must be done writing the incoming cell of message `count`.
    unsafe fn read_label(&self, count: u32) -> Label<Self::Stamp>;

    /// # Safety
    /// The peer must be done reading the outgoing cell of message `count`.
    unsafe fn write_label(&self, count: u32, label: Label<Self::Stamp>);
}

/// One rank's end. Counters wrap, and only their differences matter.
pub(super) struct Queues<M> {
    pub(super) memory: M,
    sent: u32,
    /// How many of the sent messages the peer is known to have taken.
    acknowledged: u32,
    /// What the outgoing queue's counter held when it was last read.
    counter_seen: u32,
    taken: u32,
}

impl<M: Memory> Queues<M> {
    /// Every word of `memory` must start at `count`.
    pub(super) fn new(memory: M, count: u32) -> Self {
        Self { memory, sent: count, acknowledged: count, counter_seen: count, taken: count }
    }

    /// The count and stamp of the next message, if it has arrived. Its payload stays until `release`.
    #[inline]
    pub(super) fn receive(&mut self) -> Option<(u32, M::Stamp)> {
        if self.memory.load(Word::Number(Way::In, self.taken), Acquire) != self.taken.wrapping_add(1) {
            return None;
        }
        // SAFETY: the peer wrote the label before the number, and leaves it alone until `release`.
        let Label { taken, stamp } = unsafe { self.memory.read_label(self.taken) };
        // The queue's own counter may have told of more already.
        if self.sent.wrapping_sub(taken) < self.sent.wrapping_sub(self.acknowledged) {
            self.acknowledged = taken;
        }
        Some((self.taken, stamp))
    }

    #[inline]
    pub(super) fn release(&mut self) {
        self.taken = self.taken.wrapping_add(1);
        self.memory.store(Word::Taken(Way::In), self.taken, Release);
    }

    /// The count of the next message, if the one `depth` before it has been taken. Its cell may
    /// then be written, and so may whatever is used in turns of `depth`, which is at most [`CELLS`].
    #[inline]
    pub(super) fn reserve(&mut self, depth: usize) -> Option<u32> {
        self.known_room(depth).or_else(|| {
            self.counter_seen = self.memory.load(Word::Taken(Way::Out), Acquire);
            self.acknowledged = self.counter_seen;
            self.known_room(depth)
        })
    }

    /// As `reserve`, without a look at the peer's counter.
    #[inline]
    pub(super) fn known_room(&self, depth: usize) -> Option<u32> {
        ((self.sent.wrapping_sub(self.acknowledged) as usize) < depth).then_some(self.sent)
    }

    pub(super) fn counter_seen(&self) -> u32 {
        self.counter_seen
    }

    /// # Safety
    /// `reserve` must have given a count since the last `post`.
    #[inline]
    pub(super) unsafe fn post(&mut self, stamp: M::Stamp) {
        let count = self.sent;
        self.sent = count.wrapping_add(1);
        // SAFETY: `reserve` saw that the peer is done with this cell, and the peer reads only the
        // number until that changes.
        unsafe { self.memory.write_label(count, Label { taken: self.taken, stamp }) };
        self.memory.store(Word::Number(Way::Out, count), self.sent, Release);
    }
}
