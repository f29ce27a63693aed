//! The driver's calls.

mod capture;
pub(crate) mod context;
mod devices;
mod events;
mod graphs;
mod kernels;
pub(crate) mod memory;
pub(crate) mod status;
pub(crate) mod streams;
mod work;
