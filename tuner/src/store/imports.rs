//! Imported runs, and the rules that each imported sweep has offered.

use ringtune_api::Recording;
use ringtune_core::Rule;
use sqlx::{AnyConnection, Row};

use super::{RowExt, to_json};
use crate::Error;

/// The hashes that a run is found by.
pub(crate) struct RunKeys {
    pub(crate) cluster: String,
    /// Of the cluster, the import's name and the run.
    pub(crate) id: String,
    /// Of the cluster, the import's name and the testbed. A series is one sweep.
    pub(crate) series: String,
    /// Of the cluster, shape and fingerprint, if the run's results were wrong. Otherwise it is empty.
    pub(crate) wrong_on: String,
}

pub(crate) async fn sweep_of_series(
    connection: &mut AnyConnection,
    series: &str,
) -> Result<Option<String>, Error> {
    let query = sqlx::query_scalar("SELECT sweep_id FROM recordings WHERE series = $1 LIMIT 1");
    Ok(query.bind(series).fetch_optional(connection).await?)
}

/// A stored run, and the id of its sweep.
pub(crate) async fn find_run(
    connection: &mut AnyConnection,
    id: &str,
) -> Result<Option<(Recording, String)>, Error> {
    let query = sqlx::query("SELECT sweep_id, recording FROM recordings WHERE id = $1").bind(id);
    let row = query.fetch_optional(connection).await?;
    row.map(|row| Ok((row.json("recording")?, row.try_get("sweep_id")?))).transpose()
}

pub(crate) async fn write_run(
    connection: &mut AnyConnection,
    keys: &RunKeys,
    sweep: &str,
    run: &Recording,
) -> Result<(), Error> {
    sqlx::query(
        "INSERT INTO recordings (id, series, sweep_id, recording, wrong_on, cluster) VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT (id) DO UPDATE SET series = $2, sweep_id = $3, recording = $4, wrong_on = $5, cluster = $6",
    )
    .bind(&keys.id)
    .bind(&keys.series)
    .bind(sweep)
    .bind(to_json(run)?)
    .bind(&keys.wrong_on)
    .bind(&keys.cluster)
    .execute(connection)
    .await?;
    Ok(())
}

pub(crate) async fn delete_run(connection: &mut AnyConnection, id: &str) -> Result<(), Error> {
    sqlx::query("DELETE FROM recordings WHERE id = $1").bind(id).execute(connection).await?;
    Ok(())
}

pub(crate) async fn runs_of_sweep(
    connection: &mut AnyConnection,
    sweep: &str,
) -> Result<Vec<Recording>, Error> {
    let query = sqlx::query("SELECT recording FROM recordings WHERE sweep_id = $1 ORDER BY id").bind(sweep);
    query.fetch_all(connection).await?.iter().map(|row| row.json("recording")).collect()
}

/// The runs with wrong results whose [`RunKeys::wrong_on`] is `hardware`.
pub(crate) async fn wrong_runs(
    connection: &mut AnyConnection,
    hardware: &str,
) -> Result<Vec<Recording>, Error> {
    let query = sqlx::query("SELECT recording FROM recordings WHERE wrong_on = $1").bind(hardware);
    query.fetch_all(connection).await?.iter().map(|row| row.json("recording")).collect()
}

/// The runs with wrong results of all clusters, each with its [`RunKeys::wrong_on`].
pub(crate) async fn all_wrong_runs(
    connection: &mut AnyConnection,
) -> Result<Vec<(String, Recording)>, Error> {
    let rows = sqlx::query("SELECT wrong_on, recording FROM recordings WHERE wrong_on > ''")
        .fetch_all(connection)
        .await?;
    rows.iter().map(|row| Ok((row.try_get("wrong_on")?, row.json("recording")?))).collect()
}

/// The runs that name neither a cluster nor a stored sweep.
pub(crate) async fn runs_of_no_cluster(
    connection: &mut AnyConnection,
) -> Result<Vec<(RunKeys, Recording)>, Error> {
    let query = sqlx::query(
        "SELECT * FROM recordings WHERE cluster = '' AND NOT EXISTS (SELECT 1 FROM sweeps WHERE sweeps.id = sweep_id)",
    );
    let run = |row: &sqlx::any::AnyRow| {
        let (id, series, wrong_on) = (row.try_get("id")?, row.try_get("series")?, row.try_get("wrong_on")?);
        Ok((RunKeys { cluster: String::new(), id, series, wrong_on }, row.json("recording")?))
    };
    query.fetch_all(connection).await?.iter().map(run).collect()
}

pub(crate) async fn write_cluster_of_run(
    connection: &mut AnyConnection,
    id: &str,
    cluster: &str,
) -> Result<(), Error> {
    let query = sqlx::query("UPDATE recordings SET cluster = $2 WHERE id = $1");
    Ok(query.bind(id).bind(cluster).execute(connection).await.map(drop)?)
}

pub(crate) async fn offered_rules(connection: &mut AnyConnection, sweep: &str) -> Result<Vec<Rule>, Error> {
    let query = sqlx::query("SELECT rules FROM imported_rules WHERE sweep_id = $1").bind(sweep);
    query.fetch_optional(connection).await?.map_or(Ok(Vec::new()), |row| row.json("rules"))
}

pub(crate) async fn write_offered_rules(
    connection: &mut AnyConnection,
    sweep: &str,
    rules: &[Rule],
) -> Result<(), Error> {
    sqlx::query("INSERT INTO imported_rules (sweep_id, rules) VALUES ($1, $2) ON CONFLICT (sweep_id) DO UPDATE SET rules = $2")
        .bind(sweep)
        .bind(to_json(&rules)?)
        .execute(connection)
        .await?;
    Ok(())
}
