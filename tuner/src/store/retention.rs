//! Deleting old samples and pins. Revisions, sweeps' results and imported runs are kept for good.

use std::convert::Infallible;
use std::time::{Duration, SystemTime};

use super::{Store, unix_seconds};
use crate::Error;

const EXPIRE_EVERY: Duration = Duration::from_secs(600);
const DAY: i64 = 86_400;

/// Sweeps that have ended before $1, and that nothing live rests on. A revision is live while it is current, is
/// the one that a rollback would return to, awaits approval, or has a pin. The latest sweep of a shape stays too,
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
               OR EXISTS (SELECT 1 FROM pins WHERE pins.cluster = evidence.cluster AND pins.revision = evidence.revision)))";

/// What is kept, and for how long.
#[derive(Debug, Clone, Copy)]
pub struct Retention {
    /// The days after its end for which any sweep keeps its trials and samples. 0 means for good.
    pub sample_days: u32,
    /// The days for which a pin lasts after its job's latest fetch.
    pub pin_days: u32,
    /// The most pins, in all clusters together.
    pub max_pins: u64,
}

impl Default for Retention {
    fn default() -> Self {
        Self { sample_days: 90, pin_days: 28, max_pins: 1_000_000 }
    }
}

impl Retention {
    pub(crate) fn pin_seconds(self) -> i64 {
        i64::from(self.pin_days) * DAY
    }
}

/// What one round of expiry has deleted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Expired {
    /// The number of pins.
    pub pins: u64,
    /// The number of sweeps that have lost their trials and samples.
    pub sweeps: u64,
}

impl Store {
    /// Deletes what has expired at `time`. Several replicas may do so at once.
    pub async fn expire(&self, retention: Retention, time: SystemTime) -> Result<Expired, Error> {
        let now = unix_seconds(time);
        let pins =
            sqlx::query("DELETE FROM pins WHERE expires_at < $1").bind(now).execute(&self.pool).await?;
        let mut expired = Expired { pins: pins.rows_affected(), sweeps: 0 };
        if retention.sample_days > 0 {
            let cutoff = now - i64::from(retention.sample_days) * DAY;
            let ids: Vec<String> =
                sqlx::query_scalar(EXPIRABLE).bind(cutoff).bind("").fetch_all(&self.pool).await?;
            for id in ids {
                expired.sweeps += u64::from(self.expire_sweep(&id, cutoff).await?);
            }
        }
        Ok(expired)
    }

    /// One transaction for each sweep keeps running sweeps from waiting long on SQLite.
    async fn expire_sweep(&self, id: &str, cutoff: i64) -> Result<bool, Error> {
        let mut transaction = self.pool.begin().await?;
        let lock = sqlx::query("UPDATE sweeps SET is_expired = is_expired WHERE id = $1").bind(id);
        lock.execute(&mut *transaction).await?;
        // A rollback or a pin may have revived it since it was listed.
        if sqlx::query(EXPIRABLE).bind(cutoff).bind(id).fetch_optional(&mut *transaction).await?.is_none() {
            return Ok(false);
        }
        for statement in [
            "UPDATE sweeps SET is_expired = 1 WHERE id = $1",
            "DELETE FROM samples WHERE sweep_id = $1",
            "DELETE FROM reports WHERE sweep_id = $1",
            "DELETE FROM trials WHERE sweep_id = $1",
            "DELETE FROM agents WHERE sweep_id = $1",
        ] {
            sqlx::query(statement).bind(id).execute(&mut *transaction).await?;
        }
        transaction.commit().await?;
        Ok(true)
    }

    pub(crate) async fn keep_expiring(&self, retention: Retention) -> Infallible {
        loop {
            // A round that is cut short has lost nothing, and the next goes on.
            match tokio::time::timeout(EXPIRE_EVERY, self.expire(retention, SystemTime::now())).await {
                Ok(Ok(Expired { pins: 0, sweeps: 0 })) | Err(_) => {}
                Ok(Ok(Expired { pins, sweeps })) => {
                    tracing::info!("{pins} pin(s) and the samples of {sweeps} sweep(s) have expired")
                }
                Ok(Err(error)) => tracing::warn!("cannot delete what has expired yet: {error}"),
            }
            tokio::time::sleep(EXPIRE_EVERY).await;
        }
    }
}
