//! The main loop of a rank process.

use std::io::{self, BufRead};

use ringtune_engine::{Communicator, Job, Options};
use rustix::process::{Signal, set_parent_process_death_signal};
use rustix::thread::{CpuSet, sched_setaffinity};
use serde::de::DeserializeOwned;

use crate::orders::{Enlistment, Meeting, Order, Reply, START_TIME, write_line};
use crate::{Error, Workbench};

/// Takes orders from a [`RankPool`](crate::RankPool) on standard input, until that closes.
/// A failure is the pool's to report, so this only says whether there was one.
pub fn serve_rank() -> bool {
    // Even a frozen rank must not outlive an agent that was killed.
    let _ = set_parent_process_death_signal(Some(Signal::KILL));
    let mut workbench = None;
    // The workbench outlives the reply, so that the cause is heard before the peers' complaints.
    obey(&mut workbench).map_err(|error| reply(&Reply::Failed(error.to_string()))).is_ok()
}

fn obey(workbench: &mut Option<Workbench>) -> Result<(), Error> {
    let Some(enlistment) = read::<Enlistment>()? else {
        return Ok(());
    };
    let workbench = workbench.insert(Workbench::new(connect(&enlistment)?));
    reply(&Reply::Connected(workbench.facts()));
    while let Some(order) = read()? {
        workbench.line_up(enlistment.setup.patience, enlistment.setup.stall)?;
        reply(&match order {
            Order::Row(request) => Reply::Row(workbench.run_row(&request)?),
            Order::Trial(trial, datatype) => {
                reply(&Reply::Started);
                Reply::Outcome(workbench.run_trial(&trial, datatype)?)
            }
        });
    }
    Ok(())
}

fn connect(Enlistment { setup, rank, core }: &Enlistment) -> Result<Communicator, Error> {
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
    options.profiles.clone_from(&setup.profiles);
    Ok(match setup.meeting.clone() {
        Meeting::Local(id) => Communicator::connect(&id, *rank, setup.ranks, &options)?,
        Meeting::At { host, port, secret } => {
            options.secret = Some(secret);
            Communicator::join(&Job { rank: *rank, ranks: setup.ranks, host, port }, &options)?
        }
    })
}

fn read<T: DeserializeOwned>() -> Result<Option<T>, Error> {
    let line = io::stdin().lock().lines().next();
    let order = line.map(|line| Ok::<T, io::Error>(serde_json::from_str(&line?)?)).transpose();
    order.map_err(|error| Error::Rank(format!("cannot read an order from the agent: {error}")))
}

/// If the agent is gone, the next read ends the loop.
fn reply(message: &Reply) {
    let _ = write_line(&mut io::stdout(), message);
}
