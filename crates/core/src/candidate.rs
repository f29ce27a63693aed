//! How a call can run: backends, algorithms and their settings.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::invalid::check_range;
use crate::words::list;
use crate::{Collective, Invalid, Size, Switches};

/// The most channels that the engine splits a collective over on the host.
pub const MAX_CHANNELS: u32 = 16;

words! {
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

impl Backend {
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
        match self {
            Self::Cpu => MAX_CHANNELS,
            Self::Cuda | Self::Nccl => 64,
        }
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
        if self == Self::Nccl {
            return Err(Invalid::new(field, "does not apply to Nccl, whose chunks follow NCCL_BUFFSIZE"));
        }
        check_range(field, chunk, Size(8)..=Size(1 << 30))
    }
}

words! {
    /// The path that the engine's data takes.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum Transport as "transport" {
        /// Shared memory within a host and TCP between hosts.
        #[default]
        Auto,
        /// Shared memory only.
        Shm | "SharedMemory",
        /// TCP only.
        Tcp,
    }
}

impl Transport {
    /// What this choice comes to for `ranks` ranks on `hosts` hosts: `Shm` or `Tcp` if every pair
    /// uses that, and `Auto` for a mix.
    #[doc(hidden)]
    pub fn in_use(self, hosts: u32, ranks: u32) -> Self {
        match self {
            Self::Auto if hosts == 1 => Self::Shm,
            Self::Auto if hosts == ranks => Self::Tcp,
            chosen => chosen,
        }
    }
}

words! {
    /// How messages are framed.
    #[non_exhaustive]
    pub enum Protocol as "protocol" {
        /// A header, then the data. The only protocol of the `Cpu` backend.
        Simple,
        /// Low latency: a flag in every 8 bytes.
        LL,
        /// A flag in every 128 bytes. It is safe only on hardware where NCCL offers it.
        LL128,
    }
}

words! {
    /// A way to carry out a collective. [`Backend::algorithms`] says which fit which.
    #[non_exhaustive]
    pub enum Algorithm as "algorithm" {
        /// Shares travel around a ring.
        Ring,
        /// Data moves up or down a binary tree.
        Tree,
        /// Two trees with complementary leaves carry half of the data each.
        DoubleBinaryTree | "DoubleTree",
        /// Partners at doubling distances exchange all that they hold.
        RecursiveDoubling,
        /// Partners at halving distances exchange half of what they hold.
        RecursiveHalving,
        /// Recursive halving, then recursive doubling.
        HalvingDoubling | "RecursiveHalvingDoubling",
        /// One root reduces everything and sends it back: a parameter server.
        ReduceBroadcast,
        /// Every rank sends its whole buffer to every other.
        OneShot | "DirectOneShot",
        /// A direct ReduceScatter, then a direct AllGather.
        TwoShot | "DirectTwoShot",
        /// Data goes straight from each source to each destination.
        Direct,
        /// Data is pipelined along a line of ranks.
        Chain,
        /// Within each host or rack, then across them, then within again.
        Hierarchical,
        /// NCCL: the network's switches reduce, and each GPU of a node feeds them.
        CollNetDirect,
        /// NCCL: the network's switches reduce, fed by a chain of each node's GPUs.
        CollNetChain,
        /// NCCL: the NVLink switches reduce.
        NVLS,
        /// NCCL: the NVLink switches reduce in each node, and a tree joins the nodes.
        NVLSTree,
        /// NCCL: parallel aggregated trees.
        PAT,
    }
}

impl Algorithm {
    /// Whether a channel count can be asked of it on `nodes` nodes. NCCL does not clamp the count to
    /// what exists where the network's switches reduce, as they do for NVLS between nodes.
    #[doc(hidden)]
    pub const fn takes_channels(self, nodes: u32) -> bool {
        !matches!((self, nodes), (Self::CollNetDirect | Self::CollNetChain, _) | (Self::NVLS, 2..))
    }

    /// The engine's algorithms for `collective`.
    #[doc(hidden)]
    pub const fn for_collective(collective: Collective) -> &'static [Self] {
        use Algorithm::*;
        match collective {
            Collective::AllReduce => &[
                Ring,
                Tree,
                DoubleBinaryTree,
                RecursiveDoubling,
                HalvingDoubling,
                ReduceBroadcast,
                OneShot,
                TwoShot,
                Hierarchical,
            ],
            Collective::ReduceScatter => &[Ring, RecursiveHalving, Direct, Hierarchical],
            Collective::AllGather => &[Ring, RecursiveDoubling, Direct, Hierarchical],
            Collective::Broadcast => &[Chain, Tree, Direct, Hierarchical],
            Collective::Reduce => &[Chain, Tree, Direct],
            Collective::Barrier => &[RecursiveDoubling, Tree, Direct],
            Collective::AllToAll | Collective::SendRecv => &[Direct],
        }
    }
}

