//! The faults that NCCL's logs can show.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use ringtune_core::Invalid;
use ringtune_core::limits::{TEXT_BYTES, check_printable};

/// One fault.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    /// Its kind.
    pub code: FindingCode,
    /// How grave it is.
    pub severity: Severity,
    /// What happened, in one sentence.
    pub summary: String,
    /// The line that shows it.
    pub evidence: String,
    /// The name of that line's file.
    pub file: String,
    /// That line's number.
    pub line: u64,
    /// What to do.
    pub advice: String,
}

impl Finding {
    /// Checks that its text is fit to store and to print.
    pub fn check(&self) -> Result<(), Invalid> {
        let Self { summary, evidence, file, advice, .. } = self;
        [("summary", summary), ("evidence", evidence), ("file", file), ("advice", advice)]
            .into_iter()
            .try_for_each(|(field, text)| check_printable(field, text, TEXT_BYTES))
    }
}

/// The findings of several nodes as one list: one for each code, and errors before warnings.
pub fn merge_findings(findings: impl IntoIterator<Item = Finding>) -> Vec<Finding> {
    let (mut merged, mut seen) = (Vec::from_iter(findings), HashSet::new());
    merged.sort_by_key(|finding| Reverse(finding.severity));
    merged.retain(|finding| seen.insert(finding.code));
    merged
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { code, severity, summary, evidence, file, line, advice } = self;
        write!(formatter, "{severity} {code}: {summary}\n   {file}:{line}: {evidence}\n   Remedy: {advice}")
    }
}

/// A kind of fault. It is written as its [`name`](Self::name).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
pub enum FindingCode {
    /// Data travels over TCP sockets.
    SocketFallback,
    /// Network traffic is copied through host memory.
    GdrOff,
    /// GPUs of one host do not reach each other directly.
    P2pOff,
    /// `/dev/shm` ran out.
    ShmTooSmall,
    /// NCCL chose an interface that other hosts cannot reach.
    WrongInterface,
    /// Ranks run different releases of NCCL, or the driver is too old for it.
    VersionMismatch,
    /// A tuner was asked for and is not in effect.
    TunerNotLoaded,
    /// A variable overrides the tuner, or differs between hosts.
    EnvOverride,
    /// LL128 is on without NCCL's check that it is safe.
    UnsafeProtocol,
}

impl FindingCode {
    /// The name used in JSON and messages.
    pub const fn name(self) -> &'static str {
        match self {
            Self::SocketFallback => "socket-fallback",
            Self::GdrOff => "gdr-off",
            Self::P2pOff => "p2p-off",
            Self::ShmTooSmall => "shm-too-small",
            Self::WrongInterface => "wrong-interface",
            Self::VersionMismatch => "version-mismatch",
            Self::TunerNotLoaded => "tuner-not-loaded",
            Self::EnvOverride => "env-override",
            Self::UnsafeProtocol => "unsafe-protocol",
        }
    }

    /// The name as the reason of a Kubernetes condition.
    pub const fn reason(self) -> &'static str {
        match self {
            Self::SocketFallback => "SocketFallback",
            Self::GdrOff => "GdrOff",
            Self::P2pOff => "P2pOff",
            Self::ShmTooSmall => "ShmTooSmall",
            Self::WrongInterface => "WrongInterface",
            Self::VersionMismatch => "VersionMismatch",
            Self::TunerNotLoaded => "TunerNotLoaded",
            Self::EnvOverride => "EnvOverride",
            Self::UnsafeProtocol => "UnsafeProtocol",
        }
    }
}

impl fmt::Display for FindingCode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

ringtune_core::words! {
    /// How grave a finding is.
    pub enum Severity as "severity" {
        /// The job runs, but slower or less safely than it could.
        Warning | "warn",
        /// The job fails or hangs.
        Error,
    }
}
