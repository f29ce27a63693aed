//! A socket for control traffic, on which every wait has a limit.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::sockopt::socket_peercred;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recv, recvmsg, send, sendmsg,
};
use rustix::process::geteuid;
use serde::Serialize;
use serde::de::DeserializeOwned;
use socket2::{SockAddr, Socket, Type};

/// Room for the roster of the largest job.
const MAX_FRAME_BYTES: usize = 16 << 20;
/// Room for a connection's first frame, of which a listener may be reading many at once.
const MAX_FIRST_FRAME_BYTES: usize = 64 << 10;
/// How soon a wait notices that it is cancelled.
pub(super) const TICK: Duration = Duration::from_millis(20);

/// When a wait gives up.
#[derive(Clone, Copy)]
pub(super) struct Deadline<'a> {
    until: Instant,
    cancelled: Option<&'a AtomicBool>,
}

impl<'a> Deadline<'a> {
    pub(super) fn after(duration: Duration) -> Self {
        Self { until: Instant::now() + duration, cancelled: None }
    }

    pub(super) fn or_when(self, cancelled: &'a AtomicBool) -> Self {
        Self { cancelled: Some(cancelled), ..self }
    }

    pub(super) fn remaining(&self) -> Duration {
        if self.cancelled.is_some_and(|cancelled| cancelled.load(Ordering::Relaxed)) {
            return Duration::ZERO;
        }
        self.until.saturating_duration_since(Instant::now())
    }

    pub(super) fn has_passed(&self) -> bool {
        self.remaining().is_zero()
    }
}

