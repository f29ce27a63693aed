//! Deleting a sweep or a cluster.

use ringtune_api::{Phase, SweepStatus};
use ringtune_core::text::joined;
use ringtune_core::{Cluster, check_name};
use sqlx::{Any, AnyConnection, Transaction};

use super::imports::adopt_runs;
use super::pinned::pinned_jobs;
use super::revisions::{add_undo, switch};
use super::undo::{are_same, without_sweep};
use super::{Service, evidence, summaries};
use crate::Error;
use crate::clock::now;
use crate::store::checks::records;
use crate::store::deletion::{self, MAX_CACHE_AGE};
use crate::store::jobs::pinned;
use crate::store::{SweepEntry, lineage, revisions, sweeps, tables};
use crate::upkeep::{DeleteOptions, Deletion, PinnedJobs, RevisionSwitch, StoredCounts};

/// A check that no agent has asked about for this long has been abandoned.
const MAX_CHECK_SILENCE_MS: i64 = 60_000;
/// These tell which jobs run, and other clusters' jobs wait for their locks.
const LAST_TABLES: [&str; 4] = ["pins", "choices", "jobs", "tallies"];

impl Service {
    /// Deletes a sweep, its measurements and the revisions that it published. New jobs lose its settings, as by an undo.
    pub async fn delete_sweep(&self, id: &str, options: DeleteOptions) -> Result<Deletion, Error> {
        let id = &self.sweep_id(id).await?;
        let name = &self.sweep(id).await?.spec.cluster;
        let mut transaction = self.store.begin().await?;
        let (entry, mut cluster) = match options.dry_run {
            true => (
                sweeps::entry(&mut transaction, id).await?,
                revisions::cluster(&mut transaction, name).await?,
            ),
            false => (
                deletion::lock_sweep(&mut transaction, id).await?,
                revisions::lock(&mut transaction, name).await?,
            ),
        };
        refuse_running(&entry)?;
        let numbers = own_revisions(&mut transaction, &entry.status).await?;
        if !options.dry_run {
            lineage::mark_entry_of(&mut transaction, name, id).await?;
        }
        let mut found = Deletion {
            cluster: name.clone(),
            sweep: Some(id.clone()),
            is_done: !options.dry_run,
            counts: StoredCounts::of_tables(&tables::count_of_sweep(&mut transaction, id).await?),
            unpinned: unpinned(&mut transaction, name, Some(&numbers), options).await?,
            switch: take_back(&mut transaction, &mut cluster, id, &numbers, options).await?,
            revisions: numbers,
        };
        found.counts.revisions = found.revisions.len() as u64;
        found.counts.pins = deletion::count_pins(&mut transaction, name, Some(&found.revisions)).await?;
        if options.dry_run {
            return Ok(found);
        }
        let lost = summaries::of_sweep(&mut transaction, name, id).await?;
        tables::delete_sweep(&mut transaction, id).await?;
        summaries::restore(&mut transaction, name, lost).await?;
        // All new jobs wait for this lock, so it comes after the slow work.
        deletion::lock_pins(&mut transaction).await?;
        found.unpinned = unpinned(&mut transaction, name, Some(&found.revisions), options).await?;
        found.counts.pins = deletion::count_pins(&mut transaction, name, Some(&found.revisions)).await?;
        for number in &found.revisions {
            deletion::delete_revision(&mut transaction, name, *number).await?;
        }
        self.searches().remove(id);
        commit(transaction, found).await
    }

    /// Deletes all that is stored of a cluster. Under its name, revisions go on from the next number.
    pub async fn delete_cluster(&self, name: &str, options: DeleteOptions) -> Result<Deletion, Error> {
        check_name("cluster", name)?;
        adopt_runs(&mut *self.store.acquire().await?, name).await?;
        let mut transaction = self.store.begin().await?;
        let cluster = match options.dry_run {
            true => revisions::cluster(&mut transaction, name).await?,
            false => revisions::lock(&mut transaction, name).await?,
        };
        let rows = tables::count(&mut transaction, name).await?;
        if !tables::has_content(&rows) {
            return Err(no_cluster(&mut transaction, name).await?);
        }
        refuse_activity(&mut transaction, name).await?;
        let all = revisions::list(&mut transaction, name, u64::MAX, u32::MAX).await?;
        let mut found = Deletion {
            cluster: name.into(),
            sweep: None,
            is_done: !options.dry_run,
            counts: StoredCounts::of_tables(&rows),
            revisions: all.iter().rev().map(|one| one.revision).collect(),
            unpinned: unpinned(&mut transaction, name, None, options).await?,
            switch: None,
        };
        if options.dry_run {
            return Ok(found);
        }
        for number in &found.revisions {
            deletion::remember(&mut transaction, name, *number).await?;
        }
        tables::delete(&mut transaction, name, |table| !LAST_TABLES.contains(&table)).await?;
        deletion::lock_pins(&mut transaction).await?;
        found.unpinned = unpinned(&mut transaction, name, None, options).await?;
        found.counts.pins = deletion::count_pins(&mut transaction, name, None).await?;
        tables::delete(&mut transaction, name, |table| LAST_TABLES.contains(&table)).await?;
        revisions::write_cluster(&mut transaction, &Cluster { current_revision: 0, ..cluster }).await?;
        commit(transaction, found).await
    }
}

/// Returns once no replica that reaches the database serves what has gone.
async fn commit(mut transaction: Transaction<'_, Any>, found: Deletion) -> Result<Deletion, Error> {
    let was_served = !found.revisions.is_empty() || found.counts.pins > 0 || found.unpinned.count > 0;
    if was_served {
        let count = deletion::count(&mut transaction, &found.cluster).await?;
        deletion::write_count(&mut transaction, &found.cluster, count + 1).await?;
    }
    transaction.commit().await?;
    if was_served {
        tokio::time::sleep(MAX_CACHE_AGE).await;
    }
    Ok(found)
}

