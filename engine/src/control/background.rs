//! Threads that end with their owner, and the event that wakes a thread from `poll`.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::thread::JoinHandle;

use rustix::event::{EventfdFlags, eventfd};

use crate::Error;

/// Readable from when it is signalled until it is cleared.
pub(super) struct EventFd(OwnedFd);

impl EventFd {
    pub(super) fn new() -> Result<Self, Error> {
        let flags = EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK;
        eventfd(0, flags).map(Self).map_err(|errno| Error::system("create an event", errno))
    }

    pub(super) fn signal(&self) {
        let _ = rustix::io::write(&self.0, &1_u64.to_ne_bytes());
    }

    pub(super) fn clear(&self) {
        let _ = rustix::io::read(&self.0, &mut [0; 8]);
    }
}

impl AsFd for EventFd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

pub(crate) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>, Error> {
    let builder = std::thread::Builder::new().name(format!("ringtune-{name}"));
    builder.spawn(work).map_err(|error| Error::system("start a thread", error))
}

/// A thread that must return when its event is signalled. Dropping this signals it, and waits.
pub(super) struct Background {
    stop: Arc<EventFd>,
    thread: Option<JoinHandle<()>>,
}

impl Background {
    pub(super) fn start(name: &str, work: impl FnOnce(&EventFd) + Send + 'static) -> Result<Self, Error> {
        let stop = Arc::new(EventFd::new()?);
        let wakeup = stop.clone();
        Ok(Self { stop, thread: Some(spawn(name, move || work(&wakeup))?) })
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.stop.signal();
        self.thread.take().map(JoinHandle::join);
    }
}
