//! Which collectives and rank counts a run's rows allow.
//!
//! The columns show whether it reduces and has a root, `size` over `count` whether each rank has a share,
//! and `busbw` over `algbw` is a function of the collective and the ranks.

use std::ops::RangeInclusive;

use ringtune_core::Collective::{self, *};

use super::run::{Measure, ResultRow, element_bytes};

/// `None` stands for Gather and Scatter, which no row tells apart.
const CANDIDATES: [Option<Collective>; 8] = [
    Some(AllReduce),
    Some(ReduceScatter),
    Some(AllGather),
    Some(AllToAll),
    Some(Broadcast),
    Some(Reduce),
    Some(SendRecv),
    None,
];
const ANY: RangeInclusive<u32> = 1..=u32::MAX;

struct PossibleRun {
    collective: Option<Collective>,
    ranks: RangeInclusive<u32>,
}

/// Every collective and rank count that the rows allow. Rows that allow none come from a modified benchmark,
/// and then nothing is ruled out.
pub(super) struct PossibleRuns(Vec<PossibleRun>);

impl PossibleRuns {
    pub(super) fn of(rows: &[ResultRow], has_op_column: Option<bool>) -> Self {
        let fit = |collective| {
            let narrow = |ranks, row| {
                let allowed =
                    ranks_for(collective, row).filter(|_| has_columns_of(collective, row, has_op_column))?;
                overlap(ranks, allowed)
            };
            Some(PossibleRun { collective, ranks: rows.iter().try_fold(ANY, narrow)? })
        };
        Self(CANDIDATES.into_iter().filter_map(fit).collect())
    }

    /// Keeps what has this collective, unless the rows rule it out. Says whether they allow it.
    pub(super) fn assume_collective(&mut self, collective: Option<Collective>) -> bool {
        self.keep(|fit| fit.collective == collective)
    }

    /// Likewise for a rank count.
    pub(super) fn assume_ranks(&mut self, ranks: u32) -> bool {
        let is_allowed = self.keep(|fit| fit.ranks.contains(&ranks));
        if is_allowed {
            self.0.iter_mut().for_each(|fit| fit.ranks = ranks..=ranks);
        }
        is_allowed
    }

    fn keep(&mut self, wanted: impl Fn(&PossibleRun) -> bool) -> bool {
        let is_allowed = self.0.is_empty() || self.0.iter().any(&wanted);
        if is_allowed {
            self.0.retain(wanted);
        }
        is_allowed
    }

    pub(super) fn only_collective(&self) -> Option<Collective> {
        match &self.0[..] {
            [only] => only.collective,
            _ => None,
        }
    }

    pub(super) fn only_ranks(&self) -> Option<u32> {
        let ranks = *self.0.first()?.ranks.start();
        self.0.iter().all(|fit| fit.ranks == (ranks..=ranks)).then_some(ranks)
    }
}

fn overlap(one: RangeInclusive<u32>, other: RangeInclusive<u32>) -> Option<RangeInclusive<u32>> {
    Some(*one.start().max(other.start())..=*one.end().min(other.end())).filter(|both| !both.is_empty())
}

fn has_columns_of(collective: Option<Collective>, row: &ResultRow, has_op_column: Option<bool>) -> bool {
    let reduces = row.op.as_deref().is_some_and(|op| op != "none");
    let has_root = row.root.is_some_and(|root| root >= 0);
    let is_bare = row.op.is_none() && row.root.is_none();
    // AllToAll and SendRecv cannot run in place, so that output is never checked.
    let checks_in_place = row.in_place.and_then(|in_place| match (in_place.wrong, row.measure.wrong) {
        (None, None) => None,
        (checked, _) => Some(checked.is_some()),
    });
    match collective {
        None => !reduces && has_root,
        Some(AllToAll) => {
            !reduces && !has_root && checks_in_place != Some(true) && has_op_column != Some(false)
        }
        Some(SendRecv) => (is_bare || (reduces && row.root == Some(-1))) && checks_in_place != Some(true),
        // A column left blank is AllToAll's or the hypercube's.
        Some(AllGather) if row.op.is_none() && (has_op_column == Some(true) || !is_bare) => false,
        Some(other) => {
            (other.reduces(), other.has_root()) == (reduces, has_root) && checks_in_place != Some(false)
        }
    }
}

fn ranks_for(collective: Option<Collective>, row: &ResultRow) -> Option<RangeInclusive<u32>> {
    let has_shares = collective.is_none_or(Collective::has_shares);
    let call_bytes =
        row.count.zip(element_bytes(&row.datatype)).map(|(count, each)| count.saturating_mul(each));
    let by_size = match call_bytes.filter(|bytes| *bytes > 0) {
        None => ANY,
        Some(bytes) if has_shares && row.bytes.is_multiple_of(bytes) => {
            u32::try_from(row.bytes / bytes).ok().map(|ranks| ranks..=ranks)?
        }
        Some(bytes) => (bytes == row.bytes).then_some(ANY)?,
    };
    let factor = bus_factor(&row.measure);
    let by_factor = match collective {
        Some(AllReduce) => ranks_with_share(factor.start() / 2.0, factor.end() / 2.0),
        // Early releases, which have no root column, put the factor into both bandwidths.
        _ if has_shares && !(row.root.is_none() && factor.contains(&1.0)) => {
            ranks_with_share(*factor.start(), *factor.end())
        }
        _ => factor.contains(&1.0).then_some(ANY)?,
    };
    overlap(by_size, by_factor)
}

/// The range of `busbw` over `algbw`, given that both were rounded to six characters.
fn bus_factor(&Measure { algbw, busbw, .. }: &Measure) -> RangeInclusive<f64> {
    let error = |figure: f64| match figure {
        ..1e3 => 0.0051,
        ..1e4 => 0.051,
        ..1e6 => 0.51,
        _ => figure / 2.0,
    };
    (busbw - error(busbw)).max(0.0) / (algbw + error(algbw))
        ..=(busbw + error(busbw)) / (algbw - error(algbw)).max(0.0)
}

/// The rank counts `n` for which `(n - 1) / n` lies between `least` and `most`.
fn ranks_with_share(least: f64, most: f64) -> RangeInclusive<u32> {
    let ranks = |share: f64| 1.0 / (1.0 - share).max(0.0);
    let highest = if least >= 1.0 { 0 } else { ranks(most) as u32 };
    ranks(least).ceil() as u32..=highest
}
