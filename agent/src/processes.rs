//! Child processes that read requests from their input and reply on their output.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use ringtune_api::Finding;

use crate::events::{HEARTBEAT_INTERVAL, RankEvent, write_line};
use crate::metrics::count_sent;
use crate::peer_monitor::PeerMonitor;
use crate::protocol::{RankReply, RankRequest, Startup};
use crate::segments::Segments;
use crate::{Error, RankCommand};

/// How often the stop flag is checked. More often would take processor time from the ranks.
const TICK: Duration = Duration::from_millis(100);
/// A rank explains a stall better than its parent can, and takes up to this long to do so.
const DIAGNOSIS_TIME: Duration = Duration::from_secs(5);
/// How often the peer monitor is asked, while ranks wait for another node's.
const PEER_POLL_INTERVAL: Duration = Duration::from_secs(1);

/// What the thread that reads a child's output passes on.
enum ChildOutput {
    Started,
    Failed(String),
    Fallbacks(Vec<Finding>),
    Reply(RankReply),
    Closed,
}

/// The children of one pool. They are killed when this is dropped, or when the thread that started them ends.
pub(crate) struct Processes<'a> {
    first_rank: u32,
    stall: Duration,
    children: Vec<Child>,
    segments: Segments,
    /// For each child that has sent a heartbeat, the ticks since its latest, counted from 1. Unlike a clock, ticks
    /// stand still while the agent itself is frozen.
    silent_ticks: Vec<Arc<AtomicU32>>,
    sender: Sender<(usize, ChildOutput)>,
    replies: Receiver<(usize, ChildOutput)>,
    /// Whether the latest request got as far as running its candidate.
    pub(crate) started: bool,
    /// Why one of the ranks has used TCP in place of RDMA, if any has.
    pub(crate) fallbacks: Vec<Finding>,
    pub(crate) monitor: Option<&'a PeerMonitor>,
    stop: &'a AtomicBool,
}

impl<'a> Processes<'a> {
    pub(crate) fn new(first_rank: u32, stall: Duration, stop: &'a AtomicBool) -> Self {
        let (sender, replies) = mpsc::channel();
        Self {
            first_rank,
            stall,
            children: Vec::new(),
            segments: Segments::default(),
            silent_ticks: Vec::new(),
            sender,
            replies,
            started: false,
            fallbacks: Vec::new(),
            monitor: None,
            stop,
        }
    }

    pub(crate) fn spawn(
        &mut self,
        command: &RankCommand,
        variables: &[(String, String)],
        startup: &Startup,
    ) -> Result<(), Error> {
        let (index, replies) = (self.children.len(), self.sender.clone());
        let rank = self.rank_at(index);
        let cannot_start = |error| {
            Error::Rank(format!("cannot start rank {rank} with {}: {error}", command.program.display()))
        };
        // In a group of its own, a rank does not get the terminal's Ctrl-C, which would look like a crash.
        let mut child = Command::new(&command.program)
            .args(&command.arguments)
            .envs(command.environment.iter().chain(variables).cloned())
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(cannot_start)?;
        let output = child.stdout.take().expect("the output is piped");
        write_to(&mut child, startup);
        self.children.push(child);
        let silent_ticks = Arc::<AtomicU32>::default();
        self.silent_ticks.push(silent_ticks.clone());
        let forward = move || {
            let mut counted = BTreeMap::new();
            let pass_on = |output| drop(replies.send((index, output)));
            for line in BufReader::new(output).split(b'\n').map_while(Result::ok) {
                match serde_json::from_slice(&line) {
                    Ok(RankEvent::Heartbeat) => silent_ticks.store(1, Ordering::Relaxed),
                    Ok(RankEvent::Sent(totals)) => count_sent(totals, &mut counted),
                    Ok(RankEvent::Started) => pass_on(ChildOutput::Started),
                    Ok(RankEvent::Fallbacks(findings)) => pass_on(ChildOutput::Fallbacks(findings)),
                    Ok(RankEvent::Failed(message)) => pass_on(ChildOutput::Failed(message)),
                    Err(_) if line.is_empty() => {}
                    Err(_) => match serde_json::from_slice(&line) {
                        Ok(reply) => pass_on(ChildOutput::Reply(reply)),
                        // A library in the rank may print too.
                        Err(_) => tracing::info!("rank {rank} printed: {}", String::from_utf8_lossy(&line)),
                    },
                }
            }
            pass_on(ChildOutput::Closed);
        };
        std::thread::Builder::new().spawn(forward).map(drop).map_err(cannot_start)
    }

