//! What stored trials say to a person: why a rule holds, how two sweeps differ, and what the link is like.

mod comparison;
mod curves;
mod explanation;
mod fit;
mod recorded;
mod standing;

use std::collections::BTreeMap;

pub use comparison::{Change, Comparison, SizeComparison};
pub(crate) use curves::{Curves, Point, Spread};
pub use explanation::{Explanation, Grounds, Tried};
pub use fit::FittedLink;
use ringtune_api::{Outcome, SizeResult, Timing, Trial};
use ringtune_core::{Collective, Size};
pub(crate) use standing::{Gain, Origin, Rung, Standing, Trend, fingerprint_id, speedup_at};

use crate::Finished;

/// A sweep's trials, by the ranks, collective and size that they measured.
struct TrialsBySize<'a>(BTreeMap<(u32, Collective, Size), Vec<&'a Finished>>);

impl<'a> TrialsBySize<'a> {
    fn new(history: &'a [Finished]) -> Self {
        let mut trials = BTreeMap::<_, Vec<_>>::new();
        for one @ Finished { trial, .. } in history {
            trials.entry((trial.group.ranks, trial.collective, trial.bytes)).or_default().push(one);
        }
        Self(trials)
    }

    fn of(&self, result: &SizeResult) -> Option<&[&'a Finished]> {
        self.0.get(&(result.ranks, result.collective, result.bytes)).map(Vec::as_slice)
    }
}

/// The candidate's and the default's timings, where both ran in the same processes.
fn timings(Finished { trial, outcome }: &Finished) -> Option<(&Trial, &Timing, &Timing)> {
    match outcome {
        Outcome::Measured { candidate, default } if !trial.purpose.compares_processes() => {
            Some((trial, candidate, default))
        }
        _ => None,
    }
}
