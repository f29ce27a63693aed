//! The table of sweeps.

use ringtune_api::{Phase, Stage, SweepSpec, SweepStatus};
use ringtune_core::{Fingerprint, check_name};
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row};

use super::{RowExt, to_json};
use crate::analysis::Trend;
use crate::clock::now;
use crate::{Comparison, Error};

/// A running sweep whose agents have not asked for work for this long has lost them. Node 0's asks every 5 s.
const MAX_SILENT_SECONDS: i64 = 30;
/// Asking for work counts as a change at most this often.
const HEARD_EVERY_SECONDS: i64 = 4;

/// All that is stored of a sweep but its trials, as readers see it.
///
/// A killed sweep cannot say that it has stopped, so here one that has fallen silent is `Suspended`. That is not stored,
/// and agents that only waited out an outage go on.
pub(crate) struct SweepEntry {
    pub(crate) status: SweepStatus,
    pub(crate) created_at: i64,
    /// Whether its trials and samples have been deleted.
    pub(crate) is_expired: bool,
    /// Whether its revision still waits for approval.
    pub(crate) awaits_approval: bool,
    /// Against the latest sweep like it that had succeeded when this one did.
    pub(crate) comparison: Option<Comparison>,
}

impl SweepEntry {
    pub(crate) fn trend(&self) -> Option<Trend> {
        Trend::over(self.comparison.as_ref()?.sizes.iter().map(|size| size.change))
    }
}

/// Enough of a sweep to search by. Its results can be a hundred times as large.
pub(crate) struct SweepHeader {
    pub(crate) id: String,
    pub(crate) name: Option<String>,
    pub(crate) spec: SweepSpec,
    pub(crate) fingerprint: Fingerprint,
    pub(crate) awaits_approval: bool,
    pub(crate) is_expired: bool,
}

/// These ids sort by time, which orders the sweeps of one second.
pub(crate) fn new_id() -> String {
    uuid::Uuid::now_v7().to_string()
}

/// Adds a pending sweep, unless there is one with this id.
pub(crate) async fn insert(
    connection: &mut AnyConnection,
    id: &str,
    name: Option<&str>,
    spec: &SweepSpec,
) -> Result<(), Error> {
    sqlx::query(
        "INSERT INTO sweeps (id, name, cluster, spec, phase, attempt, trials, spent_seconds, results, rejected,
                             created_at, updated_at)
         VALUES ($1, $2, $3, $4, $5, 1, 0, 0.0, '[]', '[]', $6, $6)
         ON CONFLICT DO NOTHING",
    )
    .bind(id)
    .bind(name)
    .bind(&spec.cluster)
    .bind(to_json(spec)?)
    .bind(Phase::Pending.name())
    .bind(now())
    .execute(connection)
    .await?;
    Ok(())
}

pub(crate) async fn write(connection: &mut AnyConnection, sweep: &SweepStatus) -> Result<(), Error> {
    sqlx::query(
        "UPDATE sweeps SET phase = $2, message = $3, attempt = $4, fingerprint = $5, stage = $6, trials = $7,
                           spent_seconds = $8, revision = $9, results = $10, rejected = $11, network = $12,
                           spec = $13, findings = $14, workloads = $15, holds = $16, updated_at = $17
         WHERE id = $1",
    )
    .bind(&sweep.id)
    .bind(sweep.phase.name())
    // It can quote an agent, and PostgreSQL's text cannot hold a NUL.
    .bind(sweep.message.as_ref().map(|message| message.replace(char::is_control, " ")))
    .bind(i64::from(sweep.attempt))
    .bind(sweep.fingerprint.as_ref().map(to_json).transpose()?)
    .bind(sweep.stage.as_ref().map(to_json).transpose()?)
    .bind(i64::from(sweep.trials))
    .bind(sweep.spent_seconds)
    .bind(sweep.revision.map(|revision| revision as i64))
    .bind(to_json(&sweep.results)?)
    .bind(to_json(&sweep.rejected)?)
    .bind(sweep.network.as_ref().map(to_json).transpose()?)
    .bind(to_json(&sweep.spec)?)
    .bind(sweep.findings.as_ref().map(to_json).transpose()?)
    .bind(to_json(&sweep.workloads)?)
    .bind(to_json(&sweep.holds)?)
    .bind(now())
    .execute(connection)
    .await?;
    Ok(())
}

pub(crate) async fn write_comparison(
    connection: &mut AnyConnection,
    id: &str,
    comparison: Option<&Comparison>,
) -> Result<(), Error> {
    let query = sqlx::query("UPDATE sweeps SET comparison = $2 WHERE id = $1");
    Ok(query.bind(id).bind(to_json(&comparison)?).execute(connection).await.map(drop)?)
}

