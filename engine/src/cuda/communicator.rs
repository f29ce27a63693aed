//! The communicator for GPU memory: its settings, its failures, and the path that every call takes.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::{Duration, Instant};

use cudarc::driver::sys::{CUcontext, CUdeviceptr, CUstream};
use ringtune_core::{
    Backend, Candidate, Collective, DataType, Profile, Protocol, ReduceOp, Setting, Shape, Transport,
};
use ringtune_schedule::{GpuQueues, Program};

use super::Path;
use super::abi::RUNNING;
use super::launcher::{Launcher, Part};
use crate::call::{Extents, Operands, check_exchange};
use crate::control::Alarm;
use crate::options::check_timeout;
use crate::planner::{Plan, Planner};
use crate::transport::Stamp;
use crate::{AbortHandle, Call, Error, ErrorKind, Options, average};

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
    planner: Planner,
    alarm: Arc<Alarm>,
    rank: u32,
    global_rank: u32,
    shape: Shape,
    transport: Transport,
    /// The number of collective calls so far.
    calls: u64,
    last_setting: Option<Setting>,
}

impl Communicator {
    /// Connects the GPUs of all of `host`'s ranks, which must all call this. `gpu` is this rank's, as CUDA
    /// numbers them. The new communicator has connections of its own, and does not need `host` again.
    /// It has `host`'s transport and address, and takes the rest from `options`.
    pub fn new(host: &mut crate::Communicator, gpu: u32, options: &Options) -> Result<Self, Error> {
        let (own, mut planner) = host.duplicate(Backend::Cuda, options)?;
        let (rank, transport, alarm) = (own.rank(), own.transport(), own.links.control.alarm().clone());
        let shape = Shape { backend: Backend::Cuda, ..own.shape() };
        let global_rank = own.links.control.global_rank();
        let members = own.links.control.roster().members.clone();
        let launcher = Launcher::start(own, gpu, options.peer_access)?;
        if let Some(seats) = &launcher.wiring.ring_seats {
            planner.reseat(&members, seats);
        }
        Ok(Self {
            launcher,
            planner,
            alarm,
            rank,
            global_rank,
            shape,
            transport,
            calls: 0,
            last_setting: None,
        })
    }

    /// This rank, from 0.
    pub fn rank(&self) -> u32 {
        self.rank
    }

    /// The number of ranks.
    pub fn ranks(&self) -> u32 {
        self.shape.ranks
    }

    /// The shape that a profile must have to apply.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// `Shm` if all ranks are on one host, `Tcp` if every pair uses that, and `Auto` for a mix.
    pub fn transport(&self) -> Transport {
        self.transport
    }

    /// The ranks in the order that they stand in rings and trees: the profile's, or else by host and along the
    /// GPUs' links.
    #[doc(hidden)]
    pub fn order(&self) -> &[u32] {
        self.planner.order()
    }

    /// How this rank reaches `peer`, if that is another rank.
    pub fn path_to(&self, peer: u32) -> Option<Path> {
        (peer != self.rank && peer < self.ranks()).then(|| self.launcher.wiring.path_to(peer))
    }

    /// The paths in use in the whole job, each with its number of pairs.
    #[doc(hidden)]
    pub fn paths(&self) -> Vec<(Path, u64)> {
        Path::ALL.into_iter().zip(self.launcher.wiring.pairs).filter(|(_, pairs)| *pairs > 0).collect()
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
        self.launcher.wiring.queues
    }

    /// The profile in use, if one of the given ones fits the job.
    pub fn profile(&self) -> Option<&Profile> {
        self.planner.profile()
    }

    /// What `collective` would run with on a whole buffer of `bytes`: the forced candidate, else
    /// the profile's rule, else the default.
    pub fn candidate_for(&self, collective: Collective, bytes: u64) -> Candidate {
        self.planner.candidate(collective, bytes)
    }

    /// Runs `collective` with `candidate` at every size, or with `None`, chooses by size again.
    /// Every rank must do the same.
    pub fn force(&mut self, collective: Collective, candidate: Option<Candidate>) -> Result<(), Error> {
        self.planner.force(collective, candidate)
    }

    /// What the latest call runs with.
    pub fn last_setting(&self) -> Option<Setting> {
        self.last_setting
    }

    /// Sets how long the kernels of later calls may wait for a peer.
    pub fn set_timeout(&mut self, timeout: Duration) -> Result<(), Error> {
        let nanos = check_timeout("timeout", timeout)?.as_nanos() as u64;
        self.launcher.signals.timeout_nanos.store(nanos, Relaxed);
        Ok(())
    }

