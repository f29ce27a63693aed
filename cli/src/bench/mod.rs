//! `ringtune bench`.

mod arguments;
mod gpus;
mod report;

use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, bail};
pub use arguments::Arguments;
use report::BenchReport;
use ringtune_agent::{
    BackendSetup, BenchRow, Error, Harness, JobInfo, PoolSetup, RankPool, Rendezvous, RowRequest,
    check_memory,
};
use ringtune_core::{Invalid, Profile, Shape, Size};
use ringtune_engine::{Communicator, Job, Options, UniqueId, read_profiles};

use crate::process::{self, STOP};

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let mut options = match &arguments.profile {
        None => Options::from_env()?,
        Some(path) => {
            let mut options = Options::from_env_without_profile()?;
            options.profiles = read_profiles(path)?;
            options
        }
    };
    options.transport = arguments.transport.unwrap_or(options.transport);
    options.timeout =
        arguments.timeout.map_or(options.timeout, |seconds| Duration::from_secs(seconds.into()));
    match arguments.ranks {
        Some(ranks) => run_here(&arguments, &options, ranks),
        None => run_as_rank(&arguments, &options),
    }
}

/// A signal ends this process in the usual way, and the ranks die with it.
fn run_here(arguments: &Arguments, options: &Options, ranks: u32) -> anyhow::Result<()> {
    let requests = checked_requests(arguments, ranks, ranks)?;
    check_profile_fits(arguments, options, Shape { backend: arguments.backend, nodes: 1, ranks })?;
    let subject = gpus::subject(arguments.backend, &options.profiles, &requests, 0, ranks, Some((1, ranks)))?;
    run_pool(arguments, options, &requests, Rendezvous::Local(UniqueId::local()?), 0..ranks, ranks, subject)
}

fn run_pool(
    arguments: &Arguments,
    options: &Options,
    requests: &[RowRequest],
    rendezvous: Rendezvous,
    local_ranks: Range<u32>,
    ranks: u32,
    subject: BackendSetup,
) -> anyhow::Result<()> {
    let prints = local_ranks.start == 0;
    let for_plugin = if let BackendSetup::Nccl(nccl) = &subject { Some(nccl.profiles.clone()) } else { None };
    let setup = PoolSetup {
        rendezvous,
        local_ranks,
        ranks,
        transport: options.transport,
        profiles: options.profiles.clone(),
        subject,
        peer_timeout: options.timeout,
        stall: options.timeout,
        trains: false,
    };
    let (mut pool, mut facts) = RankPool::start(&process::rank_command([])?, setup, &STOP)?;
    check_profile_fits(arguments, options, facts.shape)?;
    if let Some(profiles) = for_plugin {
        facts.profile = profiles.iter().find(|one| one.shape() == facts.shape).map(Profile::content_digest);
    }
    measure(arguments, facts, prints, requests, |request| pool.run_row(request))
}

fn run_as_rank(arguments: &Arguments, options: &Options) -> anyhow::Result<()> {
    // A wrong flag is the likelier mistake, so it is named before a missing variable.
    arguments.requests(1 << 31)?;
    let job = Job::from_env().context("without --ranks, bench is one rank of a job")?;
    let requests = checked_requests(arguments, job.ranks, 1)?;
    if arguments.backend.capabilities().uses_gpus {
        let subject =
            gpus::subject(arguments.backend, &options.profiles, &requests, gpus::own_gpu()?, 1, None)?;
        let rendezvous = Rendezvous::At { host: job.rendezvous_host(options)?, port: job.port, secret: None };
        return run_pool(
            arguments,
            options,
            &requests,
            rendezvous,
            job.rank..job.rank + 1,
            job.ranks,
            subject,
        );
    }
    let communicator = Communicator::join(&job, options)?;
    check_profile_fits(arguments, options, communicator.shape())?;
    let mut harness = Harness::new(communicator);
    measure(arguments, harness.facts(), job.rank == 0, &requests, |request| harness.run_row(request))
}

fn checked_requests(arguments: &Arguments, ranks: u32, local_ranks: u32) -> Result<Vec<RowRequest>, Invalid> {
    let requests = arguments.requests(ranks)?;
    if !arguments.backend.capabilities().uses_gpus {
        check_memory("--maxbytes", requests.last().map_or(Size(0), |request| request.bytes), local_ranks)?;
    }
    Ok(requests)
}

/// A single profile must fit, since the user means to measure it. From several, the engine takes what fits.
fn check_profile_fits(arguments: &Arguments, options: &Options, shape: Shape) -> Result<(), Invalid> {
    match &options.profiles[..] {
        [only] if arguments.profile.is_some() && only.shape() != shape => {
            Err(Invalid::new("--profile", format!("is for {}, but this job has {shape}", only.shape())))
        }
        _ => Ok(()),
    }
}

fn measure(
    arguments: &Arguments,
    facts: JobInfo,
    prints: bool,
    requests: &[RowRequest],
    mut run_row: impl FnMut(&RowRequest) -> Result<BenchRow, Error>,
) -> anyhow::Result<()> {
    let mut report = prints.then(|| BenchReport::start(arguments, facts)).transpose()?;
    let mut wrong = 0;
    for request in requests {
        let row = run_row(request)?;
        wrong += row.wrong();
        report.as_mut().map_or(Ok(()), |report| report.add(request.bytes.0, &row))?;
    }
    report.map_or(Ok(()), |report| report.finish(wrong))?;
    if wrong > 0 {
        bail!("{wrong} elements were wrong");
    }
    Ok(())
}
