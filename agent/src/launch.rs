//! A node's rank processes during a sweep, replaced whenever a trial asks for a new launch.

use std::ops::Range;
use std::time::Duration;

use ringtune_api::{Finding, Outcome, Purpose, Step, StepTask, SweepSpec, Task, Training, Trial};
use ringtune_core::Profile;
use ringtune_engine::UniqueId;
use tempfile::TempDir;

use crate::nccl::diagnose;
use crate::peer_monitor::PeerMonitor;
use crate::pool::MAX_COMPUTE_SLOWDOWN;
use crate::protocol::RankRequest;
use crate::{AgentSettings, BackendSetup, Error, NcclSetup, PoolSetup, RankPool, Rendezvous};

/// How long one node's ranks wait for another's, whose agent may be waiting out a tuner restart.
const OTHER_NODES_TIME: Duration = Duration::from_secs(150);

struct ActiveLaunch<'a> {
    number: u32,
    pool: RankPool<'a>,
    /// The default's own ranks, for trials that compare processes.
    untouched: Option<RankPool<'a>>,
}

/// Runs a sweep's trials on this node. It keeps a pool while trials share a launch number, and starts a new one when
/// the number changes or a trial fails.
pub(crate) struct SweepRanks<'a> {
    settings: &'a AgentSettings,
    spec: &'a SweepSpec,
    subject: BackendSetup,
    monitor: Option<&'a PeerMonitor>,
    running: Option<ActiveLaunch<'a>>,
    /// The logs of the latest launch, if that was NCCL's for a survey. Ranks that never start leave them too.
    logs: Option<TempDir>,
    /// The latest findings of the engine's ranks. They hold for the whole sweep, which has measured that way.
    fallbacks: Option<Vec<Finding>>,
}

impl<'a> SweepRanks<'a> {
    pub(crate) fn new(
        settings: &'a AgentSettings,
        spec: &'a SweepSpec,
        subject: BackendSetup,
        monitor: Option<&'a PeerMonitor>,
    ) -> Self {
        Self { settings, spec, subject, monitor, running: None, logs: None, fallbacks: None }
    }

    pub(crate) fn run(&mut self, trial: &Trial) -> Result<Outcome, Error> {
        let reusable = self.running.take().filter(|launch| launch.number == trial.launch);
        let mut launch = match reusable.map_or_else(|| self.launch(trial), Ok) {
            Ok(launch) => launch,
            Err((Error::Interrupted, _)) => return Err(Error::Interrupted),
            Err((error, LaunchFault::Variables)) => return Ok(Outcome::Failed { error: error.to_string() }),
            Err((error, LaunchFault::Other)) => return Ok(Outcome::NotRun { error: error.to_string() }),
        };
        let datatype = self.spec.element_type();
        let (pool, number) = (&mut launch.pool, trial.number);
        let outcome = match (trial.task.clone(), &mut launch.untouched) {
            (Task::LinkProbe { round }, _) => pool.run_task(&RankRequest::LinkProbe { round })?,
            (Task::Survey(call), _) => pool.run_task(&RankRequest::Survey(call, datatype))?,
            (Task::Collective(task), Some(untouched)) => pool.run_against(untouched, &task, datatype)?,
            (Task::Collective(task), None) => pool.run_task(&RankRequest::Collective(task, datatype))?,
            (Task::Step(task), _) => {
                let unknown = || Error::Tuner(format!("the sweep has no workload {:?}", task.step.workload));
                let training = self.training(trial).ok_or_else(unknown)?;
                pool.run_task(&RankRequest::Steps { number, task, training })?
            }
        };
        if let fallbacks @ [_, ..] = launch.pool.fallbacks() {
            self.fallbacks = Some(fallbacks.into());
        }
        if !matches!(outcome, Outcome::Failed { .. } | Outcome::NotRun { .. }) {
            self.running = Some(launch);
        }
        Ok(outcome)
    }

