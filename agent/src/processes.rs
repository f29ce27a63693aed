//! Child processes that take orders on their input and reply on their output.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use crate::Error;
use crate::lookout::Lookout;
use crate::metrics::count_sent;
use crate::orders::{Opening, Order, Reply, write_line};

/// How soon the stop flag is noticed. Each look takes a core from a rank, so it is no more often.
const TICK: Duration = Duration::from_millis(100);
/// A rank explains a stall better than its parent can, and takes up to this long to do so.
const DIAGNOSIS_TIME: Duration = Duration::from_secs(5);
/// How often ranks that wait for another node's have the lookout asked whether those will come.
const LOOKOUT_TIME: Duration = Duration::from_secs(1);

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

impl RankCommand {
    /// The value that a variable has in such a process.
    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        let set = self.environment.iter().rfind(|(own, _)| own == name);
        set.map(|(_, value)| value.clone()).or_else(|| std::env::var(name).ok())
    }
}

/// A child's index and its reply, or `None` when its output closes.
type Heard = (usize, Option<Reply>);

/// Dropping them kills them, as does the end of the thread that started them.
pub(crate) struct Processes<'a> {
    first_rank: u32,
    stall: Duration,
    children: Vec<Child>,
    sender: Sender<Heard>,
    replies: Receiver<Heard>,
    /// Whether the latest order got as far as running its candidate.
    pub(crate) started: bool,
    pub(crate) lookout: Option<&'a Lookout>,
    stop: &'a AtomicBool,
}

impl<'a> Processes<'a> {
    pub(crate) fn new(first_rank: u32, stall: Duration, stop: &'a AtomicBool) -> Self {
        let (sender, replies) = mpsc::channel();
        Self { first_rank, stall, children: Vec::new(), sender, replies, started: false, lookout: None, stop }
    }

    pub(crate) fn spawn(
        &mut self,
        command: &RankCommand,
        variables: &[(String, String)],
        opening: &Opening,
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
        tell(&mut child, opening);
        self.children.push(child);
        let forward = move || {
            let mut counted = BTreeMap::new();
            // A library in the rank may print too. Such lines are not replies.
            for line in BufReader::new(output).split(b'\n').map_while(Result::ok) {
                match serde_json::from_slice(&line) {
                    Ok(Reply::Sent(totals)) => count_sent(totals, &mut counted),
                    Ok(reply) => drop(replies.send((index, Some(reply)))),
                    Err(_) if line.is_empty() => {}
                    Err(_) => tracing::info!("rank {rank} printed: {}", String::from_utf8_lossy(&line)),
                }
            }
            let _ = replies.send((index, None));
        };
        std::thread::Builder::new().spawn(forward).map(drop).map_err(cannot_start)
    }

    pub(crate) fn ask(&mut self, order: &Order, allowed: Duration) -> Result<Vec<Reply>, Error> {
        self.started = false;
        self.children.iter_mut().for_each(|child| tell(child, order));
        self.collect(allowed)
    }

    /// One reply from each, or the first failure.
    pub(crate) fn collect(&mut self, allowed: Duration) -> Result<Vec<Reply>, Error> {
        let start = Instant::now();
        let mut allowed = allowed.saturating_add(DIAGNOSIS_TIME);
        let mut replies: Vec<_> = self.children.iter().map(|_| None).collect();
        let (mut last_look, mut bad_news) = (start, None);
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
                    allowed = allowed.min(start.elapsed() + self.stall + DIAGNOSIS_TIME);
                }
                Err(_) if start.elapsed() > allowed => {
                    let (rank, seconds) = (self.rank_at(silent), allowed.as_secs());
                    return Err(Error::Rank(format!("rank {rank} hung: it gave no result in {seconds}s")));
                }
                Err(_) if !self.started && last_look.elapsed() > LOOKOUT_TIME => {
                    // The news waits for one look, in which replies that were on their way come in.
                    if let Some(news) = bad_news {
                        return Err(Error::Rank(news));
                    }
                    bad_news = self.lookout.and_then(Lookout::bad_news);
                    last_look = Instant::now();
                }
                Err(_) => {}
            }
        }
        Ok(replies.into_iter().flatten().collect())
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
        self.children.iter_mut().for_each(|child| drop(child.kill()));
        self.children.iter_mut().for_each(|child| drop(child.wait()));
    }
}

/// A child that cannot be told has ended, which `collect` finds out and explains.
fn tell(child: &mut Child, message: &impl serde::Serialize) {
    let _ = child.stdin.as_mut().map(|input| write_line(input, message));
}

pub(crate) fn out_of_turn() -> Error {
    Error::Rank("a rank answered out of turn".into())
}
