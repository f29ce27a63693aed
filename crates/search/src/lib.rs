//! From a sweep's finished trials to its next trial or its conclusion. It does no I/O and reads no clock.
//!
//! Start at [`Searcher`], which runs a list of stages for each backend:
//!
//! | Stage | Module | Finds |
//! |---|---|---|
//! | Probes | `probes`, `fabric` | Racks, a node order, slow nodes and links |
//! | Survey | `searcher` | What a GPU backend offers |
//! | Variables | `variables` | NCCL's environment |
//! | Settings | `settings`, `exploring`, `confirming` | A setting for each size |
//! | Verification | `verification` | Whether the whole profile holds in a job |
//! | Steps | `steps` | Each workload's buckets and channels |
//!
//! `evidence` says what proves or refutes a gain, and `conclusion` and `incumbents` make the next profiles.
//!
//! **This crate is internal to ringtune,** and any release may change it.

mod budget;
mod cell;
mod conclusion;
mod confirming;
mod context;
mod evidence;
mod exclusions;
mod exploring;
mod fabric;
mod grouping;
mod history;
mod holds;
mod incumbents;
mod model;
mod plan;
mod posterior;
mod probes;
mod replay;
mod searcher;
mod settings;
mod space;
pub mod statistics;
mod steps;
mod variables;
mod verification;

pub use conclusion::Conclusion;
pub use exclusions::Disqualification;
pub use fabric::link_matrix;
pub use holds::{differ_only_in_software, signs_of_trouble, worse_transport};
pub use replay::{GridReplay, ReplayChoice, ReplayResult};
pub use searcher::{SearchDecision, Searcher};
pub use space::overrides_run_time_choice;
