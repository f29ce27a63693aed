//! What the exploring trials suggest about every setting at every size. It only chooses what to measure.

use std::collections::BTreeMap;

use ringtune_api::Purpose;
use ringtune_core::Candidate;
use ringtune_schedule::{Counts, Estimate, Observation, Point, Surface};

use super::Finished;
use super::evidence::{Evidence, Measurement};
use super::space::{Arm, Cell};
use super::statistics::{median, median_error, spread, spread_of_differences};

/// The spread that is assumed until the default has been measured again this many times.
const FIRST_SPREAD: f64 = 0.03;
const ENOUGH_REPEATS: usize = 6;
/// Where the default's time moves more than this between trials, only times taken in turns with it can be compared.
const STEADY_SPREAD: f64 = 0.06;
const MIN_SPREAD: f64 = 0.003;
/// What the samples of one trial cannot show: the luck of its processes, and for an earlier sweep, its age.
const TRIAL_SPREAD: f64 = 0.02;
const EARLIER_SPREAD: f64 = 0.04;

#[derive(Debug, Clone, Copy)]
pub(super) struct Belief {
    pub(super) arm: Arm,
    pub(super) time: Estimate,
    /// The variance of its difference from the fastest setting.
    pub(super) rivalry: f64,
    /// Whether this sweep has run it here.
    pub(super) is_measured: bool,
    /// The channels that it ran on, if that is known.
    pub(super) channels: Option<u32>,
}

#[derive(Debug, Clone, Default)]
pub(super) struct CellBeliefs {
    pub(super) default: Option<Estimate>,
    /// Without those that were overruled here, or came to the default's own setting.
    pub(super) settings: Vec<Belief>,
}

#[derive(Debug, Clone)]
pub(super) struct Beliefs {
    /// In the order of the cells.
    pub(super) cells: Vec<CellBeliefs>,
    /// How far the logarithm of the default's time moves from one trial to another.
    pub(super) spread: f64,
    /// The number of differences that `spread` rests on.
    pub(super) differences: usize,
    pub(super) is_steady: bool,
}

/// The exploring measurements at the centre of `cell`.
fn explored<'a>(history: &'a [Finished], cell: &Cell) -> Vec<Measurement<'a>> {
    super::evidence::measurements(history, cell, |trial| {
        matches!(trial.purpose, Purpose::Screen | Purpose::Refine)
    })
}

fn log_median(samples: &[f64]) -> Option<f64> {
    median(samples.iter().map(|sample| sample.ln()))
}

