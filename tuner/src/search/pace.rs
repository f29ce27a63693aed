//! What trials cost. A call that lasts longer than a sample should makes its trials dear, so they get fewer repeats.

use std::collections::BTreeMap;

use ringtune_api::{Group, Outcome, Purpose};
use ringtune_core::Collective;

use super::State;
use super::errand::{Effort, Errand, SAMPLES_PER_CELL};
use super::statistics::{ENOUGH_FOR_SIGNS, median};

/// What checking and warming up cost each side of a trial, in samples.
const WARM_UP: f64 = 2.0;

pub(super) struct Pace {
    /// The default's latest time at each size. It is empty in a replay, whose budget counts samples.
    calls: BTreeMap<((Group, Collective), u64), f64>,
    sample_micros: f64,
    micros_per_cell: f64,
    /// The share of the budget that one unit of `work` has taken so far.
    price: f64,
}

impl Pace {
    pub(super) fn new(state: &State<'_>) -> Self {
        let timed = state.history.iter().filter(|_| state.cells[0].unit.is_some()).filter_map(|one| {
            let Outcome::Measured { default, .. } = &one.outcome else { return None };
            let time = median(default.samples_us.iter().copied())?;
            Some((((one.trial.group, one.trial.collective), one.trial.bytes.0), time))
        });
        let mut pace = Self {
            calls: timed.collect(),
            sample_micros: state.sample_micros().into(),
            micros_per_cell: state.micros_per_cell(),
            price: 0.0,
        };
        let trials = state.history.iter().map(|one| &one.trial).filter(|trial| trial.samples() > 0);
        let work =
            trials.map(|one| pace.work((one.group, one.collective), one.bytes.0, one.repeats, one.alone));
        // What probes and surveys have taken says nothing of the first trial's cost.
        let work: f64 = work.sum();
        pace.price = if work > 0.0 { state.spent / work } else { 0.0 };
        pace
    }

    /// The time of one sample and the call that checks it, if a size at or below `bytes` has been timed.
    fn sample(&self, family: (Group, Collective), bytes: u64) -> Option<f64> {
        let ((_, timed), time) = self.calls.range((family, 0)..=(family, bytes)).next_back()?;
        let call = time * bytes.max(1) as f64 / (*timed).max(1) as f64;
        Some(call.max(self.sample_micros) + call)
    }

    fn work(&self, family: (Group, Collective), bytes: u64, repeats: u32, alone: bool) -> f64 {
        let (sides, repeats) = (if alone { 1.0 } else { 2.0 }, f64::from(repeats));
        if self.calls.is_empty() {
            return sides * repeats;
        }
        sides * (repeats + WARM_UP) * self.sample(family, bytes).unwrap_or(self.sample_micros)
    }

    /// The share of the budget that `errands` would take.
    pub(super) fn cost(&self, errands: &[Errand<'_>]) -> f64 {
        let work = errands.iter().map(|one| self.work(one.cell.family(), one.bytes, one.repeats, one.alone));
        work.sum::<f64>() * self.price
    }

    /// `errands`, with no more repeats than their sizes can afford.
    pub(super) fn afford<'a>(&self, mut errands: Vec<Errand<'a>>) -> Vec<Errand<'a>> {
        for errand in &mut errands {
            let Some(sample) = self.sample(errand.cell.family(), errand.bytes) else { continue };
            let effort = Effort::new(SAMPLES_PER_CELL.min(self.micros_per_cell / sample));
            errand.repeats = errand.repeats.min(match errand.purpose {
                Purpose::Confirm => effort.confirming.max(ENOUGH_FOR_SIGNS as u32),
                _ => effort.exploring,
            });
        }
        errands
    }
}
