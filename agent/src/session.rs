//! One node's part of a sweep: pull a trial, run it, report.

use std::sync::atomic::AtomicBool;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use ringtune_api::{Assignment, Join, Outcome, Report, SweepStatus, Trial};
use ringtune_client::Client;
use ringtune_core::Invalid;

use crate::inventory::node_name;
use crate::launch::SweepRanks;
use crate::peer_monitor::PeerMonitor;
use crate::{AgentEvent, AgentSettings, Error, NodeInventory};

/// How long an agent waits for the other agents to join or report, beyond the start timeout.
const OTHER_AGENTS_TIME: Duration = Duration::from_secs(180);
/// The time between trials counts against the budget, but an outage or a late node must not use it up.
const MAX_CHARGED_WAIT: Duration = Duration::from_millis(250);
/// Long enough for the tuner or its database to restart.
const RETRY_TIME: Duration = Duration::from_secs(120);
/// A trial can take minutes, and the tuner shows a sweep as stopped after 30 s of silence.
const HEARTBEAT_TIME: Duration = Duration::from_secs(5);

/// A client for an agent, which waits out a restart of the tuner unless `stop` is set.
pub fn agent_client(url: &str, token: &str, stop: &'static AtomicBool) -> Result<Client, Invalid> {
    Ok(Client::new(url)?.with_token(token)?.retrying(RETRY_TIME, stop))
}

/// Runs trials until the sweep ends or is suspended, and returns how it then stands.
pub fn run_agent(
    tuner: &Client,
    settings: &AgentSettings,
    mut observe: impl FnMut(AgentEvent<'_>),
) -> Result<SweepStatus, Error> {
    let (id, node) = (&settings.sweep, settings.node);
    let spec = tuner.sweep(id)?.spec;
    // The ranks inherit the raised limit.
    crate::memlock::limit();
    let NodeInventory { fingerprint, subject } =
        NodeInventory::inspect(&spec, &settings.rank_command, settings.stop)?;
    if spec.nodes > 1 && settings.master.is_none() {
        let problem = format!("a sweep of {} nodes needs node 0's address, and MASTER_PORT", spec.nodes);
        return Err(Invalid::new("MASTER_ADDR", problem).into());
    }
    let name = Some(node_name());
    let join = Join { node, name, fingerprint: fingerprint.clone(), attempt: settings.attempt };
    let attempt = tuner.join(id, &join)?.attempt;
    let _heartbeat = (node == 0).then(|| start_heartbeat(tuner, settings, attempt));
    let monitor = (spec.nodes > 1).then(|| PeerMonitor::new(tuner, settings, attempt, spec.nodes));
    let mut ranks = SweepRanks::new(settings, &spec, subject, monitor.as_ref());
    let peer_timeout = OTHER_AGENTS_TIME + Duration::from_secs(spec.start_timeout_seconds.into());
    let mut last_end = Instant::now();
    while let Some((trial, progress)) = next_trial(tuner, id, attempt, node, peer_timeout)? {
        observe(AgentEvent::Started(&trial, progress));
        let (waited, start) = (last_end.elapsed().min(MAX_CHARGED_WAIT), Instant::now());
        let outcome = ranks.run(&trial)?;
        let elapsed_seconds = (waited + start.elapsed()).as_secs_f64();
        if matches!(outcome, Outcome::Failed { .. } | Outcome::NotRun { .. }) {
            // A node that shuts down signals the ranks and the agent at once. That is no crash.
            tuner.pause(Duration::from_millis(500))?;
        }
        last_end = Instant::now();
        let (fingerprint, findings) = (fingerprint.clone(), ranks.findings(&trial));
        let report =
            Report { attempt, node, trial: trial.number, fingerprint, elapsed_seconds, outcome, findings };
        tuner.report(id, &report)?;
        observe(AgentEvent::Reported(&trial, &report.outcome));
    }
    drop(ranks);
    Ok(tuner.sweep(id)?)
}

/// Keeps asking the tuner for work, which shows that the sweep is alive, until the result is dropped.
fn start_heartbeat(tuner: &Client, settings: &AgentSettings, attempt: u32) -> mpsc::Sender<()> {
    let (tuner, id) =
        (tuner.clone().retrying(Duration::from_millis(1), settings.stop), settings.sweep.clone());
    let (running, ended) = mpsc::channel();
    std::thread::spawn(move || {
        while ended.recv_timeout(HEARTBEAT_TIME) == Err(RecvTimeoutError::Timeout) {
            // The agent's own next request reports any trouble.
            let _ = tuner.next(&id, attempt, 0);
        }
    });
    running
}

fn next_trial(
    tuner: &Client,
    id: &str,
    attempt: u32,
    node: u32,
    peer_timeout: Duration,
) -> Result<Option<(Trial, f64)>, Error> {
    let start = Instant::now();
    loop {
        tuner.pause(Duration::ZERO)?;
        match tuner.next(id, attempt, node)? {
            Assignment::Run { trial, progress } => return Ok(Some((trial, progress))),
            Assignment::Stop => return Ok(None),
            Assignment::Wait { nodes } if start.elapsed() > peer_timeout => {
                let seconds = peer_timeout.as_secs();
                return Err(Error::Tuner(format!(
                    "the agents of nodes {nodes:?} were not heard from for {seconds}s"
                )));
            }
            // Nodes usually finish within milliseconds of each other.
            Assignment::Wait { .. } => {
                tuner.pause((start.elapsed() / 4).clamp(Duration::from_millis(2), Duration::from_secs(1)))?;
            }
        }
    }
}
