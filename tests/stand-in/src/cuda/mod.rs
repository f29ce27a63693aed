//! The driver's calls.

pub(crate) mod context;
mod devices;
mod kernels;
pub(crate) mod memory;
pub(crate) mod status;
pub(crate) mod streams;
