//! One node's part of a sweep: pull a trial, run it, report.

use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use ringtune_client::Client;
use ringtune_engine::UniqueId;
use ringtune_model::{Assignment, Invalid, Join, Outcome, Report, SweepSpec, SweepStatus, Trial};

use crate::{Error, Meeting, RankCommand, RankPool, Setup, check_memory, fingerprint, inventory};

/// How long one node's ranks wait for another's, whose agent may be waiting out a tuner restart.
const OTHER_NODES_TIME: Duration = Duration::from_secs(150);
/// How long an agent waits for the other agents to join or report, beyond the start timeout.
const OTHER_AGENTS_TIME: Duration = Duration::from_secs(180);
/// The time between trials counts against the budget, but an outage or a late node must not use it up.
const LONGEST_CHARGED_WAIT: Duration = Duration::from_millis(250);
/// Long enough for the tuner or its database to restart.
const RETRY_TIME: Duration = Duration::from_secs(120);

/// A client for an agent, which waits out a restart of the tuner unless `stop` is set.
pub fn agent_client(url: &str, token: &str, stop: &'static AtomicBool) -> Result<Client, Invalid> {
    Ok(Client::new(url)?.with_token(token)?.retrying(RETRY_TIME, stop))
}

/// What an agent needs besides its tuner.
#[derive(Clone)]
pub struct AgentSettings {
    /// The sweep's id.
    pub sweep: String,
    /// The attempt that the agent was started for. Without it, the current one.
    pub attempt: Option<u32>,
    /// What all of the sweep's agents know, and strangers do not.
    pub secret: String,
    /// Set to stop the agent.
    pub stop: &'static AtomicBool,
    /// This node, from 0.
    pub node: u32,
    /// The host and port of node 0's rendezvous. A sweep of one node needs none.
    pub master: Option<(String, u16)>,
    /// How to start a rank process.
    pub rank_command: RankCommand,
    /// How long a call may go without progress before its trial counts as hung.
    pub stall: Duration,
}

/// What the agent is doing, for a progress display.
#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    /// A trial starts, with this share of the sweep done.
    Started(&'a Trial, f64),
    /// The tuner has stored a trial's outcome.
    Reported(&'a Trial, &'a Outcome),
}

/// Runs trials until the sweep ends or is suspended, and returns how it then stands.
pub fn run_agent(
    tuner: &Client,
    settings: &AgentSettings,
    mut observe: impl FnMut(Event<'_>),
) -> Result<SweepStatus, Error> {
    let (id, node) = (&settings.sweep, settings.node);
    let spec = tuner.sweep(id)?.spec;
    if let Err(invalid) = check_memory("spec.sizes.max", spec.sizes.max, spec.ranks_per_node) {
        // What others use now may be free for a later attempt.
        let may_pass = inventory::could_ever_fit(spec.sizes.max, spec.ranks_per_node);
        return Err(if may_pass { Error::Rank(invalid.to_string()) } else { invalid.into() });
    }
    if spec.nodes > 1 && settings.master.is_none() {
        let problem = format!("a sweep of {} nodes needs node 0's address, and MASTER_PORT", spec.nodes);
        return Err(Invalid::new("MASTER_ADDR", problem).into());
    }
    let fingerprint = fingerprint(spec.transport.in_use(spec.nodes, spec.shape().ranks));
    let attempt =
        tuner.join(id, &Join { node, fingerprint: fingerprint.clone(), attempt: settings.attempt })?.attempt;
    let mut ranks = Ranks { settings, spec: &spec, running: None };
    let patience = OTHER_AGENTS_TIME + Duration::from_secs(spec.start_timeout_seconds.into());
    let mut last_end = Instant::now();
    while let Some((trial, progress)) = next_trial(tuner, id, attempt, node, patience)? {
        observe(Event::Started(&trial, progress));
        let (waited, start) = (last_end.elapsed().min(LONGEST_CHARGED_WAIT), Instant::now());
        let outcome = ranks.run(&trial)?;
        let elapsed_seconds = (waited + start.elapsed()).as_secs_f64();
        if matches!(outcome, Outcome::Failed { .. } | Outcome::NotRun { .. }) {
            // A node that shuts down signals the ranks and the agent at once. That is no crash.
            tuner.pause(Duration::from_millis(500))?;
        }
        last_end = Instant::now();
        let fingerprint = fingerprint.clone();
        let report = Report { attempt, node, trial: trial.number, fingerprint, elapsed_seconds, outcome };
        tuner.report(id, &report)?;
        observe(Event::Reported(&trial, &report.outcome));
    }
    drop(ranks);
    Ok(tuner.sweep(id)?)
}

fn next_trial(
    tuner: &Client,
    id: &str,
    attempt: u32,
    node: u32,
    patience: Duration,
) -> Result<Option<(Trial, f64)>, Error> {
    let start = Instant::now();
    loop {
        tuner.pause(Duration::ZERO)?;
        match tuner.next(id, attempt, node)? {
            Assignment::Run { trial, progress } => return Ok(Some((trial, progress))),
            Assignment::Stop => return Ok(None),
            Assignment::Wait { nodes } if start.elapsed() > patience => {
                let seconds = patience.as_secs();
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

/// The node's rank processes, replaced whenever a trial asks for a new launch.
struct Ranks<'a> {
    settings: &'a AgentSettings,
    spec: &'a SweepSpec,
    running: Option<(u32, RankPool<'a>)>,
}

impl<'a> Ranks<'a> {
    fn run(&mut self, trial: &Trial) -> Result<Outcome, Error> {
        let reusable = self.running.take().filter(|(launch, _)| *launch == trial.launch);
        let mut pool = match reusable.map_or_else(|| self.launch(), |(_, pool)| Ok(pool)) {
            Ok(pool) => pool,
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            Err(error) => return Ok(Outcome::NotRun { error: error.to_string() }),
        };
        let outcome = pool.run_trial(trial, self.spec.element_type())?;
        if matches!(outcome, Outcome::Measured { .. } | Outcome::Wrong { .. }) {
            self.running = Some((trial.launch, pool));
        }
        Ok(outcome)
    }

    fn launch(&self) -> Result<RankPool<'a>, Error> {
        let Self { settings, spec, .. } = self;
        let (meeting, patience) = match settings.master.clone().filter(|_| spec.nodes > 1) {
            None => (Meeting::Local(UniqueId::local()?), settings.stall),
            Some((host, port)) => {
                let secret = format!("{} {:?} {}", settings.sweep, settings.attempt, settings.secret);
                (Meeting::At { host, port, secret }, OTHER_NODES_TIME.max(settings.stall))
            }
        };
        let first = settings.node * spec.ranks_per_node;
        let setup = Setup {
            meeting,
            local_ranks: first..first + spec.ranks_per_node,
            ranks: spec.shape().ranks,
            transport: spec.transport,
            profiles: Vec::new(),
            patience,
            stall: settings.stall,
        };
        let (pool, facts) = RankPool::start(&settings.rank_command, setup, settings.stop)?;
        if facts.shape != spec.shape() {
            // Its times would be published for a network that they never crossed.
            let (found, nodes) = (facts.shape.nodes, spec.nodes);
            return Err(Error::Rank(format!(
                "the ranks are on {found} host(s), but the sweep is for {nodes}"
            )));
        }
        Ok(pool)
    }
}
