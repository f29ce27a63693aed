//! Pairs tagged messages with their receives, over the engine's ordered Send and Recv.
//!
//! A message is an envelope with its tag and length, and then its payload. A short payload is inside the envelope.
//! A peer's envelopes are read only while some receive could take one, so a message is buffered only if it is in the
//! way of a later one. A long message's send ends only with the receipt that its receive sends back. Without that, a
//! receive that stays posted for another tag would let a fast sender fill the receiver's memory.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytemuck::{Pod, Zeroable};
use ringtune_core::{Collective, DataType, Size};
use ringtune_telemetry::Tracking;

use super::requests::{Peer, Request, Requests};
use crate::call::{Extent, GroupOp};
use crate::communicator_core::CommunicatorCore;
use crate::executor::{Advance, Need};
use crate::lane::{LaneId, first_lane};
use crate::pages::Pages;
use crate::pending_ops::PendingOps;
use crate::transport::{Connection, ConnectionError, Connections, MessageHeader};
use crate::waiter::PendingCalls;
use crate::{Error, ErrorKind};

const MAX_INLINE_BYTES: usize = 256;
const MAX_BYTES_WITHOUT_RECEIPT: usize = 64 << 10;
/// The most memory that messages without a receipt may take while they wait for their receives.
const MAX_EARLY_BYTES: usize = 512 << 20;
/// A receipt is a message with this tag. Its payload is the number of the send.
pub(super) const RECEIPT_TAG: i64 = i64::MIN;
/// How often a receive from any rank asks whether a rank that has never connected is still there.
const PROBE_EVERY: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Envelope {
    tag: i64,
    bytes: usize,
    /// That of the sender's request.
    number: u64,
    inline: [u8; MAX_INLINE_BYTES],
}

/// A message that has arrived before its receive.
struct EarlyMessage {
    sender: u32,
    tag: i64,
    number: u64,
    payload: Vec<u8>,
}

impl EarlyMessage {
    /// What it counts towards [`MAX_EARLY_BYTES`].
    fn cost(&self) -> usize {
        if needs_receipt(self.payload.len()) { 0 } else { size_of::<Self>() + self.payload.len() }
    }
}

/// What a group of the engine's calls is for. It owns any memory that is not the caller's.
enum Transfer {
    Send { request: Arc<Request>, _envelope: Vec<u8> },
    Envelope { sender: u32, envelope: Vec<u8> },
    Payload { sender: u32, request: Arc<Request> },
    Early(EarlyMessage),
}

/// The state of a mailbox's messages. Messages from one rank with one tag keep their order, and each goes to the
/// oldest receive that accepts it.
#[derive(Default)]
pub(super) struct Matcher {
    ops: PendingOps<Transfer>,
    /// The receives that have no message yet.
    posted: VecDeque<Arc<Request>>,
    early: VecDeque<EarlyMessage>,
    early_bytes: usize,
    /// The sends that have no receipt yet, by number. Each is here once its payload has left.
    unconfirmed: BTreeMap<u64, Option<Arc<Request>>>,
    /// The peers whose next envelope or payload is being received.
    busy: BTreeSet<u32>,
    /// The peers that have left, which a receive from any rank does not wait for.
    gone: BTreeSet<u32>,
    probed: Option<Instant>,
}

/// A [`Matcher`] with all that it needs to advance.
pub(super) struct Matching<'a> {
    pub(super) matcher: &'a mut Matcher,
    pub(super) requests: &'a Requests,
    pub(super) core: &'a mut CommunicatorCore,
    pub(super) scratch: &'a Pages,
}

fn lane_to(peer: u32) -> LaneId {
    LaneId { peer, lane: first_lane(Collective::SendRecv) }
}

fn needs_receipt(bytes: usize) -> bool {
    bytes > MAX_BYTES_WITHOUT_RECEIPT
}

fn extent(bytes: &mut Vec<u8>) -> Extent {
    (bytes.as_mut_ptr(), bytes.len())
}

