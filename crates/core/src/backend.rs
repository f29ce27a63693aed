//! The backends, and what each of them can do.

use crate::invalid::check_range;
use crate::words::list;
use crate::{Algorithm, Collective, DataType, Invalid, Protocol, Size};

/// The most channels that the engine splits a collective over on the host.
pub const MAX_CHANNELS: u32 = 16;

named_enum! {
    /// What is measured. A result holds only for the backend that it was measured on.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum Backend as "backend" {
        /// ringtune's engine on host memory.
        #[default]
        Cpu,
        /// ringtune's engine on GPU memory.
        Cuda,
        /// NVIDIA's NCCL.
        Nccl,
    }
}

/// What one [`Backend`] needs and offers.
///
/// Code that treats backends differently asks [`Backend::capabilities`] for the property that it depends on, and does not
/// compare backends. A new backend then needs one new value here, and an executor in the agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Capabilities {
    /// Each rank needs a GPU, and buffers lie in its memory. What the GPU offers is known only from a survey.
    pub uses_gpus: bool,
    /// It runs ringtune's own schedules, which can be priced and drawn, and whose chunk size can be set.
    pub runs_schedules: bool,
    /// Its data takes the engine's transports. A user can choose among them, and a sweep can probe their links.
    pub uses_transports: bool,
    /// Profiles reach it through NCCL's tuner plugin, and can be exported in NCCL's formats.
    pub uses_plugin: bool,
    /// It reads tunable variables once in each process.
    pub reads_variables: bool,
    /// A sweep can tune a job's parallel groups in place of the whole job.
    pub tunes_groups: bool,
    /// Ranks can follow a profile's `nodeOrder`.
    pub orders_nodes: bool,
    /// A rule can choose whether stores bypass the cache.
    pub streams_stores: bool,
    /// Its average is the sum divided once, so the result does not depend on the order of ranks.
    pub has_exact_average: bool,
    /// The most channels that it splits a collective over.
    pub max_channels: u32,
    /// The most sets of ranks that a sweep keeps alive at once, each with its own buffers.
    pub max_rank_sets: u32,
    /// How long a trial with small buffers may make no progress, unless the user sets a timeout.
    pub default_stall_seconds: u64,
    /// The element type of a sweep that names none.
    pub default_datatype: DataType,
}

const CPU: Capabilities = Capabilities {
    uses_gpus: false,
    runs_schedules: true,
    uses_transports: true,
    uses_plugin: false,
    reads_variables: false,
    tunes_groups: false,
    orders_nodes: true,
    streams_stores: true,
    has_exact_average: true,
    max_channels: MAX_CHANNELS,
    max_rank_sets: 1,
    default_stall_seconds: 10,
    default_datatype: DataType::F32,
};

const CUDA: Capabilities = Capabilities {
    uses_gpus: true,
    streams_stores: false,
    max_channels: 64,
    default_datatype: DataType::Bf16,
    ..CPU
};

const NCCL: Capabilities = Capabilities {
    uses_gpus: true,
    runs_schedules: false,
    uses_transports: false,
    uses_plugin: true,
    reads_variables: true,
    tunes_groups: true,
    orders_nodes: false,
    streams_stores: false,
    has_exact_average: false,
    max_channels: 64,
    max_rank_sets: 2,
    default_stall_seconds: 30,
    default_datatype: DataType::Bf16,
};

impl Backend {
    /// What it needs and offers.
    pub const fn capabilities(self) -> &'static Capabilities {
        match self {
            Self::Cpu => &CPU,
            Self::Cuda => &CUDA,
            Self::Nccl => &NCCL,
        }
    }

    /// Its algorithms for `collective`. NCCL has none for a collective that it does not let a tuner choose for.
    pub const fn algorithms(self, collective: Collective) -> &'static [Algorithm] {
        use Algorithm::*;
        match (self, collective) {
            (Self::Cpu | Self::Cuda, _) => Algorithm::for_collective(collective),
            (_, Collective::AllReduce) => &[Ring, Tree, CollNetDirect, CollNetChain, NVLS, NVLSTree],
            (_, Collective::AllGather | Collective::ReduceScatter) => &[Ring, CollNetDirect, NVLS, PAT],
            (_, Collective::Broadcast | Collective::Reduce) => &[Ring],
            (_, Collective::AllToAll | Collective::Barrier | Collective::SendRecv) => &[],
        }
    }

    /// Its protocols for `algorithm`.
    pub const fn protocols(self, algorithm: Algorithm) -> &'static [Protocol] {
        match (self, algorithm) {
            (Self::Nccl, Algorithm::Ring | Algorithm::Tree) => Protocol::ALL,
            (Self::Cuda, _) => &[Protocol::Simple, Protocol::LL],
            _ => &[Protocol::Simple],
        }
    }

    /// The most channels that it splits a collective over.
    pub const fn max_channels(self) -> u32 {
        self.capabilities().max_channels
    }

    /// Refuses a collective that it has no algorithms for.
    #[doc(hidden)]
    pub fn check_collective(self, field: &str, collective: Collective) -> Result<(), Invalid> {
        let has_choices = |collective: &Collective| !self.algorithms(*collective).is_empty();
        if has_choices(&collective) {
            return Ok(());
        }
        let choices: Vec<_> = Collective::ALL.iter().copied().filter(has_choices).collect();
        let problem = format!("{self} offers no choice for {collective}; choose from {}", list(&choices));
        Err(Invalid::new(field, problem))
    }

    #[doc(hidden)]
    pub fn check_channels(self, field: &str, channels: u32) -> Result<(), Invalid> {
        check_range(field, channels, 1..=self.max_channels())
    }

    #[doc(hidden)]
    pub fn check_chunk(self, field: &str, chunk: Size) -> Result<(), Invalid> {
        if !self.capabilities().runs_schedules {
            return Err(Invalid::new(field, "does not apply to Nccl, whose chunks follow NCCL_BUFFSIZE"));
        }
        check_range(field, chunk, Size(8)..=Size(1 << 30))
    }
}
