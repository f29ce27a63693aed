//! Ends a rank whose call hangs. The call may be stuck inside NCCL, so another thread has to do it.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::library::{Comm, Nccl};
use crate::Error;
use crate::events::{RankEvent, emit};

const TICK: Duration = Duration::from_millis(200);
/// Aborting can hang too. The process's end frees the GPU in any case.
const ABORT_TIME: Duration = Duration::from_secs(3);

#[derive(Default)]
struct Activity {
    is_busy: AtomicBool,
    steps: AtomicU64,
    has_given_up: AtomicBool,
}

pub(super) struct Watchdog {
    activity: Arc<Activity>,
    nccl: Nccl,
    comms: Vec<Comm>,
}

impl Watchdog {
    pub(super) fn start(nccl: Nccl, comms: Vec<Comm>, rank: u32, stall: Duration) -> Result<Self, Error> {
        let activity = Arc::<Activity>::default();
        let own = Self { activity: activity.clone(), nccl, comms: comms.clone() };
        let keep_watch = move || {
            let (mut seen, mut since) = (0, Instant::now());
            while since.elapsed() <= stall {
                std::thread::sleep(TICK);
                let steps = own.activity.steps.load(SeqCst);
                if steps != seen || !own.activity.is_busy.load(SeqCst) {
                    (seen, since) = (steps, Instant::now());
                }
            }
            own.activity.has_given_up.store(true, SeqCst);
            // Time for the other thread to stop polling the communicator, which aborting frees.
            std::thread::sleep(TICK);
            let ending = if own.abort() { "it was aborted" } else { "aborting it hung too" };
            let seconds = stall.as_secs_f64();
            emit(RankEvent::Failed(format!(
                "rank {rank} hung: a call of NCCL's did not end in {seconds}s, and {ending}"
            )));
            // NCCL's own exit handlers could wait for the hung kernel.
            let _ = rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL);
        };
        let started = std::thread::Builder::new().spawn(keep_watch);
        started
            .map(|_| Self { activity, nccl, comms })
            .map_err(|error| Error::Rank(format!("cannot start a thread: {error}")))
    }

    /// Runs `work`, which must call [`Watchdog::step`] or end within the stall time. After an error
    /// the communicators are aborted, and the rank must end.
    pub(super) fn guard<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        self.step();
        self.activity.is_busy.store(true, SeqCst);
        let result = work();
        self.activity.is_busy.store(false, SeqCst);
        self.yield_if_given_up();
        result.inspect_err(|_| _ = self.abort())
    }

    pub(super) fn step(&self) {
        self.activity.steps.fetch_add(1, SeqCst);
        self.yield_if_given_up();
    }

    pub(super) fn yield_if_given_up(&self) {
        while self.activity.has_given_up.load(SeqCst) {
            std::thread::park();
        }
    }

    /// Says whether it ended in time. Each gets a thread, since an idle one may wait for another's kernel.
    fn abort(&self) -> bool {
        let (nccl, start, (done, is_done)) = (self.nccl, Instant::now(), mpsc::channel());
        for (comm, done) in self.comms.iter().map(|comm| (*comm, done.clone())) {
            let _ = std::thread::Builder::new().spawn(move || {
                // SAFETY: the rank makes no more calls.
                unsafe { nccl.abort(comm) };
                done.send(())
            });
        }
        self.comms.iter().all(|_| is_done.recv_timeout(ABORT_TIME.saturating_sub(start.elapsed())).is_ok())
    }
}