    /// What the engine's ranks have found, or what NCCL's logs show after `trial`, if that was a survey.
    pub(crate) fn findings(&self, trial: &Trial) -> Option<Vec<Finding>> {
        if self.subject.nccl().is_none() {
            return self.fallbacks.clone();
        }
        diagnose(
            self.logs.as_ref().filter(|_| trial.task.purpose() == Purpose::Survey)?.path(),
            self.local_ranks(),
            &self.settings.rank_command,
            self.spec.nodes > 1,
        )
    }

    fn training(&self, trial: &Trial) -> Option<Training> {
        let Task::Step(StepTask { step: Step { workload: name, .. }, .. }) = &trial.task else { return None };
        Some(self.spec.training(self.spec.workloads.iter().find(|workload| workload.name == *name)?))
    }

    fn local_ranks(&self) -> Range<u32> {
        let first = self.settings.node * self.spec.ranks_per_node;
        first..first + self.spec.ranks_per_node
    }

    fn launch(&mut self, trial: &Trial) -> Result<ActiveLaunch<'a>, (Error, LaunchFault)> {
        let BackendSetup::Nccl(plain) = self.subject.clone() else {
            let pool = self
                .start(trial, self.subject.clone(), &trial.profiles, 0)
                .map_err(|error| (error, LaunchFault::Other))?;
            return Ok(ActiveLaunch { number: trial.launch, pool, untouched: None });
        };
        let surveys = trial.task.purpose() == Purpose::Survey;
        // Where no directory can be made, the ranks' other files fail too, and say why.
        self.logs = surveys.then(|| TempDir::with_prefix("ringtune-").ok()).flatten();
        let untouched = trial
            .task
            .purpose()
            .compares_processes()
            .then(|| NcclSetup { is_untouched: true, ..*plain.clone() });
        let untouched = untouched.map(|setup| self.start(trial, setup.into(), &[], 1));
        let untouched = untouched.transpose().map_err(|error| (error, LaunchFault::Other))?;
        let tries_variables = matches!(trial.task.purpose(), Purpose::ScreenEnv | Purpose::ConfirmEnv);
        let own = NcclSetup {
            env: trial.env.clone(),
            profiles: trial.profiles.clone(),
            surveys,
            log_directory: self.logs.as_ref().map(|logs| logs.path().into()),
            // A job whose profiles have no rule gets no plugin.
            is_untouched: trial.task.purpose().compares_processes()
                && trial.profiles.iter().all(|one| one.rules.is_empty()),
            ..*plain
        };
        let fault = if tries_variables { LaunchFault::Variables } else { LaunchFault::Other };
        Ok(ActiveLaunch {
            number: trial.launch,
            pool: self.start(trial, own.into(), &[], 0).map_err(|error| (error, fault))?,
            untouched,
        })
    }

    /// Two sets of ranks that run side by side meet at different ports.
    fn start(
        &self,
        trial: &Trial,
        subject: BackendSetup,
        profiles: &[Profile],
        port_offset: u16,
    ) -> Result<RankPool<'a>, Error> {
        let Self { settings, spec, .. } = self;
        let compute = self.training(trial).map(|training| training.compute_time());
        // A call may have to wait for all of a peer's compute.
        let stall = settings.stall + compute.unwrap_or_default() * MAX_COMPUTE_SLOWDOWN;
        let (rendezvous, peer_timeout) = match settings.master.clone().filter(|_| spec.nodes > 1) {
            None => (Rendezvous::Local(UniqueId::local()?), stall),
            Some((host, port)) => {
                let secret = Some(format!("{} {:?} {}", settings.sweep, settings.attempt, settings.secret));
                let port = port.checked_add(port_offset).unwrap_or_else(|| port - port_offset);
                (Rendezvous::At { host, port, secret }, OTHER_NODES_TIME.max(stall))
            }
        };
        let setup = PoolSetup {
            rendezvous,
            local_ranks: self.local_ranks(),
            ranks: spec.shape().ranks,
            transport: spec.transport,
            profiles: profiles.to_vec(),
            subject,
            peer_timeout,
            stall,
            trains: compute.is_some(),
        };
        let (pool, facts) = RankPool::start_with(&settings.rank_command, setup, settings.stop, self.monitor)?;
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

/// What is at fault when ranks do not start.
enum LaunchFault {
    Other,
    /// The trial's variables: the same ranks have just started without them.
    Variables,
}
