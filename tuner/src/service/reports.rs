//! The agents' side of a sweep. Each report moves the sweep on, in the transaction that stores it.

use std::collections::BTreeSet;

use ringtune_api::{
    Assignment, Join, Joined, Outcome, Phase, Purpose, Report, Stage, SweepStatus, merge_findings,
};
use ringtune_core::{Fingerprint, Invalid};
use ringtune_search::{Conclusion, Disqualification, SearchDecision, signs_of_trouble, worse_transport};
use sqlx::AnyConnection;

use super::checks::nodes::bad_nodes;
use super::search::RunningSearch;
use super::{Service, revisions, sweeps};
use crate::Error;
use crate::analysis::{LinkRates, add_bounds, checked_rates, probed_rates};
use crate::revision::withdraw;
use crate::store::checks::verdicts;
use crate::store::reports::{self, StoredReport};
use crate::store::trials;

impl Service {
    /// Admits a node's agent. Trials start once every node has joined.
    pub async fn join(&self, id: &str, join: &Join) -> Result<Joined, Error> {
        join.check()?;
        let (mut transaction, mut sweep) = self.lock(id).await?;
        check_node(&sweep, join.node)?;
        check_attempt(&sweep, join.attempt.unwrap_or(sweep.attempt))?;
        let joined = Joined { attempt: sweep.attempt };
        if sweep.phase.has_ended() || sweep.phase == Phase::Suspended {
            return Ok(joined);
        }
        reports::join(&mut transaction, id, sweep.attempt, join).await?;
        if let Some(name) = &join.name
            && let Some(bad) = verdicts::bad_in_sweep(&mut transaction, &sweep)
                .await?
                .iter()
                .find(|bad| bad.result.name == *name)
        {
            tracing::warn!(
                "the latest check found node {name} {}, so this sweep's revision will be held",
                bad.result.verdict
            );
        }
        sweep.fingerprint.get_or_insert_with(|| join.fingerprint.clone());
        if let Some(difference) = difference(&sweep, join.node, &join.fingerprint) {
            (sweep.phase, sweep.message) = (Phase::Failed, Some(difference));
        } else if sweep.phase == Phase::Pending && absent_nodes(&mut transaction, &sweep).await?.is_empty() {
            sweep.phase = Phase::Running;
            if trials::find(&mut transaction, id, sweep.trials).await?.is_none() {
                self.advance(&mut transaction, &mut sweep).await?;
            }
        }
        self.commit(transaction, &sweep).await.map(|()| joined)
    }

    /// What the agent of `node` should do now. Asking only shows that the sweep's agents are alive.
    pub async fn assignment(&self, id: &str, attempt: u32, node: u32) -> Result<Assignment, Error> {
        let sweep = crate::store::sweeps::read_as_agent(&mut *self.store.acquire().await?, id).await?;
        check_node(&sweep, node)?;
        check_attempt(&sweep, attempt)?;
        if !matches!(sweep.phase, Phase::Pending | Phase::Running) {
            return Ok(Assignment::Stop);
        }
        let connection = &mut *self.store.acquire().await?;
        let nodes = absent_nodes(connection, &sweep).await?;
        if sweep.phase == Phase::Running
            && nodes.contains(&node)
            && let Some(trial) = trials::find(connection, id, sweep.trials).await?
        {
            return Ok(Assignment::Run { trial, progress: sweep.stage.map_or(0.0, |stage| stage.progress) });
        }
        Ok(Assignment::Wait { nodes })
    }

    /// Stores one node's result, and says whether it was new. Sending it again stores nothing more.
    pub async fn report(&self, id: &str, report: &Report) -> Result<bool, Error> {
        report.check()?;
        let (mut transaction, mut sweep) = self.lock(id).await?;
        check_node(&sweep, report.node)?;
        let mut reports = reports::of_trial(&mut transaction, id, report.trial, report.attempt).await?;
        match reports.iter().find(|stored| stored.node == report.node) {
            Some(stored) if stored.outcome == report.outcome => return Ok(false),
            Some(_) => {
                let Report { node, trial, .. } = report;
                return Err(Error::Conflict(format!(
                    "node {node} has reported another result for trial {trial}"
                )));
            }
            None => {}
        }
        check_attempt(&sweep, report.attempt)?;
        let is_open =
            report.trial == sweep.trials && matches!(sweep.phase, Phase::Running | Phase::Suspended);
        let trial =
            trials::find(&mut transaction, id, report.trial).await?.filter(|_| is_open).ok_or_else(|| {
                Error::Conflict(format!("trial {} is not open; the sweep is {}", report.trial, sweep.phase))
            })?;
        if let Some(difference) = difference(&sweep, report.node, &report.fingerprint) {
            return Err(Error::Conflict(difference));
        }
        report.check_against(&trial.task, sweep.spec.nodes)?;
        reports::insert(&mut transaction, id, report).await?;

        reports.push(StoredReport {
            node: report.node,
            elapsed_seconds: report.elapsed_seconds,
            outcome: report.outcome.clone(),
            findings: report.findings.clone(),
        });
        if reports.len() == sweep.spec.nodes as usize {
            // The shortest time is that of the node that began last, so it includes no wait for another node.
            sweep.spent_seconds +=
                reports.iter().map(|stored| stored.elapsed_seconds).fold(f64::MAX, f64::min);
            if reports.iter().any(|stored| stored.findings.is_some()) {
                // Later logs replace earlier ones, whose fault may have been mended since.
                let findings = reports.iter_mut().filter_map(|stored| stored.findings.take());
                sweep.findings = Some(merge_findings(findings.flatten()));
            }
            let outcome = reports.into_iter().map(|stored| stored.outcome).reduce(Outcome::merge);
            trials::finish(&mut transaction, id, trial.number, outcome.expect("this report is among them"))
                .await?;
            sweep.trials += 1;
            if sweep.phase == Phase::Running {
                self.advance(&mut transaction, &mut sweep).await?;
            }
        }
        self.commit(transaction, &sweep).await.map(|()| true)
    }

