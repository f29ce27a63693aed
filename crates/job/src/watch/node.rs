//! All the ranks that record in one folder.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use ringtune_core::MAX_RANKS;
use ringtune_diagnosis::live::{MAX_REPORTED_RANKS, RankReport, Usage};
use ringtune_telemetry::{CallReader, Clock, Directory, Ticks};

use super::group::{PollTime, WatchedGroup};
use super::rank::{WatchedProcess, WatchedRank};
use super::usage::UsageSums;

/// A longer gap between polls means that the collector was stopped too, as when a whole job is suspended.
const MAX_POLL_GAP: Duration = Duration::from_secs(1);
/// Once a later rank has begun, one that has ended is reported for this long, and then forgotten.
const KEEP_ENDED_US: u64 = 5_000_000;

/// Follows the ranks of one node: it finds their buffers, reads them at each poll, and describes them for the judge.
pub(super) struct Collector {
    directory: Directory,
    clock: Clock,
    last_poll: Instant,
    processes: BTreeMap<u64, WatchedProcess>,
    ranks: Vec<WatchedRank>,
    ranks_seen: u32,
    usage: UsageSums,
    has_warned: bool,
}

impl Collector {
    pub fn new(directory: &Path) -> Self {
        let mut collector = Self {
            directory: Directory::new(directory),
            clock: Clock::start(),
            last_poll: Instant::now(),
            processes: BTreeMap::new(),
            ranks: Vec::new(),
            ranks_seen: 0,
            usage: UsageSums::default(),
            has_warned: false,
        };
        // The ranks' totals outlast a collector, and the earlier one has reported them.
        if collector.directory.mark_collected() {
            collector.poll();
            while !collector.take_usage().is_empty() {}
        }
        collector
    }

    fn moment(&self) -> PollTime {
        PollTime { now: Ticks::now(), clock: self.clock }
    }

    pub fn poll(&mut self) {
        let passed = std::mem::replace(&mut self.last_poll, Instant::now()).elapsed().min(MAX_POLL_GAP);
        self.clock.refine();
        let mut found = self.directory.scan().unwrap_or_else(|error| vec![Err(error)]);
        found.sort_by_key(|reader| reader.as_ref().ok().map(CallReader::opened));
        for reader in found {
            if let Err(error) = reader.and_then(|reader| self.adopt(reader))
                && !std::mem::replace(&mut self.has_warned, true)
            {
                tracing::warn!("some records cannot be read: {error}");
            }
        }
        let moment = self.moment();
        self.processes.values_mut().for_each(|process| process.poll(passed));
        self.ranks.iter_mut().for_each(|rank| rank.poll(moment, passed, &mut self.usage));
        self.forget(moment);
    }

    /// A process has several ranks if they have GPUs of their own, or are members of one communicator.
    fn adopt(&mut self, reader: CallReader) -> io::Result<()> {
        let (process, new) = (reader.process(), reader.identity().clone());
        if let Entry::Vacant(entry) = self.processes.entry(process) {
            entry.insert(WatchedProcess::new(self.directory.process(process)?));
        }
        let could_be = |rank: &&mut WatchedRank| {
            let closed = || rank.groups.iter().map(|group| group.reader.counters().closed);
            let has_left = closed().all(|closed| closed.is_some_and(|closed| closed < reader.opened()));
            let mut known = rank.groups.iter().map(|group| group.reader.identity());
            rank.process == process
                && !has_left
                && known.all(|known| {
                    (known.communicator != new.communicator || known.rank == new.rank)
                        && known.gpu.zip(new.gpu).is_none_or(|(one, other)| one == other)
                })
        };
        let likeness = |rank: &&mut WatchedRank| {
            let known = rank.identity();
            (known.global_rank.is_some() && known.global_rank == new.global_rank, known.rank == new.rank)
        };
        match self.ranks.iter_mut().filter(could_be).max_by_key(likeness) {
            Some(rank) => rank.groups.push(WatchedGroup::new(reader)),
            None => {
                self.ranks_seen += 1;
                self.ranks.push(WatchedRank::new(self.ranks_seen, WatchedGroup::new(reader)));
            }
        }
        Ok(())
    }

