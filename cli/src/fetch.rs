//! `ringtune fetch`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use clap::builder::NonEmptyStringValueParser;
use ringtune_client::Client;
use ringtune_model::{Invalid, USUAL_DIRECTORY};

use crate::process::{self, STOP};
use crate::{console, files};

#[derive(clap::Args)]
#[command(after_help = "Writes profile.json, ringtune.env, and a copy of this program for `ringtune exec`.")]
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
    #[arg(long, value_name = "DIR", default_value = USUAL_DIRECTORY)]
    out: PathBuf,
    /// Pin a new job to this revision [default: the current one]
    #[arg(long, value_name = "N")]
    revision: Option<u64>,
    /// How long to keep trying to reach the tuner
    #[arg(long, value_name = "SECONDS", default_value_t = 120, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// Print the revision and its number of profiles as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { url, cluster, job, out, revision, timeout, json }: Arguments) -> anyhow::Result<()> {
    let tuner = Client::new(&url)?.retrying(Duration::from_secs(timeout.into()), &STOP);
    let out = std::path::absolute(&out).map_err(|error| Invalid::new("--out", error))?;
    let directory = out.to_str().ok_or_else(|| Invalid::new("--out", "is not UTF-8 text"))?;
    // As a container's first process, it would otherwise ignore SIGTERM.
    let _signals = process::start_runtime()?;
    let revision = tuner
        .revision(&cluster, Some(&job), revision)
        .with_context(|| format!("cannot get the revision of job {job:?}, so nothing was written"))?;
    files::install_self(&out)?;
    for (name, text) in revision.job_files(&cluster, directory)? {
        files::write(&out, name, text.as_bytes(), 0o644)?;
    }
    let (number, profiles) = (revision.number, revision.profiles.len());
    tracing::info!(
        "job {job:?} has revision {number} of cluster {cluster}, with {profiles} profile(s), in {directory}"
    );
    if json {
        console::print_json(
            &serde_json::json!({"cluster": cluster, "job": job, "revision": number, "profiles": profiles}),
        )?;
    }
    Ok(())
}
