//! What is kept of each job: a summary for lists, and a record for its own page.

use ringtune_api::{JobState, JobSummary};
use sqlx::AnyConnection;
use sqlx::any::AnyRow;

use crate::Error;
use crate::job::{JobKey, JobRecord, LOST_AFTER_SECONDS};
use crate::store::columns::{RowExt, to_json};

/// A job's judge marks it as lost. One that has gone unjudged for longer than that takes has lost its judge too.
const MAX_UNJUDGED_SECONDS: i64 = 2 * LOST_AFTER_SECONDS;

pub(super) fn summary_in(row: &AnyRow, now: i64) -> Result<JobSummary, Error> {
    let mut summary: JobSummary = row.json("summary")?;
    if summary.state.is_live() && now - summary.updated_at > MAX_UNJUDGED_SECONDS {
        (summary.state, summary.waiting) = (JobState::Lost, None);
    }
    Ok(summary)
}

pub(crate) async fn read(
    connection: &mut AnyConnection,
    job: &JobKey,
    now: i64,
) -> Result<Option<(JobSummary, JobRecord)>, Error> {
    let query = sqlx::query(
        "SELECT summary, record FROM jobs WHERE cluster = $1 AND id = $2 AND summary IS NOT NULL",
    );
    let row = query.bind(&job.cluster).bind(&job.id).fetch_optional(connection).await?;
    row.map(|row| Ok((summary_in(&row, now)?, row.json("record")?))).transpose()
}

/// Says whether `judge` is still the job's. If not, nothing is written.
pub(crate) async fn write(
    connection: &mut AnyConnection,
    judge: &str,
    summary: &JobSummary,
    record: &JobRecord,
) -> Result<bool, Error> {
    let urgency = match summary.state {
        JobState::Stalled => 3,
        JobState::Degraded => 2,
        state => i64::from(state.is_live()),
    };
    let update = sqlx::query(
        "UPDATE jobs SET has_findings = $4, urgency = $5, updated_at = $6, summary = $7, record = $8
         WHERE cluster = $1 AND id = $2 AND judge = $3",
    )
    .bind(&summary.cluster)
    .bind(&summary.id)
    .bind(judge)
    .bind(i64::from(!summary.findings.is_empty()))
    .bind(urgency)
    .bind(summary.updated_at)
    .bind(to_json(summary)?)
    .bind(to_json(record)?);
    Ok(update.execute(connection).await?.rows_affected() > 0)
}

/// One page of the jobs of `cluster`, or of all clusters: the most urgent first, and then the newest.
pub(crate) async fn list(
    connection: &mut AnyConnection,
    cluster: Option<&str>,
    (offset, limit): (u32, u32),
    now: i64,
) -> Result<Vec<JobSummary>, Error> {
    let query = sqlx::query(
        "SELECT summary FROM jobs WHERE ($1 = '' OR cluster = $1) AND summary IS NOT NULL
         ORDER BY CASE WHEN updated_at >= $2 THEN urgency ELSE 0 END DESC, started_at DESC, cluster, id
         LIMIT $3 OFFSET $4",
    );
    let query = query.bind(cluster.unwrap_or_default()).bind(now - MAX_UNJUDGED_SECONDS);
    let rows = query.bind(i64::from(limit)).bind(i64::from(offset)).fetch_all(connection).await?;
    rows.iter().map(|row| summary_in(row, now)).collect()
}

/// The jobs of all clusters that have reported since `since`, latest first. Only those with findings, if so asked.
pub(crate) async fn recent(
    connection: &mut AnyConnection,
    since: i64,
    needs_findings: bool,
    now: i64,
) -> Result<Vec<JobSummary>, Error> {
    let query = sqlx::query(
        "SELECT summary FROM jobs WHERE updated_at >= $1 AND has_findings >= $2 AND summary IS NOT NULL
         ORDER BY updated_at DESC, cluster, id LIMIT 20000",
    );
    let rows = query.bind(since).bind(i64::from(needs_findings)).fetch_all(connection).await?;
    rows.iter().map(|row| summary_in(row, now)).collect()
}
