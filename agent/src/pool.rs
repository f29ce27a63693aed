//! One node's rank processes.

use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use ringtune_model::{DataType, Outcome, Size, Trial};
use rustix::thread::{CpuSet, sched_getaffinity};
use serde::Serialize;

use crate::orders::{Enlistment, Order, Reply, START_TIME, write_line};
use crate::{Error, JobFacts, Meeting, Row, RowRequest, Setup};

/// How soon the stop flag is noticed. Each look takes a core from a rank, so it is no more often.
const TICK: Duration = Duration::from_millis(100);
/// The engine explains a stall better than the pool can, and takes up to this long to do so.
const DIAGNOSIS_TIME: Duration = Duration::from_secs(5);

/// The command that starts a process which calls [`serve_rank`](crate::serve_rank).
#[derive(Debug, Clone)]
pub struct RankCommand {
    /// The program.
    pub program: PathBuf,
    /// Its arguments.
    pub arguments: Vec<OsString>,
    /// Variables to set for it.
    pub environment: Vec<(String, String)>,
}

/// Connected rank processes. Dropping the pool kills them, as does the end of the thread that
/// started it. After a failure it is of no more use.
pub struct RankPool<'a> {
    setup: Setup,
    children: Vec<Child>,
    /// Each child's replies by its index, then `None` when its output closes.
    replies: Receiver<(usize, Option<Reply>)>,
    /// Whether the latest trial got as far as running its candidate.
    started: bool,
    stop: &'a AtomicBool,
}

impl<'a> RankPool<'a> {
    /// Starts the ranks and waits until they have connected. Setting `stop` ends any wait.
    pub fn start(
        command: &RankCommand,
        setup: Setup,
        stop: &'a AtomicBool,
    ) -> Result<(Self, JobFacts), Error> {
        let (sender, replies) = mpsc::channel();
        let mut pool = Self { setup: setup.clone(), children: Vec::new(), replies, started: false, stop };
        let mut cores = cores_to_bind(&setup).into_iter();
        for rank in setup.local_ranks.clone() {
            pool.spawn(command, sender.clone()).map_err(|error| {
                Error::Rank(format!("cannot start rank {rank} with {}: {error}", command.program.display()))
            })?;
            pool.tell(
                pool.children.len() - 1,
                &Enlistment { setup: setup.clone(), rank, core: cores.next() },
            );
        }
        match pool.collect(START_TIME)?.pop() {
            Some(Reply::Connected(facts)) => Ok((pool, facts)),
            _ => Err(out_of_turn()),
        }
    }

    fn spawn(
        &mut self,
        command: &RankCommand,
        replies: Sender<(usize, Option<Reply>)>,
    ) -> std::io::Result<()> {
        // In a group of its own, a rank does not get the terminal's Ctrl-C, which would look like a crash.
        let mut child = Command::new(&command.program)
            .args(&command.arguments)
            .envs(command.environment.iter().cloned())
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let (index, output) = (self.children.len(), child.stdout.take().expect("the output is piped"));
        self.children.push(child);
        let forward = move || {
            // A library in the rank may print too. Such lines are not replies.
            for line in BufReader::new(output).split(b'\n').map_while(Result::ok) {
                match serde_json::from_slice(&line) {
                    Ok(reply) => drop(replies.send((index, Some(reply)))),
                    Err(_) => tracing::info!("a rank printed: {}", String::from_utf8_lossy(&line)),
                }
            }
            let _ = replies.send((index, None));
        };
        std::thread::Builder::new().spawn(forward).map(drop)
    }

    /// A rank that cannot be told has ended, which `collect` finds out and explains.
    fn tell(&mut self, index: usize, message: &impl Serialize) {
        let _ = self.children[index].stdin.as_mut().map(|input| write_line(input, message));
    }

    fn ask(&mut self, order: &Order, work: Duration) -> Result<Vec<Reply>, Error> {
        self.started = false;
        (0..self.children.len()).for_each(|index| self.tell(index, order));
        self.collect(work)
    }

