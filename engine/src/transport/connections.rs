//! A rank's connections to all of its peers, opened on first use.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use ringtune_core::Switches;

use super::connection::{Connection, ConnectionError, Outgoing, WaitDescriptor};
use super::header::MessageHeader;
use super::rdma::{RdmaConnection, RdmaState};
use super::shm::{Segment, ShmConnection};
use super::tcp::TcpConnection;
use super::tcp_health::TcpHealth;
use crate::control::{ControlPlane, Endpoint};
use crate::lane::{LANES, LaneId};
use crate::traffic::{Meter, Route};
use crate::{Error, ErrorKind};

/// How often a watched rank that waits asks the kernel about its sockets.
const HEALTH_EVERY: Duration = Duration::from_millis(200);

/// A connection of any transport. It is an enum, and no trait object, so that the executor inlines its methods.
enum AnyConnection {
    Shm(ShmConnection),
    Tcp(TcpConnection),
    Rdma(Box<RdmaConnection>),
}

/// Implements each method by calling the same one of the transport's own connection.
macro_rules! dispatch {
    ($([$($qualifier:ident)?] fn $name:ident($this:ident: $own:ty $(, $argument:ident: $kind:ty)*) -> $result:ty;)+) => {$(
        #[inline]
        #[allow(unsafe_op_in_unsafe_fn, reason = "the callee has the same contract")]
        #[allow(clippy::needless_arbitrary_self_type, reason = "one pattern matches both receivers")]
        $($qualifier)? fn $name($this: $own $(, $argument: $kind)*) -> $result {
            match $this {
                Self::Shm(inner) => inner.$name($($argument),*),
                Self::Tcp(inner) => inner.$name($($argument),*),
                Self::Rdma(inner) => inner.$name($($argument),*),
            }
        }
    )+};
}

impl Connection for AnyConnection {
    dispatch! {
        [] fn route(self: &Self) -> Route;
        [unsafe] fn receive(self: &mut Self, expected: &MessageHeader, to: Option<*mut u8>) -> Result<Option<*const u8>, ConnectionError>;
        [] fn release(self: &mut Self) -> ();
        [] fn reserve(self: &mut Self, length: usize) -> Option<*mut u8>;
        [unsafe] fn post(self: &mut Self, header: &MessageHeader, payload: Option<&[u8]>) -> Result<(), ConnectionError>;
        [] fn prepare(self: &mut Self, settings: Switches, offset: Option<usize>) -> ();
        [] fn unfinished_loans(self: &Self) -> usize;
        [] fn sends_directly(self: &Self, length: usize) -> bool;
        [] fn align_slot(self: &mut Self, slot: *mut u8, like: *const u8) -> *mut u8;
        [] fn was_intact(self: &Self) -> bool;
        [] fn borrows(self: &mut Self, payload: *const [u8]) -> bool;
        [unsafe] fn lend(self: &mut Self, header: &MessageHeader, payload: *const [u8]) -> Result<(), ConnectionError>;
        [unsafe] fn invite(self: &mut Self, call: &MessageHeader, output: *mut [u8], messages: usize) -> ();
        [] fn begin_delivery(self: &mut Self, header: &MessageHeader, offset: usize, may_spin: bool) -> Result<Option<*mut u8>, ConnectionError>;
        [unsafe] fn end_delivery(self: &mut Self, header: &MessageHeader) -> Result<(), ConnectionError>;
        [] fn recall(self: &mut Self) -> ();
        [] fn streams(self: &mut Self, length: usize, asked: Option<bool>) -> bool;
        [] fn has_pending_sends(self: &Self) -> bool;
        [] fn progress(self: &mut Self) -> Result<bool, ConnectionError>;
        [] fn wait_descriptor(self: &mut Self, for_room: bool) -> WaitDescriptor;
        [] fn is_closed(self: &Self) -> bool;
    }
}

/// The data plane of one rank: a [`Connection`] for each peer and lane, and the control plane that opens them.
///
/// Executors get a connection from [`Self::open`] and send through [`Self::send`], which keeps track of pending sends.
/// One thread uses it at a time: the caller, a progress thread, or a GPU's proxy thread.
pub(crate) struct Connections {
    pub(crate) control: ControlPlane,
    /// How long a connection, or a call, may go without progress.
    pub(crate) timeout: Duration,
    peers: Vec<Option<Box<[Option<AnyConnection>; LANES]>>>,
    pub(super) rdma: Option<Box<RdmaState>>,
    /// The lanes that have pending sends.
    pending_sends: Vec<LaneId>,
    /// Files that peers have given, until they are asked for.
    files: BTreeMap<u32, OwnedFd>,
    meter: Meter,
    health_recorded: Instant,
}

