//! The algorithms, written for positions in a layout. `D` is the whole buffer's size.

mod direct;
mod hierarchical;
mod recursive;
mod ring;
mod tree;

use ringtune_core::{Algorithm, Collective};

use crate::Buffer::{Input, Output};
use crate::{Layout, Span, Step};

/// Whose steps are wanted. All fields are positions, not ranks.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Place {
    pub(crate) position: u32,
    pub(crate) ranks: u32,
    pub(crate) root: u32,
    pub(crate) receiver: u32,
}

impl Place {
    /// The position `distance` places further around the ring.
    fn ahead(self, distance: u32) -> u32 {
        (self.position + distance) % self.ranks
    }

    /// The position `distance` places back, up to a full turn.
    fn behind(self, distance: u32) -> u32 {
        self.ahead(self.ranks - distance)
    }

    /// Every other position, starting with the next, so that not all ranks turn to one at once.
    fn others(self) -> impl DoubleEndedIterator<Item = u32> + ExactSizeIterator {
        (1..self.ranks).map(move |distance| self.ahead(distance))
    }

    fn is_root(self) -> bool {
        self.position == self.root
    }
}

/// The steps of one position. The pair must be one that [`Algorithm::for_collective`] lists.
pub(crate) fn steps(
    collective: Collective,
    algorithm: Algorithm,
    place: Place,
    layout: &Layout,
) -> Vec<Step> {
    use {Algorithm as A, Collective as C};
    if place.ranks == 1 {
        let completes = collective.reduces() || collective == C::Barrier;
        return vec![Step::read(Input.block(0)).complete(completes).store(Output.block(0))];
    }
    let member = || hierarchical::Member::new(place.position, layout);
    match (collective, algorithm) {
        (C::AllReduce, A::Hierarchical) => member().all_reduce(),
        (C::ReduceScatter, A::Hierarchical) => member().reduce_scatter(),
        (C::AllGather, A::Hierarchical) => member().all_gather(),
        (C::Broadcast, A::Hierarchical) => member().broadcast(place.root),
        // A barrier is an AllReduce of nothing: no rank has the result before all have given.
        (C::AllReduce | C::Barrier, A::RecursiveDoubling) => recursive::doubling_all_reduce(place),
        (C::AllReduce | C::Barrier, A::Tree) => tree::all_reduce(place, 1),
        (C::AllReduce, A::OneShot) | (C::Barrier, A::Direct) => direct::one_shot(place),
        (C::AllReduce, A::Ring) => ring::all_reduce(place),
        (C::AllReduce, A::DoubleBinaryTree) => tree::all_reduce(place, 2),
        (C::AllReduce, A::HalvingDoubling) => recursive::halving_doubling(place),
        (C::AllReduce, A::ReduceBroadcast) => direct::reduce_broadcast(place),
        (C::AllReduce, A::TwoShot) => direct::two_shot(place),
        (C::ReduceScatter, A::Ring) => ring::reduce_scatter(place, Output.block(0)),
        (C::ReduceScatter, A::RecursiveHalving) => recursive::reduce_scatter(place),
        (C::ReduceScatter, A::Direct) => direct::reduce_scatter(place, Output.block(0)),
        (C::AllGather, A::Ring) => ring::all_gather(place),
        (C::AllGather, A::RecursiveDoubling) => recursive::all_gather(place),
        (C::AllGather, A::Direct) => direct::all_gather(place),
        (C::Broadcast, A::Chain) => ring::chain_broadcast(place),
        (C::Broadcast, A::Tree) => tree::broadcast(place),
        (C::Broadcast, A::Direct) => direct::broadcast(place),
        (C::Reduce, A::Chain) => ring::chain_reduce(place),
        (C::Reduce, A::Tree) => tree::reduce(place),
        (C::Reduce, A::Direct) => direct::reduce(place),
        (C::AllToAll, A::Direct) => direct::all_to_all(place),
        (C::SendRecv, A::Direct) => direct::send_recv(place),
        _ => unreachable!("{collective} has no {algorithm} algorithm"),
    }
}

/// Reduces one message from each of `senders` with `own`, keeping the running total in `total`.
/// With a `parent` the last result goes there and is not stored; without, it is complete.
fn gather(senders: impl IntoIterator<Item = u32>, own: Span, total: Span, parent: Option<u32>) -> Vec<Step> {
    let operands = std::iter::once(own).chain(std::iter::repeat(total));
    let mut steps: Vec<_> = senders
        .into_iter()
        .zip(operands)
        .map(|(peer, operand)| Step::receive(peer).reduce(operand).store(total))
        .collect();
    let last = steps.pop().unwrap_or(Step::read(own).store(total));
    steps.push(match parent {
        Some(parent) => Step { store: None, ..last.send(parent) },
        None => last.complete(true),
    });
    steps
}

/// Sends `span` to each of `receivers`.
fn scatter(span: Span, receivers: impl IntoIterator<Item = u32>) -> impl Iterator<Item = Step> {
    receivers.into_iter().map(move |peer| Step::read(span).send(peer))
}

/// Takes block 0 from `parent`, or from the input at the root, and passes it on to `children`.
fn relay(parent: Option<u32>, children: impl IntoIterator<Item = u32>) -> Vec<Step> {
    let take = parent.map_or(Step::read(Input.block(0)), Step::receive);
    std::iter::once(take.store(Output.block(0))).chain(scatter(Output.block(0), children)).collect()
}

fn lagged(steps: impl IntoIterator<Item = Step>, lag: u32) -> impl Iterator<Item = Step> {
    steps.into_iter().map(move |step| step.lag(lag))
}
