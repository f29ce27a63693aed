//! Collective algorithms as data.
//!
//! **This crate is internal to ringtune,** and any release may change it. The supported library is `ringtune-engine`.
//!
//! A buffer is divided into *blocks*. An algorithm gives each rank a list of [`Step`]s that move
//! and combine one *slice* of each block: one *round*. A [`Partition`] cuts the blocks into slices
//! and deals the rounds to channels, so every algorithm splits and pipelines in the same way.
//!
//! [`BuiltinProgram::lower`] writes out one rank's steps for an executor, and [`verify`] proves the
//! programs of all ranks together.
//!
//! ```
//! use ringtune_core::{Algorithm, Collective};
//! use ringtune_schedule::{Layout, Pattern, QUEUE_DEPTH, Schedule, verify};
//!
//! let ring = Pattern::new(Collective::AllReduce, Algorithm::Ring);
//! let proof = verify(&Schedule::new(ring, &Layout::flat(5))?, QUEUE_DEPTH)?;
//! assert_eq!(proof.steps, 8);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod algorithms;
mod cost;
mod defaults;
mod direct_access;
mod gpu;
mod layout;
mod partition;
mod program;
mod shared;
mod step;
mod trace;
mod verify;

pub use cost::{Counts, LinkCost};
pub use defaults::{default_algorithm, default_chunk_bytes, is_one_way};
pub use direct_access::DirectAccess;
pub use gpu::{GpuQueues, LL_SLOT_BYTES, VECTOR_BYTES};
pub use layout::Layout;
pub use partition::{Blocking, MIN_STREAMED_MESSAGE, Partition, QUEUE_DEPTH, slot_bytes};
pub use program::{BuiltinProgram, Cursor, Pattern, Program, Schedule};
pub use shared::{Cable, Cut, CutBound, MAX_SIMULATED_RANKS, SharedLinks};
pub use step::{Buffer, Source, Span, Step};
pub use trace::{Contributors, Frame, TracedMessage, trace};
pub use verify::{Flaw, Proof, verify};