/// One setting to try or to apply. What it leaves out stays at the algorithm's default.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Candidate {
    /// The algorithm.
    pub algorithm: Algorithm,
    /// The protocol.
    pub protocol: Option<Protocol>,
    /// The most channels to use. A small buffer uses fewer.
    pub channels: Option<u32>,
    /// The largest message to send. The engine sends smaller ones where its queues require it.
    pub chunk_bytes: Option<Size>,
    /// Whatever else the backend offers.
    #[serde(default, skip_serializing_if = "Switches::is_empty")]
    pub settings: Switches,
}

impl Candidate {
    /// `algorithm` with its default protocol, channels and chunk size.
    pub const fn new(algorithm: Algorithm) -> Self {
        Self { algorithm, protocol: None, channels: None, chunk_bytes: None, settings: Switches::NONE }
    }

    /// Checks that `backend` can run `collective` this way.
    pub fn check(&self, backend: Backend, collective: Collective) -> Result<(), Invalid> {
        let (algorithm, algorithms) = (self.algorithm, backend.algorithms(collective));
        if !algorithms.contains(&algorithm) {
            backend.check_collective("collective", collective)?;
            let choices = list(algorithms);
            let problem = format!("{collective} has no {algorithm} algorithm; choose from {choices}");
            return Err(Invalid::new("algorithm", problem));
        }
        let protocols = backend.protocols(algorithm);
        if let Some(protocol) = self.protocol.filter(|protocol| !protocols.contains(protocol)) {
            let choices = list(protocols);
            let problem =
                format!("{backend}'s {algorithm} has no {protocol} protocol; choose from {choices}");
            return Err(Invalid::new("protocol", problem));
        }
        if self.channels.is_some() && !algorithm.takes_channels(1) {
            return Err(Invalid::new("channels", format!("cannot be set for {algorithm}; leave it out")));
        }
        self.settings.check(backend)?;
        self.channels.map_or(Ok(()), |channels| backend.check_channels("channels", channels))?;
        self.chunk_bytes.map_or(Ok(()), |chunk| backend.check_chunk("chunkBytes", chunk))
    }
}

impl fmt::Display for Candidate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = self.algorithm.to_string();
        // Only the engine has chunks, and its usual protocol goes without saying.
        let is_usual = |protocol: &Protocol| *protocol == Protocol::Simple && self.chunk_bytes.is_some();
        if let Some(protocol) = self.protocol.filter(|protocol| !is_usual(protocol)) {
            text += &format!("/{protocol}");
        }
        if let Some(channels) = self.channels {
            text += &format!(", {channels} channel{}", if channels == 1 { "" } else { "s" });
        }
        if let Some(chunk) = self.chunk_bytes {
            text += &format!(", chunks of {chunk}{}", if chunk.0 % 1024 == 0 { "" } else { " bytes" });
        }
        formatter.pad(&format!("{text}{}", self.settings))
    }
}

/// What really ran, which can be less than a [`Candidate`] allows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Setting {
    /// The algorithm.
    pub algorithm: Algorithm,
    /// The protocol.
    pub protocol: Protocol,
    /// The channels that carried data, or 0 where NCCL does not tell.
    pub channels: u32,
    /// The largest message. NCCL does not tell its own.
    pub chunk_bytes: Option<Size>,
    /// The requested switches that changed what ran.
    #[serde(default, skip_serializing_if = "Switches::is_empty")]
    pub settings: Switches,
}

impl Setting {
    /// Whether this is what `candidate` asked for. NCCL can overrule a request.
    #[doc(hidden)]
    pub fn honours(&self, candidate: Candidate) -> bool {
        self.algorithm == candidate.algorithm
            && candidate.protocol.is_none_or(|protocol| protocol == self.protocol)
            && candidate.channels.is_none_or(|most| self.channels <= most)
            && self.settings.node_order == candidate.settings.node_order
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { algorithm, protocol, channels, chunk_bytes, settings } = *self;
        Candidate {
            algorithm,
            protocol: Some(protocol),
            channels: Some(channels).filter(|count| *count > 0),
            chunk_bytes,
            settings,
        }
        .fmt(formatter)
    }
}
