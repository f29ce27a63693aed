//! What a workload's trials say of each setting.

use ringtune_api::{Flow, Outcome, Purpose, StepPoint};

use crate::history::StepResult;
use crate::statistics::{MIN_GAIN, median, median_error, spread};

/// What each doubling of buckets, or halving of channels, is worth among near equals. A framework pays more for a
/// call than a replay does, and its compute needs more of a GPU.
const TIE_BREAK: f64 = 0.002;

/// Two steps that were timed side by side.
#[derive(Clone, Copy)]
pub(super) struct Pair {
    pub(super) candidate_us: f64,
    pub(super) default_us: f64,
}

/// A trial's samples, unless it failed or the backend overruled its setting.
pub(super) fn pairs(StepResult { task, outcome, .. }: &StepResult) -> Option<Vec<Pair>> {
    let Outcome::Stepped { observed, candidate_us, default_us } = outcome else { return None };
    let mut flows = task.step.flows.iter().zip(observed);
    let pairs = candidate_us
        .iter()
        .zip(default_us)
        .map(|(&candidate_us, &default_us)| Pair { candidate_us, default_us });
    flows.all(|(flow, ran)| flow.candidate.is_none_or(|asked| ran.honours(asked))).then(|| pairs.collect())
}

pub(super) fn speedups(pairs: &[Pair]) -> Vec<f64> {
    pairs.iter().map(|pair| pair.default_us / pair.candidate_us).collect()
}

pub(super) struct Ranking<'a>(Vec<(&'a [Flow], Vec<Pair>)>);

impl<'a> Ranking<'a> {
    /// A setting that has once failed is left out.
    pub(super) fn new(trials: &[&'a StepResult]) -> Self {
        let mut settings: Vec<(&[Flow], Vec<Pair>)> = Vec::new();
        for (flows, pairs) in trials.iter().filter_map(|one| Some((&one.task.step.flows[..], pairs(one)?))) {
            match settings.iter_mut().find(|(own, _)| *own == flows) {
                Some((_, earlier)) => earlier.extend(pairs),
                None => settings.push((flows, pairs)),
            }
        }
        settings.retain(|(flows, _)| {
            trials.iter().all(|one| one.task.step.flows != *flows || pairs(one).is_some())
        });
        Self(settings)
    }

    pub(super) fn of_screening(trials: &[&'a StepResult]) -> Self {
        Self::new(&Vec::from_iter(
            trials.iter().copied().filter(|one| one.task.purpose == Purpose::ScreenStep),
        ))
    }

    pub(super) fn default_us(&self) -> Option<f64> {
        median(self.0.iter().flat_map(|(_, pairs)| pairs).map(|pair| pair.default_us))
    }

    /// The standard deviation of the logarithm of one pair's speedup.
    pub(super) fn spread(&self) -> f64 {
        let repeated = self.0.iter().filter(|(_, pairs)| pairs.len() > 2);
        median(repeated.map(|(_, pairs)| spread(&Vec::from_iter(speedups(pairs).into_iter().map(f64::ln)))))
            .unwrap_or(0.0)
    }

    /// The settings that seem faster than the default, best first, after `errors` standard errors are taken off each.
    pub(super) fn leaders(&self, errors: f64) -> Vec<Vec<Flow>> {
        let spread = self.spread();
        let score = |(flows, pairs): &(&[Flow], Vec<Pair>)| {
            let speedup = median(speedups(pairs)).filter(|speedup| *speedup > MIN_GAIN)?;
            let preference: f64 = flows.iter().map(preference).sum();
            Some((speedup.ln() - errors * spread * median_error(pairs.len()) + preference, flows.to_vec()))
        };
        let mut scored: Vec<_> = self.0.iter().filter_map(score).collect();
        scored.sort_by(|one, other| other.0.total_cmp(&one.0));
        scored.into_iter().map(|(_, flows)| flows).collect()
    }

    /// The setting to confirm. One that was lucky in a few steps must not displace one that was good in many.
    pub(super) fn contender(&self) -> Option<Vec<Flow>> {
        self.leaders(1.0).into_iter().next()
    }

    pub(super) fn points(&self) -> Vec<StepPoint> {
        let point = |(flows, pairs): &(&[Flow], Vec<Pair>)| {
            let times = pairs.iter().map(|pair| pair.candidate_us);
            Some(StepPoint {
                flows: flows.to_vec(),
                step_us: median(times.clone())?,
                range_us: [times.clone().reduce(f64::min)?, times.reduce(f64::max)?],
                speedup: median(speedups(pairs))?,
                samples: pairs.len() as u32,
            })
        };
        let mut points: Vec<_> = self.0.iter().filter_map(point).collect();
        points.sort_by_key(|point| {
            Vec::from_iter(point.flows.iter().map(|flow| (flow.bucket_bytes, flow.candidate)))
        });
        points
    }
}

/// Favours large buckets and few channels. A rule of the workload's own must gain as much as any other rule.
fn preference(flow: &Flow) -> f64 {
    let doublings = flow.bucket_bytes.map_or(0.0, |size| (size.0 as f64 / f64::from(32 << 20)).log2());
    let rule = flow
        .candidate
        .map_or(0.0, |one| MIN_GAIN.ln() + TIE_BREAK * f64::from(one.channels.unwrap_or(1)).log2());
    TIE_BREAK * doublings - rule
}
