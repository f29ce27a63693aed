//! The settings that have gone wrong, and are neither tried again nor published.

use ringtune_api::{Finished, Outcome, Rejection, Task};
use ringtune_core::{Candidate, Collective, Protocol};

use crate::history::{AlgorithmFamily, CallResult, Env, History, fault};

/// So many crashes or hangs, each in its own launch, refute something that is already published.
pub(crate) const REFUTING_FAILURES: usize = 2;

/// A candidate that gave a wrong result, crashed or hung. It gets no new rule at any size.
#[derive(Debug, Clone)]
pub struct Disqualification {
    collective: Collective,
    candidate: Candidate,
    was_wrong: bool,
    reason: String,
}

impl Disqualification {
    /// The trial's candidate or those of its step, if they gave wrong results and the default did not.
    pub fn for_wrong_result(Finished { trial, outcome }: &Finished) -> Vec<Self> {
        let reason = trial.task.call().and_then(|call| fault(outcome, call.bytes));
        let (Outcome::Wrong { default: 0, .. }, Some(reason)) = (outcome, reason) else { return Vec::new() };
        let asked = match &trial.task {
            Task::Collective(task) => vec![(task.call.collective, task.candidate)],
            Task::Step(task) => {
                task.step.flows.iter().map(|flow| (flow.collective, flow.candidate)).collect()
            }
            Task::LinkProbe { .. } | Task::Survey(_) => Vec::new(),
        };
        let disqualify = |(collective, candidate): (_, Option<_>)| {
            Some(Self { collective, candidate: candidate?, was_wrong: true, reason: reason.clone() })
        };
        asked.into_iter().filter_map(disqualify).collect()
    }

    /// Whether it rules out `candidate` for `collective`.
    ///
    /// A wrong result rules out its algorithm and protocol with any channels and chunks, since those can come to the
    /// same setting at other sizes. A wrong LL128 is the hardware's fault, so it is ruled out for every call.
    pub fn forbids(&self, collective: Collective, candidate: Candidate) -> bool {
        let (own, is_same_collective) = (self.candidate, self.collective == collective);
        let is_related = own.protocol == candidate.protocol
            && (own.protocol == Some(Protocol::LL128)
                || (is_same_collective && own.algorithm == candidate.algorithm));
        (is_same_collective && own == candidate) || (self.was_wrong && is_related)
    }
}

/// What a sweep's faults rule out.
pub(crate) struct ExcludedSettings {
    disqualified: Vec<Disqualification>,
    /// These have failed twice and never run. Trying each of their other settings would cost a launch.
    broken: Vec<AlgorithmFamily>,
}

impl ExcludedSettings {
    /// As of the first `end` trials of collectives.
    pub(crate) fn new(history: &History, end: usize) -> Self {
        let disqualify = |(CallResult { task, outcome, .. }, reason): (&CallResult, _)| {
            let was_wrong = matches!(outcome, Outcome::Wrong { .. });
            Some(Disqualification {
                collective: task.call.collective,
                candidate: task.candidate?,
                was_wrong,
                reason,
            })
        };
        let disqualified: Vec<_> = history.faults(end).filter_map(disqualify).collect();
        let failures = disqualified.iter().filter(|one| !one.was_wrong);
        let mut failed: Vec<_> =
            failures.map(|one| (one.collective, one.candidate.algorithm, one.candidate.protocol)).collect();
        failed.retain(|family| history.first_runs.get(family).is_none_or(|first| *first >= end));
        failed.sort();
        let broken =
            failed.chunk_by(PartialEq::eq).filter(|same| same.len() >= 2).map(|same| same[0]).collect();
        Self { disqualified, broken }
    }

    /// It grows with each fault, so it tells one state of the exclusions from another.
    pub(crate) fn count(&self) -> usize {
        self.disqualified.len()
    }

    pub(crate) fn may_publish(&self, collective: Collective, candidate: Candidate) -> bool {
        !self.disqualified.iter().any(|one| one.forbids(collective, candidate))
    }

    /// Whether a published rule may stay. One crash can be the machine's fault, so it takes two, or a wrong result.
    pub(crate) fn may_keep(&self, collective: Collective, candidate: Candidate) -> bool {
        let faults = self.disqualified.iter().filter(|one| one.forbids(collective, candidate));
        faults.clone().count() < REFUTING_FAILURES && !faults.clone().any(|one| one.was_wrong)
    }

    pub(crate) fn may_explore(&self, collective: Collective, candidate: Candidate) -> bool {
        self.may_publish(collective, candidate)
            && !self.broken.contains(&(collective, candidate.algorithm, candidate.protocol))
    }

    pub(crate) fn rejections(&self) -> impl Iterator<Item = Rejection> {
        self.disqualified.iter().cloned().map(|Disqualification { collective, candidate, reason, .. }| {
            Rejection { collective, candidate: Some(candidate), env: Env::new(), reason }
        })
    }
}
