//! All that one rank holds on its GPU, and the path from planned programs to a launch.

use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use cudarc::driver::sys::{self, CUstream};
use ringtune_schedule::{GpuQueues, Partition};
use ringtune_telemetry::Ticket;

use super::abi::{DeviceWork, KernelStatus, LaunchArguments, LaunchPhase, MAX_WORKS, NOBODY};
use super::block_budget::{BlockBudget, Reservation};
use super::capture::LaunchStream;
use super::device_buckets::DeviceBuckets;
use super::driver::{DeviceMemory, DriverResult, OwnStream, PinnedMemory, PrimaryContext};
use super::kernels::KernelModule;
use super::paths::GpuPaths;
use super::programs::Programs;
use super::proxy::ProxyTransfer;
use super::proxy_handle::ProxyHandle;
use super::proxy_thread::SharedStatus;
use super::sequence::Sequence;
use super::timing::LaunchTimer;
use crate::average::{self, Widening};
use crate::call::{CheckedCall, OpQueue, Operands};
use crate::planner::CallPlan;
use crate::traffic::Meter;
use crate::transport::MessageHeader;
use crate::{Communicator, Error, control};

/// How many elements of an integer average are worth another block.
const ELEMENTS_PER_BLOCK: usize = 2048;
/// The driver tells of a graph's end from a thread of its own, a little after it is destroyed.
const GRAPH_RELEASE_TIME: Duration = Duration::from_millis(250);

/// One program of a launch. Its operands are addresses on the GPU.
pub(super) struct LaunchPart {
    pub(super) queue: OpQueue,
    pub(super) checked: CheckedCall,
    pub(super) plan: Arc<CallPlan>,
    pub(super) partition: Partition,
    pub(super) header: MessageHeader,
}

/// Which earlier calls of its communicator a call waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CallOrder {
    /// All that were made in this order, and all collectives.
    Total,
    /// A collective waits for collectives, and a message for those between the same sender and receiver.
    ByQueue,
}

/// Turns planned calls into kernel launches.
///
/// It owns the rank's GPU resources: the kernel, the table of links to the peers' queues, the uploaded programs, and the
/// proxy thread. [`Self::close`] waits until no launch and no graph can use them.
pub(super) struct Launcher {
    /// It is dropped first, since its connections may have registered the memory below.
    proxy: ProxyHandle,
    pub(super) context: Arc<PrimaryContext>,
    pub(super) paths: GpuPaths,
    pub(super) shared: Arc<SharedStatus>,
    kernels: KernelModule,
    rank: u32,
    ranks: u32,
    programs: Programs,
    scratch: DeviceMemory,
    /// For integer averages, each with its length. The last is in use. Freeing the others would wait for the GPU.
    wide_buffers: Vec<(DeviceMemory, usize)>,
    pub(super) buckets: DeviceBuckets,
    /// For work that is no caller's, and must stay out of their graphs.
    pub(super) own_stream: OwnStream,
    budget: Arc<BlockBudget>,
    reservations: BTreeMap<OpQueue, Arc<Reservation>>,
    /// Each graph with a call of this communicator holds a reference.
    graphs: Arc<()>,
    meter: Meter,
}

impl Launcher {
    /// Every rank calls this together. The proxy thread takes over `host`'s connections.
    pub(super) fn start(mut host: Communicator, gpu: u32, peer_access: bool) -> Result<Self, Error> {
        let abort_state = host.connections.control.abort_state().clone();
        let fail = |error| abort_state.abort(error);
        let context = PrimaryContext::open(gpu).map_err(fail)?;
        let (_current, rank, ranks) = (context.enter().map_err(fail)?, host.rank(), host.ranks());
        let (kernels, budget) = (KernelModule::load(&context).map_err(fail)?, BlockBudget::of(&context));
        let paths = GpuPaths::connect(&mut host, &context, (&budget, kernels.resident_blocks), peer_access)
            .map_err(fail)?;
        let programs = Programs::new(&context, &paths, ranks, kernels.counter_mask).map_err(fail)?;
        let shared = Arc::new(SharedStatus {
            timer: abort_state.recorder.clone().map(|recorder| LaunchTimer::new(recorder, &context)),
            memory: PinnedMemory::pin(&context, size_of::<KernelStatus>()).map_err(fail)?,
            abort_state: abort_state.clone(),
            failure_hook: None.into(),
            unsent: Arc::default(),
            timeout_nanos: (host.connections.timeout.as_nanos() as u64).into(),
        });
        shared.status().awaited.store(NOBODY, Relaxed);
        let scratch = DeviceMemory::allocate(&context, GpuQueues::SCRATCH_BYTES).map_err(fail)?;
        let own_stream = OwnStream::create(&context).map_err(fail)?;
        // SAFETY: the context is current, and the stream is new.
        let buckets = DeviceBuckets::new(unsafe { Sequence::new(&context, own_stream.raw) }.map_err(fail)?);
        // A kernel would wait for a rank that failed here, so none may launch until all have succeeded.
        host.barrier()?;
        Ok(Self {
            proxy: ProxyHandle::start(host.connections, shared.clone()).map_err(fail)?,
            context,
            paths,
            shared,
            kernels,
            rank,
            ranks,
            programs,
            scratch,
            wide_buffers: Vec::new(),
            buckets,
            own_stream,
            budget,
            reservations: BTreeMap::new(),
            graphs: Arc::default(),
            meter: Meter::new(),
        })
    }

