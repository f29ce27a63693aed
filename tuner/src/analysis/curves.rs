//! A sweep's samples, arranged for charts.
//!
//! The default and the winner have the times of the sweep's results. A machine's pace drifts between trials, so every
//! other setting has the time that its speedup gives beside that default.

use std::collections::{BTreeMap, BTreeSet};

use ringtune_api::{CollectiveTask, Finished, Outcome, Purpose, SizeResult, SweepStatus, Verdict};
use ringtune_core::{Algorithm, Backend, Candidate, Collective, Setting, describe_variables};

use super::summary::by_collective;
use super::trials::{TrialsBySize, timings};
use ringtune_search::statistics::median;

/// An import can have thousands. A chart gets an even choice of them.
const MAX_SIZES: usize = 64;

/// Where samples lie, in microseconds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Spread {
    /// The 10th percentile.
    pub(crate) low: f64,
    pub(crate) median: f64,
    /// The 90th percentile.
    pub(crate) high: f64,
    pub(crate) samples: usize,
}

impl Spread {
    pub(crate) fn of(samples: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut sorted = Vec::from_iter(samples);
        sorted.sort_by(f64::total_cmp);
        let (last, samples) = (sorted.len().checked_sub(1)?, sorted.len());
        let tail = (last as f64 / 10.0).round() as usize;
        Some(Self { low: sorted[tail], high: sorted[last - tail], median: median(sorted)?, samples })
    }
}

/// One setting at one size.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Point {
    pub(crate) bytes: u64,
    pub(crate) setting: String,
    pub(crate) channels: Option<u32>,
    pub(crate) time: Spread,
    /// Over the default, where that was measured.
    pub(crate) speedup: Option<f64>,
}

/// One collective in one group of ranks.
#[derive(Debug, Clone, Default)]
pub(crate) struct Curves {
    pub(crate) sizes: Vec<u64>,
    /// How many sizes there were to choose from.
    pub(crate) all_sizes: usize,
    pub(crate) default: Vec<Point>,
    /// What was decided at each of all sizes.
    pub(crate) verdicts: BTreeMap<u64, Verdict>,
    /// The winner, at the sizes that have one.
    pub(crate) winners: Vec<Point>,
    /// Each algorithm's fastest setting. NCCL's protocols count as algorithms of their own.
    pub(crate) algorithms: BTreeMap<(Option<Algorithm>, String), Vec<Point>>,
    /// The fastest setting by channels and size.
    pub(crate) by_channels: BTreeMap<(u32, u64), Point>,
}

/// The samples of one setting in one trial, or in one imported run.
#[derive(Clone, Copy)]
struct SampleSet<'a> {
    task: &'a CollectiveTask,
    env: &'a BTreeMap<String, String>,
    observed: Option<Setting>,
    is_default: bool,
    samples: &'a [f64],
    /// The default's samples that were taken in turns with these.
    beside: &'a [f64],
}

impl<'a> SampleSet<'a> {
    fn all(finished: &'a Finished) -> Vec<Self> {
        let (Some(task), env) = (finished.trial.task.collective(), &finished.trial.env) else {
            return Vec::new();
        };
        let run =
            |observed, is_default, samples, beside| Self { task, env, observed, is_default, samples, beside };
        match (&finished.outcome, timings(finished)) {
            (Outcome::Recorded { observed, time_us }, _) => {
                vec![run(*observed, env.is_empty(), std::slice::from_ref(time_us), &[])]
            }
            (_, Some((_, candidate, default))) => vec![
                run(Some(candidate.observed), false, &candidate.samples_us, &default.samples_us),
                run(Some(default.observed), true, &default.samples_us, &[]),
            ],
            _ => Vec::new(),
        }
    }

    fn describe(&self) -> String {
        match (self.observed, self.task.candidate) {
            (Some(ran), _) => ran.to_string(),
            (None, _) if self.is_default => "not recorded".into(),
            (None, Some(asked)) => asked.to_string(),
            (None, None) => describe_variables(self.env),
        }
    }

