//! `ringtune doctor`.

use std::path::PathBuf;

use ringtune_api::Severity;
use ringtune_core::Invalid;
use ringtune_inspect::Doctor;

use super::{name_of, or_standard_input, read};
use crate::console;

#[derive(clap::Args)]
pub struct Arguments {
    /// The logs of one job's ranks, written with NCCL_DEBUG=INFO; - for standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Exit with 1 on a finding that is at least this grave: warning or error
    #[arg(long, value_name = "SEVERITY")]
    fail_on: Option<Severity>,
    /// Print the diagnosis as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { files, fail_on, json }: Arguments) -> anyhow::Result<()> {
    let (files, mut doctor, mut skipped) = (or_standard_input(files)?, Doctor::default(), Vec::new());
    for path in &files {
        let name = name_of(path);
        let why_not = read(path, |input| doctor.read_or_skip(&name, input))?;
        skipped.extend(why_not.map(|reason| Invalid::new(name, reason)));
    }
    if skipped.len() == files.len() {
        return Err(skipped.swap_remove(0).into());
    }
    skipped.iter().for_each(|reason| console::note(format_args!("warning: skipped {reason}")));
    let diagnosis = doctor.finish();
    if json {
        console::print_json(&diagnosis)?
    } else {
        console::print(diagnosis.to_string().trim_end())?
    }
    if let Some(severity) = fail_on {
        anyhow::ensure!(!diagnosis.reaches(severity), "a finding reaches --fail-on {severity}");
    }
    Ok(())
}
