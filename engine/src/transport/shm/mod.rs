//! The transport between two ranks of one host.
//!
//! Messages go through queues in a segment that the two share. A long one whose payload or destination lies in a
//! [`SharedBuffer`](crate::SharedBuffer) leaves only its header there.

mod connection;
mod delivery;
mod layout;
mod mapped_queues;
mod segment;
mod streaming;

pub(crate) use connection::ShmConnection;
pub(crate) use segment::Segment;
