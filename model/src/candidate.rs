//! How a call can run: backends, algorithms and their settings.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::invalid::check_range;
use crate::words::list;
use crate::{Collective, Invalid, Size};

/// The most channels that the engine splits a collective over.
pub const MAX_CHANNELS: u32 = 16;

words! {
    /// What is measured. A result holds only for the backend that it was measured on.
    #[derive(Default)]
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
    /// Refuses a backend that this version cannot run.
    pub fn check_runnable(self, field: &str) -> Result<(), Invalid> {
        match self {
            Self::Cpu => Ok(()),
            _ => Err(Invalid::new(field, format!("this version cannot run {self}; choose from Cpu"))),
        }
    }
}

words! {
    /// The path that the engine's data takes.
    #[derive(Default)]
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
    pub enum Protocol as "protocol" {
        /// A header, then the data. The only protocol of the `Cpu` backend.
        Simple,
    }
}

words! {
    /// A way to carry out a collective. [`Algorithm::for_collective`] says which fit which.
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
    }
}

impl Algorithm {
    /// The engine's algorithms for `collective`.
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
            ],
            Collective::ReduceScatter => &[Ring, RecursiveHalving, Direct],
            Collective::AllGather => &[Ring, RecursiveDoubling, Direct],
            Collective::Broadcast | Collective::Reduce => &[Chain, Tree, Direct],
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
    /// The most channels to use. A small buffer uses fewer.
    pub channels: Option<u32>,
    /// The largest message to send. The engine sends smaller ones where its queues require it.
    pub chunk_bytes: Option<Size>,
}

impl Candidate {
    /// `algorithm` with its default channels and chunk size.
    pub const fn new(algorithm: Algorithm) -> Self {
        Self { algorithm, channels: None, chunk_bytes: None }
    }

    /// Checks that the engine can run `collective` this way.
    pub fn check(&self, collective: Collective) -> Result<(), Invalid> {
        let algorithms = Algorithm::for_collective(collective);
        if !algorithms.contains(&self.algorithm) {
            let (algorithm, choices) = (self.algorithm, list(algorithms));
            let problem = format!("{collective} has no {algorithm} algorithm; choose from {choices}");
            return Err(Invalid::new("algorithm", problem));
        }
        self.channels.map_or(Ok(()), |channels| check_channels("channels", channels))?;
        self.chunk_bytes.map_or(Ok(()), |chunk| check_chunk("chunkBytes", chunk))
    }
}

pub(crate) fn check_channels(field: &str, channels: u32) -> Result<(), Invalid> {
    check_range(field, channels, 1..=MAX_CHANNELS)
}

pub(crate) fn check_chunk(field: &str, chunk: Size) -> Result<(), Invalid> {
    check_range(field, chunk, Size(8)..=Size(1 << 30))
}

impl fmt::Display for Candidate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = self.algorithm.to_string();
        if let Some(channels) = self.channels {
            text += &format!(", {channels} channel{}", if channels == 1 { "" } else { "s" });
        }
        if let Some(chunk) = self.chunk_bytes {
            text += &format!(", chunks of {chunk}{}", if chunk.0 % 1024 == 0 { "" } else { " bytes" });
        }
        formatter.pad(&text)
    }
}

/// What really ran, which can be less than a [`Candidate`] allows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Setting {
    /// The algorithm.
    pub algorithm: Algorithm,
    /// The channels that carried data.
    pub channels: u32,
    /// The largest message.
    pub chunk_bytes: Size,
}

impl fmt::Display for Setting {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { algorithm, channels, chunk_bytes } = *self;
        Candidate { algorithm, channels: Some(channels), chunk_bytes: Some(chunk_bytes) }.fmt(formatter)
    }
}
