//! The types that ringtune's parts share: sweeps, trials, fingerprints and profiles.
//!
//! **This crate is internal to ringtune,** and any release may change it, except for what `ringtune-engine` re-exports.
//!
//! It does no I/O. Readers take bytes and return either a valid value or an [`Invalid`]
//! that names the field at fault.

#[macro_use]
mod words;

mod candidate;
mod collective;
mod document;
mod export;
mod finding;
mod fingerprint;
mod grid;
mod groups;
mod invalid;
mod limits;
mod nccl;
mod network;
mod overlay;
mod pods;
mod profile;
mod recording;
mod revision;
mod search;
mod size;
mod status;
mod sweep;
mod switches;
mod trial;
mod variables;
mod workload;

pub use candidate::{Algorithm, Backend, Candidate, MAX_CHANNELS, Protocol, Setting, Transport};
pub use collective::{Collective, DataType, ReduceOp};
pub use document::{MAX_DOCUMENT_BYTES, read_document, to_yaml};
pub use export::{Export, Format, plugin_variables};
pub use finding::{Finding, FindingCode, Severity, merge_findings};
pub use fingerprint::Fingerprint;
pub use grid::{Grid, GridRow};
pub use groups::{Group, Groups};
pub use invalid::{Invalid, check_name};
pub use nccl::{
    JobTraits, NCCL_ALGORITHMS, NCCL_COLLECTIVES, NCCL_PROTOCOLS, NcclVersion, PLUGIN_FILE, Selection,
};
pub use network::{Link, LinkMatrix, Network};
pub use overlay::overlay_rules;
pub use pods::{
    Amount, EnvSource, EnvVar, FieldPath, KeyIn, PullPolicy, RESERVED_VARIABLES, Resources, SecretName,
    TaintEffect, Toleration, TolerationOperator,
};
pub use profile::{Profile, Rule, Shape};
pub use recording::{Forced, Import, ImportedSweep, MAX_IMPORT_BYTES, RecordedTime, Recording, Testbed};
pub use revision::{Cluster, ENV_FILE, PROFILE_FILE, Revision, USUAL_DIRECTORY, file_hash, read_env_file};
pub use search::Search;
pub use size::Size;
pub use status::{Phase, Rejection, SizeResult, Stage, SweepStatus, Verdict};
pub use sweep::{MAX_RANKS, Metadata, Sizes, Sweep, SweepSpec};
pub use switches::Switches;
pub use trial::{
    Assignment, Invitation, Join, Joined, Offer, Outcome, Purpose, Report, SweepToken, Timing, Trial,
};
pub use variables::{VariableValue, describe_variables};
pub use words::UnknownWord;
pub use workload::{
    Action, Buckets, Flow, Framework, MAX_TENSORS, MAX_WORKLOADS, Parallelism, Preset, Step, StepPoint,
    Tensor, Training, Transfer, WORKLOAD_SHARE, Workload, WorkloadResult, Workloads,
};
