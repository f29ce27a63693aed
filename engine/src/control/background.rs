//! Threads that end with their owner, and the bell that wakes a thread from `poll`.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::thread::JoinHandle;

use rustix::event::{EventfdFlags, eventfd};

use crate::Error;

/// Readable from when it is rung until it is cleared.
pub(super) struct Bell(OwnedFd);

impl Bell {
    pub(super) fn new() -> Result<Self, Error> {
        let flags = EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK;
        eventfd(0, flags).map(Self).map_err(|errno| Error::system("create an event", errno))
    }

    pub(super) fn ring(&self) {
        let _ = rustix::io::write(&self.0, &1_u64.to_ne_bytes());
    }

    pub(super) fn clear(&self) {
        let _ = rustix::io::read(&self.0, &mut [0; 8]);
    }
}

impl AsFd for Bell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

pub(crate) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>, Error> {
    let builder = std::thread::Builder::new().name(format!("ringtune-{name}"));
    builder.spawn(work).map_err(|error| Error::system("start a thread", error))
}

/// A thread that must return when its bell rings. Dropping this rings it, and waits.
pub(super) struct Background {
    stop: Arc<Bell>,
    thread: Option<JoinHandle<()>>,
}

impl Background {
    pub(super) fn start(name: &str, work: impl FnOnce(&Bell) + Send + 'static) -> Result<Self, Error> {
        let stop = Arc::new(Bell::new()?);
        let bell = stop.clone();
        Ok(Self { stop, thread: Some(spawn(name, move || work(&bell))?) })
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.stop.ring();
        self.thread.take().map(JoinHandle::join);
    }
}