impl Connections {
    pub(crate) fn new(control: ControlPlane, timeout: Duration) -> Self {
        let peers = (0..control.roster().ranks()).map(|_| None).collect();
        Self {
            rdma: RdmaState::new(&control),
            control,
            timeout,
            peers,
            pending_sends: Vec::with_capacity(LANES),
            files: BTreeMap::new(),
            meter: Meter::new(),
            health_recorded: Instant::now(),
        }
    }

    #[inline]
    pub(crate) fn existing(&mut self, lane_id: LaneId) -> Option<&mut (impl Connection + use<>)> {
        self.peers[lane_id.peer as usize].as_mut()?[lane_id.lane].as_mut()
    }

    pub(super) fn rdma_connection(&self, LaneId { peer, lane }: LaneId) -> Option<&RdmaConnection> {
        let Some(AnyConnection::Rdma(connection)) = &self.peers[peer as usize].as_ref()?[lane] else {
            return None;
        };
        Some(connection)
    }

    pub(super) fn rdma_connection_mut(
        &mut self,
        LaneId { peer, lane }: LaneId,
    ) -> Option<&mut RdmaConnection> {
        let Some(AnyConnection::Rdma(connection)) = &mut self.peers[peer as usize].as_mut()?[lane] else {
            return None;
        };
        Some(connection)
    }

    /// As [`Connection::is_closed`].
    pub(crate) fn is_closed(&self, LaneId { peer, lane }: LaneId) -> bool {
        self.peers[peer as usize]
            .as_ref()
            .and_then(|lanes| lanes[lane].as_ref())
            .is_some_and(Connection::is_closed)
    }

    /// The connection of a lane. The lower rank opens it, so the higher one may find none yet.
    #[inline]
    pub(crate) fn open(&mut self, lane_id: LaneId) -> Result<Option<&mut (impl Connection + use<>)>, Error> {
        if self.existing(lane_id).is_none() {
            self.connect(lane_id)?;
        }
        Ok(self.existing(lane_id))
    }

    #[cold]
    fn connect(&mut self, LaneId { peer, lane }: LaneId) -> Result<(), Error> {
        if peer < self.control.rank() {
            return self.install_arrivals();
        }
        if let Some(endpoint) = self.open_by_rdma(LaneId { peer, lane })? {
            return self.install(peer, endpoint);
        }
        let file = self
            .control
            .roster()
            .shares_memory(self.control.rank(), peer)
            .then(Segment::create_file)
            .transpose()?;
        let endpoint = self.control.open(peer, lane, file, self.timeout)?;
        self.install(peer, endpoint)
    }

    fn install_arrivals(&mut self) -> Result<(), Error> {
        self.control.take_arrivals().into_iter().try_for_each(|(peer, endpoint)| self.install(peer, endpoint))
    }

    fn install(&mut self, peer: u32, endpoint: Endpoint) -> Result<(), Error> {
        let (rank, global_peer) = (self.control.global_rank(), self.control.roster().global.of(peer));
        let lanes = self.peers[peer as usize].get_or_insert_with(|| Box::new([const { None }; LANES]));
        match endpoint {
            Endpoint::Shm { doorbell, file } => {
                tracing::info!("rank {rank} reaches rank {global_peer} by shared memory");
                let segment = Segment::map(&file, doorbell, self.control.rank() < peer)?;
                **lanes = std::array::from_fn(|lane| {
                    Some(AnyConnection::Shm(ShmConnection::new(segment.clone(), lane)))
                });
            }
            Endpoint::Rdma { socket, link, lane, peer_port } => {
                let Some(rdma) = &mut self.rdma else { return Ok(()) };
                if lanes.iter().all(Option::is_none) {
                    let theirs = self.control.roster().name_with_port(peer, peer_port);
                    tracing::info!("rank {rank} reaches {theirs} by RDMA from {}", link.adapter.name());
                }
                let (calls, abort_state) = (rdma.calls.clone(), self.control.abort_state().clone());
                let connection = RdmaConnection::new((socket, link), (lane, peer_port), calls, abort_state);
                lanes[lane] = Some(AnyConnection::Rdma(Box::new(connection)));
                rdma.lanes.push(LaneId { peer, lane });
            }
            Endpoint::File(file) => drop(self.files.insert(peer, file)),
            Endpoint::Tcp { socket, lane } => {
                if lanes.iter().all(Option::is_none) {
                    let address = self.control.address_of(peer);
                    tracing::info!("rank {rank} reaches rank {global_peer} by TCP at {address}");
                }
                lanes[lane] = Some(AnyConnection::Tcp(TcpConnection::new(socket, lane)?));
            }
        }
        Ok(())
    }

