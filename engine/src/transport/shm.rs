//! Lock-free queues in memory that two ranks share.
//!
//! The memory is an anonymous file, passed over a Unix socket. It has no name, so it outlives
//! neither rank, and it does not count against `/dev/shm`. The socket stays open to wake a
//! sleeping peer, and closes when the peer dies.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, fence};

use ringtune_schedule::QUEUE_DEPTH;
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, recv, send};
use socket2::Socket;

use super::{Fault, LANES, Stamp, lane_slot_bytes};
use crate::Error;
use crate::pages::{Pages, check_sealed_file, create_sealed_file};

/// Processors fetch cache lines in pairs, so what two ranks write is kept this far apart.
const APART: usize = 128;
/// A payload this short shares the header's cache line, and arrives with it.
const INLINE_BYTES: usize = 64 - size_of::<Header>();

#[repr(C)]
struct Header {
    /// The message's number, from 1. Writing it publishes the slot.
    number: AtomicU32,
    /// How many messages the sender has taken from the opposite queue. In a steady exchange this
    /// saves fetching the queue's own counter.
    taken: u32,
    stamp: Stamp,
}

const fn slot_stride(lane: usize) -> usize {
    lane_slot_bytes(lane) + APART
}

/// A queue is the count of messages taken, then the slots.
const fn queue_bytes(lane: usize) -> usize {
    APART + QUEUE_DEPTH * slot_stride(lane)
}

/// A segment is each side's sleep flag, then each lane's two queues.
fn lane_offset(lane: usize) -> usize {
    2 * APART + (0..lane).map(|earlier| 2 * queue_bytes(earlier)).sum::<usize>()
}

/// All lanes between two ranks.
pub(crate) struct Segment {
    pages: Pages,
    doorbell: Socket,
    /// 0 for the rank that made the segment, 1 for the other.
    side: usize,
    peer_gone: AtomicBool,
}

impl Segment {
    pub(crate) fn create_file() -> Result<OwnedFd, Error> {
        create_sealed_file(lane_offset(LANES))
    }

    pub(crate) fn map(file: &OwnedFd, doorbell: Socket, made_here: bool) -> Result<Arc<Self>, Error> {
        let length = lane_offset(LANES);
        check_sealed_file(file, length)?;
        let pages = Pages::shared(file.as_fd(), length)?;
        Ok(Arc::new(Self { pages, doorbell, side: usize::from(!made_here), peer_gone: false.into() }))
    }

    #[inline]
    fn word(&self, offset: usize) -> &AtomicU32 {
        // SAFETY: callers pass the aligned offset of a flag or counter, which both ranks only ever
        // access atomically, and the mapping lives as long as `self`.
        unsafe { AtomicU32::from_ptr(self.pages.at(offset).cast()) }
    }

    /// Wakes the peer if it sleeps. With the fence in `ask_for_wakeup`, either the peer sees what
    /// was just written, or this sees its flag.
    #[inline]
    fn wake_peer(&self) {
        fence(SeqCst);
        let asleep = self.word((1 - self.side) * APART);
        if asleep.load(Relaxed) != 0 && asleep.swap(0, Relaxed) != 0 {
            // A full socket has woken the peer already, and a closed one is noticed when waiting.
            let _ = send(&self.doorbell, &[0], SendFlags::NOSIGNAL | SendFlags::DONTWAIT);
        }
    }

    /// Asks the peer to ring at its next change. The caller must look at the queues once more
    /// before it sleeps.
    pub(crate) fn ask_for_wakeup(&self) -> BorrowedFd<'_> {
        match recv(&self.doorbell, &mut [0; 256], RecvFlags::DONTWAIT) {
            Ok((1.., _)) | Err(Errno::AGAIN | Errno::INTR) => {}
            _ => self.peer_gone.store(true, Relaxed),
        }
        self.word(self.side * APART).store(1, Relaxed);
        fence(SeqCst);
        self.doorbell.as_fd()
    }

    /// Whether the socket has been seen closed. What the peer sent before that is still queued.
    pub(crate) fn peer_is_gone(&self) -> bool {
        self.peer_gone.load(Relaxed)
    }
}

/// One queue in each direction. Counters wrap, and only their differences matter.
pub(crate) struct ShmLane {
    pub(crate) segment: Arc<Segment>,
    outgoing: usize,
    incoming: usize,
    stride: usize,
    sent: u32,
    /// How many of the sent messages the peer is known to have taken.
    acknowledged: u32,
    taken: u32,
}

