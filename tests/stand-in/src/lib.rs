//! Stands in for the GPU in tests. Its times are made up, and say nothing of any real one.
//!
//! One shared library is linked under three names:
//!
//! - As `libcuda.so.1` it is the driver. Device memory is host memory, a stream is a thread, and the engine's kernel
//!   runs on host threads. Events, captures and graphs follow `cuda.h`, and what that forbids fails here too.
//! - As `libnccl.so.2` it passes each call on to NVIDIA's own library, which makes every decision. It then does what
//!   the kernel that NCCL launched would do: it moves and reduces the data, ends the call, and takes time.
//! - As `libnvidia-ml.so.1` it describes the GPUs to NCCL.
//!
//! `STAND_IN` holds a [`machine::Machine`] as JSON, which names the NCCL, and makes settings slow, wrong or hung.

mod cuda;
mod exports;
mod machine;
mod nccl;
