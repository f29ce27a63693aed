//! `ringtune operator`, and the chart's hook.

use std::path::PathBuf;

use ringtune_client::Client;
use ringtune_core::Invalid;
use ringtune_operator::Settings;

use crate::{files, process, serve};

#[derive(clap::Args)]
#[command(
    after_help = "The tuner's token must be in RINGTUNE_TOKEN. Agents are given RINGTUNE_CA_CERT, if it is set."
)]
pub struct Arguments {
    /// The operator's settings, which the Helm chart writes
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// The tuner, as in http://tuner:8080. Agents' pods use the same address
    #[arg(long, env = "RINGTUNE_URL")]
    url: String,
    /// Where to answer /healthz and /metrics. :8081 means every address
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8081")]
    listen: String,
}

pub fn run(Arguments { config, url, listen }: Arguments) -> anyhow::Result<()> {
    let settings = files::read(&config, Settings::read)?.with_tuner_ca(ca_text()?);
    let token = process::token()?
        .ok_or_else(|| Invalid::new("RINGTUNE_TOKEN", "is not set; expected the tuner's token"))?;
    let tuner = Client::new(&url)?.with_token(token.as_str())?;
    let (runtime, stopped) = process::start_runtime()?;
    let result = runtime.block_on(async {
        let probes = serve::bind(&listen).await?;
        Ok(ringtune_operator::run(settings, tuner, probes, async { drop(stopped.await) }).await?)
    });
    // A request to a silent tuner must not hold up the exit.
    runtime.shutdown_background();
    result
}

/// A path would mean nothing in an agent's pod.
fn ca_text() -> Result<Option<String>, Invalid> {
    match process::variable("RINGTUNE_CA_CERT")? {
        None => Ok(None),
        Some(text) if text.contains("-----BEGIN") => Ok(Some(text)),
        Some(path) => std::fs::read_to_string(&path)
            .map(Some)
            .map_err(|error| Invalid::new("RINGTUNE_CA_CERT", format!("cannot read {path}: {error}"))),
    }
}

pub fn create_secret(name: &str, keys: &[String]) -> anyhow::Result<()> {
    let (runtime, _) = process::start_runtime()?;
    Ok(runtime.block_on(ringtune_operator::create_secret(name, keys))?)
}
