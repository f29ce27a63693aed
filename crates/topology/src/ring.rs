//! The order of GPUs in which a ring's worst hop is the best that it can be.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use ringtune_core::text::counted;
use serde::Serialize;

use crate::graph::Topology;
use crate::path::DevicePath;

/// Up to this many, the search is exact. Its time doubles with each GPU.
const MAX_EXACT_GPUS: usize = 16;
/// Worse paths than this count as equal, which keeps the sum of weights finite.
const MAX_LEVELS: usize = 100;
const MAX_PASSES: usize = 32;

/// The worst hop of a ring.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Bottleneck {
    /// Its path.
    #[serde(flatten)]
    pub path: DevicePath,
    /// The indices of the first two GPUs that have it between them.
    pub between: [u32; 2],
    /// How many hops are as bad.
    pub hops: usize,
}

impl Display for Bottleneck {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let Self { path, between: [one, other], hops } = self;
        write!(formatter, "{path}, from GPU {one} to {other}")?;
        if *hops > 1 { write!(formatter, " and on {}", counted(hops - 1, "more hop")) } else { Ok(()) }
    }
}

impl Topology {
    /// `gpus`, which are indices into [`Self::gpus`], in the best order for a ring: the one with the best worst hop,
    /// then the fewest such hops, and so on. It starts with the first, and is the given order if none is better.
    pub fn best_ring(&self, gpus: &[usize]) -> Vec<usize> {
        let costs: Vec<Vec<_>> = gpus
            .iter()
            .map(|one| gpus.iter().map(|other| self.gpu_path(*one, *other).cost()).collect())
            .collect();
        let pairs = costs.iter().enumerate().flat_map(|(one, row)| &row[..one]);
        let levels = Vec::from_iter(BTreeSet::from_iter(pairs));
        if gpus.len() <= 3 || levels.len() == 1 {
            return gpus.to_vec();
        }
        // One hop outweighs a whole ring of better ones.
        let weight = |cost| {
            let level = levels.binary_search(&cost).unwrap_or(0).min(MAX_LEVELS);
            ((gpus.len() + 1) as f64).powi(level as i32)
        };
        let weights = HopWeights(costs.iter().map(|row| row.iter().map(weight).collect()).collect());
        let given = Vec::from_iter(0..gpus.len());
        let found = if gpus.len() <= MAX_EXACT_GPUS { weights.exact_ring() } else { weights.greedy_ring() };
        let best = if weights.of_ring(&found) < weights.of_ring(&given) { found } else { given };
        best.into_iter().map(|place| gpus[place]).collect()
    }

    /// The worst hop of a ring of indices into [`Self::gpus`], if it has two or more.
    pub fn bottleneck(&self, ring: &[usize]) -> Option<Bottleneck> {
        let paths: Vec<_> =
            hops(ring).map(|(one, other)| ([one, other], self.gpu_path(one, other))).collect();
        let worst = paths.iter().map(|(_, path)| path.cost()).max()?;
        let mut as_bad = paths.iter().filter(|(_, path)| path.cost() == worst);
        let (ends, path) = *as_bad.next()?;
        Some(Bottleneck { path, between: ends.map(|gpu| self.gpus[gpu].index), hops: 1 + as_bad.count() })
    }
}

/// Each pair of neighbours in `ring`. A ring of two has one pair.
pub fn hops(ring: &[usize]) -> impl Iterator<Item = (usize, usize)> {
    let count = if ring.len() <= 2 { ring.len().saturating_sub(1) } else { ring.len() };
    (0..count).map(|place| (ring[place], ring[(place + 1) % ring.len()]))
}

struct HopWeights(Vec<Vec<f64>>);

impl HopWeights {
    fn of_ring(&self, ring: &[usize]) -> f64 {
        hops(ring).map(|(one, other)| self.0[one][other]).sum()
    }

    /// Held and Karp's method.
    fn exact_ring(&self) -> Vec<usize> {
        let count = self.0.len();
        let bit = |gpu: usize| 1 << (gpu - 1);
        let members = |set: usize| (1..count).filter(move |gpu| set & bit(*gpu) != 0);
        // For each set of GPUs and each other GPU, the lightest way from that through the set to GPU 0.
        let mut rest = vec![0.0; count << (count - 1)];
        let best_step = |rest: &[f64], from: usize, set: usize| {
            let through = |next| (next, self.0[from][next] + rest[(set ^ bit(next)) * count + next]);
            members(set)
                .map(through)
                .min_by(|one, other| one.1.total_cmp(&other.1))
                .unwrap_or((0, self.0[from][0]))
        };
        let all = (1 << (count - 1)) - 1;
        for set in 0..all {
            for from in members(all ^ set) {
                rest[set * count + from] = best_step(&rest, from, set).1;
            }
        }
        let (mut ring, mut set) = (vec![0], all);
        while set != 0 {
            let (next, _) = best_step(&rest, ring[ring.len() - 1], set);
            ring.push(next);
            set ^= bit(next);
        }
        ring
    }

    /// Nearest neighbour first, then 2-opt.
    fn greedy_ring(&self) -> Vec<usize> {
        let (count, weight) = (self.0.len(), |one: usize, other: usize| self.0[one][other]);
        let mut ring = Vec::from_iter(0..count);
        for place in 1..count {
            let from_last = |at: &usize| weight(ring[place - 1], ring[*at]);
            let nearest = (place..count).min_by(|one, other| from_last(one).total_cmp(&from_last(other)));
            ring[place..=nearest.unwrap_or(place)].rotate_right(1);
        }
        for _ in 0..MAX_PASSES {
            let mut has_improved = false;
            for (first, last) in
                (1..count).flat_map(|first| (first + 1..count).map(move |last| (first, last)))
            {
                let (before, after) = (ring[first - 1], ring[(last + 1) % count]);
                let [kept, reversed] = [(first, last), (last, first)]
                    .map(|(start, end)| weight(before, ring[start]) + weight(ring[end], after));
                if reversed < kept {
                    ring[first..=last].reverse();
                    has_improved = true;
                }
            }
            if !has_improved {
                break;
            }
        }
        ring
    }
}
