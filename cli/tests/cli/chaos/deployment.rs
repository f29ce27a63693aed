//! An installation at work: two tuners on one database, sweeps on two nodes, and jobs that fetch.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use rand::Rng;
use ringtune_testkit::{Process, status_number};
use serde_json::json;

use super::fetches::{CLUSTER_PATH, Fetchers, Fetches};
use super::gateway::Gateway;
use super::nodes::{NODES, Nodes};
use super::replicas::{REPLICAS, Replicas};
use super::samples::Samples;
use super::sweeps::Sweeps;
use super::tuners::Tuners;
use super::{Count, Fault, Random, RunRecord, SLACK, Storage, within};

/// Measuring goes on within this, once a fault is over. It is well below the time that ranks wait for
/// another node's, so a sweep that sits out that wait is caught.
const RECOVERY_TIME: Duration = Duration::from_secs(60);

/// The fields are in the order in which they end.
pub struct Deployment {
    fetchers: Option<Fetchers>,
    pub sweeps: Sweeps,
    pub gateway: Gateway,
    pub tuners: Tuners,
    pub nodes: Rc<Nodes>,
    pub fetches: Arc<Fetches>,
    pub replicas: Arc<Replicas>,
    samples: Arc<Samples>,
    pub record: Arc<RunRecord>,
}

impl Deployment {
    /// Returns once there is a revision to fetch.
    pub fn open(storage: Storage, seed: u64, record: &Arc<RunRecord>) -> Self {
        let nodes = Rc::new(Nodes::enter());
        let (replicas, samples) = (Arc::new(Replicas::new(record)), Arc::new(Samples::new(record)));
        let fetches = Arc::new(Fetches::new(&replicas, record));
        let mut deployment = Self {
            tuners: Tuners::open(storage, &replicas),
            gateway: Gateway::open(&replicas, &samples),
            sweeps: Sweeps::new(&nodes, &replicas, &samples, record),
            fetchers: Some(Fetchers::start(&fetches, seed)),
            nodes,
            fetches,
            replicas,
            samples,
            record: record.clone(),
        };
        deployment.work_until("a first sweep publishes", |deployment| {
            deployment.sweeps.latest_revision().is_some()
        });
        deployment
    }

    /// Injects `fault` at a random moment, and sees the deployment recover.
    pub fn inject_fault(&mut self, fault: Fault, random: &mut Random) {
        let share: f64 = random.random();
        if random.random_bool(0.5) {
            self.roll_back((share * (self.sweeps.latest_revision().unwrap_or(0) + 1) as f64) as u64);
        }
        within(Duration::from_millis(random.random_range(0..400)), || {
            self.sweeps.tend();
            false
        });
        self.inject(fault, random);
        self.await_measurement();
        self.check_for_strays();
    }

    /// Keeps the sweeps going until `is_done`, and says whether that came in time.
    pub fn work_until(&mut self, what: &str, mut is_done: impl FnMut(&mut Self) -> bool) -> bool {
        let is_in_time = within(RECOVERY_TIME, || {
            self.sweeps.tend();
            is_done(self) || self.record.has_violations()
        });
        if !is_in_time {
            self.record.violation(format!("{RECOVERY_TIME:?} were not enough until {what}"));
        }
        !self.record.has_violations()
    }

    pub fn await_measurement(&mut self) {
        // Each node may still hold one from before.
        let due = self.samples.measurements() + NODES + 1;
        self.work_until("measuring goes on", |deployment| deployment.samples.measurements() >= due);
    }

    fn roll_back(&mut self, revision: u64) {
        let (path, body) = (format!("{CLUSTER_PATH}/rollback"), json!({"revision": revision}).to_string());
        if self.work_until("a rollback is taken", |deployment| {
            deployment.replicas.call("POST", &path, &body).is_some()
        }) {
            self.record.add(Count::Rollbacks, 1);
        }
    }

    /// Nothing may run on the nodes but the current agents and their ranks.
    fn check_for_strays(&self) {
        let agents: Vec<_> = self.sweeps.agents.iter().map(|agent| u64::from(agent.id())).collect();
        let is_stray = |id: &u32| {
            status_number(*id, "PPid").is_some_and(|parent| !agents.contains(&parent))
                && !agents.contains(&u64::from(*id))
        };
        let strays = || (0..NODES).flat_map(|node| self.nodes.racks.processes_on(node)).filter(is_stray);
        if !within(SLACK, || strays().next().is_none()) {
            self.record
                .violation(format!("processes {:?} outlived their agent or job", Vec::from_iter(strays())));
        }
    }

    /// Stops the work, and checks all that was ever acknowledged or served against new tuners, which
    /// have only the database to go by.
    pub fn close(mut self) {
        self.fetchers = None;
        if self.record.has_violations() {
            return self.tuners.processes().chain(&self.sweeps.agents).for_each(show_log);
        }
        self.sweeps.dismiss_agents();
        self.check_for_strays();
        (0..REPLICAS).for_each(|replica| self.tuners.kill(replica));
        (0..REPLICAS).for_each(|replica| self.tuners.start(replica));
        (0..REPLICAS).for_each(|replica| self.fetches.fetch_everything(replica));
        if self.sweeps.audit_all().is_none() {
            self.record.violation("the sweeps cannot be read, with no fault in the way");
        }
    }
}

fn show_log(process: &Process) {
    let log = process.stderr();
    let lines: Vec<_> = log.lines().collect();
    eprintln!(
        "\nThe last lines of process {}:\n{}",
        process.id(),
        lines[lines.len().saturating_sub(20)..].join("\n")
    );
}
