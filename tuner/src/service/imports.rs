//! Importing runs. Those of one testbed and name are a sweep, which is evaluated again whenever they change.

use std::collections::{BTreeMap, BTreeSet};

use ringtune_api::{
    Import, ImportedSweep, Phase, Recording, SizeResult, SweepStatus, Testbed, merge_findings,
};
use ringtune_core::{Cluster, Invalid, Profile, Rule, check_name, file_hash};
use ringtune_search::signs_of_trouble;
use sqlx::AnyConnection;

use super::revisions::{NewRevision, add, origins};
use super::{Service, summaries};
use crate::Error;
use crate::import::{EarlierRuns, Evaluation, Publication, disagreements};
use crate::store::imports::{self, RunKeys};
use crate::store::revisions;
use crate::store::sweeps::{self, SweepHeader};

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

/// One of an import's sweeps, evaluated on all of its runs.
struct EvaluatedSweep {
    sweep: SweepStatus,
    changes: RunChanges,
    runs: u32,
    rules: Vec<Rule>,
    evaluation: Evaluation,
    publication: Publication,
    /// Whether its latest revision awaits approval.
    is_held: bool,
}

impl Service {
    /// Stores runs, publishes what they show as one revision, and returns the sweeps that they belong to.
    /// What comes from an unhealthy set-up goes into a second revision, which awaits approval.
    /// A run that is stored already is not stored again.
    pub async fn import(&self, cluster: &str, import: &Import) -> Result<Vec<ImportedSweep>, Error> {
        check_name("cluster", cluster)?;
        import.check()?;
        // SQLite has one write lock, and new jobs need it too, so work that can come first does.
        let keys = import.recordings.iter().map(|run| keys(cluster, import.name.as_deref(), run));
        let keys = keys.collect::<Result<Vec<_>, _>>()?;
        let mut transaction = self.store.begin().await?;
        let mut cluster = revisions::lock(&mut transaction, cluster).await?;
        let (mut evaluated, others) =
            (Vec::new(), sweeps::successes(&mut transaction, &cluster.name, None).await?);
        for (id, changes) in store_runs(&mut transaction, &cluster.name, import, &keys).await? {
            evaluated.push(evaluate(&mut transaction, &cluster.name, &id, changes, import, &others).await?);
        }
        let current = publish(&mut transaction, &mut cluster, &mut evaluated, false).await?;
        publish(&mut transaction, &mut cluster, &mut evaluated, true).await?;
        let mut imported = Vec::new();
        for one in evaluated {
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
        cluster: cluster.into(),
        id: hash((cluster, name, run.identity()))?,
        series: hash((cluster, name, &run.testbed))?,
        wrong_on: if run.fault.is_some() { hardware(cluster, &run.testbed)? } else { String::new() },
    })
}

/// The cluster's imported runs that gave wrong results.
pub(super) async fn runs_with_faults(
    connection: &mut AnyConnection,
    cluster: &str,
) -> Result<Vec<Recording>, Error> {
    let mut runs = Vec::new();
    for (wrong_on, run) in imports::all_wrong_runs(connection).await? {
        runs.extend((wrong_on == hardware(cluster, &run.testbed)?).then_some(run));
    }
    Ok(runs)
}

/// Marks the cluster's runs that have no sweep. Release 0.1 stored their cluster only within hashes.
pub(super) async fn adopt_runs(connection: &mut AnyConnection, cluster: &str) -> Result<(), Error> {
    for (stored, run) in imports::runs_of_no_cluster(connection).await? {
        let own = keys(cluster, None, &run)?;
        if own.series == stored.series || (run.fault.is_some() && own.wrong_on == stored.wrong_on) {
            imports::write_cluster_of_run(connection, &stored.id, cluster).await?;
        }
    }
    Ok(())
}

