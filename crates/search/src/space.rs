//! The settings that a sweep can try at each size.

use std::collections::{BTreeMap, BTreeSet};

use ringtune_api::{Offer, SweepSpec};
use ringtune_core::{
    Algorithm, Candidate, DEFAULT_INLINE_BYTES, MAX_INLINE_BYTES, MAX_QUEUE_PAIRS, MIN_QUEUE_PAIR_BYTES,
    Paths, Protocol, Setting, Size, Switches,
};
use ringtune_schedule::{
    Blocking, Counts, GpuQueues, Layout, Partition, default_algorithm, default_chunk_bytes,
};

use crate::cell::{SeriesKey, SizeCell, by_series};
use crate::exclusions::ExcludedSettings;
use crate::fabric::Fabric;

const DEFAULT_CHANNELS: &[u32] = &[1, 2, 4, 8];
const DEFAULT_GPU_CHANNELS: &[u32] = &[1, 2, 4, 8, 16, 32, 64];
/// Besides the largest that the queues take.
const DEFAULT_GPU_CHUNKS: &[Size] = &[Size(32 << 10)];
/// NCCL gives a channel no less than this, so larger counts come to the same.
const NCCL_CHANNEL_BYTES: u64 = 4096;
const DEFAULT_CHUNKS: &[Size] = &[Size(16 << 10), Size(64 << 10), Size(128 << 10), Size(512 << 10)];

/// A setting to try at one size, and what it is expected to come to there.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Arm {
    pub(crate) candidate: Candidate,
    pub(crate) channels: u32,
    pub(crate) chunk_bytes: u64,
}

/// The arms of one series that share a curve in the model.
type ArmFamily = (Algorithm, Option<Protocol>, Switches);

impl Arm {
    pub(crate) fn family(&self) -> ArmFamily {
        (self.candidate.algorithm, self.candidate.protocol, self.candidate.settings)
    }
}

/// Every cell's arms, family by family.
pub(crate) struct Space {
    arms: Vec<Vec<Arm>>,
    /// The families of each series in rising order, and what the schedule of each does.
    families: BTreeMap<SeriesKey, (Vec<ArmFamily>, Vec<Counts>)>,
}

impl Space {
    pub(crate) fn new<'a>(
        spec: &SweepSpec,
        fabric: &Fabric,
        uses_rdma: bool,
        cells: &[SizeCell],
        offer: impl Fn(&SizeCell) -> Option<&'a Offer>,
    ) -> Self {
        let builder = SpaceBuilder {
            spec,
            fabric,
            uses_rdma,
            layouts: [false, true].map(|ordered| fabric.layout(spec, ordered)),
        };
        Self::of(cells, cells.iter().map(|cell| builder.arms(cell, offer(cell))).collect())
    }

    pub(crate) fn of(cells: &[SizeCell], arms: Vec<Vec<Arm>>) -> Self {
        let families = |cells: &[SizeCell]| {
            let series @ (group, collective) = cells[0].centre.series();
            let families =
                BTreeSet::from_iter(cells.iter().flat_map(|cell| &arms[cell.index]).map(Arm::family));
            let counts =
                families.iter().map(|family| Counts::of(collective, family.0, group.ranks)).collect();
            (series, (Vec::from_iter(families), counts))
        };
        Self { families: by_series(cells).map(families).collect(), arms }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.arms.iter().all(Vec::is_empty)
    }

    pub(crate) fn arms(&self, cell: &SizeCell, exclusions: &ExcludedSettings) -> Vec<Arm> {
        let all = self.arms[cell.index].iter().copied();
        all.filter(|arm| exclusions.may_explore(cell.centre.collective, arm.candidate)).collect()
    }

    pub(crate) fn families(&self, series: SeriesKey) -> &(Vec<ArmFamily>, Vec<Counts>) {
        &self.families[&series]
    }
}

/// Whether `switches` fix what the engine otherwise decides as it runs, from conditions that change after any sweep.
/// Fixing that can save only the cost of deciding, and can halve the speed later, so it is never tried or kept.
pub fn overrides_run_time_choice(switches: Switches) -> bool {
    switches.streaming_sends.is_some()
}

fn paths(spec: &SweepSpec) -> Paths {
    spec.transport.paths(spec.nodes, spec.shape().ranks)
}

struct SpaceBuilder<'a> {
    spec: &'a SweepSpec,
    fabric: &'a Fabric,
    uses_rdma: bool,
    /// By host, and in the node order.
    layouts: [Layout; 2],
}

