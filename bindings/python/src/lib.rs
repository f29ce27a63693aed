//! `ringtune._native`: what the Python package shares with the rest of ringtune. It is no public interface.

mod calls;
mod closable;
mod cuda;
mod engine;
mod error;
mod settings;
mod shared;

use error::{Error, fail};
use pyo3::prelude::*;

/// Refuses a Sweep file that could not run.
#[pyfunction]
fn check_sweep(text: &str) -> PyResult<()> {
    ringtune_api::Sweep::read(text.as_bytes()).map(drop).map_err(fail)
}

#[pymodule(name = "_native")]
mod native {
    #[pymodule_export]
    use super::cuda::CudaCommunicator;
    #[pymodule_export]
    use super::engine::{Communicator, Handle};
    #[pymodule_export]
    use super::settings::JobSettings;
    #[pymodule_export]
    use super::shared::SharedBuffer;
    #[pymodule_export]
    use super::{Error, check_sweep};

    #[pymodule_export]
    const VERSION: &str = ringtune_engine::VERSION;
}
