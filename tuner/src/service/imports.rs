//! Importing runs. Those of one testbed and name are a sweep, which is judged again whenever they change.

use std::collections::{BTreeMap, BTreeSet};

use ringtune_api::{Import, ImportedSweep, Phase, Recording, SweepStatus, Testbed};
use ringtune_core::{Cluster, Invalid, Profile, Rule, check_name, file_hash};
use sqlx::AnyConnection;

use super::revisions::{Draft, add, origins};
use super::{Service, summaries};
use crate::Error;
use crate::import::{Judgement, Publication};
use crate::store::imports::{self, RunKeys};
use crate::store::{revisions, sweeps};

/// How an import changes the runs of one sweep.
struct RunChanges {
    testbed: Testbed,
    added: u32,
    corrected: u32,
    /// The names of the runs that were added or corrected.
    new_runs: BTreeSet<String>,
    /// False for a sweep that only loses runs, because corrected flags move them to another.
    has_imported_runs: bool,
}

/// One of an import's sweeps, judged on all of its runs.
struct Judged {
    sweep: SweepStatus,
    changes: RunChanges,
    runs: u32,
    rules: Vec<Rule>,
    judgement: Judgement,
    publication: Publication,
}

impl Service {
    /// Stores runs, publishes what they show as one revision, and returns the sweeps that they belong to.
    /// A run that is stored already is not stored again.
    pub async fn import(&self, cluster: &str, import: &Import) -> Result<Vec<ImportedSweep>, Error> {
        check_name("cluster", cluster)?;
        import.check()?;
        // SQLite has one write lock, and new jobs need it too, so work that can come first does.
        let keys = import.recordings.iter().map(|run| keys(cluster, import.name.as_deref(), run));
        let keys = keys.collect::<Result<Vec<_>, _>>()?;
        let mut transaction = self.store.begin().await?;
        let mut cluster = revisions::lock(&mut transaction, cluster).await?;
        let mut judged = Vec::new();
        for (id, changes) in store_runs(&mut transaction, &import.recordings, &keys).await? {
            judged.push(judge(&mut transaction, &cluster.name, &id, changes, import).await?);
        }
        let current = publish(&mut transaction, &mut cluster, &mut judged).await?;
        let mut imported = Vec::new();
        for one in judged {
            imported.extend(store_sweep(&mut transaction, one, &current).await?);
        }
        transaction.commit().await?;
        Ok(imported)
    }
}

fn hash(parts: impl serde::Serialize) -> Result<String, Error> {
    Ok(file_hash(&serde_json::to_vec(&parts)?))
}

/// What the sweeps that share a profile have in common.
fn hardware(cluster: &str, testbed: &Testbed) -> Result<String, Error> {
    hash((cluster, testbed.nodes, testbed.ranks, &testbed.fingerprint))
}

fn keys(cluster: &str, name: Option<&str>, run: &Recording) -> Result<RunKeys, Error> {
    Ok(RunKeys {
        id: hash((cluster, name, run.identity()))?,
        series: hash((cluster, name, &run.testbed))?,
        wrong_on: if run.fault.is_some() { hardware(cluster, &run.testbed)? } else { String::new() },
    })
}

/// Stores the runs that are new, and returns the changes by the id of their sweep.
async fn store_runs(
    connection: &mut AnyConnection,
    runs: &[Recording],
    keys: &[RunKeys],
) -> Result<BTreeMap<String, RunChanges>, Error> {
    let (mut all_changes, mut sweep_ids) = (BTreeMap::new(), BTreeMap::new());
    let unchanged = |run: &Recording| RunChanges {
        testbed: run.testbed.clone(),
        added: 0,
        corrected: 0,
        new_runs: BTreeSet::new(),
        has_imported_runs: false,
    };
    for (run, keys) in runs.iter().zip(keys) {
        if !sweep_ids.contains_key(&keys.series) {
            let stored = imports::sweep_of_series(connection, &keys.series).await?;
            sweep_ids.insert(&keys.series, stored.unwrap_or_else(sweeps::new_id));
        }
        let (sweep, stored) = (&sweep_ids[&keys.series], imports::find_run(connection, &keys.id).await?);
        if let Some((stored, its_sweep)) = &stored {
            all_changes.entry(its_sweep.clone()).or_insert_with(|| unchanged(stored));
        }
        let changes = all_changes.entry(sweep.clone()).or_insert_with(|| unchanged(run));
        changes.has_imported_runs = true;
        match stored {
            Some((stored, _)) if stored == *run => continue,
            Some(_) => changes.corrected += 1,
            None => changes.added += 1,
        }
        changes.new_runs.insert(run.run.clone());
        imports::write_run(connection, keys, sweep, run).await?;
    }
    Ok(all_changes)
}

