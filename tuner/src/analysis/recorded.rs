//! The trials of an imported sweep, each of which is one run of one setting.

use std::collections::BTreeMap;

use ringtune_api::{Finished, Outcome, SizeResult, Trial, Verdict};
use ringtune_core::Setting;
use ringtune_search::statistics::median;

/// The runs at one size that had the same variables and came to the same candidate.
pub(super) struct ImportedRuns<'a> {
    pub(super) first: &'a Trial,
    pub(super) observed: Option<Setting>,
    pub(super) times_us: Vec<f64>,
}

impl ImportedRuns<'_> {
    pub(super) fn is_default(&self) -> bool {
        self.first.env.is_empty()
    }

    pub(super) fn is_winner(&self, result: &SizeResult) -> bool {
        result.winner.is_some() && self.first.task.candidate() == result.winner
    }

    pub(super) fn time_us(&self) -> f64 {
        median(self.times_us.iter().copied()).unwrap_or_default()
    }
}

pub(super) fn by_setting<'a>(trials: &[&'a Finished]) -> Vec<ImportedRuns<'a>> {
    let mut settings = BTreeMap::new();
    for Finished { trial, outcome } in trials {
        if let Outcome::Recorded { observed, time_us } = *outcome {
            let first = || ImportedRuns { first: trial, observed, times_us: Vec::new() };
            settings.entry((&trial.env, trial.task.candidate())).or_insert_with(first).times_us.push(time_us);
        }
    }
    settings.into_values().collect()
}

/// The runs that represent a size in a comparison: the confirmed winner's, else the default's, else the fastest.
pub(super) fn representative<'a>(result: &SizeResult, trials: &[&'a Finished]) -> Option<ImportedRuns<'a>> {
    let rank = |runs: &ImportedRuns<'_>| {
        (!(result.verdict == Verdict::Tuned && runs.is_winner(result)), !runs.is_default())
    };
    by_setting(trials)
        .into_iter()
        .min_by(|one, other| rank(one).cmp(&rank(other)).then(one.time_us().total_cmp(&other.time_us())))
}
