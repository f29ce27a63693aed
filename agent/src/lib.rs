//! Measures collectives in rank processes. The agent decides nothing: the tuner chooses each trial.
//!
//! **This crate is internal to ringtune,** and any release may change it.
//!
//! [`run_agent`] serves one node's part of a sweep. It starts a [`RankPool`], whose processes run
//! [`serve_rank`], so a candidate that crashes or hangs takes down only those. CUDA and NCCL are
//! loaded only there.

mod check;
mod command;
mod compute;
mod cpu;
mod cuda;
mod error;
mod events;
mod gpu;
mod gpu_features;
mod inventory;
mod launch;
mod measure;
mod memlock;
mod metrics;
mod nccl;
mod peer_monitor;
mod pool;
mod processes;
mod protocol;
mod rank;
mod segments;
mod selftest;
mod session;
mod settings;

pub use check::{CheckAgentSettings, own_address, run_check_agent};
pub use command::RankCommand;
pub use cuda::CudaSetup;
pub use error::Error;
pub use gpu::Gpus;
pub use inventory::{NodeInventory, check_memory};
pub use measure::{BenchRow, Harness, JobInfo, RowRequest, Timed};
pub use metrics::AgentMetrics;
pub use nccl::{NcclLibrary, NcclNode, NcclSetup, Probe};
pub use pool::RankPool;
pub use protocol::{BackendSetup, PoolSetup, Rendezvous};
pub use rank::serve_rank;
pub use selftest::{Check, run_selftest};
pub use session::{agent_client, run_agent};
pub use settings::{AgentEvent, AgentSettings};
