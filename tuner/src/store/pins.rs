//! Pins, which give all ranks of a job one revision whenever each of them asks.

use std::time::{Duration, SystemTime};

use ringtune_model::{Invalid, JobTraits, Revision};
use sqlx::AnyConnection;

use super::{Columns, Store, now, to_json, unix_seconds};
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
        Ok(self.pin_with(cluster, job, wanted, &JobTraits::default(), time).await?.0)
    }

    /// As [`Store::pin`], and also the traits that the job's first fetch stated. They hold for all of its ranks.
    pub async fn pin_with(
        &self,
        cluster: &str,
        job: &str,
        wanted: Option<u64>,
        traits: &JobTraits,
        time: SystemTime,
    ) -> Result<(Revision, JobTraits), Error> {
        if job.is_empty() || job.len() > MAX_JOB_BYTES || job.contains(char::is_control) {
            let problem =
                format!("must be 1 to {MAX_JOB_BYTES} bytes of text; leave it out to fetch without a pin");
            return Err(Invalid::new("job", problem).into());
        }
        let offered = self.revision(cluster, wanted).await?;
        // One statement both makes and renews the pin, so ranks that race get the first one's answer.
        let rows = sqlx::query(
            "INSERT INTO pins (cluster, job, revision, renewed_at, traits) VALUES ($1, $2, $3, $4, $6)
             ON CONFLICT (cluster, job) DO UPDATE SET
                 revision = CASE WHEN pins.renewed_at < $5 THEN excluded.revision ELSE pins.revision END,
                 traits = CASE WHEN pins.renewed_at < $5 THEN excluded.traits ELSE pins.traits END,
                 renewed_at = excluded.renewed_at
             RETURNING revision, traits",
        )
        .bind(cluster)
        .bind(job)
        .bind(offered.number as i64)
        .bind(unix_seconds(time))
        .bind(unix_seconds(time) - IDLE_SECONDS)
        .bind(to_json(traits)?)
        // Reading to the end waits for the commit, which comes after the row.
        .fetch_all(&self.pool)
        .await?;
        let row = rows.first().ok_or(sqlx::Error::RowNotFound)?;
        let (pinned, traits) = (row.number::<u64>("revision")?, row.json("traits")?);
        match wanted {
            _ if pinned == offered.number => Ok((offered, traits)),
            None => Ok((self.revision(cluster, Some(pinned)).await?, traits)),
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
