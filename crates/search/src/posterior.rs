//! The estimated time of every setting at every size. It chooses what to measure, and proves nothing.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use ringtune_core::Candidate;

use crate::cell::{SizeCell, by_series};
use crate::exclusions::ExcludedSettings;
use crate::history::{History, Measurement};
use crate::model::{Estimate, Features, Observation, TimeModel};
use crate::space::{Arm, Space};
use crate::statistics::{log_median, median, median_error, spread, spread_of_differences};

/// The spread that is assumed until trials have been repeated this many times.
const DEFAULT_SPREAD: f64 = 0.03;
const MIN_REPEATS: usize = 6;
/// Where times move more than this between trials, only times taken in turns with the default can be compared.
const MAX_STEADY_SPREAD: f64 = 0.06;
const MIN_SPREAD: f64 = 0.003;
/// What the samples of one trial cannot show: the luck of its processes, and for an earlier sweep, its age.
const TRIAL_SPREAD: f64 = 0.02;
const EARLIER_SPREAD: f64 = 0.04;
/// A fit costs the cube of its trials, so a series with more than this is fitted in overlapping windows of sizes.
pub(crate) const MAX_TRIALS_PER_FIT: usize = 96;
/// Fits use the spread rounded to so many steps in each doubling, so that a small change in it repeats no fit.
const SPREAD_STEPS: f64 = 6.0;

/// One setting at one size.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Prediction {
    pub(crate) arm: Arm,
    pub(crate) time: Estimate,
    /// The variance of its difference from the fastest setting.
    pub(crate) gap_variance: f64,
    /// Whether this sweep has run it here.
    pub(crate) is_measured: bool,
    /// The channels that it ran on, or else is expected to.
    pub(crate) channels: u32,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct CellPosterior {
    pub(crate) default: Option<Estimate>,
    /// Without those that were overruled here, or came to the default's own setting.
    pub(crate) settings: Vec<Prediction>,
    /// The number of exploring trials here.
    pub(crate) trials: usize,
}

/// How far a log time moves from one trial to another, drift included.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Noise {
    pub(crate) spread: f64,
    /// The number of differences that `spread` rests on.
    pub(crate) differences: usize,
    pub(crate) is_steady: bool,
}

impl Noise {
    fn new(differences: &[f64]) -> Self {
        let measured = spread_of_differences(differences).filter(|_| differences.len() >= MIN_REPEATS);
        Self {
            spread: measured.unwrap_or(DEFAULT_SPREAD).max(MIN_SPREAD),
            differences: differences.len(),
            is_steady: measured.is_some_and(|spread| spread <= MAX_STEADY_SPREAD),
        }
    }
}

/// All that one fit depends on. A fit with the same key gives the same result.
#[derive(PartialEq, Eq, Hash)]
struct FitKey {
    /// The cells that it predicts, and those whose trials it reads. Of the other cells, it reads only the screening.
    block: Range<usize>,
    window: Range<usize>,
    trials: usize,
    screened: usize,
    spread_step: i32,
    is_steady: bool,
    faults: usize,
}

/// What the exploring trials up to some point suggest about each cell.
///
/// Each round of exploring is planned from one, and the last one names each cell's contender.
pub(crate) struct Posterior {
    pub(crate) cells: Vec<Arc<CellPosterior>>,
    pub(crate) noise: Noise,
    fits: HashMap<FitKey, Vec<Arc<CellPosterior>>>,
}

/// What a posterior is made from: the first `end` trials of collectives of `history`, and an `earlier` sweep of the same hardware.
pub(crate) struct Observed<'a> {
    pub(crate) space: &'a Space,
    pub(crate) history: &'a History,
    pub(crate) earlier: &'a History,
    pub(crate) end: usize,
}

