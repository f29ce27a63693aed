//! Everything but the data: meeting, opening connections, and noticing failures.

mod alarm;
mod background;
mod diagnosis;
mod handshake;
mod id;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod invariants;
mod joining;
mod listener;
mod reception;
mod rendezvous;
mod roster;
mod sibling;
#[cfg(test)]
mod tests;
mod wire;

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

pub(crate) use alarm::Alarm;
use alarm::{DEATH_DELAY, Notice};
use background::Background;
pub(crate) use background::spawn;
use handshake::Key;
pub use id::UniqueId;
pub(crate) use joining::Admission;
pub(crate) use reception::Connection;
use reception::{Line, Purpose, Reception, Request};
use ringtune_core::Transport;
pub(crate) use roster::{Member, Roster};
pub(crate) use sibling::Ticket;
use wire::{Limit, OtherUser, Wire};

use crate::{Error, ErrorKind};

const NOBODY: u32 = u32::MAX;

/// One rank's membership of a communicator.
pub(crate) struct Control {
    rank: u32,
    roster: Arc<Roster>,
    key: Key,
    gateway: IpAddr,
    alarm: Arc<Alarm>,
    awaited: Arc<AtomicU32>,
    arrivals: Receiver<(u32, Connection)>,
    threads: Vec<Background>,
}

impl Control {
    /// Returns once every rank has a line to rank 0 and is known to hold the same `profile` digest.
    pub(crate) fn start(
        admission: Admission,
        profile: Option<String>,
        timeout: Duration,
    ) -> Result<Self, Error> {
        let Admission { rank, roster, key, listeners, gateway } = admission;
        let (alarm, awaited) = (Arc::new(Alarm::new()?), Arc::new(AtomicU32::new(NOBODY)));
        let ((line_sender, lines), (arrival_sender, arrivals)) = (mpsc::channel(), mpsc::channel());
        let reception = Reception {
            ranks: roster.ranks(),
            alarm: alarm.clone(),
            awaited: awaited.clone(),
            lines: line_sender,
            arrivals: arrival_sender,
        };
        let threads = vec![listener::listen(listeners, key, reception)?];
        let mut control =
            Self { rank, roster: Arc::new(roster), key, gateway, alarm, awaited, arrivals, threads };
        let connected = if rank == 0 {
            control.gather_lines(&lines, profile, timeout)
        } else {
            control.call_in(profile, timeout)
        };
        connected.map_err(|error| control.alarm.raise(error))?;
        let (alarm, roster) = (control.alarm.clone(), control.roster.clone());
        control.threads.push(Background::start("watch", move |stop| alarm.monitor(&roster, stop))?);
        Ok(control)
    }

    fn gather_lines(
        &self,
        lines: &Receiver<Line>,
        ours: Option<String>,
        timeout: Duration,
    ) -> Result<(), Error> {
        let limit = Limit::after(timeout);
        let mut profiles = BTreeMap::from([(0, ours)]);
        while profiles.len() < self.roster.members.len() {
            if let Ok(Line { rank, profile, wire }) = lines.recv_timeout(DEATH_DELAY) {
                self.alarm.add_line(rank, wire);
                profiles.insert(rank, profile);
                continue;
            }
            self.check()?;
            let missing: Vec<_> =
                (0..self.roster.ranks()).filter(|rank| !profiles.contains_key(rank)).collect();
            if self.has_left(missing[0]) {
                return Err(self.explain_loss(missing[0]));
            }
            if limit.has_passed() {
                return Err(rendezvous::never_joined(&missing, &self.roster.global));
            }
        }
        if let Some((rank, theirs)) = profiles.iter().find(|(_, profile)| **profile != profiles[&0]) {
            let [ours, theirs] = [&profiles[&0], theirs].map(|digest| digest.as_deref().unwrap_or("none"));
            let [first, other] = [0, *rank].map(|rank| self.roster.global.of(rank));
            let message = format!(
                "the ranks hold different profiles: rank {first} has {ours}, but rank {other} has {theirs}"
            );
            return Err(self.roster.global.blame(*rank, ErrorKind::Mismatch, message));
        }
        self.alarm.announce(&Notice::Ready);
        Ok(())
    }

    fn call_in(&self, profile: Option<String>, timeout: Duration) -> Result<(), Error> {
        // Rank 0 names the missing ranks at its own deadline, which is worth a moment more.
        let limit = Limit::after(timeout + 5 * DEATH_DELAY);
        let call = || {
            let wire = self.dial(0, Purpose::Line { profile }, limit)?;
            Ok((wire.receive(limit)?, wire))
        };
        match call().map_err(|error| self.explain_dial(0, error, timeout))? {
            (Notice::Failed(error), _) => Err(error),
            (_, wire) => {
                self.alarm.add_line(0, wire);
                Ok(())
            }
        }
    }

