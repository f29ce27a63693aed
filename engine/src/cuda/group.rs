//! Many sends and receives as one submission.

use std::collections::BTreeMap;

use cudarc::driver::sys::CUstream;
use ringtune_core::DataType;

use super::communicator::{Communicator, Region};
use crate::Error;
use crate::call::check_exchange;

/// A send and a receive that run side by side.
type Round = [Option<(Region, u32)>; 2];

impl Communicator {
    /// Starts sends to ranks and receives from ranks, given in any order. Messages between two ranks keep theirs.
    /// The peers must start the matching calls in one such submission too. If any call is refused, none runs.
    ///
    /// # Safety
    /// As for [`Self::run`].
    pub unsafe fn exchange_all(
        &mut self,
        datatype: DataType,
        outgoing: &[(Region, u32)],
        incoming: &[(Region, u32)],
        stream: CUstream,
    ) -> Result<(), Error> {
        let (rank, ranks) = (self.rank(), self.ranks());
        // A kernel has room for one round. Both ends of a message give it the same key: the distance from sender to
        // receiver, and its number between them. So all ranks take the rounds in one order, and none can deadlock.
        let mut rounds = BTreeMap::<(u32, u32), Round>::new();
        for (side, calls) in [outgoing, incoming].into_iter().enumerate() {
            let mut counts = BTreeMap::<u32, u32>::new();
            for &(region, peer) in calls {
                crate::options::check_rank(["to", "from"][side], peer, ranks)?;
                let [sender, receiver] = if side == 0 { [rank, peer] } else { [peer, rank] };
                let number = counts.entry(peer).and_modify(|count| *count += 1).or_default();
                rounds.entry(((receiver + ranks - sender) % ranks, *number)).or_default()[side] =
                    Some((region, peer));
            }
        }
        for round in rounds.values() {
            let [send, receive] = round.map(|side| side.map(|(region, peer)| (region.extent(), peer)));
            check_exchange(datatype, send, receive, rank, ranks)?;
        }
        // SAFETY: the caller vouches for the regions and the stream.
        rounds
            .into_values()
            .try_for_each(|[send, receive]| unsafe { self.exchange(datatype, send, receive, stream) })
    }
}
