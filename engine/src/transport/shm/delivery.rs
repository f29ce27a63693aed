//! Lets a sender write messages straight into the receiver's output.
//!
//! As a call begins, the receiver posts a notice of where its output lies. The notice holds up to a count of messages,
//! and is rewritten only once those have all been taken. So a sender that has yet to reach that count can read it safely,
//! and one that has reached it ignores it.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU64, fence};
use std::time::{Duration, Instant};

use super::layout::SideWord;
use super::mapped_queues::MappedQueues;
use crate::shared::{Allocation, Arena, page_bytes};
use crate::transport::connection::ConnectionError;
use crate::transport::header::MessageHeader;
use crate::transport::queue::Direction;

/// How long a failed call waits for a peer to finish writing one message. A peer that takes longer is frozen.
const MAX_DELIVERY_TIME: Duration = Duration::from_millis(50);

/// It follows the count in the same cache line.
#[derive(Clone, Copy)]
#[repr(C)]
struct Notice {
    /// With a length of 0.
    call: MessageHeader,
    arena: usize,
    /// The output's offset in the arena.
    output: usize,
    /// The offsets in the arena that may be written.
    window: [usize; 2],
}

#[inline]
fn notice_at(memory: &MappedQueues, direction: Direction) -> (&AtomicU64, *mut Notice) {
    let start = memory.notice(direction);
    // SAFETY: the count is aligned, both ranks only ever access it atomically, and `memory` keeps it mapped.
    (unsafe { AtomicU64::from_ptr(start.cast()) }, start.wrapping_add(size_of::<u64>()).cast())
}

/// One lane's deliveries in both directions. Its counts do not wrap, so an old notice never holds again.
#[derive(Default)]
pub(super) struct Deliveries {
    pub(super) sent: u64,
    pub(super) taken: u64,
    /// The count in this rank's latest notice, and the pages that it opened.
    open: Option<(u64, &'static Arena, Range<usize>)>,
    /// The count in the peer's notice when a wait for a newer one last came to nothing.
    awaited_in_vain: u64,
}

impl Deliveries {
    /// Lets the peer write the next `messages` into `output`, if that is shared.
    pub(super) fn invite(
        &mut self,
        memory: &MappedQueues,
        call: &MessageHeader,
        output: *mut [u8],
        messages: usize,
    ) {
        let Some((arena, start)) = Arena::holding(output).filter(|(arena, _)| memory.segment.give(arena))
        else {
            return;
        };
        // Only whole pages can be taken back from a frozen peer, so those that hold anything else stay closed.
        let (page, end) = (page_bytes(), start + output.len());
        let is_last =
            || Allocation::find(output).is_some_and(|own| own.ends_at(output.addr() + output.len()));
        let last = if end % page == 0 || !is_last() { end - end % page } else { end.next_multiple_of(page) };
        let pages = start.next_multiple_of(page)..last;
        if pages.is_empty() {
            return;
        }
        let ((count, notice), until) = (notice_at(memory, Direction::In), self.taken + messages as u64);
        let window = [pages.start, pages.end];
        // SAFETY: it is aligned and mapped, and the peer has sent all that the last notice was for.
        unsafe { notice.write(Notice { call: *call, arena: arena.index, output: start, window }) };
        count.store(until, Release);
        self.open = Some((until, arena, pages));
    }

    /// Where the message with `header` may be written, which belongs at `offset` in the peer's output. [`Self::finish`]
    /// must follow any address.
    #[inline]
    pub(super) fn begin(
        &mut self,
        memory: &MappedQueues,
        header: &MessageHeader,
        offset: usize,
        may_spin: bool,
    ) -> Result<Option<*mut u8>, ConnectionError> {
        let ((count, notice), length) = (notice_at(memory, Direction::Out), header.length as usize);
        let until = count.load(Acquire);
        if until <= self.sent
            && !(may_spin && until != self.awaited_in_vain && self.await_notice(count, length))
        {
            return Ok(None);
        }
        // SAFETY: it is aligned and mapped, any bits are valid in it, and it stays until this message has been taken.
        let Notice { call, arena, output, window } = unsafe { notice.read() };
        let start = output.saturating_add(offset);
        if call != header.with_length(0) || start < window[0] || start.saturating_add(length) > window[1] {
            return Ok(None);
        }
        let segment = &memory.segment;
        let destination = segment.in_peer_arena(arena, start, length)?;
        // Either this sees the recall, or the peer's `recall` sees this.
        segment.own(SideWord::Delivering).store(1, SeqCst);
        if segment.peers(SideWord::Recalled).load(SeqCst) != 0 {
            Self::finish(memory);
            return Err(ConnectionError::Closed);
        }
        Ok(Some(destination))
    }

    /// A peer that has invited deliveries before is probably about to again. That is worth as long as a copy takes.
    fn await_notice(&mut self, count: &AtomicU64, length: usize) -> bool {
        let (start, patience) = (Instant::now(), Duration::from_nanos(1000 + length as u64 / 8));
        loop {
            let until = count.load(Acquire);
            if until > self.sent {
                return true;
            }
            if start.elapsed() > patience {
                self.awaited_in_vain = until;
                return false;
            }
            std::hint::spin_loop();
        }
    }

    #[inline]
    pub(super) fn finish(memory: &MappedQueues) {
        memory.segment.own(SideWord::Delivering).store(0, Release);
    }

    /// Returns once the peer can no longer change this rank's output, and will discard whatever it reads from now on.
    pub(super) fn recall(&mut self, memory: &MappedQueues) {
        let segment = &memory.segment;
        Self::finish(memory);
        segment.own(SideWord::Recalled).store(1, Relaxed);
        fence(SeqCst);
        let Some((_, arena, pages)) = self.open.take().filter(|(until, ..)| self.taken < *until) else {
            return;
        };
        let start = Instant::now();
        while segment.peers(SideWord::Delivering).load(Acquire) != 0 && !segment.is_peer_gone() {
            // SAFETY: the pages hold only the failed call's output, which has not been given back yet.
            if start.elapsed() > MAX_DELIVERY_TIME && unsafe { Allocation::detach(arena, pages.clone()) } {
                return;
            }
            std::thread::sleep(Duration::from_millis(1));
            segment.read_doorbell();
        }
    }
}
