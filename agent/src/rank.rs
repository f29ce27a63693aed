//! The main loop of a rank process.

use std::io::{self, BufRead};
use std::time::Duration;

use ringtune_engine::{Communicator, Job, NumaBinding, Options};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Signal, set_parent_process_death_signal};
use rustix::thread::{CpuSet, sched_setaffinity};
use serde::de::DeserializeOwned;

use crate::cuda::CudaExecutor;
use crate::nccl::NcclExecutor;
use crate::orders::{Enlistment, Meeting, Opening, Order, Reply, START_TIME, reply};
use crate::processes::out_of_turn;
use crate::{Error, Probe, Subject, Workbench};

/// The rank whose GPU call hangs should be the one to say so, not one that waits for it on the host.
const EXPLAINING_TIME: Duration = Duration::from_secs(6);

/// Takes orders from a [`RankPool`](crate::RankPool) on standard input, until that closes.
/// A failure is the pool's to report, so this only says whether there was one.
pub fn serve_rank() -> bool {
    // Even a frozen rank must not outlive an agent that was killed.
    let _ = set_parent_process_death_signal(Some(Signal::KILL));
    // One that was killed before this sends no signal, and its first order would keep the rank waiting for peers.
    if has_input_closed() {
        return false;
    }
    let mut workbench = None;
    // The workbench outlives the reply, so that the cause is heard before the peers' complaints.
    obey(&mut workbench).map_err(|error| reply(&Reply::Failed(error.to_string()))).is_ok()
}

fn has_input_closed() -> bool {
    let input = io::stdin();
    let mut watched = [PollFd::new(&input, PollFlags::empty())];
    poll(&mut watched, Some(&Timespec::default())).is_ok() && watched[0].revents().contains(PollFlags::HUP)
}

fn obey(workbench: &mut Option<Workbench>) -> Result<(), Error> {
    let enlistment = match read()? {
        Some(Opening::Enlist(enlistment)) => enlistment,
        Some(Opening::Probe) => {
            reply(&Reply::Probed(Probe::here()));
            return Ok(());
        }
        None => return Ok(()),
    };
    let Enlistment { setup, rank, .. } = &*enlistment;
    let (mut control, options) = connect(&enlistment)?;
    let place = rank - setup.local_ranks.start;
    let (connected, stall) = match &setup.subject {
        Subject::Cpu => (Workbench::new(control), setup.stall),
        Subject::Cuda(cuda) => {
            let executor = CudaExecutor::connect(&mut control, cuda, place, options, setup.stall)?;
            (Workbench::with(control, Box::new(executor)), setup.stall.saturating_add(EXPLAINING_TIME))
        }
        Subject::Nccl(nccl) => {
            let executor = NcclExecutor::connect(&mut control, nccl, place, setup.stall)?;
            (Workbench::with(control, Box::new(executor)), setup.stall.saturating_add(EXPLAINING_TIME))
        }
    };
    let workbench = workbench.insert(connected);
    reply(&Reply::Connected(workbench.facts()));
    // Waits for the other ranks to be given their order too.
    let line_up = |control: &mut Communicator| {
        control.set_timeout(setup.patience)?;
        control.barrier()?;
        control.set_timeout(stall)?;
        reply(&Reply::Started);
        Ok(())
    };
    let await_turn = |control: &mut Communicator| {
        reply(&Reply::Waiting);
        match read()? {
            Some(Order::Turn) => line_up(control),
            _ => Err(out_of_turn()),
        }
    };
    while let Some(order) = read()? {
        line_up(workbench.control())?;
        let answer = match order {
            Order::Desert(_) if *rank == 0 => continue,
            Order::Row(request) | Order::Desert(request) => Reply::Row(workbench.run_row(&request)?),
            Order::Trial(trial, datatype) => Reply::Outcome(workbench.run_trial(&trial, datatype)?),
            Order::Steps(trial, training) => Reply::Outcome(workbench.run_steps(&trial, &training)?),
            Order::Side(trial, datatype) => Reply::Outcome(workbench.run_side(&trial, datatype, await_turn)?),
            Order::Turn => return Err(out_of_turn()),
        };
        reply(&Reply::Sent(
            ringtune_engine::sent_bytes().map(|(name, bytes)| (name.into(), bytes)).collect(),
        ));
        reply(&answer);
    }
    Ok(())
}

fn connect(Enlistment { setup, rank, core }: &Enlistment) -> Result<(Communicator, Options), Error> {
    if let Some(core) = *core {
        let mut cores = CpuSet::new();
        cores.set(core);
        if let Err(error) = sched_setaffinity(None, &cores) {
            tracing::warn!("rank {rank} cannot bind to core {core}: {error}");
        }
    }
    // The baseline is the engine's default, whatever RINGTUNE_PROFILE says on this node.
    let mut options = Options::from_env_without_profile()?;
    options.timeout = setup.patience.max(START_TIME);
    options.transport = setup.transport;
    if matches!(options.numa, Some(NumaBinding::Current | NumaBinding::Spread { .. })) {
        let (local_rank, local_ranks) = (rank - setup.local_ranks.start, setup.local_ranks.len() as u32);
        options.numa = Some(NumaBinding::Spread { local_rank, local_ranks });
    }
    options.profiles.clone_from(&setup.profiles);
    let control = match setup.meeting.clone() {
        Meeting::Local(id) => Communicator::connect(&id, *rank, setup.ranks, &options)?,
        Meeting::At { host, port, secret } => {
            options.secret = secret.or(options.secret);
            Communicator::join(&Job::new(*rank, setup.ranks, host, port), &options)?
        }
    };
    Ok((control, options))
}

fn read<T: DeserializeOwned>() -> Result<Option<T>, Error> {
    let line = io::stdin().lock().lines().next();
    let order = line.map(|line| Ok::<T, io::Error>(serde_json::from_str(&line?)?)).transpose();
    order.map_err(|error| Error::Rank(format!("cannot read an order from the agent: {error}")))
}