async fn judge(
    connection: &mut AnyConnection,
    cluster: &str,
    id: &str,
    changes: RunChanges,
    import: &Import,
) -> Result<Judged, Error> {
    let runs = imports::runs_of_sweep(connection, id).await?;
    let wrong = imports::wrong_runs(connection, &hardware(cluster, &changes.testbed)?).await?;
    let judgement = Judgement::new(changes.testbed.clone(), &runs, &wrong, &changes.new_runs)?;
    let (spec, rules) = (judgement.spec(cluster), judgement.rules());
    sweeps::insert(connection, id, import.name.as_deref(), &spec).await?;
    let has_results = !judgement.results.is_empty();
    let sweep = SweepStatus {
        spec,
        phase: if has_results { Phase::Succeeded } else { Phase::Failed },
        message: (!has_results).then(|| "none of its runs can be used".into()),
        trials: judgement.trials,
        fingerprint: Some(changes.testbed.fingerprint.clone()),
        results: judgement.results.clone(),
        rejected: judgement.rejected.clone(),
        ..sweeps::read(connection, id).await?
    };
    let earlier = imports::offered_rules(connection, id).await?;
    let publication = Publication::new(&changes.testbed, &rules, &earlier, import.publish_unconfirmed);
    if publication.offered != earlier {
        imports::write_offered_rules(connection, id, &publication.offered).await?;
    }
    Ok(Judged { sweep, changes, runs: runs.len() as u32, rules, judgement, publication })
}

/// Publishes one revision for all of the sweeps, if they change anything. Returns the profiles that jobs now get.
async fn publish(
    connection: &mut AnyConnection,
    cluster: &mut Cluster,
    judged: &mut [Judged],
) -> Result<Vec<Profile>, Error> {
    let mut profiles = revisions::read(connection, &cluster.name, cluster.current_revision).await?.profiles;
    let mut apply = |one: &Judged| {
        one.judgement.withdraw_wrong(&mut profiles) | one.publication.apply(&mut profiles, &one.judgement)
    };
    let applied = Vec::from_iter(judged.iter().map(&mut apply));
    // Slower rules go last, so that the order of the files does not decide.
    let mut authors = Vec::new();
    for (one, has_applied) in judged.iter_mut().zip(applied) {
        if one.judgement.withdraw_slower(&mut profiles) || has_applied {
            authors.push(one);
        }
    }
    if authors.is_empty() {
        return Ok(profiles);
    }
    let mut fresh = BTreeMap::new();
    for Judged { sweep, judgement, .. } in authors.iter().map(|one| &**one) {
        let own = profiles.iter().filter(|profile| judgement.shares(profile));
        for origin in origins(cluster, &sweep.id, own, &sweep.results) {
            fresh.insert((origin.shape.to_string(), origin.fingerprint.clone(), origin.collective), origin);
        }
    }
    let draft = Draft {
        sweeps: authors.iter().rev().map(|one| &*one.sweep.id).collect(),
        profiles: profiles.clone(),
        origins: fresh.into_values().collect(),
        awaits_approval: false,
    };
    let number = add(connection, cluster, draft).await.map_err(|error| match error {
        Error::RevisionTooLarge { .. } => {
            Invalid::new("recordings", format!("{error}; import fewer sizes, or under another cluster name"))
                .into()
        }
        error => error,
    })?;
    authors.into_iter().for_each(|one| one.sweep.revision = Some(number));
    Ok(profiles)
}

/// A sweep without a usable run is kept only if a revision names it.
async fn store_sweep(
    connection: &mut AnyConnection,
    Judged { sweep, changes, runs, rules, judgement, publication }: Judged,
    current: &[Profile],
) -> Result<Option<ImportedSweep>, Error> {
    let has_results = !sweep.results.is_empty();
    summaries::record_import(connection, &sweep).await?;
    if has_results || sweep.revision.is_some() {
        sweeps::write(connection, &sweep).await?;
    } else {
        sweeps::delete(connection, &sweep.id).await?;
    }
    let (published, withheld) = publication.outcome(current, &judgement);
    let RunChanges { added, corrected, has_imported_runs, .. } = changes;
    let imported = ImportedSweep { sweep, runs, added, corrected, rules, published, withheld };
    Ok((has_results && has_imported_runs).then_some(imported))
}
