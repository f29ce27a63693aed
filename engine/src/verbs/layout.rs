//! Where a link's slots lie in its registered memory. Both ends have the same layout.

use ringtune_schedule::QUEUE_DEPTH;

use crate::lane::lane_slot_bytes;

/// The slots in each direction. Those beyond the depth that the verifier assumes let a receiver return credits in batches.
pub(crate) const SLOTS: usize = QUEUE_DEPTH + 2;
/// A receiver gets at most [`SLOTS`] messages past a notice before the sender has read that, so none is overwritten early.
const NOTICES: usize = SLOTS + 2;
/// The room for a header or a notice.
const LINE_BYTES: usize = 64;
/// A probe fills a packet of the largest size, which a path with a smaller MTU drops.
const PROBE_BYTES: usize = 4096;

/// One direction's half of the memory.
#[derive(Clone, Copy)]
pub(crate) enum Half {
    /// What this rank's adapter reads.
    Outgoing,
    /// What the peer writes.
    Incoming,
}

/// The notices of both halves, and then their slots. A slot is the room for a header, and a payload.
#[derive(Clone, Copy)]
pub(crate) struct LinkLayout {
    pub(crate) slot_bytes: usize,
}

impl LinkLayout {
    /// That of a lane, or without one, of a probe.
    pub(crate) fn of(lane: Option<usize>) -> Self {
        Self { slot_bytes: lane.map_or(PROBE_BYTES, lane_slot_bytes) }
    }

    pub(crate) fn bytes(self) -> usize {
        2 * NOTICES * LINE_BYTES + 2 * SLOTS * (LINE_BYTES + self.slot_bytes)
    }

    /// The offset of the notice that starts with message `number`.
    pub(crate) fn notice(self, half: Half, number: u64) -> usize {
        (half as usize * NOTICES + number as usize % NOTICES) * LINE_BYTES
    }

    /// The offset of message `number`'s payload. Its header ends there, so that one write carries both.
    pub(crate) fn payload(self, half: Half, number: u64) -> usize {
        let slot = half as usize * SLOTS + number as usize % SLOTS;
        2 * NOTICES * LINE_BYTES + slot * (LINE_BYTES + self.slot_bytes) + LINE_BYTES
    }

    /// A byte that nothing else uses, since a header is shorter than its room.
    pub(super) fn spare_byte(self) -> usize {
        self.payload(Half::Incoming, 0) - LINE_BYTES
    }
}
