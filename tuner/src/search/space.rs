//! What a sweep can try: its sizes, and the candidates at each.

use std::ops::RangeInclusive;

use ringtune_api::{Group, Offer, SweepSpec, Trial};
use ringtune_core::{
    Algorithm, Backend, Candidate, Collective, Protocol, Setting, Size, Switches, Transport,
};
use ringtune_schedule::{Blocking, GpuQueues, Layout, Partition, default_algorithm, default_chunk_bytes};

use super::network::Wiring;

const DEFAULT_CHANNELS: &[u32] = &[1, 2, 4, 8];
const DEFAULT_GPU_CHANNELS: &[u32] = &[1, 2, 4, 8, 16, 32, 64];
/// Besides the largest that the queues take.
const DEFAULT_GPU_CHUNKS: &[Size] = &[Size(32 << 10)];
/// NCCL gives a channel no less than this, so larger counts come to the same.
const NCCL_CHANNEL_BYTES: u64 = 4096;
const DEFAULT_CHUNKS: &[Size] = &[Size(16 << 10), Size(64 << 10), Size(128 << 10), Size(512 << 10)];

/// One size of one collective in one group.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Cell {
    pub(super) group: Group,
    pub(super) collective: Collective,
    pub(super) centre: u64,
    /// What its verdict stands for: from halfway to the size below, to just short of halfway to the size above.
    pub(super) range: RangeInclusive<u64>,
    /// Sizes that can be measured are multiples of this. A grid has none between its own.
    pub(super) unit: Option<u64>,
    /// A grid's settings at this size.
    pub(super) recorded: Vec<Arm>,
}

/// A setting to try at one size, and what it is expected to come to there.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Arm {
    pub(super) candidate: Candidate,
    pub(super) channels: u32,
    pub(super) chunk_bytes: u64,
}

impl Arm {
    pub(super) fn family(&self) -> (Algorithm, Option<Protocol>, Switches) {
        (self.candidate.algorithm, self.candidate.protocol, self.candidate.settings)
    }
}

impl Cell {
    /// What it shares with the cells of other sizes.
    pub(super) fn family(&self) -> (Group, Collective) {
        (self.group, self.collective)
    }

    /// The size halfway between two, on a log scale, if one can be measured there.
    pub(super) fn between(&self, [lower, upper]: [u64; 2]) -> Option<u64> {
        let halfway = (u128::from(lower) * u128::from(upper)).isqrt() as u64;
        Some(halfway - halfway % self.unit?).filter(|bytes| *bytes > lower)
    }

    /// Whether `trial` measured this cell's collective and group at `bytes`.
    pub(super) fn holds(&self, trial: &Trial, bytes: u64) -> bool {
        (trial.group, trial.collective) == self.family() && trial.bytes.0 == bytes
    }
}

pub(super) fn cells(spec: &SweepSpec) -> Vec<Cell> {
    let mut cells = Vec::new();
    let with_collectives =
        |group| spec.tuned_collectives().into_iter().map(move |collective| (group, collective));
    for (group, collective) in spec.tuned_groups().into_iter().flat_map(with_collectives) {
        let sizes = spec.sizes_for(group, collective);
        let start_above = |lower: u64, upper: u64| {
            let halfway =
                spec.measurable(group, collective, (u128::from(lower) * u128::from(upper)).isqrt() as u64);
            if halfway > lower { halfway } else { upper }
        };
        for (index, &centre) in sizes.iter().enumerate() {
            let start = index.checked_sub(1).map_or(centre, |below| start_above(sizes[below], centre));
            let end = sizes.get(index + 1).map_or(centre, |above| start_above(centre, *above) - 1);
            cells.push(Cell {
                group,
                collective,
                centre,
                range: start..=end,
                unit: Some(collective.unit_bytes(group.ranks, spec.element_type())),
                recorded: Vec::new(),
            });
        }
    }
    cells
}

fn transport(spec: &SweepSpec) -> Transport {
    spec.transport.in_use(spec.nodes, spec.shape().ranks)
}

/// What settings can come to in a sweep, given its network.
pub(super) struct Space<'a> {
    spec: &'a SweepSpec,
    wiring: &'a Wiring,
    /// By host, and in the node order.
    layouts: [Layout; 2],
}

impl<'a> Space<'a> {
    pub(super) fn new(spec: &'a SweepSpec, wiring: &'a Wiring) -> Self {
        Self { spec, wiring, layouts: [false, true].map(|is_ordered| wiring.layout(spec, is_ordered)) }
    }

    /// The settings that come to different things in `cell`, family by family.
    pub(super) fn arms(&self, cell: &Cell, offer: Option<&Offer>) -> Vec<Arm> {
        if cell.unit.is_none() {
            return cell.recorded.clone();
        }
        let arm = |candidate: Candidate| {
            let channels = match (self.spec.backend, offer) {
                (Backend::Nccl, Some(offer)) => candidate
                    .channels
                    .unwrap_or(offer.channels)
                    .min(cell.centre.div_ceil(NCCL_CHANNEL_BYTES).min(64) as u32)
                    .max(1),
                _ => self.effect(cell, candidate).channels,
            };
            Arm { candidate, channels, chunk_bytes: candidate.chunk_bytes.map_or(256 << 10, |chunk| chunk.0) }
        };
        self.families(cell, offer).iter().flat_map(|family| self.distinct(cell, family)).map(arm).collect()
    }

