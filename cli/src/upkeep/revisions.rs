//! `ringtune revisions`.

use clap::value_parser;
use ringtune_core::Profile;
use ringtune_tuner::{ProfileFigures, RevisionDetail, RevisionSummary, short_id};
use serde_json::json;

use super::{clusters, text};
use crate::console;
use crate::source::{ResultSource, TunerOrStorage};
use crate::table::{self, moment, number, words};

const MAX_LISTED: u32 = 1000;

#[derive(clap::Args)]
pub struct Arguments {
    /// A revision, to see its profiles, its changes and its jobs. Without one, the list
    revision: Option<u64>,
    /// The most revisions to list
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = value_parser!(u32).range(1..=i64::from(MAX_LISTED)),
          conflicts_with = "revision")]
    limit: u32,
    /// List those that are older than this revision
    #[arg(long, value_name = "N", conflicts_with = "revision")]
    before: Option<u64>,
    #[command(flatten)]
    source: ResultSource,
    /// Print the list or the revision as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { revision, limit, before, source, json }: Arguments) -> anyhow::Result<()> {
    let ResultSource { cluster, place } = &source;
    if let Some(number) = revision {
        let found = detail(place, cluster, number)?;
        return if json { console::print_json(&found) } else { console::print(describe(cluster, &found)) };
    }
    let revisions = list(place, cluster, before, limit)?;
    let last = match revisions.last() {
        _ if json => return console::print_json(&revisions),
        None if before.is_some() => return console::print("There are no revisions to list."),
        None => return console::print(clusters::describe_empty(place, cluster, "revisions")?),
        Some(last) => last.revision,
    };
    let current =
        clusters::list(place)?.iter().find(|one| one.name == *cluster).map_or(0, |one| one.current_revision);
    let state = |one: &RevisionSummary| match one.awaits_approval {
        true => "Awaits approval".into(),
        false if one.revision == current => "Current".into(),
        false => String::new(),
    };
    let columns = [
        number("Revision", |one: &RevisionSummary| one.revision.to_string()),
        number("Parent", |one: &RevisionSummary| one.parent.to_string()),
        words("Made (UTC)", |one: &RevisionSummary| moment(one.created_at)),
        words("By", author),
        words("State", state),
    ];
    console::print(format_args!(
        "{}\n\nNew jobs of cluster {cluster} get revision {current}.",
        table::render(&revisions, columns)
    ))?;
    if revisions.len() == limit as usize && last > 1 {
        console::note(format_args!("For older ones, add --before {last}."));
    }
    Ok(())
}

fn list(
    place: &TunerOrStorage,
    cluster: &str,
    before: Option<u64>,
    limit: u32,
) -> anyhow::Result<Vec<RevisionSummary>> {
    let newest = before.map_or(u64::MAX, |before| before.saturating_sub(1));
    place.read(
        |tuner| tuner.ask(cluster, "revisions", &json!({"before": before, "limit": limit})),
        async |service| service.revisions(cluster, newest, limit).await,
    )
}

/// Those of the latest revisions that await approval.
pub(super) fn held(place: &TunerOrStorage, cluster: &str) -> anyhow::Result<Vec<u64>> {
    let latest = list(place, cluster, None, MAX_LISTED)?;
    Ok(latest.iter().filter(|one| one.awaits_approval).map(|one| one.revision).collect())
}

pub(super) fn detail(place: &TunerOrStorage, cluster: &str, number: u64) -> anyhow::Result<RevisionDetail> {
    place.read(
        |tuner| tuner.revision(cluster, number),
        async |service| service.revision_detail(cluster, number).await,
    )
}

fn author(revision: &RevisionSummary) -> String {
    format!("{}sweep {}", if revision.is_undo { "undo of " } else { "" }, short_id(&revision.sweep))
}

/// As in `awaits approval`.
pub(super) fn standing(revision: &RevisionSummary, is_current: bool) -> &'static str {
    match revision.awaits_approval {
        true => "awaits approval",
        false if is_current => "is current",
        false => "is not current",
    }
}

fn describe(cluster: &str, revision: &RevisionDetail) -> String {
    type Row<'a> = (&'a ProfileFigures, &'a Profile);
    let RevisionDetail { summary, digest, is_current, profiles, figures, changes, pinned } = revision;
    let mut parts = vec![format!(
        "Revision {}@{digest} of cluster {cluster} {}.\nMade {} UTC by {}.",
        summary.revision,
        standing(summary, *is_current),
        moment(summary.created_at),
        author(summary)
    )];
    let columns = [
        words("Backend", |(one, _): &Row| one.shape.backend.to_string()),
        number("Nodes", |(one, _): &Row| one.shape.nodes.to_string()),
        number("Ranks", |(one, _): &Row| one.shape.ranks.to_string()),
        words("Fingerprint", |(one, _): &Row| one.fingerprint.clone()),
        number("Rules", |(one, _): &Row| one.rules.to_string()),
        number("Workloads", |(_, profile): &Row| profile.buckets.len().to_string()),
        words("Last sweep", |(one, _): &Row| one.sweep.as_deref().map_or("-", short_id).into()),
        words("Speedup", |(one, _): &Row| one.gain.to_string()),
    ];
    let rows = Vec::from_iter(figures.iter().zip(profiles));
    parts.push(if rows.is_empty() { "It has no profiles.".into() } else { table::render(&rows, columns) });
    parts.push(text::changes(summary.parent, changes));
    parts.extend((pinned.count > 0).then(|| format!("Pinned to it: {}.", pinned.describe())));
    parts.join("\n\n")
}
