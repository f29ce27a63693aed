//! Revisions, which never change, and each cluster's pointer to its current one.

use ringtune_api::{SizeResult, SweepStatus, Testbed};
use ringtune_core::{Cluster, Profile, Revision, check_name};
use serde::{Deserialize, Serialize};
use sqlx::{AnyConnection, Row};
use utoipa::ToSchema;

use super::{Columns, Store, evidence, now, to_json};
use crate::Error;
use crate::analysis::Origin;
use crate::revision::{rebase, revise};
use crate::search::Conclusion;

/// Where a revision came from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RevisionSummary {
    /// Its number.
    pub revision: u64,
    /// The revision that it was made from.
    pub parent: u64,
    /// The id of the sweep that published it.
    pub sweep: String,
    /// Whether it is kept from jobs until someone approves it.
    pub awaits_approval: bool,
    /// When, in Unix seconds.
    pub created_at: i64,
}

impl Store {
    /// Every cluster that has published, by name.
    pub async fn clusters(&self) -> Result<Vec<Cluster>, Error> {
        let rows = sqlx::query("SELECT * FROM clusters WHERE latest_revision > 0 ORDER BY name")
            .fetch_all(&self.pool)
            .await?;
        rows.iter().map(cluster_in).collect()
    }

    /// Up to `limit` of a cluster's revisions, from `newest` down.
    pub async fn revisions(
        &self,
        cluster: &str,
        newest: u64,
        limit: u32,
    ) -> Result<Vec<RevisionSummary>, Error> {
        check_name("cluster", cluster)?;
        summaries(&mut *self.pool.acquire().await?, cluster, newest.min(i64::MAX as u64), limit).await
    }

    /// One of a cluster's revisions: without a `number`, the current one.
    pub async fn revision(&self, cluster: &str, number: Option<u64>) -> Result<Revision, Error> {
        check_name("cluster", cluster)?;
        let connection = &mut *self.pool.acquire().await?;
        let number = match number {
            Some(number) => number,
            None => {
                let query =
                    sqlx::query_scalar::<_, i64>("SELECT current_revision FROM clusters WHERE name = $1");
                query.bind(cluster).fetch_optional(&mut *connection).await?.unwrap_or(0) as u64
            }
        };
        Ok(read(connection, cluster, number).await?.0)
    }

    /// Gives new jobs revision `to`, or without it, the one that the current revision replaced.
    /// Pinned jobs keep theirs, and the next sweep builds on the revision rolled back to.
    pub async fn roll_back(&self, name: &str, to: Option<u64>) -> Result<Cluster, Error> {
        check_name("cluster", name)?;
        let mut transaction = self.pool.begin().await?;
        let mut cluster = lock(&mut transaction, name).await?;
        if cluster.latest_revision == 0 {
            return Err(Error::NotFound(format!("cluster {name} has published nothing")));
        }
        cluster.current_revision = match to {
            Some(number) => read(&mut transaction, name, number).await?.0.number,
            None => read(&mut transaction, name, cluster.current_revision).await?.1.ok_or_else(|| {
                Error::Conflict(format!("cluster {name} is at revision 0, and none is earlier"))
            })?,
        };
        if awaits_approval(&mut transaction, name, cluster.current_revision).await? {
            return Err(Error::Conflict(format!(
                "revision {} awaits approval; approve it instead",
                cluster.current_revision
            )));
        }
        write(&mut transaction, &cluster).await?;
        transaction.commit().await?;
        Ok(cluster)
    }

