//! The first stage of a sweep on several nodes: measuring the links between them.

use ringtune_api::{LinkMatrix, Outcome, Purpose};

use crate::context::Context;
use crate::history::Env;
use crate::plan::{Plan, PlannedTrial};

/// Thousands of nodes need more rounds than a budget holds.
const MAX_SHARE_OF_BUDGET: f64 = 0.2;
/// Noise only ever makes a link seem slower. While one seems slow, all are measured again, up to this many times in all.
const MAX_PASSES: usize = 6;

pub(crate) fn plan(context: &Context<'_>) -> Option<Plan> {
    let probes = &context.history.probes;
    if context.spent > MAX_SHARE_OF_BUDGET || probes.len() < context.history.len as usize {
        return None;
    }
    // A resumed sweep may have begun on other nodes.
    let latest = probes.iter().rev().find_map(|one| nodes(&one.outcome));
    let mut passes = vec![0; LinkMatrix::rounds(context.spec.nodes) as usize];
    for probe in probes.iter().filter(|one| !matches!(one.outcome, Outcome::NotRun { .. })) {
        passes[probe.trial.round as usize] +=
            usize::from(nodes(&probe.outcome).is_none_or(|own| Some(own) == latest));
    }
    let (pass, has_ended) = (*passes.iter().min()?, passes.iter().min() == passes.iter().max());
    let seems_slow = || context.fabric().network.as_ref().is_some_and(|network| !network.slow.is_empty());
    if has_ended && pass > 0 && (pass >= MAX_PASSES || !seems_slow()) {
        return None;
    }
    let probe = PlannedTrial::new(Purpose::Probe, context.cells[0].centre, None, 0);
    let open =
        (0..).zip(passes).filter(|(_, done)| *done == pass).map(|(round, _)| PlannedTrial { round, ..probe });
    Plan::new(&Vec::from_iter(open), &Env::new())
}

fn nodes(outcome: &Outcome) -> Option<&[String]> {
    if let Outcome::Linked { matrix } = outcome { Some(&matrix.nodes) } else { None }
}
