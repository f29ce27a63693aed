//! `ringtune approve`.

use anyhow::Context;
use ringtune_tuner::SHORT_ID_CHARS;

use super::{revisions, sweeps, text};
use crate::console;
use crate::source::{self, ResultSource};

#[derive(clap::Args)]
#[command(after_help = text::NEEDS_TOKEN)]
pub struct Arguments {
    /// The revision that awaits approval, or the id of the sweep that made it
    #[arg(value_name = "REVISION|SWEEP", value_parser = source::name)]
    held: String,
    #[command(flatten)]
    source: ResultSource,
    /// Print the cluster's state as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(
    Arguments { held, source: ResultSource { cluster, place }, json }: Arguments,
) -> anyhow::Result<()> {
    place.tuner_with_token()?;
    // A short id may be all digits.
    let (name, number) = match held.parse::<u64>() {
        Ok(number) if held.len() < SHORT_ID_CHARS => (cluster, number),
        _ => {
            let sweep = sweeps::find(&place, &held)?;
            let lacking = || format!("sweep {} is {}, and has no revision to approve", sweep.id, sweep.phase);
            (sweep.spec.cluster.clone(), sweep.revision.with_context(lacking)?)
        }
    };
    let cluster = place
        .write(|tuner| tuner.approve(&name, number), async |service| service.approve(&name, number).await)?;
    if json {
        return console::print_json(&cluster);
    }
    let current = cluster.current_revision;
    console::print(format_args!("New jobs of cluster {name} get revision {current}."))?;
    if current != number {
        console::note(format_args!(
            "That is what revision {number} changed, on top of what has happened since."
        ));
    }
    if current > 0 {
        let revision = revisions::detail(&place, &name, current)?;
        console::note(text::changes(revision.summary.parent, &revision.changes));
    }
    Ok(())
}
