//! A rank's lanes to all of its peers, opened on first use.

use std::collections::BTreeMap;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::time::Duration;

use ringtune_core::Transport;

use super::shm::{Segment, ShmLane};
use super::tcp::TcpLane;
use super::{Fault, LANES, Lane, Stamp};
use crate::control::{Connection, Control};
use crate::traffic::{Meter, Route};
use crate::{Error, ErrorKind};

/// Names one lane to one peer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Port {
    pub(crate) peer: u32,
    pub(crate) lane: usize,
}

/// A descriptor to sleep on.
pub(crate) struct Watch {
    pub(crate) fd: RawFd,
    pub(crate) events: i16,
    /// False for a doorbell that the peer has only just been asked to ring, and so may miss once.
    pub(crate) is_sure: bool,
}

pub(crate) struct Links {
    pub(crate) control: Control,
    /// How long a connection, or a call, may go without progress.
    pub(crate) timeout: Duration,
    peers: Vec<Option<Box<[Option<Lane>; LANES]>>>,
    /// The TCP lanes that hold data which the kernel has not taken yet.
    backlogged: Vec<Port>,
    /// Files that peers have given, until they are asked for.
    files: BTreeMap<u32, OwnedFd>,
    meter: Meter,
}

impl Links {
    pub(crate) fn new(control: Control, timeout: Duration) -> Self {
        let peers = (0..control.roster().ranks()).map(|_| None).collect();
        Self {
            control,
            timeout,
            peers,
            backlogged: Vec::with_capacity(LANES),
            files: BTreeMap::new(),
            meter: Meter::new(),
        }
    }

    #[inline]
    pub(crate) fn existing(&mut self, port: Port) -> Option<&mut Lane> {
        self.peers[port.peer as usize].as_mut()?[port.lane].as_mut()
    }

    /// The lane at `port`. The lower rank opens it, so the higher one may find none yet.
    #[inline]
    pub(crate) fn open(&mut self, port: Port) -> Result<Option<&mut Lane>, Error> {
        if self.existing(port).is_none() {
            self.connect(port)?;
        }
        Ok(self.existing(port))
    }

    #[cold]
    fn connect(&mut self, Port { peer, lane }: Port) -> Result<(), Error> {
        if peer < self.control.rank() {
            return self.install_arrivals();
        }
        let file = match self.control.roster().transport_between(self.control.rank(), peer) {
            Transport::Shm => Some(Segment::create_file()?),
            _ => None,
        };
        let made = self.control.open(peer, lane, file, self.timeout)?;
        self.install(peer, made)
    }

    fn install_arrivals(&mut self) -> Result<(), Error> {
        self.control.take_arrivals().into_iter().try_for_each(|(peer, made)| self.install(peer, made))
    }

    fn install(&mut self, peer: u32, connection: Connection) -> Result<(), Error> {
        let (rank, global_peer) = (self.control.global_rank(), self.control.roster().global.of(peer));
        let lanes = self.peers[peer as usize].get_or_insert_with(|| Box::new([const { None }; LANES]));
        match connection {
            Connection::Shm { doorbell, file } => {
                tracing::info!("rank {rank} reaches rank {global_peer} by shared memory");
                let segment = Segment::map(&file, doorbell, self.control.rank() < peer)?;
                **lanes = std::array::from_fn(|lane| Some(Lane::Shm(ShmLane::new(segment.clone(), lane))));
            }
            Connection::File(file) => drop(self.files.insert(peer, file)),
            Connection::Tcp { socket, lane } => {
                if lanes.iter().all(Option::is_none) {
                    let address = self.control.address_of(peer);
                    tracing::info!("rank {rank} reaches rank {global_peer} by TCP at {address}");
                }
                lanes[lane] = Some(Lane::Tcp(TcpLane::new(socket, lane)?));
            }
        }
        Ok(())
    }

    /// Whether any lane to `peer` is open.
    #[cfg(feature = "cuda")]
    pub(crate) fn reaches(&self, peer: u32) -> bool {
        self.peers[peer as usize].iter().flat_map(|lanes| lanes.iter()).any(Option::is_some)
    }

