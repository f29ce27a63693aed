//! Pins, which give all ranks of a job one revision and one choice from it, whenever each of them asks.

use ringtune_api::{Agreement, Proposal};
use ringtune_core::{Invalid, JobTraits, check_name};
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::{Any, Row};
use uuid::Uuid;

use super::{RowExt, Store, to_json};
use crate::error::Error;

const MAX_ID_BYTES: usize = 253;
/// How many commands a node may be behind the others of its job.
const MAX_ROUNDS: i64 = 32;

/// One run of one job, which is what a pin belongs to.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct JobRun {
    pub(crate) cluster: String,
    pub(crate) job: String,
    /// Empty if the job names none.
    run: String,
}

impl JobRun {
    /// Checks the names.
    pub fn new(cluster: &str, job: &str, run: Option<&str>) -> Result<Self, Invalid> {
        check_name("cluster", cluster)?;
        for (field, id) in [("job", job)].into_iter().chain(run.map(|run| ("run", run))) {
            if id.is_empty() || id.len() > MAX_ID_BYTES || id.contains(char::is_control) {
                return Err(Invalid::new(
                    field,
                    format!("must be 1 to {MAX_ID_BYTES} bytes of text, or left out"),
                ));
            }
        }
        Ok(Self { cluster: cluster.into(), job: job.into(), run: run.unwrap_or_default().into() })
    }

    /// Whether no later job can come under these names: it names its run, or its id holds a UUID.
    pub(crate) fn is_unique(&self) -> bool {
        let mut windows = self.job.as_bytes().windows(uuid::fmt::Hyphenated::LENGTH);
        !self.run.is_empty() || windows.any(|text| Uuid::try_parse_ascii(text).is_ok())
    }

    /// A query with the cluster, job and run as `$1` to `$3`.
    fn query(&self, sql: &'static str) -> sqlx::query::Query<'_, Any, AnyArguments> {
        sqlx::query(sql).bind(&self.cluster).bind(&self.job).bind(&self.run)
    }
}

/// What a job is pinned to.
///
/// A job's first fetch makes its pin, and every later fetch gets that pin back and renews it. Nothing in it
/// changes but `expires_at`, so replicas serve it from memory until then.
#[derive(Debug, Clone)]
pub struct Pin {
    /// Its revision.
    pub revision: u64,
    /// That revision's digest. A pin of release 0.1 has none.
    pub digest: Option<String>,
    /// What lets the job's containers, which have no token, propose their choices.
    pub secret: String,
    /// What its first fetch stated. That holds for all of its ranks.
    pub traits: JobTraits,
    /// Until this time, in Unix seconds, nothing replaces or deletes it. After it, only a unique job keeps it.
    pub expires_at: i64,
}

/// What to pin a job to, if it has no pin yet.
#[derive(Debug, Clone, Default)]
pub struct NewPin {
    /// The revision.
    pub revision: u64,
    /// That revision's digest.
    pub digest: Option<String>,
    /// What the fetch states.
    pub traits: JobTraits,
    /// Where the fetch comes from.
    pub address: String,
}

impl Store {
    /// Makes the job's pin last at least `until`, if it has one `now`. Times are Unix seconds.
    pub async fn renew_pin(&self, id: &JobRun, now: i64, until: i64) -> Result<Option<Pin>, Error> {
        let query = id.query(
            "UPDATE pins SET expires_at = CASE WHEN expires_at < $5 THEN $5 ELSE expires_at END, fetched_at = $4,
                             secret = COALESCE(secret, $6)
             WHERE cluster = $1 AND job = $2 AND run = $3 AND (expires_at >= $4 OR is_unique = 1)
             RETURNING revision, digest, secret, traits, expires_at",
        );
        // Reading to the end waits for the commit, which comes after the row.
        let rows = query.bind(now).bind(until).bind(new_secret()).fetch_all(&self.pool).await?;
        rows.first().map(pin_in).transpose()
    }

    /// As [`Store::renew_pin`], but a job without a pin gets `new`. It fails if that revision has just been deleted.
    pub async fn pin(&self, id: &JobRun, now: i64, until: i64, new: &NewPin) -> Result<Pin, Error> {
        let expired = "DELETE FROM pins WHERE cluster = $1 AND job = $2 AND run = $3 AND expires_at < $4 AND is_unique = 0";
        id.query(expired).bind(now).execute(&self.pool).await?;
        // One statement both makes and renews the pin, so ranks that race get the first one's answer.
        let query = id.query(
            "INSERT INTO pins (cluster, job, run, expires_at, is_unique, revision, digest, secret, traits, address, fetched_at)
             SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11
             WHERE NOT EXISTS (SELECT 1 FROM deleted_revisions WHERE cluster = $1 AND revision = $6)
                OR EXISTS (SELECT 1 FROM revisions WHERE cluster = $1 AND revision = $6)
             ON CONFLICT (cluster, job, run) DO UPDATE SET
                 expires_at = CASE WHEN pins.expires_at < $4 THEN $4 ELSE pins.expires_at END,
                 secret = COALESCE(pins.secret, $8)
             RETURNING revision, digest, secret, traits, expires_at",
        );
        let query = query.bind(until).bind(i64::from(id.is_unique())).bind(new.revision as i64);
        let query = query.bind(new.digest.clone()).bind(new_secret()).bind(to_json(&new.traits)?);
        pin_in(
            query
                .bind(&new.address)
                .bind(now)
                .fetch_all(&self.pool)
                .await?
                .first()
                .ok_or(sqlx::Error::RowNotFound)?,
        )
    }

