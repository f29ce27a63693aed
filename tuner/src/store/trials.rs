//! Trials and their samples.

use std::sync::PoisonError;

use ringtune_api::{Outcome, Phase, SweepSpec, SweepStatus, Trial};
use sqlx::{AnyConnection, Row};

use super::{Columns, Store, imports, sweeps, to_json};
use crate::search::Recollection;
use crate::{Error, Finished};

impl Store {
    /// A sweep's finished trials with their samples, in order.
    pub async fn trials(&self, id: &str) -> Result<Vec<Finished>, Error> {
        let connection = &mut *self.pool.acquire().await?;
        let sweep = sweeps::read(connection, id).await?;
        if sweep.is_imported() {
            return imports::history(connection, id).await;
        }
        let mut history = Vec::new();
        extend_history(connection, id, sweep.trials, &mut history).await?;
        // Asked last, since they may have been deleted while they were read.
        if sweeps::is_expired(&sweeps::row(connection, id).await?)? {
            return Err(Error::Expired(format!(
                "the samples of sweep {id} have expired; its results remain"
            )));
        }
        Ok(history)
    }

    /// As [`Store::trials`], with none for a sweep whose samples have expired.
    pub(crate) async fn remaining_trials(&self, id: &str) -> Result<Vec<Finished>, Error> {
        match self.trials(id).await {
            Err(Error::Expired(_)) => Ok(Vec::new()),
            result => result,
        }
    }

    pub(super) fn take_history(&self, id: &str) -> Recollection {
        self.histories.lock().unwrap_or_else(PoisonError::into_inner).remove(id).unwrap_or_default()
    }

    pub(super) fn keep_history(&self, id: &str, history: Recollection) {
        self.histories.lock().unwrap_or_else(PoisonError::into_inner).insert(id.to_owned(), history);
    }
}

/// The trials of the latest sweep before this one that measured the same shape, type and hardware.
pub(super) async fn of_earlier_sweep(
    connection: &mut AnyConnection,
    sweep: &SweepStatus,
) -> Result<Vec<Finished>, Error> {
    let query = sqlx::query(
        "SELECT id, spec, trials FROM sweeps
         WHERE cluster = $1 AND phase = $2 AND fingerprint = $3 AND is_expired = 0
           AND (created_at, id) < (SELECT created_at, id FROM sweeps WHERE id = $4)
         ORDER BY created_at DESC, id DESC LIMIT 100",
    );
    let query =
        query.bind(&sweep.spec.cluster).bind(Phase::Succeeded.name()).bind(to_json(&sweep.fingerprint)?);
    let mut history = Vec::new();
    for row in query.bind(&sweep.id).fetch_all(&mut *connection).await? {
        let spec: SweepSpec = row.json("spec")?;
        if (spec.shape(), spec.element_type()) == (sweep.spec.shape(), sweep.spec.element_type()) {
            extend_history(connection, row.try_get("id")?, row.number("trials")?, &mut history).await?;
            break;
        }
    }
    Ok(history)
}

/// Reads the trials that `history` lacks, until it holds the first `finished`.
pub(super) async fn extend_history(
    connection: &mut AnyConnection,
    id: &str,
    finished: u32,
    history: &mut Vec<Finished>,
) -> Result<(), Error> {
    let select = |sql| sqlx::query(sql).bind(id).bind(history.len() as i64).bind(i64::from(finished));
    let trials = select(
        "SELECT request, outcome FROM trials WHERE sweep_id = $1 AND number >= $2 AND number < $3 ORDER BY number",
    );
    let samples = select(
        "SELECT trial, candidate_us, default_us FROM samples
         WHERE sweep_id = $1 AND trial >= $2 AND trial < $3 ORDER BY trial, repeat",
    );
    for row in trials.fetch_all(&mut *connection).await? {
        history.push(Finished { trial: row.json("request")?, outcome: row.json("outcome")? });
    }
    for row in samples.fetch_all(connection).await? {
        let outcome = history.get_mut(row.number::<usize>("trial")?).map(|finished| &mut finished.outcome);
        if let Some(Outcome::Measured { candidate, default }) = outcome {
            candidate.samples_us.push(row.try_get("candidate_us")?);
            default.samples_us.extend(row.try_get::<Option<f64>, _>("default_us")?);
        }
    }
    Ok(())
}

pub(super) async fn find(
    connection: &mut AnyConnection,
    id: &str,
    number: u32,
) -> Result<Option<Trial>, Error> {
    let query = sqlx::query("SELECT request FROM trials WHERE sweep_id = $1 AND number = $2");
    let row = query.bind(id).bind(i64::from(number)).fetch_optional(connection).await?;
    row.map(|row| row.json("request")).transpose()
}

pub(super) async fn open(connection: &mut AnyConnection, id: &str, trial: &Trial) -> Result<(), Error> {
    sqlx::query(
        "INSERT INTO trials (sweep_id, number, collective, bytes, request) VALUES ($1, $2, $3, $4, $5)",
    )
    .bind(id)
    .bind(i64::from(trial.number))
    .bind(trial.collective.name())
    .bind(trial.bytes.0 as i64)
    .bind(to_json(trial)?)
    .execute(connection)
    .await?;
    Ok(())
}

pub(super) async fn finish(
    connection: &mut AnyConnection,
    id: &str,
    number: u32,
    mut outcome: Outcome,
) -> Result<(), Error> {
    if let Outcome::Measured { candidate, default } = &mut outcome {
        let pairs = candidate
            .samples_us
            .drain(..)
            .zip(default.samples_us.drain(..).map(Some).chain(std::iter::repeat(None)));
        for (repeat, (candidate_us, default_us)) in (0_i64..).zip(pairs) {
            sqlx::query("INSERT INTO samples (sweep_id, trial, repeat, candidate_us, default_us) VALUES ($1, $2, $3, $4, $5)")
                .bind(id)
                .bind(i64::from(number))
                .bind(repeat)
                .bind(candidate_us)
                .bind(default_us)
                .execute(&mut *connection)
                .await?;
        }
    }
    sqlx::query("UPDATE trials SET result = $3, outcome = $4 WHERE sweep_id = $1 AND number = $2")
        .bind(id)
        .bind(i64::from(number))
        .bind(outcome.name())
        .bind(to_json(&outcome)?)
        .execute(connection)
        .await?;
    Ok(())
}
