//! Pins, which give all ranks of a job one revision whenever each of them asks.

use ringtune_core::{Invalid, JobTraits};
use sqlx::Row;
use sqlx::any::AnyRow;

use super::{Columns, Store, to_json};
use crate::Error;

const MAX_JOB_BYTES: usize = 253;

/// What a job is pinned to.
#[derive(Debug, Clone)]
pub struct Pin {
    /// Its revision.
    pub revision: u64,
    /// What its first fetch stated. That holds for all of its ranks.
    pub traits: JobTraits,
    /// Until this time, in Unix seconds, nothing replaces or deletes it.
    pub expires_at: i64,
}

/// Which job to pin, and for how long. Times are Unix seconds.
#[derive(Debug, Clone, Copy)]
pub struct PinRequest<'a> {
    /// The job's cluster.
    pub cluster: &'a str,
    /// Its id.
    pub job: &'a str,
    /// The present.
    pub now: i64,
    /// The pin is to last at least until then.
    pub until: i64,
}

pub(crate) fn check_job(job: &str) -> Result<(), Invalid> {
    if job.is_empty() || job.len() > MAX_JOB_BYTES || job.contains(char::is_control) {
        let problem =
            format!("must be 1 to {MAX_JOB_BYTES} bytes of text; leave it out to fetch without a pin");
        return Err(Invalid::new("job", problem));
    }
    Ok(())
}

impl Store {
    /// Renews a job's pin, if it has one that has not expired.
    pub async fn renew_pin(&self, request: PinRequest<'_>) -> Result<Option<Pin>, Error> {
        let query = sqlx::query(
            "UPDATE pins SET expires_at = CASE WHEN expires_at < $4 THEN $4 ELSE expires_at END
             WHERE cluster = $1 AND job = $2 AND expires_at >= $3 RETURNING revision, traits, expires_at",
        );
        let query = query.bind(request.cluster).bind(request.job).bind(request.now).bind(request.until);
        // Reading to the end waits for the commit, which comes after the row.
        query.fetch_all(&self.pool).await?.first().map(pin_in).transpose()
    }

    /// Renews a job's pin. A job without one is pinned to `revision`, which must exist.
    pub async fn pin(
        &self,
        request: PinRequest<'_>,
        revision: u64,
        traits: &JobTraits,
    ) -> Result<Pin, Error> {
        check_job(request.job)?;
        // One statement both makes and renews the pin, so ranks that race get the first one's answer.
        let query = sqlx::query(
            "INSERT INTO pins (cluster, job, revision, traits, expires_at) VALUES ($1, $2, $5, $6, $4)
             ON CONFLICT (cluster, job) DO UPDATE SET
                 revision = CASE WHEN pins.expires_at < $3 THEN excluded.revision ELSE pins.revision END,
                 traits = CASE WHEN pins.expires_at < $3 THEN excluded.traits ELSE pins.traits END,
                 expires_at = CASE WHEN pins.expires_at < $4 THEN $4 ELSE pins.expires_at END
             RETURNING revision, traits, expires_at",
        );
        let query = query.bind(request.cluster).bind(request.job).bind(request.now).bind(request.until);
        let rows = query.bind(revision as i64).bind(to_json(traits)?).fetch_all(&self.pool).await?;
        pin_in(rows.first().ok_or(sqlx::Error::RowNotFound)?)
    }

    pub(crate) async fn count_pins(&self) -> Result<u64, Error> {
        sqlx::query("SELECT COUNT(*) AS pins FROM pins").fetch_one(&self.pool).await?.number("pins")
    }
}

fn pin_in(row: &AnyRow) -> Result<Pin, Error> {
    Ok(Pin {
        revision: row.number("revision")?,
        traits: row.json("traits")?,
        expires_at: row.try_get("expires_at")?,
    })
}
