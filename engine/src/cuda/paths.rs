//! Finding the path between each pair of GPUs on a host, and mapping the memory that it goes through.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_void;
use std::fmt;
use std::os::fd::AsFd;
use std::sync::{Arc, LazyLock};

use bytemuck::{Pod, Zeroable};
use cudarc::driver::sys::{self, CUdeviceptr};
use ringtune_core::ReduceOp;
use ringtune_schedule::GpuQueues;
use ringtune_topology::Topology;

use super::abi::{DeviceLink, Inbox, LANES};
use super::block_budget::BlockBudget;
use super::driver::{DriverResult, Owned, PrimaryContext};
use super::peer_access::PeerAccess;
use super::peer_memory::PeerMemory;
use super::warnings::warn_once;
use super::{gpu_direct, ring};
use crate::pages::{Pages, check_sealed_file, create_sealed_file};
use crate::{Communicator, Error, ErrorKind};

/// How data gets from one rank's GPU to another's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Path {
    /// Straight into the peer's GPU memory, over NVLink or PCIe, or within one GPU.
    Peer,
    /// Through pinned host memory that both have mapped.
    HostMemory,
    /// Through pinned staging buffers and a socket.
    Tcp,
    /// Through pinned staging buffers, which an RDMA adapter reads and writes.
    Rdma,
    /// Through staging buffers on the GPU, which an RDMA adapter reads and writes.
    GpuDirectRdma,
}

impl Path {
    pub(super) const ALL: [Self; 5] =
        [Self::Peer, Self::HostMemory, Self::Tcp, Self::Rdma, Self::GpuDirectRdma];

    pub(super) fn is_proxied(self) -> bool {
        self >= Self::Tcp
    }
}

impl fmt::Display for Path {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

/// What the ranks tell each other about their GPUs.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct GpuInfo {
    bus_id: [u8; 32],
    process: u64,
    refuses_peer_access: u64,
}

impl GpuInfo {
    fn bus_id(&self) -> String {
        self.bus_id.iter().take_while(|byte| **byte != 0).copied().map(char::from).collect()
    }
}

/// Process ids repeat across containers, and a forked child has its parent's statics.
fn own_process() -> u64 {
    static RANDOM: LazyLock<u64> = LazyLock::new(|| getrandom::u64().unwrap_or_default());
    *RANDOM ^ u64::from(std::process::id())
}

/// The memory behind the links to one peer.
enum Mapping {
    Gpus(PeerMemory),
    /// Dropped in this order: unpinned, then unmapped.
    Host {
        _pinned: Owned<*mut c_void>,
        _pages: Pages,
        own: CUdeviceptr,
        theirs: CUdeviceptr,
    },
}

const NARROW: Inbox = Inbox(GpuQueues { are_narrow: true, ..GpuQueues::WIDEST });

/// One rank's paths to all of its peers.
pub(super) struct GpuPaths {
    /// The peers that are not here are reached through the proxy.
    mappings: BTreeMap<u32, Mapping>,
    /// For each rank, the path if it is one of those.
    proxied: Vec<Path>,
    /// In the whole job, the pairs on each of [`Path::ALL`].
    pub(super) pairs: [u64; Path::ALL.len()],
    pub(super) queues: GpuQueues,
    /// Each rank's place in its host's ring, unless the order of the ranks is the best.
    pub(super) ring_positions: Option<Vec<u32>>,
}

