//! What must hold for any bytes that a connection brings. The property tests and the fuzz target both check it.

use std::io::Write;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::abort::{AbortState, LinkMessage};
use super::handshake::{AuthKey, Challenge, read_challenge};
use super::listener::ConnectionHandler;
use super::rendezvous::{RendezvousHandler, Welcome};
use super::roster::{Roster, RosterBuilder};
use super::server::{ControlServer, Endpoint, ProbeReply};
use super::socket::{ControlSocket, Deadline};
use crate::Error;
use crate::lane::LANES;

/// What a socket holds with no one reading.
const MAX_BYTES: usize = 32 << 10;

/// Gives `bytes` to every reader: as they are, and with each line as a frame. `plan` gets each roster that results.
pub(crate) fn check_readers(bytes: &[u8], plan: fn(&Roster)) {
    let bytes = &bytes[..bytes.len().min(MAX_BYTES)];
    let lines = bytes.split(|byte| *byte == b'\n').take(8);
    let frames: Vec<_> = lines.map(|line| [&(line.len() as u32).to_le_bytes(), line].concat()).collect();
    handshake(bytes);
    rendezvous(&frames, plan);
    for bytes in [bytes, &frames.concat()] {
        server(bytes);
        answers(bytes, plan);
    }
}

/// Runs `read` on a connection that brings `bytes` and ends. It must never wait.
fn on_connection<T>(bytes: &[u8], read: impl FnOnce(ControlSocket, Deadline<'_>) -> T) -> T {
    let (near, mut far) = UnixStream::pair().unwrap();
    near.set_nonblocking(true).unwrap();
    far.write_all(bytes).and_then(|()| far.shutdown(Shutdown::Write)).unwrap();
    let deadline = Deadline::after(Duration::from_secs(60));
    let result = read(ControlSocket(OwnedFd::from(near).into()), deadline);
    assert!(!deadline.has_passed());
    result
}

/// Neither end takes a proof from someone who lacks the key.
fn handshake(bytes: &[u8]) {
    let key = AuthKey([7; 32]);
    on_connection(bytes, |stream, _| {
        let mut challenge = Challenge::send(&stream).unwrap();
        while let Ok(is_answered) = challenge.is_answered(&key, &stream) {
            assert!(!is_answered);
        }
    });
    on_connection(bytes, |stream, deadline| {
        assert!(
            read_challenge(&stream, deadline)
                .and_then(|theirs| key.answer(&theirs, &stream, deadline))
                .is_err()
        );
    });
}

/// Whoever is let in, the outcome is an error or a roster that every rank can use.
fn rendezvous(frames: &[Vec<u8>], plan: fn(&Roster)) {
    let ((sender, arrivals), mut builder) = (mpsc::channel(), RosterBuilder::default());
    for frame in frames {
        let served = on_connection(frame, |stream, deadline| {
            RendezvousHandler(sender.clone()).serve(stream, deadline)
        });
        let Ok(arrival) = arrivals.try_recv() else {
            assert!(served.is_err());
            continue;
        };
        let (hello, _) = arrival.unwrap();
        let ranks = hello.ranks;
        if builder.admit(hello).is_err() {
            return;
        }
        if builder.is_complete() {
            assert!(builder.missing().is_empty());
            let Ok(roster) = builder.roster() else { return };
            assert!(roster.is_well_formed(ranks));
            return plan(&roster);
        }
    }
}

/// A rank is handed only connections from ranks and lanes that exist, and its job never fails for one.
fn server(bytes: &[u8]) {
    let ((root_links, new_links), (arrivals, new_arrivals)) = (mpsc::channel(), mpsc::channel());
    let (ranks, abort_state) = (4, Arc::new(AbortState::new(None).unwrap()));
    let (key, adapters) = (AuthKey([7; 32]), Arc::default());
    let server =
        ControlServer { ranks, key, adapters, abort_state, awaited: Arc::default(), root_links, arrivals };
    if let Err(error) = on_connection(bytes, |stream, deadline| server.serve(stream, deadline)) {
        assert_eq!(error.raw_os_error(), None, "a listener would take this for the system's fault");
    }
    assert!(new_links.try_iter().all(|link| link.rank < ranks));
    for (from, endpoint) in new_arrivals.try_iter() {
        assert!(from < ranks && matches!(endpoint, Endpoint::Tcp { lane: ..LANES, .. }));
    }
    assert_eq!(server.abort_state.check(), Ok(()));
}

/// What the rendezvous and other ranks answer.
fn answers(bytes: &[u8], plan: fn(&Roster)) {
    let welcome = on_connection(bytes, |stream, deadline| stream.receive::<Result<Welcome, Error>>(deadline));
    if let Ok(Ok(Welcome { roster, .. })) = welcome
        && roster.is_well_formed(roster.ranks())
    {
        plan(&roster);
    }
    on_connection(bytes, |stream, deadline| while stream.receive::<LinkMessage>(deadline).is_ok() {});
    on_connection(bytes, |stream, deadline| drop(stream.receive::<ProbeReply>(deadline)));
}
