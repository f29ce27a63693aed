//! One lane in shared memory, as a [`Connection`].

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::fence;

use ringtune_schedule::{MIN_STREAMED_MESSAGE, QUEUE_DEPTH};

use super::delivery::Deliveries;
use super::layout::{INLINE_BYTES, SHORT_BYTES, SideWord};
use super::mapped_queues::MappedQueues;
use super::segment::Segment;
use crate::kernels::cache::{self, LINE_BYTES};
use crate::shared::Arena;
use crate::traffic::Route;
use crate::transport::connection::{Connection, ConnectionError, WaitDescriptor};
use crate::transport::header::MessageHeader;
use crate::transport::queue::{CELLS, Direction, Queues};

/// How many cells ahead a receiver fetches headers, and a sender claims them.
const FETCH_AHEAD: u32 = 2;
const CLAIM_AHEAD: u32 = 4;
/// After this many messages without an answer, the sender is taken to run ahead.
const MIN_ONE_WAY_MESSAGES: u64 = 4;

/// A peer whose cache is far gets a shorter message sooner through memory than from this rank's cache.
const MIN_FAR_LOAN_BYTES: usize = 16 << 10;
/// In an exchange, a receiver fetches a payload this short along with its header. With a longer one, or if it has nothing
/// to send first, it would get in the writer's way.
const MAX_POLLED_BYTES: usize = 3 * LINE_BYTES;

/// Where a long payload is. It follows the header in the cell.
#[derive(Clone, Copy)]
#[repr(C)]
struct PayloadPlace {
    /// The sender's arena, or one of the two constants.
    arena: usize,
    offset: usize,
}

const IN_SLOT: usize = usize::MAX;
const DELIVERED: usize = usize::MAX - 1;
const _: () = assert!(size_of::<PayloadPlace>() <= INLINE_BYTES);

/// A message is in the peer's queue as soon as it is posted. A lent one is pending until the peer has released it.
pub(crate) struct ShmConnection {
    queues: Queues<MappedQueues>,
    deliveries: Deliveries,
    /// The count after the latest lent message, until that has been taken.
    lent_until: Option<u32>,
    /// Where the payload that [`Connection::borrows`] accepted is.
    loan: PayloadPlace,
    /// How far into its slot the next payload starts.
    slot_offset: usize,
    /// How many cache lines each outgoing cell's latest payload took.
    payload_lines: [u8; CELLS],
    taken_at_last_send: u64,
}

impl ShmConnection {
    pub(crate) fn new(segment: Arc<Segment>, lane: usize) -> Self {
        Self {
            queues: Queues::new(MappedQueues::new(segment, lane), 0),
            deliveries: Deliveries::default(),
            lent_until: None,
            slot_offset: 0,
            payload_lines: [0; CELLS],
            taken_at_last_send: 0,
            loan: PayloadPlace { arena: IN_SLOT, offset: 0 },
        }
    }

    #[inline]
    fn segment(&self) -> &Segment {
        &self.queues.memory.segment
    }

    /// # Safety
    /// A slot of the header's length must be reserved, and the payload must be at `place`.
    #[inline(always)]
    unsafe fn publish(&mut self, header: &MessageHeader, place: PayloadPlace) {
        // SAFETY: the cell is reserved, and a long payload leaves its inline part free.
        unsafe {
            if header.length as usize > SHORT_BYTES {
                self.queues
                    .memory
                    .inline(Direction::Out, self.queues.sent())
                    .cast::<PayloadPlace>()
                    .write(place);
            }
            self.queues.post(*header);
        }
        self.deliveries.sent += 1;
        self.segment().wake_peer();
        let length = header.length as usize;
        let lines =
            if (INLINE_BYTES + 1..=SHORT_BYTES).contains(&length) { length.div_ceil(LINE_BYTES) } else { 0 };
        self.payload_lines[self.queues.sent().wrapping_sub(1) as usize % CELLS] = lines as u8;
        self.taken_at_last_send = self.deliveries.taken;
        self.claim_coming_cell();
    }

    fn long_payload(
        &self,
        count: u32,
        expected: &MessageHeader,
        destination: Option<*mut u8>,
    ) -> Result<*mut u8, ConnectionError> {
        let (memory, length) = (&self.queues.memory, expected.length as usize);
        self.segment().read_trial();
        // SAFETY: the peer wrote it before the cell's number, and any bits are valid in it.
        let PayloadPlace { arena, offset } =
            unsafe { memory.inline(Direction::In, count).cast::<PayloadPlace>().read() };
        match arena {
            IN_SLOT => Ok(memory.payload(Direction::In, count, length).wrapping_add(offset % LINE_BYTES)),
            DELIVERED => destination.ok_or(ConnectionError::Mismatch(*expected)),
            _ => self.segment().in_peer_arena(arena, offset, length),
        }
    }

    /// Takes the cache lines of a coming cell back from the peer, which read them a turn ago. That saves a round trip
    /// between the cores when they are written. The peer polls the next cell, but is done with a later one.
    #[inline]
    fn claim_coming_cell(&self) {
        if let Some(count) = self.queues.known_room(CELLS - CLAIM_AHEAD as usize) {
            let count = count.wrapping_add(CLAIM_AHEAD);
            cache::claim(self.queues.memory.cell_header(Direction::Out, count).cast());
            let payload = self.queues.memory.payload(Direction::Out, count, SHORT_BYTES);
            let lines = 0..usize::from(self.payload_lines[count as usize % CELLS]);
            lines.for_each(|line| cache::claim(payload.wrapping_add(line * LINE_BYTES)));
        }
    }
}

impl Connection for ShmConnection {
    #[inline]
    fn route(&self) -> Route {
        Route::Shm
    }

