//! `ringtune undo`.

use super::text;
use crate::console;
use crate::source::{self, TunerOrStorage};

#[derive(clap::Args)]
#[command(after_help = format!("It publishes a new revision, and deletes nothing. Running jobs keep theirs.\n{}", text::NEEDS_TOKEN))]
pub struct Arguments {
    /// The sweep's id, whole or short
    #[arg(value_parser = source::name)]
    sweep: String,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    place: TunerOrStorage,
    /// Print the changes as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { sweep, dry_run, place, json }: Arguments) -> anyhow::Result<()> {
    let switch = match dry_run {
        true => {
            place.read(|tuner| tuner.undo(&sweep, true), async |service| service.undo(&sweep, true).await)?
        }
        false => place
            .write(|tuner| tuner.undo(&sweep, false), async |service| service.undo(&sweep, false).await)?,
    };
    if json {
        return console::print_json(&switch);
    }
    console::print(text::switch(&switch, !dry_run))?;
    if !dry_run {
        let (from, cluster, flags) = (switch.from, &switch.cluster, place.as_flags());
        console::note(format_args!("To return: ringtune rollback {from} --cluster {cluster}{flags}"));
    }
    Ok(())
}
