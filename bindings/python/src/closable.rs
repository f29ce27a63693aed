//! What a process group holds until it is closed.

use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;

use crate::error::fail;

/// A group's communicators. A forked process lacks their threads, so it can neither use nor close them.
pub(crate) struct Closable<T> {
    open: Mutex<Option<T>>,
    process: u32,
}

impl<T> Closable<T> {
    pub(crate) fn new(open: T) -> Self {
        Self { open: Mutex::new(Some(open)), process: std::process::id() }
    }

    pub(crate) fn is_ours(&self) -> bool {
        self.process == std::process::id()
    }

    fn lock(&self) -> MutexGuard<'_, Option<T>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> PyResult<R> {
        if !self.is_ours() {
            return Err(fail("a process group cannot be used in a forked process"));
        }
        self.lock().as_mut().map(work).ok_or_else(|| fail("the process group has been shut down"))
    }

    /// Closes it, and gives what it held.
    pub(crate) fn take(&self) -> Option<T> {
        if self.is_ours() { self.lock().take() } else { None }
    }
}

impl<T> Drop for Closable<T> {
    fn drop(&mut self) {
        // A forked process must not say goodbye for its parent.
        if !self.is_ours() {
            std::mem::forget(self.open.get_mut().unwrap_or_else(PoisonError::into_inner).take());
        }
    }
}
