//! The latest measurement of each collective on each shape. Its table is called `standings`.

use sqlx::AnyConnection;

use super::{RowExt, to_json};
use crate::Error;
use crate::analysis::CollectiveSummary;

/// A cluster's summaries, by shape and collective.
pub(crate) async fn of_cluster(
    connection: &mut AnyConnection,
    cluster: &str,
) -> Result<Vec<CollectiveSummary>, Error> {
    let query = sqlx::query("SELECT standing FROM standings WHERE cluster = $1 ORDER BY shape, collective");
    query.bind(cluster).fetch_all(connection).await?.iter().map(|row| row.json("standing")).collect()
}

/// An imported summary never replaces one that ringtune has measured.
pub(crate) async fn write(
    connection: &mut AnyConnection,
    summary: &CollectiveSummary,
    is_imported: bool,
) -> Result<(), Error> {
    sqlx::query(
        "INSERT INTO standings (cluster, shape, collective, sweep_id, is_imported, standing)
         VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT (cluster, shape, collective) DO UPDATE SET sweep_id = $4, is_imported = $5, standing = $6
         WHERE standings.is_imported >= $5",
    )
    .bind(&summary.cluster)
    .bind(summary.shape.to_string())
    .bind(summary.collective.name())
    .bind(&summary.sweep)
    .bind(i64::from(is_imported))
    .bind(to_json(summary)?)
    .execute(connection)
    .await?;
    Ok(())
}

pub(crate) async fn delete(connection: &mut AnyConnection, cluster: &str, sweep: &str) -> Result<(), Error> {
    let query = sqlx::query("DELETE FROM standings WHERE cluster = $1 AND sweep_id = $2");
    Ok(query.bind(cluster).bind(sweep).execute(connection).await.map(drop)?)
}
