//! The communicator for GPU memory: connecting, its settings and its failures.

use std::fmt;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use cudarc::driver::CudaStream;
use cudarc::driver::sys::CUstream;
use ringtune_core::{Backend, Candidate, Collective, Protocol};
use ringtune_schedule::GpuQueues;

use super::driver::{PinnedMemory, PrimaryContext, lock};
use super::launcher::Launcher;
use super::paths::Path;
use crate::communicator_core::{CommunicatorCore, core_methods};
use crate::options::check_timeout;
use crate::planner::Planner;
use crate::split::Parent;
use crate::transport::Connections;
use crate::{Error, ErrorKind, Options};

/// One rank's end of a group of GPUs.
///
/// All ranks must make the same collective calls in the same order. A call returns once its kernel is
/// on the stream, and calls run in the order that they were made, even on different streams. A kernel
/// that fails still ends, so **an output can be trusted only if [`Self::synchronize`] or, once the
/// stream has got past it, [`Self::check`] succeeds.** Dropping it waits for its kernels and their data.
///
/// Calls can be captured in a CUDA graph. All ranks must capture the same calls, and replay them in the same order among
/// their other calls. A replay counts as a call for [`Self::synchronize`] and [`Self::check`].
pub struct Communicator {
    pub(super) launcher: ManuallyDrop<Launcher>,
    pub(super) core: CommunicatorCore,
    pub(super) gpu: u32,
    pub(super) peer_access: bool,
    /// What a split gathers from all ranks. It is kept, since freeing it would wait for every kernel on the GPU.
    pub(super) gathered: Option<PinnedMemory>,
}

impl Communicator {
    /// Connects the GPUs of all of `host`'s ranks, which must all call this. `gpu` is this rank's, as CUDA
    /// numbers them. The new communicator has connections of its own, and does not need `host` again.
    /// It has `host`'s transport and address, and takes the rest from `options`.
    pub fn new(host: &mut crate::Communicator, gpu: u32, options: &Options) -> Result<Self, Error> {
        options.check()?;
        // A GPU that cannot be opened is reported further on, where all ranks learn of it.
        let context = PrimaryContext::open(gpu);
        if let Ok(Ok(bus_id)) = context.as_ref().map(|context| context.bus_id()) {
            host.core.subgroups.prefer_adapters_near(&bus_id);
        }
        let everyone = Vec::from_iter(0..host.ranks());
        let connected =
            host.connect_subgroup(&everyone, Backend::Cuda, options.profiles[..].into(), options.timeout)?;
        Self::start(connected.expect("this rank is among all ranks"), gpu, options.peer_access)
    }

    pub(super) fn start(
        (mut core, connections): (CommunicatorCore, Connections),
        gpu: u32,
        peer_access: bool,
    ) -> Result<Self, Error> {
        // Until the GPUs are connected, the ranks use the new connections for untuned collectives on host memory.
        let planner = Planner::new(Backend::Cpu, core.rank, &core.roster, &[])?;
        let setup = crate::Communicator::new((
            CommunicatorCore::new(&connections.control, planner, Arc::default()),
            connections,
        ))?;
        let launcher = Launcher::start(setup, gpu, peer_access)?;
        if let Some(positions) = &launcher.paths.ring_positions {
            core.planner.reorder(&core.roster.members, positions);
        }
        Ok(Self { launcher: ManuallyDrop::new(launcher), core, gpu, peer_access, gathered: None })
    }

    core_methods!();

    /// The ranks in the order that they stand in rings and trees: the profile's, or else by host and along the
    /// GPUs' links.
    #[doc(hidden)]
    pub fn order(&self) -> &[u32] {
        self.core.planner.order()
    }

    /// How this rank reaches `peer`, if that is another rank.
    pub fn path_to(&self, peer: u32) -> Option<Path> {
        (peer != self.rank() && peer < self.ranks()).then(|| self.launcher.paths.path_to(peer))
    }

