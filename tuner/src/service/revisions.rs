//! Reading and publishing revisions.

use ringtune_api::{Phase, SizeResult, SweepStatus};
use ringtune_core::{Cluster, Profile, Revision, check_name};
use ringtune_search::differ_only_in_software;
use sqlx::AnyConnection;

use super::pinned::pinned_jobs;
use super::{Service, evidence};
use crate::analysis::{Origin, ProfileChange};
use crate::clock::now;
use crate::revision::revise;
use crate::store::{Published, revisions};
use crate::undo::ReplayedRevisions;
use crate::upkeep::{RevisionDetail, RevisionSwitch};
use crate::{Error, RevisionSummary};

/// A revision must fit a ConfigMap of 1 MiB, beside the files that are exported from it.
const MAX_REVISION_BYTES: usize = 768 << 10;

/// A revision that is yet to be numbered and stored.
pub(super) struct NewRevision<'a> {
    /// The sweeps that it comes from: one, or several of one import.
    pub(super) sweeps: Vec<&'a str>,
    pub(super) profiles: Vec<Profile>,
    /// What those sweeps measured. The origins of all other profiles carry over.
    pub(super) origins: Vec<Origin>,
    pub(super) awaits_approval: bool,
}

impl Service {
    /// Every cluster that has published, by name.
    pub async fn clusters(&self) -> Result<Vec<Cluster>, Error> {
        revisions::clusters(&mut *self.store.acquire().await?).await
    }

    /// Up to `limit` of a cluster's revisions, from `newest` down.
    pub async fn revisions(
        &self,
        cluster: &str,
        newest: u64,
        limit: u32,
    ) -> Result<Vec<RevisionSummary>, Error> {
        check_name("cluster", cluster)?;
        revisions::list(&mut *self.store.acquire().await?, cluster, newest, limit).await
    }

    /// One of a cluster's revisions: without a `number`, the current one.
    pub async fn revision(&self, cluster: &str, number: Option<u64>) -> Result<Revision, Error> {
        check_name("cluster", cluster)?;
        self.store.revision(cluster, number).await
    }

    /// The profiles that a sweep has published, in the order of its groups.
    pub async fn profiles_of(&self, sweep: &SweepStatus) -> Result<Vec<Profile>, Error> {
        let (_, published) = self.published(&sweep.spec.cluster, sweep.revision.or(Some(0))).await?;
        let is_own =
            |profile: &&Profile| published.origins_of(profile).iter().any(|one| one.sweep == sweep.id);
        let mut profiles = Vec::from_iter(published.profiles.iter().filter(is_own).cloned());
        let groups = sweep.spec.tuned_groups();
        profiles.sort_by_key(|profile| groups.iter().position(|group| group.ranks == profile.ranks));
        Ok(profiles)
    }

    /// A revision with what it changed, and the jobs that are pinned to it.
    pub async fn revision_detail(&self, name: &str, number: u64) -> Result<RevisionDetail, Error> {
        let (cluster, Published { summary, profiles, .. }) = self.published(name, Some(number)).await?;
        let summary = summary
            .ok_or_else(|| Error::NotFound("revision 0 is empty: it gives jobs their defaults".into()))?;
        let (parent, revision) =
            (self.revision(name, Some(summary.parent)).await?, Revision { number, profiles });
        Ok(RevisionDetail {
            summary,
            digest: revision.digest(),
            is_current: cluster.current_revision == number,
            figures: self.revision_figures(name, number).await?.to_vec(),
            changes: ProfileChange::all(&parent.profiles, &revision.profiles),
            pinned: self.pinned_jobs(name, Some(number)).await?,
            profiles: revision.profiles,
        })
    }
}