/// Stores the runs that are new, and returns the changes by the id of their sweep. Of a run that an earlier import
/// brought in another form, the form that shows more of its settings is kept.
async fn store_runs(
    connection: &mut AnyConnection,
    cluster: &str,
    Import { name, recordings: runs, .. }: &Import,
    keys: &[RunKeys],
) -> Result<BTreeMap<String, RunChanges>, Error> {
    let (mut all_changes, mut sweep_ids, mut earlier) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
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
            let id = stored.unwrap_or_else(sweeps::new_id);
            earlier.insert(&keys.series, EarlierRuns::new(imports::runs_of_sweep(connection, &id).await?));
            sweep_ids.insert(&keys.series, id);
        }
        let (sweep, stored) = (&sweep_ids[&keys.series], imports::find_run(connection, &keys.id).await?);
        if let Some((stored, its_sweep)) = &stored {
            all_changes.entry(its_sweep.clone()).or_insert_with(|| unchanged(stored));
        }
        let changes = all_changes.entry(sweep.clone()).or_insert_with(|| unchanged(run));
        changes.has_imported_runs = true;
        let twin =
            earlier.get_mut(&keys.series).filter(|_| stored.is_none()).and_then(|runs| runs.take_twin(run));
        match (stored, twin) {
            (Some((stored, _)), _) if stored == *run => continue,
            (Some(_), _) => changes.corrected += 1,
            (None, Some(twin)) if twin.forced.variables.len() >= run.forced.variables.len() => continue,
            (None, Some(twin)) => {
                imports::delete_run(connection, &self::keys(cluster, name.as_deref(), &twin)?.id).await?;
                changes.corrected += 1;
            }
            (None, None) => changes.added += 1,
        }
        changes.new_runs.insert(run.run.clone());
        imports::write_run(connection, keys, sweep, run).await?;
    }
    Ok(all_changes)
}

async fn evaluate(
    connection: &mut AnyConnection,
    cluster: &str,
    id: &str,
    changes: RunChanges,
    import: &Import,
    others: &[SweepHeader],
) -> Result<EvaluatedSweep, Error> {
    let runs = imports::runs_of_sweep(connection, id).await?;
    let wrong = imports::wrong_runs(connection, &hardware(cluster, &changes.testbed)?).await?;
    let evaluation = Evaluation::new(changes.testbed.clone(), &runs, &wrong, &changes.new_runs)?;
    let (spec, rules) = (evaluation.spec(cluster), evaluation.rules());
    sweeps::insert(connection, id, import.name.as_deref(), &spec).await?;
    let has_results = !evaluation.results.is_empty();
    let findings = merge_findings(runs.iter().flat_map(|run| run.findings.clone()));
    let mut sweep = SweepStatus {
        findings: Some(findings).filter(|findings| !findings.is_empty()),
        spec,
        phase: if has_results { Phase::Succeeded } else { Phase::Failed },
        message: (!has_results).then(|| "none of its runs can be used".into()),
        trials: evaluation.trials,
        fingerprint: Some(changes.testbed.fingerprint.clone()),
        results: evaluation.results.clone(),
        rejected: evaluation.rejected.clone(),
        ..sweeps::read(connection, id).await?
    };
    sweep.holds = signs_of_trouble(&sweep, &baseline(connection, &sweep, others).await?);
    // No rule rests on runs that disagree, so they hold nothing back.
    for disagreement in disagreements(&runs) {
        sweep.findings.get_or_insert_default().push(disagreement.finding);
    }
    let is_held = others.iter().any(|other| other.id == id && other.awaits_approval);
    let earlier = imports::offered_rules(connection, id).await?;
    let mut publication = Publication::new(&changes.testbed, &rules, &earlier, import.publish_unconfirmed);
    // A held revision is not the base of the next, so its rules are added again.
    if is_held && !changes.new_runs.is_empty() {
        publication.add_all_again();
    }
    if publication.offered != earlier {
        imports::write_offered_rules(connection, id, &publication.offered).await?;
    }
    Ok(EvaluatedSweep { sweep, changes, runs: runs.len() as u32, rules, evaluation, publication, is_held })
}

