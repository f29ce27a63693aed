//! `ringtune.Error`.

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

pyo3::create_exception!(
    ringtune,
    Error,
    PyRuntimeError,
    "A failure of ringtune's. Its text names the cause."
);

pub(crate) fn fail(cause: impl std::fmt::Display) -> PyErr {
    Error::new_err(cause.to_string())
}
