//! NCCL's table of costs, and how a choice is made to win in it.

use ringtune_model::{Algorithm, Candidate, NCCL_ALGORITHMS, NCCL_PROTOCOLS, Protocol};

/// Room for three times the cells that NCCL has.
pub(crate) const MOST_CELLS: usize = 64;
pub(crate) const RING: usize = 1;
const LL128: usize = 1;
/// To keep FP8 sums precise, NCCL makes Ring look 1024 times slower. A tuner is not told the type,
/// so a Ring that looks this much slower than the best other algorithm is taken to be penalised.
const PENALTY_SIGN: f32 = 64.0;

/// A setting in NCCL's numbers.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Choice {
    pub(crate) algorithm: u8,
    /// Without one, the algorithm's cheapest.
    pub(crate) protocol: Option<u8>,
    /// 0 leaves the count to NCCL.
    pub(crate) channels: u8,
}

impl Choice {
    pub(crate) fn of(candidate: Candidate) -> Option<Self> {
        let algorithm = |wanted: Algorithm| NCCL_ALGORITHMS.iter().position(|one| *one == wanted);
        let protocol = |wanted: Protocol| NCCL_PROTOCOLS.iter().position(|one| *one == wanted);
        Some(Self {
            algorithm: algorithm(candidate.algorithm)? as u8,
            protocol: candidate.protocol.and_then(protocol).map(|number| number as u8),
            channels: candidate.channels.unwrap_or(0).try_into().ok()?,
        })
    }
}

/// One row for each algorithm. A negative cost marks a choice that is not available.
pub(crate) struct Costs<'a> {
    pub(crate) cells: &'a mut [f32],
    pub(crate) protocols: usize,
}

/// What a choice is judged by.
pub(crate) struct Limits<'a> {
    /// The costs as NCCL gave them, before the displaced tuner had its say.
    pub(crate) original: &'a [f32],
    /// `NCCL_PROTO` can make LL128 available on hardware where it corrupts data.
    pub(crate) trusts_ll128: bool,
    pub(crate) may_be_penalised: bool,
}

impl Costs<'_> {
    pub(crate) fn rows(&self) -> usize {
        self.cells.len() / self.protocols
    }

    pub(crate) fn cell(&self, algorithm: usize, protocol: usize) -> Option<usize> {
        (protocol < self.protocols && algorithm < self.rows()).then(|| algorithm * self.protocols + protocol)
    }

    pub(crate) fn is_available(&self, algorithm: usize, protocol: usize) -> bool {
        self.cell(algorithm, protocol).is_some_and(|cell| self.cells[cell] >= 0.0)
    }

    /// The cell of a choice that both NCCL and the displaced tuner allow.
    pub(crate) fn allowed(&self, algorithm: usize, protocol: usize, limits: &Limits<'_>) -> Option<usize> {
        let is_allowed = |cell: &usize| self.cells[*cell] >= 0.0 && limits.original[*cell] >= 0.0;
        self.cell(algorithm, protocol).filter(is_allowed).filter(|_| protocol != LL128 || limits.trusts_ll128)
    }

    /// Makes `choice` the cheapest, and says whether it could. Otherwise nothing changes.
    pub(crate) fn force(&mut self, choice: Choice, limits: &Limits<'_>) -> bool {
        let algorithm = usize::from(choice.algorithm);
        let allowed = |protocol| self.allowed(algorithm, protocol, limits);
        let cheaper = |one: &usize, other: &usize| limits.original[*one].total_cmp(&limits.original[*other]);
        let winner = match choice.protocol {
            Some(protocol) => allowed(protocol.into()),
            None => (0..NCCL_PROTOCOLS.len()).filter_map(allowed).min_by(cheaper),
        };
        let Some(winner) = winner.filter(|_| algorithm != RING || !self.is_ring_penalised(limits)) else {
            return false;
        };
        // Of equal costs NCCL takes the first. Marking a rival unavailable is no way out, since
        // some releases take a negative cost for the cheapest.
        for (cost, original) in self.cells.iter_mut().zip(limits.original) {
            if *cost == 0.0 {
                *cost = if *original == 0.0 { f32::MIN_POSITIVE } else { *original };
            }
        }
        self.cells[winner] = 0.0;
        true
    }

    fn is_ring_penalised(&self, limits: &Limits<'_>) -> bool {
        if !limits.may_be_penalised {
            return false;
        }
        let least = |costs: &[f32]| {
            costs
                .iter()
                .fold(f32::INFINITY, |least, &cost| if cost >= 0.0 && cost < least { cost } else { least })
        };
        let (before, rest) = limits.original.split_at(RING * self.protocols);
        let (ring, after) = rest.split_at(self.protocols);
        least(ring) > PENALTY_SIGN * least(before).min(least(after))
    }
}
