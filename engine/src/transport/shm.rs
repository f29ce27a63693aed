//! The memory that two ranks share, and where their queues lie in it.
//!
//! The memory is an anonymous file, passed over a Unix socket. It has no name, so it outlives
//! neither rank, and it does not count against `/dev/shm`. The socket stays open to wake a
//! sleeping peer, and closes when the peer dies.

use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::{self, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, compiler_fence, fence};

use ringtune_schedule::{MIN_STREAMED_MESSAGE, QUEUE_DEPTH};
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, recv, send};
use socket2::Socket;

use super::connection::{Connection, ConnectionError, WaitDescriptor};
use super::distance::CacheDistance;
use super::header::MessageHeader;
use super::queue::{CELLS, CellHeader, Direction, QueueCounter, QueueMemory, Queues};
use crate::Error;
use crate::kernels::cache::{self, LINE_BYTES};
use crate::lane::{LANES, lane_slot_bytes};
use crate::pages::{Pages, check_sealed_file, create_sealed_file};
use crate::traffic::Route;

/// Processors fetch cache lines in pairs, so what two ranks write is kept this far apart.
const LINE_PAIR_BYTES: usize = 128;
/// A cell's header: its number, then its `CellHeader`.
const HEADER_BYTES: usize = size_of::<u32>() + size_of::<CellHeader<MessageHeader>>();
/// A payload this short shares the header's cache line, and arrives with it.
const INLINE_BYTES: usize = LINE_BYTES - HEADER_BYTES;
/// A payload this short follows the header in its cell. A longer one takes a slot.
const SHORT_BYTES: usize = 2 << 10;
const CELL_STRIDE: usize = SHORT_BYTES + LINE_PAIR_BYTES;
/// How many cells ahead a receiver fetches headers, and a sender claims them.
const FETCH_AHEAD: u32 = 2;
const CLAIM_AHEAD: u32 = 4;

const fn slot_stride(lane: usize) -> usize {
    lane_slot_bytes(lane) + LINE_PAIR_BYTES
}

/// A queue is the count of messages taken, then the cells, then the slots.
const fn queue_bytes(lane: usize) -> usize {
    LINE_PAIR_BYTES + CELLS * CELL_STRIDE + QUEUE_DEPTH * slot_stride(lane)
}

/// A segment is each side's sleep flag, then each lane's two queues.
fn lane_offset(lane: usize) -> usize {
    2 * LINE_PAIR_BYTES + (0..lane).map(|earlier| 2 * queue_bytes(earlier)).sum::<usize>()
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
    /// its flag in that instant is not woken, so its first sleep is short.
    #[inline]
    fn wake_peer(&self) {
        compiler_fence(SeqCst);
        let asleep = self.word((1 - self.side) * LINE_PAIR_BYTES);
        if asleep.load(Relaxed) != 0 && asleep.swap(0, Relaxed) != 0 {
            // A full socket has woken the peer already, and a closed one is noticed when waiting.
            let _ = send(&self.doorbell, &[0], SendFlags::NOSIGNAL | SendFlags::DONTWAIT);
        }
    }

    /// Asks the peer to ring the doorbell at its next change. The peer can miss a new request once, as `wake_peer`
    /// explains.
    fn ask_for_wakeup(&self) -> WaitDescriptor {
        match recv(&self.doorbell, &mut [0; 256], RecvFlags::DONTWAIT) {
            Ok((1.., _)) | Err(Errno::AGAIN | Errno::INTR) => {}
            _ => self.peer_gone.store(true, Relaxed),
        }
        let is_reliable = self.word(self.side * LINE_PAIR_BYTES).swap(1, Relaxed) != 0;
        fence(SeqCst);
        WaitDescriptor { fd: self.doorbell.as_raw_fd(), events: libc::POLLIN, is_reliable }
    }
}

/// One lane's part of a segment.
struct MappedQueues {
    segment: Arc<Segment>,
    /// Where the outgoing and the incoming queue start.
    queues: [usize; 2],
    slot_stride: usize,
}

impl MappedQueues {
    /// Where the cell of message `count`, counted from 0, starts.
    #[inline]
    fn cell(&self, direction: Direction, count: u32) -> usize {
        self.queues[direction as usize] + LINE_PAIR_BYTES + count as usize % CELLS * CELL_STRIDE
    }

