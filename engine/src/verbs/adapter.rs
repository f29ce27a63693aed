//! An open port, and the memory that is registered with it.

use std::ffi::c_void;
use std::io;
use std::net::Ipv6Addr;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::{Arc, OnceLock};

use bytemuck::Zeroable;
use ringtune_core::Size;
use serde::{Deserialize, Serialize};

use super::options::RdmaOptions;
use super::ports::{LOCK_ADVICE, Port, RdmaPorts, lock_limit};
use super::sys::{self, Context, PortAttributes, Registration, Verbs, VerbsObject, checked, text};

/// One communicator's adapters, each opened on first use.
///
/// Communicators share none. A memory key is then of use only on the connections of the communicator that made it.
#[derive(Default)]
pub(crate) struct Adapters {
    pub(crate) ports: RdmaPorts,
    opened: Vec<OnceLock<Result<Arc<Adapter>, String>>>,
}

impl Adapters {
    pub(crate) fn new(ports: RdmaPorts) -> Self {
        Self { opened: ports.all.iter().map(|_| OnceLock::new()).collect(), ports }
    }

    pub(crate) fn open(&self, index: usize) -> Result<Arc<Adapter>, String> {
        let (port, opened) =
            self.ports.all.get(index).zip(self.opened.get(index)).ok_or("there is no such port")?;
        opened.get_or_init(|| Adapter::open(index, port, &self.ports.options).map(Arc::new)).clone()
    }
}

/// How a port is reached.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct PortAddress {
    pub(super) gid: Ipv6Addr,
    pub(super) lid: u16,
    /// In libibverbs' code, which rises with the size.
    pub(super) mtu: u32,
}

/// One open port, with a protection domain.
pub(crate) struct Adapter {
    pub(super) domain: VerbsObject<c_void>,
    pub(super) context: VerbsObject<Context>,
    pub(super) verbs: &'static Verbs,
    /// Its place among the rank's ports.
    pub(crate) index: usize,
    pub(super) port: Port,
    pub(super) address: PortAddress,
    pub(super) needs_global_route: bool,
    pub(super) options: RdmaOptions,
}

/// What may be done to registered memory, besides sending from it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Nothing,
    /// A peer that has the key may write it.
    Write,
    /// As `Write`, and this rank's own adapter may read it to flush those writes.
    #[cfg_attr(not(feature = "cuda"), expect(dead_code))]
    WriteAndFlush,
}

impl Adapter {
    fn open(index: usize, port: &Port, options: &RdmaOptions) -> Result<Self, String> {
        let verbs = Verbs::get()?;
        let open = || {
            let context = verbs.with_devices(|devices| {
                let device = devices
                    .iter()
                    .find(|device| text(&device.name) == port.device)
                    .ok_or(io::ErrorKind::NotFound)?;
                // SAFETY: the device is listed, and a context outlives the list.
                unsafe {
                    VerbsObject::new(
                        (verbs.ibv_open_device)(std::ptr::from_ref(*device).cast_mut()),
                        verbs.ibv_close_device,
                    )
                }
            })?;
            let attributes = query_port(verbs, &context, port.number)?;
            // SAFETY: the context is open, and is dropped after the domain.
            let domain =
                unsafe { VerbsObject::new((verbs.ibv_alloc_pd)(context.raw()), verbs.ibv_dealloc_pd) }?;
            Ok(Self {
                domain,
                context,
                verbs,
                index,
                port: port.clone(),
                address: PortAddress { gid: port.gid, lid: attributes.lid, mtu: attributes.active_mtu },
                needs_global_route: !port.is_infiniband
                    || attributes.flags & sys::PORT_NEEDS_GLOBAL_ROUTE != 0,
                options: options.clone(),
            })
        };
        open().map_err(|error| describe_failure("be opened", &port.name, &error))
    }

    pub(crate) fn name(&self) -> &str {
        &self.port.name
    }

    pub(crate) fn is_up(&self) -> bool {
        query_port(self.verbs, &self.context, self.port.number)
            .is_ok_and(|port| port.state == sys::PORT_ACTIVE)
    }

