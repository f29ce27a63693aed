//! Bounded queues of messages between pairs of ranks.
//!
//! Code outside this module sees only [`Connection`], and never which transport implements it. To add a transport,
//! implement that trait, and add it to `AnyConnection`, to `dispatch!` and to `Connections::connect`.

mod connection;
mod connections;
mod header;
mod queue;
mod rdma;
mod rdma_lanes;
mod shm;
mod tcp;
mod tcp_health;

pub(crate) use connection::{Connection, ConnectionError, MIN_BYPASS_BYTES, Outgoing, WaitDescriptor};
pub(crate) use connections::Connections;
pub(crate) use header::MessageHeader;
#[cfg(feature = "cuda")]
pub(crate) use rdma::{GpuRegistration, StagingMemory};
pub use rdma::{RdmaCounts, tcp_fallbacks};
