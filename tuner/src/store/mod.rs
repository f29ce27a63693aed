//! The tuner's tables, on PostgreSQL or SQLite, with one set of queries for both. It decides nothing.
//!
//! Most functions take a connection, so that the service can put several in one transaction. Every transaction
//! that writes begins by writing the row that it is about. That takes PostgreSQL's row lock and SQLite's write
//! lock alike, so what it then reads stays true.

pub(crate) mod checks;
mod cluster_reader;
mod columns;
mod counters;
pub(crate) mod deletion;
pub(crate) mod expiry;
pub(crate) mod ids;
pub(crate) mod imports;
pub(crate) mod jobs;
pub(crate) mod lineage;
mod open;
mod pins;
mod pool;
pub(crate) mod reports;
pub(crate) mod revisions;
pub(crate) mod summaries;
pub(crate) mod sweeps;
pub(crate) mod tables;
pub(crate) mod trials;

pub(crate) use cluster_reader::{ClusterDeletions, ClusterReader, DeletionsByCluster};
use columns::{RowExt, to_json};
pub(crate) use counters::{Counter, Counters, FetchResult};
pub use open::Database;
pub use pins::{JobRun, NewPin, Pin};
pub use pool::Store;
pub(crate) use revisions::Published;
pub(crate) use sweeps::SweepEntry;
