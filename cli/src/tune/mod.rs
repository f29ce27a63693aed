//! `ringtune tune`: a tuner and an agent in one process, talking over loopback.

mod progress;
mod request;
mod summary;

use std::path::PathBuf;

use anyhow::{Context, bail};
pub use progress::describe_trouble;
use ringtune_agent::{AgentSettings, Node, agent_client, run_agent};
use ringtune_model::{Backend, Phase, SweepStatus, Transport};
use ringtune_tuner::{Store, Token};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use crate::process::{self, STOP};
use crate::{console, storage};

#[derive(clap::Args)]
pub struct Arguments {
    /// A Sweep file. Without one: AllReduce, AllGather and ReduceScatter from 1Ki to 16Mi
    #[arg(value_name = "SWEEP.yaml")]
    file: Option<PathBuf>,
    /// What to tune: Cpu, Cuda or Nccl [default: Cpu]
    #[arg(long)]
    backend: Option<Backend>,
    /// The number of rank processes [default: 2]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    ranks: Option<u32>,
    /// The name to publish under [default: local]
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// How long measuring may take [default: 60; with a --backend on GPUs, 600]
    #[arg(long, value_name = "SECONDS", allow_negative_numbers = true)]
    budget: Option<u32>,
    /// The transport to tune: auto, shm or tcp [default: auto]
    #[arg(long)]
    transport: Option<Transport>,
    /// Go on with the cluster's latest unfinished sweep
    #[arg(long, conflicts_with_all = ["file", "backend", "ranks", "budget", "transport"])]
    resume: bool,
    #[command(flatten)]
    storage: storage::Arguments,
    /// Print the profile as JSON, in place of the table. With several groups, the list of their profiles
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let (wanted, database) = (request::sweep(&arguments)?, arguments.storage.database()?);
    // A wrong variable, or a machine that cannot run the sweep, is reported before anything is stored.
    let rank_command = process::rank_command(wanted.spec.literal_env())?;
    process::trial_stall(&wanted.spec, &rank_command)?;
    if wanted.spec.backend != Backend::Cpu {
        Node::inspect(&wanted.spec, &rank_command, &STOP)?;
    }
    if arguments.resume && database.is_unused() {
        return Err(request::nothing_to_resume(&wanted.spec.cluster).into());
    }
    let (runtime, _) = process::start_runtime()?;
    let store = runtime.block_on(Store::open(&database))?;
    let result = runtime
        .block_on(request::start(&store, &wanted, arguments.resume))
        .and_then(|sweep| measure(&runtime, &store, &sweep, &arguments))
        .and_then(|sweep| runtime.block_on(show(&store, &sweep, &arguments)));
    runtime.block_on(store.close());
    result
}

/// Runs `sweep` until it succeeds. If anything stops it, it is left ready to resume.
fn measure(
    runtime: &Runtime,
    store: &Store,
    sweep: &SweepStatus,
    arguments: &Arguments,
) -> anyhow::Result<SweepStatus> {
    let token = Token::random();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).context("cannot listen on loopback")?;
    let tuner = agent_client(&format!("http://{}", listener.local_addr()?), token.as_str(), &STOP)?;
    let rank_command = process::rank_command(sweep.spec.literal_env())?;
    let settings = AgentSettings {
        sweep: sweep.id.clone(),
        attempt: Some(sweep.attempt),
        secret: token.as_str().into(),
        stop: &STOP,
        node: 0,
        master: None,
        stall: process::trial_stall(&sweep.spec, &rank_command)?,
        rank_command,
    };
    runtime.spawn(ringtune_tuner::serve(listener, store.clone(), Some(token), std::future::pending()));
    let mut progress = progress::Progress::start(sweep);
    let ended = run_agent(&tuner, &settings, |event| progress.show(event));
    drop(progress);

    let cause = match ended {
        Ok(ended) if ended.phase == Phase::Succeeded => return Ok(ended),
        Ok(ended) if ended.phase == Phase::Failed => {
            bail!("the sweep failed: {}", ended.message.unwrap_or_default())
        }
        Ok(_) => "the sweep was suspended".into(),
        Err(error) => error.to_string(),
    };
    // Another `tune --resume` may have taken the sweep over, and must not be stopped.
    let kept = runtime.block_on(store.suspend(&sweep.id, Some(sweep.attempt))).context(cause.clone())?;
    if kept.phase == Phase::Succeeded {
        return Ok(kept);
    }
    let (cluster, storage) = (&sweep.spec.cluster, arguments.storage.as_flags());
    bail!(
        "{cause}; nothing is published, and {} trials are kept. To go on: ringtune tune --resume --cluster {cluster}{storage}",
        kept.trials
    )
}

async fn show(store: &Store, sweep: &SweepStatus, arguments: &Arguments) -> anyhow::Result<()> {
    let revision = store.revision(&sweep.spec.cluster, sweep.revision).await?;
    let profiles = revision
        .profiles
        .get(..sweep.spec.tuned_groups().len())
        .context("the sweep's revision lacks its profiles")?;
    match (arguments.json, profiles) {
        (true, [only]) => console::print_json(only)?,
        (true, _) => console::print_json(&profiles)?,
        (false, _) => console::print(summary::table(sweep, &profiles[0].env))?,
    }
    console::note(summary::closing(sweep, profiles, &arguments.storage.as_flags()));
    Ok(())
}
