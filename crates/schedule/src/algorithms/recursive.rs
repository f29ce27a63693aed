//! Recursive halving and doubling: log2(n) exchanges with partners in a hypercube.
//!
//! A hypercube needs a power of two. With more ranks, the first ones pair up, and each pair's
//! *extra* rank hands its data to the other before the exchanges and gets the result after them.

use std::ops::Range;

use super::parts::{RankPosition, scatter};
use crate::Buffer::{self, Input, Output, Scratch};
use crate::{Span, Step};

/// A rank's corner of the hypercube.
struct Corner {
    index: u32,
    corners: u32,
    pairs: u32,
    /// The extra rank that this one stands in for.
    extra: Option<u32>,
}

impl Corner {
    /// `None` for an extra rank, whose stand-in is the next position.
    fn of(view: RankPosition) -> Option<Self> {
        let corners = 1 << view.ranks.ilog2();
        let pairs = view.ranks - corners;
        let (index, extra) = match view.position {
            position if position >= 2 * pairs => (position - pairs, None),
            position if position % 2 == 1 => (position / 2, Some(position - 1)),
            _ => return None,
        };
        Some(Self { index, corners, pairs, extra })
    }

    /// 1, 2, 4 and so on, up to half the corners.
    fn distances(&self) -> impl DoubleEndedIterator<Item = u32> + use<> {
        (0..self.corners.ilog2()).map(|dimension| 1 << dimension)
    }

    /// The first position that `corner` stands for.
    fn first_position(&self, corner: u32) -> u32 {
        corner + corner.min(self.pairs)
    }

    fn partner(&self, distance: u32) -> u32 {
        self.first_position((self.index ^ distance) + 1) - 1
    }

    /// The blocks of the `distance` corners on this side and of those on the partner's.
    fn sides(&self, distance: u32, first_block: impl Fn(u32) -> u32) -> [Range<u32>; 2] {
        let ours = self.index & !(distance - 1);
        [ours, ours ^ distance].map(|start| first_block(start)..first_block(start + distance))
    }

    /// Takes in the extra rank's `blocks`, if any, and says which buffer now holds the running total.
    fn fold_in(&self, steps: &mut Vec<Step>, blocks: Range<u32>, total: Buffer) -> Buffer {
        let Some(extra) = self.extra else {
            return Input;
        };
        steps.push(Step::receive(extra).reduce(Input.blocks(blocks.clone())).store(total.blocks(blocks)));
        total
    }

    /// Leaves this corner's blocks of the reduction in `total`.
    fn halve(&self, total: Buffer, first_block: impl Fn(u32) -> u32 + Copy) -> Vec<Step> {
        let mut steps = Vec::new();
        let mut held = self.fold_in(&mut steps, 0..first_block(self.corners), total);
        for distance in self.distances().rev() {
            let partner = self.partner(distance);
            let [ours, theirs] = self.sides(distance, first_block);
            steps.push(Step::read(held.blocks(theirs)).send(partner));
            let add = Step::receive(partner).reduce(held.blocks(ours.clone()));
            steps.push(add.complete(distance == 1).store(total.blocks(ours)));
            held = total;
        }
        steps
    }

    /// Spreads each corner's blocks of the output to all ranks.
    fn double(&self, steps: &mut Vec<Step>, first_block: impl Fn(u32) -> u32 + Copy) {
        for distance in self.distances() {
            let partner = self.partner(distance);
            let [ours, theirs] = self.sides(distance, first_block);
            steps.push(Step::read(Output.blocks(ours)).send(partner));
            steps.push(Step::receive(partner).store(Output.blocks(theirs)));
        }
        steps.extend(scatter(Output.blocks(0..first_block(self.corners)), self.extra));
    }
}

fn hand_over(view: RankPosition, given: Span, result: Span) -> Vec<Step> {
    let stand_in = view.position + 1;
    vec![Step::read(given).send(stand_in), Step::receive(stand_in).store(result)]
}

/// log2(n) steps; each rank sends D log2(n).
pub(super) fn doubling_all_reduce(view: RankPosition) -> Vec<Step> {
    let total = Output.block(0);
    let Some(corner) = Corner::of(view) else {
        return hand_over(view, Input.block(0), total);
    };
    let mut steps = Vec::new();
    let mut held = corner.fold_in(&mut steps, 0..1, Output).block(0);
    for distance in corner.distances() {
        let partner = corner.partner(distance);
        steps.push(Step::read(held).send(partner));
        steps.push(Step::receive(partner).reduce(held).complete(2 * distance == corner.corners).store(total));
        held = total;
    }
    steps.extend(scatter(total, corner.extra));
    steps
}

/// 2 log2(n) steps; each rank sends 2D(n - 1)/n.
pub(super) fn halving_doubling(view: RankPosition) -> Vec<Step> {
    let Some(corner) = Corner::of(view) else {
        let all = 0..1 << view.ranks.ilog2();
        return hand_over(view, Input.blocks(all.clone()), Output.blocks(all));
    };
    let mut steps = corner.halve(Output, |corner| corner);
    corner.double(&mut steps, |corner| corner);
    steps
}

/// log2(n) steps; each rank sends D(n - 1)/n.
pub(super) fn reduce_scatter(view: RankPosition) -> Vec<Step> {
    let result = Output.block(0);
    let Some(corner) = Corner::of(view) else {
        return hand_over(view, Input.blocks(0..view.ranks), result);
    };
    let mut steps = corner.halve(Scratch, |index| corner.first_position(index));
    if let Some(extra) = corner.extra {
        steps.push(Step::read(Scratch.block(extra)).send(extra));
        steps.push(Step::read(Scratch.block(view.position)).store(result));
    } else if let Some(last) = steps.last_mut() {
        last.store = Some(result);
    }
    steps
}

/// log2(n) steps; each rank sends D(n - 1)/n.
pub(super) fn all_gather(view: RankPosition) -> Vec<Step> {
    let Some(corner) = Corner::of(view) else {
        return hand_over(view, Input.block(0), Output.blocks(0..view.ranks));
    };
    let mut steps = vec![Step::read(Input.block(0)).store(Output.block(view.position))];
    steps.extend(corner.extra.map(|extra| Step::receive(extra).store(Output.block(extra))));
    corner.double(&mut steps, |index| corner.first_position(index));
    steps
}
