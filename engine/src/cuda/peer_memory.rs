//! The inboxes of two GPUs that write straight into each other's memory.
//!
//! CUDA forbids freeing memory that another process has imported. So each pair of processes shares a socket. A process
//! shuts its end once it has closed its import, and the kernel does so if it dies. Only then is the inbox freed.

use std::collections::BTreeMap;
use std::io::{ErrorKind as IoErrorKind, Read};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use bytemuck::{Pod, Zeroable};
use cudarc::driver::result as cuda;
use cudarc::driver::sys::{self, CUdeviceptr, CUresult};
use ringtune_schedule::GpuQueues;

use super::abi::{DeviceLink, Inbox, LANES};
use super::driver::{DeviceMemory, DriverResult, PrimaryContext};
use crate::{Communicator, Error, ErrorKind};

const INBOX: Inbox = Inbox(GpuQueues::WIDEST);
/// How long a drop waits for the peer. The peer may be waiting for something that this rank does next.
const MAX_RELEASE_WAIT: Duration = Duration::from_secs(3);
/// Where the test write starts and where it lands. Both are in a slot, whose first contents do not matter.
const TEST_SOURCE: u64 = Inbox::FLAG_BYTES as u64;
const TEST_TARGET: u64 = TEST_SOURCE + 128;

/// This process's inboxes by address. CUDA's IPC does not work within a process, so there a peer holds the
/// allocation itself.
static INBOXES: Mutex<BTreeMap<CUdeviceptr, Weak<DeviceMemory>>> = Mutex::new(BTreeMap::new());
/// Inboxes that a peer still had open when their communicator was dropped. A later drop frees them if it can.
static UNRELEASED: Mutex<Vec<(Arc<DeviceMemory>, UnixStream)>> = Mutex::new(Vec::new());

/// What a rank tells its peer about its inbox.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct InboxExport {
    /// 0 if there is none.
    address: CUdeviceptr,
    handle: [u8; 64],
    /// What this rank's test write will carry.
    token: u64,
}

/// This rank's inbox for one peer, and that peer's inbox as it is mapped here.
pub(super) struct PeerMemory {
    own: Arc<DeviceMemory>,
    theirs: Option<Arc<DeviceMemory>>,
    /// None for a peer in this process.
    socket: Option<UnixStream>,
    closed_at: Option<Instant>,
}

impl PeerMemory {
    /// Both ranks call this together, and get the same verdict. An inner error says why they cannot use peer access.
    pub(super) fn connect(
        host: &mut Communicator,
        context: &Arc<PrimaryContext>,
        peer: u32,
        access: Result<(), Error>,
        is_same_process: bool,
    ) -> Result<Result<Self, Error>, Error> {
        let create = || {
            let ends = UnixStream::pair().map_err(|error| Error::system("create a socket", error))?;
            Ok([ends.0.into(), ends.1.into()])
        };
        let socket = (!is_same_process).then(|| host.connections.share_file(peer, create)).transpose()?;
        let mut ours = InboxExport::zeroed();
        let mut memory = access.and_then(|()| Self::export(context, socket.map(UnixStream::from), &mut ours));
        let theirs = swap(host, peer, ours)?;
        // After a failure too, the inbox is kept until both ranks know, since dropping it waits for the peer.
        let exported = memory.as_mut().map_err(|error| error.clone());
        let written = exported.and_then(|memory| memory.import(context, &theirs)?.write_token(ours.token));
        let written = agree(host, peer, written)?;
        let arrived = written.and_then(|()| memory.as_ref().map_err(Error::clone)?.check_token(theirs.token));
        Ok(agree(host, peer, arrived)?.and(memory))
    }

    fn export(
        context: &Arc<PrimaryContext>,
        socket: Option<UnixStream>,
        export: &mut InboxExport,
    ) -> Result<Self, Error> {
        let own = Arc::new(DeviceMemory::with_zeros(context, INBOX.bytes(), Inbox::FLAG_BYTES)?);
        if socket.is_some() {
            // SAFETY: a handle is 64 bytes, and the address is an allocation's.
            unsafe { sys::cuIpcGetMemHandle(export.handle.as_mut_ptr().cast(), own.raw) }
                .doing("share GPU memory")?;
        } else {
            let mut inboxes = INBOXES.lock().unwrap_or_else(PoisonError::into_inner);
            inboxes.retain(|_, inbox| inbox.strong_count() > 0);
            inboxes.insert(own.raw, Arc::downgrade(&own));
        }
        (export.address, export.token) = (own.raw, getrandom::u64().unwrap_or(own.raw));
        Ok(Self { own, theirs: None, socket, closed_at: None })
    }

