//! What a pool and its rank processes say to each other: one JSON value per line.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use ringtune_api::{Outcome, Training, Trial};
use ringtune_core::{DataType, Profile, Shape, Transport};
use ringtune_engine::UniqueId;
use serde::{Deserialize, Serialize};

use crate::{CudaSetup, NcclSetup, Probe, Row, RowRequest};

/// The least that ranks wait for each other to start, which is slow when they outnumber the cores.
pub(crate) const START_TIME: Duration = Duration::from_secs(60);

/// Where the ranks of all nodes find each other.
#[derive(Clone, Serialize, Deserialize)]
pub enum Meeting {
    /// All ranks are on this node.
    Local(UniqueId),
    /// Rank 0 listens there.
    At {
        /// The name or address of node 0.
        host: String,
        /// A free port there.
        port: u16,
        /// What a rank must know to join. Without it, `RINGTUNE_SECRET`.
        secret: Option<String>,
    },
}

/// A backend, with what its ranks need. Those on GPUs use the host's engine only to keep in step.
#[derive(Clone, Serialize, Deserialize)]
pub enum Subject {
    /// The engine on host memory.
    Cpu,
    /// The engine on GPU memory.
    Cuda(CudaSetup),
    /// NCCL.
    Nccl(Box<NcclSetup>),
}

impl Subject {
    pub(crate) fn nccl(&self) -> Option<&NcclSetup> {
        if let Self::Nccl(setup) = self { Some(setup) } else { None }
    }
}

impl From<NcclSetup> for Subject {
    fn from(setup: NcclSetup) -> Self {
        Self::Nccl(Box::new(setup))
    }
}

/// How one node's ranks connect.
#[derive(Clone, Serialize, Deserialize)]
pub struct Setup {
    /// Where they meet.
    pub meeting: Meeting,
    /// This node's ranks.
    pub local_ranks: std::ops::Range<u32>,
    /// The number of ranks on all nodes.
    pub ranks: u32,
    /// The engine's transport.
    pub transport: Transport,
    /// The profiles that the engine chooses from.
    pub profiles: Vec<Profile>,
    /// What the ranks measure.
    pub subject: Subject,
    /// How long they wait for the other ranks to start, or to be given their next trial.
    pub patience: Duration,
    /// How long a call may go without progress.
    pub stall: Duration,
    /// Whether they replay a workload, and so leave their cores to the system as a job's ranks do.
    pub trains: bool,
}

/// What ranks find when they connect.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct JobFacts {
    /// The job's shape.
    pub shape: Shape,
    /// The engine's transport, if the engine is what is measured.
    pub transport: Option<Transport>,
    /// The digest of the profile in use.
    pub profile: Option<String>,
}

/// A process's first line of input.
#[derive(Serialize, Deserialize)]
pub(crate) enum Opening {
    Probe,
    Enlist(Box<Enlistment>),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Enlistment {
    pub(crate) setup: Setup,
    pub(crate) rank: u32,
    pub(crate) core: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    Trial(Trial, DataType),
    Steps(Trial, Training),
    /// One side of a trial that compares processes. Each sample waits for a `Turn`.
    Side(Trial, DataType),
    Turn,
    Row(RowRequest),
    /// A row that rank 0 stays out of.
    Desert(RowRequest),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    Probed(Probe),
    Connected(JobFacts),
    /// All ranks have their trial, and the candidate is about to run.
    Started,
    Waiting,
    /// What the rank has sent so far, by transport. Another reply follows.
    Sent(BTreeMap<String, u64>),
    /// For a `Side`, that side stands as both the candidate and the default.
    Outcome(Outcome),
    Row(Row),
    /// The rank exits after this.
    Failed(String),
}

pub(crate) fn write_line(output: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    output.write_all(&line)?;
    output.flush()
}

/// If the agent is gone, the rank's next read ends it.
pub(crate) fn reply(message: &Reply) {
    let mut output = io::stdout().lock();
    // A library may have left a line of its own unfinished.
    let _ = output.write_all(b"\n").and_then(|()| write_line(&mut output, message));
}
