//! Memory that a host's ranks share.

use pyo3::prelude::*;

use crate::error::fail;

/// Zeroed bytes, which Python reaches by their address for as long as this lives.
#[pyclass(frozen)]
pub(crate) struct SharedBuffer {
    #[pyo3(get)]
    address: usize,
    _memory: ringtune_engine::SharedBuffer<u8>,
}

#[pymethods]
impl SharedBuffer {
    #[new]
    fn new(python: Python<'_>, length: usize) -> PyResult<Self> {
        let mut memory =
            python.detach(|| ringtune_engine::SharedBuffer::<u8>::zeroed(length)).map_err(fail)?;
        Ok(Self { address: memory.as_mut_ptr().expose_provenance(), _memory: memory })
    }
}
