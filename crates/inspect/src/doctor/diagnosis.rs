//! What the doctor reports.

use std::collections::BTreeMap;

use ringtune_api::{Finding, Severity};
use ringtune_core::{Algorithm, Collective, Protocol};
use serde::Serialize;

/// What a job used, and what is wrong with that.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Diagnosis {
    /// At most one for each code, the first cause first: errors before warnings, each in the log's order.
    pub findings: Vec<Finding>,
    /// What NCCL really used.
    pub used: Usage,
    /// Whether the log has INFO lines. Without them most faults cannot be seen.
    pub has_info: bool,
    /// NCCL's first warning, which may be about a fault that has no code.
    pub first_warning: Option<String>,
}

impl Diagnosis {
    /// Whether a finding is at least as grave as `severity`.
    pub fn reaches(&self, severity: Severity) -> bool {
        self.findings.iter().any(|finding| finding.severity >= severity)
    }
}

/// What NCCL really used. Whatever the log does not tell is empty.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// Its releases.
    pub versions: Vec<String>,
    /// How many hosts wrote to the log.
    pub hosts: usize,
    /// The ranks of the largest communicator.
    pub ranks: Option<u32>,
    /// The most nodes that a communicator spans.
    pub nodes: Option<u32>,
    /// The networks that it chose, whether or not data crossed them.
    pub networks: Vec<String>,
    /// How many connections took each path, such as `P2P` or `NET/IB/GDRDMA`.
    pub transports: BTreeMap<String, u64>,
    /// The channel counts of its communicators.
    pub channels: Vec<u32>,
    /// The tuner plugin.
    pub tuner: Option<String>,
    /// The settings of its calls, which it logs with `TUNING` in `NCCL_DEBUG_SUBSYS`.
    pub algorithms: Vec<Choice>,
    /// The variables that it read.
    pub variables: BTreeMap<String, String>,
}

/// An algorithm and protocol, with the calls that they were chosen for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Choice {
    /// The collective, which old releases do not log.
    pub collective: Option<Collective>,
    /// The algorithm.
    pub algorithm: Algorithm,
    /// The protocol.
    pub protocol: Protocol,
    /// The most channels of a call, which old releases do not log.
    pub channels: Option<u32>,
    /// The smallest call, as NCCL logs it.
    pub min_bytes: u64,
    /// The largest call.
    pub max_bytes: u64,
    /// How many calls there were.
    pub calls: u64,
}