    /// Refuses a stream that a call could not be ordered on.
    ///
    /// # Safety
    /// As for [`LaunchStream::new`], with this launcher's context.
    pub(super) unsafe fn stream(&self, raw: CUstream) -> Result<LaunchStream, Error> {
        let mut owner = std::ptr::null_mut();
        // SAFETY: it writes one value, and the caller vouches for the stream.
        unsafe {
            sys::cuStreamGetCtx(raw, &mut owner).doing("use the stream")?;
            self.context.check_owns(owner)?;
            LaunchStream::new(raw, &self.graphs)
        }
    }

    /// Puts one kernel on `stream`, for one collective or for messages of different queues. There are `tickets` only if
    /// the timer has room.
    ///
    /// # Safety
    /// The operands must stay valid until the kernel has ended.
    pub(super) unsafe fn launch(
        &mut self,
        parts: &[LaunchPart],
        tickets: Vec<Ticket>,
        order: CallOrder,
        stream: &LaunchStream,
    ) -> Result<(), Error> {
        let CheckedCall { call, operands, .. } = parts[0].checked;
        let average = match Widening::of(call, operands, self.rank, self.ranks) {
            Some(widening) => {
                Some((widening.wide_operands(self.wide_buffer(widening.wide_bytes())?), widening))
            }
            None => None,
        };
        let (mut work, mut transfers) = ([DeviceWork::default(); MAX_WORKS], Vec::new());
        for (index, part) in parts.iter().enumerate() {
            let operands = average.as_ref().map_or(part.checked.operands, |(wide, _)| *wide);
            work[index] = self.prepare(part, operands, &mut transfers, stream)?;
        }
        let (executed, _) = average::executed(call, 0);
        let main = LaunchArguments {
            work,
            links: self.programs.links(),
            scratch: self.scratch.raw,
            status: self.shared.memory.raw as u64,
            has_failed: self.programs.failure_flag(),
            timeout_nanos: self.shared.timeout_nanos.load(Relaxed),
            datatype: executed.datatype as u32,
            op: executed.op as u32,
            ranks: self.ranks,
            phase: LaunchPhase::Collective,
        };
        let conversion = |phase, input: *const u8, output: *mut u8, elements: usize| {
            let channels = elements
                .div_ceil(ELEMENTS_PER_BLOCK)
                .clamp(1, self.paths.queues.resident_blocks as usize) as u32;
            let (input, output, mut work) = (input.addr() as u64, output.addr() as u64, main.work);
            work[0] = DeviceWork { input, output, bytes: elements as u64, channels, ..DeviceWork::default() };
            LaunchArguments { work, datatype: call.datatype as u32, phase, ..main }
        };
        let launches = match average {
            Some((wide, Widening { narrow, inputs, outputs, .. })) => vec![
                conversion(LaunchPhase::Widen, narrow.input, wide.input.cast_mut(), inputs),
                main,
                conversion(LaunchPhase::Narrow, wide.output, narrow.output, outputs.len()),
            ],
            None => vec![main],
        };
        // Launches of one queue share links and counters, so one on another stream must wait for the last.
        let mut queues = Vec::from_iter(parts.iter().map(|part| part.queue));
        if order == CallOrder::Total && queues[0] != OpQueue::Collectives {
            queues.insert(0, OpQueue::Collectives);
        }
        let own = queues.into_iter().map(|queue| self.reservation(queue)).collect::<Result<_, _>>()?;
        // The conversions wait for no peer, so their blocks need no reservation.
        self.budget.launch(own, main.blocks(), stream, || {
            // Before the launch, which returns only at the kernel's end under CUDA_LAUNCH_BLOCKING.
            if !transfers.is_empty() {
                self.proxy.carry(transfers, stream)?;
            }
            // SAFETY: this launcher waits for its launches before it frees anything, and the caller vouches for the rest.
            let launch =
                || launches.into_iter().try_for_each(|one| unsafe { self.kernels.launch(one, stream.raw) });
            match self.shared.timer.as_ref().filter(|_| !tickets.is_empty()) {
                Some(timer) => timer.time(parts[0].queue, tickets, stream, launch),
                None => launch(),
            }
        })
    }

