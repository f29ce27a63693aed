//! One lane over RDMA.

mod receiving;
mod sending;

use std::ptr::slice_from_raw_parts;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ringtune_core::{Collective, MAX_QUEUE_PAIRS, Switches};
use rustix::io::Errno;
use rustix::net::{RecvFlags, recv};
use socket2::Socket;

use self::receiving::Receiver;
use self::sending::Sender;
use super::counts::RdmaCounts;
use super::lane_link::LaneLink;
#[cfg(feature = "cuda")]
use super::memory::StagingMemory;
use super::memory::{
    CallMemory, MIN_DIRECT_BYTES, MemoryKeys, MemoryOwner, Registered, StagingRegion, holds, range_of,
};
use super::signal::Signal;
use crate::control::AbortState;
use crate::lane::first_lane;
use crate::traffic::Route;
use crate::transport::connection::{Connection, ConnectionError, WaitDescriptor};
use crate::transport::header::MessageHeader;
use crate::verbs::{Adapter, Link, LinkCounts, LinkFault};

/// The longest that a connection waits, as it closes, for its last writes to be acknowledged.
const MAX_LINGER: Duration = Duration::from_secs(60);

/// One lane to one peer, as a queue of messages in each direction.
///
/// A message that is sent from a slot needs no completion, and its call does not wait for it. So that none is lost, a
/// connection waits for its adapter when it is dropped.
pub(crate) struct RdmaConnection {
    /// Dropped before the regions, so that no write is still using them.
    link: LaneLink,
    staging: Vec<StagingRegion>,
    calls: Arc<CallMemory>,
    sender: Sender,
    receiver: Receiver,
    /// The queue pairs that are connected at this end.
    connected_pairs: u8,
    /// It carries nothing. The peer closes it after its last write, or by dying.
    socket: Socket,
    is_peer_gone: bool,
    abort_state: Arc<AbortState>,
    /// The peer's port, by its place among the peer's.
    pub(crate) peer_port: usize,
}

impl RdmaConnection {
    pub(crate) fn new(
        (socket, link): (Socket, Box<Link>),
        (lane, peer_port): (usize, usize),
        calls: Arc<CallMemory>,
        abort_state: Arc<AbortState>,
    ) -> Self {
        Self {
            link: LaneLink::new(*link),
            staging: Vec::new(),
            calls,
            sender: Sender::new(lane < first_lane(Collective::SendRecv)),
            receiver: Receiver::default(),
            connected_pairs: 1,
            socket,
            is_peer_gone: false,
            abort_state,
            peer_port,
        }
    }

    pub(crate) fn adapter(&self) -> &Arc<Adapter> {
        &self.link.verbs.adapter
    }

    pub(crate) fn counts(&self) -> RdmaCounts {
        let LinkCounts { requests, inline_requests, completions } = self.link.verbs.counts;
        let (messages, queue_pairs) = (self.sender.posted(), self.connected_pairs.into());
        RdmaCounts {
            messages,
            requests,
            inline_requests,
            completions,
            copied_bytes: self.link.copied_bytes,
            queue_pairs,
        }
    }

    /// Lets every message be sent from, or received into, `memory`. The peer must have such memory too.
    ///
    /// # Safety
    /// The memory must outlive the connection.
    #[cfg(feature = "cuda")]
    pub(crate) unsafe fn register_staging(
        &mut self,
        memory: *mut [u8],
        kind: StagingMemory<'_>,
    ) -> Result<(), String> {
        // SAFETY: the caller vouches for the memory.
        let region = unsafe { StagingRegion::new(self.adapter(), memory, kind) }?;
        self.staging.push(region);
        Ok(())
    }

    /// What has gone wrong on the link. A peer that has left explains any failure, so then there is none.
    pub(crate) fn failure(&self) -> Option<&LinkFault> {
        self.link.verbs.failure.as_ref().filter(|_| !self.has_socket_closed())
    }

