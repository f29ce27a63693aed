//! The agents' side of a sweep. Each report moves the sweep on, in the transaction that stores it.

use std::collections::BTreeSet;

use ringtune_api::{
    Assignment, Finding, Join, Joined, Link, LinkMatrix, Offer, Outcome, Phase, Purpose, Report, SweepStatus,
    Trial, merge_findings,
};
use ringtune_core::{Backend, Fingerprint, Invalid};
use sqlx::{AnyConnection, Row};

use super::{Service, sweeps};
use crate::Error;
use crate::store::{RowExt, to_json, trials};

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
        sqlx::query(
            "INSERT INTO agents (sweep_id, attempt, node) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
        )
        .bind(id)
        .bind(i64::from(sweep.attempt))
        .bind(i64::from(join.node))
        .execute(&mut *transaction)
        .await?;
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

    /// What the agent of `node` should do now. Asking changes nothing.
    pub async fn assignment(&self, id: &str, attempt: u32, node: u32) -> Result<Assignment, Error> {
        let sweep = self.sweep(id).await?;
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
        let mut reports = reports_of(&mut transaction, id, report.trial, report.attempt).await?;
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
        check_numbers(report, &trial, sweep.spec.nodes)?;
        insert(&mut transaction, id, report).await?;

        reports.push(Stored {
            node: report.node,
            elapsed_seconds: report.elapsed_seconds,
            outcome: report.outcome.clone(),
            findings: report.findings.clone(),
        });
        if reports.len() == sweep.spec.nodes as usize {
            // The node that began last waited for no other, so its time holds no outage.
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
}

struct Stored {
    node: u32,
    elapsed_seconds: f64,
    outcome: Outcome,
    findings: Option<Vec<Finding>>,
}

async fn reports_of(
    connection: &mut AnyConnection,
    id: &str,
    trial: u32,
    attempt: u32,
) -> Result<Vec<Stored>, Error> {
    let query = sqlx::query(
        "SELECT node, elapsed_seconds, outcome, findings FROM reports WHERE sweep_id = $1 AND trial = $2 AND attempt = $3 ORDER BY node",
    );
    let rows = query.bind(id).bind(i64::from(trial)).bind(i64::from(attempt)).fetch_all(connection).await?;
    let stored = |row: sqlx::any::AnyRow| {
        Ok(Stored {
            node: row.number("node")?,
            elapsed_seconds: row.try_get("elapsed_seconds")?,
            outcome: row.json("outcome")?,
            findings: row.json("findings")?,
        })
    };
    rows.into_iter().map(stored).collect()
}

async fn insert(connection: &mut AnyConnection, id: &str, report: &Report) -> Result<(), Error> {
    sqlx::query("INSERT INTO reports (sweep_id, trial, attempt, node, elapsed_seconds, outcome, findings) VALUES ($1, $2, $3, $4, $5, $6, $7)")
        .bind(id)
        .bind(i64::from(report.trial))
        .bind(i64::from(report.attempt))
        .bind(i64::from(report.node))
        .bind(report.elapsed_seconds)
        .bind(to_json(&report.outcome)?)
        .bind(report.findings.as_ref().map(to_json).transpose()?)
        .execute(connection)
        .await?;
    Ok(())
}

/// The nodes that have yet to join a pending sweep, or to report a running sweep's open trial.
async fn absent_nodes(connection: &mut AnyConnection, sweep: &SweepStatus) -> Result<Vec<u32>, Error> {
    let select = |sql| sqlx::query_scalar::<_, i64>(sql).bind(&sweep.id).bind(i64::from(sweep.attempt));
    let query = match sweep.phase {
        Phase::Pending => select("SELECT node FROM agents WHERE sweep_id = $1 AND attempt = $2"),
        _ => select("SELECT node FROM reports WHERE sweep_id = $1 AND attempt = $2 AND trial = $3")
            .bind(i64::from(sweep.trials)),
    };
    let present: BTreeSet<_> = query.fetch_all(connection).await?.into_iter().collect();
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

fn check_numbers(report: &Report, trial: &Trial, nodes: u32) -> Result<(), Invalid> {
    if !(0.0..=1e9).contains(&report.elapsed_seconds) {
        return Err(Invalid::new("elapsedSeconds", "must be from 0 to 1e9"));
    }
    let (candidate, default) = match (&report.outcome, trial.purpose) {
        (Outcome::Offered { offer }, Purpose::Survey) => return check_offer(offer, trial),
        (Outcome::Linked { matrix }, Purpose::Probe) => return check_links(matrix, report.node, nodes),
        (Outcome::Stepped { observed, candidate_us, default_us }, _)
            if trial.step.as_ref().is_some_and(|step| step.flows.len() == observed.len()) =>
        {
            (("candidateUs", candidate_us), ("defaultUs", default_us))
        }
        (Outcome::Measured { .. } | Outcome::Wrong { default: 0, .. }, Purpose::Survey | Purpose::Probe)
        | (Outcome::Measured { .. }, Purpose::ScreenStep | Purpose::ConfirmStep)
        | (
            Outcome::Offered { .. }
            | Outcome::Linked { .. }
            | Outcome::Recorded { .. }
            | Outcome::Stepped { .. },
            _,
        ) => {
            return Err(Invalid::new("outcome.result", format!("does not answer a {} trial", trial.purpose)));
        }
        (Outcome::Measured { candidate, default }, _) => {
            (("candidate.samplesUs", &candidate.samples_us), ("default.samplesUs", &default.samples_us))
        }
        _ => return Ok(()),
    };
    for ((field, samples), repeats) in [(candidate, trial.repeats), (default, trial.default_repeats())] {
        if samples.len() != repeats as usize || !samples.iter().all(|time| (1e-9..=1e15).contains(time)) {
            let problem = format!("must be {repeats} times from 1e-9 to 1e15");
            return Err(Invalid::new(format!("outcome.{field}"), problem));
        }
    }
    Ok(())
}

fn check_links(matrix: &LinkMatrix, node: u32, nodes: u32) -> Result<(), Invalid> {
    if matrix.nodes.len() != nodes as usize {
        return Err(Invalid::new("outcome.matrix.nodes", format!("must name {nodes} nodes")));
    }
    let is_credible = |link: &Link| {
        (link.from == node && link.to != node && link.to < nodes)
            && [link.latency_us, link.bytes_per_second].iter().all(|number| (1e-9..=1e15).contains(number))
    };
    if matrix.links.len() > 1 || !matrix.links.iter().all(is_credible) {
        let problem =
            format!("must be at most one link from node {node} to another, with numbers from 1e-9 to 1e15");
        return Err(Invalid::new("outcome.matrix.links", problem));
    }
    Ok(())
}

/// These end up in a profile, which could not be published with them out of range.
fn check_offer(offer: &Offer, trial: &Trial) -> Result<(), Invalid> {
    for (field, number, most) in [
        ("nodes", offer.nodes, trial.group.ranks),
        ("channels", offer.channels, Backend::Nccl.max_channels().max(Backend::Cuda.max_channels())),
    ] {
        if !(1..=most).contains(&number) {
            return Err(Invalid::new(format!("outcome.offer.{field}"), format!("must be from 1 to {most}")));
        }
    }
    Ok(())
}