    /// The job's rounds after the process's last, in order. If there is none, its choice opens the next.
    pub(crate) async fn agree(&self, id: &JobRun, proposal: &Proposal) -> Result<Vec<Agreement>, Error> {
        let (role, round) = (proposal.role.name(), i64::from(proposal.last_round.saturating_add(1)));
        let read = |row: &AnyRow| Ok(Agreement { round: row.number("round")?, choice: row.json("choice")? });
        let later = || {
            let query = id.query(
                "SELECT round, choice FROM choices
                 WHERE cluster = $1 AND job = $2 AND run = $3 AND role = $4 AND round >= $5 ORDER BY round",
            );
            query.bind(role).bind(round).fetch_all(&self.pool)
        };
        // All but the first of a round only read, so thousands of ranks do not queue for one row.
        let mut rows = later().await?;
        if rows.is_empty() {
            let open = id.query(
                "INSERT INTO choices (cluster, job, run, role, round, choice) VALUES ($1, $2, $3, $4, $5, $6)
                 ON CONFLICT DO NOTHING",
            );
            open.bind(role).bind(round).bind(to_json(&proposal.choice)?).execute(&self.pool).await?;
            let prune =
                id.query("DELETE FROM choices WHERE cluster = $1 AND job = $2 AND run = $3 AND role = $4 AND round <= $5");
            prune.bind(role).bind(round - MAX_ROUNDS).execute(&self.pool).await?;
            rows = later().await?;
        }
        rows.iter().map(read).collect()
    }

    /// The number of pins that have not expired `now`.
    pub(crate) async fn count_pins(&self, now: i64) -> Result<u64, Error> {
        let query = sqlx::query("SELECT COUNT(*) AS pins FROM pins WHERE expires_at >= $1");
        query.bind(now).fetch_one(&self.pool).await?.number("pins")
    }

    /// Whether `address` has made at least `count` of the pins that have not expired `now`.
    pub(crate) async fn has_pins(&self, address: &str, count: u64, now: i64) -> Result<bool, Error> {
        let query = sqlx::query(
            "SELECT revision FROM pins WHERE address = $1 AND expires_at >= $2 LIMIT 1 OFFSET $3",
        );
        Ok(query.bind(address).bind(now).bind(count as i64 - 1).fetch_optional(&self.pool).await?.is_some())
    }

    /// Deletes the pins that have expired `now`, but for the newest `kept` of unique jobs, which may still run.
    pub(crate) async fn delete_expired_pins(&self, now: i64, kept: u64) -> Result<u64, Error> {
        let query = sqlx::query(
            "DELETE FROM pins WHERE expires_at < $1 AND (is_unique = 0 OR expires_at <= (
                 SELECT expires_at FROM pins WHERE expires_at < $1 AND is_unique = 1
                 ORDER BY expires_at DESC LIMIT 1 OFFSET $2))",
        );
        Ok(query.bind(now).bind(kept.min(i64::MAX as u64) as i64).execute(&self.pool).await?.rows_affected())
    }

    /// `None` if `cluster` exists, which it does from its first sweep on. Otherwise, up to `limit` that do.
    pub(crate) async fn other_clusters(
        &self,
        cluster: &str,
        limit: u32,
    ) -> Result<Option<Vec<String>>, Error> {
        let own = sqlx::query("SELECT id FROM sweeps WHERE cluster = $1 LIMIT 1").bind(cluster);
        if own.fetch_optional(&self.pool).await?.is_some() {
            return Ok(None);
        }
        let others = sqlx::query_scalar("SELECT DISTINCT cluster FROM sweeps ORDER BY cluster LIMIT $1");
        Ok(Some(others.bind(i64::from(limit)).fetch_all(&self.pool).await?))
    }
}

fn new_secret() -> String {
    Uuid::new_v4().simple().to_string()
}

fn pin_in(row: &AnyRow) -> Result<Pin, Error> {
    Ok(Pin {
        revision: row.number("revision")?,
        digest: row.try_get("digest")?,
        secret: row.try_get("secret")?,
        traits: row.json("traits")?,
        expires_at: row.try_get("expires_at")?,
    })
}
