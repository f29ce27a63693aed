//! A rank's lanes to all of its peers, opened on first use.

use std::os::fd::{AsRawFd, RawFd};
use std::time::Duration;

use ringtune_model::Transport;

use super::shm::{Segment, ShmLane};
use super::tcp::TcpLane;
use super::{LANES, Lane, Stamp};
use crate::Error;
use crate::control::{Connection, Control};

/// Names one lane to one peer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Port {
    pub(crate) peer: u32,
    pub(crate) lane: usize,
}

pub(crate) struct Links {
    pub(crate) control: Control,
    /// How long a connection, or a call, may go without progress.
    pub(crate) timeout: Duration,
    peers: Vec<Option<Box<[Option<Lane>; LANES]>>>,
    /// The TCP lanes that hold data which the kernel has not taken yet.
    backlogged: Vec<Port>,
}

impl Links {
    pub(crate) fn new(control: Control, timeout: Duration) -> Self {
        let peers = (0..control.roster().ranks()).map(|_| None).collect();
        Self { control, timeout, peers, backlogged: Vec::with_capacity(LANES) }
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
            return self
                .control
                .take_arrivals()
                .into_iter()
                .try_for_each(|(peer, made)| self.install(peer, made));
        }
        let file = match self.control.roster().transport_between(self.control.rank(), peer) {
            Transport::Shm => Some(Segment::create_file()?),
            _ => None,
        };
        let made = self.control.open(peer, lane, file, self.timeout)?;
        self.install(peer, made)
    }

    fn install(&mut self, peer: u32, connection: Connection) -> Result<(), Error> {
        let rank = self.control.rank();
        let lanes = self.peers[peer as usize].get_or_insert_with(|| Box::new([const { None }; LANES]));
        match connection {
            Connection::Shm { doorbell, file } => {
                tracing::info!("rank {rank} reaches rank {peer} by shared memory");
                let segment = Segment::map(&file, doorbell, rank < peer)?;
                **lanes = std::array::from_fn(|lane| Some(Lane::Shm(ShmLane::new(segment.clone(), lane))));
            }
            Connection::Tcp { socket, lane } => {
                if lanes.iter().all(Option::is_none) {
                    let address = self.control.address_of(peer);
                    tracing::info!("rank {rank} reaches rank {peer} by TCP at {address}");
                }
                lanes[lane] = Some(Lane::Tcp(TcpLane::new(socket, lane)?));
            }
        }
        Ok(())
    }

    /// Sends the slot that was reserved at `port`; see [`Lane::post`].
    #[inline]
    pub(crate) fn post(&mut self, port: Port, stamp: &Stamp, direct: Option<&[u8]>) -> Result<(), Error> {
        let lane = self.existing(port).expect("a slot was reserved on this lane");
        let posted = lane.post(stamp, direct);
        if matches!(lane, Lane::Tcp(lane) if lane.has_backlog()) && !self.backlogged.contains(&port) {
            self.backlogged.push(port);
        }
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
    pub(crate) fn watch(&mut self, port: Port, for_room: bool) -> Option<(RawFd, i16)> {
        Some(match self.existing(port)? {
            Lane::Tcp(lane) => {
                (lane.socket().as_raw_fd(), if for_room { libc::POLLOUT } else { libc::POLLIN })
            }
            Lane::Shm(lane) => (lane.segment.ask_for_wakeup().as_raw_fd(), libc::POLLIN),
        })
    }

    /// Whether `watch` found the peer gone from shared memory. A socket reports that by itself.
    pub(crate) fn is_closed(&mut self, port: Port) -> bool {
        matches!(self.existing(port), Some(Lane::Shm(lane)) if lane.segment.peer_is_gone())
    }
}
