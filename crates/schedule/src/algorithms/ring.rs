//! Rings and chains: each rank hears only from the one before it.

use super::parts::{RankPosition, gather, relay};
use crate::Buffer::{Input, Output};
use crate::{Span, Step};

/// 2(n - 1) steps; each rank sends 2D(n - 1)/n.
pub(super) fn all_reduce(view: RankPosition) -> Vec<Step> {
    let own = Output.block(view.position);
    let mut steps = reduce_scatter(view, own);
    steps.extend(circulate(view, own));
    steps
}

/// n - 1 steps; each rank sends D(n - 1)/n.
pub(super) fn reduce_scatter(view: RankPosition, result: Span) -> Vec<Step> {
    let (previous, next) = (view.behind(1), view.ahead(1));
    let add = |distance| Step::receive(previous).reduce(Input.block(view.behind(distance)));
    let mut steps = vec![Step::read(Input.block(previous)).send(next)];
    steps.extend((2..view.ranks).map(|distance| add(distance).send(next)));
    steps.push(add(view.ranks).complete(true).store(result));
    steps
}

/// n - 1 steps; each rank sends D(n - 1)/n.
pub(super) fn all_gather(view: RankPosition) -> Vec<Step> {
    let own = Output.block(view.position);
    let mut steps = vec![Step::read(Input.block(0)).store(own)];
    steps.extend(circulate(view, own));
    steps
}

/// Passes `own` and then each arriving block on, until all have gone around.
fn circulate(view: RankPosition, own: Span) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut latest = own;
    for distance in 1..view.ranks {
        steps.push(Step::read(latest).send(view.ahead(1)));
        latest = Output.block(view.behind(distance));
        steps.push(Step::receive(view.behind(1)).store(latest));
    }
    steps
}

/// n - 1 steps; no rank sends more than D.
pub(super) fn chain_broadcast(view: RankPosition) -> Vec<Step> {
    let next = Some(view.ahead(1)).filter(|next| *next != view.root);
    relay((!view.is_root()).then(|| view.behind(1)), next)
}

/// n - 1 steps; no rank sends more than D.
pub(super) fn chain_reduce(view: RankPosition) -> Vec<Step> {
    let previous = Some(view.behind(1)).filter(|previous| *previous != view.root);
    gather(previous, Input.block(0), Output.block(0), (!view.is_root()).then(|| view.ahead(1)))
}
