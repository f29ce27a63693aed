//! The trials of single collectives, which are all that analysis reads.

use std::collections::BTreeMap;

use ringtune_api::{CallSpec, CollectiveTask, Finished, Outcome, SizeResult, Timing};
use ringtune_core::Collective;

/// A sweep's trials, by the ranks, collective and size that they measured.
pub(super) struct TrialsBySize<'a>(BTreeMap<(u32, Collective, u64), Vec<&'a Finished>>);

impl<'a> TrialsBySize<'a> {
    pub(super) fn new(history: &'a [Finished]) -> Self {
        let mut trials = BTreeMap::<_, Vec<_>>::new();
        for one in history {
            if let Some(CallSpec { group, collective, bytes }) =
                one.trial.task.collective().map(|task| task.call)
            {
                trials.entry((group.ranks, collective, bytes)).or_default().push(one);
            }
        }
        Self(trials)
    }

    pub(super) fn at(&self, ranks: u32, collective: Collective, bytes: u64) -> &[&'a Finished] {
        self.0.get(&(ranks, collective, bytes)).map_or(&[], Vec::as_slice)
    }

    pub(super) fn of(&self, result: &SizeResult) -> &[&'a Finished] {
        self.at(result.ranks, result.collective, result.bytes.0)
    }
}

/// The candidate's and the default's timings, where both ran in the same processes.
pub(super) fn timings(Finished { trial, outcome }: &Finished) -> Option<(&CollectiveTask, &Timing, &Timing)> {
    let Outcome::Measured { candidate, default } = outcome else { return None };
    Some((trial.task.collective().filter(|task| !task.purpose.compares_processes())?, candidate, default))
}
