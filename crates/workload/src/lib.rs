//! Training steps: what a job computes and sends, so that a sweep can judge settings by step time.
//!
//! **This crate is internal to ringtune,** and any release may change it.
//!
//! A user describes a [`Workload`], which becomes a [`Training`], which gives each rank its [`Action`]s. It does no I/O.

mod groups;
mod presets;
mod training;
mod workload;

pub use groups::{Group, Groups};
pub use presets::Preset;
pub use training::{Action, Flow, Step, Tensor, Training, Transfer};
pub use workload::{MAX_TENSORS, Workload};
