//! Both ends of a new connection prove that they hold one key, without sending it.
//!
//! Each communicator has a key of its own, so a connection can never join another one. The data
//! that follows is neither encrypted nor signed.

use std::io;

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use socket2::SockAddr;

use super::wire::{Limit, Wire};
use crate::Error;

/// The last byte is the version of everything that ranks say to each other.
const GREETING: [u8; 9] = *b"ringtune\x01";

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

    /// Connects to a listener that holds this key.
    pub(super) fn dial(&self, address: &SockAddr, limit: Limit<'_>) -> io::Result<Wire> {
        let wire = Wire::connect(address, limit)?;
        if wire.read(limit)? != GREETING {
            return Err(io::Error::new(
                io::ErrorKind::InvalidData,
                "another program or version listens there",
            ));
        }
        let (theirs, ours) = (wire.read::<16>(limit)?, random::<16>()?);
        wire.write(&[&ours[..], &self.sign("dial", &theirs, &ours)].concat(), limit)?;
        self.mac("accept", &theirs, &ours).verify_slice(&wire.read::<32>(limit)?).map_err(|_| wrong_key())?;
        Ok(wire)
    }

    /// Checks that whoever connected holds this key.
    pub(super) fn accept(&self, wire: &Wire, limit: Limit<'_>) -> io::Result<()> {
        let ours = random::<16>()?;
        wire.write(&[&GREETING[..], &ours].concat(), limit)?;
        let (theirs, proof) = (wire.read::<16>(limit)?, wire.read::<32>(limit)?);
        if self.mac("dial", &ours, &theirs).verify_slice(&proof).is_err() {
            // A blank answer tells a rank with the wrong secret what is wrong, and a stranger nothing.
            wire.write(&[0; 32], limit)?;
            return Err(wrong_key());
        }
        wire.write(&self.sign("accept", &ours, &theirs), limit)
    }
}

fn wrong_key() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, "the two ends hold different secrets")
}
