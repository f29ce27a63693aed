//! The server that gathers a job's ranks and tells each about all.

use std::io;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use serde::{Deserialize, Serialize};
use socket2::Socket;

use super::background::spawn;
use super::handshake::Key;
use super::listener::{HANDSHAKE_TIME, Host, listen};
use super::roster::{Gathering, Hello, Roster};
use super::wire::{Limit, TICK, Wire, poll_for};
use crate::global_ranks::GlobalRanks;
use crate::{Error, ErrorKind};

/// How long ranks that come after a failure are still told its cause.
const LINGER: Duration = Duration::from_secs(2);

/// The rendezvous's answer.
#[derive(Serialize, Deserialize)]
pub(super) struct Welcome {
    pub(super) roster: Roster,
    /// Makes the communicator's key unlike any other's.
    pub(super) salt: Key,
}

type Guest = Result<(Hello, Wire), Error>;

pub(super) struct Door(pub(super) Sender<Guest>);

impl Host for Door {
    fn serve(&self, wire: Wire, limit: Limit<'_>) -> io::Result<()> {
        let hello: Hello = wire.receive_first(limit)?;
        if !hello.is_well_formed() {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let _ = self.0.send(Ok((hello, wire)));
        Ok(())
    }

    fn fail(&self, error: Error) {
        let _ = self.0.send(Err(error));
    }
}

/// Serves one rendezvous on `socket`. The thread ends when every rank has its answer, or after
/// `patience` if none comes.
pub(super) fn host(
    socket: Socket,
    key: Key,
    global: GlobalRanks,
    patience: Duration,
) -> Result<JoinHandle<()>, Error> {
    let (door, guests) = mpsc::channel();
    let listener = listen(vec![socket], key, Door(door))?;
    spawn("meet", move || {
        let mut waiting = Vec::new();
        let outcome = gather(&guests, &mut waiting, &global, patience);
        let lingers = outcome.as_ref().is_err_and(|error| error.kind() != ErrorKind::Timeout);
        // Close the port first, or a rank that goes on to its next communicator could come back here.
        let _listener = lingers.then_some(listener);
        let Ok(answer) = Wire::frame(&outcome) else { return };
        let tell = |wire: &Wire| drop(wire.write(&answer, Limit::after(HANDSHAKE_TIME)));
        waiting.iter().for_each(|(_, wire)| tell(wire));
        let linger = Limit::after(if lingers { LINGER } else { Duration::ZERO });
        while !linger.has_passed() {
            if let Ok(Ok((_, wire))) = guests.recv_timeout(TICK) {
                tell(&wire);
            }
        }
    })
}

fn gather(
    guests: &Receiver<Guest>,
    waiting: &mut Vec<(u32, Wire)>,
    global: &GlobalRanks,
    patience: Duration,
) -> Result<Welcome, Error> {
    let mut gathering = Gathering::new(global.clone());
    let mut deadline = Instant::now() + patience;
    while !gathering.is_complete() {
        if let Ok(guest) = guests.recv_timeout(TICK) {
            let (hello, wire) = guest?;
            let theirs = Instant::now().checked_add(hello.patience).unwrap_or(deadline);
            deadline = if waiting.is_empty() { theirs } else { deadline.min(theirs) };
            waiting.push((hello.rank, wire));
            gathering.admit(hello)?;
            continue;
        }
        // A waiting rank says nothing, so its socket is readable only once it has closed.
        let mut watched: Vec<_> =
            waiting.iter().map(|(_, wire)| PollFd::new(&wire.0, PollFlags::IN)).collect();
        poll_for(&mut watched, Some(Duration::ZERO));
        if let Some(index) = watched.iter().position(|socket| !socket.revents().is_empty()) {
            let rank = waiting[index].0;
            let message = format!("rank {} died or left before the others had joined", global.of(rank));
            return Err(global.blame(rank, ErrorKind::PeerLost, message));
        }
        if Instant::now() >= deadline {
            return Err(never_joined(&gathering.missing(), global));
        }
    }
    Ok(Welcome { roster: gathering.roster()?, salt: Key::random()? })
}

pub(super) fn never_joined(missing: &[u32], global: &GlobalRanks) -> Error {
    match missing.first() {
        Some(first) => global.blame(
            *first,
            ErrorKind::Timeout,
            format!("{} did not join before the timeout", global.list(missing)),
        ),
        None => Error::new(ErrorKind::Timeout, "no rank joined before the timeout"),
    }
}