impl ShmLane {
    pub(crate) fn new(segment: Arc<Segment>, lane: usize) -> Self {
        let queue = |side: usize| lane_offset(lane) + side * queue_bytes(lane);
        Self {
            outgoing: queue(segment.side),
            incoming: queue(1 - segment.side),
            stride: slot_stride(lane),
            segment,
            sent: 0,
            acknowledged: 0,
            taken: 0,
        }
    }

    #[inline]
    fn slot(&self, queue: usize, count: u32) -> *mut Header {
        self.segment.pages.at(queue + APART + count as usize % QUEUE_DEPTH * self.stride).cast()
    }

    #[inline]
    fn payload(slot: *mut Header, length: usize) -> *mut u8 {
        slot.cast::<u8>().wrapping_add(if length <= INLINE_BYTES { size_of::<Header>() } else { 64 })
    }

    #[inline]
    pub(crate) fn receive(&mut self, expected: &Stamp) -> Result<Option<*const u8>, Fault> {
        let slot = self.slot(self.incoming, self.taken);
        // SAFETY: the slot is aligned and inside the mapping. Once its number is seen, the peer has
        // written the rest, and leaves it alone until `release`.
        let (taken, stamp) = unsafe {
            if (*slot).number.load(Acquire) != self.taken.wrapping_add(1) {
                return Ok(None);
            }
            ((*slot).taken, (*slot).stamp)
        };
        if stamp != *expected {
            return Err(Fault::Mismatch(stamp));
        }
        // The queue's own counter may have told of more already.
        if self.sent.wrapping_sub(taken) < self.sent.wrapping_sub(self.acknowledged) {
            self.acknowledged = taken;
        }
        Ok(Some(Self::payload(slot, stamp.length as usize)))
    }

    #[inline]
    pub(crate) fn release(&mut self) {
        self.taken = self.taken.wrapping_add(1);
        self.segment.word(self.incoming).store(self.taken, Release);
        self.segment.wake_peer();
    }

    #[inline]
    pub(crate) fn reserve(&mut self, length: usize) -> Option<*mut u8> {
        assert!(length <= self.stride - APART, "a message must fit its slot");
        let is_full = |lane: &Self| lane.sent.wrapping_sub(lane.acknowledged) as usize >= QUEUE_DEPTH;
        if is_full(self) {
            self.acknowledged = self.segment.word(self.outgoing).load(Acquire);
        }
        (!is_full(self)).then(|| Self::payload(self.slot(self.outgoing, self.sent), length))
    }

    #[inline]
    pub(crate) fn post(&mut self, stamp: &Stamp) {
        let slot = self.slot(self.outgoing, self.sent);
        self.sent = self.sent.wrapping_add(1);
        // SAFETY: `reserve` saw that the peer is done with this slot, and the peer reads only the
        // atomic number until that changes.
        unsafe {
            (*slot).taken = self.taken;
            (*slot).stamp = *stamp;
            (*slot).number.store(self.sent, Release);
        }
        self.segment.wake_peer();
    }
}

#[cfg(test)]
mod tests {
    use ringtune_model::{Algorithm, Collective, DataType, Setting, Size};

    use super::*;
    use crate::Call;

    #[test]
    fn a_queue_holds_its_depth_and_keeps_order_while_counters_wrap() {
        let file = Segment::create_file().unwrap();
        let (near, far) = std::os::unix::net::UnixStream::pair().unwrap();
        let start = u32::MAX - 9;
        let [mut sender, mut receiver] = [(near, true), (far, false)].map(|(socket, made_here)| {
            let lane = ShmLane::new(Segment::map(&file, OwnedFd::from(socket).into(), made_here).unwrap(), 3);
            lane.segment.word(lane.incoming).store(start, Relaxed);
            ShmLane { sent: start, acknowledged: start, taken: start, ..lane }
        });
        let setting = Setting {
            algorithm: Algorithm::Ring,
            protocol: crate::Protocol::Simple,
            channels: 1,
            chunk_bytes: Some(Size(1)),
        };
        let stamp = Stamp::new(1, Call::new(Collective::AllReduce, DataType::U8), 1, setting).with_length(1);

        for batch in (0..40).collect::<Vec<u8>>().chunks(QUEUE_DEPTH) {
            for value in batch {
                // SAFETY: a reserved slot has room for the byte.
                unsafe { sender.reserve(1).unwrap().write(*value) };
                sender.post(&stamp);
            }
            assert!(sender.reserve(1).is_none());
            for value in batch {
                // SAFETY: a received message stays until it is released.
                assert_eq!(unsafe { receiver.receive(&stamp).unwrap().unwrap().read() }, *value);
                receiver.release();
            }
            assert!(receiver.receive(&stamp).unwrap().is_none());
        }
    }
}
