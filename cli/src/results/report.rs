//! `ringtune report`.

use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::console;
use crate::source::ResultSource;

#[derive(clap::Args)]
pub struct Arguments {
    /// The id or name of a sweep or an import [default: the cluster's latest that succeeded]
    sweep: Option<String>,
    /// Report a check of the fabric, in place of a sweep [default: the cluster's latest]
    #[arg(long, value_name = "ID", conflicts_with = "sweep")]
    check: Option<Option<String>>,
    /// The file to write; - for standard output
    #[arg(long, short, value_name = "FILE", default_value = "report.html")]
    out: PathBuf,
    #[command(flatten)]
    source: ResultSource,
}

pub fn run(Arguments { sweep, check, out, source }: Arguments) -> anyhow::Result<()> {
    let cluster = &source.cluster;
    let document = match (source.place.tuner()?, check) {
        (Some(tuner), Some(id)) => tuner.check_report(cluster, id.as_deref())?,
        (Some(tuner), None) => tuner.html_report(cluster, sweep.as_deref())?,
        (None, Some(id)) => {
            source.place.with_service(async |service| service.check_report(cluster, id.as_deref()).await)?
        }
        (None, None) => {
            source.place.with_service(async |service| service.html_report(cluster, sweep.as_deref()).await)?
        }
    };
    if out == Path::new("-") {
        return console::print(document);
    }
    std::fs::write(&out, document).with_context(|| format!("cannot write {}", out.display()))?;
    console::note(format_args!("Wrote {}.", out.display()));
    Ok(())
}
