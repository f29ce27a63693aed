//! Why one call runs the way it does.

use ringtune_api::{Finished, Rejection, SizeResult, SweepStatus, Verdict};
use ringtune_core::{Collective, Rule, Shape, Size};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::rule_evidence::RuleEvidence;
use super::runners_up::{Tried, runners_up};
use super::trials::TrialsBySize;

/// The rule for one call, and the measurements behind it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    /// The cluster.
    pub cluster: String,
    /// The revision that the rule is of. A sweep that published nothing has none.
    pub revision: Option<u64>,
    /// The shape.
    pub shape: Shape,
    /// The collective.
    pub collective: Collective,
    /// The size that was asked about.
    pub bytes: Size,
    /// The rule that covers it. Without one, the default runs.
    pub rule: Option<Rule>,
    /// Where the rule's speedup was measured, if that is still stored. It is the least of the rule's sizes.
    #[serde(default)]
    pub rule_evidence: Option<RuleEvidence>,
    /// What was measured nearest to it, unless it lies beyond every sweep's sizes.
    pub grounds: Option<Grounds>,
}

/// One sweep's measurements at one size.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Grounds {
    /// The sweep's id.
    pub sweep: String,
    /// Its verdict there, with the default's and the winner's times.
    pub result: SizeResult,
    /// The other settings that it ran there, fastest first.
    pub runners_up: Vec<Tried>,
    /// What it disqualified for this collective, at any size.
    pub rejected: Vec<Rejection>,
    /// Its trials there, with every sample.
    pub trials: Vec<Finished>,
    /// Whether the sweep's trials and samples have expired.
    #[serde(default)]
    pub is_expired: bool,
}

impl Explanation {
    /// The result of `sweep` that best explains this call: the nearest that is under its rule, if it has one.
    pub(crate) fn result_in<'a>(&self, sweep: &'a SweepStatus) -> Option<&'a SizeResult> {
        let Self { shape, collective, bytes, .. } = *self;
        let is_own = |one: &&SizeResult| {
            (sweep.spec.backend, one.nodes, one.ranks, one.collective)
                == (shape.backend, shape.nodes, shape.ranks, collective)
        };
        let results = sweep.results.iter().filter(is_own);
        let is_spanned =
            results.clone().any(|one| one.bytes <= bytes) && results.clone().any(|one| one.bytes >= bytes);
        let supports = |one: &&SizeResult| match &self.rule {
            // A sweep that left this very size undecided has kept the rule.
            Some(_) if one.bytes == bytes && one.verdict == Verdict::Undecided => true,
            Some(rule) => rule.covers(collective, one.bytes.0) && one.winner == Some(rule.candidate()),
            None => true,
        };
        let distance = |one: &SizeResult| (one.bytes.0.max(1) as f64 / bytes.0.max(1) as f64).ln().abs();
        results
            .filter(supports)
            .min_by(|one, other| distance(one).total_cmp(&distance(other)))
            .filter(|_| is_spanned)
    }
}

impl Grounds {
    pub(crate) fn new(sweep: &SweepStatus, result: &SizeResult, history: &[Finished]) -> Self {
        let by_size = TrialsBySize::new(history);
        let trials = by_size.of(result);
        let rejected: Vec<_> =
            sweep.rejected.iter().filter(|one| one.collective == result.collective).cloned().collect();
        Self {
            sweep: sweep.id.clone(),
            result: result.clone(),
            runners_up: runners_up(result, trials, &rejected),
            rejected,
            is_expired: history.is_empty(),
            trials: trials.iter().copied().cloned().collect(),
        }
    }
}
