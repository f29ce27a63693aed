//! Revisions, which never change, and each cluster's current one.

use ringtune_core::{Cluster, Profile, Revision};
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row};

use super::{RowExt, Store, to_json};
use crate::Error;
use crate::analysis::{Origin, fingerprint_id};
use crate::upkeep::RevisionSummary;

/// All that is stored of a revision: its profiles, and the sweep behind each.
#[derive(Default)]
pub(crate) struct Published {
    /// Revision 0 has none.
    pub(crate) summary: Option<RevisionSummary>,
    pub(crate) profiles: Vec<Profile>,
    pub(crate) origins: Vec<Origin>,
}

impl Published {
    pub(crate) fn number(&self) -> u64 {
        self.summary.as_ref().map_or(0, |summary| summary.revision)
    }

    /// The revision that it was made from.
    pub(crate) fn parent(&self) -> u64 {
        self.summary.as_ref().map_or(0, |summary| summary.parent)
    }

    /// One for each collective.
    pub(crate) fn origins_of(&self, profile: &Profile) -> Vec<&Origin> {
        let id = fingerprint_id(profile);
        self.origins.iter().filter(|one| one.shape == profile.shape() && one.fingerprint == id).collect()
    }

    pub(crate) fn latest_origin_of(&self, profile: &Profile) -> Option<&Origin> {
        self.origins_of(profile).into_iter().max_by_key(|origin| origin.revision)
    }

    /// Whether a job of its shape gets this profile, if the job names no hardware.
    pub(crate) fn is_first(&self, profile: &Profile) -> bool {
        self.profiles.iter().find(|other| other.shape() == profile.shape()) == Some(profile)
    }
}

impl Store {
    /// One of a cluster's revisions: without a `number`, the current one.
    pub(crate) async fn revision(&self, name: &str, number: Option<u64>) -> Result<Revision, Error> {
        let connection = &mut *self.acquire().await?;
        let number = match number {
            Some(number) => number,
            None => cluster(connection, name).await?.current_revision,
        };
        read(connection, name, number).await
    }
}

/// Every cluster that has a revision, by name.
pub(crate) async fn clusters(connection: &mut AnyConnection) -> Result<Vec<Cluster>, Error> {
    let query = sqlx::query(
        "SELECT * FROM clusters WHERE EXISTS (SELECT 1 FROM revisions WHERE cluster = name) ORDER BY name",
    );
    query.fetch_all(connection).await?.iter().map(cluster_in).collect()
}

/// A cluster that has published nothing is at revision 0.
pub(crate) async fn cluster(connection: &mut AnyConnection, name: &str) -> Result<Cluster, Error> {
    match sqlx::query("SELECT * FROM clusters WHERE name = $1").bind(name).fetch_optional(connection).await? {
        Some(row) => cluster_in(&row),
        None => Ok(Cluster { name: name.into(), current_revision: 0, latest_revision: 0 }),
    }
}

/// Reads the cluster, and keeps other transactions from changing it.
pub(crate) async fn lock(connection: &mut AnyConnection, name: &str) -> Result<Cluster, Error> {
    let upsert = "INSERT INTO clusters (name, current_revision, latest_revision) VALUES ($1, 0, 0)
                  ON CONFLICT (name) DO UPDATE SET latest_revision = clusters.latest_revision";
    sqlx::query(upsert).bind(name).execute(&mut *connection).await?;
    cluster(connection, name).await
}

pub(crate) async fn write_cluster(connection: &mut AnyConnection, cluster: &Cluster) -> Result<(), Error> {
    sqlx::query("UPDATE clusters SET current_revision = $2, latest_revision = $3 WHERE name = $1")
        .bind(&cluster.name)
        .bind(cluster.current_revision as i64)
        .bind(cluster.latest_revision as i64)
        .execute(connection)
        .await?;
    Ok(())
}

pub(crate) async fn read(
    connection: &mut AnyConnection,
    cluster: &str,
    number: u64,
) -> Result<Revision, Error> {
    let sql = "SELECT profiles FROM revisions WHERE cluster = $1 AND revision = $2";
    let row = row(connection, sql, cluster, number).await?;
    Ok(Revision { number, profiles: row.map_or(Ok(Vec::new()), |row| row.json("profiles"))? })
}

pub(crate) async fn published(
    connection: &mut AnyConnection,
    cluster: &str,
    number: u64,
) -> Result<Published, Error> {
    let sql = "SELECT * FROM revisions WHERE cluster = $1 AND revision = $2";
    let Some(row) = row(connection, sql, cluster, number).await? else { return Ok(Published::default()) };
    let summary = Some(summary_in(&row)?);
    Ok(Published { summary, profiles: row.json("profiles")?, origins: row.json("origins")? })
}

/// Revision 0 has none.
pub(crate) async fn summary(
    connection: &mut AnyConnection,
    cluster: &str,
    number: u64,
) -> Result<Option<RevisionSummary>, Error> {
    let sql = "SELECT revision, parent, sweep_id, awaits_approval, is_undo, created_at FROM revisions
               WHERE cluster = $1 AND revision = $2";
    row(connection, sql, cluster, number).await?.as_ref().map(summary_in).transpose()
}

