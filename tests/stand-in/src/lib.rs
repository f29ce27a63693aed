//! Stands in for `libcuda.so.1` and `libnccl.so.2` in tests. Its times are made up, and say nothing of any GPU.
//!
//! Device memory is host memory, and the engine's kernel runs on host threads. As NCCL, it has the
//! engine move the data between processes,
//! loads the tuner and the profiler that the environment names, and runs the cheapest cell of the
//! cost table. Its bindings to them are written apart from the plugin's own. `STAND_IN` holds a
//! [`machine::Machine`] as JSON, which makes settings slow, wrong or hung.

mod choice;
mod cuda;
mod exports;
mod machine;
mod nccl;
mod plugins;
mod point_to_point;
