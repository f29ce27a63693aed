//! Finds the rank at fault. The one that a rank waits for is often just waiting in its turn.

use std::fmt::Display;
use std::io;
use std::time::Duration;

use super::Control;
use super::alarm::DEATH_DELAY;
use super::reception::{Purpose, State};
use super::wire::{Limit, TICK};
use crate::{Error, ErrorKind};

/// A living rank answers from a thread of its own, well within this.
const PROBE_TIME: Duration = Duration::from_millis(750);
const DIAGNOSIS_TIME: Duration = Duration::from_secs(3);

/// Whether `error` shows that nothing listens for the communicator any more.
pub(super) fn means_gone(error: &io::Error) -> bool {
    use io::ErrorKind::*;
    matches!(error.kind(), ConnectionRefused | ConnectionReset | BrokenPipe | UnexpectedEof | InvalidInput)
}

impl Control {
    fn probe(&self, peer: u32) -> io::Result<State> {
        let limit = Limit::after(PROBE_TIME).or_when(&self.alarm.raised);
        self.dial(peer, Purpose::Probe, limit)?.receive(limit)
    }

    pub(crate) fn has_left(&self, peer: u32) -> bool {
        self.probe(peer).is_err_and(|error| means_gone(&error))
    }

    fn blame(&self, kind: ErrorKind, rank: u32, what: impl Display) -> Error {
        self.alarm.raise(self.roster.blame(rank, kind, what))
    }

    /// Fails the communicator because `peer` has closed its end.
    #[cold]
    pub(crate) fn explain_loss(&self, peer: u32) -> Error {
        // The peer may have left because of another's failure, and rank 0 will soon say whose.
        let grace = Limit::after(2 * DEATH_DELAY).or_when(&self.alarm.raised);
        while !grace.has_passed() {
            std::thread::sleep(TICK / 4);
        }
        let hub_is_silent = || self.probe(0).is_err_and(|error| error.kind() == io::ErrorKind::TimedOut);
        if self.rank != 0 && peer != 0 && hub_is_silent() {
            return self.blame(
                ErrorKind::Timeout,
                0,
                format!("is frozen or unreachable, and rank {} has left", self.roster.global.of(peer)),
            );
        }
        self.blame(
            ErrorKind::PeerLost,
            peer,
            format!("has died or left while rank {} needed it", self.global_rank()),
        )
    }

    /// Fails the communicator because `activity` has waited for `peer` for the whole `timeout`.
    #[cold]
    pub(crate) fn explain_stall(&self, mut peer: u32, activity: &dyn Display, timeout: Duration) -> Error {
        let stalled = format!("rank {} made no progress for {timeout:?} in {activity}", self.global_rank());
        let limit = Limit::after(DIAGNOSIS_TIME);
        let mut chain = vec![self.rank];
        let finding = loop {
            if let Some(start) = chain.iter().position(|rank| *rank == peer) {
                let cycle = self.roster.global.list(&chain[start..]);
                break format!(
                    "is in a deadlock: {cycle} wait for each other, so their calls differ or a link is down"
                );
            }
            match self.probe(peer) {
                Ok(State { failure: Some(failure), .. }) => return self.alarm.raise(failure),
                Ok(State { awaited: Some(next), .. })
                    if next < self.roster.ranks() && !limit.has_passed() =>
                {
                    chain.push(std::mem::replace(&mut peer, next));
                }
                Ok(State { awaited: Some(_), .. }) => break "is waiting for another rank".into(),
                Ok(_) => break "is alive, but has not made the matching call".into(),
                Err(error) if means_gone(&error) => return self.explain_loss(peer),
                Err(_) => break "is frozen or unreachable".into(),
            }
        };
        self.blame(ErrorKind::Timeout, peer, format!("{finding}; {stalled}"))
    }
}