/// Up to `limit` revisions, from `newest` down.
pub(crate) async fn list(
    connection: &mut AnyConnection,
    cluster: &str,
    newest: u64,
    limit: u32,
) -> Result<Vec<RevisionSummary>, Error> {
    let query = sqlx::query(
        "SELECT revision, parent, sweep_id, awaits_approval, is_undo, created_at FROM revisions
         WHERE cluster = $1 AND revision <= $2 ORDER BY revision DESC LIMIT $3",
    );
    let query = query.bind(cluster).bind(i64::try_from(newest).unwrap_or(i64::MAX)).bind(i64::from(limit));
    query.fetch_all(connection).await?.iter().map(summary_in).collect()
}

pub(crate) async fn insert(
    connection: &mut AnyConnection,
    cluster: &str,
    summary: &RevisionSummary,
    profiles: &[Profile],
    origins: &[Origin],
) -> Result<(), Error> {
    sqlx::query(
        "INSERT INTO revisions (cluster, revision, parent, sweep_id, profiles, awaits_approval, created_at, origins, is_undo)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
    )
    .bind(cluster)
    .bind(summary.revision as i64)
    .bind(summary.parent as i64)
    .bind(&summary.sweep)
    .bind(to_json(&profiles)?)
    .bind(i64::from(summary.awaits_approval))
    .bind(summary.created_at)
    .bind(to_json(&origins)?)
    .bind(i64::from(summary.is_undo))
    .execute(connection)
    .await?;
    Ok(())
}

pub(crate) async fn mark_approved(
    connection: &mut AnyConnection,
    cluster: &str,
    number: u64,
) -> Result<(), Error> {
    let query = sqlx::query("UPDATE revisions SET awaits_approval = 0 WHERE cluster = $1 AND revision = $2");
    Ok(query.bind(cluster).bind(number as i64).execute(connection).await.map(drop)?)
}

/// The cluster and number of each revision that awaits approval, oldest first.
pub(crate) async fn unapproved(connection: &mut AnyConnection) -> Result<Vec<(String, u64)>, Error> {
    let query =
        sqlx::query("SELECT cluster, revision FROM revisions WHERE awaits_approval = 1 ORDER BY 1, 2");
    let rows = query.fetch_all(connection).await?;
    rows.iter().map(|row| Ok((row.try_get("cluster")?, row.number("revision")?))).collect()
}

/// The ids of the sweeps that a revision rests on, newest first.
pub(crate) async fn evidence(
    connection: &mut AnyConnection,
    cluster: &str,
    number: u64,
) -> Result<Vec<String>, Error> {
    let query = "SELECT sweep_id FROM evidence WHERE cluster = $1 AND revision = $2 ORDER BY precedence";
    Ok(sqlx::query_scalar(query).bind(cluster).bind(number as i64).fetch_all(connection).await?)
}

/// As [`evidence`], with each sweep's number of trials and the time of its last change.
pub(crate) async fn evidence_states(
    connection: &mut AnyConnection,
    cluster: &str,
    number: u64,
) -> Result<Vec<(String, i64, i64)>, Error> {
    let query = "SELECT id, trials, updated_at FROM evidence JOIN sweeps ON sweeps.id = evidence.sweep_id
                 WHERE evidence.cluster = $1 AND evidence.revision = $2 ORDER BY precedence";
    Ok(sqlx::query_as(query).bind(cluster).bind(number as i64).fetch_all(connection).await?)
}

pub(crate) async fn insert_evidence(
    connection: &mut AnyConnection,
    cluster: &str,
    number: u64,
    sweeps: &[&str],
) -> Result<(), Error> {
    for (precedence, id) in (0_i64..).zip(sweeps) {
        sqlx::query("INSERT INTO evidence (cluster, revision, precedence, sweep_id) VALUES ($1, $2, $3, $4)")
            .bind(cluster)
            .bind(number as i64)
            .bind(precedence)
            .bind(*id)
            .execute(&mut *connection)
            .await?;
    }
    Ok(())
}

/// Revision 0 has no row. Any other that has none does not exist.
async fn row(
    connection: &mut AnyConnection,
    sql: &'static str,
    cluster: &str,
    number: u64,
) -> Result<Option<AnyRow>, Error> {
    if number == 0 {
        return Ok(None);
    }
    let row = sqlx::query(sql).bind(cluster).bind(number as i64).fetch_optional(&mut *connection).await?;
    if row.is_some() {
        return Ok(row);
    }
    let deleted =
        sqlx::query("SELECT digest FROM deleted_revisions WHERE cluster = $1 AND revision = $2 LIMIT 1");
    let deleted = deleted.bind(cluster).bind(number as i64).fetch_optional(connection).await?;
    let why = if deleted.is_some() { "; it has been deleted" } else { "" };
    Err(Error::NotFound(format!("cluster {cluster} has no revision {number}{why}")))
}

fn summary_in(row: &AnyRow) -> Result<RevisionSummary, Error> {
    Ok(RevisionSummary {
        revision: row.number("revision")?,
        parent: row.number("parent")?,
        sweep: row.try_get("sweep_id")?,
        awaits_approval: row.number::<u32>("awaits_approval")? != 0,
        is_undo: row.number::<u32>("is_undo")? != 0,
        created_at: row.try_get("created_at")?,
    })
}

pub(super) fn cluster_in(row: &AnyRow) -> Result<Cluster, Error> {
    Ok(Cluster {
        name: row.try_get("name")?,
        current_revision: row.number("current_revision")?,
        latest_revision: row.number("latest_revision")?,
    })
}
