//! `ringtune fetch`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use clap::builder::NonEmptyStringValueParser;
use ringtune_agent::{Probe, find_plugin};
use ringtune_client::Client;
use ringtune_core::{Backend, DEFAULT_DIRECTORY, Export, Format, Invalid, JobTraits};

use crate::process::{self, STOP};
use crate::{console, files, job};

#[derive(clap::Args)]
#[command(
    after_help = "Writes profile.json, ringtune.env, the NCCL plugin, and a copy of this program for `ringtune exec`.\n\
                  A tuner whose reads need a token gets the one in RINGTUNE_READ_TOKEN."
)]
pub struct Arguments {
    /// The tuner, as in http://tuner:8080
    #[arg(long, env = "RINGTUNE_URL")]
    url: String,
    /// The name that the profiles are published under
    #[arg(long, value_name = "NAME")]
    cluster: String,
    /// What all ranks of this job, and no other job, call it. On Kubernetes, the job's UID
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    job: String,
    /// The directory to write into
    #[arg(long, value_name = "DIR", default_value = DEFAULT_DIRECTORY)]
    out: PathBuf,
    /// Pin a new job to this revision [default: the current one]
    #[arg(long, value_name = "N")]
    revision: Option<u64>,
    /// Also write yaml (profile.yaml), env (nccl.env) or csv (nccl_tuner.conf), or with --workload, ddp (ddp.json),
    /// deepspeed (deepspeed.json), megatron (megatron.args) or horovod (horovod.env). Separate several with commas
    #[arg(long = "format", value_name = "FORMAT", value_delimiter = ',')]
    formats: Vec<Format>,
    #[command(flatten)]
    nccl: job::Arguments,
    /// How long to keep trying to reach the tuner
    #[arg(long, value_name = "SECONDS", default_value_t = 120, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// Print the revision and its number of profiles as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let Arguments { url, cluster, job, out, revision, formats, nccl, timeout, json } = arguments;
    let tuner = Client::reader(&url)?.retrying(Duration::from_secs(timeout.into()), &STOP);
    let out = std::path::absolute(&out).map_err(|error| Invalid::new("--out", error))?;
    let directory = out.to_str().ok_or_else(|| Invalid::new("--out", "is not UTF-8 text"))?;
    // As a container's first process, it would otherwise ignore SIGTERM.
    let _signals = process::start_runtime()?;
    let mut stated = nccl.traits();
    if stated.gpu.is_none() {
        stated.gpu = Probe::run(&process::rank_command([])?, &STOP)?.gpus.ok().map(|gpus| gpus.model);
    }
    let (mut revision, fit) = tuner
        .revision_for(&cluster, Some(&job), revision, &stated)
        .with_context(|| format!("cannot get the revision of job {job:?}, so nothing was written"))?;
    if !nccl.fit_workloads(&mut revision.profiles)
        && let Some(format) = formats.iter().find(|one| one.framework().is_some())
    {
        return Err(Invalid::new("--workload", format!("is needed with the format {format}")).into());
    }
    fit.stale.iter().for_each(|why| tracing::warn!("stale: {why}"));
    if let Some((own, pinned)) =
        stated.gpu.as_ref().zip(fit.traits.gpu.as_ref()).filter(|(own, pinned)| own != pinned)
    {
        tracing::warn!(
            "this node has {own:?}, but all ranks get the profiles for {pinned:?}, which fetched first"
        );
    }
    if revision.profiles.iter().any(|profile| profile.backend == Backend::Nccl) {
        find_plugin().map_err(anyhow::Error::msg).context("nothing was written")?;
    }
    let export = Export {
        profiles: &revision.profiles,
        job: JobTraits {
            version: fit.traits.version.or(stated.version),
            shape: stated.shape,
            gpu: fit.traits.gpu.clone(),
        },
        directory,
    };
    let mut texts = Vec::new();
    for format in formats.into_iter().filter(|format| *format != Format::Json) {
        let text = export.render(format).map_err(|invalid| match invalid.field.as_str() {
            "ncclVersion" => Invalid::new("--nccl-version", invalid.problem),
            "workload" => Invalid::new("--workload", invalid.problem),
            _ => Invalid::new("--out", invalid.problem),
        })?;
        texts.push((format.file_name(), text));
    }
    texts.extend(revision.job_files(&cluster, directory, fit.traits.gpu.as_deref())?);
    files::install_self(&out)?;
    for (name, text) in texts {
        files::write(&out, name, text.as_bytes(), 0o644)?;
    }
    let (number, profiles) = (revision.number, revision.profiles.len());
    tracing::info!(
        "job {job:?} has revision {number} of cluster {cluster}, with {profiles} profile(s), in {directory}"
    );
    if json {
        console::print_json(
            &serde_json::json!({"cluster": cluster, "job": job, "revision": number, "profiles": profiles, "stale": fit.stale}),
        )?;
    }
    Ok(())
}
