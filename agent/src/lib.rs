//! Measures collectives in rank processes. The agent decides nothing: the tuner chooses each trial.
//!
//! **This crate is internal to ringtune,** and any release may change it.
//!
//! [`run_agent`] serves one node's part of a sweep. It starts a [`RankPool`], whose processes run
//! [`serve_rank`], so a candidate that crashes or hangs takes down only those. CUDA and NCCL are
//! loaded only there.

mod compute;
mod cpu;
mod cuda;
mod error;
mod gpu;
mod inventory;
mod launch;
mod lookout;
mod measure;
mod metrics;
mod nccl;
mod orders;
mod pool;
mod processes;
mod rank;
mod selftest;
mod session;

pub use cuda::CudaSetup;
pub use error::Error;
pub use gpu::Gpus;
pub use inventory::{Node, check_memory};
pub use measure::{Row, RowRequest, Timed, Workbench};
pub use metrics::Metrics;
pub use nccl::{NcclLibrary, NcclNode, NcclSetup, Probe, check_plugin, find_plugin};
pub use orders::{JobFacts, Meeting, Setup, Subject};
pub use pool::RankPool;
pub use processes::RankCommand;
pub use rank::serve_rank;
pub use selftest::{Check, run_selftest};
pub use session::{AgentSettings, Event, agent_client, run_agent};
