//! Simulates a model's compute. The amount of work is calibrated on an idle rank and then fixed, so the step time
//! shows any processor time that communication takes from it.

mod cores;
mod multiprocessors;

pub(crate) use cores::CpuLoad;
pub(crate) use multiprocessors::Multiprocessors;
