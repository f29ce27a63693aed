//! Which parts of its buffers a rank uses in a call.

use std::ops::Range;

use ringtune_engine::{Call, Collective};

/// A call, and where its data lies.
pub(crate) struct CallLayout {
    pub(crate) call: Call,
    pub(crate) bytes: usize,
    /// The parts of the whole buffer that this rank gives and gets.
    pub(crate) given: Range<usize>,
    pub(crate) result: Range<usize>,
}

impl CallLayout {
    /// For the rank at `place` among `ranks`.
    pub(super) fn new(call: Call, bytes: usize, place: u32, ranks: u32) -> Self {
        let share = bytes / ranks as usize;
        let own_share = place as usize * share..(place as usize + 1) * share;
        let part = |collective| if call.collective == collective { own_share.clone() } else { 0..bytes };
        Self { call, bytes, given: part(Collective::AllGather), result: part(Collective::ReduceScatter) }
    }

    /// As in nccl-tests, SendRecv shifts data one place around the ring: to the first, and from the second.
    pub(crate) fn neighbours(rank: u32, ranks: u32) -> (u32, u32) {
        ((rank + 1) % ranks, (rank + ranks - 1) % ranks)
    }
}
