//! Finds faults in what NCCL logged.
//!
//! A reader turns each record of a log into a [`LogEntry`] and adds it to [`LogFacts`], which then gives a [`Diagnosis`].
//! A cause that one warning proves is a row in `symptoms.rs`. One that takes several lines is a function in `checks.rs`.

mod checks;
mod entry;
mod facts;
mod hosts;
mod report;
mod sighting;
mod symptoms;
mod variables;

pub use entry::{ChannelPath, LogEntry, LogEvent, LogLevel, TunerEvent};
pub use facts::LogFacts;
pub use report::{Diagnosis, LoggedCalls, Usage};
pub use variables::{ALGO, PROTO, enables_ll128, only_choice};
