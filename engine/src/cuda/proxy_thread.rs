//! The thread beside the kernels. It runs the proxy, and passes failures between the kernels and the peers.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::abi::{KernelStatus, MISMATCHED, NOBODY, RUNNING, TIMED_OUT};
use super::driver::{PinnedMemory, lock};
use super::proxy::{ProxyTransfer, Stagings};
use super::staging::Staging;
use super::timing::LaunchTimer;
use crate::Error;
use crate::call::OpQueue;
use crate::control::AbortState;
use crate::executor::Advance;
use crate::lane::LaneId;
use crate::transport::{ConnectionError, Connections, MessageHeader};

/// How soon an idle thread notices a failure.
const TICK: Duration = Duration::from_millis(20);
/// After being blocked this long, the proxy sleeps between polls.
const SPIN_FOR: Duration = Duration::from_millis(2);
const NAP: Duration = Duration::from_micros(100);
/// How often a peer that a kernel waits for is checked on.
const CHECK_EVERY: Duration = Duration::from_millis(500);

pub(super) enum ProxyRequest {
    Stage(LaneId, Staging),
    /// What one launch sends and receives through the proxy.
    Carry(Vec<ProxyTransfer>),
}

type FailureHook = Box<dyn FnOnce(&Error) + Send>;

/// What the communicator and its thread both see.
pub(super) struct SharedStatus {
    pub(super) memory: PinnedMemory,
    pub(super) timeout_nanos: AtomicU64,
    pub(super) abort_state: Arc<AbortState>,
    pub(super) failure_hook: Mutex<Option<FailureHook>>,
    /// The transfers whose messages have not all left.
    pub(super) unsent: Arc<AtomicU64>,
    /// There is one if the job is watched.
    pub(super) timer: Option<LaunchTimer>,
}

impl SharedStatus {
    pub(super) fn status(&self) -> &KernelStatus {
        // SAFETY: the memory is aligned and large enough, and all of a status is atomic.
        unsafe { &*self.memory.raw.cast() }
    }

    /// Fails if a kernel has given up.
    pub(super) fn check(&self) -> Result<(), Error> {
        // The proxy thread is asking the peers who is at fault, which takes a few seconds at most.
        while self.status().has_stopped.load(Acquire) != 0 {
            self.abort_state.check()?;
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }

    pub(super) fn timeout(&self) -> Duration {
        Duration::from_nanos(self.timeout_nanos.load(Relaxed))
    }
}

pub(super) struct ProxyThread {
    /// Dropped before the staging buffers, which may be registered with them.
    connections: Connections,
    shared: Arc<SharedStatus>,
    stagings: Stagings,
    /// An empty queue is removed.
    transfers: BTreeMap<OpQueue, VecDeque<ProxyTransfer>>,
    /// Transfers that are over but for their pending sends.
    carried: u64,
    /// The peer that was awaited at the last check, whether it was gone, and when that was.
    last_check: (u32, bool, Instant),
    last_observed: Instant,
}

impl ProxyThread {
    pub(super) fn new(connections: Connections, shared: Arc<SharedStatus>) -> Self {
        let last_check = (NOBODY, false, Instant::now());
        Self {
            connections,
            shared,
            stagings: Stagings::new(),
            transfers: BTreeMap::new(),
            carried: 0,
            last_check,
            last_observed: Instant::now(),
        }
    }

    /// Returns after a failure, or once `requests` has closed and all data has left.
    pub(super) fn run(mut self, requests: &Receiver<ProxyRequest>) {
        let served = self.serve(requests);
        self.observe_launches();
        if let Err(error) = served {
            self.end_kernels(&self.shared.abort_state.abort(error), requests);
            // The peers may still ask this rank what happened.
            requests.iter().for_each(drop);
        }
    }

    /// A failure while no kernel waits has spoilt no output, so the hook is kept until one gives up.
    fn end_kernels(&self, cause: &Error, requests: &Receiver<ProxyRequest>) {
        let status = self.shared.status();
        status.abort.store(1, Relaxed);
        let hook = lock(&self.shared.failure_hook).take();
        if let Some(hook) = hook {
            while status.has_stopped.load(Acquire) == 0 {
                if let Err(RecvTimeoutError::Disconnected) = requests.recv_timeout(TICK) {
                    return;
                }
            }
            hook(cause);
        }
        status.may_end.store(1, Release);
    }

