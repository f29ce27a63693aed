//! What it takes to prove a gain, and what it takes to refute one. Settings, variables and buckets are judged alike.

use crate::history::{MIN_PAIRS, Measurement};
use crate::statistics::{
    MIN_FOR_SIGN_TEST, MIN_GAIN, bounds, chance_per_trial, has_slow_mode, median, shows_gain, shows_loss,
};

/// Times this close count as equal.
pub(crate) const TIE: f64 = 1.005;
/// The fewest trials that prove a gain, each in a fresh set of processes.
pub(crate) const MIN_CONFIRMATIONS: usize = 2;
/// A rule that has gained this much at any time in the sweep is not dropped for gaining nothing at another.
const CLEAR_GAIN: f64 = 1.1;
/// The chances that noise is taken for a slow mode, and so keeps a new rule out, or removes a published one.
const WITHHOLDING_CHANCE: f64 = 0.05;
const REFUTING_CHANCE: f64 = 0.001;

/// How strictly trials are judged.
#[derive(Clone, Copy)]
pub(crate) struct Criteria {
    /// The chance that one trial passes by luck.
    pub(crate) chance: f64,
    /// The spread of one pair's log speedup, if the sweep knows it. A trial that is too short for the sign test is then
    /// judged by that.
    pub(crate) pair_spread: Option<f64>,
}

impl Criteria {
    /// For a sweep that makes so many `comparisons`.
    pub(crate) fn new(comparisons: usize, pair_spread: Option<f64>) -> Self {
        Self { chance: chance_per_trial(comparisons), pair_spread }
    }
}

/// The speedups of one choice over the default, trial by trial.
///
/// Only `confirming` trials count for it, so being picked for a lucky time proves nothing. The `exploring` trials that
/// picked it ran at other times, and can count against it.
pub(crate) struct Evidence {
    pub(crate) criteria: Criteria,
    pub(crate) confirming: Vec<Vec<f64>>,
    pub(crate) exploring: Vec<Vec<f64>>,
    /// Whether a confirming trial ran something else than was asked for.
    pub(crate) is_overruled: bool,
}

impl Evidence {
    pub(crate) fn new(criteria: Criteria, confirming: &[Measurement<'_>]) -> Self {
        let confirming = confirming.iter().map(Measurement::speedups).collect();
        Self { criteria, confirming, exploring: Vec::new(), is_overruled: false }
    }

    pub(crate) fn trials(&self) -> usize {
        self.confirming.len()
    }

    pub(crate) fn speedup(&self) -> Option<f64> {
        median(self.confirming.concat())
    }

    /// The 95% interval of [`Self::speedup`].
    pub(crate) fn interval(&self) -> Option<[f64; 2]> {
        let speedups = self.confirming.concat();
        (!speedups.is_empty()).then(|| bounds(&speedups, 0.025, self.criteria.pair_spread))
    }

    /// Whether every trial so far has proved a gain, and the bad case is acceptable too.
    pub(crate) fn holds(&self) -> bool {
        let Criteria { chance, pair_spread } = self.criteria;
        let passes = |speedups: &Vec<f64>| match pair_spread {
            Some(_) if speedups.len() < MIN_FOR_SIGN_TEST => {
                bounds(speedups, chance, pair_spread)[0] > 1.0 && median_of(speedups) > MIN_GAIN
            }
            _ => shows_gain(speedups, chance),
        };
        self.confirming.iter().all(passes) && !self.is_unsafe(WITHHOLDING_CHANCE)
    }

    /// Whether the trials speak against a choice that is already published. Failing to prove its gain again is not
    /// enough, since noise alone can do that.
    pub(crate) fn refutes(&self) -> bool {
        let best = self.confirming.iter().map(|speedups| median_of(speedups)).fold(0.0, f64::max);
        let loses_more = |speedups: &Vec<f64>| {
            shows_loss(speedups, self.criteria.chance) && median_of(speedups) * best < 1.0
        };
        let mut all = self.confirming.iter().chain(&self.exploring);
        let gains_nothing = self.trials() >= MIN_CONFIRMATIONS
            && self.interval().is_some_and(|[_, most]| most < MIN_GAIN)
            && all.all(|speedups| speedups.len() < MIN_PAIRS || median_of(speedups) < CLEAR_GAIN);
        self.is_unsafe(REFUTING_CHANCE) || gains_nothing || self.confirming.iter().any(loses_more)
    }

    /// Whether it is faster than `other` beyond the noise of both.
    pub(crate) fn beats(&self, other: &Self) -> bool {
        self.interval().zip(other.interval()).is_some_and(|([least, _], [_, most])| least > most * TIE)
    }

    fn is_unsafe(&self, chance: f64) -> bool {
        let all = || Vec::from_iter(self.confirming.iter().chain(&self.exploring).flatten().copied());
        self.is_overruled || (self.trials() > 0 && has_slow_mode(&all(), chance))
    }
}

fn median_of(speedups: &[f64]) -> f64 {
    median(speedups.iter().copied()).unwrap_or(1.0)
}
