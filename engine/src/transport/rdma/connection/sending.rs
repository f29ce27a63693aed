//! The outgoing direction of a lane.

use std::time::{Duration, Instant};

use bytemuck::Zeroable;
use ringtune_core::{DEFAULT_INLINE_BYTES, MAX_QUEUE_PAIRS, MIN_QUEUE_PAIR_BYTES, Switches};
use ringtune_schedule::QUEUE_DEPTH;

use crate::transport::header::MessageHeader;
use crate::transport::rdma::lane_link::{LaneLink, Notice};
use crate::transport::rdma::memory::{MemoryOwner, Registered};
use crate::transport::rdma::signal::{Signal, widen};
use crate::verbs::{Half, RemoteMemory, SLOTS, Segment, Write};

/// After this long without a notice, a message goes to the slot. A peer that expects a short message sends none, and
/// must still find the mismatch.
const MAX_HOLD: Duration = Duration::from_secs(1);
/// A Send that fits the queue must not depend on its Recv, so it waits only for one that is about to begin.
const MAX_SEND_HOLD: Duration = Duration::from_millis(2);

/// Whether a message waits for its notice.
#[derive(Clone, Copy, Default)]
enum Hold {
    #[default]
    Never,
    Until(Instant),
    /// The peer's processor may be unable to copy it from a slot.
    Always,
}

#[derive(Clone, Copy, Default)]
struct OutgoingMessage {
    loan: Option<Registered>,
    /// Its place in the peer's output.
    offset: Option<usize>,
    hold: Hold,
    parts: usize,
    is_inline: bool,
    /// For a loan, its place among each pair's requests.
    places: [u64; MAX_QUEUE_PAIRS as usize],
}

/// A message is *posted*, then *written*, and has *ended* once the adapter no longer needs its caller's memory. Its slot
/// is free once it is *credited*. Each of these counts the messages that have got so far.
pub(super) struct Sender {
    posted: u64,
    written: u64,
    ended: u64,
    credited: u64,
    messages: [OutgoingMessage; SLOTS],
    /// The latest one. A receiver sends the next only when it has all messages of this.
    notice: Notice,
    max_hold: Duration,
    /// The queue pairs that both ends have connected.
    pub(super) usable_pairs: u8,
    /// These two are for the next message.
    settings: Switches,
    offset: Option<usize>,
}

impl Sender {
    pub(super) fn new(is_for_collectives: bool) -> Self {
        Self {
            posted: 0,
            written: 0,
            ended: 0,
            credited: 0,
            messages: Default::default(),
            notice: Notice::zeroed(),
            max_hold: if is_for_collectives { MAX_HOLD } else { MAX_SEND_HOLD },
            usable_pairs: 1,
            settings: Switches::NONE,
            offset: None,
        }
    }

    pub(super) fn posted(&self) -> u64 {
        self.posted
    }

    #[inline]
    pub(super) fn unfinished(&self) -> usize {
        (self.posted - self.ended) as usize
    }

    #[inline]
    pub(super) fn has_room(&self) -> bool {
        self.posted - self.credited < SLOTS as u64 && self.unfinished() < QUEUE_DEPTH
    }

    #[inline]
    pub(super) fn slot(&self, link: &LaneLink) -> *mut u8 {
        link.verbs.at(link.verbs.layout.payload(Half::Outgoing, self.posted))
    }

    #[inline]
    pub(super) fn prepare(&mut self, settings: Switches, offset: Option<usize>) {
        (self.settings, self.offset) = (settings, offset);
    }

    #[inline]
    pub(super) fn take_credits(&mut self, released: u8) {
        self.credited = widen(released, self.credited);
    }

    pub(super) fn take_notice(&mut self, link: &LaneLink, number: u8) {
        let offset = link.verbs.layout.notice(Half::Incoming, widen(number, self.credited));
        // SAFETY: it is aligned and has arrived, and any bits are a valid notice.
        self.notice = unsafe { link.verbs.at(offset).cast::<Notice>().read() };
    }

    /// Whether a message will soon stop waiting for its notice, which no completion would tell a sleeping rank.
    pub(super) fn has_short_hold(&self) -> bool {
        self.written < self.posted && self.max_hold == MAX_SEND_HOLD
    }

