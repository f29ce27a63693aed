//! Both ends of a new connection prove that they hold one key, without sending it.
//!
//! Each communicator has a key of its own, so a connection can never join another one. The data
//! that follows is neither encrypted nor signed.

use std::io;
use std::time::Duration;

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use socket2::SockAddr;

use super::wire::{Limit, TICK, Wire};
use crate::Error;

/// The last byte is the version of everything that ranks say to each other.
pub(super) const GREETING: [u8; 9] = *b"ringtune\x01";
const PROOF_BYTES: usize = 32;

/// Makes a proof good for one connection only.
type Nonce = [u8; 16];

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Key(#[serde(with = "hex")] pub(super) [u8; 32]);

pub(super) fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(io::Error::other)?;
    Ok(bytes)
}

impl Key {
    pub(super) fn random() -> Result<Self, Error> {
        random().map(Self).map_err(|error| Error::system("make a key", error))
    }

    pub(super) fn from_secret(secret: Option<&str>) -> Self {
        Self(Sha256::digest(secret.unwrap_or_default()).into())
    }

    /// A key for one communicator. Knowing `salt` alone does not reveal it.
    pub(super) fn derive(&self, salt: &Self) -> Self {
        Self(self.sign("communicator", &salt.0, &[]))
    }

    fn mac(&self, role: &str, first: &[u8], second: &[u8]) -> Hmac<Sha256> {
        let mac = Hmac::new_from_slice(&self.0).expect("HMAC takes a key of any length");
        mac.chain_update(role).chain_update(first).chain_update(second)
    }

    fn sign(&self, role: &str, first: &[u8], second: &[u8]) -> [u8; 32] {
        self.mac(role, first, second).finalize().into_bytes().into()
    }

    /// Connects to a listener that holds this key. One that is crowded hangs up on slow callers, or has no room in
    /// its queue, and is then dialled again.
    pub(super) fn dial(&self, address: &SockAddr, limit: Limit<'_>) -> io::Result<Wire> {
        use io::ErrorKind::*;
        loop {
            match Wire::connect(address, limit) {
                Err(error) if error.kind() == WouldBlock => {}
                connected => {
                    let wire = connected?;
                    match self.answer(&read_challenge(&wire, limit)?, &wire, limit) {
                        Err(error)
                            if matches!(error.kind(), UnexpectedEof | ConnectionReset | BrokenPipe) => {}
                        answered => return answered.map(|()| wire),
                    }
                }
            }
            if limit.has_passed() {
                return Err(TimedOut.into());
            }
            std::thread::sleep(TICK);
        }
    }

    /// Proves the key to the listener, and checks its proof in turn.
    pub(super) fn answer(&self, theirs: &Nonce, wire: &Wire, limit: Limit<'_>) -> io::Result<()> {
        let ours: Nonce = random()?;
        wire.write(&[&ours[..], &self.sign("dial", theirs, &ours)].concat(), limit)?;
        self.mac("accept", theirs, &ours)
            .verify_slice(&wire.read::<PROOF_BYTES>(limit)?)
            .map_err(|_| wrong_key())
    }
}

pub(super) fn read_challenge(wire: &Wire, limit: Limit<'_>) -> io::Result<Nonce> {
    if wire.read(limit)? != GREETING {
        return Err(io::Error::new(io::ErrorKind::InvalidData, "another program or version listens there"));
    }
    wire.read(limit)
}

/// The listener's side. It never waits, and what it writes fits any new socket's buffer.
pub(super) struct Challenge {
    ours: Nonce,
    answer: [u8; size_of::<Nonce>() + PROOF_BYTES],
    heard: usize,
}

impl Challenge {
    pub(super) fn send(wire: &Wire) -> io::Result<Self> {
        let ours: Nonce = random()?;
        wire.write(&[&GREETING[..], &ours].concat(), Limit::after(Duration::ZERO))?;
        Ok(Self { ours, answer: [0; _], heard: 0 })
    }

    /// Reads what has arrived, and says whether the caller has now proved `key`. A wrong proof is an error.
    pub(super) fn is_met(&mut self, key: &Key, wire: &Wire) -> io::Result<bool> {
        let at_once = Limit::after(Duration::ZERO);
        match wire.read_some(&mut self.answer[self.heard..], at_once) {
            Err(error) if error.kind() == io::ErrorKind::TimedOut && error.raw_os_error().is_none() => {}
            read => self.heard += read?,
        }
        if self.heard < self.answer.len() {
            return Ok(false);
        }
        let (theirs, proof) = self.answer.split_at(size_of::<Nonce>());
        if key.mac("dial", &self.ours, theirs).verify_slice(proof).is_err() {
            // A blank answer tells a rank with the wrong secret what is wrong, and a stranger nothing.
            wire.write(&[0; PROOF_BYTES], at_once)?;
            return Err(wrong_key());
        }
        wire.write(&key.sign("accept", &self.ours, theirs), at_once).map(|()| true)
    }
}

fn wrong_key() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, "the two ends hold different secrets")
}