    /// A descriptor in common with `peer`, which must ask for it too. The lower rank calls `create`, keeps the first
    /// descriptor, and gives the second.
    #[cfg(feature = "cuda")]
    pub(crate) fn share_file(
        &mut self,
        peer: u32,
        create: impl FnOnce() -> Result<[OwnedFd; 2], Error>,
    ) -> Result<OwnedFd, Error> {
        if self.control.rank() < peer {
            let [kept, given] = create()?;
            return self.control.give_file(peer, &given, self.timeout).map(|()| kept);
        }
        let start = std::time::Instant::now();
        loop {
            self.control.check()?;
            self.install_arrivals()?;
            if let Some(file) = self.files.remove(&peer) {
                return Ok(file);
            }
            if start.elapsed() > self.timeout {
                return Err(self.control.explain_stall(peer, &"sharing memory", self.timeout));
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// Why the lane from `peer` cannot go on, in the call that `ours` describes.
    #[cold]
    pub(crate) fn explain(&self, fault: Fault, peer: u32, ours: Stamp) -> Error {
        let Fault::Mismatch(theirs) = fault else {
            return self.control.explain_loss(peer);
        };
        let global = &self.control.roster().global;
        let (sender, rank) = (global.of(peer), self.control.global_rank());
        let [theirs, ours] = [theirs, ours].map(|call| call.describe(global));
        let message =
            format!("the ranks disagree: rank {sender} sent {theirs}, but rank {rank} is in {ours}");
        global.blame(peer, ErrorKind::Mismatch, message)
    }

    /// Sends the slot that was reserved at `port`; see [`Lane::post`].
    #[inline]
    pub(crate) fn post(&mut self, port: Port, stamp: &Stamp, direct: Option<&[u8]>) -> Result<(), Error> {
        let lane = self.existing(port).expect("a slot was reserved on this lane");
        let posted = lane.post(stamp, direct);
        let route = if matches!(lane, Lane::Shm(_)) { Route::Shm } else { Route::Tcp };
        if matches!(lane, Lane::Tcp(lane) if lane.has_backlog()) && !self.backlogged.contains(&port) {
            self.backlogged.push(port);
        }
        self.meter.add(route, stamp.length.into());
        posted.map_err(|_| self.control.explain_loss(port.peer))
    }

    /// The lanes whose sends are not finished. A call lasts until there are none.
    #[inline]
    pub(crate) fn backlogged(&self) -> &[Port] {
        &self.backlogged
    }

    /// Pushes on every backlog, and says whether any moved.
    #[inline]
    pub(crate) fn flush(&mut self) -> Result<bool, Error> {
        let mut progressed = false;
        for index in (0..self.backlogged.len()).rev() {
            let port = self.backlogged[index];
            if let Some(Lane::Tcp(lane)) = self.existing(port) {
                let flushed = lane.flush();
                if !lane.has_backlog() {
                    self.backlogged.swap_remove(index);
                }
                progressed |= flushed.map_err(|_| self.control.explain_loss(port.peer))?;
            }
        }
        Ok(progressed)
    }

    /// What to poll for a message at `port`, or for room there, if the lane is open.
    pub(crate) fn watch(&mut self, port: Port, for_room: bool) -> Option<Watch> {
        Some(match self.existing(port)? {
            Lane::Tcp(lane) => {
                let events = if for_room { libc::POLLOUT } else { libc::POLLIN };
                Watch { fd: lane.socket().as_raw_fd(), events, is_sure: true }
            }
            Lane::Shm(lane) => {
                let (doorbell, is_sure) = lane.segment().ask_for_wakeup();
                Watch { fd: doorbell.as_raw_fd(), events: libc::POLLIN, is_sure }
            }
        })
    }

    /// Whether `watch` found the peer gone from shared memory. A socket reports that by itself.
    pub(crate) fn is_closed(&mut self, port: Port) -> bool {
        matches!(self.existing(port), Some(Lane::Shm(lane)) if lane.segment().peer_is_gone())
    }
}
