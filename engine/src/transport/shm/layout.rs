//! Where everything lies in a segment: a part that each side writes, then each lane's two queues.

use ringtune_schedule::QUEUE_DEPTH;

use crate::kernels::cache::LINE_BYTES;
use crate::lane::lane_slot_bytes;
use crate::transport::connection::MIN_BYPASS_BYTES;
use crate::transport::header::MessageHeader;
use crate::transport::queue::{CELLS, CellHeader};

/// Processors fetch cache lines in pairs, so what two ranks write is kept this far apart.
pub(super) const LINE_PAIR_BYTES: usize = 128;
/// A cell's header: its number, then its `CellHeader`.
pub(super) const HEADER_BYTES: usize = size_of::<u32>() + size_of::<CellHeader<MessageHeader>>();
/// A payload this short shares the header's cache line, and arrives with it.
pub(super) const INLINE_BYTES: usize = LINE_BYTES - HEADER_BYTES;
/// A payload this short follows the header in its cell. For a longer one, the cell says where it is.
pub(super) const SHORT_BYTES: usize = MIN_BYPASS_BYTES - 1;
/// Where such a payload starts. Any nearer, and a receiver that polls the header would prefetch it from its writer.
pub(super) const PAYLOAD_OFFSET: usize = 4 * LINE_PAIR_BYTES;
pub(super) const CELL_STRIDE: usize = PAYLOAD_OFFSET + MIN_BYPASS_BYTES + LINE_PAIR_BYTES;
/// What a trial of streaming stores moves in each way.
pub(super) const TRIAL_BYTES: usize = 16 << 10;

/// A queue is the count of messages taken, then the receiver's notice of its output, then the cells, then the slots.
pub(super) const NOTICE_OFFSET: usize = LINE_PAIR_BYTES;
pub(super) const CELLS_OFFSET: usize = 2 * LINE_PAIR_BYTES;
pub(super) const SLOTS_OFFSET: usize = CELLS_OFFSET + CELLS * CELL_STRIDE;

/// The words of one side. Each has a pair of cache lines, and a trial's data follows the last.
#[derive(Clone, Copy)]
pub(super) enum SideWord {
    /// It waits to be woken. The peer clears this.
    Asleep,
    /// A call has failed, and it has taken its buffers back.
    Recalled,
    /// It is writing to the peer's output.
    Delivering,
    /// How many trials it has written.
    TrialsWritten,
    /// How many of the peer's trials it has read. Its two times for the latest follow.
    TrialsRead,
}

pub(super) const TRIAL_OFFSET: usize = (SideWord::TrialsRead as usize + 1) * LINE_PAIR_BYTES;
pub(super) const SIDE_BYTES: usize = TRIAL_OFFSET + 2 * TRIAL_BYTES;

pub(super) const fn slot_stride(lane: usize) -> usize {
    lane_slot_bytes(lane) + LINE_PAIR_BYTES
}

pub(super) const fn queue_bytes(lane: usize) -> usize {
    SLOTS_OFFSET + QUEUE_DEPTH * slot_stride(lane)
}

pub(super) fn lane_offset(lane: usize) -> usize {
    2 * SIDE_BYTES + (0..lane).map(|earlier| 2 * queue_bytes(earlier)).sum::<usize>()
}
