//! Runs that another benchmark has made, in the form that the tuner takes them in.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Algorithm, Collective, DataType, Fingerprint, Protocol, Setting};

/// One run of nccl-tests, of one element type.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Recording {
    /// What it ran on.
    pub testbed: Testbed,
    /// The collective.
    pub collective: Collective,
    /// What NCCL was told to use.
    pub forced: Forced,
    /// What was wrong with its outputs. Its times then count for nothing.
    pub fault: Option<String>,
    /// Its times. A size comes more than once where the run went through several cycles.
    pub times: Vec<RecordedTime>,
}

/// All that runs must have in common for their times to be set side by side.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Testbed {
    /// The hosts, as far as they are known.
    pub hosts: BTreeSet<String>,
    /// The hardware and software, as far as they are known.
    pub fingerprint: Fingerprint,
    /// The nodes.
    pub nodes: u32,
    /// The ranks on all nodes together.
    pub ranks: u32,
    /// The element type.
    pub datatype: DataType,
}

/// The choices that variables took from NCCL. A run with none is of the default.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Forced {
    /// The variables.
    pub variables: BTreeMap<String, String>,
    /// The algorithm, if they leave only one.
    pub algorithm: Option<Algorithm>,
    /// The protocol, if they leave only one.
    pub protocol: Option<Protocol>,
    /// The most channels.
    pub channels: Option<u32>,
    /// Whether that is also the fewest, which no rule can ask for.
    pub pins_channels: bool,
    /// Whether they turn LL128 on without NCCL's check that it is safe.
    pub enables_ll128: bool,
}

/// One row of a run.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RecordedTime {
    /// The size of the whole buffer.
    pub bytes: u64,
    /// The time per call, in microseconds.
    pub time_us: f64,
    /// Whether the output was checked.
    pub is_checked: bool,
    /// What ran, if that is known.
    pub observed: Option<Setting>,
}
