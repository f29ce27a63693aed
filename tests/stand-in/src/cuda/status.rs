//! The driver's errors.

use std::ffi::{CStr, c_int};

macro_rules! errors {
    ($($name:ident = $code:literal,)+) => {
        $(pub(crate) const $name: c_int = $code;)+

        pub(super) fn name(code: c_int) -> &'static CStr {
            let name = match code {
                $($name => concat!("CUDA_ERROR_", stringify!($name), "\0"),)+
                _ => "CUDA_ERROR_UNKNOWN\0",
            };
            CStr::from_bytes_with_nul(name.as_bytes()).unwrap()
        }
    };
}

errors! {
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_HANDLE = 400,
    ILLEGAL_STATE = 401,
    NOT_READY = 600,
    NOT_SUPPORTED = 801,
    STREAM_CAPTURE_UNSUPPORTED = 900,
    STREAM_CAPTURE_INVALIDATED = 901,
    STREAM_CAPTURE_MERGE = 902,
    STREAM_CAPTURE_UNMATCHED = 903,
    STREAM_CAPTURE_UNJOINED = 904,
    STREAM_CAPTURE_ISOLATION = 905,
    CAPTURED_EVENT = 907,
    STREAM_CAPTURE_WRONG_THREAD = 908,
}