/// The results of the latest earlier import of the same hardware that was healthy, or has been approved.
async fn baseline(
    connection: &mut AnyConnection,
    sweep: &SweepStatus,
    others: &[SweepHeader],
) -> Result<Vec<SizeResult>, Error> {
    let is_alike = |other: &&SweepHeader| {
        (other.spec.shape(), other.spec.datatype) == (sweep.spec.shape(), sweep.spec.datatype)
            && sweep.fingerprint.as_ref() == Some(&other.fingerprint)
            && !other.awaits_approval
    };
    let older = others.iter().position(|other| other.id == sweep.id).map_or(others, |own| &others[own + 1..]);
    for other in older.iter().filter(is_alike) {
        let other = sweeps::read(connection, &other.id).await?;
        if other.holds.is_empty() || other.revision.is_some() {
            return Ok(other.results);
        }
    }
    Ok(Vec::new())
}

/// Publishes one revision for all healthy sweeps, or with `is_held` for all others, if they change anything.
/// Returns its profiles.
async fn publish(
    connection: &mut AnyConnection,
    cluster: &mut Cluster,
    evaluated: &mut [EvaluatedSweep],
    is_held: bool,
) -> Result<Vec<Profile>, Error> {
    let mut profiles = revisions::read(connection, &cluster.name, cluster.current_revision).await?.profiles;
    let is_included = |one: &EvaluatedSweep| one.sweep.holds.is_empty() != is_held;
    // A rule that gives wrong results never waits for approval.
    let mut apply = |one: &EvaluatedSweep| {
        one.evaluation.withdraw_wrong(&mut profiles)
            | (is_included(one) && one.publication.apply(&mut profiles, &one.evaluation))
    };
    let applied = Vec::from_iter(evaluated.iter().map(&mut apply));
    // Slower rules go last, so that the order of the files does not decide.
    let mut authors = Vec::new();
    for (one, has_applied) in evaluated.iter_mut().zip(applied) {
        if (is_included(one) && one.evaluation.withdraw_slower(&mut profiles)) || has_applied {
            authors.push(one);
        }
    }
    if authors.is_empty() {
        return Ok(profiles);
    }
    let mut fresh = BTreeMap::new();
    for EvaluatedSweep { sweep, evaluation, .. } in authors.iter().map(|one| &**one) {
        let own = profiles.iter().filter(|profile| evaluation.shares(profile));
        for origin in origins(cluster, &sweep.id, own, &sweep.results) {
            fresh.insert((origin.shape.to_string(), origin.fingerprint.clone(), origin.collective), origin);
        }
    }
    let revision = NewRevision {
        sweeps: authors.iter().rev().map(|one| &*one.sweep.id).collect(),
        profiles: profiles.clone(),
        origins: fresh.into_values().collect(),
        awaits_approval: is_held,
    };
    let number = add(connection, cluster, revision).await.map_err(|error| match error {
        Error::RevisionTooLarge { .. } => {
            Invalid::new("recordings", format!("{error}; import fewer sizes, or under another cluster name"))
                .into()
        }
        error => error,
    })?;
    authors.into_iter().for_each(|one| (one.sweep.revision, one.is_held) = (Some(number), is_held));
    Ok(profiles)
}

/// A sweep without a usable run is kept only if a revision names it.
async fn store_sweep(
    connection: &mut AnyConnection,
    EvaluatedSweep { mut sweep, changes, runs, rules, evaluation, publication, is_held }: EvaluatedSweep,
    current: &[Profile],
) -> Result<Option<ImportedSweep>, Error> {
    let has_results = !sweep.results.is_empty();
    if sweep.revision.is_some() && !is_held {
        sweep.holds.clear();
    }
    sweep.message = sweep.describe_holds().or(sweep.message);
    summaries::record_import(connection, &sweep).await?;
    if has_results || sweep.revision.is_some() {
        sweeps::write(connection, &sweep).await?;
    } else {
        sweeps::delete(connection, &sweep.id).await?;
    }
    let (published, withheld) = publication.outcome(current, &evaluation);
    let withheld = sweep.describe_holds().map(|why| format!("Its {why}.")).or(withheld);
    let RunChanges { added, corrected, has_imported_runs, .. } = changes;
    let imported = ImportedSweep { sweep, runs, added, corrected, rules, published, withheld };
    Ok((has_results && has_imported_runs).then_some(imported))
}
