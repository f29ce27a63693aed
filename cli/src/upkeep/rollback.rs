//! `ringtune rollback`.

use ringtune_tuner::RevisionSwitch;
use serde_json::json;

use super::text;
use crate::console;
use crate::source::ResultSource;

#[derive(clap::Args)]
#[command(after_help = format!("Running jobs keep their revision. To keep what later sweeps found, use undo.\n{}", text::NEEDS_TOKEN))]
pub struct Arguments {
    /// The revision that new jobs are to get; 0 gives them their defaults [default: the one that the current one replaced]
    revision: Option<u64>,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Roll back even to settings that have since given wrong results
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    source: ResultSource,
    /// Print the cluster's state as JSON, or with --dry-run, the changes
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { revision, dry_run, force, source, json }: Arguments) -> anyhow::Result<()> {
    let name = &source.cluster;
    let plan: RevisionSwitch =
        source.ask("rollback", &json!({"revision": revision, "force": force}), async |service| {
            service.plan_rollback(name, revision, force).await
        })?;
    if dry_run {
        return if json { console::print_json(&plan) } else { console::print(text::switch(&plan, false)) };
    }
    // By its number, so that two people who roll back at once do not go back twice.
    let cluster = source.place.write(
        |tuner| tuner.roll_back(name, plan.to, force),
        async |service| service.roll_back_with(name, Some(plan.to), force).await,
    )?;
    if json {
        return console::print_json(&cluster);
    }
    console::print(text::switch(&plan, true))?;
    if plan.from != plan.to {
        console::note(format_args!("To return: ringtune rollback {}{}", plan.from, source.as_flags()));
    }
    Ok(())
}
