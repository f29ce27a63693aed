//! The trials of an imported sweep, each of which is one run of one setting.

use std::collections::BTreeMap;

use ringtune_api::{Outcome, Rejection, SizeResult, Trial, Verdict};
use ringtune_core::Setting;

use super::Tried;
use crate::Finished;
use ringtune_search::statistics::{MIN_GAIN, median};

/// The runs at one size that had the same variables and came to the same candidate.
pub(super) struct Runs<'a> {
    first: &'a Trial,
    pub(super) observed: Option<Setting>,
    pub(super) times_us: Vec<f64>,
}

impl Runs<'_> {
    fn is_default(&self) -> bool {
        self.first.env.is_empty()
    }

    fn is_winner(&self, result: &SizeResult) -> bool {
        result.winner.is_some() && self.first.candidate == result.winner
    }

    fn time_us(&self) -> f64 {
        median(self.times_us.iter().copied()).unwrap_or_default()
    }
}

fn by_setting<'a>(trials: &[&'a Finished]) -> Vec<Runs<'a>> {
    let mut settings = BTreeMap::new();
    for Finished { trial, outcome } in trials {
        if let Outcome::Recorded { observed, time_us } = *outcome {
            let first = || Runs { first: trial, observed, times_us: Vec::new() };
            settings.entry((&trial.env, trial.candidate)).or_insert_with(first).times_us.push(time_us);
        }
    }
    settings.into_values().collect()
}

/// The runs that stand for a size in a comparison: the confirmed winner's, else the default's, else the fastest.
pub(super) fn standing_for<'a>(result: &SizeResult, trials: &[&'a Finished]) -> Option<Runs<'a>> {
    let rank =
        |runs: &Runs<'_>| (!(result.verdict == Verdict::Tuned && runs.is_winner(result)), !runs.is_default());
    by_setting(trials)
        .into_iter()
        .min_by(|one, other| rank(one).cmp(&rank(other)).then(one.time_us().total_cmp(&other.time_us())))
}

pub(super) fn runners_up(result: &SizeResult, trials: &[&Finished], rejected: &[Rejection]) -> Vec<Tried> {
    let tried = |runs: Runs<'_>| {
        let (Trial { candidate, env, .. }, time_us) = (runs.first.clone(), runs.time_us());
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