    fn import(&mut self, context: &Arc<PrimaryContext>, export: &InboxExport) -> Result<&Self, Error> {
        if export.address == 0 {
            return Err(peer_refused());
        }
        self.theirs = Some(if self.socket.is_some() {
            let handle = sys::CUipcMemHandle { reserved: bytemuck::cast(export.handle) };
            let (mut address, flags) = (0, sys::CUipcMem_flags::CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS as u32);
            // SAFETY: it writes one address, which is closed only after the communicator's kernels have ended.
            unsafe {
                sys::cuIpcOpenMemHandle_v2(&mut address, handle, flags).doing("open its GPU memory")?;
                Arc::new(DeviceMemory::new(context, address, sys::cuIpcCloseMemHandle))
            }
        } else {
            let found = INBOXES
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .get(&export.address)
                .and_then(Weak::upgrade);
            let inbox = found.ok_or_else(peer_refused)?;
            // SAFETY: the inbox keeps its context retained.
            match unsafe { sys::cuCtxEnablePeerAccess(inbox.context.raw, 0) } {
                CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED => {}
                status => status.doing("enable peer access")?,
            }
            inbox
        });
        Ok(self)
    }

    fn their_address(&self) -> CUdeviceptr {
        self.theirs.as_ref().expect("the peer's inbox is open until the kernels have ended").raw
    }

    /// Copies from GPU to GPU, since ACS or an IOMMU can drop such writes although the driver allows them.
    fn write_token(&self, token: u64) -> Result<(), Error> {
        let (source, target) = (self.own.raw + TEST_SOURCE, self.their_address() + TEST_TARGET);
        // SAFETY: both addresses are inside an inbox that no kernel uses yet, and the null stream always exists.
        unsafe {
            cuda::memcpy_htod_sync(source, &[token])
                .and_then(|()| cuda::memcpy_dtod_sync(target, source, size_of::<u64>()))
                .and_then(|()| sys::cuStreamSynchronize(std::ptr::null_mut()).result())
                .doing("write to its GPU")
        }
    }

    fn check_token(&self, token: u64) -> Result<(), Error> {
        let mut found = [0_u64];
        // SAFETY: the address is inside the inbox.
        unsafe { cuda::memcpy_dtoh_sync(&mut found, self.own.raw + TEST_TARGET) }.doing("read GPU memory")?;
        if found == [token] {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::Device,
            "a test write between the GPUs was lost; check PCIe ACS and the IOMMU",
        ))
    }

    pub(super) fn device_links(&self) -> [DeviceLink; LANES] {
        INBOX.device_links(self.own.raw, self.their_address())
    }

    /// Closes the peer's inbox and tells the peer. Returns when that first happened. No kernel may be running.
    pub(super) fn close_import(&mut self) -> Instant {
        self.theirs = None;
        let _ = self.socket.as_ref().map(|socket| socket.shutdown(Shutdown::Write));
        *self.closed_at.get_or_insert_with(Instant::now)
    }
}

impl Drop for PeerMemory {
    fn drop(&mut self) {
        let deadline = self.close_import() + MAX_RELEASE_WAIT;
        let Some(socket) = self.socket.take() else { return };
        while !is_released(&socket) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
        let mut unreleased = UNRELEASED.lock().unwrap_or_else(PoisonError::into_inner);
        unreleased.push((self.own.clone(), socket));
        unreleased.retain(|(_, socket)| !is_released(socket));
    }
}

/// Whether the peer has shut its end. It never writes.
fn is_released(mut socket: &UnixStream) -> bool {
    let read = socket.set_nonblocking(true).and_then(|()| socket.read(&mut [0]));
    read.map_or_else(|error| error.kind() == IoErrorKind::ConnectionReset, |bytes| bytes == 0)
}

fn peer_refused() -> Error {
    Error::new(ErrorKind::Device, "the other rank cannot use peer access")
}

fn swap<T: Pod>(host: &mut Communicator, peer: u32, own: T) -> Result<T, Error> {
    let mut theirs = T::zeroed();
    host.send_recv(bytemuck::bytes_of(&own), peer, bytemuck::bytes_of_mut(&mut theirs), peer).map(|()| theirs)
}

/// `own`, unless the peer's result was an error.
fn agree(host: &mut Communicator, peer: u32, own: Result<(), Error>) -> Result<Result<(), Error>, Error> {
    let has_peer_succeeded = swap(host, peer, u8::from(own.is_ok()))? != 0;
    Ok(own.and_then(|()| has_peer_succeeded.then_some(()).ok_or_else(peer_refused)))
}
