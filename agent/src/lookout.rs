//! Learning from the tuner that another node's ranks will never come.
//!
//! Ranks wait minutes for their peers, whose agent may be waiting out an outage. A peer that fails before it has
//! connected cannot tell them, but its agent reports the trial.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use ringtune_api::Assignment;
use ringtune_client::{Client, Error};

use crate::AgentSettings;

/// The next look is the retry, and a tuner that is away must not hold up ranks that do connect.
const RETRY_TIME: Duration = Duration::from_millis(1);

pub(crate) struct Lookout {
    tuner: Client,
    sweep: String,
    attempt: u32,
    node: u32,
    nodes: u32,
    looks: AtomicU32,
}

impl Lookout {
    /// For a sweep of two `nodes` or more.
    pub(crate) fn new(tuner: &Client, settings: &AgentSettings, attempt: u32, nodes: u32) -> Self {
        let tuner = tuner.clone().retrying(RETRY_TIME, settings.stop);
        Self {
            tuner,
            sweep: settings.sweep.clone(),
            attempt,
            node: settings.node,
            nodes,
            looks: AtomicU32::new(0),
        }
    }

    /// Why the open trial, which has not begun on this node, no longer can.
    pub(crate) fn bad_news(&self) -> Option<String> {
        // Ranks meet at node 0, so it watches the others in turn, and they watch it.
        let other = match self.node {
            0 => 1 + self.looks.fetch_add(1, Ordering::Relaxed) % (self.nodes - 1),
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