impl GpuPaths {
    /// Every rank calls this together. Each pair takes the fastest path that works for both of them.
    pub(super) fn connect(
        host: &mut Communicator,
        context: &Arc<PrimaryContext>,
        (budget, resident_blocks): (&BlockBudget, u32),
        peer_access: bool,
    ) -> Result<Self, Error> {
        let (rank, ranks) = (host.rank(), host.ranks());
        let mut gpus = vec![GpuInfo::zeroed(); ranks as usize];
        let own = &mut gpus[rank as usize];
        own.bus_id.iter_mut().zip(context.bus_id()?.bytes()).for_each(|(place, byte)| *place = byte);
        own.process = own_process();
        own.refuses_peer_access = (!peer_access).into();
        let own = *own;
        host.all_gather_in_place(bytemuck::cast_slice_mut::<_, u8>(&mut gpus))?;

        let members = &host.core.roster.members;
        let is_on_own_gpu = |peer: &u32| {
            members[*peer as usize].host == members[rank as usize].host
                && gpus[*peer as usize].bus_id == own.bus_id
        };
        let sharers: Vec<_> = (0..ranks).filter(is_on_own_gpu).collect();
        if let Some(other) =
            sharers.iter().find(|other| **other != rank && gpus[**other as usize].process == own.process)
        {
            // In one context, a driver call of one rank can wait for the other's kernel, which waits for it.
            let [rank, other] = [rank, *other].map(|rank| host.core.roster.global.of(rank));
            return Err(Error::invalid(
                "gpu",
                format!("ranks {rank} and {other} share a GPU, so each needs a process of its own"),
            ));
        }

        let bus_ids = Vec::from_iter(gpus.iter().map(GpuInfo::bus_id));
        let local = (0..ranks as usize).filter(|peer| members[*peer].host == members[rank as usize].host);
        let local_gpus = BTreeSet::from_iter(local.map(|peer| &bus_ids[peer])).len();
        let warn = |problem| tracing::warn!("the GPUs' links are unknown: {problem}");
        let topology = (local_gpus > 1).then(|| Topology::here().map_err(warn).ok()).flatten();
        let peer_access = PeerAccess::new(context, topology.as_ref(), local_gpus);

        let ring_positions = ring::positions(host, topology.as_ref(), &bus_ids)?;
        let roster = host.core.roster.clone();
        let mut has_rdma = [u8::from((0..ranks).any(|peer| peer != rank && roster.uses_rdma(rank, peer)))];
        host.all_reduce_in_place(&mut has_rdma, ReduceOp::Max)?;
        let by_rdma = if has_rdma == [1] && gpu_direct::is_used(host, context)? {
            Path::GpuDirectRdma
        } else {
            Path::Rdma
        };
        let proxied =
            (0..ranks).map(|peer| if roster.uses_rdma(rank, peer) { by_rdma } else { Path::Tcp }).collect();
        let mut paths = Self {
            mappings: BTreeMap::new(),
            proxied,
            pairs: [0; _],
            queues: GpuQueues::WIDEST,
            ring_positions,
        };
        // All ranks go through their pairs in rising order, so this cannot deadlock.
        for peer in (0..ranks).filter(|peer| *peer != rank) {
            if host.core.roster.shares_memory(rank, peer) {
                let theirs = &gpus[peer as usize];
                let access = match own.refuses_peer_access | theirs.refuses_peer_access {
                    0 => peer_access.check(&own.bus_id(), &theirs.bus_id()),
                    _ => Err(Error::new(ErrorKind::Device, "peer access is turned off")),
                };
                paths
                    .mappings
                    .insert(peer, connect_pair(host, context, peer, access, own.process == theirs.process)?);
            }
        }
        for path in Path::ALL.into_iter().filter(|path| path.is_proxied()) {
            if let far @ 1.. = (0..ranks).filter(|peer| *peer != rank && paths.path_to(*peer) == path).count()
            {
                tracing::info!("rank {} reaches {far} GPU(s) by the path {path}", roster.global.of(rank));
            }
        }
        let mut pairs =
            Path::ALL.map(|path| (0..rank).filter(|peer| paths.path_to(*peer) == path).count() as u64);
        host.all_reduce_in_place(&mut pairs, ReduceOp::Sum)?;
        // Ranks that share a GPU under MPS must fit it together.
        let mut blocks = [budget.limit(resident_blocks / sharers.len() as u32)];
        host.all_reduce_in_place(&mut blocks, ReduceOp::Min)?;
        if blocks[0] < 2 {
            return Err(Error::new(
                ErrorKind::Device,
                "too many ranks share a GPU for each to run two blocks at once",
            ));
        }
        let [_, through_host, by_network @ ..] = pairs;
        let by_network: u64 = by_network.iter().sum();
        paths.pairs = pairs;
        paths.queues = GpuQueues {
            are_narrow: through_host + by_network > 0,
            have_ll: by_network == 0,
            resident_blocks: blocks[0],
        };
        Ok(paths)
    }

