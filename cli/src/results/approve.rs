//! `ringtune approve`.

use ringtune_model::Invalid;

use super::Source;
use crate::{console, process};

#[derive(clap::Args)]
#[command(after_help = "With --url, the tuner's token must be in RINGTUNE_TOKEN.")]
pub struct Arguments {
    /// The revision that awaits approval
    revision: u64,
    #[command(flatten)]
    source: Source,
    /// Print the cluster's state as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { revision, source, json }: Arguments) -> anyhow::Result<()> {
    let cluster = match source.tuner()? {
        Some(tuner) => {
            let token = process::token()?
                .ok_or_else(|| Invalid::new("RINGTUNE_TOKEN", "is not set; expected the tuner's token"))?;
            tuner.with_token(token.as_str())?.approve(&source.cluster, revision)?
        }
        None => source.in_store(async |store| store.approve(&source.cluster, revision).await)?,
    };
    if json {
        return console::print_json(&cluster);
    }
    console::print(format_args!(
        "New jobs of cluster {} get revision {}.",
        cluster.name, cluster.current_revision
    ))
}
