//! The pages of fabric checks: all of them, one check, and one node's history.

pub(crate) mod check;
mod matrix;
pub(crate) mod nodes;
pub(crate) mod overview;
pub(super) mod verdicts;

pub(crate) use verdicts::worst_first;
