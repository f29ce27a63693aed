//! The control plane: the rendezvous, opening connections, and noticing failures. No collective's data passes here.

mod abort;
mod background;
mod diagnosis;
mod handshake;
mod id;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod invariants;
mod joining;
mod listener;
mod plane;
mod rdma;
mod rendezvous;
mod roster;
mod server;
mod socket;
mod subgroup;
#[cfg(test)]
mod tests;

pub(crate) use abort::AbortState;
pub(crate) use background::spawn;
pub use id::UniqueId;
pub(crate) use joining::Membership;
pub(crate) use plane::ControlPlane;
pub(crate) use rdma::{LinkFailure, LinkRequest};
pub(crate) use roster::{Roster, RosterEntry};
pub(crate) use server::Endpoint;
pub(crate) use subgroup::{SubgroupContact, Subgroups};