    /// A handle that can end this communicator's calls.
    pub fn abort_handle(&self) -> AbortHandle {
        AbortHandle { rank: self.rank, global_rank: self.global_rank, alarm: self.alarm.clone() }
    }

    /// Fails if a kernel of this rank has given up. It does not wait for those that are running.
    pub fn check(&self) -> Result<(), Error> {
        // The service thread is asking the peers who is at fault, which takes a few seconds at most.
        while self.launcher.signals.status().ending.load(Acquire) != RUNNING {
            self.alarm.check()?;
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }

    /// Waits for every call so far, and for their data to leave. It fails unless their outputs are right.
    pub fn synchronize(&self) -> Result<(), Error> {
        self.launcher.wait().map_err(|error| self.alarm.raise(error))?;
        self.check()?;
        let (signals, start) = (&self.launcher.signals, Instant::now());
        while signals.unsent.load(Relaxed) > 0 {
            self.alarm.check()?;
            if start.elapsed() > signals.timeout() {
                let message = format!(
                    "rank {} has sent data that a peer did not take in {:?}",
                    self.global_rank,
                    signals.timeout()
                );
                return Err(self.alarm.raise(Error::new(ErrorKind::Timeout, message)));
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
        // A refused call counts too. If only this rank skips it, the next one must not pair up
        // with what the others are still in.
        self.calls += 1;
        let call = call.normalised();
        let extents = match buffers {
            DeviceBuffers::Separate(input, output) => Extents::Separate(input.extent(), output.extent()),
            DeviceBuffers::InPlace(whole) => Extents::InPlace(whole.extent()),
        };
        let operands = extents.check(call, self.rank, self.ranks())?;
        let part = self.plan(self.calls, call, 0, operands)?;
        // SAFETY: the operands were checked, and the caller vouches for them and the stream.
        unsafe { self.launch(call, [Some(part), None], stream) }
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
        let legs = check_exchange(datatype, side(outgoing), side(incoming), self.rank, self.ranks())?;
        let mut parts = [None, None];
        for (part, (call, receiver, operands)) in parts.iter_mut().zip(legs.into_iter().flatten()) {
            *part = Some(self.plan(0, call, receiver, operands)?);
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
            Extents::Separate(input.extent(), output.extent()).check(call, self.rank, self.ranks())?;
        let program = Program::accumulation();
        let candidate = Candidate {
            protocol: Some(Protocol::Simple),
            channels: Some(u32::MAX),
            ..Candidate::new(program.pattern.algorithm)
        };
        let partition = self.queues().partition(call.collective, candidate, program.blocking, operands.bytes);
        let stamp = Stamp::new(0, call, operands.bytes, partition.setting);
        let part = Part { plan: Arc::new(Plan::new(program)), partition, operands, stamp };
        // SAFETY: as in `run`.
        unsafe { self.launch(call, [Some(part), None], stream) }
    }

    fn plan(&mut self, number: u64, call: Call, receiver: u32, operands: Operands) -> Result<Part, Error> {
        let (plan, candidate) = self.planner.lowered(call, receiver, operands.bytes)?;
        let (_, bytes) = average::executed(call, operands.bytes);
        let partition = self.queues().partition(call.collective, candidate, plan.program.blocking, bytes);
        Ok(Part {
            stamp: Stamp::new(number, call, operands.bytes, partition.setting),
            plan,
            partition,
            operands,
        })
    }

    unsafe fn launch(&mut self, call: Call, parts: [Option<Part>; 2], stream: CUstream) -> Result<(), Error> {
        self.check().and_then(|()| self.alarm.check())?;
        let Some(first) = &parts[0] else {
            return Ok(());
        };
        self.last_setting = Some(first.partition.setting);
        // SAFETY: the caller vouches for the stream and the operands.
        let launched = unsafe {
            self.launcher.check_stream(stream).and_then(|()| self.launcher.launch(call, parts, stream))
        };
        launched
            .map_err(|error| if error.kind() == ErrorKind::Invalid { error } else { self.alarm.raise(error) })
    }
}

impl Drop for Communicator {
    fn drop(&mut self) {
        // Its kernels may be waiting for calls that the peers will never get an answer to.
        if std::thread::panicking() {
            self.abort_handle().abort();
        }
    }
}

impl fmt::Debug for Communicator {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "cuda::Communicator(rank {} of {})", self.rank, self.ranks())
    }
}
