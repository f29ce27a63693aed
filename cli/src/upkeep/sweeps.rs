//! `ringtune sweeps`.

use std::collections::BTreeSet;

use clap::value_parser;
use ringtune_api::{Phase, SweepStatus};
use ringtune_core::Profile;
use ringtune_core::text::{counted, excerpt};
use ringtune_tuner::{RevisionDetail, short_id};

use super::{clusters, revisions, text};
use crate::source::{self, TunerOrStorage};
use crate::table::{self, moment, number, words};
use crate::{console, tune};

#[derive(clap::Args)]
pub struct Arguments {
    /// A sweep's id, whole or short. Without one, the list
    #[arg(value_parser = source::name)]
    id: Option<String>,
    /// List only this cluster's [default: all clusters']
    #[arg(long, value_name = "NAME", value_parser = source::name)]
    cluster: Option<String>,
    /// The most sweeps to list
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = value_parser!(u32).range(1..=200), conflicts_with = "id")]
    limit: u32,
    /// List those that are older than this sweep
    #[arg(long, value_name = "ID", value_parser = source::name, conflicts_with = "id")]
    before: Option<String>,
    #[command(flatten)]
    place: TunerOrStorage,
    /// Print the list or the sweep as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { id, cluster, limit, before, place, json }: Arguments) -> anyhow::Result<()> {
    if let Some(id) = id {
        let sweep = find(&place, &id)?;
        return if json { console::print_json(&sweep) } else { console::print(describe(&place, &sweep)?) };
    }
    let before = before.map(|word| find(&place, &word)).transpose()?.map(|sweep| sweep.id);
    let (cluster, before) = (cluster.as_deref(), before.as_deref());
    let sweeps = place.read(
        |tuner| tuner.sweeps(cluster, before, limit),
        async |service| service.sweeps(cluster, before, limit).await,
    )?;
    match (sweeps.last(), cluster.filter(|_| before.is_none())) {
        _ if json => console::print_json(&sweeps),
        (None, Some(cluster)) => console::print(clusters::describe_empty(&place, cluster, "sweeps")?),
        (None, None) => console::print("There are no sweeps to list."),
        (Some(last), _) => {
            console::print(list(&place, &sweeps)?)?;
            if sweeps.len() == limit as usize {
                console::note(format_args!("For older ones, add --before {}.", short_id(&last.id)));
            }
            Ok(())
        }
    }
}

pub(super) fn find(place: &TunerOrStorage, id: &str) -> anyhow::Result<SweepStatus> {
    place.read(|tuner| tuner.shown_sweep(id), async |service| service.shown_sweep(id).await)
}

fn list(place: &TunerOrStorage, sweeps: &[SweepStatus]) -> anyhow::Result<String> {
    let mut held = BTreeSet::new();
    for cluster in
        BTreeSet::from_iter(sweeps.iter().filter(|one| one.needs_approval()).map(|one| &one.spec.cluster))
    {
        held.extend(
            revisions::held(place, cluster)?.into_iter().map(|number| (cluster.clone(), Some(number))),
        );
    }
    let phase = |sweep: &SweepStatus| match sweep.stage.filter(|_| !sweep.phase.has_ended()) {
        Some(stage) => format!("{} {:.0}%", sweep.phase, stage.progress * 100.0),
        None if held.contains(&(sweep.spec.cluster.clone(), sweep.revision)) => "Awaits approval".into(),
        None if sweep.is_imported() && sweep.phase == Phase::Succeeded => "Imported".into(),
        None => sweep.phase.to_string(),
    };
    let name = |sweep: &SweepStatus| sweep.name.as_deref().map_or("-".into(), excerpt);
    let columns = [
        words("Id", |sweep: &SweepStatus| short_id(&sweep.id).into()),
        words("Name", name),
        words("Cluster", |sweep: &SweepStatus| sweep.spec.cluster.clone()),
        words("Backend", |sweep: &SweepStatus| sweep.spec.backend.to_string()),
        number("Nodes", |sweep: &SweepStatus| sweep.spec.nodes.to_string()),
        number("Ranks", |sweep: &SweepStatus| sweep.spec.shape().ranks.to_string()),
        words("Started (UTC)", |sweep: &SweepStatus| moment(sweep.created_at)),
        words("Phase", phase),
        number("Revision", |sweep: &SweepStatus| sweep.revision.map_or("-".into(), |one| one.to_string())),
        words("Speedup", |sweep: &SweepStatus| sweep.gain().to_string()),
    ];
    Ok(table::render(sweeps, columns))
}

fn describe(place: &TunerOrStorage, sweep: &SweepStatus) -> anyhow::Result<String> {
    let (cluster, name) =
        (&sweep.spec.cluster, sweep.name.as_ref().map(|name| format!(" ({})", excerpt(name))));
    let mut parts = vec![format!(
        "Sweep {}{} of cluster {cluster}: {}\n{}. Started {} UTC; {} in {:.0}s.",
        sweep.id,
        name.unwrap_or_default(),
        sweep.phase,
        sweep.spec.shape(),
        moment(sweep.created_at),
        counted(sweep.trials, "trial"),
        sweep.spent_seconds
    )];
    parts.extend(sweep.message.clone());
    let revision = sweep.revision.map(|number| revisions::detail(place, cluster, number)).transpose()?;
    if !sweep.results.is_empty() {
        let is_own = |profile: &&Profile| {
            let is_measured =
                sweep.results.iter().any(|one| (one.nodes, one.ranks) == (profile.nodes, profile.ranks));
            is_measured && profile.backend == sweep.spec.backend && sweep.has_hardware_of(profile)
        };
        let own = Vec::from_iter(revision.iter().flat_map(|one| &one.profiles).filter(is_own).cloned());
        parts.push(tune::summary::table(sweep, &own));
    }
    parts.extend(sweep.rejected.iter().map(ToString::to_string));
    parts.extend(sweep.findings.iter().flatten().map(ToString::to_string));
    if let Some(detail @ RevisionDetail { summary, changes, .. }) = &revision {
        let (number, standing) = (summary.revision, revisions::standing(summary, detail.is_current));
        parts.push(format!(
            "It made revision {number}, which {standing}. {}",
            text::changes(summary.parent, changes)
        ));
    }
    Ok(parts.join("\n\n"))
}
