//! Two sweeps side by side.

use std::collections::BTreeMap;

use ringtune_api::{Finished, Purpose, SizeResult, SweepStatus};
use ringtune_core::{Collective, Setting, Shape, Size};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::recorded;
use super::trials::{TrialsBySize, timings};
use crate::Error;
use ringtune_search::statistics::{median, normal_score, spread_of_differences};

/// A smaller change is not reported, however certain it is.
const MIN_CHANGE: f64 = 1.05;
/// The chance that two sweeps of an unchanged cluster show a regression.
const FALSE_ALARM_CHANCE: f64 = 0.01;
/// The spread of a sweep that ran nothing twice.
const DEFAULT_SPREAD: f64 = 0.03;
const MIN_DIFFERENCES: usize = 4;

/// What jobs get after one sweep, against what they got after another.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    /// The id of the sweep to compare with.
    pub before: String,
    /// The id of the sweep that is judged.
    pub after: String,
    /// How their hardware and software differ.
    pub differences: Vec<String>,
    /// The sizes that both measured.
    pub sizes: Vec<SizeComparison>,
    /// The number of sizes that only one of them measured.
    pub unmatched: usize,
    /// The number of sizes that are slower beyond noise.
    pub regressions: usize,
}

/// One size in both sweeps. Each side is the sweep's winner there, or else its default.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SizeComparison {
    /// The communicator's nodes. A comparison that release 0.1 stored lacks them.
    #[serde(default)]
    pub nodes: Option<u32>,
    /// The communicator's ranks.
    pub ranks: u32,
    /// The collective.
    pub collective: Collective,
    /// The size of the whole buffer.
    pub bytes: Size,
    /// What ran before.
    pub before: Option<Setting>,
    /// Its time, in microseconds.
    pub before_us: f64,
    /// What ran after.
    pub after: Option<Setting>,
    /// Its time, in microseconds.
    pub after_us: f64,
    /// The largest factor between the two that counts as noise.
    pub noise: f64,
    /// The verdict.
    pub change: Change,
}

impl SizeComparison {
    pub(crate) fn is_of(&self, shape: Shape, collective: Collective) -> bool {
        (self.nodes.unwrap_or(shape.nodes), self.ranks, self.collective)
            == (shape.nodes, shape.ranks, collective)
    }
}

/// How a time has changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum Change {
    /// Shorter beyond noise.
    Faster,
    /// Within noise.
    Same,
    /// Longer beyond noise.
    Slower,
}

/// One sweep at one size.
struct SweepAtSize<'a> {
    result: &'a SizeResult,
    ran: Option<Setting>,
    /// As the sweep's result states it.
    time_us: f64,
    /// The number of trials behind that time.
    trials: usize,
    /// Between successive trials of one setting.
    differences: Vec<f64>,
}

impl<'a> SweepAtSize<'a> {
    fn new(result: &'a SizeResult, trials: &[&Finished]) -> Option<Self> {
        let (mut defaults, mut winners, mut proofs) = (Vec::new(), Vec::new(), 0);
        for (task, candidate, default) in trials.iter().copied().filter_map(timings) {
            proofs += usize::from(task.purpose == Purpose::Confirm && task.candidate == result.winner);
            defaults.extend(median(default.samples_us.iter().map(|time| time.ln())));
            winners.extend(
                median(candidate.samples_us.iter().map(|time| time.ln()))
                    .filter(|_| Some(candidate.observed) == result.tuned),
            );
        }
        let (mut ran, mut time_us) = (result.tuned.or(result.default), result.tuned_us.or(result.default_us));
        if let Some(runs) = recorded::representative(result, trials) {
            (ran, time_us) = (runs.observed, Some(runs.time_us()));
            defaults = runs.times_us.iter().map(|time| time.ln()).collect();
        }
        let differences = [&defaults, &winners]
            .into_iter()
            .flat_map(|times| times.array_windows().map(|[one, next]| one - next))
            .collect();
        let trials = if proofs > 0 { proofs } else { defaults.len() };
        Some(Self { result, ran, time_us: time_us.filter(|_| trials > 0)?, trials, differences })
    }

