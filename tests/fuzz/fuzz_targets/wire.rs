//! The readers of what ranks say to each other.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| ringtune_fuzz::wire(bytes));
