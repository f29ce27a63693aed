//! The RDMA transport: queues of messages made of one-sided writes on reliable connections.
//!
//! A message is one write, with an immediate value that tells the receiver of it. It goes to the receiver's next slot,
//! or straight to its destination if the receiver has sent a *notice* of that, for a whole call or for one message.
//! Every write also carries the number of messages that its sender has released, which are the *credits* for the other
//! direction.

mod connection;
mod counts;
mod fallback;
mod lane_link;
mod memory;
mod rails;
mod signal;
mod state;

pub(super) use connection::RdmaConnection;
pub use counts::RdmaCounts;
pub(super) use fallback::report_unreachable;
pub use fallback::tcp_fallbacks;
#[cfg(feature = "cuda")]
pub(crate) use memory::{GpuRegistration, StagingMemory};
pub(super) use rails::explain_link_failure;
pub(super) use state::RdmaState;