    #[inline]
    fn cell_header(&self, direction: Direction, count: u32) -> *mut CellHeader<MessageHeader> {
        self.segment.pages.at(self.cell(direction, count) + size_of::<u32>()).cast()
    }

    #[inline]
    fn word(&self, word: QueueCounter) -> &AtomicU32 {
        self.segment.word(match word {
            QueueCounter::Number(direction, count) => self.cell(direction, count),
            QueueCounter::Taken(direction) => self.queues[direction as usize],
        })
    }

    #[inline]
    fn payload(&self, direction: Direction, count: u32, length: usize) -> *mut u8 {
        self.segment.pages.at(if length <= SHORT_BYTES {
            self.cell(direction, count) + if length <= INLINE_BYTES { HEADER_BYTES } else { LINE_BYTES }
        } else {
            let slots = self.queues[direction as usize] + LINE_PAIR_BYTES + CELLS * CELL_STRIDE;
            slots + count as usize % QUEUE_DEPTH * self.slot_stride
        })
    }
}

impl QueueMemory for MappedQueues {
    type MessageHeader = MessageHeader;

    #[inline]
    fn load(&self, word: QueueCounter, order: Ordering) -> u32 {
        self.word(word).load(order)
    }

    #[inline]
    fn store(&self, word: QueueCounter, value: u32, order: Ordering) {
        self.word(word).store(value, order);
    }

    #[inline]
    unsafe fn read_cell_header(&self, count: u32) -> CellHeader<MessageHeader> {
        // SAFETY: the cell header is inside the mapping, any bits are valid in it, and the caller rules
        // out a writer.
        unsafe { self.cell_header(Direction::In, count).read() }
    }

    #[inline]
    unsafe fn write_cell_header(&self, count: u32, cell_header: CellHeader<MessageHeader>) {
        // SAFETY: the cell header is inside the mapping, and the caller rules out a reader.
        unsafe { self.cell_header(Direction::Out, count).write(cell_header) }
    }
}

/// One lane in shared memory. A message is in the peer's queue as soon as it is posted.
pub(crate) struct ShmConnection {
    queues: Queues<MappedQueues>,
    distance: CacheDistance,
}

impl ShmConnection {
    pub(crate) fn new(segment: Arc<Segment>, lane: usize) -> Self {
        let queues =
            [segment.side, 1 - segment.side].map(|side| lane_offset(lane) + side * queue_bytes(lane));
        let memory = MappedQueues { segment, queues, slot_stride: slot_stride(lane) };
        Self { queues: Queues::new(memory, 0), distance: CacheDistance::default() }
    }

    fn segment(&self) -> &Segment {
        &self.queues.memory.segment
    }