    /// Posts the next message, and writes it unless it has to wait.
    ///
    /// # Safety
    /// There must be room. A loan must hold the header's length, and stay valid until the message has ended.
    #[inline]
    pub(super) unsafe fn add(
        &mut self,
        link: &mut LaneLink,
        header: &MessageHeader,
        loan: Option<Registered>,
    ) {
        let (length, owner, offset) =
            (header.length as usize, loan.map(|loan| loan.owner), self.offset.take());
        let parts =
            usize::from(self.settings.queue_pairs.unwrap_or(1)).min(length / MIN_QUEUE_PAIR_BYTES).max(1);
        // Further pairs are made when a setting first asks for them. Until the peer has answered, fewer are used.
        while link.verbs.pairs() < parts && link.verbs.add_pair() {
            link.announce_pair(link.verbs.pairs() as u8 - 1, false);
        }
        let hold = match owner {
            Some(MemoryOwner::PinnedStaging | MemoryOwner::Gpu) => Hold::Always,
            Some(MemoryOwner::Call) if offset.is_some() => Hold::Until(Instant::now() + self.max_hold),
            _ => Hold::Never,
        };
        let is_inline = owner != Some(MemoryOwner::Gpu)
            && length <= self.settings.inline_bytes.unwrap_or(DEFAULT_INLINE_BYTES).into();
        self.messages[self.posted as usize % SLOTS] =
            OutgoingMessage { loan, offset, hold, parts, is_inline, places: [0; _] };
        // SAFETY: the room for the header is aligned, and its slot is free.
        unsafe { self.slot(link).cast::<MessageHeader>().sub(1).write(*header) };
        self.posted += 1;
        self.advance(link, false);
    }

    /// Writes the messages that can go, and ends those that have gone. Says whether there were any.
    #[inline]
    pub(super) fn advance(&mut self, link: &mut LaneLink, is_peer_gone: bool) -> bool {
        let before = self.written + self.ended;
        while self.written < self.posted && link.verbs.failure.is_none() && self.may_write() {
            self.write(link);
        }
        while self.ended < self.written {
            let OutgoingMessage { loan, places, .. } = self.messages[self.ended as usize % SLOTS];
            if loan.is_some() {
                link.verbs.poll_sends();
                // A credit is not enough while the peer is there: a lost acknowledgement makes the adapter read again.
                let has_completed =
                    (0..).zip(places).all(|(pair, place)| link.verbs.has_completed(pair, place));
                if !(has_completed || is_peer_gone && self.ended < self.credited) {
                    break;
                }
            }
            self.ended += 1;
        }
        self.written + self.ended > before
    }

    #[inline]
    fn may_write(&self) -> bool {
        match self.messages[self.written as usize % SLOTS].hold {
            Hold::Never => true,
            _ if self.notice.covers(self.written) => true,
            Hold::Until(end) => Instant::now() > end,
            Hold::Always => false,
        }
    }

    /// Writes the next message, in a part for each queue pair.
    #[inline]
    fn write(&mut self, link: &mut LaneLink) {
        let (number, layout) = (self.written, link.verbs.layout);
        let (message, slot) =
            (&mut self.messages[number as usize % SLOTS], layout.payload(Half::Outgoing, number));
        // SAFETY: `add` wrote the header there.
        let header = unsafe { link.verbs.at(slot).cast::<MessageHeader>().sub(1).read() };
        let direct = self.notice.destination(number, &header, message.offset);
        let target = direct.unwrap_or_else(|| link.verbs.remote(layout.payload(Half::Incoming, number)));
        let lent = |loan: Registered| Segment { address: loan.address, length: 0, key: loan.keys.local };
        let source = message.loan.map_or(link.verbs.segment(slot, 0), lent);
        let (length, parts) = (header.length as usize, message.parts.min(self.usable_pairs.into()));
        let part_bytes = if parts == 1 { length } else { length.div_ceil(parts).next_multiple_of(256) };
        let signal = Signal::Data {
            number: number as u8,
            released: link.report(),
            parts: parts as u8,
            is_direct: direct.is_some(),
        };
        for pair in 0..parts {
            let offset = pair * part_bytes;
            let data = Segment {
                address: source.address + offset as u64,
                length: part_bytes.min(length - offset) as u32,
                ..source
            };
            // In a slot, the first part brings the header.
            let prefix = if pair == 0 && direct.is_none() { MessageHeader::BYTES } else { 0 };
            let mut segments = [link.verbs.segment(slot - prefix, prefix), data];
            if message.loan.is_none() && pair == 0 {
                segments[0].length += std::mem::take(&mut segments[1].length);
            }
            // To some adapters, a segment of no length means 2 GiB.
            let [first, last] = segments.map(|segment| usize::from(segment.length > 0));
            let write = Write {
                from: &segments[1 - first..1 + last],
                to: RemoteMemory { address: target.address + offset as u64 - prefix as u64, ..target },
                immediate: signal.encode(),
                is_inline: message.is_inline,
                is_awaited: message.loan.is_some(),
            };
            // SAFETY: what goes inline is in the slot, or is a loan of host memory that has not ended.
            message.places[pair] = unsafe { link.verbs.write(pair, write) };
        }
        self.written += 1;
    }
}
