//! What the caller of [`run_agent`](crate::run_agent) gives it, and is told.

use std::sync::atomic::AtomicBool;
use std::time::Duration;

use ringtune_api::{Outcome, Trial};

use crate::RankCommand;

/// What an agent needs besides its tuner.
#[derive(Clone)]
pub struct AgentSettings {
    /// The sweep's id.
    pub sweep: String,
    /// The attempt that the agent was started for. Without it, the current one.
    pub attempt: Option<u32>,
    /// Known to all of the sweep's agents. Their ranks prove it to each other.
    pub secret: String,
    /// Set to stop the agent.
    pub stop: &'static AtomicBool,
    /// This node, from 0.
    pub node: u32,
    /// The host and port of node 0's rendezvous. NCCL sweeps use the next port too.
    /// A sweep of one node needs none.
    pub master: Option<(String, u16)>,
    /// How to start a rank process.
    pub rank_command: RankCommand,
    /// How long a call may go without progress before its trial counts as hung.
    pub stall: Duration,
}

/// What the agent is doing, for a progress display.
#[derive(Debug, Clone, Copy)]
pub enum AgentEvent<'a> {
    /// A trial starts, with this share of the sweep done.
    Started(&'a Trial, f64),
    /// The tuner has stored a trial's outcome.
    Reported(&'a Trial, &'a Outcome),
}