impl Matching<'_> {
    /// Does what can be done without waiting, and says whether anything moved.
    pub(super) fn advance(&mut self, connections: &mut Connections) -> Result<bool, Error> {
        let mut has_moved = false;
        while let Some(request) = self.requests.take() {
            self.accept(request)?;
            has_moved = true;
        }
        self.listen(connections)?;
        has_moved |= self.matcher.ops.advance(connections)? == Advance::Moved;
        for transfer in Vec::from_iter(self.matcher.ops.take_finished()) {
            self.follow(transfer)?;
            has_moved = true;
        }
        Ok(has_moved)
    }

    pub(super) fn needs(&self) -> impl Iterator<Item = (LaneId, Need)> {
        let any = self.idle_peers().filter(|peer| !self.matcher.gone.contains(peer));
        self.matcher.ops.needs().chain(any.map(|peer| (lane_to(peer), Need::MessageFrom(peer))))
    }

    /// The peers that only a receive from any rank waits for.
    fn idle_peers(&self) -> impl Iterator<Item = u32> {
        let takes_any = self.matcher.posted.iter().any(|request| request.peer == Peer::FromAny);
        let ranks = if takes_any { self.core.roster.ranks() } else { 0 };
        (0..ranks).filter(|peer| *peer != self.core.rank && !self.matcher.busy.contains(peer))
    }

    fn start(&mut self, operations: Vec<GroupOp>, transfer: Transfer) -> Result<(), Error> {
        // SAFETY: the transfer keeps all the memory alive, and a mailbox's communicator makes no other calls.
        unsafe { self.matcher.ops.submit(self.core, self.scratch, operations, Tracking::Finishes, transfer) }
    }

    fn start_receiving(&mut self, sender: u32, memory: Extent, transfer: Transfer) -> Result<(), Error> {
        self.matcher.busy.insert(sender);
        self.start(vec![GroupOp::Recv(DataType::U8, memory, sender)], transfer)
    }

    fn accept(&mut self, request: Arc<Request>) -> Result<(), Error> {
        let Peer::To(receiver) = request.peer else {
            let early = &mut self.matcher.early;
            let found = early.iter().position(|message| request.accepts(message.sender, message.tag));
            if let Some(message) = found.and_then(|index| early.remove(index)) {
                self.matcher.early_bytes -= message.cost();
                return self.deliver(&request, &message);
            }
            self.matcher.posted.push_back(request);
            return Ok(());
        };
        let (start, bytes) = request.memory;
        let mut envelope = Envelope { tag: request.tag, bytes, number: request.number, ..Envelope::zeroed() };
        if needs_receipt(bytes) {
            self.matcher.unconfirmed.insert(request.number, None);
        }
        let is_inline = bytes <= MAX_INLINE_BYTES;
        if is_inline {
            // SAFETY: the request's maker vouches for its memory, and the envelope has room.
            unsafe { start.copy_to_nonoverlapping(envelope.inline.as_mut_ptr(), bytes) };
        }
        let mut envelope = bytemuck::bytes_of(&envelope).to_vec();
        let parts = [extent(&mut envelope)].into_iter().chain((!is_inline).then_some(request.memory));
        let operations = parts.map(|part| GroupOp::Send(DataType::U8, part, receiver)).collect();
        self.start(operations, Transfer::Send { request, _envelope: envelope })
    }

    /// Starts reading an envelope from each peer that a receive names, or that owes a receipt. From the others, it
    /// reads one only once that has arrived, since a Recv cannot be taken back.
    fn listen(&mut self, connections: &mut Connections) -> Result<(), Error> {
        let Matcher { posted, busy, unconfirmed, .. } = &*self.matcher;
        let waiting = posted.iter().chain(unconfirmed.values().flatten());
        let mut senders = BTreeSet::from_iter(waiting.filter_map(|request| match request.peer {
            Peer::From(peer) | Peer::To(peer) if !busy.contains(&peer) => Some(peer),
            _ => None,
        }));
        let mut may_probe = self.matcher.probed.get_or_insert_with(Instant::now).elapsed() >= PROBE_EVERY;
        for peer in Vec::from_iter(self.idle_peers()) {
            if !senders.contains(&peer) && self.has_message(peer, &mut may_probe, connections)? {
                senders.insert(peer);
            }
        }
        senders.into_iter().try_for_each(|sender| {
            let mut envelope = vec![0; size_of::<Envelope>()];
            self.start_receiving(sender, extent(&mut envelope), Transfer::Envelope { sender, envelope })
        })
    }

    /// Whether anything from `peer` has arrived. A peer that has left is an error only if it was the last one.
    fn has_message(
        &mut self,
        peer: u32,
        may_probe: &mut bool,
        connections: &mut Connections,
    ) -> Result<bool, Error> {
        let Matcher { gone, probed, .. } = self.matcher;
        let is_last = !gone.contains(&peer) && gone.len() + 2 == self.core.roster.ranks() as usize;
        let dials = peer > self.core.rank;
        if connections.existing(lane_to(peer)).is_none() && !is_last {
            if !gone.contains(&peer) && (dials || *may_probe) {
                if connections.control.has_left(peer) {
                    gone.insert(peer);
                } else if !dials {
                    // The waiter checks only on the first peer that is awaited.
                    (*may_probe, *probed) = (false, None);
                }
            }
            if dials && gone.contains(&peer) {
                return Ok(false);
            }
        }
        let Some(connection) = connections.open(lane_to(peer))? else { return Ok(false) };
        // SAFETY: there is no destination. No message has this header, so each stays in its queue.
        let is_closed = match unsafe { connection.receive(&MessageHeader::zeroed(), None) } {
            Ok(Some(_)) | Err(ConnectionError::Mismatch(_)) => return Ok(true),
            Ok(None) => connection.is_closed(),
            Err(ConnectionError::Closed) => true,
            Err(ConnectionError::Failed(error)) => return Err(error),
        };
        match (is_closed, is_last) {
            (true, true) => return Err(connections.control.explain_loss(peer)),
            (true, false) => _ = gone.insert(peer),
            (false, _) => {}
        }
        Ok(false)
    }

    fn follow(&mut self, transfer: Transfer) -> Result<(), Error> {
        match transfer {
            Transfer::Send { request, .. } => match self.matcher.unconfirmed.get_mut(&request.number) {
                Some(place) => *place = Some(request),
                None => self.requests.complete(&request),
            },
            Transfer::Payload { sender, request } => {
                self.matcher.busy.remove(&sender);
                self.requests.complete(&request);
            }
            Transfer::Early(message) => self.arrive(message)?,
            Transfer::Envelope { sender, envelope } => {
                let Envelope { tag, bytes, number, inline } = bytemuck::pod_read_unaligned(&envelope);
                if let Some(payload) = inline.get(..bytes) {
                    self.arrive(EarlyMessage { sender, tag, number, payload: payload.to_vec() })?;
                } else if let Some(request) = self.take_receive(sender, tag) {
                    let memory = self.claim(&request, sender, number, bytes)?;
                    self.start_receiving(sender, memory, Transfer::Payload { sender, request })?;
                } else {
                    let mut payload = vec![0; bytes];
                    let memory = extent(&mut payload);
                    self.start_receiving(
                        sender,
                        memory,
                        Transfer::Early(EarlyMessage { sender, tag, number, payload }),
                    )?;
                }
            }
        }
        Ok(())
    }

    fn take_receive(&mut self, sender: u32, tag: i64) -> Option<Arc<Request>> {
        let posted = &mut self.matcher.posted;
        posted.remove(posted.iter().position(|request| request.accepts(sender, tag))?)
    }

    /// Gives a whole message to its receive, or keeps it for that.
    fn arrive(&mut self, message: EarlyMessage) -> Result<(), Error> {
        self.matcher.busy.remove(&message.sender);
        if message.tag == RECEIPT_TAG {
            let send = self.matcher.unconfirmed.remove(&bytemuck::pod_read_unaligned(&message.payload));
            send.flatten().inspect(|send| self.requests.complete(send));
            return Ok(());
        }
        match self.take_receive(message.sender, message.tag) {
            Some(request) => self.deliver(&request, &message),
            None => self.keep(message),
        }
    }

    fn keep(&mut self, message: EarlyMessage) -> Result<(), Error> {
        self.matcher.early_bytes += message.cost();
        if self.matcher.early_bytes > MAX_EARLY_BYTES {
            let (global, limit) = (&self.core.roster.global, Size(MAX_EARLY_BYTES as u64));
            let ([theirs, ours], tag) =
                ([message.sender, self.core.rank].map(|rank| global.of(rank)), message.tag);
            let problem = format!(
                "rank {ours} holds more than {limit} of short messages that it has not received; the latest is from \
                 rank {theirs}, with tag {tag}"
            );
            return Err(global.blame(self.core.rank, ErrorKind::Mismatch, problem));
        }
        self.matcher.early.push_back(message);
        Ok(())
    }

    fn deliver(&self, request: &Request, message: &EarlyMessage) -> Result<(), Error> {
        let EarlyMessage { sender, number, payload, .. } = message;
        let (start, bytes) = self.claim(request, *sender, *number, payload.len())?;
        // SAFETY: the request's maker vouches for its memory, which has room.
        unsafe { start.copy_from_nonoverlapping(payload.as_ptr(), bytes) };
        self.requests.complete(request);
        Ok(())
    }

    /// Matches a receive with a message, and returns the part of its memory that the message fills.
    fn claim(&self, request: &Request, sender: u32, number: u64, bytes: usize) -> Result<Extent, Error> {
        let ((start, room), global) = (request.memory, &self.core.roster.global);
        if bytes > room {
            let ([theirs, ours], tag) = ([sender, self.core.rank].map(|rank| global.of(rank)), request.tag);
            let message = format!(
                "the ranks disagree: rank {theirs} sent {bytes} bytes with tag {tag}, but rank {ours} has room for {room}"
            );
            return Err(global.blame(sender, ErrorKind::Mismatch, message));
        }
        request.sender.get_or_init(|| sender);
        if needs_receipt(bytes) {
            let mut receipt = number.to_ne_bytes().to_vec();
            self.requests.add(Peer::To(sender), RECEIPT_TAG, extent(&mut receipt), Box::new(receipt));
            // The caller may stop advancing as soon as its receive has ended.
            self.requests.changed.notify_one();
        }
        Ok((start, bytes))
    }
}