    /// One reply from each rank, or the first failure.
    fn collect(&mut self, work: Duration) -> Result<Vec<Reply>, Error> {
        let start = Instant::now();
        let mut allowed = self.setup.patience.saturating_add(work).saturating_add(DIAGNOSIS_TIME);
        let mut replies: Vec<_> = self.children.iter().map(|_| None).collect();
        while let Some(silent) = replies.iter().position(Option::is_none) {
            let received = self.replies.recv_timeout(TICK);
            if self.stop.load(Ordering::Relaxed) {
                return Err(Error::Interrupted);
            }
            match received {
                Ok((_, Some(Reply::Started))) => self.started = true,
                Ok((_, Some(Reply::Failed(message)))) => return Err(Error::Rank(message)),
                Ok((index, None)) => return Err(self.explain_end(index)),
                Ok((index, reply)) => {
                    replies[index] = reply;
                    // Ranks finish together, so the others have little left to do.
                    allowed = allowed.min(start.elapsed() + self.setup.stall + DIAGNOSIS_TIME);
                }
                Err(_) if start.elapsed() > allowed => {
                    let (rank, seconds) = (self.rank_at(silent), allowed.as_secs());
                    return Err(Error::Rank(format!("rank {rank} hung: it gave no result in {seconds}s")));
                }
                Err(_) => {}
            }
        }
        Ok(replies.into_iter().flatten().collect())
    }

    fn rank_at(&self, index: usize) -> u32 {
        self.setup.local_ranks.start + index as u32
    }

    fn explain_end(&mut self, index: usize) -> Error {
        let child = &mut self.children[index];
        // This does not change the status of a process that is already ending.
        let _ = child.kill();
        let status = child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        Error::Rank(format!("rank {} crashed ({status})", self.rank_at(index)))
    }

    /// Runs a trial on this node's ranks. Only an interruption is an error: a failure is an outcome.
    pub fn run_trial(&mut self, trial: &Trial, datatype: DataType) -> Result<Outcome, Error> {
        // Each side checks and times once for each repeat, and a few more times to warm up.
        let runs = trial.repeats.saturating_add(4).saturating_mul(4);
        let work = slowest_credible(trial.bytes, 1)
            .saturating_add(Duration::from_micros(trial.sample_micros.into()));
        let outcome =
            self.ask(&Order::Trial(trial.clone(), datatype), work.saturating_mul(runs)).and_then(|replies| {
                let outcomes = replies.into_iter().map(|reply| match reply {
                    Reply::Outcome(outcome) => outcome,
                    _ => Outcome::Failed { error: out_of_turn().to_string() },
                });
                outcomes.reduce(Outcome::merge).ok_or_else(out_of_turn)
            });
        match outcome {
            Err(Error::Rank(error)) if self.started => Ok(Outcome::Failed { error }),
            Err(Error::Rank(error)) => Ok(Outcome::NotRun { error }),
            outcome => outcome,
        }
    }

    /// Measures one row of a benchmark.
    pub fn run_row(&mut self, request: &RowRequest) -> Result<Row, Error> {
        let calls = request.calls.unwrap_or_default().saturating_add(request.warmup_calls).saturating_add(16);
        let work = slowest_credible(request.bytes, calls.saturating_mul(2));
        match self.ask(&Order::Row(request.clone()), work)?.pop() {
            Some(Reply::Row(row)) => Ok(row),
            _ => Err(out_of_turn()),
        }
    }
}

impl Drop for RankPool<'_> {
    fn drop(&mut self) {
        self.children.iter_mut().for_each(|child| drop(child.kill()));
        self.children.iter_mut().for_each(|child| drop(child.wait()));
    }
}

/// 50 ms a call and 2 MB/s. This only bounds the wait for ranks that are all frozen at once: while
/// any of them runs, the engine reports a stall much sooner.
fn slowest_credible(bytes: Size, calls: u32) -> Duration {
    (Duration::from_millis(50) + Duration::from_micros(bytes.0 / 2)).saturating_mul(calls)
}

fn out_of_turn() -> Error {
    Error::Rank("a rank answered out of turn".into())
}

/// A core for each rank, if there are enough. Agents of other nodes may share this machine unseen,
/// so only a job that is wholly here is bound.
fn cores_to_bind(setup: &Setup) -> Vec<usize> {
    let allowed = sched_getaffinity(None).unwrap_or_default();
    let cores: Vec<_> = (0..CpuSet::MAX_CPU).filter(|core| allowed.is_set(*core)).collect();
    let binds = matches!(setup.meeting, Meeting::Local(_)) && cores.len() >= setup.local_ranks.len();
    if binds { cores } else { Vec::new() }
}