    pub(super) fn failure(&self, action: &str, error: &io::Error) -> String {
        describe_failure(action, self.name(), error)
    }

    /// Registers `memory`, which is the host's or, with the peer-memory module, a GPU's.
    ///
    /// # Safety
    /// The memory must outlive the result, and be writable unless `access` is `Nothing`.
    pub(crate) unsafe fn register(
        self: &Arc<Self>,
        memory: *const [u8],
        access: Access,
    ) -> Result<MemoryRegion, String> {
        let start = memory.cast::<u8>().cast_mut();
        // SAFETY: the caller vouches for the memory.
        unsafe {
            let made = (self.verbs.ibv_reg_mr_iova2)(
                self.domain.raw(),
                start,
                memory.len(),
                start as u64,
                access.flags(),
            );
            self.region(made, memory)
        }
    }

    /// Registers the GPU memory that `file` was exported from.
    ///
    /// # Safety
    /// As for [`Self::register`].
    #[cfg_attr(not(feature = "cuda"), expect(dead_code))]
    pub(crate) unsafe fn register_dma_buf(
        self: &Arc<Self>,
        memory: *const [u8],
        file: BorrowedFd<'_>,
        access: Access,
    ) -> Result<MemoryRegion, String> {
        let register = self.verbs.ibv_reg_dmabuf_mr.ok_or("libibverbs is too old for DMA-BUF")?;
        let start = memory.cast::<u8>() as u64;
        // SAFETY: the caller vouches for the memory.
        unsafe {
            self.region(
                register(self.domain.raw(), 0, memory.len(), start, file.as_raw_fd(), access.flags()),
                memory,
            )
        }
    }

    /// # Safety
    /// `made` must be what a registration has just returned.
    unsafe fn region(
        self: &Arc<Self>,
        made: *mut Registration,
        memory: *const [u8],
    ) -> Result<MemoryRegion, String> {
        // SAFETY: the caller vouches for it, and the result keeps the domain open.
        let registration = unsafe { VerbsObject::new(made, self.verbs.ibv_dereg_mr) }
            .map_err(|error| self.failure(&format!("register {} bytes", memory.len()), &error))?;
        // SAFETY: it is not null, and nothing writes its keys.
        let (local_key, remote_key) = unsafe { ((*made).local_key, (*made).remote_key) };
        Ok(MemoryRegion { _registration: registration, _adapter: self.clone(), local_key, remote_key })
    }
}

impl Access {
    /// Completions tell when data has arrived, so the order in which its bytes do is free.
    fn flags(self) -> u32 {
        let write = sys::ACCESS_LOCAL_WRITE | sys::ACCESS_REMOTE_WRITE;
        sys::ACCESS_RELAXED_ORDERING
            | match self {
                Self::Nothing => 0,
                Self::Write => write,
                Self::WriteAndFlush => write | sys::ACCESS_REMOTE_READ,
            }
    }
}

/// Registered memory. Once this is dropped, the adapter can no longer touch it.
pub(crate) struct MemoryRegion {
    _registration: VerbsObject<Registration>,
    _adapter: Arc<Adapter>,
    pub(crate) local_key: u32,
    pub(crate) remote_key: u32,
}

fn query_port(verbs: &Verbs, context: &VerbsObject<Context>, port: u8) -> io::Result<PortAttributes> {
    let mut attributes = PortAttributes::zeroed();
    // SAFETY: the context is open, and the structure is larger than any release's.
    checked(unsafe { (verbs.ibv_query_port)(context.raw(), port, &mut attributes) }).map(|()| attributes)
}

fn describe_failure(action: &str, adapter: &str, error: &io::Error) -> String {
    let advice = match (error.raw_os_error(), lock_limit()) {
        (Some(libc::ENOMEM | libc::EPERM), Some(limit)) => {
            format!("; the rank's limit on locked memory is {}, so {LOCK_ADVICE}", Size(limit))
        }
        (Some(libc::EMFILE), _) => "; raise the limit with `ulimit -n`".into(),
        _ => String::new(),
    };
    format!("{adapter} cannot {action}: {error}{advice}")
}
