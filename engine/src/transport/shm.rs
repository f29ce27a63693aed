//! The memory that two ranks share, and where their queues lie in it.
//!
//! The memory is an anonymous file, passed over a Unix socket. It has no name, so it outlives
//! neither rank, and it does not count against `/dev/shm`. The socket stays open to wake a
//! sleeping peer, and closes when the peer dies.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::{self, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, compiler_fence, fence};

use ringtune_schedule::QUEUE_DEPTH;
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, recv, send};
use socket2::Socket;

use super::distance::Distance;
use super::queue::{CELLS, Label, Memory, Queues, Way, Word};
use super::{Fault, LANES, Stamp, lane_slot_bytes};
use crate::Error;
use crate::kernels::cache::{self, LINE_BYTES};
use crate::pages::{Pages, check_sealed_file, create_sealed_file};

/// Processors fetch cache lines in pairs, so what two ranks write is kept this far apart.
const APART: usize = 128;
/// A cell's header: its number, then its label.
const HEADER_BYTES: usize = size_of::<u32>() + size_of::<Label<Stamp>>();
/// A payload this short shares the header's cache line, and arrives with it.
const INLINE_BYTES: usize = LINE_BYTES - HEADER_BYTES;
/// A payload this short follows the header in its cell. A longer one takes a slot.
const SHORT_BYTES: usize = 2 << 10;
const CELL_STRIDE: usize = SHORT_BYTES + APART;
/// How many cells ahead a receiver fetches headers, and a sender claims them.
const FETCH_AHEAD: u32 = 2;
const CLAIM_AHEAD: u32 = 4;

const fn slot_stride(lane: usize) -> usize {
    lane_slot_bytes(lane) + APART
}

/// A queue is the count of messages taken, then the cells, then the slots.
const fn queue_bytes(lane: usize) -> usize {
    APART + CELLS * CELL_STRIDE + QUEUE_DEPTH * slot_stride(lane)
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

    /// Wakes the peer if it sleeps.
    ///
    /// The processor may read the flag before the peer can see what was just written, since a
    /// fence here would stall every message until its cache line had crossed. A peer that raises
    /// its flag in that instant is not woken, and so looks again after a short nap.
    #[inline]
    fn wake_peer(&self) {
        compiler_fence(SeqCst);
        let asleep = self.word((1 - self.side) * APART);
        if asleep.load(Relaxed) != 0 && asleep.swap(0, Relaxed) != 0 {
            // A full socket has woken the peer already, and a closed one is noticed when waiting.
            let _ = send(&self.doorbell, &[0], SendFlags::NOSIGNAL | SendFlags::DONTWAIT);
        }
    }

    /// Asks the peer to ring at its next change. The caller must look at the queues once more
    /// before it sleeps. Gives the doorbell, and whether the request stood already: if not, the
    /// peer may overlook it once, as `wake_peer` explains.
    pub(crate) fn ask_for_wakeup(&self) -> (BorrowedFd<'_>, bool) {
        match recv(&self.doorbell, &mut [0; 256], RecvFlags::DONTWAIT) {
            Ok((1.., _)) | Err(Errno::AGAIN | Errno::INTR) => {}
            _ => self.peer_gone.store(true, Relaxed),
        }
        let stood = self.word(self.side * APART).swap(1, Relaxed) != 0;
        fence(SeqCst);
        (self.doorbell.as_fd(), stood)
    }

    /// Whether the socket has been seen closed. What the peer sent before that is still queued.
    pub(crate) fn peer_is_gone(&self) -> bool {
        self.peer_gone.load(Relaxed)
    }
}

/// One lane's part of a segment.
struct Mapped {
    segment: Arc<Segment>,
    /// Where the outgoing and the incoming queue start.
    queues: [usize; 2],
    slot_stride: usize,
}

impl Mapped {
    /// Where the cell of message `count`, counted from 0, starts.
    #[inline]
    fn cell(&self, way: Way, count: u32) -> usize {
        self.queues[way as usize] + APART + count as usize % CELLS * CELL_STRIDE
    }

    #[inline]
    fn label(&self, way: Way, count: u32) -> *mut Label<Stamp> {
        self.segment.pages.at(self.cell(way, count) + size_of::<u32>()).cast()
    }

    #[inline]
    fn word(&self, word: Word) -> &AtomicU32 {
        self.segment.word(match word {
            Word::Number(way, count) => self.cell(way, count),
            Word::Taken(way) => self.queues[way as usize],
        })
    }

    #[inline]
    fn payload(&self, way: Way, count: u32, length: usize) -> *mut u8 {
        self.segment.pages.at(if length <= SHORT_BYTES {
            self.cell(way, count) + if length <= INLINE_BYTES { HEADER_BYTES } else { LINE_BYTES }
        } else {
            let slots = self.queues[way as usize] + APART + CELLS * CELL_STRIDE;
            slots + count as usize % QUEUE_DEPTH * self.slot_stride
        })
    }
}

impl Memory for Mapped {
    type Stamp = Stamp;

    #[inline]
    fn load(&self, word: Word, order: Ordering) -> u32 {
        self.word(word).load(order)
    }

    #[inline]
    fn store(&self, word: Word, value: u32, order: Ordering) {
        self.word(word).store(value, order);
    }

    #[inline]
    unsafe fn read_label(&self, count: u32) -> Label<Stamp> {
        // SAFETY: the label is inside the mapping, any bits are valid in it, and the caller rules
        // out a writer.
        unsafe { self.label(Way::In, count).read() }
    }

