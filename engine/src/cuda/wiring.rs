//! Finding the path between each pair of GPUs on a host, and mapping the memory that it goes through.

use std::collections::BTreeMap;
use std::ffi::{CString, c_void};
use std::fmt;
use std::os::fd::AsFd;
use std::sync::{Arc, LazyLock, Mutex, PoisonError, Weak};

use bytemuck::{Pod, Zeroable};
use cudarc::driver::sys::{self, CUdeviceptr, CUresult};
use ringtune_core::{ReduceOp, Transport};
use ringtune_schedule::GpuQueues;

use super::abi::{Inbox, LANES, Link};
use super::driver::{Context, DeviceMemory, Doing, Owned};
use super::ring;
use crate::pages::Pages;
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
}

impl Path {
    pub(super) const ALL: [Self; 3] = [Self::Peer, Self::HostMemory, Self::Tcp];
}

impl fmt::Display for Path {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

/// Where a rank's GPU is.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Seat {
    bus_id: [u8; 32],
    process: u64,
    refuses_peer_access: u64,
}

impl Seat {
    fn bus_id(&self) -> String {
        self.bus_id.iter().take_while(|byte| **byte != 0).copied().map(char::from).collect()
    }
}

/// An inbox, as its owner offers it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Invitation {
    /// 0 if there is none.
    address: CUdeviceptr,
    handle: [u8; 64],
}

/// Process ids repeat across containers, and a forked child has its parent's statics.
fn own_process() -> u64 {
    static RANDOM: LazyLock<u64> = LazyLock::new(|| getrandom::u64().unwrap_or_default());
    *RANDOM ^ u64::from(std::process::id())
}

/// This process's inboxes by address. CUDA's IPC does not work within a process, so there a peer holds the
/// allocation itself, and it lasts until both are done with it.
static INBOXES: Mutex<BTreeMap<CUdeviceptr, Weak<DeviceMemory>>> = Mutex::new(BTreeMap::new());

/// The memory behind the links to one peer.
enum Mapping {
    Gpus {
        own: Arc<DeviceMemory>,
        theirs: Arc<DeviceMemory>,
    },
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
pub(super) struct Wiring {
    /// The peers that are not here are reached by TCP.
    mappings: BTreeMap<u32, Mapping>,
    /// In the whole job, the pairs on each of [`Path::ALL`].
    pub(super) pairs: [u64; 3],
    pub(super) queues: GpuQueues,
    /// Each rank's place in its host's ring, unless the order of the ranks is the best.
    pub(super) ring_seats: Option<Vec<u32>>,
}

impl Wiring {
    /// Every rank calls this together. Each pair takes the fastest path that works for both of them.
    pub(super) fn connect(
        host: &mut Communicator,
        context: &Arc<Context>,
        resident_blocks: u32,
        peer_access: bool,
    ) -> Result<Self, Error> {
        let (rank, ranks) = (host.rank(), host.ranks());
        let mut seats = vec![Seat::zeroed(); ranks as usize];
        let own = &mut seats[rank as usize];
        own.bus_id.iter_mut().zip(context.bus_id()?.bytes()).for_each(|(place, byte)| *place = byte);
        own.process = own_process();
        own.refuses_peer_access = (!peer_access).into();
        let own = *own;
        host.all_gather_in_place(bytemuck::cast_slice_mut::<_, u8>(&mut seats))?;

        let members = &host.links.control.roster().members;
        let is_on_own_gpu = |peer: &u32| {
            members[*peer as usize].host == members[rank as usize].host
                && seats[*peer as usize].bus_id == own.bus_id
        };
        let sharers: Vec<_> = (0..ranks).filter(is_on_own_gpu).collect();
        if let Some(other) =
            sharers.iter().find(|other| **other != rank && seats[**other as usize].process == own.process)
        {
            // In one context, a driver call of one rank can wait for the other's kernel, which waits for it.
            return Err(Error::invalid(
                "gpu",
                format!("ranks {rank} and {other} share a GPU, so each needs a process of its own"),
            ));
        }

        // All ranks go through their pairs in rising order, so no two wait for each other in vain.
        let mut mappings = BTreeMap::new();
        for peer in (0..ranks).filter(|peer| *peer != rank) {
            if host.links.control.roster().transport_between(rank, peer) == Transport::Shm {
                mappings.insert(peer, connect_pair(host, context, peer, &own, &seats[peer as usize])?);
            }
        }
        if let far @ 1.. = ranks as usize - 1 - mappings.len() {
            tracing::info!("rank {rank} reaches {far} GPU(s) by TCP, through pinned memory");
        }
        let ring_seats = ring::seats(host, &Vec::from_iter(seats.iter().map(Seat::bus_id)))?;
        let mut wiring = Self { mappings, pairs: [0; 3], queues: GpuQueues::WIDEST, ring_seats };
        let mut pairs =
            Path::ALL.map(|path| (0..rank).filter(|peer| wiring.path_to(*peer) == path).count() as u64);
        host.all_reduce_in_place(&mut pairs, ReduceOp::Sum)?;
        // Ranks that share a GPU under MPS must fit it together.
        let mut blocks = [resident_blocks / sharers.len() as u32];
        host.all_reduce_in_place(&mut blocks, ReduceOp::Min)?;
        if blocks[0] < 2 {
            return Err(Error::new(
                ErrorKind::Device,
                "too many ranks share a GPU for each to run two blocks at once",
            ));
        }
        let [_, through_host, by_tcp] = pairs;
        wiring.pairs = pairs;
        wiring.queues = GpuQueues {
            are_narrow: through_host + by_tcp > 0,
            have_ll: by_tcp == 0,
            resident_blocks: blocks[0],
        };
        Ok(wiring)
    }

