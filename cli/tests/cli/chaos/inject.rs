//! How each fault is injected and ended.

use std::thread::sleep;
use std::time::Duration;

use rand::Rng;
use rand::seq::IndexedRandom;
use ringtune_testkit::{CutPoint, PostgresServer, Signal, is_alive, send};

use super::nodes::{NODES, RANKS_PER_NODE, STALL};
use super::replicas::REPLICAS;
use super::training::{RANKS, Training};
use super::tuners::PROXIED;
use super::{Count, Deployment, Fault, Random, SLACK, within};

const CUT_POINTS: [CutPoint; 3] = [CutPoint::InStatement, CutPoint::BeforeCommit, CutPoint::AfterCommit];

/// Up to a second.
fn moment(random: &mut Random) -> Duration {
    Duration::from_millis(random.random_range(50..1000))
}

/// As often too short for a call to time out, as long enough.
fn outage(random: &mut Random) -> Duration {
    moment(random) + STALL * random.random_range(0..=1)
}

impl Deployment {
    pub fn inject(&mut self, fault: Fault, random: &mut Random) {
        match fault {
            Fault::KillRank => drop(self.signal_rank(Signal::KILL, random)),
            Fault::FreezeRank => self.freeze_rank(random),
            Fault::KillJobRank => self.signal_job_rank(Signal::KILL, random),
            Fault::FreezeJobRank => self.signal_job_rank(Signal::STOP, random),
            Fault::KillAgent => self.kill_agent(random),
            Fault::FreezeAgent => self.freeze_agent(random),
            Fault::ReplaceFrozenAgent => self.replace_frozen_agent(random),
            Fault::KillTuner | Fault::KillSqliteTuner => self.kill_tuners(random),
            Fault::FreezeTuner => {
                let tuner = self.tuners.processes().nth(random.random_range(0..REPLICAS)).unwrap();
                freeze(tuner.id(), outage(random));
            }
            Fault::PartitionSweep => {
                self.work_until("ranks run", |deployment| {
                    !deployment.sweeps.agents.iter().all(|one| one.children().is_empty())
                });
                let length = outage(random);
                self.partition(random, || sleep(length));
            }
            Fault::PartitionJob => {
                let job = Training::under_way(&self.nodes);
                sleep(moment(random) / 4);
                self.partition(random, || job.expect_failure(None, &self.record));
            }
            Fault::LoseAcknowledgement => {
                self.gateway.lose_next_acknowledgement();
                self.work_until("a report is acknowledged", |deployment| deployment.gateway.has_lost_it());
            }
            Fault::CutReport => {
                let table = ["reports", "samples", "trials"].choose(random).unwrap();
                self.cut(table, *[CutPoint::InStatement, CutPoint::BeforeCommit].choose(random).unwrap());
            }
            Fault::CutReportCommit => {
                self.cut(["reports", "samples"].choose(random).unwrap(), CutPoint::AfterCommit)
            }
            Fault::CutPublish => self.cut("revisions", *CUT_POINTS.choose(random).unwrap()),
            Fault::CutPin => self.cut("pins", *CUT_POINTS.choose(random).unwrap()),
            Fault::SilenceDatabase => {
                self.tuners.proxy().set_silent(true);
                sleep(moment(random));
                self.fetches.fetch_known(PROXIED, random);
                self.tuners.proxy().set_silent(false);
            }
            Fault::RestartPostgres => self.restart_postgres(PostgresServer::stop, random),
            Fault::CrashPostgres => self.restart_postgres(PostgresServer::crash, random),
            Fault::FillDisk => self.fill_disk(random),
            Fault::FillSharedMemory => {
                self.nodes.shared_memory.fill();
                Training::expect_success(&self.nodes, &self.record);
                self.await_measurement();
                self.nodes.shared_memory.free();
            }
        }
    }

    /// Returns the rank's process id.
    fn signal_rank(&mut self, signal: Signal, random: &mut Random) -> Option<u32> {
        let (node, place) = (random.random_range(0..NODES), random.random_range(0..RANKS_PER_NODE));
        let mut victim = None;
        self.work_until("a rank runs", |deployment| {
            let rank =
                deployment.sweeps.agents.get(node).and_then(|agent| agent.children().get(place).copied());
            victim = rank.filter(|rank| send(*rank, signal));
            victim.is_some()
        });
        victim
    }

