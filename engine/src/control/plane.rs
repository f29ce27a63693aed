//! A rank's control plane, once the rendezvous is over.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use ringtune_telemetry::Recorder;

use super::abort::{AbortState, DEATH_DELAY, LinkMessage};
use super::background::Background;
use super::handshake::AuthKey;
use super::joining::{self, Membership};
use super::rdma::{self, LinkRequest, LinkResult};
use super::roster::Roster;
use super::server::{ConnectPurpose, ConnectRequest, ControlServer, Endpoint, RootLink};
use super::socket::{ControlSocket, Deadline, OtherUser, means_gone};
use super::{listener, rendezvous};
use crate::verbs::Adapters;
use crate::{Error, ErrorKind};

const NOBODY: u32 = u32::MAX;

/// One rank's control plane.
///
/// It runs two threads. One accepts the connections that peers open, and answers their probes even while the rank is
/// busy. The other watches the link to rank 0, over which the first failure spreads. The data plane uses it to open
/// connections, and to turn a lost or silent peer into an error that names the rank at fault.
pub(crate) struct ControlPlane {
    pub(super) rank: u32,
    pub(super) roster: Arc<Roster>,
    pub(super) key: AuthKey,
    pub(super) gateway: IpAddr,
    pub(super) abort_state: Arc<AbortState>,
    adapters: Arc<Adapters>,
    awaited: Arc<AtomicU32>,
    arrivals: Receiver<(u32, Endpoint)>,
    threads: Vec<Background>,
}

impl ControlPlane {
    /// Returns once every rank is linked to rank 0 and is known to hold the same `profile` digest.
    pub(crate) fn start(
        membership: Membership,
        profile: Option<String>,
        recorder: Option<Recorder>,
        timeout: Duration,
    ) -> Result<Self, Error> {
        let Membership { rank, roster, key, listeners, gateway, ports } = membership;
        let adapters = Arc::new(Adapters::new(ports));
        let (abort_state, awaited) = (Arc::new(AbortState::new(recorder)?), Arc::new(AtomicU32::new(NOBODY)));
        let ((link_sender, root_links), (arrival_sender, arrivals)) = (mpsc::channel(), mpsc::channel());
        let server = ControlServer {
            ranks: roster.ranks(),
            key,
            adapters: adapters.clone(),
            abort_state: abort_state.clone(),
            awaited: awaited.clone(),
            root_links: link_sender,
            arrivals: arrival_sender,
        };
        let threads = vec![listener::listen(listeners, key, server)?];
        let mut control = Self {
            rank,
            roster: Arc::new(roster),
            key,
            gateway,
            abort_state,
            adapters,
            awaited,
            arrivals,
            threads,
        };
        let connected = if rank == 0 {
            control.await_links(&root_links, profile, timeout)
        } else {
            control.link_to_root(profile, timeout)
        };
        connected.map_err(|error| control.abort_state.abort(error))?;
        let (abort_state, roster) = (control.abort_state.clone(), control.roster.clone());
        control.threads.push(Background::start("watch", move |stop| abort_state.monitor(&roster, stop))?);
        Ok(control)
    }

