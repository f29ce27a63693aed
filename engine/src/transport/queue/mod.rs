//! The protocol of a lock-free queue in each direction between two ranks.
//!
//! It knows no addresses, so the model checker runs this very code on a memory of its own.

#[cfg(test)]
mod tests;

use std::sync::atomic::Ordering::{self, Acquire, Release};

/// The short messages that a queue holds. With this many, a sender seldom has to read the receiver's
/// counter.
pub(super) const CELLS: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Out,
    In,
}

/// A counter that one rank writes and the other reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum QueueCounter {
    /// The flag in the cell of this message. It holds the message's count plus 1 once that has been posted.
    Number(Direction, u32),
    /// How many of a queue's messages have been taken.
    Taken(Direction),
}

/// What a cell holds beside its number. It is packed to follow that without a gap.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub(super) struct CellHeader<S> {
    /// How many messages the sender has taken from the opposite queue. In a steady exchange this
    /// saves fetching the queue's own counter.
    taken: u32,
    header: S,
}

/// One rank's view of what it shares with the other.
pub(super) trait QueueMemory {
    type MessageHeader: Copy;

    fn load(&self, word: QueueCounter, order: Ordering) -> u32;
    fn store(&self, word: QueueCounter, value: u32, order: Ordering);

    /// # Safety
    /// The peer must be done writing the incoming cell of message `count`.
    unsafe fn read_cell_header(&self, count: u32) -> CellHeader<Self::MessageHeader>;

    /// # Safety
    /// The peer must be done reading the outgoing cell of message `count`.
    unsafe fn write_cell_header(&self, count: u32, cell_header: CellHeader<Self::MessageHeader>);
}

/// One rank's end. Counters wrap, and only their differences matter.
pub(super) struct Queues<M> {
    pub(super) memory: M,
    sent: u32,
    /// How many of the sent messages the peer is known to have taken.
    acknowledged: u32,
    taken: u32,
}

impl<M: QueueMemory> Queues<M> {
    /// Every word of `memory` must start at `count`.
    pub(super) fn new(memory: M, count: u32) -> Self {
        Self { memory, sent: count, acknowledged: count, taken: count }
    }

    /// The count and header of the next message, if it has arrived. Its payload stays until `release`.
    #[inline]
    pub(super) fn receive(&mut self) -> Option<(u32, M::MessageHeader)> {
        if self.memory.load(QueueCounter::Number(Direction::In, self.taken), Acquire)
            != self.taken.wrapping_add(1)
        {
            return None;
        }
        // SAFETY: the peer wrote the cell header before the number, and leaves it alone until `release`.
        let CellHeader { taken, header } = unsafe { self.memory.read_cell_header(self.taken) };
        // The queue's own counter may have told of more already.
        if self.sent.wrapping_sub(taken) < self.sent.wrapping_sub(self.acknowledged) {
            self.acknowledged = taken;
        }
        Some((self.taken, header))
    }

    #[inline]
    pub(super) fn release(&mut self) {
        self.taken = self.taken.wrapping_add(1);
        self.memory.store(QueueCounter::Taken(Direction::In), self.taken, Release);
    }

    /// The count of the next message, if the one `depth` before it has been taken. Its cell may
    /// then be written, and so may whatever is used in turns of `depth`, which is at most [`CELLS`].
    #[inline]
    pub(super) fn reserve(&mut self, depth: usize) -> Option<u32> {
        self.known_room(depth).or_else(|| {
            self.acknowledged = self.memory.load(QueueCounter::Taken(Direction::Out), Acquire);
            self.known_room(depth)
        })
    }

    /// As `reserve`, without reading the peer's counter.
    #[inline]
    pub(super) fn known_room(&self, depth: usize) -> Option<u32> {
        ((self.sent.wrapping_sub(self.acknowledged) as usize) < depth).then_some(self.sent)
    }

    /// The count of the next message to be sent.
    #[inline]
    pub(super) fn sent(&self) -> u32 {
        self.sent
    }

    /// The count of the next message to be received.
    #[inline]
    pub(super) fn taken(&self) -> u32 {
        self.taken
    }

    /// Whether the peer is done with every message before `count`, which must be a recent one.
    #[inline]
    pub(super) fn has_taken(&mut self, count: u32) -> bool {
        self.reserve(self.sent.wrapping_sub(count) as usize + 1).is_some()
    }

    /// # Safety
    /// `reserve` must have given a count since the last `post`.
    #[inline]
    pub(super) unsafe fn post(&mut self, header: M::MessageHeader) {
        let count = self.sent;
        self.sent = count.wrapping_add(1);
        // SAFETY: `reserve` saw that the peer is done with this cell, and the peer reads only the
        // number until that changes.
        unsafe { self.memory.write_cell_header(count, CellHeader { taken: self.taken, header }) };
        self.memory.store(QueueCounter::Number(Direction::Out, count), self.sent, Release);
    }
}
