//! How much faster than the default a sweep's results are. Pages, commands, metrics and the operator all show these.

use std::collections::BTreeMap;
use std::fmt;

use ringtune_core::text::{counted, joined};
use serde::{Deserialize, Serialize};

use crate::{SizeResult, SweepStatus, Verdict};

/// A gain smaller than this is not worth a rule, however certain it is.
pub const MIN_GAIN: f64 = 1.02;

/// A speedup as a profile states it.
pub fn round_speedup(speedup: f64) -> f64 {
    (speedup * 1e3).round() / 1e3
}

/// A speedup's digits as people read them. A rule and the result that it came from get the same ones.
pub fn describe_speedup(speedup: f64) -> String {
    format!("{:.2}", round_speedup(speedup))
}

/// The default's time over the chosen setting's, across sizes. A size that keeps the default counts as 1.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Gain {
    /// The number of sizes.
    pub sizes: usize,
    /// The geometric mean of their speedups.
    pub mean: f64,
    /// The largest.
    pub best: f64,
    /// Whether some come from imported runs that are too few to tell a gain from noise.
    pub unconfirmed: bool,
}

impl Gain {
    /// From one speedup for each size.
    pub fn over(speedups: &[f64], unconfirmed: bool) -> Option<Self> {
        let (sizes, best) = (speedups.len(), speedups.iter().copied().reduce(f64::max)?);
        let mean = (speedups.iter().map(|speedup| speedup.ln()).sum::<f64>() / sizes as f64).exp();
        Some(Self { sizes, mean, best, unconfirmed })
    }
}

/// All that a sweep gained, or the sweeps behind a profile together.
///
/// A workload's step is timed under the rules for single calls, so its gain comes on top of theirs. The two are never
/// averaged. `Display` gives both in a few words, for a list.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct SweepGain {
    /// Of single calls, unless no size was decided.
    pub sizes: Option<Gain>,
    /// The number of sizes at which a setting beat the default.
    pub faster: usize,
    /// The speedup of a whole step, for each workload where a setting beat the default.
    pub workloads: BTreeMap<String, f64>,
}

impl SweepGain {
    /// The gain of single calls, unless nothing sped them up. NCCL's variables can do that without a rule.
    fn of_faster_sizes(&self) -> Option<Gain> {
        self.sizes.filter(|gain| self.faster > 0 || gain.mean > MIN_GAIN)
    }

    /// The gain of single calls, where a list shows it. A mean of 1 would hide a workload's gain.
    pub fn listed_sizes(&self) -> Option<Gain> {
        if self.workloads.is_empty() { self.sizes } else { self.of_faster_sizes() }
    }

    /// Whether anything beat the default.
    pub fn is_proved(&self) -> bool {
        self.of_faster_sizes().is_some() || !self.workloads.is_empty()
    }

    /// The largest speedup of a size or of a step.
    pub fn best(&self) -> Option<f64> {
        self.sizes.map(|gain| gain.best).into_iter().chain(self.workloads.values().copied()).reduce(f64::max)
    }

    /// In whole sentences.
    pub fn describe(&self) -> String {
        if !self.is_proved() {
            return "No setting was proved faster than the default.".into();
        }
        let sizes = self.of_faster_sizes().map(|Gain { sizes, mean, unconfirmed, .. }| {
            let (verb, doubt) = if unconfirmed { ("seem", ", unconfirmed") } else { ("are", "") };
            let (sizes, mean) = (counted(sizes, "size"), describe_speedup(mean));
            format!(
                "{} of {sizes} {verb} faster; the geometric mean over all is {mean}x{doubt}.",
                self.faster
            )
        });
        let steps = |(name, speedup): (&String, &f64)| {
            format!("Steps of {name} are {}x as fast.", describe_speedup(*speedup))
        };
        joined(sizes.into_iter().chain(self.workloads.iter().map(steps)), " ")
    }
}

impl fmt::Display for SweepGain {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sizes = self.listed_sizes().map(|gain| {
            format!("{}x{}", describe_speedup(gain.mean), if gain.unconfirmed { " unconfirmed" } else { "" })
        });
        let steps =
            |(name, speedup): (&String, &f64)| format!("{}x steps of {name}", describe_speedup(*speedup));
        let text = joined(sizes.into_iter().chain(self.workloads.iter().map(steps)), ", ");
        formatter.pad(if text.is_empty() { "-" } else { &text })
    }
}

impl SizeResult {
    /// The speedup that this size counts with.
    pub fn gain(&self) -> f64 {
        self.overall_speedup.or(self.speedup).unwrap_or(1.0)
    }
}

impl SweepStatus {
    /// What it gained. Until it has results, nothing.
    pub fn gain(&self) -> SweepGain {
        let verdicts = || self.results.iter().map(|result| result.verdict);
        let speedups = Vec::from_iter(self.results.iter().map(SizeResult::gain));
        let sizes = Gain::over(&speedups, verdicts().any(|verdict| verdict == Verdict::Unconfirmed));
        SweepGain {
            sizes: sizes.filter(|_| verdicts().any(|verdict| verdict != Verdict::Undecided)),
            faster: self.results.iter().filter(|result| result.winner.is_some()).count(),
            workloads: self
                .workloads
                .iter()
                .filter_map(|one| Some((one.name.clone(), one.speedup?)))
                .collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workload_s_gain_is_never_hidden_behind_a_mean_of_one() {
        let mut gain = SweepGain { sizes: Gain::over(&[1.0, 1.0], false), ..SweepGain::default() };
        assert_eq!((gain.to_string(), gain.is_proved()), ("1.00x".into(), false));
        gain.workloads.insert("net".into(), 1.25);
        assert_eq!((gain.to_string(), gain.best()), ("1.25x steps of net".into(), Some(1.25)));
        assert_eq!(gain.describe(), "Steps of net are 1.25x as fast.");
        (gain.sizes, gain.faster) = (Gain::over(&[8.0, 1.0, 1.0], false), 1);
        assert_eq!((gain.to_string(), gain.best()), ("2.00x, 1.25x steps of net".into(), Some(8.0)));
    }

    #[test]
    fn a_rule_and_its_result_round_alike() {
        for speedup in [1.3449, 1.3451, 1.1149, 1.1254] {
            assert_eq!(describe_speedup(speedup), describe_speedup(round_speedup(speedup)));
        }
    }
}
