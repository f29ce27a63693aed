//! The communicator for GPU memory: its settings, its failures, and the path that every call takes.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::{Duration, Instant};

use cudarc::driver::sys::{CUcontext, CUdeviceptr, CUstream};
use ringtune_core::{Backend, Candidate, Collective, DataType, Protocol, ReduceOp};
use ringtune_schedule::{BuiltinProgram, GpuQueues};
use ringtune_telemetry::{Ticket, Tracking};

use super::abi::RUNNING;
use super::launcher::{LaunchPart, Launcher};
use super::paths::Path;
use crate::call::{CheckedCall, Extents, check_exchange};
use crate::communicator_core::{CommunicatorCore, core_methods};
use crate::options::check_timeout;
use crate::planner::{CallPlan, Planner};
use crate::split::Parent;
use crate::transport::MessageHeader;
use crate::{Call, Error, ErrorKind, Options, average};

/// Bytes of GPU memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Region {
    /// Where they start. Calls are fastest at a multiple of 16.
    pub address: CUdeviceptr,
    /// How many they are.
    pub bytes: usize,
}

impl Region {
    pub(super) fn extent(self) -> (*mut u8, usize) {
        (std::ptr::without_provenance_mut(self.address as usize), self.bytes)
    }
}

/// The memory of a [`Call`], with the lengths that the typed method of the same name takes.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum DeviceBuffers {
    /// An input and an output, which do not overlap.
    Separate(Region, Region),
    /// The whole buffer, which is both.
    InPlace(Region),
}

/// One rank's end of a group of GPUs.
///
/// All ranks must make the same collective calls in the same order. A call returns once its kernel is
/// on the stream, and calls run in the order that they were made, even on different streams. A kernel
/// that fails still ends, so **an output can be trusted only if [`Self::synchronize`] or, once the
/// stream has got past it, [`Self::check`] succeeds.** Dropping it waits for its kernels and their data.
pub struct Communicator {
    launcher: Launcher,
    core: CommunicatorCore,
}

