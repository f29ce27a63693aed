//! What a sweep can try: its sizes, and the candidates at each.

use std::ops::RangeInclusive;

use ringtune_model::{Algorithm, Candidate, Collective, Setting, Size, SweepSpec, Transport};
use ringtune_schedule::{Blocking, Partition, default_chunk_bytes};

const USUAL_CHANNELS: &[u32] = &[1, 2, 4, 8];
const USUAL_CHUNKS: &[Size] = &[Size(16 << 10), Size(64 << 10), Size(128 << 10), Size(512 << 10)];

/// One size of one collective, and the range that a rule found there may cover.
#[derive(Debug, Clone)]
pub(super) struct Cell {
    pub(super) collective: Collective,
    pub(super) centre: u64,
    /// From halfway to the size below, to just short of halfway to the size above, on a log scale.
    pub(super) range: RangeInclusive<u64>,
    /// The least and the greatest size in the range that can be measured.
    pub(super) edges: [u64; 2],
}

pub(super) fn cells(spec: &SweepSpec) -> Vec<Cell> {
    let mut cells = Vec::new();
    for &collective in &spec.collectives {
        let sizes = spec.sizes_for(collective);
        let start_above = |lower: u64, upper: u64| {
            let halfway = spec.measurable(collective, (u128::from(lower) * u128::from(upper)).isqrt() as u64);
            if halfway > lower { halfway } else { upper }
        };
        for (index, &centre) in sizes.iter().enumerate() {
            let start = index.checked_sub(1).map_or(centre, |below| start_above(sizes[below], centre));
            let end = sizes.get(index + 1).map_or(centre, |above| start_above(centre, *above) - 1);
            cells.push(Cell {
                collective,
                centre,
                range: start..=end,
                edges: [start, spec.measurable(collective, end)],
            });
        }
    }
    cells
}

fn transport(spec: &SweepSpec) -> Transport {
    spec.transport.in_use(spec.nodes, spec.shape().ranks)
}

/// Every allowed setting of `algorithm`. The first, the one nearest the defaults, stands for the
/// algorithm when algorithms are compared.
pub(super) fn variants(spec: &SweepSpec, algorithm: Algorithm) -> Vec<Candidate> {
    let mut channels = spec.search.channels.as_deref().unwrap_or(USUAL_CHANNELS).to_vec();
    let mut chunks = spec.search.chunk_sizes.as_deref().unwrap_or(USUAL_CHUNKS).to_vec();
    let default_chunk = default_chunk_bytes(transport(spec));
    channels.sort_unstable();
    chunks.sort_by_key(|chunk| (chunk.0.ilog2().abs_diff(default_chunk.ilog2()), *chunk));
    let with = |channels: u32| {
        chunks.iter().map(move |chunk| Candidate {
            algorithm,
            channels: Some(channels),
            chunk_bytes: Some(*chunk),
        })
    };
    channels.into_iter().flat_map(with).collect()
}

/// What the engine will run for `candidate` in `cell`. Many candidates come to the same.
pub(super) fn effect(spec: &SweepSpec, cell: &Cell, candidate: Candidate) -> Setting {
    let blocking = Blocking::of(cell.collective, candidate.algorithm, spec.shape().ranks);
    let element = spec.element_type().bytes();
    let elements = cell.centre as usize / element;
    Partition::new(cell.collective, candidate, blocking, transport(spec), elements, element).setting
}