    #[inline]
    unsafe fn write_label(&self, count: u32, label: Label<Stamp>) {
        // SAFETY: the label is inside the mapping, and the caller rules out a reader.
        unsafe { self.label(Way::Out, count).write(label) }
    }
}

/// One queue in each direction.
pub(crate) struct ShmLane {
    queues: Queues<Mapped>,
    distance: Distance,
}

impl ShmLane {
    pub(crate) fn new(segment: Arc<Segment>, lane: usize) -> Self {
        let queues =
            [segment.side, 1 - segment.side].map(|side| lane_offset(lane) + side * queue_bytes(lane));
        let memory = Mapped { segment, queues, slot_stride: slot_stride(lane) };
        Self { queues: Queues::new(memory, 0), distance: Distance::default() }
    }

    pub(crate) fn segment(&self) -> &Segment {
        &self.queues.memory.segment
    }

    #[inline]
    pub(crate) fn receive(&mut self, expected: &Stamp) -> Result<Option<*const u8>, Fault> {
        match self.queues.receive() {
            None => Ok(None),
            Some((_, stamp)) if stamp != *expected => Err(Fault::Mismatch(stamp)),
            Some((count, _)) => {
                // Behind a sender that runs ahead, each cell would otherwise be a miss of its own.
                cache::fetch(self.queues.memory.label(Way::In, count.wrapping_add(FETCH_AHEAD)).cast());
                Ok(Some(self.queues.memory.payload(Way::In, count, expected.length as usize)))
            }
        }
    }

    #[inline]
    pub(crate) fn release(&mut self) {
        self.queues.release();
        self.segment().wake_peer();
    }

    #[inline]
    pub(crate) fn reserve(&mut self, length: usize) -> Option<*mut u8> {
        assert!(length <= self.queues.memory.slot_stride - APART, "a message must fit its slot");
        let count = self.queues.reserve(if length <= SHORT_BYTES { CELLS } else { QUEUE_DEPTH })?;
        Some(self.queues.memory.payload(Way::Out, count, length))
    }

    #[inline]
    pub(crate) fn post(&mut self, stamp: &Stamp) {
        // SAFETY: a lane's user posts only what it has reserved.
        unsafe { self.queues.post(*stamp) };
        self.segment().wake_peer();
        self.claim_next_cell(stamp.length as usize);
        // The peer polls the next cell, but is done with a later one.
        if let Some(count) = self.queues.known_room(CELLS - CLAIM_AHEAD as usize) {
            cache::claim(self.queues.memory.label(Way::Out, count.wrapping_add(CLAIM_AHEAD)).cast());
        }
    }

    /// The next message is probably as long as the last. Taking its cache lines from the peer now
    /// saves a round trip between the cores when it is written.
    #[inline]
    fn claim_next_cell(&self, length: usize) {
        if let Some(count) =
            self.queues.known_room(CELLS).filter(|_| (INLINE_BYTES + 1..=SHORT_BYTES).contains(&length))
        {
            let payload = self.queues.memory.payload(Way::Out, count, length);
            (0..length).step_by(LINE_BYTES).for_each(|line| cache::claim(payload.wrapping_add(line)));
        }
    }

    /// Whether the peer's cache is further away than memory.
    #[inline]
    pub(crate) fn peer_is_far(&mut self) -> bool {
        self.distance.is_far(self.queues.memory.word(Word::Taken(Way::Out)), self.queues.counter_seen())
    }
}

#[cfg(test)]
mod tests {
    use ringtune_core::{Algorithm, Collective, DataType, Protocol, Setting, Switches};

    use super::*;
    use crate::Call;

    #[test]
    fn a_queue_holds_its_depth_and_keeps_order_while_counters_wrap() {
        let setting = Setting {
            algorithm: Algorithm::Ring,
            protocol: Protocol::Simple,
            channels: 1,
            chunk_bytes: None,
            settings: Switches::NONE,
        };
        let stamp = Stamp::new(1, Call::new(Collective::AllReduce, DataType::U8), 1, setting);
        let (near, far) = std::os::unix::net::UnixStream::pair().unwrap();
        let file = Segment::create_file().unwrap();
        let start = u32::MAX - 9;
        let [mut sender, mut receiver] = [(near, true), (far, false)].map(|(socket, made_here)| {
            let lane = ShmLane::new(Segment::map(&file, OwnedFd::from(socket).into(), made_here).unwrap(), 3);
            let memory = lane.queues.memory;
            memory.store(Word::Taken(Way::In), start, Relaxed);
            (0..CELLS as u32).for_each(|cell| memory.store(Word::Number(Way::In, cell), start, Relaxed));
            ShmLane { queues: Queues::new(memory, start), ..lane }
        });

        let short = [1, INLINE_BYTES, INLINE_BYTES + 1, SHORT_BYTES].map(|length| (length, CELLS));
        let long = [SHORT_BYTES + 1, lane_slot_bytes(3)].map(|length| (length, QUEUE_DEPTH));
        for (length, depth) in long.into_iter().chain(short).chain(long) {
            let stamp = stamp.with_length(length);
            for value in 1..=depth as u8 {
                // SAFETY: what is reserved has room for `length` bytes.
                unsafe { sender.reserve(length).unwrap().write_bytes(value, length) };
                sender.post(&stamp);
            }
            assert!(sender.reserve(length).is_none());
            for value in 1..=depth as u8 {
                let payload = receiver.receive(&stamp).unwrap().unwrap();
                // SAFETY: a received message stays until it is released.
                let payload = unsafe { std::slice::from_raw_parts(payload, length) };
                assert!(payload.iter().all(|byte| *byte == value));
                receiver.release();
            }
            assert!(receiver.receive(&stamp).unwrap().is_none());
        }
    }
}
