//! Bounded queues of messages between pairs of ranks.

mod distance;
mod links;
mod queue;
mod shm;
mod stamp;
mod tcp;

pub(crate) use links::{Links, Port, Watch};
use ringtune_core::{Collective, MAX_CHANNELS};
use ringtune_schedule::{MIN_STREAMED_MESSAGE, slot_bytes};
use shm::ShmLane;
pub(crate) use stamp::Stamp;
use tcp::TcpLane;

const CHANNELS: usize = MAX_CHANNELS as usize;
/// Send and Recv have lanes of their own, so a message that waits for its Recv holds up no collective.
pub(crate) const LANES: usize = 2 * CHANNELS;

/// The lane of `collective`'s channel 0.
pub(crate) const fn first_lane(collective: Collective) -> usize {
    if matches!(collective, Collective::SendRecv) { CHANNELS } else { 0 }
}

const fn lane_slot_bytes(lane: usize) -> usize {
    let collective = if lane < CHANNELS { Collective::AllReduce } else { Collective::SendRecv };
    slot_bytes(collective, (lane % CHANNELS) as u32)
}

/// Why a lane cannot go on.
#[derive(Debug)]
pub(crate) enum Fault {
    /// The peer's end is closed.
    Closed,
    /// The next message is not the expected one.
    Mismatch(Stamp),
}

/// One channel between two ranks, in both directions. No method waits.
///
/// To receive, call `receive` until it gives the payload, then `release`. To send, call `reserve`
/// until it gives a slot, fill that, then `post`.
pub(crate) enum Lane {
    Shm(ShmLane),
    Tcp(TcpLane),
}

impl Lane {
    /// The next message's payload, once it is whole. A socket may put it straight at `landing`.
    ///
    /// # Safety
    /// `landing` must be writable for the expected length, and the same until the message is whole.
    #[inline]
    pub(crate) unsafe fn receive(
        &mut self,
        expected: &Stamp,
        landing: Option<*mut u8>,
    ) -> Result<Option<*const u8>, Fault> {
        match self {
            Self::Shm(lane) => lane.receive(expected),
            // SAFETY: the caller vouches for `landing`.
            Self::Tcp(lane) => unsafe { lane.receive(expected, landing) },
        }
    }

    #[inline]
    pub(crate) fn release(&mut self) {
        match self {
            Self::Shm(lane) => lane.release(),
            Self::Tcp(lane) => lane.release(),
        }
    }

    #[inline]
    pub(crate) fn reserve(&mut self, length: usize) -> Option<*mut u8> {
        match self {
            Self::Shm(lane) => lane.reserve(length),
            Self::Tcp(lane) => lane.reserve(length),
        }
    }

    /// Whether a message of `length` is better sent from where it lies than from the slot.
    #[inline]
    pub(crate) fn sends_directly(&self, length: usize) -> bool {
        matches!(self, Self::Tcp(_)) && length >= tcp::DIRECT_BYTES
    }

    /// Whether the reserved slot is better filled past the cache. `asked` is the setting's choice.
    #[inline]
    pub(crate) fn streams(&mut self, length: usize, asked: Option<bool>) -> bool {
        match self {
            Self::Shm(lane) if length >= MIN_STREAMED_MESSAGE => asked.unwrap_or_else(|| lane.peer_is_far()),
            _ => false,
        }
    }

    /// Sends the reserved slot, or `direct` where [`Lane::sends_directly`] allowed that.
    #[inline]
    fn post(&mut self, stamp: &Stamp, direct: Option<&[u8]>) -> Result<(), Fault> {
        match (self, direct) {
            (Self::Shm(lane), _) => {
                lane.post(stamp);
                Ok(())
            }
            (Self::Tcp(lane), None) => lane.post(stamp),
            (Self::Tcp(lane), Some(payload)) => lane.post_from(stamp, payload),
        }
    }
}
