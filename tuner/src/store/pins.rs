//! Pins, which give all ranks of a job one revision whenever each of them asks.

use std::time::{Duration, SystemTime};

use ringtune_model::{Invalid, Revision};
use sqlx::AnyConnection;

use super::{Store, now, unix_seconds};
use crate::Error;

/// A pin lasts this long after its job's latest fetch.
pub const PIN_IDLE_TIME: Duration = Duration::from_secs(28 * 86_400);
const IDLE_SECONDS: i64 = PIN_IDLE_TIME.as_secs() as i64;
const MAX_JOB_BYTES: usize = 253;

impl Store {
    /// The revision that `job` is pinned to at `time`. A job without a pin is pinned to `wanted`,
    /// or to the current revision.
    pub async fn pin(
        &self,
        cluster: &str,
        job: &str,
        wanted: Option<u64>,
        time: SystemTime,
    ) -> Result<Revision, Error> {
        if job.is_empty() || job.len() > MAX_JOB_BYTES || job.contains(char::is_control) {
            let problem =
                format!("must be 1 to {MAX_JOB_BYTES} bytes of text; leave it out to fetch without a pin");
            return Err(Invalid::new("job", problem).into());
        }
        let offered = self.revision(cluster, wanted).await?;
        // One statement both makes and renews the pin, so ranks that race get the first one's answer.
        let rows: Vec<i64> = sqlx::query_scalar(
            "INSERT INTO pins (cluster, job, revision, renewed_at) VALUES ($1, $2, $3, $4)
             ON CONFLICT (cluster, job) DO UPDATE SET
                 revision = CASE WHEN pins.renewed_at < $5 THEN excluded.revision ELSE pins.revision END,
                 renewed_at = excluded.renewed_at
             RETURNING revision",
        )
        .bind(cluster)
        .bind(job)
        .bind(offered.number as i64)
        .bind(unix_seconds(time))
        .bind(unix_seconds(time) - IDLE_SECONDS)
        // Reading to the end waits for the commit, which comes after the row.
        .fetch_all(&self.pool)
        .await?;
        let pinned = *rows.first().ok_or(sqlx::Error::RowNotFound)? as u64;
        match wanted {
            _ if pinned == offered.number => Ok(offered),
            None => self.revision(cluster, Some(pinned)).await,
            Some(wanted) => Err(Error::Conflict(format!(
                "job {job:?} is pinned to revision {pinned}, not {wanted}; its ranks must all use one"
            ))),
        }
    }
}

pub(super) async fn forget_idle(connection: &mut AnyConnection) -> Result<(), Error> {
    sqlx::query("DELETE FROM pins WHERE renewed_at < $1")
        .bind(now() - IDLE_SECONDS)
        .execute(connection)
        .await?;
    Ok(())
}