    fn channels(&self) -> Option<u32> {
        let ran = self.observed.map(|ran| ran.channels).filter(|count| *count > 0);
        ran.or_else(|| self.task.candidate.filter(|_| self.task.purpose == Purpose::Import)?.channels)
    }

    fn line(&self, backend: Backend) -> (Option<Algorithm>, String) {
        let ran = self.observed.map(|ran| (ran.algorithm, Some(ran.protocol)));
        let Some((algorithm, protocol)) =
            ran.or(self.task.candidate.map(|one| (one.algorithm, one.protocol)))
        else {
            return (None, describe_variables(self.env));
        };
        let protocol = protocol.filter(|_| backend.capabilities().uses_gpus);
        (Some(algorithm), Candidate { protocol, ..Candidate::new(algorithm) }.to_string())
    }
}

impl Point {
    fn of(runs: &[&SampleSet<'_>], default: Option<&Self>) -> Option<Self> {
        let (first, time) = (runs.first()?, Spread::of(runs.iter().flat_map(|run| run.samples).copied())?);
        let pairs = runs.iter().flat_map(|run| run.beside.iter().zip(run.samples));
        let speedup = median(pairs.map(|(default, own)| default / own))
            .or(default.map(|default| default.time.median / time.median));
        Some(Self {
            bytes: first.task.call.bytes,
            setting: first.describe(),
            channels: first.channels(),
            time,
            speedup,
        })
    }

    /// One side of a result whose samples have expired.
    fn unsampled(bytes: u64, ran: Option<Setting>, micros: f64) -> Self {
        Self {
            bytes,
            setting: ran.map(|ran| ran.to_string()).unwrap_or_default(),
            channels: None,
            time: Spread { low: micros, median: micros, high: micros, samples: 0 },
            speedup: None,
        }
    }

    /// With its spread moved to a median of `micros`.
    fn moved_to(mut self, micros: Option<f64>) -> Self {
        let factor = micros.map_or(1.0, |micros| micros / self.time.median);
        for time in [&mut self.time.low, &mut self.time.median, &mut self.time.high] {
            *time *= factor;
        }
        self
    }

    /// What settings are ranked by: the speedup where there is one, since a machine drifts between trials.
    fn cost(&self) -> f64 {
        self.speedup.map_or(self.time.median, f64::recip)
    }
}

impl Curves {
    /// By nodes, ranks and collective. A sweep that has not succeeded has no winners.
    pub(crate) fn all(sweep: &SweepStatus, history: &[Finished]) -> BTreeMap<(u32, u32, Collective), Self> {
        let trials = TrialsBySize::new(history);
        let mut grids = BTreeMap::<_, Vec<(u64, Option<&SizeResult>)>>::new();
        for (family, results) in by_collective(&sweep.results) {
            grids.insert(family, results.into_iter().map(|result| (result.bytes.0, Some(result))).collect());
        }
        if grids.is_empty() && !sweep.is_imported() {
            for group in sweep.spec.tuned_groups() {
                for collective in &sweep.spec.tuned_collectives() {
                    let sizes =
                        sweep.spec.sizes_for(group, *collective).into_iter().map(|bytes| (bytes, None));
                    grids.insert(trials.series_of(group, *collective), sizes.collect());
                }
            }
        }
        let curves = |(family, grid): ((_, _, _), Vec<_>)| {
            let verdicts = grid.iter().filter_map(|(bytes, result): &(u64, Option<&SizeResult>)| {
                Some((*bytes, (*result)?.verdict))
            });
            let mut curves = Self { all_sizes: grid.len(), verdicts: verdicts.collect(), ..Self::default() };
            let shown = grid.len().min(MAX_SIZES);
            for place in 0..shown {
                let (bytes, result) = grid[place * (grid.len() - 1) / (shown - 1).max(1)];
                let runs =
                    Vec::from_iter(trials.at(family, bytes).iter().flat_map(|one| SampleSet::all(one)));
                curves.add_size(sweep.spec.backend, bytes, &runs, result);
            }
            (family, curves)
        };
        grids.into_iter().map(curves).collect()
    }