    pub(super) fn path_to(&self, peer: u32) -> Path {
        match self.mappings.get(&peer) {
            Some(Mapping::Gpus(_)) => Path::Peer,
            Some(Mapping::Host { .. }) => Path::HostMemory,
            None => self.proxied[peer as usize],
        }
    }

    /// The links to each peer on this host.
    pub(super) fn device_links(&self) -> impl Iterator<Item = (u32, [DeviceLink; LANES])> {
        self.mappings.iter().map(|(peer, mapping)| match mapping {
            Mapping::Gpus(memory) => (*peer, memory.device_links()),
            Mapping::Host { own, theirs, .. } => (*peer, NARROW.device_links(*own, *theirs)),
        })
    }
}

impl Drop for GpuPaths {
    /// Closes all imports before it waits for any peer, so that one slow peer holds up no other.
    fn drop(&mut self) {
        for mapping in self.mappings.values_mut() {
            if let Mapping::Gpus(memory) = mapping {
                memory.close_import();
            }
        }
    }
}

/// The memory for one pair: each other's GPUs if `access` allows that and it works, and otherwise the host's.
fn connect_pair(
    host: &mut Communicator,
    context: &Arc<PrimaryContext>,
    peer: u32,
    access: Result<(), Error>,
    is_same_process: bool,
) -> Result<Mapping, Error> {
    let [rank, other] = [host.rank(), peer].map(|rank| host.core.roster.global.of(rank));
    match PeerMemory::connect(host, context, peer, access, is_same_process)? {
        Ok(memory) => {
            tracing::info!("rank {rank} reaches rank {other}'s GPU by peer access");
            Ok(Mapping::Gpus(memory))
        }
        Err(cause) => {
            warn_once(format!(
                "rank {rank} reaches rank {other}'s GPU through host memory, which is slower: {cause}"
            ));
            share_host_memory(host, context, peer)
        }
    }
}

/// One anonymous file holds the lower rank's inbox, and then the higher's.
fn share_host_memory(
    host: &mut Communicator,
    context: &Arc<PrimaryContext>,
    peer: u32,
) -> Result<Mapping, Error> {
    let half = NARROW.bytes();
    let file = host.connections.share_file(peer, || {
        let file = create_sealed_file(2 * half)?;
        Ok([file.try_clone().map_err(|error| Error::system("create shared memory", error))?, file])
    })?;
    check_sealed_file(&file, 2 * half)?;
    let pages = Pages::shared(file.as_fd(), 2 * half)?;
    let (start, mut address) = (pages.at(0).cast(), 0);
    // SAFETY: the pages outlive their registration, and the second call writes one address.
    let pinned = unsafe {
        sys::cuMemHostRegister_v2(start, 2 * half, sys::CU_MEMHOSTREGISTER_DEVICEMAP)
            .doing("pin shared memory")?;
        let pinned = Owned::new(context, start, sys::cuMemHostUnregister);
        sys::cuMemHostGetDevicePointer_v2(&mut address, start, 0).doing("pin shared memory")?;
        pinned
    };
    let [lower, higher] = [address, address + half as u64];
    let (own, theirs) = if host.rank() < peer { (lower, higher) } else { (higher, lower) };
    Ok(Mapping::Host { _pinned: pinned, _pages: pages, own, theirs })
}