    /// Gives new jobs what revision `number` changed. If another has become current since it was made, the
    /// changes are laid over that, as a new revision.
    pub async fn approve(&self, name: &str, number: u64) -> Result<Cluster, Error> {
        check_name("cluster", name)?;
        let mut transaction = self.pool.begin().await?;
        let mut cluster = lock(&mut transaction, name).await?;
        let (approved, parent) = read(&mut transaction, name, number).await?;
        if !awaits_approval(&mut transaction, name, number).await? {
            return match cluster.current_revision == number {
                true => Ok(cluster),
                false => Err(Error::Conflict(format!(
                    "revision {number} does not await approval; a rollback makes it current"
                ))),
            };
        }
        let update = "UPDATE revisions SET awaits_approval = 0 WHERE cluster = $1 AND revision = $2 RETURNING sweep_id";
        let sweeps: Vec<String> =
            sqlx::query_scalar(update).bind(name).bind(number as i64).fetch_all(&mut *transaction).await?;
        let parent = parent.unwrap_or(0);
        if parent == cluster.current_revision {
            cluster.current_revision = number;
            write(&mut transaction, &cluster).await?;
        } else {
            let (base, _) = read(&mut transaction, name, parent).await?;
            let (current, _) = read(&mut transaction, name, cluster.current_revision).await?;
            let profiles = rebase(&base.profiles, approved.profiles, current.profiles).map_err(|shape| {
                Error::Conflict(format!(
                    "revision {} has changed the profile for {shape} since; sweep it again",
                    current.number
                ))
            })?;
            let mut fresh = origins(&mut transaction, name, number).await?;
            fresh.retain(|origin| origin.revision == number);
            fresh.iter_mut().for_each(|origin| origin.revision = cluster.latest_revision + 1);
            cluster = insert(&mut transaction, cluster, &sweeps[0], profiles, fresh, false).await?;
        }
        transaction.commit().await?;
        Ok(cluster)
    }
}

/// Publishes the cluster's next revision, and returns its number.
pub(super) async fn publish(
    connection: &mut AnyConnection,
    sweep: &SweepStatus,
    conclusion: &Conclusion,
) -> Result<u64, Error> {
    let name = &sweep.spec.cluster;
    let cluster = lock(connection, name).await?;
    let (parent, _) = read(connection, name, cluster.current_revision).await?;
    let profiles = revise(parent.profiles, conclusion);
    let measured = profiles.iter().take(conclusion.findings.len());
    let fresh = fresh_origins(&cluster, &sweep.id, measured, &conclusion.results);
    let cluster =
        insert(connection, cluster, &sweep.id, profiles, fresh, sweep.spec.require_approval).await?;
    Ok(cluster.latest_revision)
}

pub(super) async fn current(connection: &mut AnyConnection, name: &str) -> Result<Revision, Error> {
    let cluster = lock(connection, name).await?;
    Ok(read(connection, name, cluster.current_revision).await?.0)
}

/// Makes `profiles` the cluster's current revision, and returns its number.
pub(super) async fn publish_profiles(
    connection: &mut AnyConnection,
    name: &str,
    sweep: &str,
    profiles: Vec<Profile>,
) -> Result<u64, Error> {
    let cluster = lock(connection, name).await?;
    Ok(insert(connection, cluster, sweep, profiles, Vec::new(), false).await?.latest_revision)
}

/// The same for an import, whose `results` hold for the profile of its `testbed`.
pub(super) async fn publish_import(
    connection: &mut AnyConnection,
    name: &str,
    sweep: &str,
    profiles: Vec<Profile>,
    (testbed, results): (&Testbed, &[SizeResult]),
) -> Result<u64, Error> {
    let cluster = lock(connection, name).await?;
    let own = profiles.iter().filter(|profile| profile.fingerprint.as_ref() == Some(&testbed.fingerprint));
    let fresh = fresh_origins(&cluster, sweep, own, results);
    Ok(insert(connection, cluster, sweep, profiles, fresh, false).await?.latest_revision)
}

fn fresh_origins<'a>(
    cluster: &Cluster,
    sweep: &str,
    measured: impl Iterator<Item = &'a Profile>,
    results: &[SizeResult],
) -> Vec<Origin> {
    measured
        .flat_map(|profile| Origin::all(profile, results, sweep, cluster.latest_revision + 1, now()))
        .collect()
}

/// Adds a revision that is made from the current one.
async fn insert(
    connection: &mut AnyConnection,
    mut cluster: Cluster,
    sweep: &str,
    mut profiles: Vec<Profile>,
    fresh: Vec<Origin>,
    awaits_approval: bool,
) -> Result<Cluster, Error> {
    let earlier = origins(connection, &cluster.name, cluster.current_revision).await?;
    cluster.latest_revision += 1;
    for profile in &mut profiles {
        profile.cluster = Some(cluster.name.clone());
        profile.revision = Some(cluster.latest_revision);
        profile.digest = Some(profile.content_digest());
        // Jobs would refuse what fails this.
        profile.check()?;
    }
    sqlx::query(
        "INSERT INTO revisions (cluster, revision, parent, sweep_id, profiles, awaits_approval, created_at, origins)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
    )
    .bind(&cluster.name)
    .bind(cluster.latest_revision as i64)
    .bind(cluster.current_revision as i64)
    .bind(sweep)
    .bind(to_json(&profiles)?)
    .bind(i64::from(awaits_approval))
    .bind(now())
    .bind(to_json(&Origin::carry_over(fresh, earlier, &profiles))?)
    .execute(&mut *connection)
    .await?;
    evidence::record(connection, &cluster, sweep).await?;
    if !awaits_approval {
        cluster.current_revision = cluster.latest_revision;
    }
    write(connection, &cluster).await.map(|()| cluster)
}

