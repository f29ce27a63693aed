//! The CUDA executor: the real host code and the kernel's own source, behind the stand-in driver.
#![cfg(feature = "cuda")]

#[macro_use]
#[path = "../plain/mod.rs"]
mod plain;

mod faults;
mod graphs;
mod overlap;
mod peers;
mod ranks;
mod recording;
mod reference;
mod ring;
mod splits;
mod streams;
mod traffic;
mod verbs_suite;
