//! Algorithms without forwarding: the fewest steps, and a connection between every pair involved.

use super::{Place, gather, lagged, relay, scatter};
use crate::Buffer::{Input, Output, Scratch};
use crate::{Span, Step};

/// 1 step; each rank sends D(n - 1).
pub(super) fn one_shot(place: Place) -> Vec<Step> {
    let (own, total, partial) = (Input.block(0), Output.block(0), Scratch.block(0));
    // Floating-point sums depend on their order, so every rank adds positions 0, 1, 2 and so on.
    let mut sum = Vec::new();
    if place.position >= 2 {
        // In place, the output still holds this rank's own term, so earlier ones wait in scratch.
        sum.push(Step::receive(0).store(partial));
        sum.extend((1..place.position).map(|peer| Step::receive(peer).reduce(partial).store(partial)));
        sum.push(Step::read(partial).reduce(own).store(total));
    } else {
        sum.push(Step::receive(1 - place.position).reduce(own).store(total));
    }
    sum.extend(
        (place.position.max(1) + 1..place.ranks).map(|peer| Step::receive(peer).reduce(total).store(total)),
    );
    if let Some(last) = sum.last_mut() {
        last.completes = true;
    }
    scatter(own, place.others()).chain(lagged(sum, 1)).collect()
}

/// 2 steps; each rank sends 2D(n - 1)/n.
pub(super) fn two_shot(place: Place) -> Vec<Step> {
    let own = Output.block(place.position);
    let mut steps = reduce_scatter(place, own);
    steps.extend(lagged(scatter(own, place.others()), 1));
    steps.extend(lagged(collect_shares(place), 2));
    steps
}

/// 2 steps; the root sends and receives D(n - 1).
pub(super) fn reduce_broadcast(place: Place) -> Vec<Step> {
    let total = Output.block(0);
    let mut steps = reduce(place);
    if place.is_root() {
        steps.extend(scatter(total, place.others()));
        return lagged(steps, 1).collect();
    }
    steps.push(Step::receive(place.root).store(total).lag(2));
    steps
}

/// 1 step; each rank sends D(n - 1)/n.
pub(super) fn reduce_scatter(place: Place, result: Span) -> Vec<Step> {
    let sum = gather(place.others().rev(), Input.block(place.position), result, None);
    deal_shares(place).chain(lagged(sum, 1)).collect()
}

/// 1 step; each rank sends D(n - 1)/n.
pub(super) fn all_gather(place: Place) -> Vec<Step> {
    let keep = Step::read(Input.block(0)).store(Output.block(place.position));
    scatter(Input.block(0), place.others()).chain([keep]).chain(lagged(collect_shares(place), 1)).collect()
}

/// 1 step; each rank sends D(n - 1)/n. In place, a share has left before its replacement arrives.
pub(super) fn all_to_all(place: Place) -> Vec<Step> {
    let keep = Step::read(Input.block(place.position)).store(Output.block(place.position));
    deal_shares(place).chain([keep]).chain(lagged(collect_shares(place), 1)).collect()
}

/// 1 step; the root sends D(n - 1).
pub(super) fn broadcast(place: Place) -> Vec<Step> {
    if place.is_root() { relay(None, place.others()) } else { relay(Some(place.root), None) }
}

/// 1 step; the root receives D(n - 1).
pub(super) fn reduce(place: Place) -> Vec<Step> {
    let (own, total) = (Input.block(0), Output.block(0));
    if place.is_root() {
        gather(place.others(), own, total, None)
    } else {
        gather(None, own, total, Some(place.root))
    }
}

/// 1 step. The other ranks do nothing.
pub(super) fn send_recv(place: Place) -> Vec<Step> {
    match (place.is_root(), place.position == place.receiver) {
        (true, true) => relay(None, None),
        (true, false) => scatter(Input.block(0), [place.receiver]).collect(),
        (false, true) => relay(Some(place.root), None),
        (false, false) => Vec::new(),
    }
}

fn deal_shares(place: Place) -> impl Iterator<Item = Step> {
    place.others().map(|peer| Step::read(Input.block(peer)).send(peer))
}

fn collect_shares(place: Place) -> impl Iterator<Item = Step> {
    place.others().rev().map(|peer| Step::receive(peer).store(Output.block(peer)))
}
