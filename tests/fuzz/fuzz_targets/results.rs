//! The reader of results, in text, JSON and CSV.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| ringtune_fuzz::results(bytes));
