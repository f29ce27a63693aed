//! All that one rank holds on its GPU, and the path from planned programs to a launch.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;

use cudarc::driver::result as cuda;
use cudarc::driver::sys::{self, CUevent, CUstream};
use ringtune_schedule::{GpuQueues, Partition, Pattern};

use super::abi::{self, LANES, Launch, Link, NOBODY, Phase, Status, Work};
use super::driver::{Context, DeviceMemory, Doing, Owned, PinnedMemory};
use super::kernels::{Arena, DeviceProgram, Kernels};
use super::proxy::Transfer;
use super::service::{Request, Service, Signals};
use super::staging::Staging;
use super::wiring::{Path, Wiring};
use crate::average::{self, Widening};
use crate::call::Operands;
use crate::planner::Plan;
use crate::traffic::{Meter, Route};
use crate::transport::{self, Port, Stamp};
use crate::{Call, Communicator, Error, control};

/// How many elements of an integer average are worth another block.
const ELEMENTS_PER_BLOCK: usize = 2048;

/// One program of a launch. Its operands are addresses on the GPU.
pub(super) struct Part {
    pub(super) plan: Arc<Plan>,
    pub(super) partition: Partition,
    pub(super) operands: Operands,
    pub(super) stamp: Stamp,
}

struct Uploaded {
    program: DeviceProgram,
    /// The peers that it reaches by TCP, and on how many channels they are staged.
    far_peers: Vec<u32>,
    staged_channels: u32,
    /// The blocks that it sends to GPUs of this host. The sockets count their own.
    near_blocks: [(Route, u64); 2],
}

pub(super) struct Launcher {
    context: Arc<Context>,
    pub(super) wiring: Wiring,
    pub(super) signals: Arc<Signals>,
    kernels: Kernels,
    rank: u32,
    ranks: u32,
    /// The links, and after them the word that says that a kernel has failed.
    links: DeviceMemory,
    scratch: DeviceMemory,
    /// For integer averages, each with its length. The last is in use. Freeing the others would wait for the GPU.
    wide_buffers: Vec<(DeviceMemory, usize)>,
    arena: Arena,
    programs: BTreeMap<(Pattern, bool), Uploaded>,
    stagings: BTreeMap<(u32, usize), Arc<PinnedMemory>>,
    /// The end of the latest launch.
    last_end: Owned<CUevent>,
    service: Option<(Sender<Request>, JoinHandle<()>)>,
    meter: Meter,
}

const fn link_offset(peer: u32, lane: usize) -> usize {
    (peer as usize * LANES + lane) * size_of::<Link>()
}

impl Launcher {
    /// Every rank calls this together. The service thread takes over `host`'s connections.
    pub(super) fn start(mut host: Communicator, gpu: u32, peer_access: bool) -> Result<Self, Error> {
        let mut launcher = Self::open(&mut host, gpu, peer_access)
            .map_err(|error| host.links.control.alarm().raise(error))?;
        let (service, (sender, requests)) =
            (Service::new(host.links, launcher.signals.clone()), mpsc::channel());
        launcher.service = Some((sender, control::spawn("gpu", move || service.run(&requests))?));
        Ok(launcher)
    }

    fn open(host: &mut Communicator, gpu: u32, peer_access: bool) -> Result<Self, Error> {
        let context = Context::open(gpu)?;
        let (_current, ranks) = (context.enter()?, host.ranks());
        let kernels = Kernels::load(&context)?;
        let wiring = Wiring::connect(host, &context, kernels.resident_blocks, peer_access)?;
        let table_bytes = link_offset(ranks, 0) + size_of::<u32>();
        let links = DeviceMemory::with_zeros(&context, table_bytes, table_bytes)?;
        // SAFETY: each peer's links fit the table, and the null stream always exists.
        unsafe {
            wiring.links().try_for_each(|(peer, lanes)| {
                links.write(link_offset(peer, 0), &lanes, std::ptr::null_mut())
            })?;
            sys::cuStreamSynchronize(std::ptr::null_mut()).doing("copy to the GPU")?;
        }
        let memory = PinnedMemory::pin(&context, size_of::<Status>())?;
        let signals = Arc::new(Signals {
            memory,
            unsent: 0.into(),
            timeout_nanos: (host.links.timeout.as_nanos() as u64).into(),
        });
        signals.status().awaited.store(NOBODY, Relaxed);
        let event =
            cuda::event::create(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING).doing("create an event")?;
        // SAFETY: only this launcher uses the event.
        let last_end = unsafe { Owned::new(&context, event, sys::cuEventDestroy_v2) };
        let scratch = DeviceMemory::allocate(&context, GpuQueues::SCRATCH_BYTES)?;
        let arena = Arena::new(&context)?;
        // No rank may launch, and so wait for another, until all are known to have come this far.
        host.barrier()?;
        Ok(Self {
            context,
            wiring,
            signals,
            kernels,
            rank: host.rank(),
            ranks,
            wide_buffers: Vec::new(),
            links,
            scratch,
            arena,
            programs: BTreeMap::new(),
            stagings: BTreeMap::new(),
            last_end,
            service: None,
            meter: Meter::new(),
        })
    }

