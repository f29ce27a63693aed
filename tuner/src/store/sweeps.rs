//! Sweeps, and the changes of phase that people ask for.

use ringtune_api::{Phase, Sweep, SweepSpec, SweepStatus};
use ringtune_core::check_name;
use sqlx::any::AnyRow;
use sqlx::{Any, AnyConnection, Row, Transaction};

use super::{Columns, Store, Tallies, now, standings, to_json};
use crate::Error;

impl Store {
    /// Stores a new sweep, which then waits for its agents.
    pub async fn create_sweep(&self, sweep: &Sweep) -> Result<SweepStatus, Error> {
        self.create_sweep_as(&new_id(), sweep).await
    }

    /// Stores a sweep under an id of the caller's. Doing so again changes nothing.
    pub async fn create_sweep_as(&self, id: &str, sweep: &Sweep) -> Result<SweepStatus, Error> {
        check_name("id", id)?;
        sweep.check()?;
        insert(&mut *self.pool.acquire().await?, id, sweep.metadata.name.as_deref(), &sweep.spec).await?;
        let stored = self.sweep(id).await?;
        if stored.spec != sweep.spec {
            return Err(Error::Conflict(format!("sweep {id} exists with another spec")));
        }
        Ok(stored)
    }

    /// How one sweep stands.
    pub async fn sweep(&self, id: &str) -> Result<SweepStatus, Error> {
        read(&mut *self.pool.acquire().await?, id).await
    }

    /// Up to `limit` sweeps, newest first: those of `cluster` if given, and older than `before`.
    pub async fn sweeps(
        &self,
        cluster: Option<&str>,
        before: Option<&str>,
        limit: u32,
    ) -> Result<Vec<SweepStatus>, Error> {
        self.sweep_rows(cluster, before, limit).await?.iter().map(status).collect()
    }

    pub(super) async fn sweep_rows(
        &self,
        cluster: Option<&str>,
        before: Option<&str>,
        limit: u32,
    ) -> Result<Vec<AnyRow>, Error> {
        for (field, name) in [("cluster", cluster), ("before", before)] {
            name.map_or(Ok(()), |name| check_name(field, name))?;
        }
        let rows = sqlx::query(
            "SELECT * FROM sweeps
             WHERE ($1 = '' OR cluster = $1)
               AND ($2 = '' OR (created_at, id) < (SELECT created_at, id FROM sweeps WHERE id = $2))
             ORDER BY created_at DESC, id DESC LIMIT $3",
        )
        .bind(cluster.unwrap_or_default())
        .bind(before.unwrap_or_default())
        .bind(i64::from(limit))
        .fetch_all(&self.pool)
        .await?;
        Ok(rows)
    }

    /// Tells the sweep's agents to stop, and keeps its trials. A sweep that has ended stays as it
    /// is, and so does one that is not in `attempt`, if that is given.
    pub async fn suspend(&self, id: &str, attempt: Option<u32>) -> Result<SweepStatus, Error> {
        let (transaction, mut sweep) = self.lock(id).await?;
        if !sweep.phase.has_ended() && attempt.is_none_or(|attempt| attempt == sweep.attempt) {
            sweep.phase = Phase::Suspended;
        }
        self.commit(transaction, &sweep).await.map(|()| sweep)
    }

    /// Starts a new attempt, which goes on from the finished trials. Earlier agents are refused.
    /// With the `attempt`'s number given, asking twice starts it once.
    pub async fn resume(&self, id: &str, attempt: Option<u32>) -> Result<SweepStatus, Error> {
        let (transaction, mut sweep) = self.lock(id).await?;
        let attempt = attempt.unwrap_or(sweep.attempt.saturating_add(1));
        if attempt == sweep.attempt {
            return Ok(sweep);
        }
        if attempt < sweep.attempt {
            return Err(other_attempt(&sweep, attempt));
        }
        if sweep.phase.has_ended() {
            return Err(Error::Conflict(format!("sweep {id} has ended as {}; start a new one", sweep.phase)));
        }
        sweep.phase = Phase::Pending;
        sweep.attempt = attempt;
        self.commit(transaction, &sweep).await.map(|()| sweep)
    }

    /// Begins a transaction in which nothing else changes the sweep.
    pub(super) async fn lock(&self, id: &str) -> Result<(Transaction<'static, Any>, SweepStatus), Error> {
        check_id(id)?;
        let mut transaction = self.pool.begin().await?;
        sqlx::query("UPDATE sweeps SET updated_at = $2 WHERE id = $1")
            .bind(id)
            .bind(now())
            .execute(&mut *transaction)
            .await?;
        let sweep = read(&mut transaction, id).await?;
        Ok((transaction, sweep))
    }

    /// Writes back the sweep that `lock` gave, and commits.
    pub(super) async fn commit(
        &self,
        mut transaction: Transaction<'_, Any>,
        sweep: &SweepStatus,
    ) -> Result<(), Error> {
        let stored = read(&mut transaction, &sweep.id).await?;
        let tallies = Tallies::between(&mut transaction, &stored, sweep).await?;
        write(&mut transaction, sweep).await?;
        if sweep.phase == Phase::Succeeded && stored.phase != sweep.phase {
            standings::record(&mut transaction, sweep).await?;
        }
        tallies.store(&mut transaction).await?;
        transaction.commit().await?;
        if sweep.phase != Phase::Running {
            self.take_history(&sweep.id);
        }
        Ok(())
    }
}

/// These ids sort by time, which orders the sweeps of one second.
pub(super) fn new_id() -> String {
    uuid::Uuid::now_v7().to_string()
}

/// Adds a pending sweep, unless there is one with this id.
pub(super) async fn insert(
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

pub(super) async fn write(connection: &mut AnyConnection, sweep: &SweepStatus) -> Result<(), Error> {
    sqlx::query(
        "UPDATE sweeps SET phase = $2, message = $3, attempt = $4, fingerprint = $5, stage = $6, trials = $7,
                           spent_seconds = $8, revision = $9, results = $10, rejected = $11, network = $12,
                           spec = $13, findings = $14, workloads = $15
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
    .execute(connection)
    .await?;
    Ok(())
}

pub(super) fn other_attempt(sweep: &SweepStatus, attempt: u32) -> Error {
    Error::Conflict(format!("the sweep is in attempt {}, not {attempt}", sweep.attempt))
}

fn not_found(id: &str) -> Error {
    Error::NotFound(format!("there is no sweep {id:?}"))
}

fn check_id(id: &str) -> Result<(), Error> {
    check_name("id", id).map_err(|_| not_found(id))
}

pub(super) async fn read(connection: &mut AnyConnection, id: &str) -> Result<SweepStatus, Error> {
    status(&row(connection, id).await?)
}

pub(super) async fn row(connection: &mut AnyConnection, id: &str) -> Result<AnyRow, Error> {
    check_id(id)?;
    let row = sqlx::query("SELECT * FROM sweeps WHERE id = $1").bind(id).fetch_optional(connection).await?;
    row.ok_or_else(|| not_found(id))
}

pub(super) fn phase(row: &AnyRow) -> Result<Phase, Error> {
    row.try_get::<String, _>("phase")?.parse::<Phase>().map_err(|error| Error::Unreadable(error.to_string()))
}

pub(super) fn is_expired(row: &AnyRow) -> Result<bool, Error> {
    Ok(row.number::<u32>("is_expired")? != 0)
}

pub(super) fn status(row: &AnyRow) -> Result<SweepStatus, Error> {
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
    })
}
