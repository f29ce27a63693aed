//! The library that NCCL loads to apply a profile. It has no Rust interface.
//!
//! NCCL asks a tuner before each collective, and hands it a table of what each algorithm and
//! protocol is thought to cost. This one first lets the tuner that it displaced answer, and then
//! makes a rule's choice the cheapest. It starts no thread and opens no connection.

mod abi;
mod communicator;
mod costs;
mod displaced;
mod entry;
mod host;
mod profiler;
mod profiles;
mod rules;
mod steering;
