//! Collective communication between processes, over shared memory, RDMA and TCP, and between GPUs.
//!
//! Every rank builds a [`Communicator`], then makes the same calls in the same order.
//!
//! ```
//! use ringtune_engine::{Communicator, Error, Options, ReduceOp, UniqueId};
//!
//! let id = UniqueId::local()?;
//! let run = |rank: u32| -> Result<[f32; 2], Error> {
//!     let mut communicator = Communicator::connect(&id, rank, 2, &Options::default())?;
//!     let mut data = [1.0, 10.0 * rank as f32];
//!     communicator.all_reduce_in_place(&mut data, ReduceOp::Sum)?;
//!     Ok(data)
//! };
//! std::thread::scope(|scope| {
//!     scope.spawn(|| assert_eq!(run(0), Ok([2.0, 10.0])));
//!     scope.spawn(|| assert_eq!(run(1), Ok([2.0, 10.0])));
//! });
//! # Ok::<(), Error>(())
//! ```
//!
//! # Compatibility
//!
//! What these pages show keeps working in later releases. What they hide is for ringtune's own programs.
//!
//! - Any enum may gain a variant, so end a `match` with `_`.
//! - Any struct but [`Size`], [`Shape`] and `cuda::Region` may gain a field. Start from its constructor, as in
//!   `Candidate { channels: Some(2), ..Candidate::new(Algorithm::Ring) }`, and end a pattern with `..`.
//! - An error's text and its serialized form may change. Use [`Error::kind`] and [`Error::rank`].

#[cfg(not(all(target_os = "linux", target_endian = "little", target_pointer_width = "64")))]
compile_error!("the engine needs 64-bit little-endian Linux");

mod average;
mod bucketer;
mod call;
mod collectives;
mod communicator;
mod communicator_core;
mod control;
#[cfg(feature = "cuda")]
pub mod cuda;
mod element;
mod error;
mod executor;
#[cfg(any(test, feature = "fuzzing"))]
mod fuzzing;
mod global_ranks;
mod group;
mod kernels;
mod lane;
mod nonblocking;
mod numa;
mod open_buckets;
mod options;
mod pages;
mod pending_ops;
mod placement;
mod planner;
mod recording;
mod shared;
mod split;
mod traffic;
mod transport;
mod verbs;
mod waiter;

pub use bucketer::{BucketStep, Bucketer};
pub use call::{Buffers, Call};
pub use communicator::Communicator;
pub use communicator_core::AbortHandle;
pub use control::UniqueId;
pub use element::Element;
pub use error::{Error, ErrorKind};
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub use fuzzing::check_wire;
pub use group::Group;
pub use half::{bf16, f16};
#[doc(hidden)]
pub use kernels::instruction_set;
pub use nonblocking::{Handle, NonBlocking};
#[doc(hidden)]
pub use nonblocking::{Mailbox, Message};
pub use numa::NumaBinding;
pub use options::{Job, Options, VERSION, read_profiles};
pub use ringtune_core::{
    Algorithm, Backend, Buckets, Candidate, Collective, DataType, Fingerprint, Invalid, Parallelism, Profile,
    Protocol, ReduceOp, Rule, Setting, Shape, Size, Switches, Transport, UnknownWord, Workloads,
};
pub use shared::SharedBuffer;
#[doc(hidden)]
pub use traffic::sent_bytes;
#[doc(hidden)]
pub use transport::{RdmaCounts, tcp_fallbacks};
pub use verbs::RdmaOptions;
#[doc(hidden)]
pub use verbs::rdma_network;