    /// Opens the sweep's next trial, or ends it.
    async fn advance(&self, connection: &mut AnyConnection, sweep: &mut SweepStatus) -> Result<(), Error> {
        let kept = self.searches().remove(&sweep.id);
        let mut search = RunningSearch::up_to_date(kept, connection, sweep).await?;
        // Jobs must lose a rule that corrupts data now, however this sweep ends.
        for wrong in search.searcher.last().map(Disqualification::for_wrong_result).unwrap_or_default() {
            let profiles = revisions::current(connection, &sweep.spec.cluster).await?.profiles;
            if let Some(profiles) = withdraw(profiles, sweep, &wrong) {
                revisions::publish_profiles(connection, &sweep.spec.cluster, &sweep.id, profiles).await?;
            }
        }
        let decision = search.decide(connection, sweep).await?;
        if search.searcher.last().is_some_and(|last| last.trial.task.purpose() == Purpose::Probe)
            && !matches!(&decision, SearchDecision::Run(trial, _) if trial.task.purpose() == Purpose::Probe)
        {
            sweep.network = search.searcher.network();
        }
        match decision {
            SearchDecision::Run(trial, progress) => {
                let progress = sweep.stage.map_or(progress, |stage| stage.progress.max(progress));
                sweep.stage = Some(Stage { purpose: trial.task.purpose(), progress });
                trials::open(connection, &sweep.id, &trial).await?;
                self.searches().insert(sweep.id.clone(), search);
            }
            SearchDecision::Fail(reason) => (sweep.phase, sweep.message) = (Phase::Failed, Some(reason)),
            SearchDecision::Publish(Conclusion { profiles, results, workloads, rejected, holds }) => {
                (sweep.results, sweep.workloads, sweep.rejected) = (results, workloads, rejected);
                if let Some(rates) = link_rates(connection, sweep, search.searcher.probes()).await? {
                    add_bounds(sweep, rates);
                }
                sweep.stage = sweep.stage.map(|stage| Stage { progress: 1.0, ..stage });
                sweep.holds = signs_of_trouble(sweep, &search.earlier);
                sweep.holds.extend(
                    profiles.iter().filter_map(|one| worse_transport(one, &search.published.profiles)),
                );
                sweep.holds.extend(holds);
                let on_bad_nodes = bad_nodes(connection, sweep).await?;
                sweep.holds.extend(on_bad_nodes);
                revisions::publish(connection, sweep, &profiles).await?;
            }
        }
        Ok(())
    }
}

/// What the sweep's links carry. NCCL's are not probed, so there the latest check tells.
async fn link_rates(
    connection: &mut AnyConnection,
    sweep: &SweepStatus,
    probes: &[crate::Finished],
) -> Result<Option<LinkRates>, Error> {
    let probed = probed_rates(sweep, probes);
    if probed.is_some() || sweep.spec.nodes == 1 {
        return Ok(probed);
    }
    let names = reports::node_names(connection, &sweep.id, sweep.attempt).await?;
    Ok(checked_rates(&sweep.spec, &names, &verdicts::latest(connection, &sweep.spec.cluster).await?))
}

/// The nodes that have yet to join a pending sweep, or to report a running sweep's open trial.
async fn absent_nodes(connection: &mut AnyConnection, sweep: &SweepStatus) -> Result<Vec<u32>, Error> {
    let trial = (sweep.phase != Phase::Pending).then_some(sweep.trials);
    let present = BTreeSet::from_iter(reports::nodes(connection, &sweep.id, sweep.attempt, trial).await?);
    Ok((0..sweep.spec.nodes).filter(|node| !present.contains(&i64::from(*node))).collect())
}

/// Results from unlike nodes would hold for none of them.
fn difference(sweep: &SweepStatus, node: u32, fingerprint: &Fingerprint) -> Option<String> {
    let differences = sweep.fingerprint.as_ref()?.differences(fingerprint);
    let list = differences.join("; ");
    (!differences.is_empty()).then(|| format!("node {node} is unlike the first node that joined: {list}"))
}

fn check_node(sweep: &SweepStatus, node: u32) -> Result<(), Invalid> {
    let last = sweep.spec.nodes - 1;
    if node > last {
        return Err(Invalid::new("node", format!("{node} is out of range; choose from 0 to {last}")));
    }
    Ok(())
}

fn check_attempt(sweep: &SweepStatus, attempt: u32) -> Result<(), Error> {
    if attempt != sweep.attempt {
        return Err(sweeps::other_attempt(sweep, attempt));
    }
    Ok(())
}