    fn await_links(
        &self,
        root_links: &Receiver<RootLink>,
        ours: Option<String>,
        timeout: Duration,
    ) -> Result<(), Error> {
        let deadline = Deadline::after(timeout);
        let mut profiles = BTreeMap::from([(0, ours)]);
        while profiles.len() < self.roster.members.len() {
            if let Ok(RootLink { rank, profile, stream }) = root_links.recv_timeout(DEATH_DELAY) {
                self.abort_state.add_link(rank, stream);
                profiles.insert(rank, profile);
                continue;
            }
            self.check()?;
            let missing: Vec<_> =
                (0..self.roster.ranks()).filter(|rank| !profiles.contains_key(rank)).collect();
            if self.has_left(missing[0]) {
                return Err(self.explain_loss(missing[0]));
            }
            if deadline.has_passed() {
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
        self.abort_state.announce(&LinkMessage::Ready);
        Ok(())
    }

    fn link_to_root(&self, profile: Option<String>, timeout: Duration) -> Result<(), Error> {
        // Waiting a little longer than rank 0 lets its error arrive, which names the missing ranks.
        let deadline = Deadline::after(timeout + 5 * DEATH_DELAY);
        let call = || {
            let stream = self.dial(0, ConnectPurpose::RootLink { profile }, deadline)?;
            Ok((stream.receive(deadline)?, stream))
        };
        match call().map_err(|error| self.explain_dial(0, error, timeout))? {
            (LinkMessage::Failed(error), _) => Err(error),
            (_, stream) => {
                self.abort_state.add_link(0, stream);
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

    pub(crate) fn roster(&self) -> &Arc<Roster> {
        &self.roster
    }

    pub(crate) fn adapters(&self) -> &Adapters {
        &self.adapters
    }

    pub(crate) fn abort_state(&self) -> &Arc<AbortState> {
        &self.abort_state
    }

    #[inline]
    pub(crate) fn recorder(&self) -> Option<&Recorder> {
        self.abort_state.recorder.as_deref()
    }

    /// Fails if the communicator has.
    #[inline]
    pub(crate) fn check(&self) -> Result<(), Error> {
        self.abort_state.check()
    }

    /// What to poll for the next failure or new connection.
    pub(crate) fn wait_descriptor(&self) -> RawFd {
        self.abort_state.wakeup.clear();
        self.abort_state.wakeup.as_fd().as_raw_fd()
    }

    /// Records whom this rank waits for, so that others can trace a stall.
    pub(crate) fn set_awaited(&self, peer: Option<u32>) {
        let awaited = peer.unwrap_or(NOBODY);
        if self.awaited.load(Ordering::Relaxed) != awaited {
            self.awaited.store(awaited, Ordering::Relaxed);
            self.recorder().inspect(|recorder| recorder.set_awaited(peer));
        }
    }

    /// The connections that lower ranks have opened since the last call.
    pub(crate) fn take_arrivals(&self) -> Vec<(u32, Endpoint)> {
        self.arrivals.try_iter().collect()
    }

    pub(crate) fn address_of(&self, peer: u32) -> SocketAddr {
        let contact = &self.roster.members[peer as usize].contact;
        SocketAddr::new(contact.address.unwrap_or(self.gateway), contact.port)
    }

    pub(super) fn dial(
        &self,
        peer: u32,
        purpose: ConnectPurpose,
        deadline: Deadline<'_>,
    ) -> io::Result<ControlSocket> {
        let address = match self.roster.shares_memory(self.rank, peer) {
            true => joining::unix_address(&self.roster.members[peer as usize].contact.socket)?,
            false => self.address_of(peer).into(),
        };
        let stream = self.key.dial(&address, deadline)?;
        stream.send(&ConnectRequest { from: self.rank, purpose }, deadline)?;
        Ok(stream)
    }

    /// Opens `lane` to `peer` over TCP, or with a `file`, all lanes in that shared memory.
    pub(crate) fn open(
        &self,
        peer: u32,
        lane: usize,
        file: Option<OwnedFd>,
        timeout: Duration,
    ) -> Result<Endpoint, Error> {
        let deadline = Deadline::after(timeout).or_when(&self.abort_state.is_aborted);
        self.set_awaited(Some(peer));
        let opened = match file {
            None => self
                .dial(peer, ConnectPurpose::Tcp { lane }, deadline)
                .map(|stream| Endpoint::Tcp { socket: stream.0, lane }),
            Some(file) => self.dial(peer, ConnectPurpose::Shm, deadline).and_then(|stream| {
                stream.send_file(&file, deadline)?;
                Ok(Endpoint::Shm { doorbell: stream.0, file })
            }),
        };
        let endpoint = opened.map_err(|error| self.explain_dial(peer, error, timeout))?;
        self.set_awaited(None);
        Ok(endpoint)
    }

    /// Connects an RDMA link to `peer`. The outer error is for a peer that is lost or silent.
    pub(crate) fn open_link(
        &self,
        peer: u32,
        request: LinkRequest,
        timeout: Duration,
    ) -> Result<LinkResult, Error> {
        let deadline = Deadline::after(timeout).or_when(&self.abort_state.is_aborted);
        self.set_awaited(Some(peer));
        let opened = self
            .dial(peer, ConnectPurpose::Rdma(request), deadline)
            .and_then(|stream| rdma::offer(stream, (&self.key, &self.adapters), request, deadline));
        let link = opened.map_err(|error| self.explain_dial(peer, error, timeout))?;
        self.set_awaited(None);
        Ok(link)
    }

    /// Gives `peer` a file that is no part of any lane.
    #[cfg(feature = "cuda")]
    pub(crate) fn give_file(&self, peer: u32, file: &OwnedFd, timeout: Duration) -> Result<(), Error> {
        let deadline = Deadline::after(timeout).or_when(&self.abort_state.is_aborted);
        let given = self
            .dial(peer, ConnectPurpose::File, deadline)
            .and_then(|stream| stream.send_file(file, deadline));
        given.map_err(|error| self.explain_dial(peer, error, timeout))
    }

    fn explain_dial(&self, peer: u32, error: io::Error, timeout: Duration) -> Error {
        match error.kind() {
            _ if means_gone(&error) => self.explain_loss(peer),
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

impl Drop for ControlPlane {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.abort_state.abort(self.roster.blame(self.rank, ErrorKind::PeerLost, "has panicked"));
        }
        self.threads.clear();
        self.recorder().inspect(|recorder| recorder.close());
        self.abort_state.announce(&LinkMessage::Goodbye);
        self.abort_state.close_links();
    }
}