/// Publishes the profiles that a sweep has `measured`, and ends the sweep.
///
/// If the revision would be too large, the sweep fails. It keeps its results, and publishes when it is resumed.
pub(super) async fn publish(
    connection: &mut AnyConnection,
    sweep: &mut SweepStatus,
    measured: &[Profile],
) -> Result<(), Error> {
    let mut cluster = revisions::lock(connection, &sweep.spec.cluster).await?;
    let parent = revisions::read(connection, &cluster.name, cluster.current_revision).await?;
    let profiles = revise(parent.profiles, measured);
    let origins = origins(&cluster, &sweep.id, measured.iter(), &sweep.results);
    let revision =
        NewRevision { sweeps: vec![&sweep.id], profiles, origins, awaits_approval: sweep.needs_approval() };
    match add(connection, &mut cluster, revision).await {
        Ok(number) => {
            (sweep.phase, sweep.revision) = (Phase::Succeeded, Some(number));
            sweep.message = sweep.describe_holds();
        }
        Err(error @ Error::RevisionTooLarge { .. }) => {
            let advice = "roll back to a smaller revision and resume this sweep, which then publishes its \
                          results without measuring again, or sweep under another cluster name";
            (sweep.phase, sweep.message) = (Phase::Failed, Some(format!("{error}; {advice}")));
        }
        Err(error) => return Err(error),
    }
    Ok(())
}

/// Locks the cluster, and reads its current revision.
pub(super) async fn current(connection: &mut AnyConnection, name: &str) -> Result<Revision, Error> {
    let cluster = revisions::lock(connection, name).await?;
    revisions::read(connection, name, cluster.current_revision).await
}

/// Makes `profiles` the cluster's current revision, and returns its number.
pub(super) async fn publish_profiles(
    connection: &mut AnyConnection,
    name: &str,
    sweep: &str,
    profiles: Vec<Profile>,
) -> Result<u64, Error> {
    let mut cluster = revisions::lock(connection, name).await?;
    let revision = NewRevision { sweeps: vec![sweep], profiles, origins: Vec::new(), awaits_approval: false };
    add(connection, &mut cluster, revision).await
}

/// The origins of the `measured` profiles in the cluster's next revision.
pub(super) fn origins<'a>(
    cluster: &Cluster,
    sweep: &str,
    measured: impl Iterator<Item = &'a Profile>,
    results: &[SizeResult],
) -> Vec<Origin> {
    measured
        .flat_map(|profile| Origin::all(profile, results, sweep, cluster.latest_revision + 1, now()))
        .collect()
}

/// Stores `revision` as the child of the current revision, and returns its number. The caller holds the cluster's lock.
pub(super) async fn add(
    connection: &mut AnyConnection,
    cluster: &mut Cluster,
    revision: NewRevision<'_>,
) -> Result<u64, Error> {
    let NewRevision { sweeps, profiles, origins, awaits_approval } = revision;
    let (name, current) = (&cluster.name, cluster.current_revision);
    let (profiles, earlier) =
        (in_serving_order(profiles), revisions::evidence(connection, name, current).await?);
    let origins = Origin::carry_over(
        origins,
        revisions::published(connection, name, current).await?.origins,
        &profiles,
    );
    let summary = RevisionSummary { awaits_approval, ..next_summary(cluster, sweeps[0]) };
    insert(connection, cluster, &summary, profiles, &origins).await?;
    evidence::write(connection, (&cluster.name, summary.revision), &sweeps, earlier).await?;
    Ok(summary.revision)
}

/// Makes what is left without `sweep` the current revision. The caller holds the cluster's lock.
pub(super) async fn add_undo(
    connection: &mut AnyConnection,
    cluster: &mut Cluster,
    sweep: &str,
    ReplayedRevisions { profiles, origins, evidence, .. }: ReplayedRevisions,
) -> Result<(), Error> {
    let origins = Origin::carry_over(origins, Vec::new(), &profiles);
    let summary = RevisionSummary { is_undo: true, ..next_summary(cluster, sweep) };
    insert(connection, cluster, &summary, profiles, &origins).await?;
    evidence::write(connection, (&cluster.name, summary.revision), &[], evidence).await
}

