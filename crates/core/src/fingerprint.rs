//! The hardware and software that a result holds for.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::limits::{MAX_TEXT_BYTES, check_map};
use crate::{Invalid, NcclVersion, Transport};

/// The most facts from one source. A profile has a node's and a survey's together.
pub const MAX_FACTS: usize = 64;

/// Named facts about a node, such as its device and transport.
///
/// A result holds only for the fingerprint that it was measured on. Each backend records its own facts, a sweep's nodes must
/// agree on them, and a profile carries them so that a job on other hardware does not take it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(transparent)]
pub struct Fingerprint(pub BTreeMap<String, String>);

impl Fingerprint {
    /// The paths that data takes. For the engine it is a [`Transport`], with `Auto` for a mix. For
    /// NCCL it is a list, such as `NET/IB/GDRDMA, P2P`.
    #[doc(hidden)]
    pub const TRANSPORT: &str = "transport";
    /// The kind and rate of the adapters that the engine crosses nodes by. It is absent where that is TCP.
    #[doc(hidden)]
    pub const RDMA: &str = "rdma";
    /// How many pairs of the engine's GPUs are on each path, as in `Peer x24, Tcp x64`.
    #[doc(hidden)]
    pub const PATHS: &str = "paths";
    /// The GPU's model.
    #[doc(hidden)]
    pub const GPU: &str = "gpu";
    /// An NCCL version, such as `2.27.5`.
    #[doc(hidden)]
    pub const NCCL_VERSION: &str = "ncclVersion";
    /// The kinds and rates of the RDMA adapters that are nearest to the GPUs.
    #[doc(hidden)]
    pub const NICS: &str = "nics";
    /// The benchmark that imported results are from. ringtune's own have no such fact.
    #[doc(hidden)]
    pub const SOURCE: &str = "source";
    /// The reduction of imported results, unless that is a sum.
    #[doc(hidden)]
    pub const OPERATION: &str = "operation";

    /// One fact, if it is recorded.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// A short name for these facts, to select a profile with.
    pub fn id(&self) -> String {
        let json = serde_json::json!(self.0).to_string();
        hex::encode(&Sha256::digest(json)[..8])
    }

    /// The transport that was in use, if it is recorded.
    #[doc(hidden)]
    pub fn transport(&self) -> Option<Transport> {
        self.0.get(Self::TRANSPORT)?.parse().ok()
    }

    /// Checks the number and length of its facts.
    #[doc(hidden)]
    pub fn check(&self, field: &str, max_facts: usize) -> Result<(), Invalid> {
        check_map(field, &self.0, max_facts, MAX_TEXT_BYTES)?;
        match self.get(Self::NCCL_VERSION).map(str::parse::<NcclVersion>) {
            Some(Err(problem)) => Err(Invalid::new(Self::NCCL_VERSION, problem).within(field)),
            _ => Ok(()),
        }
    }

    /// One phrase for each fact in which `other` differs.
    #[doc(hidden)]
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let mut names: Vec<_> = self.0.keys().chain(other.0.keys()).collect();
        names.sort();
        names.dedup();
        let show = |fact: Option<&String>| fact.map_or("absent".into(), |text| format!("{text:?}"));
        names
            .into_iter()
            .map(|name| (name, self.0.get(name), other.0.get(name)))
            .filter(|(_, ours, theirs)| ours != theirs)
            .map(|(name, ours, theirs)| format!("{name} is {}, not {}", show(theirs), show(ours)))
            .collect()
    }
}

impl<'a> FromIterator<(&'a str, String)> for Fingerprint {
    fn from_iter<T: IntoIterator<Item = (&'a str, String)>>(facts: T) -> Self {
        Self(facts.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
    }
}
