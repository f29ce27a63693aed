//! Algorithms without forwarding: the fewest steps, and a connection between every pair involved.

use super::parts::{RankPosition, gather, lagged, relay, scatter};
use crate::Buffer::{Input, Output, Scratch};
use crate::{Span, Step};

/// 1 step; each rank sends D(n - 1).
pub(super) fn one_shot(view: RankPosition) -> Vec<Step> {
    let (own, total, partial) = (Input.block(0), Output.block(0), Scratch.block(0));
    // Floating-point sums depend on their order, so every rank adds positions 0, 1, 2 and so on.
    let mut sum = Vec::new();
    if view.position >= 2 {
        // In place, the output still holds this rank's own term, so earlier ones wait in scratch.
        sum.push(Step::receive(0).store(partial));
        sum.extend((1..view.position).map(|peer| Step::receive(peer).reduce(partial).store(partial)));
        sum.push(Step::read(partial).reduce(own).store(total));
    } else {
        sum.push(Step::receive(1 - view.position).reduce(own).store(total));
    }
    sum.extend(
        (view.position.max(1) + 1..view.ranks).map(|peer| Step::receive(peer).reduce(total).store(total)),
    );
    if let Some(last) = sum.last_mut() {
        last.completes = true;
    }
    scatter(own, view.others()).chain(lagged(sum, 1)).collect()
}

/// 2 steps; each rank sends 2D(n - 1)/n.
pub(super) fn two_shot(view: RankPosition) -> Vec<Step> {
    let own = Output.block(view.position);
    let mut steps = reduce_scatter(view, own);
    steps.extend(lagged(scatter(own, view.others()), 1));
    steps.extend(lagged(collect_shares(view), 2));
    steps
}

/// 2 steps; the root sends and receives D(n - 1).
pub(super) fn reduce_broadcast(view: RankPosition) -> Vec<Step> {
    let total = Output.block(0);
    let mut steps = reduce(view);
    if view.is_root() {
        steps.extend(scatter(total, view.others()));
        return lagged(steps, 1).collect();
    }
    steps.push(Step::receive(view.root).store(total).lag(2));
    steps
}

/// 1 step; each rank sends D(n - 1)/n.
pub(super) fn reduce_scatter(view: RankPosition, result: Span) -> Vec<Step> {
    let sum = gather(view.others().rev(), Input.block(view.position), result, None);
    deal_shares(view).chain(lagged(sum, 1)).collect()
}

/// 1 step; each rank sends D(n - 1)/n.
pub(super) fn all_gather(view: RankPosition) -> Vec<Step> {
    let keep = Step::read(Input.block(0)).store(Output.block(view.position));
    scatter(Input.block(0), view.others()).chain([keep]).chain(lagged(collect_shares(view), 1)).collect()
}

/// 1 step; each rank sends D(n - 1)/n. In place, a share has left before its replacement arrives.
pub(super) fn all_to_all(view: RankPosition) -> Vec<Step> {
    let keep = Step::read(Input.block(view.position)).store(Output.block(view.position));
    deal_shares(view).chain([keep]).chain(lagged(collect_shares(view), 1)).collect()
}

/// 1 step; the root sends D(n - 1).
pub(super) fn broadcast(view: RankPosition) -> Vec<Step> {
    if view.is_root() { relay(None, view.others()) } else { relay(Some(view.root), None) }
}

/// 1 step; the root receives D(n - 1).
pub(super) fn reduce(view: RankPosition) -> Vec<Step> {
    let (own, total) = (Input.block(0), Output.block(0));
    if view.is_root() {
        gather(view.others(), own, total, None)
    } else {
        gather(None, own, total, Some(view.root))
    }
}

/// 1 step. The other ranks do nothing.
pub(super) fn send_recv(view: RankPosition) -> Vec<Step> {
    match (view.is_root(), view.position == view.receiver) {
        (true, true) => relay(None, None),
        (true, false) => scatter(Input.block(0), [view.receiver]).collect(),
        (false, true) => relay(Some(view.root), None),
        (false, false) => Vec::new(),
    }
}

fn deal_shares(view: RankPosition) -> impl Iterator<Item = Step> {
    view.others().map(|peer| Step::read(Input.block(peer)).send(peer))
}

fn collect_shares(view: RankPosition) -> impl Iterator<Item = Step> {
    view.others().rev().map(|peer| Step::receive(peer).store(Output.block(peer)))
}