    /// The kernel's work for `part`. What the proxy must do for it is added to `transfers`.
    fn prepare(
        &mut self,
        LaunchPart { queue, plan, partition, header, .. }: &LaunchPart,
        operands: Operands,
        transfers: &mut Vec<ProxyTransfer>,
        stream: &LaunchStream,
    ) -> Result<DeviceWork, Error> {
        // A graph would repeat the copies at every replay, from memory that is gone by then, and reset the links.
        let copies = if stream.capture.is_some() { self.own_stream.raw } else { stream.raw };
        let channels = partition.setting.channels;
        // SAFETY: the stream is live and not capturing, and its context is current.
        let uploaded = unsafe { self.programs.prepare(plan, channels, (&self.paths, &self.proxy), copies) }?;
        let scratch_bytes = channels as usize * plan.scratch_blocks * partition.slice_bytes;
        assert!(scratch_bytes <= GpuQueues::SCRATCH_BYTES, "partial results must fit the scratch memory");
        if !uploaded.proxied_peers.is_empty() {
            transfers.push(ProxyTransfer::new(*queue, plan.clone(), *partition, *header));
        }
        if stream.capture.is_some() {
            self.own_stream.wait()?;
        } else {
            for (route, sent) in uploaded.local_blocks {
                self.meter
                    .add(route, sent * partition.bytes as u64 / u64::from(plan.program.blocking.blocks));
            }
        }
        let (input, output) = (operands.input.addr() as u64, operands.output.addr() as u64);
        Ok(DeviceWork { input, output, header: bytemuck::cast(*header), ..uploaded.program.work(partition) })
    }

    fn reservation(&mut self, queue: OpQueue) -> Result<Arc<Reservation>, Error> {
        if !self.reservations.contains_key(&queue) {
            // SAFETY: the context is current, and no graph captures this launcher's own stream.
            let launches = unsafe { Sequence::new(&self.context, self.own_stream.raw) }?;
            self.reservations.insert(queue, self.budget.reserve(launches, queue != OpQueue::Collectives));
        }
        Ok(self.reservations[&queue].clone())
    }

    /// The start of at least `bytes` on the GPU. Collectives run one at a time, so all share it.
    fn wide_buffer(&mut self, bytes: usize) -> Result<*mut u8, Error> {
        if self.wide_buffers.last().is_none_or(|(_, length)| *length < bytes) {
            let length = bytes.next_power_of_two().max(1 << 20);
            self.wide_buffers.push((DeviceMemory::allocate(&self.context, length)?, length));
        }
        let (memory, _) = self.wide_buffers.last().expect("one is large enough");
        Ok(std::ptr::without_provenance_mut(memory.raw as usize))
    }

    /// Waits until every launch and replay has ended, which each does by its deadline.
    pub(super) fn wait(&self) -> Result<(), Error> {
        self.reservations.values().try_for_each(|reservation| reservation.launches.wait())
    }

    pub(super) fn is_idle(&self) -> bool {
        self.reservations.values().all(|reservation| reservation.launches.has_ended())
    }

    pub(super) fn is_in_graphs(&self) -> bool {
        Arc::strong_count(&self.graphs) > 1
    }

    /// Frees everything: now, or if a graph can still replay a call, from a thread that waits for that graph's end.
    pub(super) fn close(self) {
        let free = |launcher: Self| _ = (launcher.wait(), launcher.buckets.steps.wait());
        let start = Instant::now();
        while self.is_in_graphs() && start.elapsed() < GRAPH_RELEASE_TIME {
            std::thread::sleep(Duration::from_millis(1));
        }
        if !self.is_in_graphs() {
            return free(self);
        }
        tracing::warn!(
            "a CUDA graph outlives its communicator, so nothing can tell whether its replays succeed"
        );
        // Without a thread, a leak is better than a replay on freed memory.
        let launcher = ManuallyDrop::new(self);
        let _ = control::spawn("graphs", move || {
            let launcher = ManuallyDrop::into_inner(launcher);
            while launcher.is_in_graphs() {
                std::thread::sleep(GRAPH_RELEASE_TIME);
            }
            free(launcher);
        });
    }
}
