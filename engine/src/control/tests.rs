//! Connections that only code with the protocol at hand can make.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::abort::LinkMessage;
use super::handshake::{AuthKey, Challenge, GREETING};
use super::rendezvous::Welcome;
use super::roster::Hello;
use super::roster::tests::{gather, hello};
use super::server::ConnectRequest;
use super::socket::{ControlSocket, Deadline};
use crate::fuzzing::check_wire;
use crate::{Communicator, Error, ErrorKind, Options, UniqueId};

const HELLOS: &str = include_str!("../../tests/frames/hellos.jsonl");
const WELCOME: &str = include_str!("../../tests/frames/welcome.jsonl");
const LANE: &str = include_str!("../../tests/frames/lane.jsonl");
const MEMORY: &str = include_str!("../../tests/frames/memory.jsonl");
const NOTICES: &str = include_str!("../../tests/frames/notices.jsonl");
const NUMBERS: &[&str] = &["0", "1", "2", "4", "16", "16385", "4294967295", "18446744073709551615", "-1"];

fn deadline() -> Deadline<'static> {
    Deadline::after(Duration::from_secs(60))
}

/// A listener's side of the next connection, once that has proved `key`.
fn admit(listener: &TcpListener, key: &AuthKey) -> ControlSocket {
    let stream = ControlSocket(listener.accept().unwrap().0.into());
    let mut challenge = Challenge::send(&stream).unwrap();
    while !challenge.is_answered(key, &stream).unwrap() {}
    stream
}

#[test]
fn the_sample_frames_are_what_ranks_say() {
    fn read<T: serde::de::DeserializeOwned>(frames: &str) -> Vec<T> {
        frames.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
    assert!(gather(read::<Hello>(HELLOS)).unwrap().is_well_formed(2));
    assert!(read::<Result<Welcome, Error>>(WELCOME).remove(0).unwrap().roster.is_well_formed(2));
    assert_eq!((read::<ConnectRequest>(LANE).len(), read::<LinkMessage>(NOTICES).len()), (1, 3));
}

#[test]
fn only_the_job_s_key_reads_a_memory_key() {
    let (key, secret) = (AuthKey([7; 32]), [0x1234_5678_u32; 9]);
    let frames = [0, 1].map(|_| serde_json::to_string(&key.seal(&secret).unwrap()).unwrap());
    assert!(frames[0] != frames[1] && !frames[0].contains(&hex::encode(secret[0].to_string())));
    let read = |key: AuthKey| key.unseal::<[u32; 9]>(serde_json::from_str(&frames[0]).unwrap()).ok();
    assert_eq!([key, AuthKey([8; 32])].map(read), [Some(secret), None]);
}

#[test]
fn a_garbled_hello_is_dropped_even_with_the_key() {
    let id = UniqueId::local().unwrap();
    let framed = |hello: Hello| ControlSocket::frame(&hello).unwrap();
    for frame in [
        framed(hello(2, 2, "a", &[0])),
        framed(hello(0, 0, "a", &[0])),
        framed(hello(0, 1, &"a".repeat(1000), &[0])),
        ControlSocket::frame(&"hello").unwrap(),
        (1_u32 << 20).to_le_bytes().into(),
    ] {
        let stream = id.key.dial(&id.address.into(), deadline()).unwrap();
        stream.write(&frame, deadline()).unwrap();
        assert_eq!(stream.read::<1>(deadline()).unwrap_err().kind(), io::ErrorKind::UnexpectedEof);
    }
    Communicator::connect(&id, 0, 1, &Options::default()).unwrap().barrier().unwrap();
}

#[test]
fn a_roster_without_this_rank_is_an_error() {
    let (listener, key) = (TcpListener::bind("127.0.0.1:0").unwrap(), AuthKey([1; 32]));
    let id = UniqueId { address: listener.local_addr().unwrap(), key };
    let rank = std::thread::spawn(move || Communicator::connect(&id, 1, 2, &Options::default()));
    let stream = admit(&listener, &key);
    stream.receive::<Hello>(deadline()).unwrap();
    let roster = gather([hello(0, 1, "a", &[0])]).unwrap();
    stream.send(&Ok::<_, Error>(Welcome { roster, salt: key }), deadline()).unwrap();
    let error = rank.join().unwrap().unwrap_err();
    assert!(error.kind() == ErrorKind::Connect && error.to_string().contains("garbled"), "{error}");
}

#[test]
fn a_rank_that_lost_its_place_dials_again_and_its_old_proof_is_worthless() {
    let (listener, key) = (TcpListener::bind("127.0.0.1:0").unwrap(), AuthKey([1; 32]));
    let address = listener.local_addr().unwrap();
    let rank = std::thread::spawn(move || key.dial(&address.into(), deadline()));
    let (first, mut proof) = (ControlSocket(listener.accept().unwrap().0.into()), [0; 48]);
    Challenge::send(&first).unwrap();
    (&first.0).read_exact(&mut proof).unwrap();
    drop(first);
    let _second = admit(&listener, &key);
    rank.join().unwrap().unwrap();

    let mut copycat = TcpStream::connect(address).unwrap();
    copycat.write_all(&proof).unwrap();
    let stream = ControlSocket(listener.accept().unwrap().0.into());
    let refusal = Challenge::send(&stream).unwrap().is_answered(&key, &stream).unwrap_err();
    assert_eq!(refusal.kind(), io::ErrorKind::InvalidInput);
}

#[test]
fn a_frame_that_drips_in_does_not_outlast_its_limit() {
    let (near, mut far) = UnixStream::pair().unwrap();
    near.set_nonblocking(true).unwrap();
    far.write_all(&(1_u32 << 20).to_le_bytes()).unwrap();
    let dripping = std::thread::spawn(move || {
        while far.write_all(b" ").is_ok() {
            std::thread::sleep(Duration::from_millis(1));
        }
    });
    let read =
        ControlSocket(OwnedFd::from(near).into()).receive::<u32>(Deadline::after(Duration::from_millis(50)));
    assert_eq!(read.unwrap_err().kind(), io::ErrorKind::TimedOut);
    dripping.join().unwrap();
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(1000)
    })]

    #[test]
    fn noise_proves_no_key(is_greeting: bool, noise in prop::collection::vec(any::<u8>(), 0..100)) {
        check_wire(&[if is_greeting { &GREETING[..] } else { &[] }, &noise].concat());
    }

    #[test]
    fn damaged_frames_are_dropped_or_usable(
        sample in select(&[HELLOS, WELCOME, LANE, MEMORY, NOTICES][..]),
        edits in prop::collection::vec((any::<Index>(), select(NUMBERS)), 0..3),
        noise in prop::option::weighted(0.3, any::<(Index, u8)>()),
    ) {
        let mut bytes = sample.as_bytes().to_vec();
        for (place, number) in edits {
            let digits = Vec::from_iter((0..bytes.len()).filter(|at| bytes[*at].is_ascii_digit()));
            let at = *place.get(&digits);
            bytes.splice(at..=at, number.bytes());
        }
        if let Some((place, byte)) = noise {
            *place.get_mut(&mut bytes) = byte;
        }
        check_wire(&bytes);
    }
}