impl Observed<'_> {
    /// Takes over those fits of `previous` that no trial has changed since.
    pub(crate) fn posterior(&self, cells: &[SizeCell], previous: Option<&Posterior>) -> Posterior {
        let (noise, exclusions) =
            (Noise::new(&self.history.differences(self.end)), ExcludedSettings::new(self.history, self.end));
        let spread_step = (noise.spread.log2() * SPREAD_STEPS).round() as i32;
        let rounded = Noise { spread: (f64::from(spread_step) / SPREAD_STEPS).exp2(), ..noise };
        let trials: Vec<_> =
            cells.iter().map(|cell| self.history.exploring(cell.centre, self.end).len()).collect();
        let mut posterior = Posterior { cells: Vec::new(), noise, fits: HashMap::new() };
        let (screened, faults) = (self.history.screened.min(self.end), exclusions.count());
        for series in by_series(cells) {
            let places = series[0].index..series[0].index + series.len();
            for block in blocks(places.clone(), &trials, MAX_TRIALS_PER_FIT) {
                let window = window(block.clone(), &places, &trials);
                let trials = trials[window.clone()].iter().sum();
                let key = FitKey {
                    block,
                    window,
                    trials,
                    screened,
                    spread_step,
                    is_steady: noise.is_steady,
                    faults,
                };
                let known = previous.and_then(|previous| previous.fits.get(&key).cloned());
                let fit = known.unwrap_or_else(|| self.fit(series, &key, rounded, &exclusions));
                posterior.cells.extend_from_slice(&fit);
                posterior.fits.insert(key, fit);
            }
        }
        posterior
    }

    fn fit(
        &self,
        cells: &[SizeCell],
        key: &FitKey,
        noise: Noise,
        exclusions: &ExcludedSettings,
    ) -> Vec<Arc<CellPosterior>> {
        let (families, counts) = self.space.families(cells[0].centre.series());
        let features = |cell: &SizeCell, arm: &Arm| Features {
            family: families.binary_search(&arm.family()).expect("every family is listed"),
            bytes: cell.centre.bytes as f64,
            channels: arm.channels.into(),
            chunk_bytes: arm.chunk_bytes as f64,
        };
        let mut observations = Vec::new();
        for cell in cells {
            let ends =
                if key.window.contains(&cell.index) { [self.end, usize::MAX] } else { [key.screened, 0] };
            let times = self.times(cell, ends, noise);
            let observe = |arm: &Arm| {
                Some(Observation { features: features(cell, arm), estimate: *times.get(&arm.candidate)? })
            };
            observations.extend(self.space.arms(cell, exclusions).iter().filter_map(observe));
        }
        let model = TimeModel::fit(counts, &observations);
        let predict = |cell: &SizeCell| {
            let found = self.history.exploring(cell.centre, self.end);
            let trials = |arm: Arm| found.iter().filter(move |one| one.task.candidate == Some(arm.candidate));
            let mut arms = self.space.arms(cell, exclusions);
            arms.retain(|arm| trials(*arm).all(Measurement::took_effect));
            let points: Vec<_> = arms.iter().map(|arm| features(cell, arm)).collect();
            let prediction = |(arm, (time, gap_variance)): (Arm, _)| {
                let ran = trials(arm).next().map(|one| one.candidate.observed.channels);
                let channels = ran.filter(|count| *count > 0).unwrap_or(arm.channels);
                Prediction { arm, time, gap_variance, is_measured: ran.is_some(), channels }
            };
            let estimates = model.iter().flat_map(|model| model.compare(&points));
            let settings = arms.into_iter().zip(estimates).map(prediction).collect();
            Arc::new(CellPosterior { default: default_time(&found, noise), settings, trials: found.len() })
        };
        cells.iter().filter(|cell| key.block.contains(&cell.index)).map(predict).collect()
    }

    /// One estimate for each candidate that has run in `cell`, from its trials among the first of both sweeps.
    fn times(
        &self,
        cell: &SizeCell,
        [end, earlier_end]: [usize; 2],
        noise: Noise,
    ) -> BTreeMap<Candidate, Estimate> {
        let (found, mut times) = (self.history.exploring(cell.centre, end), BTreeMap::new());
        let Some(default) = default_time(&found, noise) else { return times };
        let pooled = |found: &[Measurement<'_>]| {
            let (own_default, mut times) = (default_time(found, noise), BTreeMap::new());
            for one in found.iter().filter(|one| one.is_honoured()) {
                let estimate = own_default.and_then(|own| estimate(one, default.mean, own.mean, noise));
                if let Some((candidate, estimate)) = one.task.candidate.zip(estimate) {
                    add(&mut times, candidate, estimate);
                }
            }
            times
        };
        times = pooled(&found);
        let past = self.earlier.exploring(cell.centre, earlier_end);
        for (candidate, past) in pooled(&past) {
            add(&mut times, candidate, Estimate { variance: past.variance + EARLIER_SPREAD.powi(2), ..past });
        }
        times
    }
}

