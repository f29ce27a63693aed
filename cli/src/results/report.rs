//! `ringtune report`.

use std::path::{Path, PathBuf};

use anyhow::Context;

use super::ResultSource;
use crate::console;

#[derive(clap::Args)]
pub struct Arguments {
    /// The id or name of a sweep or an import [default: the cluster's latest that succeeded]
    sweep: Option<String>,
    /// The file to write; - for standard output
    #[arg(long, short, value_name = "FILE", default_value = "report.html")]
    out: PathBuf,
    #[command(flatten)]
    source: ResultSource,
}

pub fn run(Arguments { sweep, out, source }: Arguments) -> anyhow::Result<()> {
    let document = match source.tuner()? {
        Some(tuner) => tuner.html_report(&source.cluster, sweep.as_deref())?,
        None => source
            .with_service(async |service| service.html_report(&source.cluster, sweep.as_deref()).await)?,
    };
    if out == Path::new("-") {
        return console::print(document);
    }
    std::fs::write(&out, document).with_context(|| format!("cannot write {}", out.display()))?;
    console::note(format_args!("Wrote {}.", out.display()));
    Ok(())
}
