//! Checked and timed calls, the same for every backend.

mod bench;
mod executor;
mod harness;
mod layout;
mod links;
mod measurement;
mod pattern;
mod replay;
mod sending;
mod steps;
mod trial;

pub use bench::{BenchRow, RowRequest, Timed};
pub(crate) use executor::{CallBuffer, CallOptions, Executor, Rewrite, line_up};
pub use harness::{Harness, JobInfo};
pub(crate) use layout::CallLayout;
pub(crate) use replay::StepReplay;
pub(crate) use sending::SendRequest;
