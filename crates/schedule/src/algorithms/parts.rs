//! What the algorithms are built from.

use crate::Buffer::{Input, Output};
use crate::{Span, Step};

/// The position whose steps are wanted, and what it knows of the others. All fields are positions, not ranks.
#[derive(Debug, Clone, Copy)]
pub(crate) struct RankPosition {
    pub(crate) position: u32,
    pub(crate) ranks: u32,
    pub(crate) root: u32,
    pub(crate) receiver: u32,
}

impl RankPosition {
    /// The position `distance` places further around the ring.
    pub(super) fn ahead(self, distance: u32) -> u32 {
        (self.position + distance) % self.ranks
    }

    /// The position `distance` places back, up to a full turn.
    pub(super) fn behind(self, distance: u32) -> u32 {
        self.ahead(self.ranks - distance)
    }

    /// Every other position, starting with the next, so that not all ranks turn to one at once.
    pub(super) fn others(self) -> impl DoubleEndedIterator<Item = u32> + ExactSizeIterator {
        (1..self.ranks).map(move |distance| self.ahead(distance))
    }

    pub(super) fn is_root(self) -> bool {
        self.position == self.root
    }
}

/// Reduces one message from each of `senders` with `own`, keeping the running total in `total`.
/// With a `parent` the last result goes there and is not stored; without, it is complete.
pub(super) fn gather(
    senders: impl IntoIterator<Item = u32>,
    own: Span,
    total: Span,
    parent: Option<u32>,
) -> Vec<Step> {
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
pub(super) fn scatter(span: Span, receivers: impl IntoIterator<Item = u32>) -> impl Iterator<Item = Step> {
    receivers.into_iter().map(move |peer| Step::read(span).send(peer))
}

/// Takes block 0 from `parent`, or from the input at the root, and passes it on to `children`.
pub(super) fn relay(parent: Option<u32>, children: impl IntoIterator<Item = u32>) -> Vec<Step> {
    let take = parent.map_or(Step::read(Input.block(0)), Step::receive);
    std::iter::once(take.store(Output.block(0))).chain(scatter(Output.block(0), children)).collect()
}

pub(super) fn lagged(steps: impl IntoIterator<Item = Step>, lag: u32) -> impl Iterator<Item = Step> {
    steps.into_iter().map(move |step| step.lag(lag))
}
