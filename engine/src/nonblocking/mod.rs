//! Calls that progress while the caller computes.

mod communicator;
mod handle;
mod progress;

pub use communicator::NonBlocking;
pub use handle::Handle;
