//! What stored trials say to a person: why a rule holds, how two sweeps differ, and what the link is like.

mod comparison;
mod curves;
mod explanation;
mod fit;
mod recorded;
mod standing;

pub use comparison::{Change, Comparison, SizeComparison};
pub(crate) use curves::{Curves, Point, Spread};
pub use explanation::{Explanation, Grounds, Tried};
pub use fit::FittedLink;
use ringtune_model::{Outcome, SizeResult, Timing, Trial};
pub(crate) use standing::{Gain, Origin, Standing, Trend, fingerprint_id, speedup_at};

use crate::Finished;

/// The trials of the result's collective, group and size.
fn trials_of<'a>(result: &SizeResult, history: &'a [Finished]) -> Vec<&'a Finished> {
    let is_own = |Finished { trial, .. }: &&Finished| {
        (trial.group.ranks, trial.collective, trial.bytes) == (result.ranks, result.collective, result.bytes)
    };
    history.iter().filter(is_own).collect()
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
