//! Unique ids: rendezvous that a program sets up for itself.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::handshake::AuthKey;
use super::listener::bind_tcp;
use super::rendezvous;
use crate::Error;
use crate::options::DEFAULT_TIMEOUT;

/// Where the ranks of one communicator meet, and the secret that lets them in.
///
/// One process makes it and passes its text to every rank. That process need not be a rank, but
/// must live until all have connected. An id serves once, and expires if unused for ten minutes.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct UniqueId {
    pub(super) address: SocketAddr,
    pub(super) key: AuthKey,
}

impl UniqueId {
    /// An id for ranks on this host.
    pub fn local() -> Result<Self, Error> {
        Self::new(Ipv4Addr::LOCALHOST.into())
    }

    /// An id for ranks that can reach `address`, which must be one of this host's.
    pub fn new(address: IpAddr) -> Result<Self, Error> {
        if address.is_unspecified() {
            return Err(Error::invalid("address", format!("no rank can connect to {address}")));
        }
        let (socket, port) = bind_tcp(Some(address), 0)
            .map_err(|error| Error::system(&format!("listen on {address}"), error))?;
        let key = AuthKey::random()?;
        rendezvous::host(socket, key, Default::default(), DEFAULT_TIMEOUT)?;
        Ok(Self { address: SocketAddr::new(address, port), key })
    }
}

impl fmt::Display for UniqueId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.address, hex::encode(self.key.0))
    }
}

/// Leaves out the secret.
impl fmt::Debug for UniqueId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "UniqueId({})", self.address)
    }
}

impl FromStr for UniqueId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = || {
            let (address, key) = text.trim().split_once('/')?;
            Some(Self { address: address.parse().ok()?, key: AuthKey(hex::FromHex::from_hex(key).ok()?) })
        };
        parse().ok_or_else(|| Error::invalid("unique id", "expected ADDRESS:PORT/ and 64 hexadecimal digits"))
    }
}

impl From<UniqueId> for String {
    fn from(id: UniqueId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for UniqueId {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}
