//! Spreads the first failure to every rank.
//!
//! Each rank keeps a connection to rank 0 that carries nothing else. A rank that fails says so
//! there, a rank that dies closes it, and rank 0 tells the rest.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use serde::{Deserialize, Serialize};

use super::background::Bell;
use super::roster::Roster;
use super::wire::{Limit, Wire, poll_for};
use crate::{Error, ErrorKind};

/// A process that exits without dropping its communicator looks dead, while its peers may still be
/// finishing their last call together. They get this long.
pub(super) const DEATH_DELAY: Duration = Duration::from_millis(400);
const NOTICE_TIME: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub(super) enum Notice {
    /// All ranks are connected and hold the same profile.
    Ready,
    Failed(Error),
    /// The sender has made its last call.
    Goodbye,
}

pub(crate) struct Alarm {
    pub(super) raised: AtomicBool,
    cause: OnceLock<Error>,
    /// Wakes the rank from its sleep.
    pub(super) bell: Bell,
    lines: Mutex<Vec<(u32, Arc<Wire>)>>,
}

impl Alarm {
    pub(super) fn new() -> Result<Self, Error> {
        Ok(Self { raised: false.into(), cause: OnceLock::new(), bell: Bell::new()?, lines: Mutex::default() })
    }

    /// Fails with the first cause, if there is one.
    #[inline]
    pub(crate) fn check(&self) -> Result<(), Error> {
        self.cause.get().cloned().map_or(Ok(()), Err)
    }

    /// Fails the communicator, and returns the first cause, which may be an earlier one.
    #[cold]
    pub(crate) fn raise(&self, error: Error) -> Error {
        // The peers are told before this rank learns of it, since it may then exit at once.
        let cause = self.cause.get_or_init(|| {
            self.announce(&Notice::Failed(error.clone()));
            error
        });
        self.raised.store(true, Ordering::Relaxed);
        self.bell.ring();
        cause.clone()
    }

    /// Has a sleeping rank look at its calls again.
    pub(crate) fn wake(&self) {
        self.bell.ring();
    }

    pub(super) fn add_line(&self, peer: u32, wire: Wire) {
        self.lines.lock().unwrap_or_else(PoisonError::into_inner).push((peer, Arc::new(wire)));
    }

    fn lines(&self) -> Vec<(u32, Arc<Wire>)> {
        self.lines.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Closes this rank's lines, even while an abort handle keeps the alarm alive.
    pub(super) fn hang_up(&self) {
        self.lines.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }

    /// A line carries three notices at most, so a write never waits. A closed one is not news.
    pub(super) fn announce(&self, notice: &Notice) {
        for (_, wire) in self.lines() {
            let _ = wire.send(notice, Limit::after(Duration::ZERO));
        }
    }

    /// Listens to the lines until the alarm is raised or `stop` rings.
    pub(super) fn monitor(&self, roster: &Roster, stop: &Bell) {
        let mut lines = self.lines();
        let mut dead: Option<(u32, Limit<'_>)> = None;
        loop {
            let mut watched: Vec<_> =
                lines.iter().map(|(_, wire)| PollFd::new(&wire.0, PollFlags::IN)).collect();
            watched.push(PollFd::new(stop, PollFlags::IN));
            poll_for(&mut watched, dead.map(|(_, delay)| delay.remaining()));
            let ready = watched.iter().position(|socket| !socket.revents().is_empty());
            match ready.map(|index| (index < lines.len()).then(|| lines.swap_remove(index))) {
                Some(None) => return,
                Some(Some((peer, wire))) => match wire.receive(Limit::after(NOTICE_TIME)) {
                    Ok(Notice::Failed(error)) => return drop(self.raise(error)),
                    Ok(_) => {}
                    Err(_) => dead = dead.or(Some((peer, Limit::after(DEATH_DELAY)))),
                },
                None => {}
            }
            if let Some((peer, _)) = dead.filter(|(_, delay)| delay.has_passed()) {
                return drop(self.raise(roster.blame(peer, ErrorKind::PeerLost, "has died")));
            }
        }
    }
}