impl SpaceBuilder<'_> {
    /// The settings that come to different things in `cell`, family by family.
    fn arms(&self, cell: &SizeCell, offer: Option<&Offer>) -> Vec<Arm> {
        let arm = |candidate: Candidate| {
            let channels = match offer.filter(|_| !self.spec.backend.capabilities().runs_schedules) {
                Some(offer) => {
                    let useful = cell.centre.bytes.div_ceil(NCCL_CHANNEL_BYTES).clamp(1, 64) as u32;
                    candidate.channels.unwrap_or(offer.channels).min(useful)
                }
                None => self.effect(cell, candidate).channels,
            };
            Arm { candidate, channels, chunk_bytes: candidate.chunk_bytes.map_or(256 << 10, |chunk| chunk.0) }
        };
        self.families(cell, offer).iter().flat_map(|family| self.distinct(cell, family)).map(arm).collect()
    }

    /// For each algorithm, protocol and switch that can run in `cell`, its allowed settings. The first is the
    /// one nearest the defaults.
    fn families(&self, cell: &SizeCell, offer: Option<&Offer>) -> Vec<Vec<Candidate>> {
        let spec = self.spec;
        let mut algorithms = spec.algorithms_for(cell.centre.collective);
        let ordered = self.ordered(&algorithms);
        // Without groups of several ranks it is a ring.
        let has_groups = spec.nodes > 1 && spec.ranks_per_node > 1;
        algorithms
            .retain(|one| *one != Algorithm::Hierarchical || has_groups || spec.search.algorithms.is_some());
        let switched = switched_heads(spec, cell, &algorithms, self.uses_rdma);
        let by_host = algorithms.into_iter().map(|algorithm| (algorithm, false));
        let heads = ordered.into_iter().map(|algorithm| (algorithm, true)).chain(by_host);
        let heads = heads.flat_map(|(algorithm, node_order)| {
            let settings = Switches { node_order, ..Switches::NONE };
            let with =
                move |protocol| Candidate { protocol: Some(protocol), settings, ..Candidate::new(algorithm) };
            spec.protocols_for(algorithm).into_iter().map(with)
        });
        let variants = |head: Candidate| match offer {
            _ if !spec.backend.capabilities().uses_gpus => cpu_variants(spec, head),
            Some(offer) if offer.choices.contains(&Candidate { settings: Switches::NONE, ..head }) => {
                gpu_variants(spec, head, offer)
            }
            _ => Vec::new(),
        };
        heads.chain(switched).map(variants).filter(|family| !family.is_empty()).collect()
    }

    /// Those of `algorithms` that the node order changes, the likeliest winner first.
    fn ordered(&self, algorithms: &[Algorithm]) -> Vec<Algorithm> {
        let changes = |algorithm: &Algorithm| match algorithm {
            Algorithm::Hierarchical => self.fabric.has_groups(),
            // These use the same links in any order.
            Algorithm::Direct | Algorithm::OneShot | Algorithm::TwoShot => false,
            _ => self.fabric.reorders(),
        };
        let mut ordered: Vec<_> = algorithms.iter().copied().filter(changes).collect();
        ordered.sort_by_key(|algorithm| *algorithm != Algorithm::Hierarchical);
        ordered
    }

    /// The members of `family` that come to different things in `cell`.
    fn distinct(&self, cell: &SizeCell, family: &[Candidate]) -> Vec<Candidate> {
        let (mut variants, mut effects) = (family.to_vec(), Vec::new());
        if !self.spec.backend.capabilities().runs_schedules {
            let is_useful = |one: &Candidate| {
                one.channels.is_none_or(|count| u64::from(count - 1) * NCCL_CHANNEL_BYTES < cell.centre.bytes)
            };
            variants.retain(|one| is_useful(one) || Some(one) == family.last());
            return variants;
        }
        variants.retain(|variant| {
            let effect = self.effect(cell, *variant);
            let is_new = !effects.contains(&effect);
            effects.push(effect);
            is_new && effect.settings == variant.settings && rdma_switches_matter(effect)
        });
        variants
    }

    /// What the engine will run for `candidate` in `cell`.
    fn effect(&self, cell: &SizeCell, candidate: Candidate) -> Setting {
        let layout = &self.layouts[usize::from(candidate.settings.node_order)];
        let blocking = Blocking::of(cell.centre.collective, candidate.algorithm, layout);
        if self.spec.backend.capabilities().uses_gpus {
            // Narrower queues can only make more candidates come to the same.
            return GpuQueues::WIDEST
                .partition(cell.centre.collective, candidate, blocking, cell.centre.bytes as usize)
                .setting;
        }
        let element = self.spec.element_type().bytes();
        let elements = cell.centre.bytes as usize / element;
        Partition::new(cell.centre.collective, candidate, blocking, paths(self.spec), elements, element)
            .setting
    }
}

