//! Finding the comparison that a rule's speedup comes from.
//!
//! A rule claims the least speedup of all sizes that confirmed it. Those include sizes between a sweep's own, which
//! have trials but no result.

use ringtune_api::{Finished, Purpose, SizeResult, SweepStatus, Timing, Verdict, round_speedup};
use ringtune_core::{Rule, Shape, Size};
use ringtune_search::statistics::median;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::trials::{TrialsBySize, timings};

/// Where a rule's speedup was measured.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RuleEvidence {
    /// The sweep's id.
    pub sweep: String,
    /// The size. A later sweep may have taken it from the rule.
    pub bytes: Size,
}

/// The comparison in `sweep` that gave the speedup of `rule`, if one did. Sizes under the rule come first.
pub(crate) fn comparison_behind(
    rule: &Rule,
    shape: Shape,
    sweep: &SweepStatus,
    history: &[Finished],
) -> Option<SizeResult> {
    let (series, trials) = ((shape.nodes, shape.ranks, rule.collective), TrialsBySize::new(history));
    let stored = sweep.results.iter().filter(|one| (one.nodes, one.ranks, one.collective) == series).cloned();
    let between = trials.sizes(series).filter_map(|(bytes, trials)| confirmed_at(rule, shape, bytes, trials));
    stored
        .chain(between)
        .filter(|one| one.winner == Some(rule.candidate()) && one.speedup.map(round_speedup) == rule.speedup)
        .min_by_key(|one| !rule.covers(one.collective, one.bytes.0))
}

/// What the confirming trials of the rule's setting show at one size.
fn confirmed_at(rule: &Rule, shape: Shape, bytes: u64, trials: &[&Finished]) -> Option<SizeResult> {
    let winner = Some(rule.candidate());
    let proof: Vec<(&Timing, &Timing)> = (trials.iter().copied().filter_map(timings))
        .filter(|(task, ..)| task.purpose == Purpose::Confirm && task.candidate == winner)
        .map(|(_, own, default)| (own, default))
        .collect();
    let pairs = proof.iter().flat_map(|(own, default)| default.samples_us.iter().zip(&own.samples_us));
    let (speedup, default_us) = (
        median(pairs.clone().map(|(default, own)| default / own))?,
        median(pairs.map(|(default, _)| *default))?,
    );
    Some(SizeResult {
        nodes: shape.nodes,
        ranks: shape.ranks,
        collective: rule.collective,
        bytes: Size(bytes),
        verdict: Verdict::Tuned,
        default: Some(proof[0].1.observed),
        default_us: Some(default_us),
        winner,
        tuned: Some(proof[0].0.observed),
        tuned_us: Some(default_us / speedup),
        speedup: Some(speedup),
        speedup_interval: rule.speedup_interval,
        overall_speedup: None,
        bound: None,
    })
}
