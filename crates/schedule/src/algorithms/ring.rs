//! Rings and chains: each rank hears only from the one before it.

use super::{Place, gather, relay};
use crate::Buffer::{Input, Output};
use crate::{Span, Step};

/// 2(n - 1) steps; each rank sends 2D(n - 1)/n.
pub(super) fn all_reduce(place: Place) -> Vec<Step> {
    let own = Output.block(place.position);
    let mut steps = reduce_scatter(place, own);
    steps.extend(circulate(place, own));
    steps
}

/// n - 1 steps; each rank sends D(n - 1)/n.
pub(super) fn reduce_scatter(place: Place, result: Span) -> Vec<Step> {
    let (previous, next) = (place.behind(1), place.ahead(1));
    let add = |distance| Step::receive(previous).reduce(Input.block(place.behind(distance)));
    let mut steps = vec![Step::read(Input.block(previous)).send(next)];
    steps.extend((2..place.ranks).map(|distance| add(distance).send(next)));
    steps.push(add(place.ranks).complete(true).store(result));
    steps
}

/// n - 1 steps; each rank sends D(n - 1)/n.
pub(super) fn all_gather(place: Place) -> Vec<Step> {
    let own = Output.block(place.position);
    let mut steps = vec![Step::read(Input.block(0)).store(own)];
    steps.extend(circulate(place, own));
    steps
}

/// Passes `own` and then each arriving block on, until all have gone around.
fn circulate(place: Place, own: Span) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut latest = own;
    for distance in 1..place.ranks {
        steps.push(Step::read(latest).send(place.ahead(1)));
        latest = Output.block(place.behind(distance));
        steps.push(Step::receive(place.behind(1)).store(latest));
    }
    steps
}

/// n - 1 steps; no rank sends more than D.
pub(super) fn chain_broadcast(place: Place) -> Vec<Step> {
    let next = Some(place.ahead(1)).filter(|next| *next != place.root);
    relay((!place.is_root()).then(|| place.behind(1)), next)
}

/// n - 1 steps; no rank sends more than D.
pub(super) fn chain_reduce(place: Place) -> Vec<Step> {
    let previous = Some(place.behind(1)).filter(|previous| *previous != place.root);
    gather(previous, Input.block(0), Output.block(0), (!place.is_root()).then(|| place.ahead(1)))
}
