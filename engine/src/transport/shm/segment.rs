//! The memory that two ranks share, and the socket beside it.
//!
//! The memory is an anonymous file, passed over a Unix socket. It has no name, so it outlives neither rank, and it does
//! not count against `/dev/shm`. The socket stays open to wake a sleeping peer and to pass arenas, and closes when the
//! peer dies.

use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, compiler_fence, fence};
use std::sync::{Arc, OnceLock};

use rustix::io::Errno;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, send, sendmsg,
};
use socket2::Socket;

use super::layout::{LINE_PAIR_BYTES, SIDE_BYTES, SideWord, lane_offset};
use super::streaming::{StreamingTrials, TrialMemory};
use crate::Error;
use crate::lane::LANES;
use crate::pages::{Pages, check_sealed_file, create_sealed_file, other_layout, sealed_length};
use crate::shared::{Arena, MAX_ARENAS};
use crate::transport::connection::{ConnectionError, WaitDescriptor};

const WITHOUT_WAITING: SendFlags = SendFlags::NOSIGNAL.union(SendFlags::DONTWAIT);

/// What all lanes between two ranks have in common.
pub(crate) struct Segment {
    pub(super) pages: Pages,
    /// A byte of 0 only wakes the peer. Any other comes with the file of the arena whose index is one less.
    doorbell: Socket,
    /// 0 for the rank that made the segment, 1 for the other.
    pub(super) side: usize,
    peer_gone: AtomicBool,
    /// A bit for each of this process's arenas that the peer has.
    arenas_given: AtomicU64,
    peer_arenas: [OnceLock<Result<Pages, Error>>; MAX_ARENAS],
    trials: StreamingTrials,
}

impl Segment {
    pub(crate) fn create_file() -> Result<OwnedFd, Error> {
        create_sealed_file(lane_offset(LANES))
    }

    pub(crate) fn map(file: &OwnedFd, doorbell: Socket, made_here: bool) -> Result<Arc<Self>, Error> {
        let length = lane_offset(LANES);
        check_sealed_file(file, length)?;
        Ok(Arc::new(Self {
            pages: Pages::shared(file.as_fd(), length)?,
            doorbell,
            side: usize::from(!made_here),
            peer_gone: false.into(),
            arenas_given: 0.into(),
            peer_arenas: [const { OnceLock::new() }; _],
            trials: StreamingTrials::default(),
        }))
    }

    #[inline]
    pub(super) fn word(&self, offset: usize) -> &AtomicU32 {
        // SAFETY: callers pass the aligned offset of a flag or counter, which both ranks only ever
        // access atomically, and the mapping lives as long as `self`.
        unsafe { AtomicU32::from_ptr(self.pages.at(offset).cast()) }
    }

    #[inline]
    pub(super) fn own(&self, word: SideWord) -> &AtomicU32 {
        self.word(self.side * SIDE_BYTES + word as usize * LINE_PAIR_BYTES)
    }

    #[inline]
    pub(super) fn peers(&self, word: SideWord) -> &AtomicU32 {
        self.word((1 - self.side) * SIDE_BYTES + word as usize * LINE_PAIR_BYTES)
    }

    /// Whether long messages reach the peer sooner with streaming stores. Each one that is sent must ask.
    #[inline]
    pub(super) fn streams(&self) -> bool {
        self.trials.prefers_streaming(TrialMemory { pages: &self.pages, side: self.side })
    }

    /// Does this rank's part of the peer's [`Self::streams`]. Each long message that is received must call it.
    #[inline]
    pub(super) fn read_trial(&self) {
        TrialMemory { pages: &self.pages, side: self.side }.read_if_written();
    }

    /// Wakes the peer if it sleeps.
    ///
    /// The processor may read the flag before the peer can see what was just written, since a
    /// fence here would stall every message until its cache line had crossed. A peer that raises
    /// its flag in that instant is not woken, so its first sleep is short.
    #[inline]
    pub(super) fn wake_peer(&self) {
        compiler_fence(SeqCst);
        let asleep = self.peers(SideWord::Asleep);
        if asleep.load(Relaxed) != 0 && asleep.swap(0, Relaxed) != 0 {
            // A full socket has woken the peer already, and a closed one is noticed when waiting.
            let _ = send(&self.doorbell, &[0], WITHOUT_WAITING);
        }
    }

