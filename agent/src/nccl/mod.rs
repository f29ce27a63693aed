//! The `Nccl` backend: the image's own NCCL, steered through ringtune's plugin.

mod executor;
mod findings;
mod library;
mod log;
mod plugin;
mod probe;
mod setup;
mod watchdog;
#[cfg(test)]
mod wheel_tests;

pub(crate) use executor::NcclExecutor;
pub(crate) use findings::diagnose;
pub use probe::{NcclLibrary, NcclNode, Probe};
pub use setup::NcclSetup;