    /// The paths in use in the whole job, each with its number of pairs.
    #[doc(hidden)]
    pub fn paths(&self) -> Vec<(Path, u64)> {
        Path::ALL.into_iter().zip(self.launcher.paths.pairs).filter(|(_, pairs)| *pairs > 0).collect()
    }

    /// The protocols that can run. LL cannot where any pair uses the network, and a request for it then gets Simple.
    #[doc(hidden)]
    pub fn protocols(&self) -> &'static [Protocol] {
        if self.queues().have_ll { &[Protocol::Simple, Protocol::LL] } else { &[Protocol::Simple] }
    }

    /// The most channels that `collective` can use, given the paths and the smallest GPU.
    #[doc(hidden)]
    pub fn max_channels(&self, collective: Collective) -> u32 {
        self.queues().channels(collective)
    }

    fn queues(&self) -> GpuQueues {
        self.launcher.paths.queues
    }

    /// Runs `collective` with `candidate` at every size, or with `None`, chooses by size again.
    /// Every rank must do the same.
    pub fn force(&mut self, collective: Collective, candidate: Option<Candidate>) -> Result<(), Error> {
        self.core.planner.force(collective, candidate)
    }

    /// Sets how long the kernels of later calls may wait for a peer.
    pub fn set_timeout(&mut self, timeout: Duration) -> Result<(), Error> {
        let nanos = check_timeout("timeout", timeout)?.as_nanos() as u64;
        self.launcher.shared.timeout_nanos.store(nanos, Relaxed);
        Ok(())
    }

    /// Fails if a kernel of this rank has given up. It does not wait for those that are running.
    pub fn check(&self) -> Result<(), Error> {
        self.launcher.shared.check()
    }

    /// Has `hook` called with the cause when a kernel first gives up, while that kernel still holds its stream. It runs on
    /// another thread, and can end the process before any later work uses a wrong output. Kernels wait up to 30 s for it.
    pub fn before_failed_kernels_end(&mut self, hook: impl FnOnce(&Error) + Send + 'static) {
        *lock(&self.launcher.shared.failure_hook) = Some(Box::new(hook));
    }

    /// Whether every call so far has ended, well or not, and no data is still on its way out.
    pub fn is_idle(&self) -> bool {
        self.launcher.is_idle()
            && (self.launcher.shared.unsent.load(Relaxed) == 0 || self.core.check().is_err())
    }

    /// Waits for every call so far, and for their data to leave. It fails unless their outputs are right.
    pub fn synchronize(&self) -> Result<(), Error> {
        self.launcher.wait().map_err(|error| self.core.fail(error))?;
        self.check()?;
        let (shared, start) = (&self.launcher.shared, Instant::now());
        while shared.unsent.load(Relaxed) > 0 {
            self.core.check()?;
            if start.elapsed() > shared.timeout() {
                let message = format!(
                    "rank {} has sent data that a peer did not take in {:?}",
                    self.core.roster.global.of(self.core.rank),
                    shared.timeout()
                );
                return Err(self.core.fail(Error::new(ErrorKind::Timeout, message)));
            }
            std::thread::sleep(Duration::from_micros(20));
        }
        Ok(())
    }

    /// The handle of a default stream does not tell which GPU it is of.
    pub(super) fn raw_stream(&self, stream: &CudaStream) -> Result<CUstream, Error> {
        self.launcher.context.check_owns(stream.context().cu_ctx()).map(|()| stream.cu_stream())
    }
}

impl Drop for Communicator {
    fn drop(&mut self) {
        // The peers' kernels may be waiting for calls that this rank will now never make.
        if std::thread::panicking() {
            self.abort_handle().abort();
        }
        // The proxy thread will stay with the graph, and the process may exit before it has sent everything.
        if self.launcher.is_in_graphs() {
            let _ = self.synchronize();
        }
        // SAFETY: nothing uses it after this.
        unsafe { ManuallyDrop::take(&mut self.launcher) }.close();
    }
}

impl fmt::Debug for Communicator {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "cuda::Communicator(rank {} of {})", self.rank(), self.ranks())
    }
}
