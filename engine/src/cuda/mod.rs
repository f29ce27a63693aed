//! The same collectives on GPU memory, each as one kernel launch on the caller's stream.
//!
//! ```no_run
//! use ringtune_engine::cuda::cudarc::driver::CudaContext;
//! use ringtune_engine::{Communicator, Options, ReduceOp, cuda};
//!
//! let (mut host, gpu) = (Communicator::from_env()?, 0);
//! let mut communicator = cuda::Communicator::new(&mut host, gpu, &Options::from_env()?)?;
//! let stream = CudaContext::new(gpu as usize)?.new_stream()?;
//! let mut data = stream.clone_htod(&[1.0_f32; 1024])?;
//! communicator.all_reduce_in_place(&mut data, ReduceOp::Sum, &stream)?;
//! communicator.synchronize()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod abi;
mod block_budget;
mod bucketer;
mod capture;
mod collectives;
mod communicator;
mod device_buckets;
mod driver;
mod gpu_direct;
mod group;
mod kernels;
mod launcher;
mod library;
mod nonblocking;
mod paths;
mod peer_access;
mod peer_memory;
mod programs;
mod proxy;
mod proxy_handle;
mod proxy_thread;
mod region;
mod ring;
mod rounds;
mod sequence;
mod slices;
mod split;
mod staging;
mod submission;
mod timing;
mod warnings;

pub use bucketer::{BucketStep, Bucketer};
pub use communicator::Communicator;
/// The version whose slices and streams the typed calls take.
pub use cudarc;
#[doc(hidden)]
pub use driver::error_name;
pub use driver::{NoGpu, start_driver};
pub use group::Group;
#[doc(hidden)]
pub use launcher::CallOrder;
pub use nonblocking::{Handle, NonBlocking};
pub use paths::Path;
pub use region::{DeviceBuffers, DeviceCall, Region};
