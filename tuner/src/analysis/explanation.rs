//! Why one call runs the way it does.

use std::collections::BTreeMap;

use ringtune_api::{Purpose, Rejection, SizeResult, SweepStatus, Timing, Verdict};
use ringtune_core::{Candidate, Collective, Rule, Setting, Shape, Size};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{TrialsBySize, recorded, timings};
use crate::Finished;
use ringtune_search::statistics::{MIN_GAIN, median};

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
    /// What it barred for this collective, at any size.
    pub rejected: Vec<Rejection>,
    /// Its trials there, with every sample.
    pub trials: Vec<Finished>,
}

/// A setting that was measured and not chosen.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tried {
    /// What was asked for. An imported run may have asked in a way that no rule can.
    pub candidate: Option<Candidate>,
    /// The variables that an imported run asked with.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// What ran. An imported run may not tell.
    pub observed: Option<Setting>,
    /// The number of samples.
    pub samples: usize,
    /// Their median, in microseconds.
    pub time_us: f64,
    /// The default's time over this one's, if the default was measured.
    pub speedup: Option<f64>,
    /// Why it was not chosen.
    pub reason: String,
}

impl Explanation {
    /// The result of `sweep` that speaks for this call: the nearest that is under its rule, if it has one.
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
            Some(rule) => {
                rule.covers(collective, one.bytes.0)
                    && (one.winner == Some(rule.candidate())
                        || one.tuned.is_some_and(|ran| ran.honours(rule.candidate())))
            }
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
        let trials = by_size.of(result).unwrap_or_default();
        let mut by_candidate = BTreeMap::<_, Vec<_>>::new();
        for (trial, timing, default) in trials.iter().filter_map(|one| timings(one)) {
            if let Some(candidate) = trial.candidate.filter(|_| Some(timing.observed) != result.tuned) {
                by_candidate.entry(candidate).or_default().push((trial.purpose, timing, default));
            }
        }
        let rejected: Vec<_> =
            sweep.rejected.iter().filter(|one| one.collective == result.collective).cloned().collect();
        let tried = |(candidate, runs): (_, Vec<_>)| Tried::new(candidate, &runs, result, &rejected);
        let mut runners_up: Vec<_> = by_candidate.into_iter().filter_map(tried).collect();
        runners_up.extend(recorded::runners_up(result, trials, &rejected));
        let pace = |tried: &Tried| tried.speedup.map_or(tried.time_us, f64::recip);
        runners_up.sort_by(|one, other| pace(one).total_cmp(&pace(other)));
        Self {
            sweep: sweep.id.clone(),
            result: result.clone(),
            runners_up,
            rejected,
            trials: trials.iter().copied().cloned().collect(),
        }
    }
}

impl Tried {
    fn new(
        candidate: Candidate,
        runs: &[(Purpose, &Timing, &Timing)],
        result: &SizeResult,
        rejected: &[Rejection],
    ) -> Option<Self> {
        let samples: Vec<_> =
            runs.iter().flat_map(|(_, timing, _)| timing.samples_us.iter().copied()).collect();
        let (observed, time_us) = (runs.first()?.1.observed, median(samples.iter().copied())?);
        let pairs =
            runs.iter().flat_map(|(_, timing, default)| default.samples_us.iter().zip(&timing.samples_us));
        let speedup = median(pairs.map(|(default, own)| default / own))
            .or(result.default_us.map(|default| default / time_us))?;
        let is_barred = rejected.iter().filter_map(|one| one.candidate).any(|barred| barred == candidate);
        let reason = match result.speedup {
            _ if is_barred => "rejected",
            _ if !observed.honours(candidate) => "another setting ran in its place",
            _ if Some(observed) == result.default => "it is the default's own setting",
            _ if speedup <= MIN_GAIN => "no faster than the default",
            Some(chosen) if speedup < chosen => "slower than the rule",
            _ if result.verdict == Verdict::Undecided => "the budget ended before it was confirmed",
            _ if runs.iter().any(|(purpose, ..)| *purpose == Purpose::Confirm) => {
                "its gain did not hold in fresh runs"
            }
            _ => "another setting looked better, with the neighbouring sizes counted",
        };
        Some(Self {
            candidate: Some(candidate),
            env: BTreeMap::new(),
            observed: Some(observed),
            samples: samples.len(),
            time_us,
            speedup: Some(speedup),
            reason: reason.into(),
        })
    }
}
