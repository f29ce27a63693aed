//! What an undo reads of a cluster's past.

use ringtune_api::Finished;
use ringtune_core::Profile;
use sqlx::{AnyConnection, Row};

use super::{RowExt, revisions};
use crate::Error;

/// The first revision that rests on a sweep.
pub(crate) async fn first_revision_of(
    connection: &mut AnyConnection,
    id: &str,
) -> Result<Option<u64>, Error> {
    let query =
        sqlx::query_scalar("SELECT revision FROM evidence WHERE sweep_id = $1 ORDER BY revision LIMIT 1");
    Ok(query.bind(id).fetch_optional(connection).await?.map(|number: i64| number as u64))
}

/// Notes where a sweep that is about to be deleted came in. A revision that it shares with others outlasts it, and
/// an undo has to go back that far to leave it out.
pub(crate) async fn mark_entry_of(
    connection: &mut AnyConnection,
    cluster: &str,
    id: &str,
) -> Result<(), Error> {
    let query = sqlx::query(
        "UPDATE revisions SET made_from = COALESCE(
             (SELECT base.profiles FROM revisions base WHERE base.cluster = $1 AND base.revision = revisions.parent), '[]')
         WHERE cluster = $1 AND made_from IS NULL
           AND revision IN (SELECT evidence.revision FROM evidence WHERE evidence.sweep_id = $2)
           AND parent NOT IN (SELECT evidence.revision FROM evidence WHERE evidence.sweep_id = $2)",
    );
    Ok(query.bind(cluster).bind(id).execute(connection).await.map(drop)?)
}

/// The first revision that can have something of a deleted sweep.
pub(crate) async fn first_with_deleted_sweep(
    connection: &mut AnyConnection,
    cluster: &str,
) -> Result<Option<u64>, Error> {
    let query = "SELECT revision FROM revisions WHERE cluster = $1 AND made_from IS NOT NULL ORDER BY revision LIMIT 1";
    Ok(sqlx::query_scalar(query)
        .bind(cluster)
        .fetch_optional(connection)
        .await?
        .map(|number: i64| number as u64))
}

/// The profiles that a revision was made from. They are its parent's, unless that took the place of a deleted one.
pub(crate) async fn made_from(
    connection: &mut AnyConnection,
    cluster: &str,
    number: u64,
) -> Result<Vec<Profile>, Error> {
    let query = sqlx::query("SELECT parent, made_from FROM revisions WHERE cluster = $1 AND revision = $2");
    let row = query.bind(cluster).bind(number as i64).fetch_one(&mut *connection).await?;
    match row.json("made_from")? {
        Some(profiles) => Ok(profiles),
        None => Ok(revisions::read(connection, cluster, row.number("parent")?).await?.profiles),
    }
}

pub(crate) async fn delete_evidence(
    connection: &mut AnyConnection,
    cluster: &str,
    number: u64,
) -> Result<(), Error> {
    let query = sqlx::query("DELETE FROM evidence WHERE cluster = $1 AND revision = $2");
    Ok(query.bind(cluster).bind(number as i64).execute(connection).await.map(drop)?)
}

/// The trials that gave wrong results in the cluster's sweeps that have run `since`, each with its sweep's id.
pub(crate) async fn wrong_trials(
    connection: &mut AnyConnection,
    cluster: &str,
    since: i64,
) -> Result<Vec<(String, Finished)>, Error> {
    let query = sqlx::query(
        "SELECT sweep_id, request, outcome FROM sweeps JOIN trials ON trials.sweep_id = sweeps.id
         WHERE cluster = $1 AND updated_at >= $2 AND result = 'Wrong'",
    );
    let rows = query.bind(cluster).bind(since).fetch_all(connection).await?;
    let trial = |row: &sqlx::any::AnyRow| {
        Ok((
            row.try_get("sweep_id")?,
            Finished { trial: row.json("request")?, outcome: row.json("outcome")? },
        ))
    };
    rows.iter().map(trial).collect()
}
