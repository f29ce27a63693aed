//! Sweeps, their tasks and their results: what the operator, the tuner and agents say to each other.
//!
//! **This crate is internal to ringtune,** and any release may change it.
//!
//! It does no I/O. Readers take bytes and return either a valid value or an
//! [`Invalid`](ringtune_core::Invalid) that names the field at fault.

mod finding;
mod grid;
mod groups;
mod network;
mod pods;
mod recording;
mod search;
mod status;
mod sweep;
mod trial;
mod workload;

pub use finding::{Finding, FindingCode, Severity, merge_findings};
pub use grid::{Grid, GridRow};
pub use groups::{Group, Groups};
pub use network::{Link, LinkMatrix, Network};
pub use pods::{
    Amount, EnvSource, EnvVar, FieldPath, KeyIn, PullPolicy, RESERVED_VARIABLES, Resources, SecretName,
    TaintEffect, Toleration, TolerationOperator,
};
pub use recording::{Forced, Import, ImportedSweep, MAX_IMPORT_BYTES, RecordedTime, Recording, Testbed};
pub use search::Search;
pub use status::{Phase, Rejection, SizeResult, Stage, SweepStatus, Verdict};
pub use sweep::{Metadata, Sizes, Sweep, SweepSpec};
pub use trial::{
    Assignment, Invitation, Join, Joined, Offer, Outcome, Purpose, Report, SweepToken, Timing, Trial,
};
pub use workload::{
    Action, Flow, MAX_TENSORS, MAX_WORKLOADS, Preset, Step, StepPoint, Tensor, Training, Transfer,
    WORKLOAD_SHARE, Workload, WorkloadResult,
};
