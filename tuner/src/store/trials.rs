//! Trials and their samples.

use std::sync::PoisonError;

use ringtune_model::{Outcome, Trial};
use sqlx::{AnyConnection, Row};

use super::{Columns, Store, to_json};
use crate::{Error, Finished};

impl Store {
    /// A sweep's finished trials with their samples, in order.
    pub async fn trials(&self, id: &str) -> Result<Vec<Finished>, Error> {
        let finished = self.sweep(id).await?.trials;
        let mut history = Vec::new();
        extend_history(&mut *self.pool.acquire().await?, id, finished, &mut history).await?;
        Ok(history)
    }

    pub(super) fn take_history(&self, id: &str) -> Vec<Finished> {
        self.histories.lock().unwrap_or_else(PoisonError::into_inner).remove(id).unwrap_or_default()
    }

    pub(super) fn keep_history(&self, id: &str, history: Vec<Finished>) {
        self.histories.lock().unwrap_or_else(PoisonError::into_inner).insert(id.to_owned(), history);
    }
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
            default.samples_us.push(row.try_get("default_us")?);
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
        let pairs = candidate.samples_us.drain(..).zip(default.samples_us.drain(..));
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
