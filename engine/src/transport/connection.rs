//! The interface that every transport implements.

use std::os::fd::RawFd;

use ringtune_core::Switches;

use super::header::MessageHeader;
use crate::Error;
use crate::traffic::Route;

/// A shorter message is never lent or delivered. Copying it costs less than waiting to hear that it has been read.
pub(crate) const MIN_BYPASS_BYTES: usize = 4 << 10;

/// Why a connection cannot go on.
#[derive(Debug)]
pub(crate) enum ConnectionError {
    /// The peer's end is closed.
    Closed,
    /// The next message is not the expected one.
    Mismatch(MessageHeader),
    /// Any other cause.
    Failed(Error),
}

/// Where the payload of a message is when it is sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outgoing {
    /// In the reserved slot.
    Slot,
    /// There, until [`Connection::post`] returns.
    Direct(*const u8),
    /// There, until the peer has received it. See [`Connection::lend`].
    Lent(*const u8),
    /// In the peer's output. See [`Connection::begin_delivery`].
    Delivered,
}

/// A descriptor to sleep on, and the events to poll it for.
pub(crate) struct WaitDescriptor {
    pub(crate) fd: RawFd,
    pub(crate) events: i16,
    /// False if the wake-up may be missed this once, so that the sleep must be short.
    pub(crate) is_reliable: bool,
}

/// One lane between two ranks: an ordered, bounded queue of messages in each direction. No method blocks.
///
/// To receive, call [`Self::receive`] until it gives the payload, use that, and then [`Self::release`] it. To send,
/// call [`Self::reserve`] until it gives a slot, fill that, and then [`Self::post`] it. A queue must take
/// `QUEUE_DEPTH` messages without any help from the peer, since the verifier's proof against deadlock assumes that.
///
/// A send may complete after `post` has returned. The connection then reports [`Self::has_pending_sends`], and its
/// user calls [`Self::progress`] until there are none. No collective returns before that.
///
/// Where a schedule has [direct access](ringtune_schedule::DirectAccess), a message can bypass its reserved slot: it is
/// lent ([`Self::borrows`], [`Self::lend`]) or delivered ([`Self::invite`], [`Self::begin_delivery`]). Someone else then
/// uses the caller's buffers, so a call that fails must [`Self::recall`] them.
pub(crate) trait Connection {
    /// The counter that this connection's traffic goes to.
    fn route(&self) -> Route;

    /// The next message's payload, once it is whole. The transport may put it straight at `destination`.
    ///
    /// # Safety
    /// `destination` must be writable for the expected length, and stay the same until the message is whole.
    unsafe fn receive(
        &mut self,
        expected: &MessageHeader,
        destination: Option<*mut u8>,
    ) -> Result<Option<*const u8>, ConnectionError>;

    /// Whether all that has been read of the received payload is what the sender meant. Lent memory can be recalled
    /// meanwhile. Nothing that was made from a long payload may be sent on or returned before this is asked.
    fn was_intact(&self) -> bool {
        true
    }

    /// Gives the received message's slot back to the sender.
    fn release(&mut self);

    /// The slot for the next message, if the queue has room. It stays the same until [`Self::post`].
    fn reserve(&mut self, length: usize) -> Option<*mut u8>;

    /// Moves the reserved `slot` of a long message to the same place in a cache line as `like`, if it can. One pass is
    /// then aligned for both.
    fn align_slot(&mut self, slot: *mut u8, _like: *const u8) -> *mut u8 {
        slot
    }

    /// Gives the `settings` of the next message, and its `offset` in the peer's output if it may be delivered there.
    fn prepare(&mut self, _settings: Switches, _offset: Option<usize>) {}

    /// Sends the reserved slot, or `payload` in its place. The caller may overwrite `payload` once this returns.
    ///
    /// # Safety
    /// A slot of the header's length must be reserved, and any `payload` must have that length.
    unsafe fn post(&mut self, header: &MessageHeader, payload: Option<&[u8]>) -> Result<(), ConnectionError>;

    /// Whether a message of `length` is cheaper to post from where it lies than to write into the slot.
    fn sends_directly(&self, _length: usize) -> bool {
        false
    }

    /// Whether the next message can be lent from `payload`, which has at least [`MIN_BYPASS_BYTES`].
    fn borrows(&mut self, _payload: *const [u8]) -> bool {
        false
    }

    /// Sends `payload` in place of the reserved slot, without a copy. The send is pending until the peer or the adapter
    /// is done with it. That may wait for the peer's [`Self::receive`], and for nothing else.
    ///
    /// # Safety
    /// As for [`Self::post`], and [`Self::borrows`] must just have accepted `payload`. It must stay unchanged until the
    /// peer has received it, and valid until no send is pending or [`Self::recall`] has returned.
    unsafe fn lend(&mut self, header: &MessageHeader, payload: *const [u8]) -> Result<(), ConnectionError> {
        // SAFETY: the caller keeps the contract of `post`.
        unsafe { self.post(header, Some(&*payload)) }
    }

    /// How many of the latest messages are pending, on a lane where all are lent. They end in order.
    #[cfg_attr(not(feature = "cuda"), allow(dead_code, reason = "only a GPU's proxy lends every message"))]
    fn unfinished_loans(&self) -> usize {
        0
    }

    /// Says where the output of `call` lies, so that the peer may deliver any of the next `messages` to it.
    ///
    /// # Safety
    /// Those must be the call's messages on this lane. `output` must stay writable until they have been released or
    /// [`Self::recall`] has returned.
    unsafe fn invite(&mut self, _call: &MessageHeader, _output: *mut [u8], _messages: usize) {}

    /// Where to write the next message in place of the reserved slot, if the peer has invited that. The message belongs
    /// at `offset` in the peer's output. With `may_spin`, this may wait some microseconds for the invitation.
    fn begin_delivery(
        &mut self,
        _header: &MessageHeader,
        _offset: usize,
        _may_spin: bool,
    ) -> Result<Option<*mut u8>, ConnectionError> {
        Ok(None)
    }

    /// Tells the peer that its message is in place.
    ///
    /// # Safety
    /// A slot must be reserved, and the address from [`Self::begin_delivery`] must have been filled.
    unsafe fn end_delivery(&mut self, _header: &MessageHeader) -> Result<(), ConnectionError> {
        unreachable!("this transport begins no delivery")
    }

    /// Ends all loans and invitations, after a call has failed. Once it returns, nothing changes the caller's buffers, and
    /// nothing that is read from them is used.
    fn recall(&mut self) {}

    /// Whether the reserved slot is better filled with streaming stores. `asked` is the setting's choice.
    fn streams(&mut self, _length: usize, _asked: Option<bool>) -> bool {
        false
    }

    /// Whether any posted message has yet to leave.
    fn has_pending_sends(&self) -> bool {
        false
    }

    /// Moves pending sends on, and says whether any moved.
    fn progress(&mut self) -> Result<bool, ConnectionError> {
        Ok(false)
    }

    /// What to poll for the next message, or `for_room` in the queue. Try the queue once more before sleeping.
    fn wait_descriptor(&mut self, for_room: bool) -> WaitDescriptor;

    /// Whether [`Self::wait_descriptor`] found the peer gone. A transport may report that through its errors instead.
    fn is_closed(&self) -> bool {
        false
    }
}