    /// One sweep's trials run close in time and often in the same processes, so half of their variance never averages out.
    fn variance(&self, sweep_spread: f64) -> f64 {
        let own =
            spread_of_differences(&self.differences).filter(|_| self.differences.len() >= MIN_DIFFERENCES);
        own.unwrap_or(0.0).max(sweep_spread).powi(2) * (0.5 + 0.5 / self.trials as f64)
    }
}

/// A sweep's sizes, and how far its trials of one setting lie apart.
fn sides<'a>((sweep, history): &'a (SweepStatus, Vec<Finished>)) -> (Vec<SweepAtSize<'a>>, f64) {
    let trials = TrialsBySize::new(history);
    let side = |result: &'a SizeResult| SweepAtSize::new(result, trials.of(result));
    let sides: Vec<_> = sweep.results.iter().filter_map(side).collect();
    let differences: Vec<_> = sides.iter().flat_map(|side| side.differences.iter().copied()).collect();
    let spread = spread_of_differences(&differences).filter(|_| differences.len() >= MIN_DIFFERENCES);
    (sides, spread.unwrap_or(DEFAULT_SPREAD))
}

impl Comparison {
    pub(crate) fn new(
        before: &(SweepStatus, Vec<Finished>),
        after: &(SweepStatus, Vec<Finished>),
    ) -> Result<Self, Error> {
        let ((earlier, earlier_spread), (later, later_spread)) = (sides(before), sides(after));
        let (before, after) = (&before.0, &after.0);
        let key = |&SweepAtSize { result, .. }: &SweepAtSize<'_>| {
            (result.nodes, result.ranks, result.collective, result.bytes)
        };
        let earlier = BTreeMap::from_iter(earlier.iter().map(|old| (key(old), old)));
        let pairs: Vec<_> = later.iter().filter_map(|new| Some((*earlier.get(&key(new))?, new))).collect();
        if pairs.is_empty() {
            let [before, after] =
                [before, after].map(|sweep| format!("{} ({})", sweep.id, sweep.spec.shape()));
            return Err(Error::Conflict(format!(
                "sweeps {before} and {after} have no rank count, collective and size in common"
            )));
        }
        let score = normal_score(FALSE_ALARM_CHANCE / pairs.len() as f64);
        let compare = |(old, new): &(&SweepAtSize<'_>, &SweepAtSize<'_>)| {
            let noise = (score * (old.variance(earlier_spread) + new.variance(later_spread)).sqrt())
                .exp()
                .max(MIN_CHANGE);
            let ((nodes, ranks, collective, bytes), before_us, after_us) =
                (key(new), old.time_us, new.time_us);
            let change = match after_us / before_us {
                ratio if ratio > noise => Change::Slower,
                ratio if ratio < noise.recip() => Change::Faster,
                _ => Change::Same,
            };
            let [before, after] = [old.ran, new.ran];
            SizeComparison {
                nodes: Some(nodes),
                ranks,
                collective,
                bytes,
                before,
                before_us,
                after,
                after_us,
                noise,
                change,
            }
        };
        let sizes: Vec<_> = pairs.iter().map(compare).collect();
        let facts = |sweep: &SweepStatus| {
            let mut facts = sweep.fingerprint.clone().unwrap_or_default();
            facts.0.insert("shape".into(), sweep.spec.shape().to_string());
            facts.0.insert("datatype".into(), sweep.spec.element_type().to_string());
            facts
        };
        Ok(Self {
            before: before.id.clone(),
            after: after.id.clone(),
            differences: facts(before).differences(&facts(after)),
            unmatched: earlier.len() + later.len() - 2 * sizes.len(),
            regressions: sizes.iter().filter(|one| one.change == Change::Slower).count(),
            sizes,
        })
    }
}
