//! The `Cuda` backend: the engine, on GPU memory.

use std::ops::Range;
use std::time::Duration;

use ringtune_api::{Group, Offer, Transfer};
use ringtune_core::{Backend, Candidate, Collective, Fingerprint, Profile, Setting};
use ringtune_engine::cuda::{self, DeviceBuffers, Region};
use ringtune_engine::{Communicator, Options};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::compute::Multiprocessors;
use crate::gpu::{MAX_CHEAP_READ, RankGpu};
use crate::measure::{CallBuffer, CallLayout, CallOptions, Executor, StepReplay, line_up};

/// Where the engine's ranks on one node run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CudaSetup {
    /// The GPU of the node's first rank. The others follow it.
    pub(crate) first_gpu: u32,
    /// Puts all ranks on the first GPU, which can prove them right but not time them.
    pub(crate) shares_gpu: bool,
    pub(crate) avoids_peer_access: bool,
}

impl CudaSetup {
    /// A GPU for each rank, from `first_gpu` on.
    pub fn new(first_gpu: u32) -> Self {
        Self { first_gpu, shares_gpu: false, avoids_peer_access: false }
    }

    /// A rank's GPU, and its communicator there. `local_rank` counts from the node's first rank.
    pub(crate) fn connect(
        &self,
        control: &mut Communicator,
        local_rank: u32,
        mut options: Options,
        stall: Duration,
    ) -> Result<(u32, cuda::Communicator), Error> {
        let ordinal = self.first_gpu + if self.shares_gpu { 0 } else { local_rank };
        options.peer_access &= !self.avoids_peer_access;
        let mut communicator = cuda::Communicator::new(control, ordinal, &options)?;
        communicator.set_timeout(stall)?;
        Ok((ordinal, communicator))
    }
}

pub(crate) struct CudaExecutor {
    communicator: cuda::Communicator,
    gpu: RankGpu,
    compute: Option<Multiprocessors>,
}

impl CudaExecutor {
    pub(crate) fn new((ordinal, communicator): (u32, cuda::Communicator)) -> Result<Self, Error> {
        Ok(Self { communicator, gpu: RankGpu::open(ordinal)?, compute: None })
    }
}

fn region(gpu: &RankGpu, buffer: CallBuffer, range: &Range<usize>) -> Region {
    Region { address: gpu.address(buffer, range), bytes: range.len() }
}

impl Executor for CudaExecutor {
    fn backend(&self) -> Backend {
        Backend::Cuda
    }

    fn profile<'a>(&'a self, _: &'a Communicator) -> Option<&'a Profile> {
        self.communicator.profile()
    }

    fn candidate_for(&self, _: &Communicator, collective: Collective, bytes: u64) -> Option<Candidate> {
        Some(self.communicator.candidate_for(collective, bytes))
    }

    fn prepare(&mut self, _: Group, bytes: usize) -> Result<(), Error> {
        self.gpu.reserve(bytes)
    }

    fn fill(&mut self, buffer: CallBuffer, range: Range<usize>, period: &[u8]) -> Result<(), Error> {
        self.gpu.fill(buffer, range, period)
    }

    fn read_output(&mut self, range: Range<usize>, show: &mut dyn FnMut(usize, &[u8])) -> Result<(), Error> {
        self.gpu.read_output(range, show)
    }

    fn time(
        &mut self,
        _: &mut Communicator,
        layout: &CallLayout,
        options: CallOptions,
        calls: u32,
    ) -> Result<Duration, Error> {
        let (Self { communicator, gpu, .. }, call) = (self, layout.call);
        let (input, output) =
            (region(gpu, CallBuffer::Input, &layout.given), region(gpu, CallBuffer::Output, &layout.result));
        let buffers = match options.in_place {
            true => DeviceBuffers::InPlace(region(gpu, CallBuffer::Output, &(0..layout.bytes))),
            false => DeviceBuffers::Separate(input, output),
        };
        let (next, previous) = CallLayout::neighbours(communicator.rank(), communicator.ranks());
        communicator.force(call.collective, options.candidate)?;
        let mut call_once = |_| {
            // SAFETY: `address` has checked the ranges, and nothing else uses them until `time` has waited.
            unsafe {
                match call.collective {
                    Collective::SendRecv => communicator.exchange(
                        call.datatype,
                        Some((input, next)),
                        Some((output, previous)),
                        gpu.stream,
                    ),
                    _ => communicator.run(call, buffers, gpu.stream),
                }
            }
        };
        // A kernel ends by its own deadline, so there is nothing to watch for meanwhile.
        let elapsed = gpu.time(|| Ok((0..calls).try_for_each(&mut call_once)?), || Ok(()))?;
        communicator.synchronize()?;
        Ok(elapsed)
    }

    fn time_step(&mut self, control: &mut Communicator, replay: &StepReplay<'_>) -> Result<Duration, Error> {
        let Self { communicator, gpu, compute } = self;
        let compute = Multiprocessors::once(compute, gpu)?;
        replay.flows.iter().try_for_each(|flow| communicator.force(flow.collective, flow.candidate))?;
        let start = |transfer| {
            let CallLayout { call, given, result, .. } = replay.layout(transfer);
            let (input, output) =
                (region(gpu, CallBuffer::Input, &given), region(gpu, CallBuffer::Output, &result));
            // SAFETY: `address` has checked the ranges, and only the calls of this stream use them.
            Ok(unsafe {
                match transfer {
                    Transfer::Collective(..) => {
                        communicator.run(call, DeviceBuffers::Separate(input, output), gpu.stream)
                    }
                    Transfer::Send(peer, _) => {
                        communicator.exchange(call.datatype, Some((input, peer)), None, gpu.stream)
                    }
                    Transfer::Recv(peer, _) => {
                        communicator.exchange(call.datatype, None, Some((output, peer)), gpu.stream)
                    }
                }
            }?)
        };
        line_up(control)?;
        let elapsed = compute.time(gpu, &replay.actions, start, |_| Ok(()))?;
        communicator.synchronize()?;
        Ok(elapsed)
    }

    fn observe(
        &mut self,
        control: &mut Communicator,
        layout: &CallLayout,
        options: CallOptions,
    ) -> Result<Setting, Error> {
        self.time(control, layout, options, 1)?;
        Ok(self.communicator.last_setting().expect("a call has just run"))
    }

    fn offer(&self, collective: Collective) -> Result<Offer, Error> {
        let with_protocols = |algorithm| {
            self.communicator
                .protocols()
                .iter()
                .map(move |one| Candidate { protocol: Some(*one), ..Candidate::new(algorithm) })
        };
        let paths: Vec<_> =
            self.communicator.paths().iter().map(|(path, pairs)| format!("{path} x{pairs}")).collect();
        Ok(Offer {
            choices: Backend::Cuda.algorithms(collective).iter().copied().flat_map(with_protocols).collect(),
            channels: self.communicator.max_channels(collective),
            nodes: self.communicator.shape().nodes,
            facts: Fingerprint::from_iter([(Fingerprint::PATHS, paths.join(", "))]),
        })
    }

    fn reads_cheaply(&self, bytes: usize) -> bool {
        bytes <= MAX_CHEAP_READ
    }
}
