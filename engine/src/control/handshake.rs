//! Both ends of a new connection prove that they hold one key, without sending it.
//!
//! Each communicator has a key of its own, so a connection can never join another one. The data
//! that follows is neither encrypted nor signed, except that the keys of RDMA memory are [`Sealed`].

use std::io;
use std::time::Duration;

use hmac::{Hmac, KeyInit, Mac};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use socket2::SockAddr;

use super::socket::{ControlSocket, Deadline, TICK};
use crate::Error;

/// The last byte is the version of everything that ranks say to each other.
pub(super) const GREETING: [u8; 9] = *b"ringtune\x01";
const PROOF_BYTES: usize = 32;

/// Makes a proof good for one connection only.
type Nonce = [u8; 16];

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct AuthKey(#[serde(with = "hex")] pub(super) [u8; 32]);

/// A message that only holders of the key can read.
#[derive(Serialize, Deserialize)]
pub(super) struct Sealed {
    nonce: Nonce,
    #[serde(with = "hex")]
    bytes: Vec<u8>,
}

pub(super) fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(io::Error::other)?;
    Ok(bytes)
}

impl AuthKey {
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

    pub(super) fn seal(&self, message: &impl Serialize) -> io::Result<Sealed> {
        Ok(self.encipher(Sealed { nonce: random()?, bytes: serde_json::to_vec(message)? }))
    }

    pub(super) fn unseal<T: DeserializeOwned>(&self, sealed: Sealed) -> io::Result<T> {
        Ok(serde_json::from_slice(&self.encipher(sealed).bytes)?)
    }

    /// HMAC in counter mode, which is its own inverse.
    fn encipher(&self, mut message: Sealed) -> Sealed {
        let stream = (0_u64..).flat_map(|block| self.sign("seal", &message.nonce, &block.to_le_bytes()));
        message.bytes.iter_mut().zip(stream).for_each(|(byte, mask)| *byte ^= mask);
        message
    }

    fn mac(&self, role: &str, first: &[u8], second: &[u8]) -> Hmac<Sha256> {
        let mac = Hmac::new_from_slice(&self.0).expect("HMAC takes a key of any length");
        mac.chain_update(role).chain_update(first).chain_update(second)
    }

    fn sign(&self, role: &str, first: &[u8], second: &[u8]) -> [u8; 32] {
        self.mac(role, first, second).finalize().into_bytes().into()
    }

    /// Connects to a listener that holds this key. A busy listener may drop the connection or have a full backlog,
    /// and is then dialled again.
    pub(super) fn dial(&self, address: &SockAddr, deadline: Deadline<'_>) -> io::Result<ControlSocket> {
        use io::ErrorKind::*;
        loop {
            match ControlSocket::connect(address, deadline) {
                Err(error) if error.kind() == WouldBlock => {}
                connected => {
                    let stream = connected?;
                    match self.answer(&read_challenge(&stream, deadline)?, &stream, deadline) {
                        Err(error)
                            if matches!(error.kind(), UnexpectedEof | ConnectionReset | BrokenPipe) => {}
                        answered => return answered.map(|()| stream),
                    }
                }
            }
            if deadline.has_passed() {
                return Err(TimedOut.into());
            }
            std::thread::sleep(TICK);
        }
    }

    /// Proves the key to the listener, and checks its proof in turn.
    pub(super) fn answer(
        &self,
        theirs: &Nonce,
        stream: &ControlSocket,
        deadline: Deadline<'_>,
    ) -> io::Result<()> {
        let ours: Nonce = random()?;
        stream.write(&[&ours[..], &self.sign("dial", theirs, &ours)].concat(), deadline)?;
        self.mac("accept", theirs, &ours)
            .verify_slice(&stream.read::<PROOF_BYTES>(deadline)?)
            .map_err(|_| wrong_key())
    }
}

pub(super) fn read_challenge(stream: &ControlSocket, deadline: Deadline<'_>) -> io::Result<Nonce> {
    if stream.read(deadline)? != GREETING {
        return Err(io::Error::new(io::ErrorKind::InvalidData, "another program or version listens there"));
    }
    stream.read(deadline)
}

/// The listener's side. It never waits, and what it writes fits any new socket's buffer.
pub(super) struct Challenge {
    ours: Nonce,
    answer: [u8; size_of::<Nonce>() + PROOF_BYTES],
    received: usize,
}

impl Challenge {
    pub(super) fn send(stream: &ControlSocket) -> io::Result<Self> {
        let ours: Nonce = random()?;
        stream.write(&[&GREETING[..], &ours].concat(), Deadline::after(Duration::ZERO))?;
        Ok(Self { ours, answer: [0; _], received: 0 })
    }

    /// Reads what has arrived, and says whether the caller has now proved `key`. A wrong proof is an error.
    pub(super) fn is_answered(&mut self, key: &AuthKey, stream: &ControlSocket) -> io::Result<bool> {
        let at_once = Deadline::after(Duration::ZERO);
        match stream.read_some(&mut self.answer[self.received..], at_once) {
            Err(error) if error.kind() == io::ErrorKind::TimedOut && error.raw_os_error().is_none() => {}
            read => self.received += read?,
        }
        if self.received < self.answer.len() {
            return Ok(false);
        }
        let (theirs, proof) = self.answer.split_at(size_of::<Nonce>());
        if key.mac("dial", &self.ours, theirs).verify_slice(proof).is_err() {
            // A blank proof lets a rank report that its secret is wrong, and reveals nothing about the key.
            stream.write(&[0; PROOF_BYTES], at_once)?;
            return Err(wrong_key());
        }
        stream.write(&key.sign("accept", &self.ours, theirs), at_once).map(|()| true)
    }
}

fn wrong_key() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, "the two ends hold different secrets")
}
