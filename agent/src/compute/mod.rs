//! Compute that stands for a model's. It is a fixed amount of work, measured out while nothing else runs, so
//! whatever sending takes from it shows in the step time.

mod cores;
mod multiprocessors;

pub(crate) use cores::Cores;
pub(crate) use multiprocessors::Multiprocessors;