    /// Refuses a stream that a call could not be ordered on. Nothing has happened yet.
    ///
    /// # Safety
    /// The stream must be live.
    pub(super) unsafe fn check_stream(&self, stream: CUstream) -> Result<(), Error> {
        let (_current, mut owner) = (self.context.enter()?, std::ptr::null_mut());
        let mut capture = sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        // SAFETY: each call writes one value.
        unsafe {
            sys::cuStreamIsCapturing(stream, &mut capture).doing("use the stream")?;
            if capture != sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE {
                return Err(Error::invalid(
                    "stream",
                    "is being captured, and a call cannot be replayed from a graph",
                ));
            }
            sys::cuStreamGetCtx(stream, &mut owner).doing("use the stream")?;
        }
        self.check_context(owner)
    }

    pub(super) fn check_context(&self, owner: sys::CUcontext) -> Result<(), Error> {
        if owner == self.context.raw {
            Ok(())
        } else {
            Err(Error::invalid("stream", "is not of the communicator's GPU"))
        }
    }

    /// Puts one kernel on `stream`.
    ///
    /// # Safety
    /// The stream must have passed [`Self::check_stream`], and the operands must stay valid until the kernel has ended.
    pub(super) unsafe fn launch(
        &mut self,
        call: Call,
        mut parts: [Option<Part>; 2],
        stream: CUstream,
    ) -> Result<(), Error> {
        let _current = self.context.enter()?;
        // Launches share queues and counters, so one on another stream must wait for the last.
        // SAFETY: the event is this launcher's, and the caller vouches for the stream.
        unsafe { sys::cuStreamWaitEvent(stream, self.last_end.raw, 0) }.doing("order two streams")?;
        let mut average = None;
        if let Some(Part { operands, .. }) = &mut parts[0]
            && let Some(widening) = Widening::of(call, *operands, self.rank, self.ranks)
        {
            *operands = widening.wide_operands(self.wide_buffer(widening.wide_bytes())?);
            average = Some((widening, *operands));
        }
        let (executed, _) = average::executed(call, 0);
        let (mut work, mut transfers) = ([Work::default(); 2], Vec::new());
        for (work, Part { plan, partition, operands, stamp }) in
            work.iter_mut().zip(parts.into_iter().flatten())
        {
            // SAFETY: the caller vouches for the stream.
            let uploaded = unsafe { self.prepare(&plan, partition.setting.channels, stream) }?;
            let (input, output) = (operands.input.addr() as u64, operands.output.addr() as u64);
            *work = Work { input, output, stamp: bytemuck::cast(stamp), ..uploaded.program.work(&partition) };
            let scratch_bytes = work.channels as usize * plan.scratch_blocks * partition.slice_bytes;
            assert!(scratch_bytes <= GpuQueues::SCRATCH_BYTES, "partial results must fit the scratch memory");
            let (near_blocks, blocks) = (uploaded.near_blocks, u64::from(plan.program.blocking.blocks));
            transfers.extend((!uploaded.far_peers.is_empty()).then(|| Transfer::new(plan, partition, stamp)));
            for (route, sent) in near_blocks {
                self.meter.add(route, sent * partition.bytes as u64 / blocks);
            }
        }
        // Before the launch, which returns only at the kernel's end under CUDA_LAUNCH_BLOCKING.
        if !transfers.is_empty() {
            self.signals.unsent.fetch_add(1, Relaxed);
            self.request(Request::Carry(transfers));
        }
        let launch = Launch {
            work,
            links: self.links.raw,
            scratch: self.scratch.raw,
            status: self.signals.memory.raw as u64,
            has_failed: self.links.raw + link_offset(self.ranks, 0) as u64,
            timeout_nanos: self.signals.timeout_nanos.load(Relaxed),
            datatype: executed.datatype as u32,
            op: executed.op as u32,
            ranks: self.ranks,
            phase: Phase::Collective,
        };
        let conversion = |phase, input: *const u8, output: *mut u8, elements: usize| {
            let channels = elements
                .div_ceil(ELEMENTS_PER_BLOCK)
                .clamp(1, self.wiring.queues.resident_blocks as usize) as u32;
            let (input, output) = (input.addr() as u64, output.addr() as u64);
            let work = Work { input, output, bytes: elements as u64, channels, ..Work::default() };
            Launch { work: [work, Work::default()], datatype: call.datatype as u32, phase, ..launch }
        };
        let [before, after] =
            average.map_or([None; 2], |(Widening { narrow, inputs, outputs, .. }, wide)| {
                [
                    conversion(Phase::Widen, narrow.input, wide.input.cast_mut(), inputs),
                    conversion(Phase::Narrow, wide.output, narrow.output, outputs.len()),
                ]
                .map(Some)
            });
        // SAFETY: this launcher waits for the event before it frees anything, and the caller vouches for the rest.
        unsafe {
            for launch in [before, Some(launch), after].into_iter().flatten() {
                self.kernels.launch(launch, stream)?;
            }
            cuda::event::record(self.last_end.raw, stream).doing("record an event")?;
        }
        Ok(())
    }

