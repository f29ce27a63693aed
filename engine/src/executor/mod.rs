//! Runs a program on host memory. It never waits: it runs until it is blocked, and says what it waits for.

mod execution;
mod prepared;
mod step;

pub(crate) use execution::{Advance, Execution};
pub(crate) use prepared::{CallKey, PreparedCall, SCRATCH_BYTES};
pub(crate) use step::Need;
