//! The trials of single collectives, which are all that analysis reads.

use std::collections::BTreeMap;

use ringtune_api::{CallSpec, CollectiveTask, Finished, Group, Outcome, SizeResult, Task, Timing};
use ringtune_core::Collective;

/// The nodes and ranks of a communicator, and a collective. Two of a sweep's groups can have equal ranks.
pub(super) type SeriesId = (u32, u32, Collective);

/// A sweep's trials, by the nodes, ranks, collective and size that they measured.
#[derive(Default)]
pub(super) struct TrialsBySize<'a> {
    trials: BTreeMap<(SeriesId, u64), Vec<&'a Finished>>,
    /// Results count nodes as NCCL does, for which hosts that NVLink joins are one.
    counted_nodes: BTreeMap<Group, u32>,
}

impl<'a> TrialsBySize<'a> {
    pub(super) fn new(history: &'a [Finished]) -> Self {
        let mut all = Self::default();
        for Finished { trial, outcome } in history {
            if let (Task::Survey(call), Outcome::Offered { offer }) = (&trial.task, outcome) {
                all.counted_nodes.entry(call.group).or_insert(offer.nodes);
            }
        }
        for one in history {
            if let Some(CallSpec { group, collective, bytes }) =
                one.trial.task.collective().map(|task| task.call)
            {
                let series = all.series_of(group, collective);
                all.trials.entry((series, bytes)).or_default().push(one);
            }
        }
        all
    }

    pub(super) fn series_of(&self, group: Group, collective: Collective) -> SeriesId {
        (self.counted_nodes.get(&group).copied().unwrap_or(group.nodes), group.ranks, collective)
    }

    /// Each size of `series` that has trials, rising.
    pub(super) fn sizes(&self, series: SeriesId) -> impl Iterator<Item = (u64, &[&'a Finished])> {
        self.trials.range((series, 0)..=(series, u64::MAX)).map(|((_, bytes), trials)| (*bytes, &trials[..]))
    }

    pub(super) fn at(&self, series: SeriesId, bytes: u64) -> &[&'a Finished] {
        self.trials.get(&(series, bytes)).map_or(&[], Vec::as_slice)
    }

    pub(super) fn of(&self, result: &SizeResult) -> &[&'a Finished] {
        self.at((result.nodes, result.ranks, result.collective), result.bytes.0)
    }
}

/// The candidate's and the default's timings, where both ran in the same processes.
pub(super) fn timings(Finished { trial, outcome }: &Finished) -> Option<(&CollectiveTask, &Timing, &Timing)> {
    let Outcome::Measured { candidate, default } = outcome else { return None };
    Some((trial.task.collective().filter(|task| !task.purpose.compares_processes())?, candidate, default))
}