pub(crate) async fn delete(connection: &mut AnyConnection, id: &str) -> Result<(), Error> {
    Ok(sqlx::query("DELETE FROM sweeps WHERE id = $1").bind(id).execute(connection).await.map(drop)?)
}

/// Reads the sweep, and keeps other transactions from changing it.
pub(crate) async fn lock(connection: &mut AnyConnection, id: &str) -> Result<SweepStatus, Error> {
    check_id(id)?;
    let query = sqlx::query("UPDATE sweeps SET updated_at = $2 WHERE id = $1");
    query.bind(id).bind(now()).execute(&mut *connection).await?;
    read(connection, id).await
}

pub(crate) async fn read(connection: &mut AnyConnection, id: &str) -> Result<SweepStatus, Error> {
    status(&row(connection, id).await?)
}

/// As [`read`], for a sweep that a revision names, which may have been deleted.
pub(crate) async fn find(connection: &mut AnyConnection, id: &str) -> Result<Option<SweepStatus>, Error> {
    match read(connection, id).await {
        Err(Error::NotFound(_)) => Ok(None),
        found => found.map(Some),
    }
}

/// As [`read`], for one of the sweep's agents. It notes that they are alive.
pub(crate) async fn read_as_agent(connection: &mut AnyConnection, id: &str) -> Result<SweepStatus, Error> {
    let row = row(connection, id).await?;
    if phase(&row)? == Phase::Running && now() - row.try_get::<i64, _>("updated_at")? >= HEARD_EVERY_SECONDS {
        let query = sqlx::query("UPDATE sweeps SET updated_at = $2 WHERE id = $1");
        // A database that takes no writes just now must not keep an agent from its work.
        let _ = query.bind(id).bind(now()).execute(connection).await;
    }
    status(&row)
}

pub(crate) async fn entry(connection: &mut AnyConnection, id: &str) -> Result<SweepEntry, Error> {
    entry_in(&row(connection, id).await?)
}

/// Up to `limit` sweeps, newest first: those of `cluster` if given, and older than `before`.
pub(crate) async fn list(
    connection: &mut AnyConnection,
    cluster: Option<&str>,
    before: Option<&str>,
    limit: u32,
) -> Result<Vec<SweepEntry>, Error> {
    let query = sqlx::query(
        "SELECT *, (SELECT awaits_approval FROM revisions
                    WHERE revisions.cluster = sweeps.cluster AND revisions.revision = sweeps.revision) AS awaits_approval
         FROM sweeps
         WHERE ($1 = '' OR cluster = $1)
           AND ($2 = '' OR (created_at, id) < (SELECT created_at, id FROM sweeps WHERE id = $2))
         ORDER BY created_at DESC, id DESC LIMIT $3",
    );
    let query = query.bind(cluster.unwrap_or_default()).bind(before.unwrap_or_default());
    query.bind(i64::from(limit)).fetch_all(connection).await?.iter().map(entry_in).collect()
}

/// The newest of those [`successes`] that `is_wanted`.
pub(crate) async fn latest_success(
    connection: &mut AnyConnection,
    cluster: &str,
    before: Option<&str>,
    is_wanted: impl Fn(&SweepHeader) -> bool,
) -> Result<Option<SweepStatus>, Error> {
    match successes(connection, cluster, before).await?.into_iter().find(|header| is_wanted(header)) {
        Some(header) => read(connection, &header.id).await.map(Some),
        None => Ok(None),
    }
}

/// The cluster's last thousand successful sweeps that are older than `before`, newest first.
pub(crate) async fn successes(
    connection: &mut AnyConnection,
    cluster: &str,
    before: Option<&str>,
) -> Result<Vec<SweepHeader>, Error> {
    let query = sqlx::query(
        "SELECT id, name, spec, fingerprint, is_expired,
                (SELECT awaits_approval FROM revisions
                 WHERE revisions.cluster = sweeps.cluster AND revisions.revision = sweeps.revision) AS awaits_approval
         FROM sweeps
         WHERE phase = 'Succeeded' AND cluster = $1
           AND ($2 = '' OR (created_at, id) < (SELECT created_at, id FROM sweeps WHERE id = $2))
         ORDER BY created_at DESC, id DESC LIMIT 1000",
    );
    let header = |row: &AnyRow| {
        Ok(SweepHeader {
            id: row.try_get("id")?,
            name: row.try_get("name")?,
            spec: row.json("spec")?,
            fingerprint: row.json::<Option<_>>("fingerprint")?.unwrap_or_default(),
            awaits_approval: awaits_approval(row)?,
            is_expired: is_expired(row)?,
        })
    };
    query
        .bind(cluster)
        .bind(before.unwrap_or_default())
        .fetch_all(connection)
        .await?
        .iter()
        .map(header)
        .collect()
}

