//! `ringtune delete-sweep` and `ringtune delete-cluster`.

use std::io::{self, IsTerminal};

use ringtune_core::Invalid;
use ringtune_core::text::ranges;
use ringtune_tuner::{DeleteOptions, Deletion};

use super::text;
use crate::console;
use crate::source::{self, TunerOrStorage};

fn after_help() -> String {
    format!(
        "It says what will go, and asks. It refuses while a job that may be running is pinned to that.\n{}",
        text::NEEDS_TOKEN
    )
}

#[derive(clap::Args)]
#[command(after_help = after_help())]
pub struct SweepArguments {
    /// The sweep's id, whole or short
    #[arg(value_parser = source::name)]
    sweep: String,
    #[command(flatten)]
    flags: DeleteFlags,
}

#[derive(clap::Args)]
#[command(after_help = after_help())]
pub struct ClusterArguments {
    /// The cluster's name
    #[arg(value_parser = source::name)]
    cluster: String,
    #[command(flatten)]
    flags: DeleteFlags,
}

#[derive(clap::Args)]
#[group(skip)]
struct DeleteFlags {
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Say what would go, and delete nothing
    #[arg(long)]
    dry_run: bool,
    /// Take the pinned jobs that the tuner does not see running as ended
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    place: TunerOrStorage,
    /// Print what has gone, or would go, as JSON
    #[arg(long)]
    json: bool,
}

pub fn sweep(SweepArguments { sweep, flags }: SweepArguments) -> anyhow::Result<()> {
    run(&flags, &sweep, |id, options| {
        flags.place.write(
            |tuner| tuner.delete_sweep(id, &options),
            async |service| service.delete_sweep(id, options).await,
        )
    })
}

pub fn cluster(ClusterArguments { cluster, flags }: ClusterArguments) -> anyhow::Result<()> {
    run(&flags, &cluster, |name, options| {
        flags.place.write(
            |tuner| tuner.delete_cluster(name, &options),
            async |service| service.delete_cluster(name, options).await,
        )
    })
}

fn run(
    flags: &DeleteFlags,
    name: &str,
    delete: impl Fn(&str, DeleteOptions) -> anyhow::Result<Deletion>,
) -> anyhow::Result<()> {
    let &DeleteFlags { yes, dry_run, force, json, ref place } = flags;
    let mut found = delete(name, DeleteOptions { dry_run: dry_run || !yes, force })?;
    if !dry_run && !yes {
        console::note(describe(&found, place)?);
        confirm(&found)?;
        let (whole_name, options) =
            (found.sweep.as_deref().unwrap_or(name), DeleteOptions { dry_run: true, force });
        // The answer may have taken a while, and is good only for what was shown.
        let again = delete(whole_name, options)?;
        anyhow::ensure!(
            (&again.counts, &again.revisions) == (&found.counts, &found.revisions),
            "more has been stored or has expired in the meantime, so nothing is deleted; run it again"
        );
        found = delete(whole_name, DeleteOptions { dry_run: false, force })?;
    }
    if json { console::print_json(&found) } else { console::print(describe(&found, place)?) }
}

/// A cluster can hold years of measurements, so its name has to be typed.
fn confirm(found: &Deletion) -> anyhow::Result<()> {
    if !io::stdin().is_terminal() {
        return Err(Invalid::new(
            "--yes",
            "is needed, since there is no terminal to ask at; nothing is deleted",
        )
        .into());
    }
    let answer = match &found.sweep {
        Some(_) => console::ask("Delete it for good? [y/N] ")?,
        None => console::ask("To delete it for good, type its name: ")?,
    };
    let is_yes = match &found.sweep {
        Some(_) => ["y", "yes"].contains(&&*answer.to_lowercase()),
        None => answer == found.cluster,
    };
    anyhow::ensure!(is_yes, "nothing is deleted");
    Ok(())
}

fn describe(found: &Deletion, place: &TunerOrStorage) -> anyhow::Result<String> {
    let Deletion { cluster, sweep, is_done, counts, revisions, unpinned, switch } = found;
    let (verb, what) = (
        if *is_done { "Deleted" } else { "This deletes" },
        sweep.as_ref().map(|id| format!("sweep {id} of ")),
    );
    let mut lines = vec![
        format!("{verb} {}cluster {cluster} from {}:", what.unwrap_or_default(), place.describe()?),
        format!("  {counts}"),
    ];
    if !revisions.is_empty() {
        let numbers =
            Vec::from_iter(revisions.iter().map(|number| u32::try_from(*number).unwrap_or(u32::MAX)));
        lines.push(format!("  revision(s) {}; no later one takes such a number", ranges(&numbers)));
    }
    lines.extend((unpinned.count > 0).then(|| format!("Taken to have ended: {}.", unpinned.describe())));
    lines.extend(switch.iter().map(|switch| text::switch(switch, *is_done)));
    if sweep.is_none() && !is_done {
        lines.push(format!(
            "To keep a copy: ringtune export-cluster {cluster} --out {cluster}.jsonl{}",
            place.as_flags()
        ));
    }
    Ok(lines.join("\n"))
}
