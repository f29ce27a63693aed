//! What a rank does for the peers that connect to it. It answers even while the rank is busy.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::Sender;

use serde::{Deserialize, Serialize};
use socket2::Socket;

use super::abort::AbortState;
use super::handshake::AuthKey;
use super::listener::ConnectionHandler;
use super::rdma::{self, LinkRequest};
use super::socket::{ControlSocket, Deadline};
use crate::Error;
use crate::lane::LANES;
use crate::verbs::{Adapters, Link};

/// The first frame on a connection between ranks.
#[derive(Serialize, Deserialize)]
pub(super) struct ConnectRequest {
    pub(super) from: u32,
    pub(super) purpose: ConnectPurpose,
}

#[derive(Serialize, Deserialize)]
pub(super) enum ConnectPurpose {
    /// The link to rank 0, with the digest of the profile in use.
    RootLink {
        profile: Option<String>,
    },
    /// All lanes. The memory follows.
    Shm,
    Tcp {
        lane: usize,
    },
    /// The two ends of a link swap their addresses.
    Rdma(LinkRequest),
    /// A descriptor follows, which two GPU ranks share.
    File,
    /// Asks for a [`ProbeReply`].
    Probe,
}

#[derive(Serialize, Deserialize)]
pub(super) struct ProbeReply {
    pub(super) failure: Option<Error>,
    /// The rank that it has long been waiting for.
    pub(super) awaited: Option<u32>,
}

/// What a transport makes a connection from, or a file that a peer has shared.
pub(crate) enum Endpoint {
    Shm { doorbell: Socket, file: OwnedFd },
    Tcp { socket: Socket, lane: usize },
    Rdma { socket: Socket, link: Box<Link>, lane: usize, peer_port: usize },
    File(OwnedFd),
}

/// A rank's link to rank 0, as rank 0 receives it.
pub(super) struct RootLink {
    pub(super) rank: u32,
    pub(super) profile: Option<String>,
    pub(super) stream: ControlSocket,
}

/// Serves the connections that peers open. It answers probes itself, and passes all else to the rank's own thread.
pub(super) struct ControlServer {
    pub(super) ranks: u32,
    pub(super) key: AuthKey,
    pub(super) adapters: Arc<Adapters>,
    pub(super) abort_state: Arc<AbortState>,
    /// The peer that this rank waits for. It is out of range if there is none.
    pub(super) awaited: Arc<AtomicU32>,
    pub(super) root_links: Sender<RootLink>,
    pub(super) arrivals: Sender<(u32, Endpoint)>,
}

impl ConnectionHandler for ControlServer {
    fn serve(&self, stream: ControlSocket, deadline: Deadline<'_>) -> io::Result<()> {
        let ConnectRequest { from, purpose } = stream.receive_first(deadline)?;
        let endpoint = match purpose {
            _ if from >= self.ranks => return Err(io::ErrorKind::InvalidData.into()),
            ConnectPurpose::Tcp { lane: LANES.. }
            | ConnectPurpose::Rdma(LinkRequest { lane: Some(LANES..), .. }) => {
                return Err(io::ErrorKind::InvalidData.into());
            }
            ConnectPurpose::Tcp { lane } => Endpoint::Tcp { socket: stream.0, lane },
            ConnectPurpose::Rdma(request) => {
                let link = rdma::accept(&stream, (&self.key, &self.adapters), request, deadline)?;
                let Some((link, lane)) = link.zip(request.lane) else { return Ok(()) };
                Endpoint::Rdma { socket: stream.0, link, lane, peer_port: request.ports[0] }
            }
            ConnectPurpose::Shm => Endpoint::Shm { file: stream.receive_file(deadline)?, doorbell: stream.0 },
            ConnectPurpose::File => Endpoint::File(stream.receive_file(deadline)?),
            ConnectPurpose::RootLink { profile } => {
                return self.root_links.send(RootLink { rank: from, profile, stream }).map_err(|_| closed());
            }
            ConnectPurpose::Probe => {
                let awaited = Some(self.awaited.load(Ordering::Relaxed)).filter(|rank| *rank < self.ranks);
                return stream
                    .send(&ProbeReply { failure: self.abort_state.check().err(), awaited }, deadline);
            }
        };
        self.arrivals.send((from, endpoint)).map_err(|_| closed())?;
        self.abort_state.wakeup.signal();
        Ok(())
    }

    fn fail(&self, error: Error) {
        self.abort_state.abort(error);
    }
}

fn closed() -> io::Error {
    io::Error::other("the communicator no longer takes such connections")
}
