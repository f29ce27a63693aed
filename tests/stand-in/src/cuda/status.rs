//! The driver's errors.

use std::ffi::c_int;

pub(crate) const OUT_OF_MEMORY: c_int = 2;
pub(crate) const NO_DEVICE: c_int = 100;
pub(crate) const INVALID_DEVICE: c_int = 101;
pub(crate) const NOT_SUPPORTED: c_int = 801;
