//! Deleting old samples. Revisions, sweeps' results and imported runs are kept for good.

use sqlx::AnyConnection;

use crate::Error;

/// Sweeps that have ended before $1, and that nothing live rests on. A revision is live while it is current, is
/// the one that a rollback would return to, awaits approval, or has a pin that has not expired at $3. The latest sweep of a shape stays too,
/// as the one to compare the next with.
const EXPIRABLE: &str = "
    SELECT id FROM sweeps
    WHERE is_expired = 0 AND phase IN ('Succeeded', 'Failed') AND updated_at < $1 AND ($2 = '' OR id = $2)
      AND NOT EXISTS (SELECT 1 FROM recordings WHERE sweep_id = sweeps.id)
      AND id NOT IN (SELECT sweep_id FROM standings)
      AND NOT EXISTS (
        SELECT 1 FROM evidence
        JOIN revisions ON (revisions.cluster, revisions.revision) = (evidence.cluster, evidence.revision)
        JOIN clusters ON clusters.name = evidence.cluster
        LEFT JOIN revisions newest ON (newest.cluster, newest.revision) = (clusters.name, clusters.current_revision)
        WHERE evidence.sweep_id = sweeps.id
          AND (evidence.revision IN (clusters.current_revision, newest.parent)
               OR revisions.awaits_approval = 1
               OR EXISTS (SELECT 1 FROM pins WHERE pins.cluster = evidence.cluster AND pins.revision = evidence.revision
                          AND pins.expires_at >= $3)))";

/// The ids of the sweeps whose samples may go.
pub(crate) async fn expirable(
    connection: &mut AnyConnection,
    cutoff: i64,
    now: i64,
) -> Result<Vec<String>, Error> {
    Ok(sqlx::query_scalar(EXPIRABLE).bind(cutoff).bind("").bind(now).fetch_all(connection).await?)
}

/// Deletes a sweep's trials and samples, and says whether it did. It needs a transaction.
pub(crate) async fn delete_samples(
    connection: &mut AnyConnection,
    id: &str,
    cutoff: i64,
    now: i64,
) -> Result<bool, Error> {
    let lock = sqlx::query("UPDATE sweeps SET is_expired = is_expired WHERE id = $1").bind(id);
    lock.execute(&mut *connection).await?;
    // A rollback or a pin may have made it live again since it was listed.
    if sqlx::query(EXPIRABLE)
        .bind(cutoff)
        .bind(id)
        .bind(now)
        .fetch_optional(&mut *connection)
        .await?
        .is_none()
    {
        return Ok(false);
    }
    for statement in [
        "UPDATE sweeps SET is_expired = 1 WHERE id = $1",
        "DELETE FROM samples WHERE sweep_id = $1",
        "DELETE FROM reports WHERE sweep_id = $1",
        "DELETE FROM trials WHERE sweep_id = $1",
        "DELETE FROM agents WHERE sweep_id = $1",
    ] {
        sqlx::query(statement).bind(id).execute(&mut *connection).await?;
    }
    Ok(true)
}
