//! The link that best explains a sweep's times.

use std::collections::BTreeMap;

use ringtune_api::{Finished, Outcome, SweepStatus};
use ringtune_core::{Algorithm, Backend};
use ringtune_schedule::{Counts, LinkCost};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::trials::timings;
use crate::Error;
use ringtune_search::statistics::median;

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
                    (task.call.group.ranks, task.call.collective, timing.observed.algorithm, task.call.bytes);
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
            let point = (task.call.group.ranks, task.call.collective, algorithm, task.call.bytes);
            samples.entry(point).or_default().entry(task.candidate).or_default().push(*time_us);
        }
        let best = |((ranks, collective, algorithm, bytes), settings): (_, BTreeMap<_, Vec<f64>>)| {
            Some((
                Counts::of(collective, algorithm, ranks),
                bytes,
                settings.into_values().filter_map(median).reduce(f64::min)?,
            ))
        };
        let timed: Vec<_> = samples.into_iter().filter_map(best).collect();
        if timed.iter().all(|(_, bytes, _)| *bytes == timed[0].1) {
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