    /// Drops what a job has left behind, so that one which runs for months holds no more than at its start.
    fn forget(&mut self, moment: PollTime) {
        let mut stale = Vec::from_iter(self.ranks.iter_mut().flat_map(|rank| rank.take_stale_groups(moment)));
        let newest_us = self.ranks.last().map_or(0, |rank| moment.micros_since(rank.opened));
        let keep_us = if self.ranks.len() > MAX_REPORTED_RANKS { 0 } else { KEEP_ENDED_US.max(newest_us) };
        let is_replaced = |rank: &mut WatchedRank| {
            rank.end(&self.processes[&rank.process].reader, moment).is_some_and(|end| end.ago_us > keep_us)
        };
        stale.extend(self.ranks.extract_if(.., is_replaced).flat_map(|rank| rank.groups));
        for mut group in stale {
            group.add_totals(&self.clock, &mut self.usage);
            self.directory.remove(&group.reader);
        }
        let is_over = |id: &u64, process: &mut WatchedProcess| {
            process.reader.end().is_some() && self.ranks.iter().all(|rank| rank.process != *id)
        };
        self.processes.extract_if(.., is_over).for_each(|(id, _)| self.directory.remove_process(id));
    }

    pub fn has_seen_ranks(&self) -> bool {
        self.ranks_seen > 0
    }

    /// For how long each rank's calls have not moved.
    pub fn stillness(&self) -> impl Iterator<Item = Duration> {
        self.ranks.iter().map(|rank| rank.still)
    }

    /// The processes that still run, by their ids in their own container.
    pub fn live_pids(&self) -> impl Iterator<Item = u32> {
        self.processes
            .values()
            .filter(|process| process.reader.end().is_none())
            .map(|process| process.reader.pid())
    }

    pub fn report(&self) -> Vec<RankReport> {
        let moment = self.moment();
        let has_failed = |rank: &WatchedRank| rank.groups.iter().any(|group| group.counters.failed.is_some());
        let reports = self.ranks.iter().rev().take(MAX_REPORTED_RANKS).rev().map(|rank| {
            let process = &self.processes[&rank.process];
            let is_troubled = has_failed(rank) || rank.end(&process.reader, moment).is_some();
            rank.report(self.number(rank), process, moment, is_troubled)
        });
        reports.collect()
    }

    /// The launcher's number is wrong where several ranks have inherited it, and a rank may be in no communicator of the
    /// whole job. So each stands in for the other.
    fn number(&self, rank: &WatchedRank) -> u32 {
        let launcher_rank = |rank: &WatchedRank| self.processes[&rank.process].reader.launcher_rank();
        let end =
            |rank: &WatchedRank| rank.left().or(self.processes[&rank.process].reader.end().map(|end| end.at));
        let began_before_end =
            |one: &WatchedRank, other: &WatchedRank| end(other).is_none_or(|end| one.opened < end);
        let is_shared = self.ranks.iter().any(|other| {
            other.id != rank.id
                && launcher_rank(other) == launcher_rank(rank)
                && began_before_end(rank, other)
                && began_before_end(other, rank)
        });
        let identity = rank.identity();
        let given = identity.global_rank.or(launcher_rank(rank).filter(|_| !is_shared));
        given.filter(|number| *number < MAX_RANKS).unwrap_or(identity.rank)
    }

    /// The calls since this was last asked.
    pub fn take_usage(&mut self) -> Vec<Usage> {
        let groups = self.ranks.iter_mut().flat_map(|rank| &mut rank.groups);
        groups.for_each(|group| group.add_totals(&self.clock, &mut self.usage));
        self.usage.take()
    }
}

#[cfg(test)]
mod tests {
    use ringtune_core::{Backend, Collective};
    use ringtune_telemetry::{CallRecord, CallRole, Identity, Recorder, Tracking};

    use super::*;

    #[test]
    fn a_restarted_collector_reports_no_call_twice() {
        let folder = tempfile::tempdir().unwrap();
        let identity = Identity {
            communicator: 1,
            backend: Backend::Cpu,
            nodes: 1,
            ranks: 2,
            rank: 0,
            global_rank: None,
            gpu: None,
            settings: "none".into(),
        };
        let recorder = Recorder::create(folder.path(), &identity).unwrap();
        let call = CallRecord {
            collective: Collective::AllReduce,
            role: CallRole::Collective(0),
            datatype: None,
            op: None,
            bytes: 1024,
            setting: None,
            tracking: Tracking::Blocking,
        };
        let reported_after = |collector: &mut Collector, calls: u64| {
            (0..calls).for_each(|_| recorder.finish(recorder.enqueue(&call)));
            collector.poll();
            collector.take_usage().iter().map(|usage| usage.calls).sum::<u64>()
        };
        recorder.finish(recorder.enqueue(&call));
        assert_eq!(reported_after(&mut Collector::new(folder.path()), 4), 5);
        assert_eq!(reported_after(&mut Collector::new(folder.path()), 2), 2);
    }
}
