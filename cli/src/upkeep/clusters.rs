//! `ringtune clusters`.

use ringtune_core::Cluster;
use ringtune_core::text::joined;

use crate::console;
use crate::source::TunerOrStorage;
use crate::table::{self, number, words};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    place: TunerOrStorage,
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { place, json }: Arguments) -> anyhow::Result<()> {
    let clusters = list(&place)?;
    if json {
        return console::print_json(&clusters);
    }
    if clusters.is_empty() {
        return console::print("No cluster has published a revision.");
    }
    let columns = [
        words("Cluster", |one: &Cluster| one.name.clone()),
        number("Current revision", |one: &Cluster| one.current_revision.to_string()),
        number("Latest", |one: &Cluster| one.latest_revision.to_string()),
    ];
    console::print(table::render(&clusters, columns))
}

pub(super) fn list(place: &TunerOrStorage) -> anyhow::Result<Vec<Cluster>> {
    place.read(|tuner| tuner.clusters(), async |service| service.clusters().await)
}

/// Says that `cluster` has no `things`. Its name may be misspelt, so the others are named.
pub fn describe_empty(place: &TunerOrStorage, cluster: &str, things: &str) -> anyhow::Result<String> {
    let (all, none) = (list(place)?, format!("Cluster {cluster} has no {things}."));
    Ok(match all.is_empty() || all.iter().any(|one| one.name == cluster) {
        true => none,
        false => {
            format!("{none} With --cluster, choose from {}.", joined(all.iter().map(|one| &one.name), ", "))
        }
    })
}
