//! An agent's Prometheus metrics.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use prometheus::{
    Gauge, IntCounterVec, Registry, TextEncoder, register_gauge_with_registry,
    register_int_counter_vec_with_registry,
};
use ringtune_api::Outcome;

use crate::AgentEvent;

/// What this process's ranks have sent by each transport since the last scrape.
static SENT: Mutex<BTreeMap<String, u64>> = Mutex::new(BTreeMap::new());

/// Takes one rank's running `totals`. `counted` are those that it gave before.
pub(crate) fn count_sent(totals: BTreeMap<String, u64>, counted: &mut BTreeMap<String, u64>) {
    let mut sent = SENT.lock().unwrap_or_else(PoisonError::into_inner);
    for (transport, total) in totals {
        let more = total.saturating_sub(counted.insert(transport.clone(), total).unwrap_or(0));
        *sent.entry(transport).or_default() += more;
    }
}

/// The metrics of the agent in this process. Clones share their values.
#[derive(Clone)]
pub struct AgentMetrics {
    registry: Registry,
    progress: Gauge,
    trials: IntCounterVec,
    sent: IntCounterVec,
}

impl AgentMetrics {
    /// For a sweep of `cluster`.
    pub fn new(cluster: &str) -> prometheus::Result<Self> {
        let registry = Registry::new_custom(None, Some([("cluster".into(), cluster.into())].into()))?;
        let counter = |name: &str, label, help: &str| {
            register_int_counter_vec_with_registry!(name, help, &[label], registry)
        };
        let trials = counter("ringtune_agent_trials_total", "result", "Trials that this node has reported.")?;
        let sent = counter(
            "ringtune_agent_sent_bytes_total",
            "transport",
            "What this node's ranks have sent through the engine.",
        )?;
        let progress = register_gauge_with_registry!(
            "ringtune_agent_progress_ratio",
            "The share of the sweep that is done.",
            registry
        )?;
        Outcome::NAMES.iter().for_each(|result| drop(trials.with_label_values(&[result])));
        ringtune_engine::sent_bytes().for_each(|(transport, _)| drop(sent.with_label_values(&[transport])));
        Ok(Self { registry, progress, trials, sent })
    }

    /// Follows what [`run_agent`](crate::run_agent) does.
    pub fn observe(&self, event: AgentEvent<'_>) {
        match event {
            AgentEvent::Started(_, progress) => self.progress.set(progress),
            AgentEvent::Reported(_, outcome) => self.trials.with_label_values(&[outcome.name()]).inc(),
        }
    }

    /// In Prometheus's text format.
    pub fn render(&self) -> prometheus::Result<String> {
        for (transport, bytes) in SENT.lock().unwrap_or_else(PoisonError::into_inner).iter_mut() {
            self.sent.with_label_values(&[transport]).inc_by(std::mem::take(bytes));
        }
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }
}
