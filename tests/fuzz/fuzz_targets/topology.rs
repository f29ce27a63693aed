//! The reader of topologies, in XML and as a matrix.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| ringtune_fuzz::topology(bytes));