/// Halves `cells` until each part has at most `limit` trials. A part leaves a third of its fit to its neighbours.
fn blocks(cells: Range<usize>, trials: &[usize], limit: usize) -> Vec<Range<usize>> {
    if cells.len() == 1 || trials[cells.clone()].iter().sum::<usize>() <= limit {
        return vec![cells];
    }
    let middle = cells.start.midpoint(cells.end);
    [cells.start..middle, middle..cells.end]
        .map(|half| blocks(half, trials, MAX_TRIALS_PER_FIT * 2 / 3))
        .concat()
}

/// `cells`, and as many of their neighbours in `series` as a fit has room for.
fn window(mut cells: Range<usize>, series: &Range<usize>, trials: &[usize]) -> Range<usize> {
    let fits = |cells: Range<usize>| trials[cells].iter().sum::<usize>() <= MAX_TRIALS_PER_FIT;
    loop {
        let before = cells.clone();
        cells.start -= usize::from(cells.start > series.start && fits(cells.start - 1..cells.end));
        cells.end += usize::from(cells.end < series.end && fits(cells.start..cells.end + 1));
        if cells == before {
            return cells;
        }
    }
}

/// On a drifting machine every time is a ratio to the default, whose own level then adds no doubt.
fn default_time(found: &[Measurement<'_>], noise: Noise) -> Option<Estimate> {
    let times: Vec<_> = found.iter().filter_map(|one| log_median(&one.default.samples_us)).collect();
    let variance = if noise.is_steady { (noise.spread * median_error(times.len())).powi(2) } else { 0.0 };
    Some(Estimate { mean: median(times)?, variance })
}

/// The candidate's time beside a default of `default`. `own_default` is the default's time in the sweep of `found`.
fn estimate(found: &Measurement<'_>, default: f64, own_default: f64, noise: Noise) -> Option<Estimate> {
    let ratios: Vec<_> = found.speedups().into_iter().map(f64::ln).collect();
    if noise.is_steady || ratios.is_empty() {
        let mean = log_median(&found.candidate.samples_us)? + default - own_default;
        return Some(Estimate { mean, variance: noise.spread.powi(2) });
    }
    let variance = match ratios.len() {
        ..3 => 2.0 * noise.spread.powi(2),
        count => (spread(&ratios) * median_error(count)).powi(2) + TRIAL_SPREAD.powi(2),
    };
    Some(Estimate { mean: default - median(ratios)?, variance })
}

/// Pools estimates by their inverse variances.
fn add(times: &mut BTreeMap<Candidate, Estimate>, candidate: Candidate, new: Estimate) {
    let pool = |old: &mut Estimate| {
        let sum = old.variance + new.variance;
        *old = Estimate {
            mean: (old.mean * new.variance + new.mean * old.variance) / sum,
            variance: old.variance * new.variance / sum,
        };
    };
    times.entry(candidate).and_modify(pool).or_insert(new);
}