    pub(crate) fn ask(&mut self, request: &RankRequest, allowed: Duration) -> Result<Vec<RankReply>, Error> {
        self.started = false;
        self.children.iter_mut().for_each(|child| write_to(child, request));
        self.collect(allowed)
    }

    /// One reply from each, or the first failure.
    pub(crate) fn collect(&mut self, allowed: Duration) -> Result<Vec<RankReply>, Error> {
        let start = Instant::now();
        let mut allowed = allowed.saturating_add(DIAGNOSIS_TIME);
        let mut replies: Vec<_> = self.children.iter().map(|_| None).collect();
        let (mut last_poll, mut abandonment) = (start, None);
        while let Some(silent) = replies.iter().position(Option::is_none) {
            let received = self.replies.recv_timeout(TICK);
            if self.stop.load(Ordering::Relaxed) {
                return Err(Error::Interrupted);
            }
            match received {
                Ok((_, ChildOutput::Started)) => self.started = true,
                Ok((_, ChildOutput::Fallbacks(findings))) => self.fallbacks = findings,
                Ok((_, ChildOutput::Failed(message))) => return Err(Error::Rank(message)),
                Ok((index, ChildOutput::Closed)) => return Err(self.explain_end(index)),
                Ok((index, ChildOutput::Reply(reply))) => {
                    replies[index] = Some(reply);
                    // Ranks finish together, so the others have little left to do.
                    allowed = allowed.min(start.elapsed() + self.stall + DIAGNOSIS_TIME);
                }
                Err(_) if start.elapsed() > allowed => {
                    let (rank, seconds) = (self.rank_at(silent), allowed.as_secs());
                    return Err(Error::Rank(format!("rank {rank} hung: it gave no result in {seconds}s")));
                }
                Err(_) if self.started => {}
                Err(_) => {
                    self.check_heartbeats()?;
                    if last_poll.elapsed() > PEER_POLL_INTERVAL {
                        // Acting one poll late lets replies that are on their way come in.
                        if let Some(reason) = abandonment {
                            return Err(Error::Rank(reason));
                        }
                        abandonment = self.monitor.and_then(PeerMonitor::abandonment);
                        last_poll = Instant::now();
                    }
                }
            }
        }
        // A rank that crashes later can no longer be asked.
        self.note_segments();
        Ok(replies.into_iter().flatten().collect())
    }

    fn note_segments(&mut self) {
        for child in &mut self.children {
            // Once a child has been waited for, its id may be another process's.
            if matches!(child.try_wait(), Ok(None)) {
                self.segments.add_those_of(child.id());
            }
        }
    }

    /// Counts one tick. Until a trial has started, ranks wait minutes for other nodes, so their own timeouts would
    /// take that long to notice a frozen rank.
    fn check_heartbeats(&self) -> Result<(), Error> {
        let limit = self.stall.max(4 * HEARTBEAT_INTERVAL);
        for (index, ticks) in self.silent_ticks.iter().enumerate() {
            if ticks.load(Ordering::Relaxed) > 0 && TICK * ticks.fetch_add(1, Ordering::Relaxed) >= limit {
                let (rank, seconds) = (self.rank_at(index), limit.as_secs());
                return Err(Error::Rank(format!(
                    "rank {rank} is frozen: it gave no sign of life for {seconds}s"
                )));
            }
        }
        Ok(())
    }

    fn rank_at(&self, index: usize) -> u32 {
        self.first_rank + index as u32
    }

    fn explain_end(&mut self, index: usize) -> Error {
        let child = &mut self.children[index];
        // This does not change the status of a process that is already ending.
        let _ = child.kill();
        let status = child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        Error::Rank(format!("rank {} crashed ({status})", self.rank_at(index)))
    }
}

impl Drop for Processes<'_> {
    fn drop(&mut self) {
        self.note_segments();
        self.children.iter_mut().for_each(|child| drop(child.kill()));
        self.children.iter_mut().for_each(|child| drop(child.wait()));
    }
}

/// A write fails only if the child has ended, which `collect` notices and explains.
fn write_to(child: &mut Child, message: &impl serde::Serialize) {
    let _ = child.stdin.as_mut().map(|input| write_line(input, message));
}

pub(crate) fn unexpected_reply() -> Error {
    Error::Rank("a rank answered out of turn".into())
}
