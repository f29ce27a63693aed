//! The caller's end of calls that are in flight.

use std::cell::UnsafeCell;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use ringtune_telemetry::Recorder;

use crate::Error;

/// How long a caller polls for its calls before it sleeps. It is about what being woken costs.
const POLL_FOR: Duration = Duration::from_micros(30);

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// How a group has ended, once it has.
#[derive(Default)]
pub(super) struct Completion {
    result: Mutex<Option<Result<(), Error>>>,
    reached: Condvar,
}

impl Completion {
    pub(super) fn set(&self, result: Result<(), Error>) {
        *lock(&self.result) = Some(result);
        self.reached.notify_all();
    }

    pub(super) fn get(&self) -> Option<Result<(), Error>> {
        lock(&self.result).clone()
    }

    /// The communicator's timeout bounds this.
    pub(super) fn wait(&self) -> Result<(), Error> {
        let waited = self.reached.wait_while(lock(&self.result), |result| result.is_none());
        waited.unwrap_or_else(PoisonError::into_inner).clone().expect("it has ended")
    }

    pub(super) fn wait_timeout(&self, time: Duration) -> Option<Result<(), Error>> {
        let waited = self.reached.wait_timeout_while(lock(&self.result), time, |result| result.is_none());
        waited.unwrap_or_else(PoisonError::into_inner).0.clone()
    }
}

/// Buffers that the calls on them keep alive, even if their handle is dropped.
pub(super) struct OwnedBuffers<B>(pub(super) UnsafeCell<Option<B>>);

// SAFETY: it is reached through its one handle, and only before its calls start or after they have ended.
unsafe impl<B: Send> Sync for OwnedBuffers<B> {}

/// Calls that are in flight, and their buffers. Dropping it leaves them running.
#[must_use = "only `wait` gives the buffers back, and tells whether the calls succeeded"]
pub struct Handle<B> {
    pub(super) completion: Arc<Completion>,
    pub(super) owned: Arc<OwnedBuffers<B>>,
    pub(super) recorder: Option<Arc<Recorder>>,
    /// The progress thread's count of callers that wait for it.
    pub(super) idle_callers: Arc<AtomicUsize>,
}

impl<B> Handle<B> {
    /// Waits for the calls, and gives their buffers back.
    pub fn wait(self) -> Result<B, Error> {
        self.idle(POLL_FOR, Completion::wait)?;
        // SAFETY: the calls have ended, and this is the one handle.
        Ok(unsafe { (*self.owned.0.get()).take() }.expect("the buffers are taken once"))
    }

    /// Whether the calls have ended, well or not.
    pub fn is_done(&self) -> bool {
        self.completion.get().is_some()
    }

    /// How the calls have ended, if they do within `time`.
    pub fn wait_timeout(&self, time: Duration) -> Option<Result<(), Error>> {
        self.idle(POLL_FOR.min(time), |completion| completion.wait_timeout(time.saturating_sub(POLL_FOR)))
    }

    fn idle<R>(&self, poll_for: Duration, sleep: impl FnOnce(&Completion) -> R) -> R {
        let (_blocked, start) = (self.recorder.as_deref().map(Recorder::block), Instant::now());
        self.idle_callers.fetch_add(1, Relaxed);
        while !self.is_done() && start.elapsed() < poll_for {
            // The progress thread may need this very core.
            std::thread::yield_now();
        }
        let result = sleep(&self.completion);
        self.idle_callers.fetch_sub(1, Relaxed);
        result
    }
}

impl<B> fmt::Debug for Handle<B> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Handle({:?})", self.completion.get())
    }
}
