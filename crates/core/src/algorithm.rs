//! Algorithms, protocols and transports.

use crate::Collective;

named_enum! {
    /// The path that the engine's data takes.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum Transport as "transport" {
        /// Shared memory within a host, RDMA between hosts that can reach each other by it, and TCP otherwise.
        #[default]
        Auto,
        /// Shared memory only.
        Shm | "SharedMemory",
        /// TCP only.
        Tcp,
        /// InfiniBand or RoCE only.
        Rdma,
    }
}

impl Transport {
    /// What this request comes to for `ranks` ranks on `hosts` hosts.
    #[doc(hidden)]
    pub fn paths(self, hosts: u32, ranks: u32) -> Paths {
        match self {
            Self::Shm => Paths::AllShm,
            Self::Tcp | Self::Rdma => Paths::AllTcp,
            Self::Auto if hosts == 1 => Paths::AllShm,
            Self::Auto if hosts == ranks => Paths::AllTcp,
            Self::Auto => Paths::Mixed,
        }
    }

    /// The `--transport` flag, after a space, that a command needs to take this transport within a host too.
    #[doc(hidden)]
    pub fn forcing_flag(self) -> &'static str {
        match self {
            Self::Auto | Self::Shm => "",
            Self::Tcp => " --transport tcp",
            Self::Rdma => " --transport rdma",
        }
    }
}

/// The paths that a job's pairs of ranks really take. A [`Transport`] is only what was asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Paths {
    /// Every pair shares memory.
    AllShm,
    /// Every pair uses the network, by TCP or RDMA.
    AllTcp,
    /// Shared memory within each host, and the network between hosts.
    Mixed,
}

impl Paths {
    /// How fingerprints and the engine's API write it: as the request that gives these paths.
    pub fn as_transport(self, uses_rdma: bool) -> Transport {
        match self {
            Self::AllShm => Transport::Shm,
            Self::AllTcp if uses_rdma => Transport::Rdma,
            Self::AllTcp => Transport::Tcp,
            Self::Mixed => Transport::Auto,
        }
    }
}

named_enum! {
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

named_enum! {
    /// A way to carry out a collective. [`Backend::algorithms`](crate::Backend::algorithms) says which fit which.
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