    fn serve(&mut self, requests: &Receiver<ProxyRequest>) -> Result<(), Error> {
        let mut last_move = Instant::now();
        loop {
            self.watch()?;
            if self.shared.timer.is_some() && self.last_observed.elapsed() >= TICK {
                self.observe_launches();
            }
            let progress = self.carry()?;
            if progress != Advance::Blocked {
                last_move = Instant::now();
            }
            let patience = match progress {
                Advance::Done => TICK,
                Advance::Blocked if last_move.elapsed() > SPIN_FOR => NAP,
                _ => Duration::ZERO,
            };
            match requests.recv_timeout(patience) {
                Ok(ProxyRequest::Stage(lane_id, staging)) => drop(self.stagings.insert(lane_id, staging)),
                Ok(ProxyRequest::Carry(transfers)) => transfers
                    .into_iter()
                    .for_each(|one| self.transfers.entry(one.queue).or_default().push_back(one)),
                Err(RecvTimeoutError::Timeout) => std::thread::yield_now(),
                Err(_) if progress == Advance::Done => return Ok(()),
                // The kernels have ended, so no deadline of theirs bounds what is left.
                Err(_) if last_move.elapsed() > self.shared.timeout() => {
                    tracing::warn!(
                        "rank {} leaves with data that a peer has not taken",
                        self.connections.control.global_rank()
                    );
                    return Ok(());
                }
                Err(_) => std::thread::sleep(patience),
            }
        }
    }

    fn observe_launches(&mut self) {
        self.last_observed = Instant::now();
        let is_well = || self.shared.status().has_stopped.load(Acquire) == 0;
        self.shared.timer.as_ref().inspect(|timer| timer.observe(is_well));
        self.connections.record_health();
    }

    /// The calls of a queue run one after another, so their messages do too.
    fn carry(&mut self) -> Result<Advance, Error> {
        let flushed = self.connections.progress()?;
        let mut progress = Advance::Done;
        for transfers in self.transfers.values_mut() {
            let mut own = transfers[0].advance(&mut self.connections, &mut self.stagings)?;
            if own == Advance::Done {
                transfers.pop_front();
                self.carried += 1;
                own = Advance::Moved;
            }
            progress = progress.max(own);
        }
        self.transfers.retain(|_, transfers| !transfers.is_empty());
        let backlog =
            if self.connections.pending_sends().is_empty() { Advance::Done } else { Advance::Blocked };
        if backlog == Advance::Done {
            self.shared.unsent.fetch_sub(std::mem::take(&mut self.carried), Relaxed);
        }
        Ok(if flushed { Advance::Moved } else { progress.max(backlog) })
    }

    fn watch(&mut self) -> Result<(), Error> {
        let (status, control) = (self.shared.status(), &self.connections.control);
        control.check()?;
        let ending = status.ending.load(Acquire);
        if ending != RUNNING {
            let header = |words: &[AtomicU64; 3]| {
                bytemuck::cast::<_, MessageHeader>(words.each_ref().map(|word| word.load(Relaxed)))
            };
            let (peer, ours) = (status.peer.load(Relaxed), header(&status.ours));
            return Err(match ending {
                TIMED_OUT => control.explain_stall(
                    peer,
                    &ours.describe(&control.roster().global),
                    self.shared.timeout(),
                ),
                MISMATCHED => {
                    self.connections.explain(ConnectionError::Mismatch(header(&status.theirs)), peer, ours)
                }
                _ => unreachable!("a kernel is told to abort only after this thread's last check"),
            });
        }
        let awaited = status.awaited.load(Relaxed);
        control.set_awaited(Some(awaited).filter(|peer| *peer != NOBODY));
        let (was_awaited, was_gone, checked) = self.last_check;
        if checked.elapsed() < CHECK_EVERY {
            return Ok(());
        }
        // A peer that left in good order reports no failure. A connection that the proxy reads shows that by itself,
        // after its data. Any other peer has to be probed.
        let is_silent = |peer| {
            !self.stagings.keys().any(|lane_id| lane_id.peer == peer) || !self.connections.reaches(peer)
        };
        let is_gone = awaited != NOBODY && is_silent(awaited) && control.has_left(awaited);
        if is_gone && was_gone && was_awaited == awaited {
            return Err(control.explain_loss(awaited));
        }
        self.last_check = (awaited, is_gone, Instant::now());
        Ok(())
    }
}
