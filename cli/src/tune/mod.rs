//! `ringtune tune`: a tuner and an agent in one process.

mod nodes;
mod progress;
mod request;
pub mod summary;
mod workloads;

use std::net::TcpListener;

use anyhow::bail;
pub use progress::describe_trouble;
pub use request::Arguments;
use ringtune_agent::{NodeInventory, run_agent};
use ringtune_api::{Phase, SweepStatus};
use ringtune_tuner::{Service, Token, WorkerNodes};
use tokio::runtime::Runtime;

use crate::console;
use crate::nodes::{MAX_WAIT_FOR_NODES, OwnNode};
use crate::process::{self, STOP};

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let (wanted, database) = (request::sweep(&arguments)?, arguments.storage.database()?);
    let is_launched = std::env::var_os("NODE_RANK").is_some_and(|value| !value.is_empty());
    let place = OwnNode::find(wanted.spec.nodes > 1 || (arguments.resume.is_some() && is_launched))?;
    // A wrong variable, or a machine that cannot run the sweep, is reported before anything is stored.
    let rank_command = process::rank_command(wanted.spec.literal_env())?;
    process::trial_stall(&wanted.spec, &rank_command)?;
    if wanted.spec.backend.capabilities().uses_gpus {
        NodeInventory::inspect(&wanted.spec, &rank_command, &STOP)?;
    }
    if place.node > 0 {
        let _signals = process::start_runtime()?;
        return nodes::follow(
            &place,
            (arguments.resume.is_none() && wanted.spec.from_jobs.is_none()).then_some(&wanted.spec),
        );
    }
    if let Some(id) = arguments.resume.as_ref().filter(|_| database.is_unused()) {
        return Err(request::nothing_to_resume(&wanted.spec.cluster, id.as_deref(), &place).into());
    }
    let (listener, secret) = (place.listen()?, process::token()?);
    let (runtime, _) = process::start_runtime()?;
    let service = runtime.block_on(Service::open(&database))?;
    let result = runtime
        .block_on(request::start(&service, &wanted, &arguments, &place))
        .and_then(|sweep| measure(&runtime, &service, &sweep, (&place, listener, secret), &arguments))
        .and_then(|sweep| runtime.block_on(show(&service, &sweep, &arguments)));
    runtime.block_on(service.close());
    result
}

/// Runs `sweep` until it succeeds. If anything stops it, it is left ready to resume.
fn measure(
    runtime: &Runtime,
    service: &Service,
    sweep: &SweepStatus,
    (place, (listener, url), secret): (&OwnNode, (TcpListener, String), Option<Token>),
    arguments: &Arguments,
) -> anyhow::Result<SweepStatus> {
    let mut workers = runtime.block_on(async {
        WorkerNodes::serve(tokio::net::TcpListener::from_std(listener)?, service.clone(), sweep, secret)
    })?;
    let (tuner, settings) = nodes::agent(place, &url, workers.invitation())?;
    let mut progress = progress::TuneProgress::start(sweep);
    let ended = run_agent(&tuner, &settings, |event| progress.show(event));
    drop(progress);
    for finding in ended.iter().flat_map(|ended| ended.findings.iter().flatten()) {
        console::note(finding);
    }
    let result = finish(runtime, service, sweep, ended, arguments);
    let _ = runtime.block_on(async { tokio::time::timeout(MAX_WAIT_FOR_NODES, workers.all_left()).await });
    result
}

fn finish(
    runtime: &Runtime,
    service: &Service,
    sweep: &SweepStatus,
    ended: Result<SweepStatus, ringtune_agent::Error>,
    arguments: &Arguments,
) -> anyhow::Result<SweepStatus> {
    let cause = match ended {
        Ok(ended) if ended.phase == Phase::Succeeded => return Ok(ended),
        Ok(ended) if ended.phase == Phase::Failed => {
            bail!("the sweep failed: {}", ended.message.unwrap_or_default())
        }
        Ok(_) => "the sweep was suspended".into(),
        Err(error) => error.to_string(),
    };
    let advice = format!("To go on: ringtune tune --resume {}{}", sweep.id, arguments.storage.as_flags());
    // Another `tune --resume` may have taken the sweep over, and must not be stopped.
    let kept = match runtime.block_on(service.suspend(&sweep.id, Some(sweep.attempt))) {
        Ok(kept) => kept,
        Err(error) => {
            bail!("{cause}; nor could the sweep be suspended: {error}. Its stored trials are kept. {advice}")
        }
    };
    if kept.phase == Phase::Succeeded {
        return Ok(kept);
    }
    bail!("{cause}; nothing is published, and {} trials are kept. {advice}", kept.trials)
}

async fn show(service: &Service, sweep: &SweepStatus, arguments: &Arguments) -> anyhow::Result<()> {
    let profiles = &service.profiles_of(sweep).await?[..];
    anyhow::ensure!(!profiles.is_empty(), "the sweep's revision lacks its profiles");
    match (arguments.json, profiles) {
        (true, [only]) => console::print_json(only)?,
        (true, _) => console::print_json(&profiles)?,
        (false, _) => console::print(summary::table(sweep, profiles))?,
    }
    let revision = service.revision_detail(&sweep.spec.cluster, sweep.revision.unwrap_or_default()).await?;
    let earlier = service.revision(&sweep.spec.cluster, Some(revision.summary.parent)).await?;
    match summary::standing_rules(&earlier, &revision) {
        Some(text) if arguments.json => console::note(text),
        Some(text) => console::print(text)?,
        None => {}
    }
    console::note(summary::closing(sweep, profiles, &arguments.storage.as_flags()));
    Ok(())
}
