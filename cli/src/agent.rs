//! `ringtune agent`.

use std::num::NonZeroU16;

use anyhow::bail;
use ringtune_agent::{AgentSettings, Event, TunerClient, run_agent};
use ringtune_model::{Invalid, Phase};

use crate::process::{self, STOP};
use crate::tune::describe_trouble;

#[derive(clap::Args)]
#[command(after_help = "The tuner's token must be in RINGTUNE_TOKEN.")]
pub struct Arguments {
    /// The tuner, as in http://tuner:8080
    #[arg(long, env = "RINGTUNE_URL")]
    url: String,
    /// The id that the tuner gave the sweep
    #[arg(long, env = "RINGTUNE_SWEEP", value_name = "ID")]
    sweep: String,
    /// This node, from 0
    #[arg(long, env = "NODE_RANK", default_value_t = 0)]
    node: u32,
    /// Node 0's name or address, for a sweep of several nodes
    #[arg(long, env = "MASTER_ADDR", value_name = "HOST")]
    master_addr: Option<String>,
    /// A free port on node 0
    #[arg(long, env = "MASTER_PORT", value_name = "PORT", default_value = "29500")]
    master_port: NonZeroU16,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let token = process::token()?
        .ok_or_else(|| Invalid::new("RINGTUNE_TOKEN", "is not set; expected the tuner's token"))?;
    let tuner = TunerClient::new(&arguments.url, &arguments.sweep, token.as_str(), &STOP)?;
    let _signals = process::start_runtime()?;
    let settings = AgentSettings {
        node: arguments.node,
        master: arguments.master_addr.map(|host| (host, arguments.master_port.get())),
        rank_command: process::rank_command()?,
        stall: process::trial_stall(tuner.status()?.spec.sizes.max)?,
    };
    let sweep = run_agent(&tuner, &settings, |event| {
        if let Event::Reported(trial, outcome) = event {
            match describe_trouble(trial, outcome) {
                Some(trouble) => tracing::warn!("{trouble}"),
                None => tracing::info!(
                    "trial {}: {} at {} by {}",
                    trial.number,
                    trial.collective,
                    trial.bytes,
                    trial.candidate
                ),
            }
        }
    })?;
    if sweep.phase == Phase::Failed {
        bail!("the sweep failed: {}", sweep.message.unwrap_or_default());
    }
    tracing::info!("the sweep is {} after {} trials", sweep.phase, sweep.trials);
    Ok(())
}
