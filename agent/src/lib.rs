//! Measures collectives in rank processes. The agent decides nothing: the tuner chooses each trial.
//!
//! [`run_agent`] serves one node's part of a sweep. It starts a [`RankPool`], whose processes run
//! [`serve_rank`], so a candidate that crashes or hangs takes down only those.

mod cpu;
mod error;
mod inventory;
mod orders;
mod pool;
mod rank;
mod session;

pub use cpu::{Row, RowRequest, Timed, Workbench};
pub use error::Error;
pub use inventory::{check_memory, fingerprint};
pub use orders::{JobFacts, Meeting, Setup};
pub use pool::{RankCommand, RankPool};
pub use rank::serve_rank;
pub use session::{AgentSettings, Event, agent_client, run_agent};
