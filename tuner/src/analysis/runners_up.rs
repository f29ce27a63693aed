//! The settings that were measured at one size and not chosen, and why.

use std::collections::BTreeMap;

use ringtune_api::{Finished, Purpose, Rejection, SizeResult, Timing, Verdict};
use ringtune_core::{Candidate, Setting};
use ringtune_search::statistics::{MIN_GAIN, median};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::recorded::{ImportedRuns, by_setting};
use super::trials::timings;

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

/// Fastest first.
pub(super) fn runners_up(result: &SizeResult, trials: &[&Finished], rejected: &[Rejection]) -> Vec<Tried> {
    let mut by_candidate = BTreeMap::<_, Vec<_>>::new();
    for (task, timing, default) in trials.iter().filter_map(|one| timings(one)) {
        if let Some(candidate) = task.candidate.filter(|_| Some(timing.observed) != result.tuned) {
            by_candidate.entry(candidate).or_default().push((task.purpose, timing, default));
        }
    }
    let tried = |(candidate, runs): (_, Vec<_>)| Tried::new(candidate, &runs, result, rejected);
    let mut all: Vec<_> =
        by_candidate.into_iter().filter_map(tried).chain(imported(result, trials, rejected)).collect();
    let cost = |tried: &Tried| tried.speedup.map_or(tried.time_us, f64::recip);
    all.sort_by(|one, other| cost(one).total_cmp(&cost(other)));
    all
}

impl Tried {
    /// Its time beside the default's in `result`. A machine's pace drifts, so only its speedup carries over from its trials.
    pub fn comparable_us(&self, result: &SizeResult) -> f64 {
        result.default_us.zip(self.speedup).map_or(self.time_us, |(default, speedup)| default / speedup)
    }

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
        let is_rejected = rejected.iter().filter_map(|one| one.candidate).any(|one| one == candidate);
        let reason = match result.speedup {
            _ if is_rejected => "rejected",
            _ if !observed.honours(candidate) => "another setting ran in its place",
            _ if Some(observed) == result.default => "it is the default's own setting",
            _ if speedup <= MIN_GAIN => "no faster than the default",
            Some(chosen) if speedup < chosen => "slower than the rule",
            _ if result.verdict == Verdict::Undecided => "too little was measured to confirm it",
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

fn imported(result: &SizeResult, trials: &[&Finished], rejected: &[Rejection]) -> Vec<Tried> {
    let tried = |runs: ImportedRuns<'_>| {
        let (candidate, env, time_us) = (runs.first.task.candidate(), runs.first.env.clone(), runs.time_us());
        let speedup = result.default_us.map(|default| default / time_us);
        let reason = match speedup {
            _ if runs.observed.is_some() && runs.observed == result.default => {
                "it is the default's own setting"
            }
            _ if rejected.iter().any(|one| one.env == env) => "rejected",
            None => "no run is of the default, to set it against",
            Some(speedup) if speedup <= MIN_GAIN => "no faster than the default",
            _ if speedup < result.speedup => "slower than the rule",
            _ if result.verdict == Verdict::Tuned => "its gain is not confirmed, and the rule's is",
            _ => "its gain is within the noise between runs",
        };
        Tried {
            candidate,
            env,
            observed: runs.observed,
            samples: runs.times_us.len(),
            time_us,
            speedup,
            reason: reason.into(),
        }
    };
    by_setting(trials)
        .into_iter()
        .filter(|runs| !runs.is_default() && !runs.is_winner(result))
        .map(tried)
        .collect()
}