    /// For each algorithm, protocol and switch that can run in `cell`, its allowed settings. The first is the
    /// one nearest the defaults.
    fn families(&self, cell: &Cell, offer: Option<&Offer>) -> Vec<Vec<Candidate>> {
        let spec = self.spec;
        let mut algorithms = spec.algorithms_for(cell.collective);
        let ordered = self.ordered(&algorithms);
        // Without groups of several ranks it is a ring.
        let has_groups = spec.nodes > 1 && spec.ranks_per_node > 1;
        algorithms
            .retain(|one| *one != Algorithm::Hierarchical || has_groups || spec.search.algorithms.is_some());
        let switched = switched_heads(spec, cell, &algorithms);
        let by_host = algorithms.into_iter().map(|algorithm| (algorithm, false));
        let heads = ordered.into_iter().map(|algorithm| (algorithm, true)).chain(by_host);
        let heads = heads.flat_map(|(algorithm, node_order)| {
            let settings = Switches { node_order, ..Switches::NONE };
            let with =
                move |protocol| Candidate { protocol: Some(protocol), settings, ..Candidate::new(algorithm) };
            spec.protocols_for(algorithm).into_iter().map(with)
        });
        let variants = |head: Candidate| match (spec.backend, offer) {
            (Backend::Cpu, _) => cpu_variants(spec, head),
            (_, Some(offer)) if offer.choices.contains(&Candidate { settings: Switches::NONE, ..head }) => {
                gpu_variants(spec, head, offer)
            }
            _ => Vec::new(),
        };
        heads.chain(switched).map(variants).filter(|family| !family.is_empty()).collect()
    }

    /// Those of `algorithms` that the node order changes, the likeliest winner first.
    fn ordered(&self, algorithms: &[Algorithm]) -> Vec<Algorithm> {
        let changes = |algorithm: &Algorithm| match algorithm {
            Algorithm::Hierarchical => self.wiring.has_groups(),
            // These use the same links in any order.
            Algorithm::Direct | Algorithm::OneShot | Algorithm::TwoShot => false,
            _ => self.wiring.reorders(),
        };
        let mut ordered: Vec<_> = algorithms.iter().copied().filter(changes).collect();
        ordered.sort_by_key(|algorithm| *algorithm != Algorithm::Hierarchical);
        ordered
    }

    /// The members of `family` that come to different things in `cell`.
    fn distinct(&self, cell: &Cell, family: &[Candidate]) -> Vec<Candidate> {
        let (mut variants, mut effects) = (family.to_vec(), Vec::new());
        if self.spec.backend == Backend::Nccl {
            let is_useful = |one: &Candidate| {
                one.channels.is_none_or(|count| u64::from(count - 1) * NCCL_CHANNEL_BYTES < cell.centre)
            };
            variants.retain(|one| is_useful(one) || Some(one) == family.last());
            return variants;
        }
        variants.retain(|variant| {
            let effect = self.effect(cell, *variant);
            let is_new = !effects.contains(&effect);
            effects.push(effect);
            is_new && effect.settings == variant.settings
        });
        variants
    }

    /// What the engine will run for `candidate` in `cell`.
    fn effect(&self, cell: &Cell, candidate: Candidate) -> Setting {
        let layout = &self.layouts[usize::from(candidate.settings.node_order)];
        let blocking = Blocking::of(cell.collective, candidate.algorithm, layout);
        if self.spec.backend == Backend::Cuda {
            // Narrower queues can only make more candidates come to the same.
            return GpuQueues::WIDEST
                .partition(cell.collective, candidate, blocking, cell.centre as usize)
                .setting;
        }
        let element = self.spec.element_type().bytes();
        let elements = cell.centre as usize / element;
        Partition::new(cell.collective, candidate, blocking, transport(self.spec), elements, element).setting
    }
}

/// Each switch alone, on one algorithm: what a switch gains depends on the machine far more than on that.
fn switched_heads(spec: &SweepSpec, cell: &Cell, algorithms: &[Algorithm]) -> Vec<Candidate> {
    let usual = default_algorithm(cell.collective, cell.centre, spec.shape().ranks, transport(spec));
    let algorithm =
        algorithms.iter().min_by_key(|one| **one != usual).filter(|_| spec.backend == Backend::Cpu);
    let Some(&algorithm) = algorithm else {
        return Vec::new();
    };
    let switches = [Some(true), Some(false)].into_iter().flat_map(|choice| {
        [
            Switches { streaming_stores: choice, ..Switches::NONE },
            Switches { streaming_sends: choice, ..Switches::NONE },
        ]
    });
    let head = Candidate { protocol: Some(Protocol::Simple), ..Candidate::new(algorithm) };
    switches.map(|settings| Candidate { settings, ..head }).collect()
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
    let chunks: Vec<_> = match (spec.backend, &spec.search.chunk_sizes) {
        (Backend::Nccl, _) => vec![None],
        (_, Some(listed)) => listed.iter().copied().map(Some).collect(),
        (_, None) => [None].into_iter().chain(DEFAULT_GPU_CHUNKS.iter().copied().map(Some)).collect(),
    };
    let counted = unlimited
        .into_iter()
        .chain(counts.into_iter().map(|count| Candidate { channels: Some(count), ..head }));
    counted.flat_map(|one| chunks.iter().map(move |chunk| Candidate { chunk_bytes: *chunk, ..one })).collect()
}

fn cpu_variants(spec: &SweepSpec, head: Candidate) -> Vec<Candidate> {
    let mut channels = spec.search.channels.as_deref().unwrap_or(DEFAULT_CHANNELS).to_vec();
    let mut chunks = spec.search.chunk_sizes.as_deref().unwrap_or(DEFAULT_CHUNKS).to_vec();
    let default_chunk = default_chunk_bytes(transport(spec));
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