/// Each switch by itself, on one algorithm. What they gain depends on the machine far more than on the algorithm.
fn switched_heads(
    spec: &SweepSpec,
    cell: &SizeCell,
    algorithms: &[Algorithm],
    uses_rdma: bool,
) -> Vec<Candidate> {
    let usual = default_algorithm(cell.centre.collective, cell.centre.bytes, spec.shape().ranks, paths(spec));
    let Some(&algorithm) = algorithms.iter().min_by_key(|one| **one != usual) else {
        return Vec::new();
    };
    let mut switches = Vec::new();
    if spec.backend.capabilities().streams_stores {
        switches.extend([true, false].map(|on| Switches { streaming_stores: Some(on), ..Switches::NONE }));
    }
    if uses_rdma {
        switches.extend(
            [2, MAX_QUEUE_PAIRS].map(|count| Switches { queue_pairs: Some(count), ..Switches::NONE }),
        );
        switches.extend(
            [0, MAX_INLINE_BYTES].map(|bytes| Switches { inline_bytes: Some(bytes), ..Switches::NONE }),
        );
    }
    let head = Candidate { protocol: Some(Protocol::Simple), ..Candidate::new(algorithm) };
    switches.into_iter().map(|settings| Candidate { settings, ..head }).collect()
}

/// Whether the messages of `setting` have a length at which its switches for RDMA change how they are sent.
fn rdma_switches_matter(setting: Setting) -> bool {
    let (message, switches) = (setting.chunk_bytes.map_or(0, |chunk| chunk.0 as usize), setting.settings);
    let is_inline = |limit: u16| message <= limit.into();
    switches.queue_pairs.is_none_or(|count| message >= usize::from(count) * MIN_QUEUE_PAIR_BYTES)
        && switches.inline_bytes.is_none_or(|limit| is_inline(limit) != is_inline(DEFAULT_INLINE_BYTES))
}

fn gpu_variants(spec: &SweepSpec, head: Candidate, offer: &Offer) -> Vec<Candidate> {
    let listed = spec.search.channels.as_deref();
    // A list is also a cap, so with one the count is never left to the backend.
    let unlimited = listed.is_none().then_some(head);
    let mut counts: Vec<_> =
        listed.unwrap_or(DEFAULT_GPU_CHANNELS).iter().map(|count| offer.channels.min(*count)).collect();
    counts.sort_by(|one, other| other.cmp(one));
    counts.dedup();
    counts.retain(|_| head.algorithm.takes_channels(offer.nodes));
    let chunks: Vec<_> = match &spec.search.chunk_sizes {
        _ if !spec.backend.capabilities().runs_schedules => vec![None],
        Some(listed) => listed.iter().copied().map(Some).collect(),
        None => [None].into_iter().chain(DEFAULT_GPU_CHUNKS.iter().copied().map(Some)).collect(),
    };
    let counted = unlimited
        .into_iter()
        .chain(counts.into_iter().map(|count| Candidate { channels: Some(count), ..head }));
    counted.flat_map(|one| chunks.iter().map(move |chunk| Candidate { chunk_bytes: *chunk, ..one })).collect()
}

fn cpu_variants(spec: &SweepSpec, head: Candidate) -> Vec<Candidate> {
    let mut channels = spec.search.channels.as_deref().unwrap_or(DEFAULT_CHANNELS).to_vec();
    let mut chunks = spec.search.chunk_sizes.as_deref().unwrap_or(DEFAULT_CHUNKS).to_vec();
    let default_chunk = default_chunk_bytes(paths(spec));
    channels.sort_unstable();
    chunks.sort_by_key(|chunk| (chunk.0.ilog2().abs_diff(default_chunk.ilog2()), *chunk));
    let with = |channels: u32| {
        chunks.iter().map(move |chunk| Candidate {
            channels: Some(channels),
            chunk_bytes: Some(*chunk),
            ..head
        })
    };
    channels.into_iter().flat_map(with).collect()
}