/// Publishes the current revision once more, under the next number. The caller holds the cluster's lock.
pub(super) async fn add_copy(connection: &mut AnyConnection, cluster: &mut Cluster) -> Result<(), Error> {
    let (name, number) = (&cluster.name.clone(), cluster.current_revision);
    let Published { summary, profiles, origins } = revisions::published(connection, name, number).await?;
    let Some(old) = summary else { return Ok(()) };
    let summary = RevisionSummary { is_undo: old.is_undo, ..next_summary(cluster, &old.sweep) };
    insert(connection, cluster, &summary, profiles, &origins).await?;
    let earlier = revisions::evidence(connection, name, number).await?;
    evidence::write(connection, (name, summary.revision), &[], earlier).await
}

fn next_summary(cluster: &Cluster, sweep: &str) -> RevisionSummary {
    RevisionSummary {
        revision: cluster.latest_revision + 1,
        parent: cluster.current_revision,
        sweep: sweep.into(),
        awaits_approval: false,
        is_undo: false,
        created_at: now(),
    }
}

async fn insert(
    connection: &mut AnyConnection,
    cluster: &mut Cluster,
    summary: &RevisionSummary,
    mut profiles: Vec<Profile>,
    origins: &[Origin],
) -> Result<(), Error> {
    let number = summary.revision;
    for profile in &mut profiles {
        profile.cluster = Some(cluster.name.clone());
        profile.digest = Some(profile.content_digest());
        // Jobs would refuse a profile that fails this.
        profile.check()?;
    }
    let mut parent = revisions::read(connection, &cluster.name, summary.parent).await?;
    profiles.iter_mut().chain(&mut parent.profiles).for_each(|profile| profile.revision = Some(number));
    let bytes = serde_json::to_vec(&profiles)?.len();
    // A revision that is already too large must still be able to lose a bad rule.
    if bytes > MAX_REVISION_BYTES && bytes > serde_json::to_vec(&parent.profiles)?.len() {
        return Err(Error::RevisionTooLarge { bytes, limit: MAX_REVISION_BYTES });
    }
    revisions::insert(connection, &cluster.name, summary, &profiles, origins).await?;
    cluster.latest_revision = number;
    if !summary.awaits_approval {
        cluster.current_revision = number;
    }
    revisions::write_cluster(connection, cluster).await
}

/// What changes if new jobs get `profiles`, as revision `to`.
pub(super) async fn switch(
    connection: &mut AnyConnection,
    cluster: &Cluster,
    to: u64,
    profiles: &[Profile],
) -> Result<RevisionSwitch, Error> {
    let (name, from) = (&cluster.name, cluster.current_revision);
    let changes = ProfileChange::all(&revisions::read(connection, name, from).await?.profiles, profiles);
    let pinned = pinned_jobs(connection, name, Some(from)).await?;
    Ok(RevisionSwitch { cluster: name.clone(), from, to, changes, pinned })
}

/// Every kind of job takes the first profile that fits it, so this order decides for all of them. `profiles` come newest
/// first. One that changes nothing goes last, and takes the older ones of the same hardware with it.
pub(super) fn in_serving_order(profiles: Vec<Profile>) -> Vec<Profile> {
    let is_last = |(place, profile): (usize, &Profile)| {
        let is_superseded = || profiles[..place].iter().any(|newer| differ_only_in_software(newer, profile));
        (profile.is_imported(), changes_nothing(profile) || is_superseded())
    };
    let keys = Vec::from_iter(profiles.iter().enumerate().map(is_last));
    let mut keyed = Vec::from_iter(keys.into_iter().zip(profiles));
    keyed.sort_by_key(|(key, _)| *key);
    keyed.into_iter().map(|(_, profile)| profile).collect()
}

fn changes_nothing(profile: &Profile) -> bool {
    profile.rules.is_empty()
        && profile.buckets.is_empty()
        && profile.env.is_empty()
        && profile.order.is_none()
}
