//! The reader of NCCL's logs.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| ringtune_fuzz::log(bytes));
