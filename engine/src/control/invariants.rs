//! What must hold for any bytes that a connection brings. The property tests and the fuzz target both check it.

use std::io::Write;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use ringtune_core::Backend;

use super::Connection;
use super::alarm::{Alarm, Notice};
use super::handshake::{Challenge, Key, read_challenge};
use super::listener::Host;
use super::reception::{Reception, State};
use super::rendezvous::{Door, Welcome};
use super::roster::{Gathering, Roster};
use super::wire::{Limit, Wire};
use crate::Error;
use crate::planner::Planner;
use crate::transport::{LANES, Stamp};

/// What a socket holds with no one reading.
const MAX_BYTES: usize = 32 << 10;

/// Gives `bytes` to every reader: as they are, and with each line as a frame.
pub fn wire(bytes: &[u8]) {
    let bytes = &bytes[..bytes.len().min(MAX_BYTES)];
    let lines = bytes.split(|byte| *byte == b'\n').take(8);
    let frames: Vec<_> = lines.map(|line| [&(line.len() as u32).to_le_bytes(), line].concat()).collect();
    handshake(bytes);
    rendezvous(&frames);
    for stream in [bytes, &frames.concat()] {
        reception(stream);
        answers(stream);
    }
    if let Some(stamp) = bytes.get(..Stamp::BYTES) {
        assert!(bytemuck::pod_read_unaligned::<Stamp>(stamp).describe(&Default::default()).is_ascii());
    }
}

/// Runs `read` on a connection that brings `bytes` and ends. It has no cause to wait.
fn on_connection<T>(bytes: &[u8], read: impl FnOnce(Wire, Limit<'_>) -> T) -> T {
    let (near, mut far) = UnixStream::pair().unwrap();
    near.set_nonblocking(true).unwrap();
    far.write_all(bytes).and_then(|()| far.shutdown(Shutdown::Write)).unwrap();
    let limit = Limit::after(Duration::from_secs(60));
    let result = read(Wire(OwnedFd::from(near).into()), limit);
    assert!(!limit.has_passed());
    result
}

/// Neither end takes a proof from someone who lacks the key.
fn handshake(bytes: &[u8]) {
    let key = Key([7; 32]);
    on_connection(bytes, |wire, _| {
        let mut challenge = Challenge::send(&wire).unwrap();
        while let Ok(is_met) = challenge.is_met(&key, &wire) {
            assert!(!is_met);
        }
    });
    on_connection(bytes, |wire, limit| {
        assert!(read_challenge(&wire, limit).and_then(|theirs| key.answer(&theirs, &wire, limit)).is_err());
    });
}

/// Whoever is let in, the outcome is an error or a roster that every rank can use.
fn rendezvous(frames: &[Vec<u8>]) {
    let ((door, guests), mut gathering) = (mpsc::channel(), Gathering::default());
    for frame in frames {
        let served = on_connection(frame, |wire, limit| Door(door.clone()).serve(wire, limit));
        let Ok(guest) = guests.try_recv() else {
            assert!(served.is_err());
            continue;
        };
        let (hello, _) = guest.unwrap();
        let ranks = hello.ranks;
        if gathering.admit(hello).is_err() {
            return;
        }
        if gathering.is_complete() {
            assert!(gathering.missing().is_empty());
            let Ok(roster) = gathering.roster() else { return };
            assert!(roster.is_well_formed(ranks));
            return plan(&roster);
        }
    }
}

fn plan(roster: &Roster) {
    for rank in 0..roster.ranks() {
        Planner::new(Backend::Cpu, rank, roster, &[]).unwrap();
        assert_eq!(roster.transport_between(0, rank), roster.transport_between(rank, 0));
        assert!(!roster.name(rank).contains(char::is_control));
    }
}

/// A rank is handed only connections from ranks and lanes that exist, and its job never fails for one.
fn reception(stream: &[u8]) {
    let ((lines, new_lines), (arrivals, new_arrivals)) = (mpsc::channel(), mpsc::channel());
    let (ranks, alarm) = (4, Arc::new(Alarm::new().unwrap()));
    let reception = Reception { ranks, alarm, awaited: Arc::default(), lines, arrivals };
    if let Err(error) = on_connection(stream, |wire, limit| reception.serve(wire, limit)) {
        assert_eq!(error.raw_os_error(), None, "a listener would take this for the system's fault");
    }
    assert!(new_lines.try_iter().all(|line| line.rank < ranks));
    for (from, connection) in new_arrivals.try_iter() {
        assert!(from < ranks && matches!(connection, Connection::Tcp { lane: ..LANES, .. }));
    }
    assert_eq!(reception.alarm.check(), Ok(()));
}

/// What the rendezvous and other ranks answer.
fn answers(stream: &[u8]) {
    let welcome = on_connection(stream, |wire, limit| wire.receive::<Result<Welcome, Error>>(limit));
    if let Ok(Ok(Welcome { roster, .. })) = welcome
        && roster.is_well_formed(roster.ranks())
    {
        plan(&roster);
    }
    on_connection(stream, |wire, limit| while wire.receive::<Notice>(limit).is_ok() {});
    on_connection(stream, |wire, limit| drop(wire.receive::<State>(limit)));
}