fn defaults(found: &[Measurement<'_>]) -> Vec<f64> {
    found.iter().filter_map(|one| log_median(&one.default.samples_us)).collect()
}

/// Differences between trials of one thing at one size. They show the noise, drift included.
pub(super) fn repeat_differences(found: &[Measurement<'_>]) -> Vec<f64> {
    let mut series = BTreeMap::from([(None, defaults(found))]);
    for one in found {
        series.entry(one.requested).or_default().extend(log_median(&one.candidate.samples_us));
    }
    series.values().flat_map(|times| times.array_windows().map(|[one, next]| one - next)).collect()
}

impl Beliefs {
    pub(super) fn new(evidence: &Evidence<'_>, history: &[Finished]) -> Self {
        let found: Vec<_> = evidence.cells.iter().map(|cell| explored(history, cell)).collect();
        let differences: Vec<_> = found.iter().flat_map(|found| repeat_differences(found)).collect();
        let measured = spread_of_differences(&differences).filter(|_| differences.len() >= ENOUGH_REPEATS);
        let mut beliefs = Self {
            cells: Vec::new(),
            spread: measured.unwrap_or(FIRST_SPREAD).max(MIN_SPREAD),
            differences: differences.len(),
            is_steady: measured.is_some_and(|spread| spread <= STEADY_SPREAD),
        };
        for cells in evidence.cells.chunk_by(|one, other| one.family() == other.family()) {
            let first = beliefs.cells.len();
            let series = beliefs.of_series(evidence, cells, &found[first..][..cells.len()]);
            beliefs.cells.extend(series);
        }
        beliefs
    }

    /// For the sizes of one collective in one group.
    fn of_series(
        &self,
        evidence: &Evidence<'_>,
        cells: &[Cell],
        found: &[Vec<Measurement<'_>>],
    ) -> Vec<CellBeliefs> {
        let mut families: Vec<_> =
            cells.iter().flat_map(|cell| evidence.arms(cell)).map(Arm::family).collect();
        families.sort();
        families.dedup();
        let counts: Vec<_> = families
            .iter()
            .map(|(algorithm, ..)| Counts::of(cells[0].collective, *algorithm, cells[0].group.ranks))
            .collect();
        let point = |cell: &Cell, arm: &Arm| Point {
            family: families.binary_search(&arm.family()).expect("every family is listed"),
            bytes: cell.centre as f64,
            channels: arm.channels.into(),
            chunk_bytes: arm.chunk_bytes as f64,
        };
        let (mut observations, mut series) = (Vec::new(), Vec::new());
        for (cell, found) in cells.iter().zip(found) {
            let times = defaults(found);
            let default = median(times.iter().copied())
                .map(|mean| Estimate { mean, variance: (self.spread * median_error(times.len())).powi(2) });
            // Beside a drifting default, every time is a ratio to it, and its own level does not matter.
            series.push(CellBeliefs {
                default: default
                    .map(|one| Estimate { variance: if self.is_steady { one.variance } else { 0.0 }, ..one }),
                settings: Vec::new(),
            });
            let earlier = explored(evidence.earlier, cell);
            for arm in evidence.arms(cell) {
                let estimate =
                    default.and_then(|default| self.combine(arm.candidate, default.mean, found, &earlier));
                observations
                    .extend(estimate.map(|estimate| Observation { point: point(cell, arm), estimate }));
            }
        }
        let Some(surface) = Surface::fit(&counts, &observations) else {
            return series;
        };
        for ((cell, found), beliefs) in cells.iter().zip(found).zip(&mut series) {
            let trials = |arm: Arm| found.iter().filter(move |one| one.requested == Some(arm.candidate));
            let mut arms = evidence.arms(cell).to_vec();
            arms.retain(|arm| trials(*arm).all(Measurement::speaks_for_request));
            let points: Vec<_> = arms.iter().map(|arm| point(cell, arm)).collect();
            let belief = |(arm, (time, rivalry))| {
                let ran = trials(arm).next().map(|one| one.candidate.observed.channels);
                Belief {
                    arm,
                    time,
                    rivalry,
                    is_measured: ran.is_some(),
                    channels: ran.filter(|count| *count > 0),
                }
            };
            beliefs.settings = arms.into_iter().zip(surface.compare(&points)).map(belief).collect();
        }
        series
    }

    /// One estimate from all trials of `candidate` in a cell whose default takes `default`.
    fn combine(
        &self,
        candidate: Candidate,
        default: f64,
        found: &[Measurement<'_>],
        earlier: &[Measurement<'_>],
    ) -> Option<Estimate> {
        let is_own = |one: &&Measurement<'_>| {
            one.requested == Some(candidate) && one.candidate.observed.honours(candidate)
        };
        let earlier_default = median(defaults(earlier));
        let present = found.iter().filter(is_own).filter_map(|one| self.estimate(one, default, default));
        let past =
            earlier.iter().filter(is_own).filter_map(|one| self.estimate(one, default, earlier_default?));
        let past = pool(past).map(|one| Estimate { variance: one.variance + EARLIER_SPREAD.powi(2), ..one });
        pool(present.chain(past))
    }

    /// `own_default` is the default's time in the sweep that `found` is of.
    fn estimate(&self, found: &Measurement<'_>, default: f64, own_default: f64) -> Option<Estimate> {
        let ratios: Vec<_> = found.speedups().into_iter().map(f64::ln).collect();
        if self.is_steady || ratios.is_empty() {
            let mean = log_median(&found.candidate.samples_us)? + default - own_default;
            return Some(Estimate { mean, variance: self.spread.powi(2) });
        }
        let variance = match ratios.len() {
            ..3 => 2.0 * self.spread.powi(2),
            count => (spread(&ratios) * median_error(count)).powi(2) + TRIAL_SPREAD.powi(2),
        };
        Some(Estimate { mean: default - median(ratios)?, variance })
    }
}

fn pool(estimates: impl Iterator<Item = Estimate>) -> Option<Estimate> {
    estimates.reduce(|one, other| {
        let sum = one.variance + other.variance;
        Estimate {
            mean: (one.mean * other.variance + other.mean * one.variance) / sum,
            variance: one.variance * other.variance / sum,
        }
    })
}