    /// The next message is probably as long as the last. Taking its cache lines from the peer now
    /// saves a round trip between the cores when it is written.
    #[inline]
    fn claim_next_cell(&self, length: usize) {
        if let Some(count) =
            self.queues.known_room(CELLS).filter(|_| (INLINE_BYTES + 1..=SHORT_BYTES).contains(&length))
        {
            let payload = self.queues.memory.payload(Direction::Out, count, length);
            (0..length).step_by(LINE_BYTES).for_each(|line| cache::claim(payload.wrapping_add(line)));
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
        _: Option<*mut u8>,
    ) -> Result<Option<*const u8>, ConnectionError> {
        match self.queues.receive() {
            None => Ok(None),
            Some((_, header)) if header != *expected => Err(ConnectionError::Mismatch(header)),
            Some((count, _)) => {
                // Behind a sender that runs ahead, each cell would otherwise be a miss of its own.
                cache::fetch(
                    self.queues.memory.cell_header(Direction::In, count.wrapping_add(FETCH_AHEAD)).cast(),
                );
                Ok(Some(self.queues.memory.payload(Direction::In, count, expected.length as usize)))
            }
        }
    }

    #[inline]
    fn release(&mut self) {
        self.queues.release();
        self.segment().wake_peer();
    }

    #[inline]
    fn reserve(&mut self, length: usize) -> Option<*mut u8> {
        assert!(length <= self.queues.memory.slot_stride - LINE_PAIR_BYTES, "a message must fit its slot");
        let count = self.queues.reserve(if length <= SHORT_BYTES { CELLS } else { QUEUE_DEPTH })?;
        Some(self.queues.memory.payload(Direction::Out, count, length))
    }

    #[inline]
    unsafe fn post(&mut self, header: &MessageHeader, payload: Option<&[u8]>) -> Result<(), ConnectionError> {
        if let Some(payload) = payload {
            let slot = self.reserve(payload.len()).expect("a slot is reserved");
            // SAFETY: the slot has room for the payload, and the peer does not read it yet.
            unsafe { slot.copy_from_nonoverlapping(payload.as_ptr(), payload.len()) };
        }
        // SAFETY: the caller has reserved a slot.
        unsafe { self.queues.post(*header) };
        self.segment().wake_peer();
        self.claim_next_cell(header.length as usize);
        // The peer polls the next cell, but is done with a later one.
        if let Some(count) = self.queues.known_room(CELLS - CLAIM_AHEAD as usize) {
            cache::claim(
                self.queues.memory.cell_header(Direction::Out, count.wrapping_add(CLAIM_AHEAD)).cast(),
            );
        }
        Ok(())
    }

    /// Unless the setting decides, a message streams while the peer's cache is further away than memory.
    #[inline]
    fn streams(&mut self, length: usize, asked: Option<bool>) -> bool {
        let Self { queues, distance } = self;
        let is_far = || {
            distance.is_far(queues.memory.word(QueueCounter::Taken(Direction::Out)), queues.counter_seen())
        };
        length >= MIN_STREAMED_MESSAGE && asked.unwrap_or_else(is_far)
    }

    fn wait_descriptor(&mut self, _: bool) -> WaitDescriptor {
        self.segment().ask_for_wakeup()
    }

    /// What the peer sent before it left is still queued.
    fn is_closed(&self) -> bool {
        self.segment().peer_gone.load(Relaxed)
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
        let header = MessageHeader::new(1, Call::new(Collective::AllReduce, DataType::U8), 1, setting);
        let (near, far) = std::os::unix::net::UnixStream::pair().unwrap();
        let file = Segment::create_file().unwrap();
        let start = u32::MAX - 9;
        let [mut sender, mut receiver] = [(near, true), (far, false)].map(|(socket, made_here)| {
            let lane =
                ShmConnection::new(Segment::map(&file, OwnedFd::from(socket).into(), made_here).unwrap(), 3);
            let memory = lane.queues.memory;
            memory.store(QueueCounter::Taken(Direction::In), start, Relaxed);
            (0..CELLS as u32)
                .for_each(|cell| memory.store(QueueCounter::Number(Direction::In, cell), start, Relaxed));
            ShmConnection { queues: Queues::new(memory, start), ..lane }
        });

        let short = [1, INLINE_BYTES, INLINE_BYTES + 1, SHORT_BYTES].map(|length| (length, CELLS));
        let long = [SHORT_BYTES + 1, lane_slot_bytes(3)].map(|length| (length, QUEUE_DEPTH));
        for (length, depth) in long.into_iter().chain(short).chain(long) {
            let header = header.with_length(length);
            for value in 1..=depth as u8 {
                let (slot, payload) = (sender.reserve(length).unwrap(), vec![value; length]);
                // SAFETY: the slot is reserved, and has room for `length` bytes.
                unsafe {
                    slot.write_bytes(value * (value % 2), length);
                    sender.post(&header, (value % 2 == 0).then_some(&payload)).unwrap();
                }
            }
            assert!(sender.reserve(length).is_none());
            for value in 1..=depth as u8 {
                // SAFETY: there is no destination.
                let payload = unsafe { receiver.receive(&header, None) }.unwrap().unwrap();
                // SAFETY: a received message stays until it is released.
                let payload = unsafe { std::slice::from_raw_parts(payload, length) };
                assert!(payload.iter().all(|byte| *byte == value));
                receiver.release();
            }
            // SAFETY: as above.
            assert!(unsafe { receiver.receive(&header, None) }.unwrap().is_none());
        }
    }
}
