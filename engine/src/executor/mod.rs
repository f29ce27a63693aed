//! Runs a program on host memory. It never waits: it runs until it is blocked, and says what it waits for.

mod execution;
mod prepared;
mod recent;
mod step;

pub(crate) use execution::{Advance, Execution};
pub(crate) use prepared::{CallKey, PreparedCall, SCRATCH_BYTES};
pub(crate) use recent::{RECEIVING, RecentCalls};
pub(crate) use step::Need;
