//! The thread beside the kernels. It runs the proxy, and passes failures between the kernels and the peers.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use ringtune_core::Transport;

use super::abi::{MISMATCHED, NOBODY, RUNNING, Status, TIMED_OUT};
use super::driver::PinnedMemory;
use super::proxy::{Stagings, Transfer};
use super::staging::Staging;
use crate::Error;
use crate::executor::Progress;
use crate::transport::{Fault, Links, Port, Stamp};

/// How soon an idle thread notices a failure.
const TICK: Duration = Duration::from_millis(20);
/// A proxy that has been blocked this long is waiting for more than the next message, and naps.
const SPIN_FOR: Duration = Duration::from_millis(2);
const NAP: Duration = Duration::from_micros(100);
/// How often a peer that a kernel waits for is checked on.
const CHECK_EVERY: Duration = Duration::from_millis(500);

pub(super) enum Request {
    Stage(Port, Staging),
    /// What one launch sends and receives by TCP.
    Carry(Vec<Transfer>),
}

/// What the communicator and its thread both see.
pub(super) struct Signals {
    pub(super) memory: PinnedMemory,
    pub(super) timeout_nanos: AtomicU64,
    /// The launches whose messages have not all been given to the sockets.
    pub(super) unsent: AtomicU64,
}

impl Signals {
    pub(super) fn status(&self) -> &Status {
        // SAFETY: the memory is aligned and large enough, and all of a status is atomic.
        unsafe { &*self.memory.raw.cast() }
    }

    pub(super) fn timeout(&self) -> Duration {
        Duration::from_nanos(self.timeout_nanos.load(Relaxed))
    }
}

pub(super) struct Service {
    links: Links,
    signals: Arc<Signals>,
    stagings: Stagings,
    launches: VecDeque<Vec<Transfer>>,
    /// Launches that are over but for a socket's backlog.
    carried: u64,
    /// The peer that was awaited at the last check, whether it was gone, and when that was.
    last_check: (u32, bool, Instant),
}

impl Service {
    pub(super) fn new(links: Links, signals: Arc<Signals>) -> Self {
        let last_check = (NOBODY, false, Instant::now());
        Self { links, signals, stagings: Stagings::new(), launches: VecDeque::new(), carried: 0, last_check }
    }

    /// Returns after a failure, or once `requests` has closed and all data has left.
    pub(super) fn run(mut self, requests: &Receiver<Request>) {
        if let Err(error) = self.serve(requests) {
            self.links.control.alarm().raise(error);
            self.signals.status().abort.store(1, Relaxed);
            // The peers may still ask this rank what happened.
            requests.iter().for_each(drop);
        }
    }

    fn serve(&mut self, requests: &Receiver<Request>) -> Result<(), Error> {
        let mut last_move = Instant::now();
        loop {
            self.watch()?;
            let progress = self.carry()?;
            if progress != Progress::Blocked {
                last_move = Instant::now();
            }
            let patience = match progress {
                Progress::Done => TICK,
                Progress::Blocked if last_move.elapsed() > SPIN_FOR => NAP,
                _ => Duration::ZERO,
            };
            match requests.recv_timeout(patience) {
                Ok(Request::Stage(Port { peer, lane }, staging)) => {
                    drop(self.stagings.insert((peer, lane), staging))
                }
                Ok(Request::Carry(transfers)) => self.launches.push_back(transfers),
                Err(RecvTimeoutError::Timeout) => std::thread::yield_now(),
                Err(_) if progress == Progress::Done => return Ok(()),
                // The kernels have ended, so no deadline of theirs bounds what is left.
                Err(_) if last_move.elapsed() > self.signals.timeout() => {
                    tracing::warn!(
                        "rank {} leaves with data that a peer has not taken",
                        self.links.control.global_rank()
                    );
                    return Ok(());
                }
                Err(_) => std::thread::sleep(patience),
            }
        }
    }

    /// Launches run one after another, so their messages do too.
    fn carry(&mut self) -> Result<Progress, Error> {
        let flushed = self.links.flush()?;
        let mut progress = Progress::Done;
        if let Some(transfers) = self.launches.front_mut() {
            for transfer in transfers {
                progress = progress.max(transfer.advance(&mut self.links, &mut self.stagings)?);
            }
            if progress == Progress::Done {
                self.launches.pop_front();
                self.carried += 1;
                progress = Progress::Moved;
            }
        }
        let backlog = if self.links.backlogged().is_empty() { Progress::Done } else { Progress::Blocked };
        if backlog == Progress::Done {
            self.signals.unsent.fetch_sub(std::mem::take(&mut self.carried), Relaxed);
        }
        Ok(if flushed { Progress::Moved } else { progress.max(backlog) })
    }

    fn watch(&mut self) -> Result<(), Error> {
        let (status, control) = (self.signals.status(), &self.links.control);
        control.check()?;
        let ending = status.ending.load(Acquire);
        if ending != RUNNING {
            let stamp = |words: &[AtomicU64; 3]| {
                bytemuck::cast::<_, Stamp>(words.each_ref().map(|word| word.load(Relaxed)))
            };
            let (peer, ours) = (status.peer.load(Relaxed), stamp(&status.ours));
            return Err(match ending {
                TIMED_OUT => control.explain_stall(
                    peer,
                    &ours.describe(&control.roster().global),
                    self.signals.timeout(),
                ),
                MISMATCHED => self.links.explain(Fault::Mismatch(stamp(&status.theirs)), peer, ours),
                _ => unreachable!("a kernel is told to abort only after this thread's last look"),
            });
        }
        let awaited = status.awaited.load(Relaxed);
        control.set_awaited(Some(awaited).filter(|peer| *peer != NOBODY));
        let (was_awaited, was_gone, checked) = self.last_check;
        if checked.elapsed() < CHECK_EVERY {
            return Ok(());
        }
        // A peer that left in good order raises no alarm. An open socket tells of that by itself, after its data.
        let is_silent = |peer| {
            control.roster().transport_between(control.rank(), peer) == Transport::Shm
                || !self.links.reaches(peer)
        };
        let is_gone = awaited != NOBODY && is_silent(awaited) && control.has_left(awaited);
        if is_gone && was_gone && was_awaited == awaited {
            return Err(control.explain_loss(awaited));
        }
        self.last_check = (awaited, is_gone, Instant::now());
        Ok(())
    }
}
