//! Imported runs. Those of one testbed and name are a sweep, which is judged anew whenever they change.

use std::collections::BTreeMap;

use ringtune_api::{Import, ImportedSweep, Phase, Recording, SweepStatus, Testbed};
use ringtune_core::{Invalid, Profile, Rule, check_name, file_hash};
use sqlx::{AnyConnection, Row};

use super::{Columns, Store, revisions, standings, sweeps, to_json};
use crate::import::{self, Judgement, Publication};
use crate::{Error, Finished};

/// A revision must fit a ConfigMap of 1 MiB, and leave room there for live sweeps.
const MAX_REVISION_BYTES: usize = 768 << 10;

/// What an import does to one sweep.
struct Change {
    testbed: Testbed,
    added: u32,
    corrected: u32,
    /// Otherwise it only loses runs.
    has_imported_runs: bool,
}

impl Store {
    /// Stores runs, and returns the sweeps that they belong to. A run that is stored already is not stored again.
    pub async fn import(&self, cluster: &str, import: &Import) -> Result<Vec<ImportedSweep>, Error> {
        check_name("cluster", cluster)?;
        import.check()?;
        let mut transaction = self.pool.begin().await?;
        revisions::lock(&mut transaction, cluster).await?;
        let mut changes = BTreeMap::new();
        for recording in &import.recordings {
            insert(&mut transaction, cluster, import.name.as_deref(), recording, &mut changes).await?;
        }
        let mut imported = Vec::new();
        for (id, change) in &changes {
            imported.extend(settle(&mut transaction, cluster, id, change, import).await?);
        }
        transaction.commit().await?;
        Ok(imported)
    }
}

fn hash(parts: impl serde::Serialize) -> Result<String, Error> {
    Ok(file_hash(to_json(&parts)?.as_bytes()))
}

/// What the sweeps that share a profile have in common.
fn hardware(cluster: &str, testbed: &Testbed) -> Result<String, Error> {
    hash((cluster, testbed.nodes, testbed.ranks, &testbed.fingerprint))
}

fn check_size(profiles: &[Profile]) -> Result<(), Error> {
    match to_json(&profiles)?.len() {
        ..=MAX_REVISION_BYTES => Ok(()),
        bytes => {
            let problem = format!(
                "its rules would make a revision of {bytes} bytes, and the limit is {MAX_REVISION_BYTES}; import fewer sizes"
            );
            Err(Invalid::new("recordings", problem).into())
        }
    }
}

async fn chosen_rules(connection: &mut AnyConnection, sweep: &str) -> Result<Vec<Rule>, Error> {
    let query = sqlx::query("SELECT rules FROM imported_rules WHERE sweep_id = $1").bind(sweep);
    query.fetch_optional(connection).await?.map_or(Ok(Vec::new()), |row| row.json("rules"))
}

async fn write_chosen_rules(
    connection: &mut AnyConnection,
    sweep: &str,
    rules: &[Rule],
) -> Result<(), Error> {
    sqlx::query("INSERT INTO imported_rules (sweep_id, rules) VALUES ($1, $2) ON CONFLICT (sweep_id) DO UPDATE SET rules = $2")
        .bind(sweep)
        .bind(to_json(&rules)?)
        .execute(connection)
        .await?;
    Ok(())
}

