//! The `ringtune` command, run as its users run it.

mod bench;
mod common;
mod faults;
mod hosts;
mod jobs;
mod nccl;
mod tune;
mod usage;
