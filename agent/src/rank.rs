//! The main loop of a rank process.

use std::io::{self, BufRead};
use std::time::Duration;

use ringtune_engine::{Communicator, Job, NumaBinding, Options};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Signal, set_parent_process_death_signal};
use rustix::thread::{CpuSet, sched_setaffinity};
use serde::de::DeserializeOwned;

use crate::cuda::CudaExecutor;
use crate::events::{HEARTBEAT_INTERVAL, RankEvent, emit};
use crate::nccl::NcclExecutor;
use crate::processes::unexpected_reply;
use crate::protocol::{RankConfig, RankReply, RankRequest, Rendezvous, START_TIME, Startup};
use crate::{BackendSetup, Error, Harness, Probe};

/// Added to the timeout on the host, so that a rank whose GPU call hangs reports that before its peers time out.
const EXPLAINING_TIME: Duration = Duration::from_secs(6);

/// Serves requests from a [`RankPool`](crate::RankPool) on standard input, until that closes.
/// Returns whether all went well. The pool reports any failure.
pub fn serve_rank() -> bool {
    // Even a frozen rank must not outlive an agent that was killed.
    let _ = set_parent_process_death_signal(Some(Signal::KILL));
    // If the agent died before the line above, no signal will come.
    if has_input_closed() {
        return false;
    }
    let mut harness = None;
    // Dropping the harness makes the peers fail too, so the cause is reported first.
    serve_requests(&mut harness).map_err(|error| emit(RankEvent::Failed(error.to_string()))).is_ok()
}

fn has_input_closed() -> bool {
    let input = io::stdin();
    let mut watched = [PollFd::new(&input, PollFlags::empty())];
    poll(&mut watched, Some(&Timespec::default())).is_ok() && watched[0].revents().contains(PollFlags::HUP)
}

fn start_heartbeat() -> Result<(), Error> {
    emit(RankEvent::Heartbeat);
    let beat = || loop {
        std::thread::sleep(HEARTBEAT_INTERVAL);
        emit(RankEvent::Heartbeat);
    };
    let started = std::thread::Builder::new().name("heartbeat".into()).spawn::<_, ()>(beat);
    started.map(drop).map_err(|error| Error::Rank(format!("cannot start a thread: {error}")))
}

