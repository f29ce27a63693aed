//! The `ringtune` command, run as its users run it.

mod access;
mod bench;
mod browser;
mod chaos;
mod check;
mod common;
mod faults;
mod figures;
mod gpus;
mod hosts;
mod import;
mod inspect;
mod jobs;
mod monitoring;
mod racks;
mod releases;
mod results;
mod tune;
mod upkeep;
mod usage;
mod verbs_suite;
mod watch;
mod watched_jobs;
mod webhook;
mod workloads;
