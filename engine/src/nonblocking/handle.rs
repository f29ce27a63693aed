//! The caller's end of calls that are in flight.

use std::cell::UnsafeCell;
use std::fmt;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::lock;
use crate::Error;

/// How a group has ended, once it has.
#[derive(Default)]
pub(super) struct Ending {
    result: Mutex<Option<Result<(), Error>>>,
    reached: Condvar,
}

impl Ending {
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
}

/// Buffers that the calls on them keep alive, whatever becomes of their handle.
pub(super) struct Parcel<B>(pub(super) UnsafeCell<Option<B>>);

// SAFETY: it is reached through its one handle, and only before its calls start or after they have ended.
unsafe impl<B: Send> Sync for Parcel<B> {}

/// Calls that are in flight, and their buffers. Dropping it leaves them running.
#[must_use = "only `wait` gives the buffers back, and tells whether the calls succeeded"]
pub struct Handle<B> {
    pub(super) ending: Arc<Ending>,
    pub(super) parcel: Arc<Parcel<B>>,
}

impl<B> Handle<B> {
    /// Waits for the calls, and gives their buffers back.
    pub fn wait(self) -> Result<B, Error> {
        self.ending.wait()?;
        // SAFETY: the calls have ended, and this is the one handle.
        Ok(unsafe { (*self.parcel.0.get()).take() }.expect("the buffers are taken once"))
    }

    /// Whether the calls have ended, well or not.
    pub fn is_done(&self) -> bool {
        self.ending.get().is_some()
    }

    /// How the calls have ended, if they do within `time`.
    pub fn wait_timeout(&self, time: Duration) -> Option<Result<(), Error>> {
        let Ending { result, reached } = &*self.ending;
        let waited = reached.wait_timeout_while(lock(result), time, |result| result.is_none());
        waited.unwrap_or_else(PoisonError::into_inner).0.clone()
    }
}

impl<B> fmt::Debug for Handle<B> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Handle({:?})", self.ending.get())
    }
}