    fn freeze_rank(&mut self, random: &mut Random) {
        let length = outage(random);
        if let Some(rank) = self.signal_rank(Signal::STOP, random)
            && !within(length, || !is_alive(rank))
        {
            send(rank, Signal::CONT);
        }
    }

    fn signal_job_rank(&mut self, signal: Signal, random: &mut Random) {
        let (mut job, victim) = (Training::under_way(&self.nodes), random.random_range(0..RANKS));
        sleep(moment(random) / 4);
        // The id of a process that has been waited for may be another's by now.
        if !job.ranks[victim].has_ended() {
            send(job.ranks[victim].id(), signal);
        }
        job.expect_failure(Some(victim), &self.record);
    }

    /// A node whose agent runs.
    fn choose_agent(&mut self, random: &mut Random) -> Option<usize> {
        let node = random.random_range(0..NODES);
        let runs = |deployment: &mut Self| {
            deployment.sweeps.agents.get_mut(node).is_some_and(|agent| !agent.has_ended())
        };
        self.work_until("an agent runs", runs).then_some(node)
    }

    fn kill_agent(&mut self, random: &mut Random) {
        let Some(node) = self.choose_agent(random) else { return };
        let ranks = self.sweeps.agents.remove(node).children();
        if within(SLACK, || !ranks.iter().any(|rank| is_alive(*rank))) {
            self.record.add(Count::Endings, ranks.len());
        } else {
            self.record.violation(format!("of the ranks {ranks:?}, one outlived its agent"));
        }
        // The other node is left alone for a while, and may report a trial that this one never will.
        sleep(moment(random));
        self.sweeps.dismiss_agents();
    }

    fn freeze_agent(&mut self, random: &mut Random) {
        let Some(node) = self.choose_agent(random) else { return };
        freeze(self.sweeps.agents[node].id(), outage(random));
    }

    fn replace_frozen_agent(&mut self, random: &mut Random) {
        let Some(node) = self.choose_agent(random) else { return };
        let frozen = self.sweeps.agents.remove(node);
        send(frozen.id(), Signal::STOP);
        sleep(moment(random) / 4);
        self.sweeps.dismiss_agents();
        self.await_measurement();
        send(frozen.id(), Signal::CONT);
        self.sweeps.await_end(frozen);
    }

    fn kill_tuners(&mut self, random: &mut Random) {
        let victims = *[&[0][..], &[1], &[0, 1]].choose(random).unwrap();
        victims.iter().for_each(|replica| self.tuners.kill(*replica));
        sleep(moment(random));
        victims.iter().for_each(|replica| self.tuners.start(*replica));
    }

    /// Loses the packets between the nodes, in one direction or in both, while `meanwhile` runs.
    fn partition(&self, random: &mut Random, meanwhile: impl FnOnce()) {
        let directions = *[&[(0, 1)][..], &[(1, 0)], &[(0, 1), (1, 0)]].choose(random).unwrap();
        directions.iter().for_each(|(from, to)| self.nodes.racks.sever(*from, *to));
        meanwhile();
        directions.iter().for_each(|(from, to)| self.nodes.racks.mend(*from, *to));
    }

    fn cut(&mut self, table: &'static str, point: CutPoint) {
        self.gateway.route_to(Some(PROXIED));
        self.tuners.proxy().cut_next(table, point);
        self.work_until(&format!("a tuner inserts into {table}"), |deployment| {
            deployment.tuners.proxy().has_cut()
        });
        self.gateway.route_to(None);
    }

    fn restart_postgres(&mut self, end: fn(&mut PostgresServer), random: &mut Random) {
        end(self.tuners.postgres());
        sleep(moment(random));
        (0..REPLICAS).for_each(|replica| self.fetches.fetch_known(replica, random));
        self.tuners.postgres().start();
    }

    fn fill_disk(&mut self, random: &mut Random) {
        let refusals = self.record.get(Count::Unavailable);
        self.tuners.fill_disk();
        self.work_until("a write is refused", |deployment| {
            deployment.record.get(Count::Unavailable) > refusals
        });
        sleep(moment(random));
        (0..REPLICAS).for_each(|replica| self.fetches.fetch_known(replica, random));
        assert_eq!(self.tuners.readiness(), [503; REPLICAS]);
        self.tuners.free_disk();
    }
}

fn freeze(child: u32, length: Duration) {
    assert!(send(child, Signal::STOP));
    sleep(length);
    assert!(send(child, Signal::CONT));
}
