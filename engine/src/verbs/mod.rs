//! InfiniBand and RoCE adapters, through libibverbs. This module knows nothing of ranks or messages: the control plane
//! joins two [`Link`]s, and the RDMA transport sends on them.

mod adapter;
mod layout;
mod link;
mod nearest;
mod options;
mod ports;
mod queues;
mod sys;

pub(crate) use adapter::{Access, Adapter, Adapters, MemoryRegion};
pub(crate) use layout::{Half, SLOTS};
pub(crate) use link::{Link, LinkAddress, LinkCounts, LinkFault, RemoteMemory, Write};
pub use options::RdmaOptions;
pub use ports::rdma_network;
pub(crate) use ports::{RdmaOffer, RdmaPorts};
pub(crate) use sys::Segment;
