//! The algorithms, written for positions in a layout. `D` is the whole buffer's size.

mod direct;
mod hierarchical;
mod parts;
mod recursive;
mod ring;
mod tree;

pub(crate) use parts::RankPosition;
use ringtune_core::{Algorithm, Collective};

use crate::Buffer::{Input, Output};
use crate::{Layout, Step};

/// The steps of one position. The pair must be one that [`Algorithm::for_collective`] lists.
pub(crate) fn steps(
    collective: Collective,
    algorithm: Algorithm,
    view: RankPosition,
    layout: &Layout,
) -> Vec<Step> {
    use {Algorithm as A, Collective as C};
    if view.ranks == 1 {
        let completes = collective.reduces() || collective == C::Barrier;
        return vec![Step::read(Input.block(0)).complete(completes).store(Output.block(0))];
    }
    let member = || hierarchical::GroupMember::new(view.position, layout);
    match (collective, algorithm) {
        (C::AllReduce, A::Hierarchical) => member().all_reduce(),
        (C::ReduceScatter, A::Hierarchical) => member().reduce_scatter(),
        (C::AllGather, A::Hierarchical) => member().all_gather(),
        (C::Broadcast, A::Hierarchical) => member().broadcast(view.root),
        // A barrier is an AllReduce of nothing: no rank has the result before all have given.
        (C::AllReduce | C::Barrier, A::RecursiveDoubling) => recursive::doubling_all_reduce(view),
        (C::AllReduce | C::Barrier, A::Tree) => tree::all_reduce(view, 1),
        (C::AllReduce, A::OneShot) | (C::Barrier, A::Direct) => direct::one_shot(view),
        (C::AllReduce, A::Ring) => ring::all_reduce(view),
        (C::AllReduce, A::DoubleBinaryTree) => tree::all_reduce(view, 2),
        (C::AllReduce, A::HalvingDoubling) => recursive::halving_doubling(view),
        (C::AllReduce, A::ReduceBroadcast) => direct::reduce_broadcast(view),
        (C::AllReduce, A::TwoShot) => direct::two_shot(view),
        (C::ReduceScatter, A::Ring) => ring::reduce_scatter(view, Output.block(0)),
        (C::ReduceScatter, A::RecursiveHalving) => recursive::reduce_scatter(view),
        (C::ReduceScatter, A::Direct) => direct::reduce_scatter(view, Output.block(0)),
        (C::AllGather, A::Ring) => ring::all_gather(view),
        (C::AllGather, A::RecursiveDoubling) => recursive::all_gather(view),
        (C::AllGather, A::Direct) => direct::all_gather(view),
        (C::Broadcast, A::Chain) => ring::chain_broadcast(view),
        (C::Broadcast, A::Tree) => tree::broadcast(view),
        (C::Broadcast, A::Direct) => direct::broadcast(view),
        (C::Reduce, A::Chain) => ring::chain_reduce(view),
        (C::Reduce, A::Tree) => tree::reduce(view),
        (C::Reduce, A::Direct) => direct::reduce(view),
        (C::AllToAll, A::Direct) => direct::all_to_all(view),
        (C::SendRecv, A::Direct) => direct::send_recv(view),
        _ => unreachable!("{collective} has no {algorithm} algorithm"),
    }
}
