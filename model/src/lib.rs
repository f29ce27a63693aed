//! The types that ringtune's parts share: sweeps, trials, fingerprints and profiles.
//!
//! This crate does no I/O. Readers take bytes and return either a valid value or an [`Invalid`]
//! that names the field at fault.

#[macro_use]
mod words;

mod candidate;
mod collective;
mod document;
mod fingerprint;
mod invalid;
mod pods;
mod profile;
mod revision;
mod size;
mod sweep;
mod trial;

pub use candidate::{Algorithm, Backend, Candidate, MAX_CHANNELS, Protocol, Setting, Transport};
pub use collective::{Collective, DataType, ReduceOp};
pub use document::{MAX_DOCUMENT_BYTES, read_document, to_yaml};
pub use fingerprint::Fingerprint;
pub use invalid::{Invalid, check_name};
pub use pods::{
    Amount, EnvSource, EnvVar, FieldPath, KeyIn, PullPolicy, RESERVED_VARIABLES, Resources, SecretName,
    TaintEffect, Toleration, TolerationOperator,
};
pub use profile::{Profile, Rule, Shape};
pub use revision::{Cluster, ENV_FILE, PROFILE_FILE, Revision, USUAL_DIRECTORY, file_hash, read_env_file};
pub use size::Size;
pub use sweep::{MAX_RANKS, Metadata, Search, Sizes, Sweep, SweepSpec};
pub use trial::{
    Assignment, Join, Joined, Outcome, Phase, Purpose, Rejection, Report, SizeResult, Stage, SweepStatus,
    SweepToken, Timing, Trial, Verdict,
};
pub use words::UnknownWord;