/// Numbers of sweeps by cluster and phase. Several rows can be of the same ones.
pub(crate) async fn count_by_phase(
    connection: &mut AnyConnection,
) -> Result<Vec<(String, Phase, u64)>, Error> {
    let query = sqlx::query(
        "SELECT phase, cluster, COUNT(*) AS sweeps FROM sweeps WHERE phase <> 'Running' GROUP BY phase, cluster
         UNION ALL SELECT CASE WHEN updated_at < $1 THEN 'Suspended' ELSE phase END, cluster, CAST(1 AS BIGINT)
         FROM sweeps WHERE phase = 'Running'",
    );
    let rows = query.bind(now() - MAX_SILENT_SECONDS).fetch_all(connection).await?;
    rows.iter().map(|row| Ok((row.try_get("cluster")?, phase(row)?, row.number("sweeps")?))).collect()
}

/// Each running sweep and its progress. The one that reported last comes last.
pub(crate) async fn running(connection: &mut AnyConnection) -> Result<Vec<(SweepSpec, f64)>, Error> {
    let query = sqlx::query(
        "SELECT spec, stage FROM sweeps WHERE phase = 'Running' AND updated_at >= $1 ORDER BY updated_at",
    );
    let running = |row: &AnyRow| {
        Ok((row.json("spec")?, row.json::<Option<Stage>>("stage")?.map_or(0.0, |stage| stage.progress)))
    };
    query.bind(now() - MAX_SILENT_SECONDS).fetch_all(connection).await?.iter().map(running).collect()
}

fn not_found(id: &str) -> Error {
    Error::NotFound(format!("there is no sweep {id:?}"))
}

fn check_id(id: &str) -> Result<(), Error> {
    check_name("id", id).map_err(|_| not_found(id))
}

async fn row(connection: &mut AnyConnection, id: &str) -> Result<AnyRow, Error> {
    check_id(id)?;
    let query = sqlx::query(
        "SELECT *, (SELECT awaits_approval FROM revisions
                    WHERE revisions.cluster = sweeps.cluster AND revisions.revision = sweeps.revision) AS awaits_approval
         FROM sweeps WHERE id = $1",
    );
    query.bind(id).fetch_optional(connection).await?.ok_or_else(|| not_found(id))
}

fn phase(row: &AnyRow) -> Result<Phase, Error> {
    row.try_get::<String, _>("phase")?.parse::<Phase>().map_err(|error| Error::Unreadable(error.to_string()))
}

fn is_expired(row: &AnyRow) -> Result<bool, Error> {
    Ok(row.number::<u32>("is_expired")? != 0)
}

fn awaits_approval(row: &AnyRow) -> Result<bool, Error> {
    Ok(row.try_get::<Option<i64>, _>("awaits_approval")? == Some(1))
}

fn entry_in(row: &AnyRow) -> Result<SweepEntry, Error> {
    let (created_at, comparison) = (row.try_get("created_at")?, row.json("comparison")?);
    let (mut status, awaits_approval) = (status(row)?, awaits_approval(row)?);
    if status.phase == Phase::Running && now() - row.try_get::<i64, _>("updated_at")? > MAX_SILENT_SECONDS {
        let message = "its agents no longer answer; they were killed, or cannot reach the tuner";
        (status.phase, status.message) = (Phase::Suspended, Some(message.into()));
    }
    // The message of a sweep that has succeeded says that its revision is held.
    status.message.take_if(|_| status.phase == Phase::Succeeded && !awaits_approval);
    Ok(SweepEntry { status, created_at, is_expired: is_expired(row)?, awaits_approval, comparison })
}

fn status(row: &AnyRow) -> Result<SweepStatus, Error> {
    Ok(SweepStatus {
        id: row.try_get("id")?,
        name: row.try_get("name")?,
        spec: row.json("spec")?,
        phase: phase(row)?,
        message: row.try_get("message")?,
        attempt: row.number("attempt")?,
        stage: row.json("stage")?,
        trials: row.number("trials")?,
        spent_seconds: row.try_get("spent_seconds")?,
        fingerprint: row.json("fingerprint")?,
        network: row.json("network")?,
        findings: row.json("findings")?,
        revision: row.try_get::<Option<i64>, _>("revision")?.map(|revision| revision as u64),
        results: row.json("results")?,
        workloads: row.json("workloads")?,
        rejected: row.json("rejected")?,
        holds: row.json("holds")?,
        created_at: row.try_get("created_at")?,
    })
}
