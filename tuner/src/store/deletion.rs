//! Deleting revisions and pins, and what is remembered of them.

use std::time::Duration;

use sqlx::AnyConnection;

use super::tables::is_postgres;
use super::{revisions, sweeps};
use crate::Error;

/// A replica answers from memory only if it has looked for deletions this recently, and a deletion waits this long
/// before it is reported as done.
pub(crate) const MAX_CACHE_AGE: Duration = Duration::from_secs(2);

/// Keeps other transactions from changing a sweep, and does not count as a sign of its life.
pub(crate) async fn lock_sweep(
    connection: &mut AnyConnection,
    id: &str,
) -> Result<sweeps::SweepEntry, Error> {
    let lock = sqlx::query("UPDATE sweeps SET is_expired = is_expired WHERE id = $1");
    lock.bind(id).execute(&mut *connection).await?;
    sweeps::entry(connection, id).await
}

/// Makes new pins wait for this transaction, as SQLite's one lock does anyway.
pub(crate) async fn lock_pins(connection: &mut AnyConnection) -> Result<(), Error> {
    if is_postgres(connection) {
        sqlx::raw_sql("LOCK TABLE pins IN SHARE ROW EXCLUSIVE MODE").execute(connection).await?;
    }
    Ok(())
}

/// The number of pins of these revisions, or of any, with those that have expired.
pub(crate) async fn count_pins(
    connection: &mut AnyConnection,
    cluster: &str,
    numbers: Option<&[u64]>,
) -> Result<u64, Error> {
    let query = sqlx::query_as("SELECT revision, COUNT(*) FROM pins WHERE cluster = $1 GROUP BY revision");
    let mut counts: Vec<(i64, i64)> = query.bind(cluster).fetch_all(connection).await?;
    counts.retain(|(number, _)| numbers.is_none_or(|numbers| numbers.contains(&(*number as u64))));
    Ok(counts.iter().map(|(_, count)| *count as u64).sum())
}

/// Whether any sweep but `id` has published this revision.
pub(crate) async fn is_shared(
    connection: &mut AnyConnection,
    cluster: &str,
    number: u64,
    id: &str,
) -> Result<bool, Error> {
    let query =
        sqlx::query("SELECT id FROM sweeps WHERE cluster = $1 AND revision = $2 AND id <> $3 LIMIT 1");
    Ok(query.bind(cluster).bind(number as i64).bind(id).fetch_optional(connection).await?.is_some())
}

/// Notes what a revision's number has meant.
pub(crate) async fn remember(
    connection: &mut AnyConnection,
    cluster: &str,
    number: u64,
) -> Result<(), Error> {
    let digest = revisions::read(connection, cluster, number).await?.digest();
    let query = sqlx::query(
        "INSERT INTO deleted_revisions (cluster, revision, digest) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
    );
    Ok(query.bind(cluster).bind(number as i64).bind(digest).execute(connection).await.map(drop)?)
}

/// The number and digest of each revision that the cluster has lost.
pub(crate) async fn remembered(
    connection: &mut AnyConnection,
    cluster: &str,
) -> Result<Vec<(i64, String)>, Error> {
    let query = sqlx::query_as("SELECT revision, digest FROM deleted_revisions WHERE cluster = $1");
    Ok(query.bind(cluster).fetch_all(connection).await?)
}

/// Deletes a revision and its pins. Its children get its parent, and keep the profiles that they were made from.
pub(crate) async fn delete_revision(
    connection: &mut AnyConnection,
    cluster: &str,
    number: u64,
) -> Result<(), Error> {
    remember(connection, cluster, number).await?;
    for statement in [
        "UPDATE revisions SET
             made_from = COALESCE(made_from, (SELECT gone.profiles FROM revisions gone WHERE gone.cluster = $1 AND gone.revision = $2)),
             parent = (SELECT gone.parent FROM revisions gone WHERE gone.cluster = $1 AND gone.revision = $2)
         WHERE cluster = $1 AND parent = $2",
        "DELETE FROM pins WHERE cluster = $1 AND revision = $2",
        "DELETE FROM evidence WHERE cluster = $1 AND revision = $2",
        "DELETE FROM revisions WHERE cluster = $1 AND revision = $2",
    ] {
        sqlx::query(statement).bind(cluster).bind(number as i64).execute(&mut *connection).await?;
    }
    Ok(())
}

/// How many deletions the cluster has had. The caller holds its lock.
pub(crate) async fn count(connection: &mut AnyConnection, cluster: &str) -> Result<i64, Error> {
    Ok(sqlx::query_scalar("SELECT deletions FROM clusters WHERE name = $1")
        .bind(cluster)
        .fetch_one(connection)
        .await?)
}

/// With a new `count`, replicas forget the cluster's deleted revisions and their pins.
pub(crate) async fn write_count(
    connection: &mut AnyConnection,
    cluster: &str,
    count: i64,
) -> Result<(), Error> {
    let query = sqlx::query("UPDATE clusters SET deletions = $2 WHERE name = $1");
    Ok(query.bind(cluster).bind(count).execute(connection).await.map(drop)?)
}

/// Makes room for the row of an imported cluster.
pub(crate) async fn delete_cluster_row(connection: &mut AnyConnection, cluster: &str) -> Result<(), Error> {
    Ok(sqlx::query("DELETE FROM clusters WHERE name = $1")
        .bind(cluster)
        .execute(connection)
        .await
        .map(drop)?)
}

/// The ids of the cluster's sweeps, or only of those that are stored as running.
pub(crate) async fn sweep_ids(
    connection: &mut AnyConnection,
    cluster: &str,
    only_running: bool,
) -> Result<Vec<String>, Error> {
    let query =
        sqlx::query_scalar("SELECT id FROM sweeps WHERE cluster = $1 AND ($2 = 0 OR phase = 'Running')");
    Ok(query.bind(cluster).bind(i64::from(only_running)).fetch_all(connection).await?)
}
