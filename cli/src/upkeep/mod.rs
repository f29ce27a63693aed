//! The commands that look after a cluster, in a database or at a tuner.

pub mod approve;
pub mod clusters;
pub mod delete;
pub mod revisions;
pub mod rollback;
pub mod sweeps;
mod text;
pub mod transfer;
pub mod undo;