impl Communicator {
    /// Connects the GPUs of all of `host`'s ranks, which must all call this. `gpu` is this rank's, as CUDA
    /// numbers them. The new communicator has connections of its own, and does not need `host` again.
    /// It has `host`'s transport and address, and takes the rest from `options`.
    pub fn new(host: &mut crate::Communicator, gpu: u32, options: &Options) -> Result<Self, Error> {
        options.check()?;
        let everyone = Vec::from_iter(0..host.ranks());
        let connected =
            host.connect_subgroup(&everyone, Backend::Cuda, options.profiles[..].into(), options.timeout)?;
        let (mut core, connections) = connected.expect("this rank is among all ranks");
        // Until the GPUs are connected, the ranks use the new connections for untuned collectives on host memory.
        let planner = Planner::new(Backend::Cpu, core.rank, &core.roster, &[])?;
        let setup = crate::Communicator::new((
            CommunicatorCore::new(&connections.control, planner, Arc::default()),
            connections,
        ))?;
        let launcher = Launcher::start(setup, gpu, options.peer_access)?;
        if let Some(positions) = &launcher.paths.ring_positions {
            core.planner.reorder(&core.roster.members, positions);
        }
        Ok(Self { launcher, core })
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

    /// The protocols that can run. LL cannot where any pair uses TCP, and a request for it then gets Simple.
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
        // The proxy thread is asking the peers who is at fault, which takes a few seconds at most.
        while self.launcher.shared.status().ending.load(Acquire) != RUNNING {
            self.core.check()?;
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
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

    pub(super) fn check_context(&self, owner: CUcontext) -> Result<(), Error> {
        self.launcher.check_context(owner)
    }

    /// Starts a collective on raw addresses, for a caller that does not use cudarc's slices.
    ///
    /// # Safety
    /// The buffers must be memory of this rank's GPU, and be used by nothing else until the stream has
    /// got past the call. The stream must be live.
    pub unsafe fn run(&mut self, call: Call, buffers: DeviceBuffers, stream: CUstream) -> Result<(), Error> {
        let extents = match buffers {
            DeviceBuffers::Separate(input, output) => Extents::Separate(input.extent(), output.extent()),
            DeviceBuffers::InPlace(whole) => Extents::InPlace(whole.extent()),
        };
        let checked = self.core.check_call(call, extents)?;
        let part = self.plan(checked)?;
        // SAFETY: the operands were checked, and the caller vouches for them and the stream.
        unsafe { self.launch(checked.call, [Some(part), None], stream) }
    }

    /// Starts a send to a rank, a receive from one, or both at once.
    ///
    /// # Safety
    /// As for [`Self::run`].
    pub unsafe fn exchange(
        &mut self,
        datatype: DataType,
        outgoing: Option<(Region, u32)>,
        incoming: Option<(Region, u32)>,
        stream: CUstream,
    ) -> Result<(), Error> {
        let side = |side: Option<(Region, u32)>| side.map(|(region, peer)| (region.extent(), peer));
        let sides = check_exchange(datatype, side(outgoing), side(incoming), self.rank(), self.ranks())?;
        let mut parts = [None, None];
        for (part, checked) in parts.iter_mut().zip(sides.into_iter().flatten()) {
            *part = Some(self.plan(checked)?);
        }
        // SAFETY: a sender's program only reads its region, and a receiver's only writes its own.
        unsafe { self.launch(Call::new(Collective::SendRecv, datatype), parts, stream) }
    }

    /// Reduces `input` into `output` on this GPU alone, with the collectives' kernel on its most channels.
    ///
    /// # Safety
    /// As for [`Self::run`].
    #[doc(hidden)]
    pub unsafe fn accumulate(
        &mut self,
        datatype: DataType,
        input: Region,
        output: Region,
        stream: CUstream,
    ) -> Result<(), Error> {
        let call = Call::new(Collective::AllReduce, datatype).op(ReduceOp::Sum);
        let operands =
            Extents::Separate(input.extent(), output.extent()).check(call, self.rank(), self.ranks())?;
        let program = BuiltinProgram::accumulation();
        let candidate = Candidate {
            protocol: Some(Protocol::Simple),
            channels: Some(u32::MAX),
            ..Candidate::new(program.pattern.algorithm)
        };
        let partition = self.queues().partition(call.collective, candidate, program.blocking, operands.bytes);
        let header = MessageHeader::new(0, call, operands.bytes, partition.setting);
        let part =
            LaunchPart { plan: Arc::new(CallPlan::new(program)), partition, operands, header, checked: None };
        // SAFETY: as in `run`.
        unsafe { self.launch(call, [Some(part), None], stream) }
    }

    fn plan(&mut self, checked: CheckedCall) -> Result<LaunchPart, Error> {
        let CheckedCall { number, call, receiver, operands } = checked;
        let (plan, candidate) = self.core.planner.lowered(call, receiver, operands.bytes)?;
        let (_, bytes) = average::executed(call, operands.bytes);
        let partition = self.queues().partition(call.collective, candidate, plan.program.blocking, bytes);
        Ok(LaunchPart {
            header: MessageHeader::new(number, call, operands.bytes, partition.setting),
            plan,
            partition,
            operands,
            checked: Some(checked),
        })
    }

    /// Records a launch's calls if the job is watched. They get tickets if their end will be seen.
    fn record(&self, parts: &[Option<LaunchPart>; 2]) -> [Option<Ticket>; 2] {
        let Some(timer) = &self.launcher.shared.timer else { return [None; 2] };
        let tracking = if timer.has_room() { Tracking::Finishes } else { Tracking::Unseen };
        parts.each_ref().map(|part| {
            let LaunchPart { checked, partition, .. } = part.as_ref()?;
            self.core
                .record(checked.as_ref()?, Some(partition.setting), tracking)
                .filter(|_| tracking == Tracking::Finishes)
        })
    }

    unsafe fn launch(
        &mut self,
        call: Call,
        parts: [Option<LaunchPart>; 2],
        stream: CUstream,
    ) -> Result<(), Error> {
        let calls = || parts.iter().flatten().filter_map(|part| part.checked.as_ref());
        // The first fails only once the second does.
        let _ = self.check();
        self.core.check_before(calls())?;
        let Some(first) = &parts[0] else {
            return Ok(());
        };
        self.core.last_setting = Some(first.partition.setting);
        // SAFETY: the caller vouches for the stream and the operands.
        let launched = unsafe {
            self.launcher.check_stream(stream).and_then(|()| {
                let tickets = self.record(&parts);
                self.launcher.launch(call, parts, tickets, stream)
            })
        };
        launched
            .map_err(|error| if error.kind() == ErrorKind::Invalid { error } else { self.core.fail(error) })
    }
}

impl Drop for Communicator {
    fn drop(&mut self) {
        // The peers' kernels may be waiting for calls that this rank will now never make.
        if std::thread::panicking() {
            self.abort_handle().abort();
        }
    }
}

impl fmt::Debug for Communicator {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "cuda::Communicator(rank {} of {})", self.rank(), self.ranks())
    }
}