fn serve_requests(harness: &mut Option<Harness>) -> Result<(), Error> {
    let config = match read()? {
        Some(Startup::Rank(config)) => config,
        Some(Startup::Probe) => {
            emit(RankReply::Probed(Probe::here()));
            return Ok(());
        }
        None => return Ok(()),
    };
    let RankConfig { setup, rank, .. } = &*config;
    start_heartbeat()?;
    let (mut control, options) = connect(&config)?;
    let local_rank = rank - setup.local_ranks.start;
    let (connected, stall) = match &setup.subject {
        BackendSetup::Cpu => (Harness::new(control), setup.stall),
        BackendSetup::Cuda(cuda) => {
            let executor =
                CudaExecutor::new(cuda.connect(&mut control, local_rank, options.clone(), setup.stall)?)?;
            (Harness::with(control, Box::new(executor)), setup.stall.saturating_add(EXPLAINING_TIME))
        }
        BackendSetup::Nccl(nccl) => {
            let executor = NcclExecutor::connect(&mut control, nccl, local_rank, setup.stall)?;
            (Harness::with(control, Box::new(executor)), setup.stall.saturating_add(EXPLAINING_TIME))
        }
    };
    let harness = harness.insert(connected);
    emit(RankReply::Connected(harness.facts()));
    // Waits for the other ranks to get the request too.
    let line_up = |control: &mut Communicator| {
        control.set_timeout(setup.peer_timeout)?;
        control.barrier()?;
        control.set_timeout(stall)?;
        emit(RankEvent::Started);
        Ok(())
    };
    let await_turn = |control: &mut Communicator| {
        emit(RankReply::Waiting);
        match read()? {
            Some(RankRequest::Turn) => line_up(control),
            _ => Err(unexpected_reply()),
        }
    };
    while let Some(request) = read()? {
        line_up(harness.control())?;
        let answer = match request {
            RankRequest::InjectHang(_) if *rank == 0 => continue,
            RankRequest::Row(request) | RankRequest::InjectHang(request) => {
                RankReply::Row(harness.run_row(&request)?)
            }
            RankRequest::LinkProbe { round } => RankReply::Outcome(harness.probe_links(round)?),
            RankRequest::Survey(call, datatype) => RankReply::Outcome(harness.survey(call, datatype)?),
            RankRequest::Collective(task, datatype) => {
                RankReply::Outcome(harness.run_collective(&task, datatype)?)
            }
            RankRequest::Steps { number, task, training } => {
                RankReply::Outcome(harness.run_steps(number, &task, &training)?)
            }
            RankRequest::Side(task, datatype) => {
                RankReply::Outcome(harness.run_side(&task, datatype, await_turn)?)
            }
            RankRequest::Send(request) => RankReply::Sending(harness.run_sending(request, await_turn)?),
            RankRequest::GpuFeature(feature) => {
                let BackendSetup::Cuda(cuda) = &setup.subject else { return Err(unexpected_reply()) };
                let (gpu, communicator) =
                    cuda.connect(harness.control(), local_rank, options.clone(), setup.stall)?;
                feature.check(communicator, gpu).map(|()| RankReply::Waiting)?
            }
            RankRequest::Part => RankReply::Waiting,
            RankRequest::Turn => return Err(unexpected_reply()),
        };
        emit(RankEvent::Sent(
            ringtune_engine::sent_bytes().map(|(name, bytes)| (name.into(), bytes)).collect(),
        ));
        if let fallbacks @ [_, ..] = &ringtune_engine::tcp_fallbacks()[..] {
            emit(RankEvent::Fallbacks(fallbacks.into()));
        }
        emit(answer);
    }
    Ok(())
}

fn connect(RankConfig { setup, rank, core }: &RankConfig) -> Result<(Communicator, Options), Error> {
    if let Some(core) = *core {
        let mut cores = CpuSet::new();
        cores.set(core);
        if let Err(error) = sched_setaffinity(None, &cores) {
            tracing::warn!("rank {rank} cannot bind to core {core}: {error}");
        }
    }
    // The baseline is the engine's default, whatever RINGTUNE_PROFILE says on this node.
    let mut options = Options::from_env_without_profile()?;
    options.timeout = setup.peer_timeout.max(START_TIME);
    options.transport = setup.transport;
    // Beside NCCL the engine only keeps ranks in step, and must not depend on the adapters that are being measured.
    options.rdma.is_disabled |= setup.subject.nccl().is_some();
    if matches!(options.numa, Some(NumaBinding::Current | NumaBinding::Spread { .. })) {
        let (local_rank, local_ranks) = (rank - setup.local_ranks.start, setup.local_ranks.len() as u32);
        options.numa = Some(NumaBinding::Spread { local_rank, local_ranks });
    }
    options.profiles.clone_from(&setup.profiles);
    let control = match setup.rendezvous.clone() {
        Rendezvous::Local(id) => Communicator::connect(&id, *rank, setup.ranks, &options)?,
        Rendezvous::At { host, port, secret } => {
            options.secret = secret.or(options.secret);
            Communicator::join(&Job::new(*rank, setup.ranks, host, port), &options)?
        }
    };
    Ok((control, options))
}

fn read<T: DeserializeOwned>() -> Result<Option<T>, Error> {
    let line = io::stdin().lock().lines().next();
    let request = line.map(|line| Ok::<T, io::Error>(serde_json::from_str(&line?)?)).transpose();
    request.map_err(|error| Error::Rank(format!("cannot read a request from the agent: {error}")))
}