    fn add_size(
        &mut self,
        backend: Backend,
        bytes: u64,
        runs: &[SampleSet<'_>],
        result: Option<&SizeResult>,
    ) {
        self.sizes.push(bytes);
        let winner = result.and_then(|result| result.winner);
        let is_proof = |run: &&SampleSet<'_>| {
            winner.is_some()
                && run.task.candidate == winner
                && matches!(run.task.purpose, Purpose::Confirm | Purpose::Import)
        };
        let (defaults, others): (Vec<_>, Vec<_>) = runs.iter().partition(|run| run.is_default);
        let (default_us, tuned_us) = result.map_or((None, None), |one| (one.default_us, one.tuned_us));
        // As in the sweep's results, a winner is set beside the default from the same runs.
        let default = Point::of(&Vec::from_iter(defaults.iter().copied().filter(is_proof)), None)
            .or(Point::of(&defaults, None))
            .or_else(|| Some(Point::unsampled(bytes, result?.default, default_us?)))
            .map(|point| Point { speedup: Some(1.0), ..point.moved_to(default_us) });
        let winner = Point::of(&Vec::from_iter(others.iter().copied().filter(is_proof)), None)
            .or_else(|| Some(Point::unsampled(bytes, result?.tuned, tuned_us?)))
            .map(|point| Point { speedup: result.and_then(|one| one.speedup), ..point.moved_to(tuned_us) });

        let mut by_setting = BTreeMap::<_, Vec<_>>::new();
        for run in others {
            by_setting.entry((run.line(backend), run.describe(), run.env)).or_default().push(run);
        }
        let comparable = |point: Point| {
            // One setting has one time, whichever line it is on.
            if let Some(same) = winner.iter().chain(&default).find(|one| one.setting == point.setting) {
                return Point { channels: point.channels, ..same.clone() };
            }
            let micros =
                default.as_ref().zip(point.speedup).map(|(default, gain)| default.time.median / gain);
            point.moved_to(micros)
        };
        let mut points: Vec<_> = by_setting
            .into_iter()
            .filter_map(|((line, ..), runs)| Some((line, comparable(Point::of(&runs, default.as_ref())?))))
            .collect();
        self.default.extend(default);
        self.winners.extend(winner);
        points.sort_by(|one, other| one.1.cost().total_cmp(&other.1.cost()));
        let mut drawn = BTreeSet::new();
        for (line, point) in points {
            if let Some(channels) = point.channels {
                self.by_channels.entry((channels, bytes)).or_insert_with(|| point.clone());
            }
            if drawn.insert(line.clone()) {
                self.algorithms.entry(line).or_default().push(point);
            }
        }
    }

    /// Whether the winner at `bytes` is beyond noise.
    pub(crate) fn is_confirmed(&self, bytes: u64) -> bool {
        self.verdicts.get(&bytes) == Some(&Verdict::Tuned)
    }

    /// What runs at each size: the winner, or else the default. Each list ends before a size that has no verdict.
    pub(crate) fn choices(&self) -> Vec<Vec<&Point>> {
        let verdicts = Vec::from_iter(&self.verdicts);
        let choice = |(bytes, verdict): &(&u64, &Verdict)| {
            let points = if **verdict == Verdict::Default { &self.default } else { &self.winners };
            points.iter().find(|point| point.bytes == **bytes)
        };
        let decided = verdicts.split(|(_, verdict)| **verdict == Verdict::Undecided);
        decided.map(|run| run.iter().filter_map(choice).collect()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_spread_leaves_out_a_tenth_at_each_end() {
        let spread = Spread::of((0..=20).rev().map(f64::from));
        assert_eq!(spread, Some(Spread { low: 2.0, median: 10.0, high: 18.0, samples: 21 }));
        assert_eq!(Spread::of([3.0]), Some(Spread { low: 3.0, median: 3.0, high: 3.0, samples: 1 }));
        assert_eq!(Spread::of([]), None);
    }
}