    /// Looks for a failure or a peer's end, even if no call is using this lane.
    pub(crate) fn check(&mut self) {
        self.is_peer_gone = self.is_peer_gone || self.has_socket_closed();
        self.poll_arrivals();
        self.link.verbs.poll_sends();
    }

    fn has_socket_closed(&self) -> bool {
        !matches!(
            recv(&self.socket, &mut [0], RecvFlags::PEEK),
            Ok((1.., _)) | Err(Errno::AGAIN | Errno::INTR)
        )
    }

    fn check_open(&self) -> Result<(), ConnectionError> {
        if self.is_peer_gone || self.link.verbs.failure.is_some() {
            Err(ConnectionError::Closed)
        } else {
            Ok(())
        }
    }

    /// `memory` as the adapter knows it, if messages should use it where it lies.
    fn registered(&self, memory: *const [u8], is_written: bool) -> Option<Registered> {
        let range = range_of(memory);
        let (keys, owner) = match self.staging.iter().find(|staging| holds(&staging.range, &range)) {
            Some(staging) => (MemoryKeys::of(&staging.region), staging.owner),
            None if range.len() < MIN_DIRECT_BYTES => return None,
            None => (self.calls.keys(self.adapter(), &range, is_written)?, MemoryOwner::Call),
        };
        Some(Registered { address: range.start as u64, bytes: range.len() as u64, keys, owner })
    }

    #[inline]
    fn poll_arrivals(&mut self) {
        while let Some((pair, immediate)) = self.link.verbs.next_arrival() {
            let released = match Signal::decode(immediate) {
                Signal::Data { number, released, parts, is_direct } => {
                    self.receiver.add_part(&self.link, number, parts, is_direct);
                    released
                }
                Signal::Notice { number, released } => {
                    self.sender.take_notice(&self.link, number);
                    released
                }
                Signal::Credit { released } => released,
                Signal::Pair { index, number, is_connected } => {
                    self.join_pair(index, number, is_connected);
                    continue;
                }
            };
            // Only within one pair do credits arrive in order.
            if pair == 0 {
                self.sender.take_credits(released);
            }
        }
    }

    /// Answers a peer that has made one more queue pair. A pair carries data once both ends have connected it.
    #[cold]
    fn join_pair(&mut self, index: u8, peer_number: u32, is_connected: bool) {
        let verbs = &mut self.link.verbs;
        if index == self.connected_pairs
            && index < MAX_QUEUE_PAIRS
            && verbs.failure.is_none()
            && (usize::from(index) < verbs.pairs() || verbs.add_pair())
        {
            verbs.connect_pair(index.into(), peer_number);
            self.connected_pairs += 1;
            self.link.announce_pair(index, true);
        }
        if is_connected {
            self.sender.usable_pairs = (index + 1).min(self.connected_pairs);
        }
    }

    /// Says whether any message was written or has ended.
    fn advance_sends(&mut self) -> bool {
        self.poll_arrivals();
        self.sender.advance(&mut self.link, self.is_peer_gone)
    }

    /// # Safety
    /// As for [`Sender::add`].
    #[inline]
    unsafe fn send(
        &mut self,
        header: &MessageHeader,
        loan: Option<Registered>,
    ) -> Result<(), ConnectionError> {
        self.check_open()?;
        if loan.is_some() || header.length as usize >= MIN_DIRECT_BYTES {
            // Its notice may be here already.
            self.poll_arrivals();
        }
        // SAFETY: the caller keeps the same contract.
        unsafe { self.sender.add(&mut self.link, header, loan) };
        self.check_open()
    }
}

impl Connection for RdmaConnection {
    fn route(&self) -> Route {
        Route::Rdma
    }

