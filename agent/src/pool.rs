//! One node's rank processes.

use std::sync::atomic::AtomicBool;
use std::time::Duration;

use ringtune_api::{CollectiveTask, Finding, Outcome, SendOutcome};
use ringtune_core::{DataType, Size};
use rustix::thread::{CpuSet, sched_getaffinity};
use tempfile::TempDir;

use crate::gpu_features::GpuFeature;
use crate::measure::SendRequest;
use crate::peer_monitor::PeerMonitor;
use crate::processes::{Processes, unexpected_reply};
use crate::protocol::{RankConfig, RankReply, RankRequest, START_TIME, Startup};
use crate::{
    BackendSetup, BenchRow, Error, JobInfo, NcclSetup, PoolSetup, RankCommand, Rendezvous, RowRequest,
};

/// On a busy node, compute may take this many times its nominal time before it counts as a stall.
pub(crate) const MAX_COMPUTE_SLOWDOWN: u32 = 8;

/// One node's rank processes, connected to each other and to those of the other nodes.
///
/// [`RankPool::start`] spawns them. Each `run_` method sends one request to all of them, and merges their replies.
/// After a failure, start a new pool. The ranks are killed when the pool is dropped, or when the thread that started
/// it ends.
pub struct RankPool<'a> {
    processes: Processes<'a>,
    peer_timeout: Duration,
    _files: Option<TempDir>,
}

impl<'a> RankPool<'a> {
    /// Starts the ranks and waits until they have connected. Setting `stop` ends any wait.
    pub fn start(
        command: &RankCommand,
        setup: PoolSetup,
        stop: &'a AtomicBool,
    ) -> Result<(Self, JobInfo), Error> {
        Self::start_with(command, setup, stop, None)
    }

    /// As [`Self::start`]. A `monitor` ends any wait for other nodes' ranks that will not come.
    pub(crate) fn start_with(
        command: &RankCommand,
        setup: PoolSetup,
        stop: &'a AtomicBool,
        monitor: Option<&'a PeerMonitor>,
    ) -> Result<(Self, JobInfo), Error> {
        let files = setup.subject.nccl().map(NcclSetup::write_files).transpose()?;
        let mut processes = Processes::new(setup.local_ranks.start, setup.stall, stop);
        processes.monitor = monitor;
        let mut cores = cores_to_bind(&setup).into_iter();
        for rank in setup.local_ranks.clone() {
            let variables = match setup.subject.nccl().zip(files.as_ref()) {
                Some((nccl, files)) => nccl.variables(command, files, rank)?,
                None => Vec::new(),
            };
            let config = RankConfig { setup: setup.clone(), rank, core: cores.next() };
            processes.spawn(command, &variables, &Startup::Rank(Box::new(config)))?;
        }
        // Each of NCCL's communicators takes as long again.
        let connections = 1 + setup.subject.nccl().map_or(0, |nccl| nccl.groups.len().max(1) as u32);
        match processes.collect(setup.peer_timeout.saturating_add(START_TIME * connections))?.pop() {
            Some(RankReply::Connected(facts)) => {
                Ok((Self { processes, peer_timeout: setup.peer_timeout, _files: files }, facts))
            }
            _ => Err(unexpected_reply()),
        }
    }

    /// Runs a task on this node's ranks. Only an interruption is an error: a failure is an outcome.
    pub(crate) fn run_task(&mut self, request: &RankRequest) -> Result<Outcome, Error> {
        self.step(request, max_task_time(request))?.ok_or_else(unexpected_reply)
    }

    /// Why ranks have used TCP on a machine with a working RDMA adapter.
    pub(crate) fn fallbacks(&self) -> &[Finding] {
        &self.processes.fallbacks
    }

    /// Runs a task whose default is the `untouched` ranks. The two sets take turns, sample by sample.
    pub(crate) fn run_against(
        &mut self,
        untouched: &mut Self,
        task: &CollectiveTask,
        datatype: DataType,
    ) -> Result<Outcome, Error> {
        let mut ends = [None, None];
        let first = RankRequest::Side(*task, datatype);
        for turn in 0..=task.repeats {
            let request = if turn == 0 { &first } else { &RankRequest::Turn };
            let mut sides = [(0, &mut *self), (1, &mut *untouched)];
            sides.rotate_left(turn as usize % 2);
            for (side, pool) in sides {
                ends[side] = match pool.step(request, max_task_time(&first))? {
                    Some(Outcome::Failed { error }) if side == 0 => return Ok(Outcome::Failed { error }),
                    Some(Outcome::Failed { error } | Outcome::NotRun { error }) => {
                        return Ok(Outcome::NotRun { error });
                    }
                    end => end,
                };
            }
        }
        let wrong = |end: Option<Outcome>| {
            if let Some(Outcome::Wrong { candidate, .. }) = end { candidate } else { 0 }
        };
        Ok(match ends {
            [Some(Outcome::Measured { candidate, .. }), Some(Outcome::Measured { default, .. })] => {
                Outcome::Measured { candidate, default }
            }
            [own, theirs] => Outcome::Wrong { candidate: wrong(own), default: wrong(theirs) },
        })
    }

