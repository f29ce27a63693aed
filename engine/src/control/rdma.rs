//! Joins a [`Link`] on each of two ranks, over a connection on which both have proved the job's key.
//!
//! The peer's listener makes its end, so the peer need not be in a call. Neither end writes before both can receive.

use std::io;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use socket2::Socket;

use super::handshake::{AuthKey, Sealed};
use super::socket::{ControlSocket, Deadline};
use crate::verbs::{Adapters, Half, Link, LinkAddress, LinkFault, Write};

/// Some adapters wait far longer between tries than they are asked to, and other ranks may be waiting for this one.
const MAX_PROBE_TIME: Duration = Duration::from_secs(2);

/// Asks a peer for a link.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct LinkRequest {
    /// Without one, the link only tests the path, and is then closed.
    pub(crate) lane: Option<usize>,
    /// The asking rank's port and the peer's, each by its place among its rank's ports.
    pub(crate) ports: [usize; 2],
}

/// Why two ranks that are both alive have no link.
#[derive(Debug, Clone)]
pub(crate) enum LinkFailure {
    /// This rank's adapter has refused something.
    Own(String),
    /// The peer's has.
    Peer(String),
    /// A write from one to the other was not acknowledged.
    Unreachable(String),
}

impl From<LinkFault> for LinkFailure {
    fn from(fault: LinkFault) -> Self {
        match fault {
            LinkFault::Refused(problem) => Self::Own(problem),
            LinkFault::Undelivered(problem) => Self::Unreachable(problem),
        }
    }
}

/// The link, with the socket that it was made over. That stays open, since its end shows that the peer is gone.
pub(crate) type LinkResult = Result<(Socket, Box<Link>), LinkFailure>;

fn new_link(adapters: &Adapters, port: usize, lane: Option<usize>) -> Result<Box<Link>, String> {
    Link::new(adapters.open(port)?, lane).map(Box::new)
}

/// The side that has sent `request`.
pub(super) fn offer(
    stream: ControlSocket,
    (key, adapters): (&AuthKey, &Adapters),
    request: LinkRequest,
    deadline: Deadline<'_>,
) -> io::Result<LinkResult> {
    let mut link = match new_link(adapters, request.ports[0], request.lane) {
        Ok(link) => link,
        Err(problem) => return Ok(Err(LinkFailure::Own(problem))),
    };
    stream.send(&key.seal(&link.address())?, deadline)?;
    let connected = match key.unseal::<Result<LinkAddress, String>>(stream.receive(deadline)?)? {
        Ok(theirs) => link.connect(theirs).map_err(LinkFailure::Own),
        Err(problem) => Err(LinkFailure::Peer(problem)),
    };
    if let Err(failure) = connected {
        return Ok(Err(failure));
    }
    stream.send(&(), deadline)?;
    if request.lane.is_none() {
        probe(&mut link, deadline)?;
    }
    Ok(link.failure.take().map_or(Ok((stream.0, link)), |fault| Err(fault.into())))
}

/// Writes one full packet, and waits until that has succeeded or failed.
fn probe(link: &mut Link, deadline: Deadline<'_>) -> io::Result<()> {
    let from = [link.segment(link.layout.payload(Half::Outgoing, 0), link.layout.slot_bytes)];
    let to = link.remote(link.layout.payload(Half::Incoming, 0));
    // SAFETY: it is not inline.
    let place = unsafe {
        link.write(0, Write { from: &from, to, immediate: [0; 4], is_inline: false, is_awaited: true })
    };
    let start = Instant::now();
    loop {
        let is_late = start.elapsed() > MAX_PROBE_TIME;
        link.poll_sends();
        if link.failure.is_some() || link.has_completed(0, place) {
            return Ok(());
        }
        if is_late {
            link.failure = Some(LinkFault::Undelivered(format!("no answer in {MAX_PROBE_TIME:?}")));
            return Ok(());
        }
        if deadline.has_passed() {
            return Err(io::ErrorKind::TimedOut.into());
        }
        std::thread::sleep(Duration::from_micros(100));
    }
}

/// The listener's side. It gives no link for a probe, or after a failure, which the other side reports.
pub(super) fn accept(
    stream: &ControlSocket,
    (key, adapters): (&AuthKey, &Adapters),
    request: LinkRequest,
    deadline: Deadline<'_>,
) -> io::Result<Option<Box<Link>>> {
    let theirs = key.unseal(stream.receive_first::<Sealed>(deadline)?)?;
    let link = new_link(adapters, request.ports[1], request.lane)
        .and_then(|mut link| link.connect(theirs).map(|()| link));
    stream.send(&key.seal(&link.as_ref().map(|link| link.address()))?, deadline)?;
    let Ok(link) = link else { return Ok(None) };
    stream.receive_first::<()>(deadline)?;
    if request.lane.is_some() {
        return Ok(Some(link));
    }
    // The other side closes the socket once its probe has ended.
    let _ = stream.read::<1>(deadline);
    Ok(None)
}
