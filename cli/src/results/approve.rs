//! `ringtune approve`.

use super::ResultSource;
use crate::console;

#[derive(clap::Args)]
#[command(after_help = "With --url, the tuner's token must be in RINGTUNE_TOKEN.")]
pub struct Arguments {
    /// The revision that awaits approval
    revision: u64,
    #[command(flatten)]
    source: ResultSource,
    /// Print the cluster's state as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { revision, source, json }: Arguments) -> anyhow::Result<()> {
    let cluster = match source.tuner_with_token()? {
        Some(tuner) => tuner.approve(&source.cluster, revision)?,
        None => source.with_service(async |service| service.approve(&source.cluster, revision).await)?,
    };
    if json {
        return console::print_json(&cluster);
    }
    console::print(format_args!(
        "New jobs of cluster {} get revision {}.",
        cluster.name, cluster.current_revision
    ))
}
