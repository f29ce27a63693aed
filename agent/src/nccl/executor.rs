//! One rank's NCCL communicators, and its calls on them.

use std::ops::Range;
use std::time::Duration;

use ringtune_api::{Group, Offer, Transfer};
use ringtune_core::{
    Algorithm, Backend, Candidate, Collective, DataType, NCCL_COLLECTIVES, Protocol, Setting, Switches,
};
use ringtune_engine::{Call, Communicator};

use super::library::{self, Comm, ID_BYTES, Nccl};
use super::plugin::{Plugin, setting_in};
use super::setup::LOG_VARIABLE;
use super::watchdog::Watchdog;
use super::{NcclSetup, log};
use crate::Error;
use crate::compute::Multiprocessors;
use crate::gpu::{MAX_CHEAP_READ, RankGpu};
use crate::measure::{CallBuffer, CallLayout, CallOptions, Executor, StepReplay, line_up};

struct GroupCommunicator {
    group: Group,
    /// This rank's place in it.
    place: u32,
    comm: Comm,
    /// What a survey found, but for the choices, which depend on the call.
    offer: Option<Offer>,
}

pub(crate) struct NcclExecutor {
    nccl: Nccl,
    plugin: Plugin,
    gpu: RankGpu,
    members: Vec<GroupCommunicator>,
    /// The index of the member that calls are made on.
    current: usize,
    watchdog: Watchdog,
    compute: Option<Multiprocessors>,
}

/// What stands for the calls that NCCL makes of sends and receives, of which it tells a profiler no setting.
const POINT_TO_POINT: Setting = Setting {
    algorithm: Algorithm::Direct,
    protocol: Protocol::Simple,
    channels: 0,
    chunk_bytes: None,
    settings: Switches::NONE,
};

impl GroupCommunicator {
    /// Puts one call on the GPU's stream. For SendRecv, `peers` are whom it sends to and receives from.
    fn enqueue(
        &self,
        nccl: &Nccl,
        gpu: &RankGpu,
        layout: &CallLayout,
        source: CallBuffer,
        peers: [Option<u32>; 2],
    ) -> Result<(), Error> {
        let buffers = [gpu.address(source, &layout.given), gpu.address(CallBuffer::Output, &layout.result)];
        let share = layout.bytes / self.group.ranks as usize;
        let peer_buffers = |side: usize| -> Vec<_> {
            match layout.call.collective {
                Collective::SendRecv => {
                    peers[side].map(|peer| (peer, buffers[side], layout.bytes)).into_iter().collect()
                }
                _ => (0..self.group.ranks)
                    .map(|peer| (peer, buffers[side] + u64::from(peer) * share as u64, share))
                    .collect(),
            }
        };
        let count = layout.given.len().min(layout.result.len()) / layout.call.datatype.bytes();
        // SAFETY: `address` has checked both ranges, and whoever times the call waits for it.
        unsafe {
            match NCCL_COLLECTIVES.contains(&layout.call.collective) {
                true => nccl.enqueue(layout.call, buffers, count, self.comm, gpu.stream),
                false => nccl.exchange(&peer_buffers(0), &peer_buffers(1), self.comm, gpu.stream),
            }
        }
    }
}

impl NcclExecutor {
    /// Creates this rank's communicator of each group. `place` is the rank's among those of its node.
    pub(crate) fn connect(
        control: &mut Communicator,
        setup: &NcclSetup,
        place: u32,
        stall: Duration,
    ) -> Result<Self, Error> {
        let mut gpu = RankGpu::open(setup.first_gpu + if setup.shares_gpu { 0 } else { place })?;
        let nccl = library::load(&setup.node.library.path).and_then(Nccl::bind).map_err(Error::Rank)?;
        let plugin = Plugin::open(&setup.node.plugin).map_err(Error::Rank)?;
        let whole = [Group::whole(control.shape().nodes, control.ranks())];
        let mut members = Vec::new();
        for &group in if setup.groups.is_empty() { &whole } else { &setup.groups[..] } {
            let log_start = setup.surveys.then(|| read_log().len());
            let comm = join(control, &nccl, group)?;
            if !setup.is_untouched && (plugin.nodes)() == 0 {
                return Err(Error::Rank(
                    "NCCL did not load ringtune's plugin; NCCL_DEBUG=INFO shows why".into(),
                ));
            }
            let offer = log_start.map(|start| survey(&nccl, &plugin, &mut gpu, comm, start)).transpose()?;
            members.push(GroupCommunicator { group, place: group.place(control.rank()), comm, offer });
        }
        let watchdog =
            Watchdog::start(nccl, members.iter().map(|member| member.comm).collect(), control.rank(), stall)?;
        Ok(Self { nccl, plugin, gpu, members, current: 0, watchdog, compute: None })
    }
}

/// All of a group's communicators are created at once, each from the id of its first member.
fn join(control: &mut Communicator, nccl: &Nccl, group: Group) -> Result<Comm, Error> {
    let (rank, leader) = (control.rank(), group.leader(control.rank()));
    let own = if rank == leader { nccl.unique_id()? } else { [0; ID_BYTES] };
    let mut ids = vec![[0; ID_BYTES]; control.ranks() as usize];
    control.all_gather(&own, ids.as_flattened_mut())?;
    nccl.join(ids[leader as usize], group.place(rank), group.ranks)
}

fn read_log() -> String {
    let bytes = std::env::var_os(LOG_VARIABLE).and_then(|path| std::fs::read(path).ok()).unwrap_or_default();
    // Byte for byte, so that a length stays a place in the text as the file grows.
    bytes.into_iter().map(|byte| if byte.is_ascii() { char::from(byte) } else { '?' }).collect()
}