    pub(crate) fn rank(&self) -> u32 {
        self.rank
    }

    pub(crate) fn global_rank(&self) -> u32 {
        self.roster.global.of(self.rank)
    }

    pub(crate) fn roster(&self) -> &Roster {
        &self.roster
    }

    pub(crate) fn alarm(&self) -> &Arc<Alarm> {
        &self.alarm
    }

    /// Fails if the communicator has.
    #[inline]
    pub(crate) fn check(&self) -> Result<(), Error> {
        self.alarm.check()
    }

    /// What to poll for the next failure or new connection.
    pub(crate) fn watch(&self) -> RawFd {
        self.alarm.bell.clear();
        self.alarm.bell.as_fd().as_raw_fd()
    }

    /// Records whom this rank waits for, so that others can trace a stall.
    pub(crate) fn set_awaited(&self, peer: Option<u32>) {
        self.awaited.store(peer.unwrap_or(NOBODY), Ordering::Relaxed);
    }

    /// The connections that lower ranks have opened since the last call.
    pub(crate) fn take_arrivals(&self) -> Vec<(u32, Connection)> {
        self.arrivals.try_iter().collect()
    }

    pub(crate) fn address_of(&self, peer: u32) -> SocketAddr {
        let contact = &self.roster.members[peer as usize].contact;
        SocketAddr::new(contact.address.unwrap_or(self.gateway), contact.port)
    }

    fn dial(&self, peer: u32, purpose: Purpose, limit: Limit<'_>) -> io::Result<Wire> {
        let address = match self.roster.transport_between(self.rank, peer) {
            Transport::Shm => joining::unix_address(&self.roster.members[peer as usize].contact.socket)?,
            _ => self.address_of(peer).into(),
        };
        let wire = self.key.dial(&address, limit)?;
        wire.send(&Request { from: self.rank, purpose }, limit)?;
        Ok(wire)
    }

    /// Opens `lane` to `peer` over TCP, or with a `file`, all lanes in that shared memory.
    pub(crate) fn open(
        &self,
        peer: u32,
        lane: usize,
        file: Option<OwnedFd>,
        timeout: Duration,
    ) -> Result<Connection, Error> {
        let limit = Limit::after(timeout).or_when(&self.alarm.raised);
        self.set_awaited(Some(peer));
        let opened = match file {
            None => self
                .dial(peer, Purpose::Tcp { lane }, limit)
                .map(|wire| Connection::Tcp { socket: wire.0, lane }),
            Some(file) => self.dial(peer, Purpose::Shm, limit).and_then(|wire| {
                wire.send_file(&file, limit)?;
                Ok(Connection::Shm { doorbell: wire.0, file })
            }),
        };
        let connection = opened.map_err(|error| self.explain_dial(peer, error, timeout))?;
        self.set_awaited(None);
        Ok(connection)
    }

    /// Gives `peer` a file that is no part of any lane.
    #[cfg(feature = "cuda")]
    pub(crate) fn give_file(&self, peer: u32, file: &OwnedFd, timeout: Duration) -> Result<(), Error> {
        let limit = Limit::after(timeout).or_when(&self.alarm.raised);
        let given = self.dial(peer, Purpose::File, limit).and_then(|wire| wire.send_file(file, limit));
        given.map_err(|error| self.explain_dial(peer, error, timeout))
    }

    fn explain_dial(&self, peer: u32, error: io::Error, timeout: Duration) -> Error {
        match error.kind() {
            _ if diagnosis::means_gone(&error) => self.explain_loss(peer),
            _ if error.raw_os_error() == Some(libc::EMFILE) => Error::system("open a connection", error),
            _ if error.get_ref().is_some_and(|cause| cause.is::<OtherUser>()) => {
                let message = format!(
                    "rank {} shares no memory with {}: {error}; run both as one user, or set RINGTUNE_TRANSPORT=Tcp",
                    self.global_rank(),
                    self.roster.name(peer)
                );
                self.roster.global.blame(peer, ErrorKind::Connect, message)
            }
            io::ErrorKind::TimedOut => self.explain_stall(peer, &"opening a connection", timeout),
            _ => {
                let (name, address) = (self.roster.name(peer), self.address_of(peer));
                let message = format!(
                    "rank {} cannot reach {name} at {address}: {error}; RINGTUNE_ADDRESS sets a rank's address",
                    self.global_rank()
                );
                self.roster.global.blame(peer, ErrorKind::Connect, message)
            }
        }
    }
}

impl Drop for Control {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.alarm.raise(self.roster.blame(self.rank, ErrorKind::PeerLost, "has panicked"));
        }
        self.threads.clear();
        self.alarm.announce(&Notice::Goodbye);
        self.alarm.hang_up();
    }
}