async fn awaits_approval(connection: &mut AnyConnection, cluster: &str, number: u64) -> Result<bool, Error> {
    let query = sqlx::query_scalar::<_, i64>(
        "SELECT awaits_approval FROM revisions WHERE cluster = $1 AND revision = $2",
    );
    Ok(query.bind(cluster).bind(number as i64).fetch_optional(connection).await? == Some(1))
}

pub(super) async fn origins(
    connection: &mut AnyConnection,
    cluster: &str,
    number: u64,
) -> Result<Vec<Origin>, Error> {
    let query = sqlx::query("SELECT origins FROM revisions WHERE cluster = $1 AND revision = $2");
    let row = query.bind(cluster).bind(number as i64).fetch_optional(connection).await?;
    row.map_or(Ok(Vec::new()), |row| row.json("origins"))
}

/// Up to `limit` revisions, from `newest` down.
pub(super) async fn summaries(
    connection: &mut AnyConnection,
    cluster: &str,
    newest: u64,
    limit: u32,
) -> Result<Vec<RevisionSummary>, Error> {
    let query = sqlx::query(
        "SELECT revision, parent, sweep_id, awaits_approval, created_at FROM revisions
         WHERE cluster = $1 AND revision <= $2 ORDER BY revision DESC LIMIT $3",
    );
    let summary = |row: sqlx::any::AnyRow| {
        Ok(RevisionSummary {
            revision: row.number("revision")?,
            parent: row.number("parent")?,
            sweep: row.try_get("sweep_id")?,
            awaits_approval: row.number::<u32>("awaits_approval")? != 0,
            created_at: row.try_get("created_at")?,
        })
    };
    let query = query.bind(cluster).bind(newest as i64).bind(i64::from(limit));
    query.fetch_all(connection).await?.into_iter().map(summary).collect()
}

pub(super) fn cluster_in(row: &sqlx::any::AnyRow) -> Result<Cluster, Error> {
    Ok(Cluster {
        name: row.try_get("name")?,
        current_revision: row.number("current_revision")?,
        latest_revision: row.number("latest_revision")?,
    })
}

pub(super) async fn lock(connection: &mut AnyConnection, name: &str) -> Result<Cluster, Error> {
    let upsert = "INSERT INTO clusters (name, current_revision, latest_revision) VALUES ($1, 0, 0)
                  ON CONFLICT (name) DO UPDATE SET latest_revision = clusters.latest_revision";
    sqlx::query(upsert).bind(name).execute(&mut *connection).await?;
    cluster_in(&sqlx::query("SELECT * FROM clusters WHERE name = $1").bind(name).fetch_one(connection).await?)
}

async fn write(connection: &mut AnyConnection, cluster: &Cluster) -> Result<(), Error> {
    sqlx::query("UPDATE clusters SET current_revision = $2, latest_revision = $3 WHERE name = $1")
        .bind(&cluster.name)
        .bind(cluster.current_revision as i64)
        .bind(cluster.latest_revision as i64)
        .execute(connection)
        .await?;
    Ok(())
}

/// A revision and the number of its parent.
async fn read(
    connection: &mut AnyConnection,
    cluster: &str,
    number: u64,
) -> Result<(Revision, Option<u64>), Error> {
    if number == 0 {
        return Ok((Revision { number, profiles: Vec::new() }, None));
    }
    let query = sqlx::query("SELECT parent, profiles FROM revisions WHERE cluster = $1 AND revision = $2");
    let row = query.bind(cluster).bind(number as i64).fetch_optional(connection).await?;
    let row = row.ok_or_else(|| Error::NotFound(format!("cluster {cluster} has no revision {number}")))?;
    Ok((Revision { number, profiles: row.json("profiles")? }, Some(row.number("parent")?)))
}
