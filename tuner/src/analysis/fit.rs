//! The link that best explains a sweep's times.

use std::collections::BTreeMap;

use ringtune_api::{Finished, Group, Outcome, SweepStatus};
use ringtune_core::{Algorithm, Backend, Collective};
use ringtune_schedule::{Counts, LinkCost, SharedLinks};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::bounds::raised;
use super::probes::probed_rates;
use super::rates::LinkRates;
use super::trials::timings;
use crate::Error;
use ringtune_search::link_matrix;
use ringtune_search::statistics::median;

const MAX_LATENCY_BYTES: u64 = 16 << 10;
const MIN_REDUCED_BYTES: u64 = 4 << 20;
/// Each takes a simulation.
const MAX_PRICED_CALLS: usize = 12;

/// Latency and bandwidth, fitted to each algorithm's best time at each size of a sweep.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct FittedLink {
    /// The sweep's id.
    pub sweep: String,
    /// Its backend.
    pub backend: Backend,
    /// The time of a step, in microseconds.
    pub latency_us: f64,
    /// The time to send a byte, in microseconds.
    pub us_per_byte: f64,
    /// The time to reduce a byte, in microseconds.
    pub us_per_reduced_byte: f64,
    /// The number of times that it was fitted to.
    pub points: usize,
    /// The median of its errors on those, each as a share of the measured time.
    pub median_error: f64,
    /// The links that its ranks share, if it probed them. Predictions then use these.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared: Option<SharedFit>,
}

/// Measured links, with the costs of a step and of reducing that best explain the rest of a sweep's times.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SharedFit {
    /// The links.
    #[serde(flatten)]
    pub rates: LinkRates,
    /// The time of a step, in microseconds.
    pub latency_us: f64,
    /// The time to reduce a byte, in microseconds.
    pub us_per_reduced_byte: f64,
}

/// One algorithm's best time at one size, in microseconds.
type TimedCall = (Collective, Algorithm, u64, f64);

impl SharedFit {
    /// Each cost is the median of what the links leave unexplained, among the calls that it matters most to.
    fn new(rates: LinkRates, least_latency_us: f64, mut timed: Vec<TimedCall>) -> Self {
        let mut fit = Self { rates, latency_us: 0.0, us_per_reduced_byte: 0.0 };
        let layout = fit.links().layout(false);
        timed.sort_by_key(|(_, _, bytes, _)| *bytes);
        let cost = |links: SharedLinks, calls: &mut dyn Iterator<Item = &TimedCall>, term: usize| {
            median(calls.take(MAX_PRICED_CALLS).map(|&(collective, algorithm, bytes, time)| {
                let amount = Counts::on(collective, algorithm, &layout).terms(bytes as f64)[term];
                (time - links.transfer_us(collective, algorithm, &layout, bytes)) / amount
            }))
        };
        let mut small = timed.iter().filter(|(_, _, bytes, _)| *bytes <= MAX_LATENCY_BYTES);
        fit.latency_us = cost(fit.links(), &mut small, 0).unwrap_or(0.0).max(least_latency_us);
        let mut large = timed
            .iter()
            .rev()
            .filter(|(collective, _, bytes, _)| collective.reduces() && *bytes >= MIN_REDUCED_BYTES);
        fit.us_per_reduced_byte = cost(fit.links(), &mut large, 2).unwrap_or(0.0).max(0.0);
        fit
    }

    /// The links, to bound and to price collectives with.
    pub fn links(&self) -> SharedLinks {
        SharedLinks { latency_us: self.latency_us, ..self.rates.links() }
    }
}

impl FittedLink {
    pub(crate) fn new(sweep: &SweepStatus, history: &[Finished]) -> Result<Self, Error> {
        let mut samples = BTreeMap::<_, BTreeMap<_, Vec<f64>>>::new();
        for (task, candidate, default) in history.iter().filter_map(timings) {
            for (requested, timing) in [(task.candidate, candidate), (None, default)] {
                // The model has one kind of link, and so no groups and no better order.
                if timing.observed.algorithm == Algorithm::Hierarchical || timing.observed.settings.node_order
                {
                    continue;
                }
                let point =
                    (task.call.group, task.call.collective, timing.observed.algorithm, task.call.bytes);
                samples.entry(point).or_default().entry(requested).or_default().extend(&timing.samples_us);
            }
        }
        for Finished { trial, outcome } in history {
            let (Some(task), Outcome::Recorded { observed, time_us }) = (trial.task.collective(), outcome)
            else {
                continue;
            };
            let Some(algorithm) =
                observed.map(|ran| ran.algorithm).or(task.candidate.map(|one| one.algorithm))
            else {
                continue;
            };
            let point = (task.call.group, task.call.collective, algorithm, task.call.bytes);
            samples.entry(point).or_default().entry(task.candidate).or_default().push(*time_us);
        }
        let best = |(point, settings): (_, BTreeMap<_, Vec<f64>>)| {
            Some((point, settings.into_values().filter_map(median).reduce(f64::min)?))
        };
        let best = Vec::from_iter(samples.into_iter().filter_map(best));
        let shared = probed_rates(sweep, history).map(|rates| {
            let whole = best.iter().filter(|((group, ..), _)| group.ranks == sweep.spec.shape().ranks);
            let timed =
                whole.map(|&((_, collective, algorithm, bytes), time)| (collective, algorithm, bytes, time));
            let timed = timed.filter(|(collective, algorithm, ..)| {
                Algorithm::for_collective(*collective).contains(algorithm)
            });
            let latency = median(link_matrix(history).links.iter().map(|link| link.latency_us));
            SharedFit::new(raised(sweep, rates), latency.unwrap_or_default(), timed.collect())
        });
        let counted = |&((Group { ranks, .. }, collective, algorithm, bytes), time)| {
            (Counts::of(collective, algorithm, ranks), bytes, time)
        };
        let timed = Vec::from_iter(best.iter().map(counted));
        if shared.is_none() && timed.iter().all(|(_, bytes, _)| *bytes == timed[0].1) {
            return Err(Error::Conflict(format!(
                "sweep {} has measured fewer than two sizes with a known algorithm, which cannot tell latency from bandwidth",
                sweep.id
            )));
        }
        let link @ LinkCost { latency_us, us_per_byte, us_per_reduced_byte } = LinkCost::fit(&timed);
        let errors =
            timed.iter().map(|(counts, bytes, time)| (link.price(*counts, *bytes) / time - 1.0).abs());
        let (median_error, points) = (median(errors).unwrap_or_default(), timed.len());
        Ok(Self {
            sweep: sweep.id.clone(),
            backend: sweep.spec.backend,
            latency_us,
            us_per_byte,
            us_per_reduced_byte,
            points,
            median_error,
            shared,
        })
    }

    /// The link, to price schedules with.
    pub fn link(&self) -> LinkCost {
        LinkCost {
            latency_us: self.latency_us,
            us_per_byte: self.us_per_byte,
            us_per_reduced_byte: self.us_per_reduced_byte,
        }
    }
}
