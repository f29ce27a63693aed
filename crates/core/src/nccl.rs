//! NCCL's versions, and its numbers for collectives, algorithms and protocols.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Algorithm, Collective, Protocol};

/// The tuner plugin's file.
pub const PLUGIN_FILE: &str = "libnccl-tuner-ringtune.so";
/// The plugin is its own profiler. This is the name that NCCL looks for it under.
pub const PROFILER_FILE: &str = "libnccl-profiler-ringtune.so";

/// Whether the value of one of NCCL's plugin variables means ringtune's plugin.
pub fn names_ringtune(value: &str) -> bool {
    value == "ringtune" || value == crate::pod::PLUGIN_NAME || value.ends_with("-ringtune.so")
}

/// The values that the `text` of an `nccl.conf` gives the variable `name`. NCCL takes the first.
pub fn conf_values<'a>(text: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    text.lines().filter_map(move |line| line.strip_prefix(name)?.strip_prefix('='))
}

/// The collectives that a tuner is asked about, each at the index that is NCCL's number for it.
pub const NCCL_COLLECTIVES: [Collective; 5] = {
    use Collective::*;
    [Broadcast, Reduce, AllGather, ReduceScatter, AllReduce]
};
/// The algorithms, each at the index that is NCCL's number for it.
pub const NCCL_ALGORITHMS: [Algorithm; 7] = {
    use Algorithm::*;
    [Tree, Ring, CollNetDirect, CollNetChain, NVLS, NVLSTree, PAT]
};
/// The protocols, each at the index that is NCCL's number for it.
pub const NCCL_PROTOCOLS: [Protocol; 3] = [Protocol::LL, Protocol::LL128, Protocol::Simple];

/// Google's network plugins check NCCL's variables against the file that this names. `NCCL_PROTO` is then the cloud's
/// choice for its own hardware, and a job that unsets it may be stopped.
const CLOUD_CHECKER_VARIABLE: &str = "NCCL_SHIMNET_GUEST_CONFIG_CHECKER_CONFIG_FILE";

/// Whether `NCCL_PROTO` is the value that Google's checker asks for, among the variables that `read` gives.
pub fn cloud_sets_protocols(read: impl Fn(&str) -> Option<String>) -> bool {
    let is_the_cloud_s = |value: String| ["Simple", "Simple,LL128"].contains(&value.as_str());
    read(CLOUD_CHECKER_VARIABLE).is_some() && read("NCCL_PROTO").is_some_and(is_the_cloud_s)
}

/// A release of NCCL: its major, minor and patch numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NcclVersion(pub u32, pub u32, pub u32);

impl NcclVersion {
    /// The first that loads the plugin.
    pub const FIRST_WITH_PLUGIN: Self = Self(2, 21, 5);
    /// The first that tells a profiler which setting ran, in a form that later ones still accept.
    pub const FIRST_TO_MEASURE: Self = Self(2, 24, 3);
    /// The first that reads `NCCL_CTA_POLICY`.
    pub const FIRST_WITH_CTA_POLICY: Self = Self(2, 27, 3);

    /// The version that `ncclGetVersion` means by `code`.
    pub const fn from_code(code: u32) -> Self {
        let scale = if code < 10_000 { 1000 } else { 10_000 };
        Self(code / scale, code % scale / 100, code % 100)
    }

    /// Whether it takes a plugin's path. A few releases take only a name, to find on the library path.
    pub fn opens_paths(self) -> bool {
        !(Self(2, 27, 0)..Self(2, 27, 5)).contains(&self)
    }
}

impl FromStr for NcclVersion {
    type Err = String;

    /// Reads `2.27.5`, also as tags, packages and logs spell it: `v2.27.5-1`, `2.27.5+cuda12.9`.
    fn from_str(text: &str) -> Result<Self, String> {
        let release = text.trim().trim_start_matches(['v', 'V']).split(['-', '+', ' ']).next();
        let numbers: Result<Vec<u32>, _> = release.unwrap_or_default().split('.').map(str::parse).collect();
        match numbers.as_deref() {
            Ok(&[major, minor, patch]) => Ok(Self(major, minor, patch)),
            _ => Err(format!("{text:?} is not an NCCL version; expected three numbers, as in 2.27.5")),
        }
    }
}

impl fmt::Display for NcclVersion {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}.{}", self.0, self.1, self.2)
    }
}
