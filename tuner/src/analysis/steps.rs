//! A workload's settings, made comparable with its default.

use ringtune_api::{StepPoint, WorkloadResult};

/// Every setting that was timed, with the step time that it has beside the result's default.
///
/// A machine's pace drifts between trials, so only a speedup carries over from one to the next. The winner has the
/// figures of the runs that confirmed it.
pub(crate) fn comparable_steps(result: &WorkloadResult) -> Vec<StepPoint> {
    let adjusted = |point: &StepPoint| {
        let is_winner = result.winner.as_ref() == Some(&point.flows);
        let speedup = result.speedup.filter(|_| is_winner).unwrap_or(point.speedup);
        let beside_default = result.default_us.map(|default| default / speedup);
        let step_us = result.tuned_us.filter(|_| is_winner).or(beside_default).unwrap_or(point.step_us);
        let range_us = point.range_us.map(|micros| micros * step_us / point.step_us);
        StepPoint { step_us, range_us, speedup, ..point.clone() }
    };
    result.points.iter().map(adjusted).collect()
}