/// Polls `watched`, for ever if there is no `timeout`. A signal only ends the wait early.
pub(super) fn poll_for(watched: &mut [PollFd<'_>], timeout: Option<Duration>) -> bool {
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    matches!(poll(watched, timeout.as_ref()), Ok(1..))
}

#[derive(Debug, thiserror::Error)]
#[error("it runs as another user")]
pub(super) struct OtherUser;

/// Carries length-prefixed JSON frames, and never reads past the end of one.
pub(super) struct ControlSocket(pub(super) Socket);

impl ControlSocket {
    /// Takes a socket that is connected to `address`. Local ones pass memory, so they serve one user only.
    pub(super) fn new(socket: Socket, address: &SockAddr) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        if !address.is_unix() {
            socket.set_tcp_nodelay(true)?;
        } else if socket_peercred(&socket)?.uid != geteuid() {
            return Err(io::Error::other(OtherUser));
        }
        Ok(Self(socket))
    }

    pub(super) fn connect(address: &SockAddr, deadline: Deadline<'_>) -> io::Result<Self> {
        let stream = Self(Socket::new(address.domain(), Type::STREAM, None)?);
        stream.0.set_nonblocking(true)?;
        match stream.0.connect(address) {
            Err(error) if error.raw_os_error() == Some(libc::EINPROGRESS) => {
                stream.wait(PollFlags::OUT, deadline)?
            }
            result => result?,
        }
        if let Some(error) = stream.0.take_error()? {
            return Err(error);
        }
        // When nothing listens on a local port, TCP can pick that very port and connect to itself.
        if stream.0.local_addr()? == *address {
            stream.0.set_linger(Some(Duration::ZERO))?;
            return Err(io::ErrorKind::ConnectionRefused.into());
        }
        Self::new(stream.0, address)
    }

    fn wait(&self, events: PollFlags, deadline: Deadline<'_>) -> io::Result<()> {
        while !poll_for(&mut [PollFd::new(&self.0, events)], Some(deadline.remaining().min(TICK))) {
            if deadline.has_passed() {
                return Err(io::ErrorKind::TimedOut.into());
            }
        }
        Ok(())
    }

    /// Repeats `attempt` until it moves at least one byte.
    fn retry(
        &self,
        events: PollFlags,
        deadline: Deadline<'_>,
        mut attempt: impl FnMut() -> Result<usize, Errno>,
    ) -> io::Result<usize> {
        loop {
            match attempt() {
                Ok(0) => {
                    return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the connection was closed"));
                }
                // Without this, a peer that keeps dripping bytes would outlast the limit.
                Err(Errno::AGAIN) if deadline.has_passed() => return Err(io::ErrorKind::TimedOut.into()),
                Err(Errno::AGAIN | Errno::INTR) => self.wait(events, deadline)?,
                result => return Ok(result?),
            }
        }
    }

    pub(super) fn write(&self, mut bytes: &[u8], deadline: Deadline<'_>) -> io::Result<()> {
        while !bytes.is_empty() {
            bytes = &bytes
                [self.retry(PollFlags::OUT, deadline, || send(&self.0, bytes, SendFlags::NOSIGNAL))?..];
        }
        Ok(())
    }

    pub(super) fn read_some(&self, buffer: &mut [u8], deadline: Deadline<'_>) -> io::Result<usize> {
        let read = || recv(&self.0, &mut *buffer, RecvFlags::empty()).map(|(bytes, _)| bytes);
        self.retry(PollFlags::IN, deadline, read)
    }

    fn fill(&self, buffer: &mut [u8], deadline: Deadline<'_>) -> io::Result<()> {
        let mut filled = 0;
        while filled < buffer.len() {
            filled += self.read_some(&mut buffer[filled..], deadline)?;
        }
        Ok(())
    }

    pub(super) fn read<const N: usize>(&self, deadline: Deadline<'_>) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes, deadline).map(|()| bytes)
    }

    /// Encodes `message` once, for sending to many.
    pub(super) fn frame(message: &impl Serialize) -> io::Result<Vec<u8>> {
        let json = serde_json::to_vec(message)?;
        Ok([&(json.len() as u32).to_le_bytes(), &json[..]].concat())
    }

    pub(super) fn send(&self, message: &impl Serialize, deadline: Deadline<'_>) -> io::Result<()> {
        self.write(&Self::frame(message)?, deadline)
    }

    pub(super) fn receive<T: DeserializeOwned>(&self, deadline: Deadline<'_>) -> io::Result<T> {
        self.receive_up_to(MAX_FRAME_BYTES, deadline)
    }

    pub(super) fn receive_first<T: DeserializeOwned>(&self, deadline: Deadline<'_>) -> io::Result<T> {
        self.receive_up_to(MAX_FIRST_FRAME_BYTES, deadline)
    }

    fn receive_up_to<T: DeserializeOwned>(&self, most_bytes: usize, deadline: Deadline<'_>) -> io::Result<T> {
        let length = u32::from_le_bytes(self.read(deadline)?) as usize;
        if length > most_bytes {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "a message is too long"));
        }
        let mut json = vec![0; length];
        self.fill(&mut json, deadline)?;
        Ok(serde_json::from_slice(&json)?)
    }

    pub(super) fn send_file(&self, file: &OwnedFd, deadline: Deadline<'_>) -> io::Result<()> {
        let files = [file.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut ancillary = SendAncillaryBuffer::new(&mut space);
        ancillary.push(SendAncillaryMessage::ScmRights(&files));
        let attempt = || sendmsg(&self.0, &[IoSlice::new(&[0])], &mut ancillary, SendFlags::NOSIGNAL);
        self.retry(PollFlags::OUT, deadline, attempt).map(drop)
    }

    pub(super) fn receive_file(&self, deadline: Deadline<'_>) -> io::Result<OwnedFd> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut ancillary = RecvAncillaryBuffer::new(&mut space);
        let mut is_cut = false;
        self.retry(PollFlags::IN, deadline, || {
            recvmsg(&self.0, &mut [IoSliceMut::new(&mut [0])], &mut ancillary, RecvFlags::CMSG_CLOEXEC)
                .inspect(|message| is_cut = message.flags.contains(ReturnFlags::CTRUNC))
                .map(|message| message.bytes)
        })?;
        let file = ancillary.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut files) => files.next(),
            _ => None,
        });
        // The kernel drops the file when this process has no descriptor left for it.
        file.ok_or_else(|| if is_cut { Errno::MFILE.into() } else { io::ErrorKind::InvalidData.into() })
    }
}

/// Whether `error` shows that nothing listens for the communicator any more.
pub(super) fn means_gone(error: &io::Error) -> bool {
    use io::ErrorKind::*;
    matches!(error.kind(), ConnectionRefused | ConnectionReset | BrokenPipe | UnexpectedEof | InvalidInput)
}
