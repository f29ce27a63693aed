//! Trials and their samples.

use std::ops::Range;

use ringtune_api::{Finished, Outcome, Trial};
use sqlx::{AnyConnection, Row};

use super::{RowExt, to_json};
use crate::Error;

/// The finished trials with these `numbers`, and their samples.
pub(crate) async fn finished(
    connection: &mut AnyConnection,
    id: &str,
    numbers: Range<u32>,
) -> Result<Vec<Finished>, Error> {
    let mut history = Vec::new();
    let select = |sql| sqlx::query(sql).bind(id).bind(i64::from(numbers.start)).bind(i64::from(numbers.end));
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
        let outcome = history
            .get_mut((row.number::<u32>("trial")? - numbers.start) as usize)
            .map(|finished| &mut finished.outcome);
        if let Some(Outcome::Measured { candidate, default }) = outcome {
            candidate.samples_us.push(row.try_get("candidate_us")?);
            default.samples_us.extend(row.try_get::<Option<f64>, _>("default_us")?);
        }
    }
    Ok(history)
}

pub(crate) async fn find(
    connection: &mut AnyConnection,
    id: &str,
    number: u32,
) -> Result<Option<Trial>, Error> {
    let query = sqlx::query("SELECT request FROM trials WHERE sweep_id = $1 AND number = $2");
    let row = query.bind(id).bind(i64::from(number)).fetch_optional(connection).await?;
    row.map(|row| row.json("request")).transpose()
}

/// The name of a finished trial's outcome.
pub(crate) async fn result(connection: &mut AnyConnection, id: &str, number: u32) -> Result<String, Error> {
    let query = sqlx::query_scalar("SELECT result FROM trials WHERE sweep_id = $1 AND number = $2");
    Ok(query.bind(id).bind(i64::from(number)).fetch_one(connection).await?)
}

pub(crate) async fn open(connection: &mut AnyConnection, id: &str, trial: &Trial) -> Result<(), Error> {
    sqlx::query(
        "INSERT INTO trials (sweep_id, number, collective, bytes, request) VALUES ($1, $2, $3, $4, $5)",
    )
    .bind(id)
    .bind(i64::from(trial.number))
    .bind(trial.task.call().map_or("", |call| call.collective.name()))
    .bind(trial.task.call().map_or(0, |call| call.bytes as i64))
    .bind(to_json(trial)?)
    .execute(connection)
    .await?;
    Ok(())
}

pub(crate) async fn finish(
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
