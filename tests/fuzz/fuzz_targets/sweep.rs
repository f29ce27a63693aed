//! The reader of Sweep files.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| ringtune_fuzz::sweep(bytes));