    /// Records how the TCP connections fare, if the job is watched. It is for a rank that has nothing else to do.
    pub(crate) fn record_health(&mut self) {
        let Some(recorder) =
            self.control.recorder().filter(|_| self.health_recorded.elapsed() >= HEALTH_EVERY)
        else {
            return;
        };
        self.health_recorded = Instant::now();
        let (mut bytes, mut time, mut unreachable) = (0, Duration::ZERO, None);
        for (peer, lanes) in (0..).zip(&self.peers) {
            for connection in lanes.iter().flat_map(|lanes| lanes.iter().flatten()) {
                let AnyConnection::Tcp(tcp) = connection else { break };
                let health = TcpHealth::of(&tcp.socket);
                // Connections send side by side, so their times do not add up.
                (bytes, time) = (bytes + health.sent_bytes, time.max(health.sending_time));
                unreachable = unreachable.or(health.is_unanswered.then_some(peer));
            }
        }
        recorder.set_sent(bytes, time);
        recorder.set_unreachable(unreachable);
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
        let start = Instant::now();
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
    pub(crate) fn explain(&self, fault: ConnectionError, peer: u32, ours: MessageHeader) -> Error {
        let theirs = match fault {
            ConnectionError::Mismatch(theirs) => theirs,
            ConnectionError::Closed => return self.explain_loss(peer),
            ConnectionError::Failed(error) => return error,
        };
        let global = &self.control.roster().global;
        let (sender, rank) = (global.of(peer), self.control.global_rank());
        let [theirs, ours] = [theirs, ours].map(|call| call.describe(global));
        let message =
            format!("the ranks disagree: rank {sender} sent {theirs}, but rank {rank} is in {ours}");
        global.blame(peer, ErrorKind::Mismatch, message)
    }

    /// Sends the message that has a slot reserved on a lane.
    ///
    /// # Safety
    /// As for the method of [`Connection`] that `outgoing` stands for.
    #[inline]
    pub(crate) unsafe fn send(
        &mut self,
        lane_id: LaneId,
        header: &MessageHeader,
        outgoing: Outgoing,
    ) -> Result<(), Error> {
        let connection = self.existing(lane_id).expect("a slot was reserved on this lane");
        let payload = |start| std::ptr::slice_from_raw_parts(start, header.length as usize);
        // SAFETY: the caller keeps the same contract.
        let posted = unsafe {
            match outgoing {
                Outgoing::Slot => connection.post(header, None),
                Outgoing::Direct(start) => connection.post(header, Some(&*payload(start))),
                Outgoing::Lent(start) => connection.lend(header, payload(start)),
                Outgoing::Delivered => connection.end_delivery(header),
            }
        };
        let (route, is_pending) = (connection.route(), connection.has_pending_sends());
        if is_pending && !self.pending_sends.contains(&lane_id) {
            self.pending_sends.push(lane_id);
        }
        self.meter.add(route, header.length.into());
        posted.map_err(|fault| self.explain(fault, lane_id.peer, *header))
    }

    /// Takes note that a call begins to use its input and its output. Several can be open at once.
    #[inline]
    pub(crate) fn begin_call(&mut self, operands: [*const [u8]; 2]) {
        if let Some(rdma) = &self.rdma {
            rdma.calls.begin_call(operands);
        }
    }

    /// Takes note that a call is done, and that none of its sends is pending.
    #[inline]
    pub(crate) fn end_call(&mut self, operands: [*const [u8]; 2]) {
        if let Some(rdma) = &self.rdma {
            rdma.calls.end_call(operands);
        }
    }

    /// Takes back all that the open calls have lent or opened to peers. It stands for their [`Self::end_call`].
    #[cold]
    pub(crate) fn recall(&mut self) {
        self.peers
            .iter_mut()
            .flatten()
            .flat_map(|lanes| lanes.iter_mut().flatten())
            .for_each(Connection::recall);
        if let Some(rdma) = &self.rdma {
            rdma.calls.end_all();
        }
    }

    /// The lanes that have pending sends. A call lasts until there are none.
    #[inline]
    pub(crate) fn pending_sends(&self) -> &[LaneId] {
        &self.pending_sends
    }

    /// Moves all pending sends on, and says whether any moved.
    #[inline]
    pub(crate) fn progress(&mut self) -> Result<bool, Error> {
        if self.rdma.is_some() {
            self.check_rdma()?;
        }
        let mut has_moved = false;
        for index in (0..self.pending_sends.len()).rev() {
            let lane_id = self.pending_sends[index];
            let connection = self.existing(lane_id).expect("a lane with pending sends is open");
            let moved = connection.progress();
            if !connection.has_pending_sends() {
                self.pending_sends.swap_remove(index);
            }
            has_moved |= moved.map_err(|_| self.explain_loss(lane_id.peer))?;
        }
        Ok(has_moved)
    }
}