    /// The start of at least `bytes` on the GPU. Launches run one at a time, so all share it.
    fn wide_buffer(&mut self, bytes: usize) -> Result<*mut u8, Error> {
        if self.wide_buffers.last().is_none_or(|(_, length)| *length < bytes) {
            let length = bytes.next_power_of_two().max(1 << 20);
            self.wide_buffers.push((DeviceMemory::allocate(&self.context, length)?, length));
        }
        let (memory, _) = self.wide_buffers.last().expect("one is large enough");
        Ok(std::ptr::without_provenance_mut(memory.raw as usize))
    }

    fn request(&self, request: Request) {
        if let Some((sender, _)) = &self.service {
            // The thread ends only once this sender is gone.
            let _ = sender.send(request);
        }
    }

    /// At its first use, copies a program to the GPU and stages the lanes that it needs to other hosts.
    unsafe fn prepare(&mut self, plan: &Plan, channels: u32, stream: CUstream) -> Result<&Uploaded, Error> {
        let pattern = plan.program.pattern;
        let key = (pattern, plan.is_ordered);
        if !self.programs.contains_key(&key) {
            // SAFETY: the caller vouches for the stream.
            let program = unsafe { self.arena.upload(&plan.program, stream) }?;
            let far_peers = plan
                .program
                .peers()
                .into_iter()
                .filter(|peer| self.wiring.path_to(*peer) == Path::Tcp)
                .collect();
            let near_blocks =
                [(Route::Peer, Path::Peer), (Route::HostMemory, Path::HostMemory)].map(|(route, path)| {
                    let sends = plan
                        .program
                        .steps
                        .iter()
                        .filter(|step| step.send.is_some_and(|peer| self.wiring.path_to(peer) == path));
                    (
                        route,
                        sends.filter_map(|step| step.spans().next()).map(|span| u64::from(span.count)).sum(),
                    )
                });
            self.programs.insert(key, Uploaded { program, far_peers, staged_channels: 0, near_blocks });
        }
        for channel in self.programs[&key].staged_channels..channels {
            for index in 0..self.programs[&key].far_peers.len() {
                // SAFETY: as above.
                unsafe { self.stage(self.programs[&key].far_peers[index], pattern, channel, stream) }?;
            }
        }
        let uploaded = self.programs.get_mut(&key).expect("it is uploaded");
        uploaded.staged_channels = uploaded.staged_channels.max(channels);
        Ok(uploaded)
    }

    unsafe fn stage(
        &mut self,
        peer: u32,
        Pattern { collective, .. }: Pattern,
        channel: u32,
        stream: CUstream,
    ) -> Result<(), Error> {
        let lane = abi::first_lane(collective) + channel as usize;
        if self.stagings.contains_key(&(peer, lane)) {
            return Ok(());
        }
        let slot_bytes = self.wiring.queues.slot_bytes(collective, channel);
        let (staging, memory) = Staging::new(&self.context, slot_bytes, self.kernels.counter_mask)?;
        // SAFETY: the link fits the table, no kernel uses it yet, and the caller vouches for the stream.
        unsafe { self.links.write(link_offset(peer, lane), &[staging.link()], stream) }?;
        self.stagings.insert((peer, lane), memory);
        self.request(Request::Stage(
            Port { peer, lane: transport::first_lane(collective) + channel as usize },
            staging,
        ));
        Ok(())
    }

    /// Waits until every launch has ended, which each does by its deadline.
    pub(super) fn wait(&self) -> Result<(), Error> {
        let _current = self.context.enter()?;
        // SAFETY: the event is this launcher's. One that was never recorded counts as done.
        unsafe { cuda::event::synchronize(self.last_end.raw) }.doing("finish a kernel")
    }
}

impl Drop for Launcher {
    fn drop(&mut self) {
        let _ = self.wait();
        if let Some((requests, thread)) = self.service.take() {
            drop(requests);
            let _ = thread.join();
        }
    }
}
