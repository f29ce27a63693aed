//! Orders each host's ranks along the links between their GPUs.

use ringtune_core::ReduceOp;
use ringtune_topology::Topology;

use crate::{Communicator, Error};

/// All rings of fewer GPUs have the same hops.
const MIN_TO_ORDER: usize = 4;

/// Each rank's place in its host's ring, or nothing if no host has a better one than the order of its ranks.
/// Every rank calls this together. Only one on each host chooses, so that all agree.
pub(super) fn positions(
    host: &mut Communicator,
    topology: Option<&Topology>,
    bus_ids: &[String],
) -> Result<Option<Vec<u32>>, Error> {
    let (rank, members) = (host.rank() as usize, &host.core.roster.members);
    let local: Vec<_> = (0..members.len()).filter(|peer| members[*peer].host == members[rank].host).collect();
    let mut positions = vec![0_u32; members.len()];
    if local[0] == rank && local.len() >= MIN_TO_ORDER {
        let ring = topology
            .and_then(|topology| best_ring(topology, &local, bus_ids))
            .filter(|ring| *ring != local)
            .unwrap_or_default();
        if !ring.is_empty() {
            tracing::info!("the ring on the host of rank {rank} follows the GPUs' links: ranks {ring:?}");
        }
        (0..).zip(ring).for_each(|(position, peer)| positions[peer] = position);
    }
    host.all_reduce_in_place(&mut positions, ReduceOp::Sum)?;
    Ok(positions.iter().any(|position| *position > 0).then_some(positions))
}

/// None unless each of `ranks` has a GPU of its own that the topology knows.
fn best_ring(topology: &Topology, ranks: &[usize], bus_ids: &[String]) -> Option<Vec<usize>> {
    let gpus: Vec<_> = ranks.iter().map(|rank| topology.find_gpu(&bus_ids[*rank])).collect::<Option<_>>()?;
    let owner = |gpu: usize| {
        let mut owners = gpus.iter().zip(ranks).filter(|(own, _)| **own == gpu);
        owners.next().filter(|_| owners.next().is_none()).map(|(_, rank)| *rank)
    };
    topology.best_ring(&gpus).into_iter().map(owner).collect()
}
