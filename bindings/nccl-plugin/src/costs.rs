//! NCCL's table of costs, and how a choice is made to win in it.

use ringtune_core::{Algorithm, Candidate, NCCL_ALGORITHMS, NCCL_PROTOCOLS, Protocol};

const RING: usize = 1;
const LL128: usize = 1;
/// To keep FP8 sums precise, NCCL makes Ring look 1024 times slower. A tuner is not told the type,
/// so a Ring that looks this much slower than the best other algorithm is taken to be penalised.
const PENALTY_SIGN: f32 = 64.0;
/// NCCL gives this cost or more to an algorithm that it runs only when `NCCL_ALGO` leaves no other.
const OPT_IN_COST: f32 = 1e20;

/// A setting in NCCL's numbers.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct NcclSetting {
    pub(crate) algorithm: u8,
    /// Without one, the algorithm's cheapest.
    pub(crate) protocol: Option<u8>,
    /// 0 leaves the count to NCCL.
    pub(crate) channels: u8,
}

impl NcclSetting {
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
pub(crate) struct CostTable<'a> {
    pub(crate) cells: &'a mut [f32],
    pub(crate) protocols: usize,
}

/// What a choice is judged by.
pub(crate) struct Restrictions {
    /// `NCCL_PROTO` can make LL128 available on hardware where it corrupts data.
    pub(crate) trusts_ll128: bool,
    pub(crate) may_be_penalised: bool,
}

impl CostTable<'_> {
    pub(crate) fn rows(&self) -> usize {
        self.cells.len() / self.protocols
    }

    /// The cell of a choice, if that is available.
    pub(crate) fn available(&self, algorithm: usize, protocol: usize) -> Option<usize> {
        let cell = algorithm.checked_mul(self.protocols)?.checked_add(protocol)?;
        (protocol < self.protocols && *self.cells.get(cell)? >= 0.0).then_some(cell)
    }

    /// The cell of a choice, if a rule may force it.
    pub(crate) fn allowed(
        &self,
        algorithm: usize,
        protocol: usize,
        restrictions: &Restrictions,
    ) -> Option<usize> {
        let is_trusted = protocol != LL128 || restrictions.trusts_ll128;
        self.available(algorithm, protocol).filter(|cell| is_trusted && self.cells[*cell] < OPT_IN_COST)
    }

    /// The cell of `choice`, unless NCCL's choice must stand. Ask before another tuner changes the costs.
    #[inline]
    pub(crate) fn cell_for(&self, choice: NcclSetting, restrictions: &Restrictions) -> Option<usize> {
        let algorithm = usize::from(choice.algorithm);
        let allowed = |protocol| self.allowed(algorithm, protocol, restrictions);
        let cheaper = |one: &usize, other: &usize| self.cells[*one].total_cmp(&self.cells[*other]);
        let cell = match choice.protocol {
            Some(protocol) => allowed(protocol.into()),
            None => (0..NCCL_PROTOCOLS.len()).filter_map(allowed).min_by(cheaper),
        };
        cell.filter(|_| !(algorithm == RING && restrictions.may_be_penalised && self.is_ring_penalised()))
    }

    /// Makes room below what another tuner has forced, since of equal costs NCCL takes the first.
    /// Marking a rival unavailable is no way out: some releases take a negative cost for the cheapest.
    pub(crate) fn raise_zeros(&mut self) {
        for cost in self.cells.iter_mut() {
            *cost = if *cost == 0.0 { 1.0 } else { *cost };
        }
    }

    #[inline]
    fn is_ring_penalised(&self) -> bool {
        // As bits, costs keep their order and negative ones come last. That needs no branch.
        let least = |costs: &[f32]| {
            costs.iter().fold(f32::INFINITY.to_bits(), |least, cost| least.min(cost.to_bits()))
        };
        let ring = self.cells.get(RING * self.protocols..(RING + 1) * self.protocols).unwrap_or_default();
        let far_cheaper = (f32::from_bits(least(ring)) / PENALTY_SIGN).to_bits();
        self.cells.iter().fold(false, |found, cost| found | (cost.to_bits() < far_cheaper))
    }
}
