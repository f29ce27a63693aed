//! What the stand-in believes that settings cost, which one it runs, and how long that "takes".

use ringtune_engine::Collective;

use crate::machine::variable;

const TREE: usize = 0;
const RING: usize = 1;
pub(crate) const SIMPLE: usize = 2;
/// The least that a channel carries.
const CHANNEL_BYTES: usize = 4096;
/// More channels than this gain nothing.
const USEFUL_CHANNELS: usize = 4;

/// A row for each of NCCL's seven algorithms, and a column for LL, LL128 and Simple.
pub(crate) type Costs = [[f32; 3]; 7];

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Choice {
    pub(crate) algorithm: usize,
    pub(crate) protocol: usize,
    pub(crate) channels: usize,
}

pub(crate) fn channels() -> usize {
    variable("NCCL_MIN_CTAS").map_or(8, |least| least.parse::<usize>().unwrap().max(8))
}

/// Only Ring and Tree exist. Ring looks best, with LL up to 64 KiB and Simple above.
pub(crate) fn believed_costs(collective: Collective, bytes: usize) -> Costs {
    let mut costs = [[-1.0; 3]; 7];
    costs[RING] = if bytes <= 64 << 10 { [10.0, 11.0, 12.0] } else { [12.0, 11.0, 10.0] };
    if collective == Collective::AllReduce {
        costs[TREE] = [20.0; 3];
    }
    costs
}

impl Choice {
    /// The first of the cheapest cells, with at most `ceiling` channels unless that is 0.
    pub(crate) fn from(costs: &Costs, ceiling: usize, bytes: usize) -> Self {
        let cells = costs.as_flattened().iter().enumerate().filter(|(_, cost)| **cost >= 0.0);
        let (cell, _) = cells.min_by(|one, other| one.1.total_cmp(other.1)).expect("a cell is available");
        let most = channels().min(bytes.div_ceil(CHANNEL_BYTES).max(1));
        Self {
            algorithm: cell / 3,
            protocol: cell % 3,
            channels: if ceiling == 0 { most } else { most.min(ceiling) },
        }
    }

    pub(crate) fn names(self) -> [&'static str; 2] {
        [["TREE", "RING"][self.algorithm], ["LL", "LL128", "SIMPLE"][self.protocol]]
    }

    /// Without a quirk, the default is the best. Calls are so long that a sample needs few of them.
    pub(crate) fn micros(self, collective: Collective, bytes: usize) -> f64 {
        let default = Self::from(&believed_costs(collective, bytes), 0, bytes);
        let is_default = (self.algorithm, self.protocol) == (default.algorithm, default.protocol);
        let useful = default.channels.min(USEFUL_CHANNELS);
        let for_channels = useful as f64 / self.channels.min(useful) as f64;
        (8000.0 + bytes as f64 / 1000.0) * for_channels * if is_default { 1.0 } else { 1.25 }
    }
}