/// NCCL connects an algorithm's paths at its first use, and only then logs them. Every communicator has Ring.
fn survey(
    nccl: &Nccl,
    plugin: &Plugin,
    gpu: &mut RankGpu,
    comm: Comm,
    log_start: usize,
) -> Result<Offer, Error> {
    let range = 0..1024;
    gpu.reserve(range.end)?;
    gpu.fill(CallBuffer::Input, range.clone(), &[0; 64])?;
    let buffers = [CallBuffer::Input, CallBuffer::Output].map(|buffer| gpu.address(buffer, &range));
    let call = Call::new(Collective::AllReduce, DataType::U8);
    plugin.steer(Some(Candidate::new(Algorithm::Ring)));
    // SAFETY: both buffers hold the range, and `time` waits for the call.
    gpu.time(|| unsafe { nccl.enqueue(call, buffers, range.len(), comm, gpu.stream) }, || nccl.poll(comm))?;
    plugin.steer(None);
    let (text, most) = (read_log(), Backend::Nccl.max_channels());
    let start = log_start.min(text.len());
    let channels = log::channels(&text[start..]).map_or(most, |channels| channels.clamp(1, most));
    Ok(Offer { choices: Vec::new(), channels, nodes: (plugin.nodes)(), facts: log::facts(&text, start) })
}

impl Executor for NcclExecutor {
    fn backend(&self) -> Backend {
        Backend::Nccl
    }

    fn prepare(&mut self, group: Group, bytes: usize) -> Result<(), Error> {
        let found = self.members.iter().position(|member| member.group == group);
        self.current = found.ok_or_else(|| Error::Rank(format!("there is no communicator for {group:?}")))?;
        self.watchdog.guard(|| self.gpu.reserve(bytes))
    }

    fn fill(&mut self, buffer: CallBuffer, range: Range<usize>, period: &[u8]) -> Result<(), Error> {
        self.watchdog.guard(|| self.gpu.fill(buffer, range, period))
    }

    fn read_output(&mut self, range: Range<usize>, show: &mut dyn FnMut(usize, &[u8])) -> Result<(), Error> {
        self.watchdog.guard(|| self.gpu.read_output(range, show))
    }

    fn time(
        &mut self,
        _: &mut Communicator,
        layout: &CallLayout,
        options: CallOptions,
        calls: u32,
    ) -> Result<Duration, Error> {
        let Self { nccl, plugin, gpu, watchdog, .. } = &*self;
        let member = &self.members[self.current];
        let source = if options.in_place { CallBuffer::Output } else { CallBuffer::Input };
        let (next, previous) = CallLayout::neighbours(member.place, member.group.ranks);
        let enqueue = || {
            (0..calls).try_for_each(|_| {
                watchdog.step();
                member.enqueue(nccl, gpu, layout, source, [Some(next), Some(previous)])
            })
        };
        let poll = || {
            watchdog.yield_if_given_up();
            nccl.poll(member.comm)
        };
        plugin.steer(options.candidate);
        let elapsed = watchdog.guard(|| gpu.time(enqueue, poll));
        plugin.steer(None);
        elapsed
    }

    fn time_step(&mut self, control: &mut Communicator, replay: &StepReplay<'_>) -> Result<Duration, Error> {
        let Self { nccl, plugin, gpu, watchdog, compute, members, current } = self;
        let (member, compute) = (&members[*current], watchdog.guard(|| Multiprocessors::once(compute, gpu))?);
        let start = |transfer| {
            let (layout, peers) = (
                replay.layout(transfer),
                match transfer {
                    Transfer::Collective(..) => [None, None],
                    Transfer::Send(peer, _) => [Some(peer), None],
                    Transfer::Recv(peer, _) => [None, Some(peer)],
                },
            );
            let flow = replay.flows.iter().find(|flow| flow.collective == layout.call.collective);
            plugin.steer(flow.and_then(|flow| flow.candidate));
            member.enqueue(nccl, gpu, &layout, CallBuffer::Input, peers)
        };
        let watch = |has_moved| {
            if has_moved {
                watchdog.step()
            } else {
                watchdog.yield_if_given_up()
            }
            nccl.poll(member.comm)
        };
        line_up(control)?;
        let elapsed = watchdog.guard(|| compute.time(gpu, &replay.actions, start, watch));
        plugin.steer(None);
        elapsed
    }

    /// Sibling communicators can differ in their channels, so rank 0's speaks for all.
    fn observe(
        &mut self,
        control: &mut Communicator,
        layout: &CallLayout,
        options: CallOptions,
    ) -> Result<Setting, Error> {
        (self.plugin.watch)(true);
        self.time(control, layout, options, 1)?;
        (self.plugin.watch)(false);
        if !NCCL_COLLECTIVES.contains(&layout.call.collective) {
            return Ok(POINT_TO_POINT);
        }
        let mut word = [self.plugin.observed()];
        control.broadcast_in_place(&mut word, 0)?;
        let unknown = || {
            Error::Rank("NCCL named no algorithm and protocol for a call. Its symmetric kernels have none, and no tuner can steer \
             them; unset NCCL_SYM_NOWIN_ENABLE for the sweep".into())
        };
        setting_in(word[0]).ok_or_else(unknown)
    }

    fn offer(&self, _: Collective) -> Result<Offer, Error> {
        let found = self.members[self.current].offer.clone();
        let found = found.ok_or_else(|| Error::Rank("these ranks were not started for a survey".into()))?;
        Ok(Offer { choices: self.plugin.offered(), ..found })
    }

    fn reads_cheaply(&self, bytes: usize) -> bool {
        bytes <= MAX_CHEAP_READ
    }
}