pub(super) async fn no_cluster(connection: &mut AnyConnection, name: &str) -> Result<Error, Error> {
    let others = revisions::clusters(connection).await?;
    let choices = match others.is_empty() {
        true => String::new(),
        false => format!("; choose from {}", joined(others.iter().take(50).map(|one| &one.name), ", ")),
    };
    Ok(Error::NotFound(format!("there is no cluster {name}{choices}")))
}

fn refuse_running(SweepEntry { status, .. }: &SweepEntry) -> Result<(), Error> {
    match status.phase {
        Phase::Running => Err(Error::Conflict(format!(
            "sweep {} is running; stop its `tune`, or suspend or delete its Sweep, first",
            status.id
        ))),
        _ => Ok(()),
    }
}

async fn refuse_activity(connection: &mut AnyConnection, name: &str) -> Result<(), Error> {
    for id in deletion::sweep_ids(connection, name, true).await? {
        refuse_running(&sweeps::entry(connection, &id).await?)?;
    }
    let is_running = |check: &records::CheckHeader| {
        check.spec.cluster == name && now() * 1000 - check.timed_ms < MAX_CHECK_SILENCE_MS
    };
    if let Some(check) = records::open(connection).await?.into_iter().find(is_running) {
        return Err(Error::Conflict(format!("check {} is running; wait until it has ended", check.id)));
    }
    // It would report again at once, even if it holds no revision.
    match pinned::jobs(connection, name, now()).await?.into_iter().find(|(job, _)| job.state.is_live()) {
        Some((job, _)) => Err(Error::Conflict(format!(
            "job {:?} of cluster {name} is still running; wait until all have ended",
            job.id
        ))),
        None => Ok(()),
    }
}

/// The jobs that hold one of these revisions, or any. It fails unless they can all be taken to have ended.
async fn unpinned(
    connection: &mut AnyConnection,
    cluster: &str,
    numbers: Option<&[u64]>,
    options: DeleteOptions,
) -> Result<PinnedJobs, Error> {
    let mut all = PinnedJobs::default();
    let wanted: Vec<_> = numbers.map_or(vec![None], |numbers| numbers.iter().copied().map(Some).collect());
    for number in wanted {
        let PinnedJobs { count, jobs } = pinned_jobs(connection, cluster, number).await?;
        let what = number
            .map_or(format!("cluster {cluster}"), |number| format!("revision {number} of cluster {cluster}"));
        let live = Vec::from_iter(jobs.iter().filter(|one| one.is_live()).cloned());
        if !live.is_empty() {
            let live = PinnedJobs { count: live.len() as u64, jobs: live }.describe();
            return Err(Error::Conflict(format!(
                "{what} is pinned by {live}, still running; wait until that has ended"
            )));
        }
        let pinned = PinnedJobs { count, jobs };
        if count > 0 && !options.force {
            return Err(Error::Conflict(format!(
                "{what} is pinned by {}, which may still be running; if you know otherwise, add --force",
                pinned.describe()
            )));
        }
        all.count += count;
        all.jobs.extend(pinned.jobs);
    }
    Ok(all)
}

/// The revisions that only this sweep has published, oldest first. One that withdraws a wrong rule has to stay.
async fn own_revisions(connection: &mut AnyConnection, sweep: &SweepStatus) -> Result<Vec<u64>, Error> {
    let (cluster, id, mut numbers) = (&sweep.spec.cluster, &*sweep.id, Vec::new());
    for summary in revisions::list(connection, cluster, u64::MAX, u32::MAX).await?.into_iter().rev() {
        let number = summary.revision;
        // An import's revision names only one of its sweeps, which may have gone first.
        let is_author = summary.sweep == id || sweep.revision == Some(number);
        if is_author && !deletion::is_shared(connection, cluster, number, id).await? {
            let mut origins = revisions::published(connection, cluster, number).await?.origins;
            origins.retain(|origin| origin.revision == number);
            let is_own = !origins.is_empty() && origins.iter().all(|origin| origin.sweep == id);
            numbers.extend((is_own || summary.awaits_approval).then_some(number));
        }
    }
    Ok(numbers)
}

/// Leaves the cluster with a current revision that has nothing of sweep `id`, and is none of the `deleted`.
async fn take_back(
    connection: &mut AnyConnection,
    cluster: &mut Cluster,
    id: &str,
    deleted: &[u64],
    DeleteOptions { dry_run, .. }: DeleteOptions,
) -> Result<Option<RevisionSwitch>, Error> {
    let (name, from) = (&cluster.name.clone(), cluster.current_revision);
    let (undone, mut to) = (without_sweep(connection, cluster, id).await?, from);
    while deleted.contains(&to) {
        to = revisions::summary(connection, name, to).await?.map_or(0, |summary| summary.parent);
    }
    let is_new = !are_same(&undone.profiles, &revisions::read(connection, name, to).await?.profiles);
    let to = if is_new { cluster.latest_revision + 1 } else { to };
    let switch = match to == from {
        true => None,
        false => Some(switch(connection, cluster, to, &undone.profiles).await?),
    };
    if dry_run {
        return Ok(switch);
    }
    if is_new {
        add_undo(connection, cluster, id, undone).await?;
    } else if to != from {
        cluster.current_revision = to;
        revisions::write_cluster(connection, cluster).await?;
    } else if revisions::evidence(connection, name, to).await?.iter().any(|one| one == id) {
        // The sweeps that it had only confirmed are the evidence again.
        lineage::delete_evidence(connection, name, to).await?;
        evidence::write(connection, (name, to), &[], undone.evidence).await?;
    }
    Ok(switch)
}
