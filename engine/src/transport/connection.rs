//! The interface that every transport implements.

use std::os::fd::RawFd;

use super::header::MessageHeader;
use crate::traffic::Route;

/// Why a connection cannot go on.
#[derive(Debug)]
pub(crate) enum ConnectionError {
    /// The peer's end is closed.
    Closed,
    /// The next message is not the expected one.
    Mismatch(MessageHeader),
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

    /// Gives the received message's slot back to the sender.
    fn release(&mut self);

    /// The slot for the next message, if the queue has room. It stays the same until [`Self::post`].
    fn reserve(&mut self, length: usize) -> Option<*mut u8>;

    /// Sends the reserved slot, or `payload` in its place. The caller may overwrite `payload` once this returns.
    ///
    /// # Safety
    /// A slot of the header's length must be reserved, and any `payload` must have that length.
    unsafe fn post(&mut self, header: &MessageHeader, payload: Option<&[u8]>) -> Result<(), ConnectionError>;

    /// Whether a message of `length` is cheaper to post from where it lies than to write into the slot.
    fn sends_directly(&self, _length: usize) -> bool {
        false
    }

    /// Whether the reserved slot is better filled with streaming stores. `asked` is the setting's choice.
    fn streams(&mut self, _length: usize, _asked: Option<bool>) -> bool {
        false
    }

    /// Announces memory that many payloads and destinations will lie in. A transport whose hardware needs registered
    /// memory registers it here. Shared memory and TCP reach any memory, so they do nothing.
    ///
    /// # Safety
    /// The memory must outlive the connection.
    #[cfg_attr(not(feature = "cuda"), allow(dead_code, reason = "only GPUs have staging buffers"))]
    unsafe fn register(&mut self, _memory: *mut [u8]) -> Result<(), ConnectionError> {
        Ok(())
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
