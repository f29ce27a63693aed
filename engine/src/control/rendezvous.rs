//! The server that gathers a job's ranks and tells each about all.

use std::io;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use serde::{Deserialize, Serialize};
use socket2::Socket;

use super::background::spawn;
use super::handshake::AuthKey;
use super::listener::{ConnectionHandler, HANDSHAKE_TIME, listen};
use super::roster::{Hello, Roster, RosterBuilder};
use super::socket::{ControlSocket, Deadline, TICK, poll_for};
use crate::global_ranks::GlobalRanks;
use crate::{Error, ErrorKind};

/// How long ranks that come after a failure are still told its cause.
const LINGER: Duration = Duration::from_secs(2);

/// The rendezvous's answer.
#[derive(Serialize, Deserialize)]
pub(super) struct Welcome {
    pub(super) roster: Roster,
    /// Makes the communicator's key unlike any other's.
    pub(super) salt: AuthKey,
}

type Arrival = Result<(Hello, ControlSocket), Error>;

pub(super) struct RendezvousHandler(pub(super) Sender<Arrival>);

impl ConnectionHandler for RendezvousHandler {
    fn serve(&self, stream: ControlSocket, deadline: Deadline<'_>) -> io::Result<()> {
        let hello: Hello = stream.receive_first(deadline)?;
        if !hello.is_well_formed() {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let _ = self.0.send(Ok((hello, stream)));
        Ok(())
    }

    fn fail(&self, error: Error) {
        let _ = self.0.send(Err(error));
    }
}

/// Serves one rendezvous on `socket`. The thread ends when every rank has its answer, or after
/// `timeout` if no rank comes.
pub(super) fn host(
    socket: Socket,
    key: AuthKey,
    global: GlobalRanks,
    timeout: Duration,
) -> Result<JoinHandle<()>, Error> {
    let (sender, arrivals) = mpsc::channel();
    let listener = listen(vec![socket], key, RendezvousHandler(sender))?;
    spawn("rendezvous", move || {
        let mut waiting = Vec::new();
        let outcome = gather(&arrivals, &mut waiting, &global, timeout);
        let lingers = outcome.as_ref().is_err_and(|error| error.kind() != ErrorKind::Timeout);
        // Close the port first, or a rank that goes on to its next communicator could come back here.
        let _listener = lingers.then_some(listener);
        let Ok(answer) = ControlSocket::frame(&outcome) else { return };
        let tell = |stream: &ControlSocket| drop(stream.write(&answer, Deadline::after(HANDSHAKE_TIME)));
        waiting.iter().for_each(|(_, stream)| tell(stream));
        let linger = Deadline::after(if lingers { LINGER } else { Duration::ZERO });
        while !linger.has_passed() {
            if let Ok(Ok((_, stream))) = arrivals.recv_timeout(TICK) {
                tell(&stream);
            }
        }
    })
}

fn gather(
    arrivals: &Receiver<Arrival>,
    waiting: &mut Vec<(u32, ControlSocket)>,
    global: &GlobalRanks,
    timeout: Duration,
) -> Result<Welcome, Error> {
    let mut builder = RosterBuilder::new(global.clone());
    let mut deadline = Instant::now() + timeout;
    while !builder.is_complete() {
        if let Ok(arrival) = arrivals.recv_timeout(TICK) {
            let (hello, stream) = arrival?;
            let theirs = Instant::now().checked_add(hello.patience).unwrap_or(deadline);
            deadline = if waiting.is_empty() { theirs } else { deadline.min(theirs) };
            waiting.push((hello.rank, stream));
            builder.admit(hello)?;
            continue;
        }
        // A waiting rank says nothing, so its socket is readable only once it has closed.
        let mut watched: Vec<_> =
            waiting.iter().map(|(_, stream)| PollFd::new(&stream.0, PollFlags::IN)).collect();
        poll_for(&mut watched, Some(Duration::ZERO));
        if let Some(index) = watched.iter().position(|socket| !socket.revents().is_empty()) {
            let rank = waiting[index].0;
            let message = format!("rank {} died or left before the others had joined", global.of(rank));
            return Err(global.blame(rank, ErrorKind::PeerLost, message));
        }
        if Instant::now() >= deadline {
            return Err(never_joined(&builder.missing(), global));
        }
    }
    Ok(Welcome { roster: builder.roster()?, salt: AuthKey::random()? })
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
