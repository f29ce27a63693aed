//! Asks the tuner whether another node has given up on a trial.
//!
//! Ranks wait minutes for their peers, whose agent may be waiting out an outage. A peer that fails before it has
//! connected cannot tell them, but its agent reports the trial.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use ringtune_api::Assignment;
use ringtune_client::{Client, Error};

use crate::AgentSettings;

/// Fail fast; the next poll retries.
const RETRY_TIME: Duration = Duration::from_millis(1);

pub(crate) struct PeerMonitor {
    tuner: Client,
    sweep: String,
    attempt: u32,
    node: u32,
    nodes: u32,
    polls: AtomicU32,
}

impl PeerMonitor {
    /// For a sweep of two `nodes` or more.
    pub(crate) fn new(tuner: &Client, settings: &AgentSettings, attempt: u32, nodes: u32) -> Self {
        let tuner = tuner.clone().retrying(RETRY_TIME, settings.stop);
        Self {
            tuner,
            sweep: settings.sweep.clone(),
            attempt,
            node: settings.node,
            nodes,
            polls: AtomicU32::new(0),
        }
    }

    /// The reason why the open trial can no longer start, if there is one.
    pub(crate) fn abandonment(&self) -> Option<String> {
        // Ranks meet at node 0, so it watches the others in turn, and they watch it.
        let other = match self.node {
            0 => 1 + self.polls.fetch_add(1, Ordering::Relaxed) % (self.nodes - 1),
            _ => 0,
        };
        match self.tuner.next(&self.sweep, self.attempt, other) {
            Ok(Assignment::Wait { .. }) => Some(format!("node {other} has given up on this trial")),
            Ok(Assignment::Stop) => Some("the sweep stopped before all ranks had come".into()),
            Err(Error::Refused { status: 409, detail }) => Some(detail),
            Ok(Assignment::Run { .. }) | Err(_) => None,
        }
    }
}