    /// Asks the peer to ring the doorbell at its next change. The peer can miss a new request once, as `wake_peer`
    /// explains.
    pub(super) fn ask_for_wakeup(&self) -> WaitDescriptor {
        self.read_doorbell();
        let is_reliable = self.own(SideWord::Asleep).swap(1, Relaxed) != 0;
        fence(SeqCst);
        WaitDescriptor { fd: self.doorbell.as_raw_fd(), events: libc::POLLIN, is_reliable }
    }

    /// Whether [`Self::read_doorbell`] has found the socket closed.
    pub(super) fn is_peer_gone(&self) -> bool {
        self.peer_gone.load(Relaxed)
    }

    /// Takes what has come, up to the first arena, and says whether there was anything.
    pub(super) fn read_doorbell(&self) -> bool {
        let (mut bytes, mut space) = ([0; 256], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
        let mut ancillary = RecvAncillaryBuffer::new(&mut space);
        let flags = RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
        let read = recvmsg(&self.doorbell, &mut [IoSliceMut::new(&mut bytes)], &mut ancillary, flags);
        match read.map(|message| message.bytes) {
            Ok(1..) => {}
            Err(Errno::AGAIN | Errno::INTR) => return false,
            _ => {
                self.peer_gone.store(true, Relaxed);
                return false;
            }
        }
        let index = bytes.iter().find_map(|byte| usize::from(*byte).checked_sub(1));
        if let Some(place) = index.and_then(|index| self.peer_arenas.get(index)) {
            let file = ancillary.drain().find_map(|message| match message {
                RecvAncillaryMessage::ScmRights(mut files) => files.next(),
                _ => None,
            });
            // The kernel drops the file when this process has no descriptor left for it.
            let file = file.ok_or_else(|| Error::system("reach a peer's shared buffer", Errno::MFILE));
            let map = |file: OwnedFd| Pages::shared(file.as_fd(), sealed_length(&file)?);
            place.get_or_init(|| file.and_then(map).inspect(Pages::leave_out_of_dumps));
        }
        true
    }

    /// Makes sure that the peer can map `arena`. Returns false if the socket does not take it just now.
    #[inline]
    pub(super) fn give(&self, arena: &Arena) -> bool {
        self.arenas_given.load(Relaxed) >> arena.index & 1 == 1 || self.send_file(arena)
    }

    #[cold]
    fn send_file(&self, arena: &Arena) -> bool {
        let (files, mut space) = ([arena.file()], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
        let mut ancillary = SendAncillaryBuffer::new(&mut space);
        ancillary.push(SendAncillaryMessage::ScmRights(&files));
        let byte = [arena.index as u8 + 1];
        let is_sent =
            sendmsg(&self.doorbell, &[IoSlice::new(&byte)], &mut ancillary, WITHOUT_WAITING).is_ok();
        self.arenas_given.fetch_or(u64::from(is_sent) << arena.index, Relaxed);
        is_sent
    }

    /// Where `length` bytes at `offset` in one of the peer's arenas are mapped here.
    #[inline]
    pub(super) fn in_peer_arena(
        &self,
        arena: usize,
        offset: usize,
        length: usize,
    ) -> Result<*mut u8, ConnectionError> {
        // The peer sent the file before it referred to it.
        let arrived = self.peer_arenas.get(arena).and_then(|place| {
            while place.get().is_none() && self.read_doorbell() {}
            place.get()
        });
        match arrived {
            Some(Ok(pages)) if offset.saturating_add(length) <= pages.length() => Ok(pages.at(offset)),
            Some(Err(error)) => Err(ConnectionError::Failed(error.clone())),
            None if self.is_peer_gone() => Err(ConnectionError::Closed),
            _ => Err(ConnectionError::Failed(other_layout())),
        }
    }
}