async fn insert(
    connection: &mut AnyConnection,
    cluster: &str,
    name: Option<&str>,
    recording: &Recording,
    changes: &mut BTreeMap<String, Change>,
) -> Result<(), Error> {
    let (key, series) =
        (hash((cluster, name, recording.identity()))?, hash((cluster, name, &recording.testbed))?);
    let find_sweep =
        sqlx::query_scalar("SELECT sweep_id FROM recordings WHERE series = $1 LIMIT 1").bind(&series);
    let sweep = find_sweep.fetch_optional(&mut *connection).await?.unwrap_or_else(sweeps::new_id);
    let untouched = |testbed| Change { testbed, added: 0, corrected: 0, has_imported_runs: false };
    let find_stored = sqlx::query("SELECT sweep_id, recording FROM recordings WHERE id = $1").bind(&key);
    let mut is_same = None;
    if let Some(row) = find_stored.fetch_optional(&mut *connection).await? {
        let stored: Recording = row.json("recording")?;
        is_same = Some(stored == *recording);
        changes.entry(row.try_get("sweep_id")?).or_insert(untouched(stored.testbed));
    }
    let change = changes.entry(sweep.clone()).or_insert(untouched(recording.testbed.clone()));
    change.has_imported_runs = true;
    match is_same {
        Some(true) => return Ok(()),
        Some(false) => change.corrected += 1,
        None => change.added += 1,
    }
    sqlx::query(
        "INSERT INTO recordings (id, series, sweep_id, recording, wrong_on) VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (id) DO UPDATE SET series = $2, sweep_id = $3, recording = $4, wrong_on = $5",
    )
    .bind(key)
    .bind(series)
    .bind(sweep)
    .bind(to_json(recording)?)
    .bind(if recording.fault.is_some() { hardware(cluster, &recording.testbed)? } else { String::new() })
    .execute(connection)
    .await?;
    Ok(())
}

/// Judges a sweep's runs, publishes what changes by that, and stores the sweep.
async fn settle(
    connection: &mut AnyConnection,
    cluster: &str,
    id: &str,
    change: &Change,
    import: &Import,
) -> Result<Option<ImportedSweep>, Error> {
    let runs = recordings(connection, OF_SWEEP, id).await?;
    let faulty = recordings(connection, WRONG_ON_HARDWARE, &hardware(cluster, &change.testbed)?).await?;
    let judgement = Judgement::new(&change.testbed, &runs, &faulty)?;
    let (spec, rules) = (judgement.spec(cluster), judgement.rules());
    sweeps::insert(connection, id, import.name.as_deref(), &spec).await?;
    let earlier = sweeps::read(connection, id).await?;

    let current = revisions::current(connection, cluster).await?.profiles;
    let stood = chosen_rules(connection, id).await?;
    let Publication { chosen, profiles, published, withheld } =
        Publication::new(current, &judgement, [&rules, &stood], import.publish_unconfirmed);
    let mut revision = earlier.revision;
    if let Some(profiles) = profiles {
        check_size(&profiles)?;
        let measured = (&change.testbed, &judgement.results[..]);
        revision = Some(revisions::publish_import(connection, cluster, id, profiles, measured).await?);
    }
    if chosen != stood {
        write_chosen_rules(connection, id, &chosen).await?;
    }

    let has_results = !judgement.results.is_empty();
    let sweep = SweepStatus {
        spec,
        phase: if has_results { Phase::Succeeded } else { Phase::Failed },
        message: (!has_results).then(|| "none of its runs can be used".into()),
        trials: judgement.trials,
        fingerprint: Some(change.testbed.fingerprint.clone()),
        revision,
        results: judgement.results,
        rejected: judgement.rejected,
        ..earlier
    };
    standings::record_import(connection, &sweep).await?;
    if has_results || revision.is_some() {
        sweeps::write(connection, &sweep).await?;
    } else {
        sqlx::query("DELETE FROM sweeps WHERE id = $1").bind(id).execute(connection).await?;
    }
    let Change { added, corrected, .. } = *change;
    let runs = runs.len() as u32;
    let imported = ImportedSweep { sweep, runs, added, corrected, rules, published, withheld };
    Ok((has_results && change.has_imported_runs).then_some(imported))
}

const OF_SWEEP: &str = "SELECT recording FROM recordings WHERE sweep_id = $1 ORDER BY id";
const WRONG_ON_HARDWARE: &str = "SELECT recording FROM recordings WHERE wrong_on = $1";

async fn recordings(
    connection: &mut AnyConnection,
    query: &'static str,
    key: &str,
) -> Result<Vec<Recording>, Error> {
    sqlx::query(query)
        .bind(key)
        .fetch_all(connection)
        .await?
        .iter()
        .map(|row| row.json("recording"))
        .collect()
}

/// An imported sweep's trials follow from its runs, and are not stored.
pub(super) async fn history(connection: &mut AnyConnection, sweep: &str) -> Result<Vec<Finished>, Error> {
    Ok(import::history(&recordings(connection, OF_SWEEP, sweep).await?))
}
