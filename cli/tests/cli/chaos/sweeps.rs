//! One sweep after another, with agents started and replaced as the operator does it.

use std::rc::Rc;
use std::sync::Arc;

use ringtune_testkit::{Ended, Process, Signal, send};
use serde_json::{Value, json};

use super::fetches::CLUSTER_PATH;
use super::nodes::{NODES, Nodes, RANKS_PER_NODE, STALL};
use super::replicas::Replicas;
use super::samples::{Samples, is_failure};
use super::{Count, RunRecord, SLACK, gateway, within};
use crate::common::{TOKEN, items};

/// What a sweep says when faults have left it nothing to publish.
const EXCUSES: [&str; 3] =
    ["the budget ended before", "no trial could be measured", "the ranks did not start"];

/// Sweeps are short, so that faults also meet launches and publishes. The first is only there to be fetched.
fn sweep_file(index: usize) -> String {
    let spec = json!({
        "nodes": NODES,
        "ranksPerNode": RANKS_PER_NODE,
        "collectives": ["AllReduce"],
        "sizes": {"min": "1Ki", "max": "32Ki", "factor": 2},
        "search": {"channels": [1], "chunkSizes": ["64Ki"]},
        "budgetSeconds": if index == 0 { 1 } else { 6 },
        "maxNoisePercent": 1_000_000,
    });
    json!({"apiVersion": "ringtune.dev/v1alpha1", "kind": "Sweep", "spec": spec}).to_string()
}

pub struct Sweeps {
    /// The latest attempt's agents, by node, until they end or are taken.
    pub agents: Vec<Process>,
    /// The revision that each finished sweep published.
    finished: Vec<Option<u64>>,
    attempt: u32,
    nodes: Rc<Nodes>,
    replicas: Arc<Replicas>,
    samples: Arc<Samples>,
    record: Arc<RunRecord>,
}

fn sweep_id(index: usize) -> String {
    format!("sweep-{index}")
}

impl Sweeps {
    pub fn new(
        nodes: &Rc<Nodes>,
        replicas: &Arc<Replicas>,
        samples: &Arc<Samples>,
        record: &Arc<RunRecord>,
    ) -> Self {
        let (nodes, replicas, samples, record) =
            (nodes.clone(), replicas.clone(), samples.clone(), record.clone());
        Self { agents: Vec::new(), finished: Vec::new(), attempt: 0, nodes, replicas, samples, record }
    }

    pub fn latest_revision(&self) -> Option<u64> {
        self.finished.iter().flatten().last().copied()
    }

    /// Does what is due, if the tuners let it. It would wait for one that is frozen.
    pub fn tend(&mut self) -> Option<()> {
        if !self.agents.is_empty() && !self.agents.iter_mut().any(Process::has_ended) {
            return Some(());
        }
        let id = sweep_id(self.finished.len());
        let sweep = self.open_sweep()?;
        let has_ended = sweep["phase"] == "Succeeded" || sweep["phase"] == "Failed";
        for agent in std::mem::take(&mut self.agents) {
            let due = if sweep["phase"] == "Succeeded" { 0 } else { 1 };
            if let Some(ended) = self.await_end(agent).filter(|ended| !has_ended || ended.code != Some(due)) {
                self.record
                    .violation(format!("{id} is {}, but an agent left with {ended:?}", sweep["phase"]));
            }
        }
        if has_ended { self.finish(&id, &sweep) } else { self.start_attempt(&id) }
    }

    /// How the first sweep that is not finished stands. This creates it if need be.
    fn open_sweep(&self) -> Option<Value> {
        let index = self.finished.len();
        self.replicas.call("PUT", &format!("/v1/sweeps/{}", sweep_id(index)), &sweep_file(index))
    }

    fn start_attempt(&mut self, id: &str) -> Option<()> {
        let attempt = self.attempt + 1;
        let answer =
            self.replicas.send(0, "POST", &format!("/v1/sweeps/{id}/resume?attempt={attempt}"), "")?;
        // A last report that was still on its way may have ended the sweep.
        answer.status().is_success().then_some(())?;
        let (meeting, stall, url) = (self.nodes.next_meeting(), STALL.as_secs(), gateway::url());
        let variables = format!("RINGTUNE_TOKEN={TOKEN} RINGTUNE_TIMEOUT_SECONDS={stall} {meeting}");
        let line = format!("{variables} agent --url {url} --sweep {id} --attempt {attempt}");
        self.agents =
            (0..NODES).map(|node| self.nodes.start(node, &format!("{line} --node {node}"))).collect();
        self.attempt = attempt;
        Some(())
    }

    fn finish(&mut self, id: &str, sweep: &Value) -> Option<()> {
        self.samples.send_again(id, &self.replicas)?;
        self.samples.audit(id, &self.replicas)?;
        match sweep["message"].as_str() {
            _ if sweep["phase"] == "Succeeded" => self.record.add(Count::Published, 1),
            Some(why) if EXCUSES.iter().any(|excuse| why.contains(excuse)) => {
                self.record.add(Count::Failed, 1)
            }
            why => self.record.violation(format!("{id} failed: {why:?}")),
        }
        self.finished.push(sweep["revision"].as_u64());
        self.attempt = 0;
        Some(())
    }

    /// Ends the attempt's agents as the deletion of their pods would.
    pub fn dismiss_agents(&mut self) {
        for mut agent in std::mem::take(&mut self.agents) {
            if !agent.has_ended() {
                send(agent.id(), Signal::TERM);
            }
            self.await_end(agent);
        }
    }

    /// Waits for an agent that has no more to do.
    pub fn await_end(&self, mut agent: Process) -> Option<Ended> {
        if !within(STALL + SLACK, || agent.has_ended()) {
            self.record.violation(format!("an agent outlived its attempt:\n{}", agent.stderr()));
            return None;
        }
        self.record.add(Count::Endings, 1);
        Some(agent.wait())
    }

    /// Audits every sweep once more, since a later fault may have undone what was stored.
    pub fn audit_all(&self) -> Option<()> {
        let last = self.open_sweep()?;
        for id in (0..=self.finished.len()).map(sweep_id) {
            let trials = self.samples.audit(&id, &self.replicas)?;
            self.record.add(Count::Trials, trials.len());
            self.record
                .add(Count::LostTrials, trials.iter().filter(|one| is_failure(&one["outcome"])).count());
        }
        let by_sweep = self.finished.iter().copied().chain([last["revision"].as_u64()]).enumerate();
        let due: Vec<_> =
            by_sweep.filter_map(|(index, revision)| Some(json!([revision?, sweep_id(index)]))).collect();
        let revisions = self.replicas.call("GET", &format!("{CLUSTER_PATH}/revisions"), "")?;
        let stored: Vec<_> =
            items(&revisions).iter().rev().map(|one| json!([one["revision"], one["sweep"]])).collect();
        if stored != due {
            self.record.violation(format!("the sweeps published {due:?}, but the revisions are {stored:?}"));
        }
        Some(())
    }
}
