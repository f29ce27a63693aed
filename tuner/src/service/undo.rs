//! Undoing one sweep, and keeping what later ones have decided.

use std::collections::BTreeSet;

use ringtune_api::SweepStatus;
use ringtune_core::{Cluster, Profile};
use sqlx::AnyConnection;

use super::Service;
use super::revisions::{add_undo, in_serving_order, switch};
use super::wrong_results::without_wrong_rules;
use crate::revision::revise;
use crate::store::{lineage, revisions, sweeps};
use crate::undo::ReplayedRevisions;
use crate::upkeep::RevisionSwitch;
use crate::{Error, RevisionSummary};

impl Service {
    /// Publishes the current revision without what sweep `id` did to it. With `is_dry_run`, it only says what that
    /// would change.
    pub async fn undo(&self, id: &str, is_dry_run: bool) -> Result<RevisionSwitch, Error> {
        let sweep = self.sweep(&self.sweep_id(id).await?).await?;
        let (mut transaction, name) = (self.store.begin().await?, &sweep.spec.cluster);
        let mut cluster = match is_dry_run {
            true => revisions::cluster(&mut transaction, name).await?,
            false => revisions::lock(&mut transaction, name).await?,
        };
        let current = revisions::read(&mut transaction, name, cluster.current_revision).await?.profiles;
        let undone = without_sweep(&mut transaction, &cluster, &sweep.id).await?;
        if are_same(&undone.profiles, &current) {
            return Err(Error::Conflict(why_nothing_changes(&mut transaction, &cluster, &sweep).await?));
        }
        let switch =
            switch(&mut transaction, &cluster, cluster.latest_revision + 1, &undone.profiles).await?;
        if !is_dry_run {
            add_undo(&mut transaction, &mut cluster, &sweep.id, undone).await?;
            transaction.commit().await?;
        }
        Ok(switch)
    }
}

/// Whether every job makes the same choices from both lists.
pub(super) fn are_same(one: &[Profile], other: &[Profile]) -> bool {
    let digests = |profiles: &[Profile]| {
        let mut all =
            Vec::from_iter(profiles.iter().map(|one| (one.shape().to_string(), one.content_digest())));
        // The sort is stable, and only the order within a shape matters.
        all.sort_by(|one, other| one.0.cmp(&other.0));
        all
    };
    digests(one) == digests(other)
}

/// The current revision and its ancestors, oldest first.
async fn ancestry(connection: &mut AnyConnection, cluster: &Cluster) -> Result<Vec<RevisionSummary>, Error> {
    let mut next = cluster.current_revision;
    let mut all = revisions::list(connection, &cluster.name, next, u32::MAX).await?;
    all.retain(|one| {
        let is_next = one.revision == next;
        next = if is_next { one.parent } else { next };
        is_next
    });
    all.reverse();
    Ok(all)
}

/// What the current revision would be if sweep `id` had published nothing.
pub(super) async fn without_sweep(
    connection: &mut AnyConnection,
    cluster: &Cluster,
    id: &str,
) -> Result<ReplayedRevisions, Error> {
    let (name, mut steps) = (&cluster.name, ancestry(connection, cluster).await?);
    // Each sweep that is left out, and the revision before which it is. An import can publish again after an undo.
    let mut undone =
        Vec::from_iter(steps.iter().filter(|one| one.is_undo).map(|one| (one.sweep.clone(), one.revision)));
    undone.push((id.into(), u64::MAX));
    // Revisions from here on can have inherited something of a sweep that is undone or deleted.
    let mut first = lineage::first_with_deleted_sweep(connection, name).await?.unwrap_or(u64::MAX);
    for (sweep, _) in &undone {
        first = first.min(lineage::first_revision_of(connection, sweep).await?.unwrap_or(first));
    }
    let steps = steps.split_off(steps.partition_point(|one| one.revision < first));
    let start = steps.first().map_or(cluster.current_revision, |one| one.parent);
    let base = revisions::published(connection, name, start).await?;
    let (since, evidence) =
        (base.summary.map_or(0, |one| one.created_at), revisions::evidence(connection, name, start).await?);
    let mut replayed =
        ReplayedRevisions { profiles: base.profiles, origins: base.origins, evidence, skipped: Vec::new() };
    for &RevisionSummary { revision, .. } in steps.iter().filter(|one| !one.is_undo) {
        let before = lineage::made_from(connection, name, revision).await?;
        let mut after = revisions::published(connection, name, revision).await?;
        after.origins.retain(|origin| origin.revision == revision);
        let mut kept = Vec::new();
        for author in BTreeSet::from_iter(after.origins.iter().map(|origin| &origin.sweep)).into_iter().rev()
        {
            if !undone.iter().any(|(sweep, end)| sweep == author && revision < *end) {
                kept.extend(sweeps::find(connection, author).await?);
            }
        }
        replayed.apply([&before, &after.profiles], &after.origins, &kept);
    }

    let mut others = revisions::read(connection, name, cluster.current_revision).await?.profiles;
    let is_touched = |profile: &Profile| {
        replayed.skipped.iter().any(|(sweep, shape)| sweep == id && *shape == profile.shape())
    };
    let own = Vec::from_iter(replayed.profiles.iter().filter(|profile| is_touched(profile)).cloned());
    let own = without_wrong_rules(connection, name, revise(own, &[]), (&others, since)).await?;
    others.retain(|profile| !is_touched(profile));
    Ok(ReplayedRevisions { profiles: [in_serving_order(own), others].concat(), ..replayed })
}

async fn why_nothing_changes(
    connection: &mut AnyConnection,
    cluster: &Cluster,
    SweepStatus { id, phase, revision, .. }: &SweepStatus,
) -> Result<String, Error> {
    let (steps, current) = (ancestry(connection, cluster).await?, cluster.current_revision);
    let own = revisions::summary(connection, &cluster.name, revision.unwrap_or(0)).await?;
    let last = steps.iter().rfind(|one| one.sweep == *id || Some(one.revision) == *revision);
    let reason = match (own, last) {
        (None, _) => format!("it is {phase}, and has published nothing"),
        (_, Some(last)) if last.is_undo => format!("revision {} has undone it already", last.revision),
        (Some(own), _) if own.awaits_approval => {
            format!("its revision {} awaits approval, so no new job gets it", own.revision)
        }
        (Some(own), None) => format!("its revision {} has been rolled back", own.revision),
        _ => format!(
            "revision {current} has no setting that comes from it alone; other sweeps have decided them all"
        ),
    };
    Ok(format!("there is nothing to undo of sweep {id}: {reason}"))
}
