//! The requests that a pool sends to its rank processes, and their replies.

use std::time::Duration;

use ringtune_api::{CallSpec, CollectiveTask, Outcome, SendOutcome, StepTask, Training};
use ringtune_core::{DataType, Profile, Transport};
use ringtune_engine::UniqueId;
use serde::{Deserialize, Serialize};

use crate::gpu_features::GpuFeature;
use crate::measure::SendRequest;
use crate::{BenchRow, CudaSetup, JobInfo, NcclSetup, Probe, RowRequest};

/// Ranks wait at least this long for each other to start. Starting is slow when they outnumber the cores.
pub(crate) const START_TIME: Duration = Duration::from_secs(60);

/// Where the ranks of all nodes find each other.
#[derive(Clone, Serialize, Deserialize)]
pub enum Rendezvous {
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

/// The backend to measure, with its settings. GPU ranks use the host's engine only to synchronise.
#[derive(Clone, Serialize, Deserialize)]
pub enum BackendSetup {
    /// The engine on host memory.
    Cpu,
    /// The engine on GPU memory.
    Cuda(CudaSetup),
    /// NCCL.
    Nccl(Box<NcclSetup>),
}

impl BackendSetup {
    pub(crate) fn nccl(&self) -> Option<&NcclSetup> {
        if let Self::Nccl(setup) = self { Some(setup) } else { None }
    }
}

impl From<NcclSetup> for BackendSetup {
    fn from(setup: NcclSetup) -> Self {
        Self::Nccl(Box::new(setup))
    }
}

/// All that a [`RankPool`](crate::RankPool) needs to start one node's ranks and connect them to the other nodes'.
#[derive(Clone, Serialize, Deserialize)]
pub struct PoolSetup {
    /// Where they meet.
    pub rendezvous: Rendezvous,
    /// This node's ranks.
    pub local_ranks: std::ops::Range<u32>,
    /// The number of ranks on all nodes.
    pub ranks: u32,
    /// The engine's transport.
    pub transport: Transport,
    /// The profiles that the engine chooses from.
    pub profiles: Vec<Profile>,
    /// What the ranks measure.
    pub subject: BackendSetup,
    /// How long they wait for the other ranks to start, or to be given their next trial.
    pub peer_timeout: Duration,
    /// How long a call may go without progress.
    pub stall: Duration,
    /// Whether they replay a workload or check a fabric. Like a job's ranks, they are then not bound to cores.
    pub trains: bool,
}

/// A process's first line of input.
#[derive(Serialize, Deserialize)]
pub(crate) enum Startup {
    Probe,
    Rank(Box<RankConfig>),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RankConfig {
    pub(crate) setup: PoolSetup,
    pub(crate) rank: u32,
    pub(crate) core: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum RankRequest {
    LinkProbe {
        round: u32,
    },
    Survey(CallSpec, DataType),
    Collective(CollectiveTask, DataType),
    /// The trial's number makes its data differ from other trials'.
    Steps {
        number: u32,
        task: StepTask,
        training: Training,
    },
    /// One side of a task that compares processes. Each sample waits for a `Turn`.
    Side(CollectiveTask, DataType),
    /// One direction of a check. Its timing waits for a `Turn`.
    Send(SendRequest),
    /// Does nothing but wait until all ranks have it.
    Part,
    Turn,
    Row(RowRequest),
    /// A row that rank 0 skips, so that the other ranks hang.
    InjectHang(RowRequest),
    /// Checks one feature of the `Cuda` backend, on a communicator of its own.
    GpuFeature(GpuFeature),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum RankReply {
    Probed(Probe),
    Connected(JobInfo),
    /// The rank is ready for its next `Turn`.
    Waiting,
    /// For a `Side`, that side stands as both the candidate and the default.
    Outcome(Outcome),
    Row(BenchRow),
    Sending(SendOutcome),
}
