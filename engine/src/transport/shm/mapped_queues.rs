//! One lane's two queues in a segment.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use ringtune_schedule::QUEUE_DEPTH;

use super::layout::*;
use super::segment::Segment;
use crate::transport::header::MessageHeader;
use crate::transport::queue::{CELLS, CellHeader, Direction, QueueCounter, QueueMemory};

pub(super) struct MappedQueues {
    pub(super) segment: Arc<Segment>,
    /// Where the outgoing and the incoming queue start.
    queues: [usize; 2],
    slot_stride: usize,
}

impl MappedQueues {
    pub(super) fn new(segment: Arc<Segment>, lane: usize) -> Self {
        let queues =
            [segment.side, 1 - segment.side].map(|side| lane_offset(lane) + side * queue_bytes(lane));
        Self { segment, queues, slot_stride: slot_stride(lane) }
    }

    #[inline]
    pub(super) fn slot_bytes(&self) -> usize {
        self.slot_stride - LINE_PAIR_BYTES
    }

    #[inline]
    pub(super) fn notice(&self, direction: Direction) -> *mut u8 {
        self.segment.pages.at(self.queues[direction as usize] + NOTICE_OFFSET)
    }

    /// Where the cell of message `count`, counted from 0, starts.
    #[inline]
    fn cell(&self, direction: Direction, count: u32) -> usize {
        self.queues[direction as usize] + CELLS_OFFSET + count as usize % CELLS * CELL_STRIDE
    }

    #[inline]
    pub(super) fn cell_header(&self, direction: Direction, count: u32) -> *mut CellHeader<MessageHeader> {
        self.segment.pages.at(self.cell(direction, count) + size_of::<u32>()).cast()
    }

    /// The rest of the header's cache line.
    #[inline]
    pub(super) fn inline(&self, direction: Direction, count: u32) -> *mut u8 {
        self.segment.pages.at(self.cell(direction, count) + HEADER_BYTES)
    }

    #[inline]
    fn word(&self, word: QueueCounter) -> &AtomicU32 {
        self.segment.word(match word {
            QueueCounter::Number(direction, count) => self.cell(direction, count),
            QueueCounter::Taken(direction) => self.queues[direction as usize],
        })
    }

    #[inline]
    pub(super) fn payload(&self, direction: Direction, count: u32, length: usize) -> *mut u8 {
        self.segment.pages.at(if length <= SHORT_BYTES {
            self.cell(direction, count) + if length <= INLINE_BYTES { HEADER_BYTES } else { PAYLOAD_OFFSET }
        } else {
            self.queues[direction as usize] + SLOTS_OFFSET + count as usize % QUEUE_DEPTH * self.slot_stride
        })
    }
}

impl QueueMemory for MappedQueues {
    type MessageHeader = MessageHeader;

    #[inline]
    fn load(&self, word: QueueCounter, order: Ordering) -> u32 {
        self.word(word).load(order)
    }

    #[inline]
    fn store(&self, word: QueueCounter, value: u32, order: Ordering) {
        self.word(word).store(value, order);
    }

    #[inline]
    unsafe fn read_cell_header(&self, count: u32) -> CellHeader<MessageHeader> {
        // SAFETY: the cell header is inside the mapping, any bits are valid in it, and the caller rules
        // out a writer.
        unsafe { self.cell_header(Direction::In, count).read() }
    }

    #[inline]
    unsafe fn write_cell_header(&self, count: u32, cell_header: CellHeader<MessageHeader>) {
        // SAFETY: the cell header is inside the mapping, and the caller rules out a reader.
        unsafe { self.cell_header(Direction::Out, count).write(cell_header) }
    }
}
