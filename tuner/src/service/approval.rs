//! Approving a revision that was held.

use ringtune_core::{Cluster, Profile, check_name};
use sqlx::AnyConnection;

use super::Service;
use super::revisions::{NewRevision, add};
use crate::analysis::{Origin, fingerprint_id};
use crate::revision::{are_rivals, rebase};
use crate::store::{Published, lineage, revisions, sweeps};
use crate::{Error, RevisionSummary};

impl Service {
    /// Gives new jobs what revision `number` changed. If another has become current since it was made, the
    /// changes are applied to that, as a new revision.
    pub async fn approve(&self, name: &str, number: u64) -> Result<Cluster, Error> {
        check_name("cluster", name)?;
        let mut transaction = self.store.begin().await?;
        let mut cluster = revisions::lock(&mut transaction, name).await?;
        let summary = revisions::summary(&mut transaction, name, number).await?;
        let Some(summary) = summary.filter(|summary| summary.awaits_approval) else {
            return match cluster.current_revision == number {
                true => Ok(cluster),
                false => Err(Error::Conflict(format!(
                    "revision {number} does not await approval; a rollback makes it current"
                ))),
            };
        };
        revisions::mark_approved(&mut transaction, name, number).await?;
        // What it inherited from a parent that has been deleted must not come back with it.
        let (base, current) =
            (lineage::made_from(&mut transaction, name, number).await?, cluster.current_revision);
        let (approved, is_whole) = without_deleted_sweeps(&mut transaction, name, &summary, &base).await?;
        if is_whole
            && summary.parent == current
            && base == revisions::read(&mut transaction, name, current).await?.profiles
        {
            cluster.current_revision = number;
            revisions::write_cluster(&mut transaction, &cluster).await?;
        } else {
            publish_rebased(&mut transaction, &mut cluster, approved, &base).await?;
        }
        transaction.commit().await?;
        Ok(cluster)
    }
}

/// A revision that has awaited approval, with only the origins that are new in it.
struct ApprovedRevision {
    sweeps: Vec<String>,
    profiles: Vec<Profile>,
    origins: Vec<Origin>,
}

/// What is left of a held revision, and whether that is all. Sweeps of one import share a revision, and deleting one
/// of them rejects its profiles.
async fn without_deleted_sweeps(
    connection: &mut AnyConnection,
    cluster: &str,
    held: &RevisionSummary,
    base: &[Profile],
) -> Result<(ApprovedRevision, bool), Error> {
    let Published { mut profiles, mut origins, .. } =
        revisions::published(connection, cluster, held.revision).await?;
    origins.retain(|origin| origin.revision == held.revision);
    let (mut kept, mut deleted) = (Vec::new(), Vec::new());
    for id in Vec::from_iter([&held.sweep].into_iter().chain(origins.iter().map(|origin| &origin.sweep))) {
        if sweeps::find(connection, id).await?.is_none() {
            deleted.push(id.clone());
        } else if !kept.contains(id) {
            kept.push(id.clone());
        }
    }
    if kept.is_empty() {
        return Err(Error::Conflict(format!("the sweeps of revision {} have been deleted", held.revision)));
    }
    let is_of = |origin: &Origin, profile: &Profile| {
        origin.shape == profile.shape() && origin.fingerprint == fingerprint_id(profile)
    };
    let is_rejected =
        |profile: &mut Profile| origins.iter().any(|one| deleted.contains(&one.sweep) && is_of(one, profile));
    let rejected = Vec::from_iter(profiles.extract_if(.., is_rejected));
    profiles.extend(base.iter().filter(|old| rejected.iter().any(|new| are_rivals(old, new))).cloned());
    origins.retain(|origin| !rejected.iter().any(|profile| is_of(origin, profile)));
    Ok((ApprovedRevision { sweeps: kept, profiles, origins }, deleted.is_empty()))
}

/// Publishes what an approved revision changed in its `base`, on top of the current revision.
async fn publish_rebased(
    connection: &mut AnyConnection,
    cluster: &mut Cluster,
    ApprovedRevision { sweeps, profiles: changed, mut origins }: ApprovedRevision,
    base: &[Profile],
) -> Result<u64, Error> {
    let current = cluster.current_revision;
    let profiles = revisions::read(connection, &cluster.name, current).await?.profiles;
    let profiles = rebase(base, changed, profiles).map_err(|shape| {
        Error::Conflict(format!(
            "revision {current} has changed the profile for {shape} since; sweep it again"
        ))
    })?;
    for origin in &mut origins {
        origin.revision = cluster.latest_revision + 1;
    }
    let sweeps = sweeps.iter().map(String::as_str).collect();
    add(connection, cluster, NewRevision { sweeps, profiles, origins, awaits_approval: false }).await
}
