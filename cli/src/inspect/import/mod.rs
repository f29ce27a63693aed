//! `ringtune import`.

mod findings;
mod reading;
mod summary;

use std::path::PathBuf;

use clap::value_parser;
use reading::{RunInFile, mark_duplicates, read_file};
use ringtune_api::{Import, ImportedSweep, merge_findings};
use ringtune_core::{
    Algorithm, Backend, Collective, Invalid, MAX_RANKS, NCCL_ALGORITHMS, NcclVersion, Protocol, check_name,
};
use ringtune_inspect::ImportFlags;
use summary::ImportOutput;

use super::{name_of, or_standard_input, read};
use crate::console;
use crate::source::ResultSource;

const WHERE_FILES_DO_NOT_SAY: &str = "Where a file does not say";

#[derive(clap::Args)]
#[command(
    after_help = "With --url, the tuner's token must be in RINGTUNE_TOKEN. Exits with 1 if no run can be used."
)]
pub struct Arguments {
    /// The output of nccl-tests or rccl-tests, as text, JSON or CSV; - for standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Show what the files hold, and store nothing
    #[arg(long)]
    dry_run: bool,
    /// A name for the sweep. Runs of one machine and one name are one sweep, however many imports bring them
    #[arg(long)]
    name: Option<String>,
    /// Take the runs to be of one machine, whatever their hosts' names are, as with pods
    #[arg(long)]
    same_machine: bool,
    /// Also publish the rules that have too few runs behind them
    #[arg(long)]
    publish_unconfirmed: bool,
    #[command(flatten)]
    source: ResultSource,
    /// Print the runs, their sweeps and the findings as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = WHERE_FILES_DO_NOT_SAY)]
    given: GivenFlags,
}

#[derive(clap::Args)]
#[group(skip)]
struct GivenFlags {
    /// The collective, as in all_reduce
    #[arg(long)]
    collective: Option<Collective>,
    /// The ranks on all nodes together
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MAX_RANKS)))]
    ranks: Option<u32>,
    /// The nodes. A run that shows another number is refused
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MAX_RANKS)))]
    nodes: Option<u32>,
    /// The GPU's model, as `nvidia-smi -L` names it
    #[arg(long, value_name = "MODEL")]
    gpu: Option<String>,
    /// The release of NCCL, as in 2.27.5
    #[arg(long, value_name = "VERSION")]
    nccl_version: Option<NcclVersion>,
    /// The algorithm that NCCL_ALGO forced
    #[arg(long, value_parser = nccl_algorithm)]
    algorithm: Option<Algorithm>,
    /// The protocol that NCCL_PROTO forced
    #[arg(long)]
    protocol: Option<Protocol>,
    /// The limit in NCCL_MAX_CTAS or NCCL_MAX_NCHANNELS
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(Backend::Nccl.max_channels())))]
    channels: Option<u32>,
}

impl From<GivenFlags> for ImportFlags {
    fn from(flags: GivenFlags) -> Self {
        let GivenFlags { collective, ranks, nodes, gpu, nccl_version, algorithm, protocol, channels } = flags;
        Self { collective, ranks, nodes, gpu, nccl_version, algorithm, protocol, channels }
    }
}

fn nccl_algorithm(word: &str) -> Result<Algorithm, String> {
    let choices = || format!("choose from {}", NCCL_ALGORITHMS.map(Algorithm::name).join(", "));
    word.parse().ok().filter(|algorithm| NCCL_ALGORITHMS.contains(algorithm)).ok_or_else(choices)
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let Arguments { files, dry_run, name, same_machine, publish_unconfirmed, source, json, given } =
        arguments;
    check_name("--cluster", &source.cluster)?;
    name.as_ref().map_or(Ok(()), |name| check_name("--name", name))?;
    let (given, mut runs) = (ImportFlags::from(given), Vec::new());
    for path in or_standard_input(files)? {
        runs.extend(read(&path, |input| read_file(&name_of(&path), input, &given))?);
    }
    mark_duplicates(&mut runs);
    let (recordings, findings) = findings::record(&mut runs, same_machine);
    let is_usable = recordings.iter().any(|recording| recording.fault.is_none());
    let mut sweeps = Vec::new();
    if !dry_run {
        runs.iter().try_for_each(check_is_settled)?;
        if !recordings.is_empty() {
            sweeps = store(&source, &Import { name, publish_unconfirmed, recordings })?;
        }
    }
    // A sweep's runs may also disagree with those of earlier imports.
    let stored = sweeps.iter().flat_map(|imported| imported.sweep.findings.clone().unwrap_or_default());
    let report = ImportOutput { findings: merge_findings(findings.into_iter().chain(stored)), runs, sweeps };
    if json {
        console::print_json(&report)?
    } else {
        console::print(summary::describe(&report, &source.place.as_flags()))?
    }
    anyhow::ensure!(dry_run || is_usable, "no run can be used, so no time is stored");
    Ok(())
}

fn check_is_settled(found: &RunInFile) -> Result<(), Invalid> {
    match &found.run.missing_flags()[..] {
        [] => Ok(()),
        flags => {
            let problem =
                format!("does not settle what ran; give {}. Nothing is stored", flags.join(" and "));
            Err(Invalid::new(found.location(), problem))
        }
    }
}

fn store(source: &ResultSource, import: &Import) -> anyhow::Result<Vec<ImportedSweep>> {
    match source.place.tuner_with_token()? {
        Some(tuner) => Ok(tuner.import(&source.cluster, import)?),
        None => source
            .place
            .with_new_or_used_service(async |service| service.import(&source.cluster, import).await),
    }
}
