//! Exporting functions to C.

use std::ffi::{CStr, c_char, c_int};

/// Exports each function under its own name. A result that is left out means success.
macro_rules! exports {
    ($(fn $name:ident($($argument:tt: $kind:ty),*) $body:block)+) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($argument: $kind),*) -> std::ffi::c_int {
            #[allow(clippy::redundant_closure_call, reason = "a body may return early")]
            crate::exports::Status::code((|| $body)())
        }
    )+};
}
pub(crate) use exports;

/// Defines `modelled`, which gives the address of the function for a name. Several names can share one function.
macro_rules! functions {
    ($(fn $($name:ident)|+ ($($argument:tt: $kind:ty),*) $body:block)+) => {
        pub(super) fn modelled(name: &str) -> Option<usize> {
            match name {
                $($(stringify!($name))|+ => {
                    extern "C" fn function($($argument: $kind),*) -> std::ffi::c_int {
                        #[allow(clippy::redundant_closure_call, reason = "a body may return early")]
                        crate::exports::Status::code((|| $body)())
                    }
                    Some(function as *const () as usize)
                })+
                _ => None,
            }
        }
    };
}
pub(crate) use functions;

pub(crate) fn text(pointer: *const c_char) -> String {
    // SAFETY: only C callers give these, as C strings.
    unsafe { CStr::from_ptr(pointer) }.to_str().unwrap().into()
}

pub(crate) trait Status {
    fn code(self) -> c_int;
}

impl Status for () {
    fn code(self) -> c_int {
        0
    }
}

impl Status for Result<(), c_int> {
    fn code(self) -> c_int {
        self.err().unwrap_or(0)
    }
}

pub(crate) fn require(holds: bool, error: c_int) -> Result<(), c_int> {
    holds.then_some(()).ok_or(error)
}

/// A place that the caller gives for a result.
#[repr(transparent)]
pub(crate) struct Out<T>(*mut T);

impl<T> Out<T> {
    pub(crate) fn set(self, value: T) {
        // SAFETY: only C callers make these, from a place of that type.
        unsafe { self.0.write(value) }
    }
}

impl Out<u8> {
    /// The caller must have given that much room.
    pub(crate) fn fill(self, bytes: &[u8]) {
        // SAFETY: only C callers make these, with the room that they state.
        unsafe { self.0.copy_from(bytes.as_ptr(), bytes.len()) }
    }
}