    pub(super) fn path_to(&self, peer: u32) -> Path {
        match self.mappings.get(&peer) {
            Some(Mapping::Gpus { .. }) => Path::Peer,
            Some(Mapping::Host { .. }) => Path::HostMemory,
            None => Path::Tcp,
        }
    }

    /// The links to each peer on this host.
    pub(super) fn links(&self) -> impl Iterator<Item = (u32, [Link; LANES])> {
        self.mappings.iter().map(|(peer, mapping)| match mapping {
            Mapping::Gpus { own, theirs } => (*peer, Inbox(GpuQueues::WIDEST).links(own.raw, theirs.raw)),
            Mapping::Host { own, theirs, .. } => (*peer, NARROW.links(*own, *theirs)),
        })
    }
}

fn swap<T: Pod>(host: &mut Communicator, peer: u32, own: T) -> Result<T, Error> {
    let mut theirs = T::zeroed();
    host.send_recv(bytemuck::bytes_of(&own), peer, bytemuck::bytes_of_mut(&mut theirs), peer).map(|()| theirs)
}

fn connect_pair(
    host: &mut Communicator,
    context: &Arc<Context>,
    peer: u32,
    own: &Seat,
    theirs: &Seat,
) -> Result<Mapping, Error> {
    let (rank, is_same_process) = (host.rank(), own.process == theirs.process);
    let offered =
        check_peer_access(context, own, theirs).and_then(|()| offer_inbox(context, is_same_process));
    let invitation =
        swap(host, peer, offered.as_ref().map_or(Invitation::zeroed(), |(_, invitation)| *invitation))?;
    let peer_failed = || Error::new(ErrorKind::Device, format!("rank {peer} cannot use peer access"));
    // The inbox is kept until the peer has answered, since that may be opening it.
    let mapped = offered.clone().and_then(|(own, _)| match invitation.address {
        0 => Err(peer_failed()),
        _ => Ok(Mapping::Gpus { own, theirs: accept_inbox(context, &invitation, is_same_process)? }),
    });
    let have_they_mapped = swap(host, peer, u8::from(mapped.is_ok()))? != 0;
    match mapped.and_then(|mapping| if have_they_mapped { Ok(mapping) } else { Err(peer_failed()) }) {
        Ok(mapping) => {
            tracing::info!("rank {rank} reaches rank {peer}'s GPU by peer access");
            Ok(mapping)
        }
        Err(cause) => {
            tracing::warn!(
                "rank {rank} reaches rank {peer}'s GPU through host memory, which is slower: {cause}"
            );
            share_host_memory(host, context, peer)
        }
    }
}

fn check_peer_access(context: &Context, own: &Seat, theirs: &Seat) -> Result<(), Error> {
    if own.refuses_peer_access | theirs.refuses_peer_access != 0 {
        return Err(Error::new(ErrorKind::Device, "peer access is turned off"));
    }
    if own.bus_id == theirs.bus_id {
        return Ok(());
    }
    let bus_id = CString::new(theirs.bus_id()).unwrap_or_default();
    let (mut device, mut can_access) = (0, 0);
    // SAFETY: each call writes one integer.
    unsafe {
        sys::cuDeviceGetByPCIBusId(&mut device, bus_id.as_ptr())
            .doing("see its GPU, which CUDA_VISIBLE_DEVICES may hide")?;
        sys::cuDeviceCanAccessPeer(&mut can_access, context.device, device).doing("ask about peer access")?;
    }
    if can_access == 0 {
        Err(Error::new(ErrorKind::Device, "the two GPUs have no peer access"))
    } else {
        Ok(())
    }
}

fn offer_inbox(
    context: &Arc<Context>,
    is_same_process: bool,
) -> Result<(Arc<DeviceMemory>, Invitation), Error> {
    let inbox =
        Arc::new(DeviceMemory::with_zeros(context, Inbox(GpuQueues::WIDEST).bytes(), Inbox::FLAG_BYTES)?);
    let mut invitation = Invitation { address: inbox.raw, handle: [0; 64] };
    if is_same_process {
        let mut inboxes = INBOXES.lock().unwrap_or_else(PoisonError::into_inner);
        inboxes.retain(|_, inbox| inbox.strong_count() > 0);
        inboxes.insert(inbox.raw, Arc::downgrade(&inbox));
    } else {
        // SAFETY: a handle is 64 bytes, and the address is an allocation's.
        unsafe { sys::cuIpcGetMemHandle(invitation.handle.as_mut_ptr().cast(), inbox.raw) }
            .doing("share GPU memory")?;
    }
    Ok((inbox, invitation))
}

fn accept_inbox(
    context: &Arc<Context>,
    invitation: &Invitation,
    is_same_process: bool,
) -> Result<Arc<DeviceMemory>, Error> {
    if is_same_process {
        let found = INBOXES
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get(&invitation.address)
            .and_then(Weak::upgrade);
        let inbox = found.ok_or_else(|| Error::new(ErrorKind::Device, "its memory is gone"))?;
        // SAFETY: the inbox keeps its context retained.
        return match unsafe { sys::cuCtxEnablePeerAccess(inbox.context.raw, 0) } {
            CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED => Ok(inbox),
            status => status.doing("enable peer access").map(|()| inbox),
        };
    }
    let handle = sys::CUipcMemHandle { reserved: bytemuck::cast(invitation.handle) };
    let (mut address, flags) = (0, sys::CUipcMem_flags::CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS as u32);
    // SAFETY: it writes one address, which the communicator's kernels have done with when it is closed.
    unsafe {
        sys::cuIpcOpenMemHandle_v2(&mut address, handle, flags).doing("open its GPU memory")?;
        Ok(Arc::new(DeviceMemory::new(context, address, sys::cuIpcCloseMemHandle)))
    }
}

/// One anonymous file holds the lower rank's inbox, and then the higher's.
fn share_host_memory(host: &mut Communicator, context: &Arc<Context>, peer: u32) -> Result<Mapping, Error> {
    let half = NARROW.bytes();
    let pages = Pages::shared(host.links.share_file(peer, 2 * half)?.as_fd(), 2 * half)?;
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
