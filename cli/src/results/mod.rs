//! The commands that read stored results, from a database or from a tuner.

pub mod compare;
pub mod explain;
pub mod jobs;
pub mod predict;
mod prices;
mod quantity;
pub mod report;
