//! Calls that progress while the caller computes.

mod communicator;
mod handle;
mod mailbox;
mod matching;
mod progress;
mod requests;

pub use communicator::NonBlocking;
pub use handle::Handle;
pub use mailbox::{Mailbox, Message};