    unsafe fn receive(
        &mut self,
        expected: &MessageHeader,
        destination: Option<*mut u8>,
    ) -> Result<Option<*const u8>, ConnectionError> {
        let length = expected.length as usize;
        assert!(length <= self.link.verbs.layout.slot_bytes, "a message must fit its slot");
        if !self.receiver.is_whole(&self.link) {
            self.poll_arrivals();
        }
        if self.receiver.is_whole(&self.link) {
            let payload = self.receiver.payload(&mut self.link, expected, destination)?;
            return if payload.is_none() { self.check_open().map(|()| None) } else { Ok(payload) };
        }
        self.check_open()?;
        if let Some(start) = destination.filter(|_| self.receiver.lacks_notice(&self.link)) {
            let place = self.registered(slice_from_raw_parts(start, length), true);
            // The sender may be holding a long message back, and must also hear that there is no place for it.
            if place.is_some() || length >= MIN_DIRECT_BYTES {
                self.receiver.send_notice(&mut self.link, expected, place, None);
            }
        }
        Ok(None)
    }

    unsafe fn invite(&mut self, call: &MessageHeader, output: *mut [u8], messages: usize) {
        if output.len() >= MIN_DIRECT_BYTES && messages > 0 {
            let place = self.registered(output, true);
            self.receiver.send_notice(&mut self.link, call, place, Some(messages));
        }
    }

    fn release(&mut self) {
        self.receiver.release(&mut self.link);
    }

    fn reserve(&mut self, length: usize) -> Option<*mut u8> {
        assert!(length <= self.link.verbs.layout.slot_bytes, "a message must fit its slot");
        if !self.sender.has_room() {
            self.advance_sends();
        }
        // On a lane that has closed, posting gives the error.
        (self.sender.has_room() || self.check_open().is_err()).then(|| self.sender.slot(&self.link))
    }

    fn prepare(&mut self, settings: Switches, offset: Option<usize>) {
        self.sender.prepare(settings, offset);
    }

    unsafe fn post(&mut self, header: &MessageHeader, payload: Option<&[u8]>) -> Result<(), ConnectionError> {
        self.link.copied_bytes += u64::from(header.length);
        // SAFETY: a slot is reserved, and it holds the payload.
        unsafe {
            if let Some(payload) = payload {
                self.sender.slot(&self.link).copy_from_nonoverlapping(payload.as_ptr(), payload.len());
            }
            self.send(header, None)
        }
    }

    fn borrows(&mut self, payload: *const [u8]) -> bool {
        self.registered(payload, false).is_some()
    }

    unsafe fn lend(&mut self, header: &MessageHeader, payload: *const [u8]) -> Result<(), ConnectionError> {
        let loan = self.registered(payload, false).expect("only what the connection borrows is lent");
        // SAFETY: a slot is reserved, and the caller keeps the payload until the send is no longer pending.
        unsafe { self.send(header, Some(loan)) }
    }

    fn unfinished_loans(&self) -> usize {
        self.sender.unfinished()
    }

    fn recall(&mut self) {
        self.link.verbs.close();
    }

    fn has_pending_sends(&self) -> bool {
        self.sender.unfinished() > 0
    }

    fn progress(&mut self) -> Result<bool, ConnectionError> {
        let has_moved = self.advance_sends();
        if self.has_pending_sends() { self.check_open().map(|()| has_moved) } else { Ok(has_moved) }
    }

    fn wait_descriptor(&mut self, _for_room: bool) -> WaitDescriptor {
        let (fd, is_armed) = self.link.verbs.arm();
        WaitDescriptor { fd, events: libc::POLLIN, is_reliable: is_armed && !self.sender.has_short_hold() }
    }
}

impl Drop for RdmaConnection {
    /// The last credits also tell a peer that its loans are over, in case their acknowledgements were lost.
    fn drop(&mut self) {
        let is_live = |this: &mut Self| {
            this.check();
            this.check_open().is_ok() && this.abort_state.check().is_ok()
        };
        if !is_live(self) {
            return;
        }
        let (pairs, start) = (0..usize::from(self.sender.usable_pairs), Instant::now());
        pairs.clone().for_each(|pair| self.link.send_credits(pair, true));
        while is_live(self)
            && !pairs.clone().all(|pair| self.link.verbs.is_idle(pair))
            && start.elapsed() < MAX_LINGER
        {
            std::thread::sleep(Duration::from_micros(50));
        }
    }
}
