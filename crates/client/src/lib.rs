//! A blocking client for the tuner's HTTP API, for agents, jobs and the operator.
//!
//! Every request that is retried can safely be sent twice. Undoing, deleting and importing are sent only once.
//!
//! **This crate is internal to ringtune,** and any release may change it.

mod checks;
mod client;
mod error;
mod jobs;
mod routes;
mod trust;
mod upkeep;

pub use client::Client;
pub use error::Error;
pub use routes::{ConfigRequest, FetchedRevision};
