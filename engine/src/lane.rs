//! Lanes: the independent queues between two ranks, one for each channel.

use ringtune_core::{Collective, MAX_CHANNELS};
use ringtune_schedule::slot_bytes;

const CHANNELS: usize = MAX_CHANNELS as usize;
/// Send and Recv have lanes of their own, so a message that waits for its Recv holds up no collective.
pub(crate) const LANES: usize = 2 * CHANNELS;

/// The lane of `collective`'s channel 0.
pub(crate) const fn first_lane(collective: Collective) -> usize {
    if matches!(collective, Collective::SendRecv) { CHANNELS } else { 0 }
}

pub(crate) const fn lane_slot_bytes(lane: usize) -> usize {
    let collective = if lane < CHANNELS { Collective::AllReduce } else { Collective::SendRecv };
    slot_bytes(collective, (lane % CHANNELS) as u32)
}

/// Names one lane to one peer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LaneId {
    pub(crate) peer: u32,
    pub(crate) lane: usize,
}