    #[inline]
    unsafe fn receive(
        &mut self,
        expected: &MessageHeader,
        destination: Option<*mut u8>,
    ) -> Result<Option<*const u8>, ConnectionError> {
        if let length @ ..=MAX_POLLED_BYTES = expected.length as usize
            && length > INLINE_BYTES
            && !expected.is_one_way()
        {
            let payload = self.queues.memory.payload(Direction::In, self.queues.taken(), length);
            (0..length).step_by(LINE_BYTES).for_each(|line| cache::fetch(payload.wrapping_add(line)));
        }
        match self.queues.receive() {
            None => Ok(None),
            Some((_, header)) if header != *expected => Err(ConnectionError::Mismatch(header)),
            Some((count, _)) => {
                // Behind a sender that runs ahead, each cell would otherwise be a miss of its own. In an exchange, this
                // would take the cell from a sender that has yet to write it.
                if self.deliveries.taken - self.taken_at_last_send >= MIN_ONE_WAY_MESSAGES {
                    cache::fetch(
                        self.queues.memory.cell_header(Direction::In, count.wrapping_add(FETCH_AHEAD)).cast(),
                    );
                }
                Ok(Some(match expected.length as usize {
                    length @ ..=SHORT_BYTES => self.queues.memory.payload(Direction::In, count, length),
                    _ => self.long_payload(count, expected, destination)?,
                }))
            }
        }
    }

    /// The peer announces a recall before its caller can change anything, so data read before this was whole.
    #[inline]
    fn was_intact(&self) -> bool {
        fence(Acquire);
        self.segment().peers(SideWord::Recalled).load(Relaxed) == 0
    }

    #[inline]
    fn release(&mut self) {
        self.queues.release();
        self.deliveries.taken += 1;
        self.segment().wake_peer();
    }

    #[inline]
    fn reserve(&mut self, length: usize) -> Option<*mut u8> {
        assert!(length <= self.queues.memory.slot_bytes(), "a message must fit its slot");
        let count = self.queues.reserve(if length <= SHORT_BYTES { CELLS } else { QUEUE_DEPTH })?;
        Some(self.queues.memory.payload(Direction::Out, count, length))
    }

    /// A slot starts on a cache line, and has more than one to spare.
    #[inline]
    fn align_slot(&mut self, slot: *mut u8, like: *const u8) -> *mut u8 {
        self.slot_offset = like.addr() % LINE_BYTES;
        slot.wrapping_add(self.slot_offset)
    }

    #[inline]
    unsafe fn post(&mut self, header: &MessageHeader, payload: Option<&[u8]>) -> Result<(), ConnectionError> {
        if let Some(payload) = payload {
            let slot = self.reserve(payload.len()).expect("a slot is reserved");
            // SAFETY: the slot has room for the payload, and the peer does not read it yet.
            unsafe { slot.copy_from_nonoverlapping(payload.as_ptr(), payload.len()) };
        }
        let offset = std::mem::take(&mut self.slot_offset);
        // SAFETY: the caller has reserved a slot, which is filled.
        unsafe { self.publish(header, PayloadPlace { arena: IN_SLOT, offset }) };
        Ok(())
    }

    #[inline]
    fn borrows(&mut self, payload: *const [u8]) -> bool {
        let pays = || payload.len() >= MIN_FAR_LOAN_BYTES || !self.segment().streams();
        let shared = Arena::holding(payload).filter(|(arena, _)| pays() && self.segment().give(arena));
        shared.map(|(arena, offset)| self.loan = PayloadPlace { arena: arena.index, offset }).is_some()
    }

    unsafe fn lend(&mut self, header: &MessageHeader, _: *const [u8]) -> Result<(), ConnectionError> {
        // SAFETY: the caller has reserved a slot, and `borrows` has found the payload.
        unsafe { self.publish(header, self.loan) };
        self.lent_until = Some(self.queues.sent());
        Ok(())
    }

    unsafe fn invite(&mut self, call: &MessageHeader, output: *mut [u8], messages: usize) {
        self.deliveries.invite(&self.queues.memory, call, output, messages);
    }

    #[inline]
    fn begin_delivery(
        &mut self,
        header: &MessageHeader,
        offset: usize,
        may_spin: bool,
    ) -> Result<Option<*mut u8>, ConnectionError> {
        self.deliveries.begin(&self.queues.memory, header, offset, may_spin)
    }

    unsafe fn end_delivery(&mut self, header: &MessageHeader) -> Result<(), ConnectionError> {
        Deliveries::finish(&self.queues.memory);
        // SAFETY: the caller has reserved a slot, and has written the destination.
        unsafe { self.publish(header, PayloadPlace { arena: DELIVERED, offset: 0 }) };
        Ok(())
    }

    fn recall(&mut self) {
        self.deliveries.recall(&self.queues.memory);
    }

    /// Unless the setting decides, a message streams while trials show that to be faster.
    #[inline]
    fn streams(&mut self, length: usize, asked: Option<bool>) -> bool {
        length >= MIN_STREAMED_MESSAGE && asked.unwrap_or_else(|| self.segment().streams())
    }

    #[inline]
    fn has_pending_sends(&self) -> bool {
        self.lent_until.is_some()
    }

    fn progress(&mut self) -> Result<bool, ConnectionError> {
        let Self { queues, lent_until, .. } = self;
        Ok(lent_until.take_if(|until| queues.has_taken(*until)).is_some())
    }

    fn wait_descriptor(&mut self, _: bool) -> WaitDescriptor {
        self.segment().ask_for_wakeup()
    }

    /// What the peer sent before it left is still queued.
    fn is_closed(&self) -> bool {
        self.segment().is_peer_gone()
    }
}

#[cfg(test)]
mod tests;
