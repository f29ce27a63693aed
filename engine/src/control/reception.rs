//! What a rank does for the peers that connect to it. It answers even while the rank is busy.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::Sender;

use serde::{Deserialize, Serialize};
use socket2::Socket;

use super::alarm::Alarm;
use super::listener::Host;
use super::wire::{Limit, Wire};
use crate::Error;
use crate::transport::LANES;

/// The first frame on a connection between ranks.
#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    pub(super) from: u32,
    pub(super) purpose: Purpose,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Purpose {
    /// The line to rank 0, with the digest of the profile in use.
    Line {
        profile: Option<String>,
    },
    /// All lanes. The memory follows.
    Shm,
    Tcp {
        lane: usize,
    },
    /// A file follows, which holds GPUs' queues.
    File,
    /// Asks for a [`State`].
    Probe,
}

#[derive(Serialize, Deserialize)]
pub(super) struct State {
    pub(super) failure: Option<Error>,
    /// The rank that it has long been waiting for.
    pub(super) awaited: Option<u32>,
}

/// A connection for data.
pub(crate) enum Connection {
    Shm { doorbell: Socket, file: OwnedFd },
    Tcp { socket: Socket, lane: usize },
    File(OwnedFd),
}

/// A rank's line to rank 0, as that receives it.
pub(super) struct Line {
    pub(super) rank: u32,
    pub(super) profile: Option<String>,
    pub(super) wire: Wire,
}

pub(super) struct Reception {
    pub(super) ranks: u32,
    pub(super) alarm: Arc<Alarm>,
    /// Not a rank while this one waits for none.
    pub(super) awaited: Arc<AtomicU32>,
    pub(super) lines: Sender<Line>,
    pub(super) arrivals: Sender<(u32, Connection)>,
}

impl Host for Reception {
    fn serve(&self, wire: Wire, limit: Limit<'_>) -> io::Result<()> {
        let Request { from, purpose } = wire.receive_first(limit)?;
        let connection = match purpose {
            _ if from >= self.ranks => return Err(io::ErrorKind::InvalidData.into()),
            Purpose::Tcp { lane: LANES.. } => return Err(io::ErrorKind::InvalidData.into()),
            Purpose::Tcp { lane } => Connection::Tcp { socket: wire.0, lane },
            Purpose::Shm => Connection::Shm { file: wire.receive_file(limit)?, doorbell: wire.0 },
            Purpose::File => Connection::File(wire.receive_file(limit)?),
            Purpose::Line { profile } => {
                return self.lines.send(Line { rank: from, profile, wire }).map_err(|_| closed());
            }
            Purpose::Probe => {
                let awaited = Some(self.awaited.load(Ordering::Relaxed)).filter(|rank| *rank < self.ranks);
                return wire.send(&State { failure: self.alarm.check().err(), awaited }, limit);
            }
        };
        self.arrivals.send((from, connection)).map_err(|_| closed())?;
        self.alarm.bell.ring();
        Ok(())
    }

    fn fail(&self, error: Error) {
        self.alarm.raise(error);
    }
}

fn closed() -> io::Error {
    io::Error::other("the communicator no longer takes such connections")
}
