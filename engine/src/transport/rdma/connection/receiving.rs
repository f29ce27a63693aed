//! The incoming direction of a lane.

use bytemuck::Zeroable;
use ringtune_schedule::QUEUE_DEPTH;

use crate::transport::connection::ConnectionError;
use crate::transport::header::MessageHeader;
use crate::transport::rdma::lane_link::{LaneLink, Notice};
use crate::transport::rdma::memory::{MemoryOwner, Registered};
use crate::transport::rdma::signal::{Signal, widen};
use crate::verbs::{Half, RemoteMemory, SLOTS, Write};

/// With fewer credits than this held back, the sender still has `QUEUE_DEPTH` slots.
const CREDIT_BATCH: u64 = (SLOTS - QUEUE_DEPTH + 1) as u64;

#[derive(Clone, Copy, Default)]
struct Arrival {
    /// The parts that have come, and that the message has.
    arrived: u8,
    parts: u8,
    is_direct: bool,
}

#[derive(Default)]
pub(super) struct Receiver {
    arrivals: [Arrival; SLOTS],
    /// The messages before this one need no further notice.
    noticed: u64,
    /// The next message's destination on a GPU, until the flush has been started.
    unflushed: Option<RemoteMemory>,
    /// Its length, if it has missed its destination.
    copied_bytes: u32,
}

impl Receiver {
    #[inline]
    pub(super) fn add_part(&mut self, link: &LaneLink, number: u8, parts: u8, is_direct: bool) {
        let arrival = &mut self.arrivals[widen(number, link.released) as usize % SLOTS];
        *arrival = Arrival { arrived: arrival.arrived + 1, parts, is_direct };
    }

    #[inline]
    pub(super) fn is_whole(&self, link: &LaneLink) -> bool {
        let Arrival { arrived, parts, .. } = self.arrivals[link.released as usize % SLOTS];
        arrived > 0 && arrived == parts
    }

    /// Says whether the next message has no notice, and counts it as having one from now on.
    #[inline]
    pub(super) fn lacks_notice(&mut self, link: &LaneLink) -> bool {
        let lacks = self.noticed <= link.released;
        self.noticed = self.noticed.max(link.released + 1);
        lacks
    }

    /// Tells the sender of `place`, for the next message or for that many of a call. Without one, they go to their slots.
    pub(super) fn send_notice(
        &mut self,
        link: &mut LaneLink,
        expected: &MessageHeader,
        place: Option<Registered>,
        messages: Option<usize>,
    ) {
        let (first, layout) = (link.released, link.verbs.layout);
        self.noticed = first + messages.unwrap_or(1) as u64;
        let mut notice = Notice {
            expected: *expected,
            first,
            end: self.noticed,
            is_for_call: messages.is_some().into(),
            ..Zeroable::zeroed()
        };
        if let Some(Registered { address, bytes, keys, owner }) = place {
            (notice.address, notice.bytes, notice.key) = (address, bytes, keys.remote);
            self.unflushed = (owner == MemoryOwner::Gpu && bytes > 0)
                .then_some(RemoteMemory { address, key: keys.remote });
        }
        let offset = layout.notice(Half::Outgoing, first);
        let write = Write {
            immediate: Signal::Notice { number: first as u8, released: link.report() }.encode(),
            from: &[link.verbs.segment(offset, size_of::<Notice>())],
            to: link.verbs.remote(layout.notice(Half::Incoming, first)),
            is_inline: true,
            is_awaited: false,
        };
        // SAFETY: the place is aligned and this link's own, and the peer has read the notice that was there.
        unsafe {
            link.verbs.at(offset).cast::<Notice>().write(notice);
            link.verbs.write(0, write);
        }
    }

    /// Where the next message lies, which must be whole. There is nothing while it is being flushed.
    #[inline]
    pub(super) fn payload(
        &mut self,
        link: &mut LaneLink,
        expected: &MessageHeader,
        destination: Option<*mut u8>,
    ) -> Result<Option<*const u8>, ConnectionError> {
        if self.arrivals[link.released as usize % SLOTS].is_direct {
            // The sender has compared the headers.
            if let Some(memory) = self.unflushed.take() {
                link.verbs.start_flush(memory);
            }
            if link.verbs.is_flushing() {
                link.verbs.poll_sends();
            }
            return Ok(destination.filter(|_| !link.verbs.is_flushing()).map(<*mut u8>::cast_const));
        }
        let payload = link.verbs.at(link.verbs.layout.payload(Half::Incoming, link.released));
        // SAFETY: the header lies before the payload, and the peer leaves both alone until they are released.
        let header = unsafe { payload.cast::<MessageHeader>().sub(1).read() };
        if header != *expected {
            return Err(ConnectionError::Mismatch(header));
        }
        self.copied_bytes = destination.map_or(0, |_| header.length);
        Ok(Some(payload))
    }

    #[inline]
    pub(super) fn release(&mut self, link: &mut LaneLink) {
        self.arrivals[link.released as usize % SLOTS] = Arrival::default();
        self.unflushed = None;
        link.copied_bytes += u64::from(std::mem::take(&mut self.copied_bytes));
        link.released += 1;
        if link.released - link.reported >= CREDIT_BATCH {
            link.send_credits(0, false);
        }
    }
}
