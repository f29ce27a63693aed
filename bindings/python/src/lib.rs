//! `ringtune._native`: what the Python package shares with the rest of ringtune. It is no public interface.

mod engine;
mod settings;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

pyo3::create_exception!(
    ringtune,
    Error,
    PyRuntimeError,
    "A failure of ringtune's. Its text names the cause."
);

fn fail(cause: impl std::fmt::Display) -> PyErr {
    Error::new_err(cause.to_string())
}

/// Refuses a Sweep file that could not run.
#[pyfunction]
fn check_sweep(text: &str) -> PyResult<()> {
    ringtune_api::Sweep::read(text.as_bytes()).map(drop).map_err(fail)
}

#[pymodule(name = "_native")]
mod native {
    #[pymodule_export]
    use super::engine::{Communicator, Handle};
    #[pymodule_export]
    use super::settings::Settings;
    #[pymodule_export]
    use super::{Error, check_sweep};

    #[pymodule_export]
    const VERSION: &str = ringtune_engine::VERSION;
}
