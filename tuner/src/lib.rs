//! Chooses trials, keeps their results, and publishes profiles.
//!
//! The search is a pure function of a sweep's finished trials. The [`Service`] runs it inside the
//! transaction that finishes a trial, so a tuner holds no state that a restart could lose, and
//! several can share one database. [`serve`] puts the service behind HTTP.
//!
//! **This crate is internal to ringtune,** and any release may change it.

mod analysis;
mod blocking;
mod catalog;
mod clock;
mod error;
mod export;
mod health;
mod http;
mod ids;
mod import;
mod job;
mod live;
mod overview;
mod pages;
mod revision;
mod service;
mod store;
mod undo;
mod upkeep;
mod usage;

pub use analysis::{
    Change, ChangeSubject, Comparison, Explanation, FittedLink, Grounds, LinkRates, NodeRates, ProfileChange,
    ProfileFigures, RuleEvidence, SettingChange, SharedFit, SizeComparison, Trend, Tried,
};
pub use error::Error;
pub use export::ExportReader;
pub use http::{ServerSettings, Tls, Token, WorkerNodes, serve};
pub use ids::{SHORT_ID_CHARS, short_id};
pub use import::{Disagreement, disagreements, slow_hosts};
pub use job::{DatedFinding, JobActivity, JobDetail, KeptDump};
pub use ringtune_api::Finished;
pub use service::Service;
pub use service::analysis::ExplainQuery;
pub use service::jobs::check_dump_name;
pub use service::retention::{Expired, Retention};
pub use store::{Database, JobRun, NewPin, Pin, Store};
pub use upkeep::{
    DeleteOptions, Deletion, PinnedJob, PinnedJobs, RevisionDetail, RevisionSummary, RevisionSwitch,
    StoredCounts, TransferredCluster,
};
pub use usage::{CallUsage, ClusterUsage, SlowRule, TimeInCalls};