    /// The outcome, or nothing if the ranks wait for their next turn.
    fn step(&mut self, request: &RankRequest, max_time: Duration) -> Result<Option<Outcome>, Error> {
        let outcome = |reply| match reply {
            RankReply::Outcome(outcome) => Some(outcome),
            RankReply::Waiting => None,
            _ => Some(Outcome::Failed { error: unexpected_reply().to_string() }),
        };
        match self.processes.ask(request, self.peer_timeout.saturating_add(max_time)) {
            Ok(replies) => Ok(replies.into_iter().filter_map(outcome).reduce(Outcome::merge)),
            Err(Error::Rank(error)) if self.processes.started => Ok(Some(Outcome::Failed { error })),
            Err(Error::Rank(error)) => Ok(Some(Outcome::NotRun { error })),
            Err(error) => Err(error),
        }
    }

    /// Checks and times one direction of two ranks. `start` runs once they are ready, and the timing right after it.
    pub(crate) fn run_sending(
        &mut self,
        request: SendRequest,
        start: impl FnOnce(),
    ) -> Result<SendOutcome, Error> {
        let allowed = self.peer_timeout.saturating_add(max_transfer_time(request.bytes, 6));
        self.processes.ask(&RankRequest::Send(request), allowed)?;
        start();
        match self.processes.ask(&RankRequest::Turn, allowed)?.pop() {
            Some(RankReply::Sending(outcome)) => Ok(outcome),
            _ => Err(unexpected_reply()),
        }
    }

    /// Ends the ranks once the other nodes' have given their results, which their end could otherwise spoil.
    pub(crate) fn part(mut self) {
        // The other side may be the first to end.
        let _ = self.processes.ask(&RankRequest::Part, self.peer_timeout);
    }

    /// Measures one row of a benchmark.
    pub fn run_row(&mut self, request: &RowRequest) -> Result<BenchRow, Error> {
        self.request_row(&RankRequest::Row(request.clone()), request)
    }

    /// Makes the call on every rank but rank 0, so that it hangs.
    pub(crate) fn inject_hang(&mut self, request: &RowRequest) -> Result<BenchRow, Error> {
        self.request_row(&RankRequest::InjectHang(request.clone()), request)
    }

    /// Fails unless `feature` is right on every rank.
    pub(crate) fn check_gpu_feature(&mut self, feature: GpuFeature) -> Result<(), Error> {
        self.processes.ask(&RankRequest::GpuFeature(feature), self.peer_timeout.saturating_mul(4)).map(drop)
    }

    fn request_row(&mut self, request: &RankRequest, row: &RowRequest) -> Result<BenchRow, Error> {
        let calls = row.calls.unwrap_or_default().saturating_add(row.warmup_calls).saturating_add(16);
        let work = max_transfer_time(row.bytes, calls.saturating_mul(2));
        match self.processes.ask(request, self.peer_timeout.saturating_add(work))?.pop() {
            Some(RankReply::Row(row)) => Ok(row),
            _ => Err(unexpected_reply()),
        }
    }
}

fn max_task_time(request: &RankRequest) -> Duration {
    let (repeats, sample) = match request {
        // No tensor is sent more than six times in a step.
        RankRequest::Steps { task, training, .. } => {
            let sending = training.tensors.iter().map(|tensor| max_transfer_time(tensor.bytes, 6));
            (
                task.repeats,
                sending.fold(training.compute_time() * MAX_COMPUTE_SLOWDOWN, Duration::saturating_add),
            )
        }
        RankRequest::Collective(task, _) | RankRequest::Side(task, _) => {
            let calls = Duration::from_micros(task.sample_micros.into());
            (task.repeats, max_transfer_time(Size(task.call.bytes), 1).saturating_add(calls))
        }
        RankRequest::Survey(call, _) => (0, max_transfer_time(Size(call.bytes), 1)),
        _ => (0, max_transfer_time(Size(0), 1)),
    };
    // Each side checks and times once for each repeat, and a few more times to warm up.
    sample.saturating_mul(repeats.saturating_add(4).saturating_mul(4))
}

/// 50 ms a call and 2 MB/s. This only bounds the wait for ranks that are all frozen at once: while
/// any of them runs, the engine reports a stall much sooner.
fn max_transfer_time(bytes: Size, calls: u32) -> Duration {
    (Duration::from_millis(50) + Duration::from_micros(bytes.0 / 2)).saturating_mul(calls)
}

/// A core for each rank, if there are enough. Agents of other nodes may share this machine unseen,
/// so only a job that is wholly here is bound. GPU backends have threads of their own, and a NUMA
/// binding is the user's own choice of cores.
fn cores_to_bind(setup: &PoolSetup) -> Vec<usize> {
    let allowed = sched_getaffinity(None).unwrap_or_default();
    let cores: Vec<_> = (0..CpuSet::MAX_CPU).filter(|core| allowed.is_set(*core)).collect();
    let binds = matches!(setup.rendezvous, Rendezvous::Local(_))
        && matches!(setup.subject, BackendSetup::Cpu)
        && !setup.trains
        && ringtune_engine::Options::from_env_without_profile().is_ok_and(|options| options.numa.is_none())
        && cores.len() >= setup.local_ranks.len();
    if binds { cores } else { Vec::new() }
}
