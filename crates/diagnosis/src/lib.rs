//! From evidence to findings: what is wrong, who is at fault, and what to do.
//!
//! **This crate is internal to ringtune,** and any release may change it.
//!
//! It does no I/O and reads no clock. Callers gather the evidence, and every analysis gives the same [`Finding`].

mod cause;
mod finding;
#[cfg(feature = "logs")]
pub mod logs;
mod waits;

pub use cause::{FindingCode, Severity};
pub use finding::{Culprit, Finding, merge_findings};
pub use waits::{RankState, Stall, follow_waits};
