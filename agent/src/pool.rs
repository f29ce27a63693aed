//! One node's rank processes.

use std::sync::atomic::AtomicBool;
use std::time::Duration;

use ringtune_api::{Outcome, Training, Trial};
use ringtune_core::{DataType, Size};
use rustix::thread::{CpuSet, sched_getaffinity};
use tempfile::TempDir;

use crate::lookout::Lookout;
use crate::orders::{Enlistment, Opening, Order, Reply, START_TIME};
use crate::processes::{Processes, out_of_turn};
use crate::{Error, JobFacts, Meeting, NcclSetup, RankCommand, Row, RowRequest, Setup, Subject};

/// How many times longer than it should compute may take, before that counts as a stall.
pub(crate) const CROWDED_COMPUTE: u32 = 8;

/// Connected rank processes. Dropping the pool kills them, as does the end of the thread that
/// started it. After a failure it is of no more use.
pub struct RankPool<'a> {
    processes: Processes<'a>,
    patience: Duration,
    _files: Option<TempDir>,
}

impl<'a> RankPool<'a> {
    /// Starts the ranks and waits until they have connected. Setting `stop` ends any wait.
    pub fn start(
        command: &RankCommand,
        setup: Setup,
        stop: &'a AtomicBool,
    ) -> Result<(Self, JobFacts), Error> {
        Self::start_with(command, setup, stop, None)
    }

    /// As [`Self::start`]. A `lookout` ends any wait for other nodes' ranks that will not come.
    pub(crate) fn start_with(
        command: &RankCommand,
        setup: Setup,
        stop: &'a AtomicBool,
        lookout: Option<&'a Lookout>,
    ) -> Result<(Self, JobFacts), Error> {
        let files = setup.subject.nccl().map(NcclSetup::write_files).transpose()?;
        let mut processes = Processes::new(setup.local_ranks.start, setup.stall, stop);
        processes.lookout = lookout;
        let mut cores = cores_to_bind(&setup).into_iter();
        for rank in setup.local_ranks.clone() {
            let variables = match setup.subject.nccl().zip(files.as_ref()) {
                Some((nccl, files)) => nccl.variables(command, files, rank)?,
                None => Vec::new(),
            };
            let enlistment = Enlistment { setup: setup.clone(), rank, core: cores.next() };
            processes.spawn(command, &variables, &Opening::Enlist(Box::new(enlistment)))?;
        }
        // Each of NCCL's communicators takes as long again.
        let connections = 1 + setup.subject.nccl().map_or(0, |nccl| nccl.groups.len().max(1) as u32);
        match processes.collect(setup.patience.saturating_add(START_TIME * connections))?.pop() {
            Some(Reply::Connected(facts)) => {
                Ok((Self { processes, patience: setup.patience, _files: files }, facts))
            }
            _ => Err(out_of_turn()),
        }
    }

    /// Runs a trial on this node's ranks. Only an interruption is an error: a failure is an outcome.
    pub fn run_trial(&mut self, trial: &Trial, datatype: DataType) -> Result<Outcome, Error> {
        self.step(&Order::Trial(trial.clone(), datatype), trial)?.ok_or_else(out_of_turn)
    }

    /// As [`Self::run_trial`], for one that replays a step of `training`.
    pub(crate) fn run_steps(&mut self, trial: &Trial, training: Training) -> Result<Outcome, Error> {
        self.step(&Order::Steps(trial.clone(), training), trial)?.ok_or_else(out_of_turn)
    }

    /// Runs a trial whose default is the `untouched` ranks. The two sets take turns, sample by sample.
    pub(crate) fn run_against(
        &mut self,
        untouched: &mut Self,
        trial: &Trial,
        datatype: DataType,
    ) -> Result<Outcome, Error> {
        let mut ends = [None, None];
        for turn in 0..=trial.repeats {
            let order = if turn == 0 { Order::Side(trial.clone(), datatype) } else { Order::Turn };
            let mut sides = [(0, &mut *self), (1, &mut *untouched)];
            sides.rotate_left(turn as usize % 2);
            for (side, pool) in sides {
                ends[side] = match pool.step(&order, trial)? {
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
    fn step(&mut self, order: &Order, trial: &Trial) -> Result<Option<Outcome>, Error> {
        // Each side checks and times once for each repeat, and a few more times to warm up.
        let runs = trial.repeats.saturating_add(4).saturating_mul(4);
        let work = match order {
            // No tensor is sent more than six times in a step.
            Order::Steps(_, training) => {
                let sending = training.tensors.iter().map(|tensor| slowest_credible(tensor.bytes, 6));
                sending.fold(training.compute_time() * CROWDED_COMPUTE, Duration::saturating_add)
            }
            _ => slowest_credible(trial.bytes, 1)
                .saturating_add(Duration::from_micros(trial.sample_micros.into())),
        };
        let outcome = |reply| match reply {
            Reply::Outcome(outcome) => Some(outcome),
            Reply::Waiting => None,
            _ => Some(Outcome::Failed { error: out_of_turn().to_string() }),
        };
        match self.processes.ask(order, self.patience.saturating_add(work.saturating_mul(runs))) {
            Ok(replies) => Ok(replies.into_iter().filter_map(outcome).reduce(Outcome::merge)),
            Err(Error::Rank(error)) if self.processes.started => Ok(Some(Outcome::Failed { error })),
            Err(Error::Rank(error)) => Ok(Some(Outcome::NotRun { error })),
            Err(error) => Err(error),
        }
    }

    /// Measures one row of a benchmark.
    pub fn run_row(&mut self, request: &RowRequest) -> Result<Row, Error> {
        self.ask_for_row(&Order::Row(request.clone()), request)
    }

    /// Has all ranks but rank 0 make the call, which must therefore hang.
    pub(crate) fn desert(&mut self, request: &RowRequest) -> Result<Row, Error> {
        self.ask_for_row(&Order::Desert(request.clone()), request)
    }

    fn ask_for_row(&mut self, order: &Order, request: &RowRequest) -> Result<Row, Error> {
        let calls = request.calls.unwrap_or_default().saturating_add(request.warmup_calls).saturating_add(16);
        let work = slowest_credible(request.bytes, calls.saturating_mul(2));
        match self.processes.ask(order, self.patience.saturating_add(work))?.pop() {
            Some(Reply::Row(row)) => Ok(row),
            _ => Err(out_of_turn()),
        }
    }
}

/// 50 ms a call and 2 MB/s. This only bounds the wait for ranks that are all frozen at once: while
/// any of them runs, the engine reports a stall much sooner.
fn slowest_credible(bytes: Size, calls: u32) -> Duration {
    (Duration::from_millis(50) + Duration::from_micros(bytes.0 / 2)).saturating_mul(calls)
}

/// A core for each rank, if there are enough. Agents of other nodes may share this machine unseen,
/// so only a job that is wholly here is bound. GPU backends have threads of their own, and a NUMA
/// binding is the user's own choice of cores.
fn cores_to_bind(setup: &Setup) -> Vec<usize> {
    let allowed = sched_getaffinity(None).unwrap_or_default();
    let cores: Vec<_> = (0..CpuSet::MAX_CPU).filter(|core| allowed.is_set(*core)).collect();
    let binds = matches!(setup.meeting, Meeting::Local(_))
        && matches!(setup.subject, Subject::Cpu)
        && !setup.trains
        && ringtune_engine::Options::from_env_without_profile().is_ok_and(|options| options.numa.is_none())
        && cores.len() >= setup.local_ranks.len();
    if binds { cores } else { Vec::new() }
}
