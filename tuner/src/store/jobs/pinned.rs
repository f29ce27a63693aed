//! Pins, beside what is known of their jobs.

use futures::TryStreamExt;
use ringtune_api::JobSummary;
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row};

use super::records::summary_in;
use crate::Error;
use crate::job::JobRecord;
use crate::store::columns::RowExt;
use crate::upkeep::{PinnedJob, PinnedJobs};

macro_rules! unwatched {
    ($columns:literal, $rest:literal) => {
        concat!(
            "SELECT ",
            $columns,
            " FROM pins WHERE cluster = $1 AND ($2 < 0 OR revision = $2) AND expires_at >= $3 AND NOT EXISTS (
                SELECT 1 FROM jobs WHERE jobs.cluster = pins.cluster AND jobs.id = pins.job AND summary IS NOT NULL) ",
            $rest
        )
    };
}

fn pin_in(row: &AnyRow) -> Result<PinnedJob, Error> {
    Ok(PinnedJob {
        job: row.try_get("job")?,
        run: Some(row.try_get::<String, _>("run")?).filter(|run| !run.is_empty()),
        revision: row.number("revision")?,
        state: None,
        fetched_at: row.try_get("fetched_at")?,
    })
}

/// The pins that have not expired `now`, of jobs that have never reported. Only the latest `limit` are listed.
pub(crate) async fn unwatched(
    connection: &mut AnyConnection,
    cluster: &str,
    revision: Option<u64>,
    (limit, now): (usize, i64),
) -> Result<PinnedJobs, Error> {
    let revision = revision.map_or(-1, |number| i64::try_from(number).unwrap_or(i64::MAX));
    let select = |sql: &'static str| sqlx::query(sql).bind(cluster).bind(revision).bind(now);
    let count =
        select(unwatched!("COUNT(*) AS pins", "")).fetch_one(&mut *connection).await?.number("pins")?;
    let latest =
        select(unwatched!("job, run, revision, fetched_at", "ORDER BY expires_at DESC, job, run LIMIT $4"));
    let rows = latest.bind(limit as i64).fetch_all(connection).await?;
    Ok(PinnedJobs { count, jobs: rows.iter().map(pin_in).collect::<Result<_, _>>()? })
}

/// The pins that have not expired `now`, of jobs that have reported.
pub(crate) async fn watched(
    connection: &mut AnyConnection,
    cluster: &str,
    now: i64,
) -> Result<Vec<PinnedJob>, Error> {
    let query = sqlx::query(
        "SELECT job, run, revision, fetched_at FROM jobs JOIN pins ON jobs.cluster = pins.cluster AND jobs.id = pins.job
         WHERE jobs.cluster = $1 AND summary IS NOT NULL AND (expires_at >= $2 OR urgency > 0)",
    );
    query.bind(cluster).bind(now).fetch_all(connection).await?.iter().map(pin_in).collect()
}

/// The cluster's watched jobs, each live one with the revision that its ranks say they run with.
pub(crate) async fn jobs(
    connection: &mut AnyConnection,
    cluster: &str,
    now: i64,
) -> Result<Vec<(JobSummary, Option<u64>)>, Error> {
    let query = sqlx::query(
        "SELECT summary, CASE WHEN urgency > 0 THEN record ELSE 'null' END AS record FROM jobs
         WHERE cluster = $1 AND summary IS NOT NULL",
    );
    let (mut rows, mut jobs) = (query.bind(cluster).fetch(connection), Vec::new());
    while let Some(row) = rows.try_next().await? {
        let (summary, record) = (summary_in(&row, now)?, row.json::<Option<JobRecord>>("record")?);
        let revision = record.filter(|_| summary.state.is_live()).and_then(|record| record.activity.revision);
        jobs.push((summary, revision));
    }
    Ok(jobs)
}
