//! One channel's TCP connection, made to behave as a queue of messages in each direction.
//!
//! A send never waits for the socket. What the kernel does not take at once is kept in a backlog
//! as deep as a shared-memory queue, so the verifier's proof holds for both transports.

use std::io::{IoSlice, IoSliceMut};
use std::os::fd::{AsFd, BorrowedFd};
use std::slice;

use ringtune_schedule::QUEUE_DEPTH;
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, recv, recvmsg, send, sendmsg};
use socket2::Socket;

use super::{Fault, Stamp, lane_slot_bytes};
use crate::Error;
use crate::pages::Pages;

/// What goes before each payload: the stamp, then zeros. The kernel copies a message to the start of a page, and
/// AMD's Zen 3 copies 18 times slower to just past the source's place in its page. Large buffers start near a page's
/// start, so the stamp alone would put them there.
const LEAD: usize = 128;
/// Below this, a copy costs less than a vectored system call.
pub(crate) const DIRECT_BYTES: usize = 4 << 10;

pub(crate) struct TcpLane {
    socket: Socket,
    /// The backlog's slots, then the inbox.
    buffers: Pages,
    slot_bytes: usize,
    /// How much of the incoming message has arrived, lead included.
    arrived: usize,
    oldest: usize,
    queued: usize,
    /// How much of the oldest queued message the kernel has taken, lead included.
    written: usize,
}

/// Bytes moved by a non-blocking call: 0 when it would have to wait.
fn moved(result: Result<usize, Errno>) -> Result<usize, Fault> {
    match result {
        Ok(bytes @ 1..) => Ok(bytes),
        Err(Errno::AGAIN | Errno::INTR) => Ok(0),
        _ => Err(Fault::Closed),
    }
}

fn payload_of(buffer: *mut Stamp) -> *mut u8 {
    buffer.cast::<u8>().wrapping_add(LEAD)
}

impl TcpLane {
    pub(crate) fn new(socket: Socket, lane: usize) -> Result<Self, Error> {
        let slot_bytes = lane_slot_bytes(lane);
        let buffers = Pages::private((QUEUE_DEPTH + 1) * (LEAD + slot_bytes))?;
        Ok(Self { socket, buffers, slot_bytes, arrived: 0, oldest: 0, queued: 0, written: 0 })
    }

    pub(crate) fn socket(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }

    /// The start of buffer `index`, which is its stamp.
    fn buffer(&self, index: usize) -> *mut Stamp {
        self.buffers.at(index * (LEAD + self.slot_bytes)).cast()
    }

    fn free_slot(&self) -> *mut Stamp {
        self.buffer((self.oldest + self.queued) % QUEUE_DEPTH)
    }

    /// # Safety
    /// `landing` must be writable for the expected length, and the same until the message is whole.
    pub(crate) unsafe fn receive(
        &mut self,
        expected: &Stamp,
        landing: Option<*mut u8>,
    ) -> Result<Option<*const u8>, Fault> {
        let length = expected.length as usize;
        assert!(length <= self.slot_bytes, "a message must fit its slot");
        let inbox = self.buffer(QUEUE_DEPTH);
        let after_lead = payload_of(inbox);
        let payload = landing.filter(|_| length >= DIRECT_BYTES).unwrap_or(after_lead);
        let total = LEAD + length;
        while self.arrived < total {
            let arrived = self.arrived;
            // SAFETY: the inbox holds a lead and `length` bytes, the caller vouches for `landing`,
            // and nothing else refers to either during this call.
            let result = unsafe {
                let rest = |start: *mut u8, from, to| slice::from_raw_parts_mut(start.add(from), to - from);
                let read = |buffer| recv(&self.socket, buffer, RecvFlags::empty()).map(|(bytes, _)| bytes);
                if arrived >= LEAD {
                    read(rest(payload, arrived - LEAD, length))
                } else if payload == after_lead {
                    read(rest(inbox.cast(), arrived, total))
                } else {
                    let parts = [rest(inbox.cast(), arrived, LEAD), rest(payload, 0, length)];
                    let mut parts = parts.map(IoSliceMut::new);
                    recvmsg(&self.socket, &mut parts, &mut Default::default(), RecvFlags::empty())
                        .map(|message| message.bytes)
                }
            };
            self.arrived += moved(result)?;
            if self.arrived == arrived {
                return Ok(None);
            }
            // SAFETY: the inbox is aligned, and any bits are a valid stamp.
            let stamp = unsafe { inbox.read() };
            if self.arrived >= Stamp::BYTES && stamp != *expected {
                return Err(Fault::Mismatch(stamp));
            }
        }
        Ok(Some(payload))
    }

    pub(crate) fn release(&mut self) {
        self.arrived = 0;
    }

    pub(crate) fn reserve(&mut self, length: usize) -> Option<*mut u8> {
        assert!(length <= self.slot_bytes, "a message must fit its slot");
        (self.queued < QUEUE_DEPTH).then(|| payload_of(self.free_slot()))
    }

    /// Sends what was written to the reserved slot.
    pub(crate) fn post(&mut self, stamp: &Stamp) -> Result<(), Fault> {
        // SAFETY: the slot is aligned, inside the buffers and not in the backlog.
        unsafe { self.free_slot().write(*stamp) };
        self.queued += 1;
        self.flush().map(drop)
    }

    /// Sends `payload` in place of the reserved slot, copying only what the kernel does not take.
    pub(crate) fn post_from(&mut self, stamp: &Stamp, payload: &[u8]) -> Result<(), Fault> {
        let slot = self.free_slot();
        // SAFETY: as in `post`. A stamp has no padding, and the rest of the lead was mapped as zeros.
        let label = unsafe {
            slot.write(*stamp);
            slice::from_raw_parts(slot.cast::<u8>(), LEAD)
        };
        let mut sent = 0;
        if self.queued == 0 {
            let parts = [label, payload].map(IoSlice::new);
            self.written =
                moved(sendmsg(&self.socket, &parts, &mut Default::default(), SendFlags::NOSIGNAL))?;
            sent = self.written.saturating_sub(LEAD);
            if self.written == LEAD + payload.len() {
                self.written = 0;
                return Ok(());
            }
        }
        let rest = &payload[sent..];
        // SAFETY: `reserve` checked that the slot holds the whole payload.
        unsafe { payload_of(slot).add(sent).copy_from_nonoverlapping(rest.as_ptr(), rest.len()) };
        self.queued += 1;
        Ok(())
    }

    pub(crate) fn has_backlog(&self) -> bool {
        self.queued > 0
    }

    /// Hands the kernel as much of the backlog as it takes, and says whether that was anything.
    pub(crate) fn flush(&mut self) -> Result<bool, Fault> {
        let mut progressed = false;
        while self.queued > 0 {
            let slot = self.buffer(self.oldest);
            // SAFETY: a queued slot holds a lead and as many bytes as its stamp states.
            let message = unsafe { slice::from_raw_parts(slot.cast::<u8>(), LEAD + (*slot).length as usize) };
            let written = moved(send(&self.socket, &message[self.written..], SendFlags::NOSIGNAL))?;
            progressed |= written > 0;
            self.written += written;
            if self.written < message.len() {
                break;
            }
            self.written = 0;
            self.queued -= 1;
            // An empty backlog starts again at the first slot, which is still in cache.
            self.oldest = if self.queued == 0 { 0 } else { (self.oldest + 1) % QUEUE_DEPTH };
        }
        Ok(progressed)
    }
}
