//! Collectives, settings, profiles and rule lookup: all that the engine and the NCCL plugin need.
//!
//! **This crate is internal to ringtune,** and any release may change it, except for what `ringtune-engine` re-exports.
//!
//! It does no I/O. Readers take bytes and return either a valid value or an [`Invalid`]
//! that names the field at fault.

#[macro_use]
#[doc(hidden)]
pub mod words;

mod algorithm;
mod backend;
mod buckets;
mod candidate;
mod collective;
#[doc(hidden)]
pub mod document;
mod export;
mod fingerprint;
#[doc(hidden)]
pub mod invalid;
#[doc(hidden)]
pub mod limits;
mod nccl;
pub mod pod;
mod profile;
mod revision;
mod rule;
mod selection;
mod size;
mod switches;
#[doc(hidden)]
pub mod text;
#[doc(hidden)]
pub mod variables;

pub use algorithm::{Algorithm, Paths, Protocol, Transport};
pub use backend::{Backend, Capabilities, MAX_CHANNELS};
pub use buckets::{Buckets, Framework, Parallelism, Workloads, check_bucket_size};
pub use candidate::{Candidate, Setting};
pub use collective::{Collective, DataType, ReduceOp};
pub use document::{MAX_DOCUMENT_BYTES, read_document, to_yaml};
pub use export::{EFFICIENCY_NOTE, Export, Format, plugin_variables};
pub use fingerprint::{Fingerprint, MAX_FACTS};
pub use invalid::{Invalid, check_name};
pub use limits::MAX_RANKS;
pub use nccl::{
    NCCL_ALGORITHMS, NCCL_COLLECTIVES, NCCL_PROTOCOLS, NcclVersion, PLUGIN_FILE, PROFILER_FILE,
    cloud_sets_protocols, conf_values, names_ringtune,
};
pub use profile::{Profile, Shape};
pub use revision::{
    Cluster, DEFAULT_DIRECTORY, ENV_FILE, PROFILE_FILE, Revision, RevisionName, file_hash, read_env_file,
};
pub use rule::{Rule, overlay_rules};
pub use selection::{JobTraits, Selection};
pub use size::Size;
#[doc(hidden)]
pub use size::without_zero_fraction;
pub use switches::{DEFAULT_INLINE_BYTES, MAX_INLINE_BYTES, MAX_QUEUE_PAIRS, MIN_QUEUE_PAIR_BYTES, Switches};
pub use variables::{VariableValue, describe_variables};
pub use words::UnknownWord;
