//! A sweep's finished trials, indexed as they arrive, so that no decision has to read them all.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use ringtune_api::{
    CallSpec, CollectiveTask, Finished, Offer, Outcome, Purpose, StepTask, Task, Timing, Trial,
};
use ringtune_core::{Algorithm, Candidate, Collective, Protocol};

use crate::cell::SeriesKey;
use crate::statistics::{log_median, median, spread};

pub(crate) type Env = BTreeMap<String, String>;
/// The settings of one collective that differ only in channels, chunks and switches.
pub(crate) type AlgorithmFamily = (Collective, Algorithm, Option<Protocol>);

/// Fewer pairs of samples cannot show their own spread.
pub(crate) const MIN_PAIRS: usize = 5;

/// A finished trial of one kind.
pub(crate) struct TaskResult<T> {
    pub(crate) launch: u32,
    pub(crate) env: Env,
    pub(crate) task: T,
    pub(crate) outcome: Outcome,
}

pub(crate) type CallResult = TaskResult<CollectiveTask>;
pub(crate) type StepResult = TaskResult<StepTask>;

/// A trial of one collective whose outputs were right.
#[derive(Clone, Copy)]
pub(crate) struct Measurement<'a> {
    pub(crate) task: &'a CollectiveTask,
    pub(crate) candidate: &'a Timing,
    pub(crate) default: &'a Timing,
}

impl<'a> Measurement<'a> {
    fn of(CallResult { task, outcome, .. }: &'a CallResult) -> Option<Self> {
        let Outcome::Measured { candidate, default } = outcome else { return None };
        Some(Self { task, candidate, default })
    }

    /// One for each pair of neighbouring samples.
    pub(crate) fn speedups(&self) -> Vec<f64> {
        let pairs = self.default.samples_us.iter().zip(&self.candidate.samples_us);
        pairs.map(|(default, candidate)| default / candidate).collect()
    }

    pub(crate) fn median_speedup(&self) -> f64 {
        median(self.speedups()).unwrap_or(1.0)
    }

    pub(crate) fn is_honoured(&self) -> bool {
        self.task.candidate.is_some_and(|requested| self.candidate.observed.honours(requested))
    }

    /// A request that was overruled, or that came to the default's own setting, gains nothing, whatever its time.
    pub(crate) fn took_effect(&self) -> bool {
        self.is_honoured() && self.candidate.observed != self.default.observed
    }
}

pub(crate) fn is_exploring(purpose: Purpose) -> bool {
    matches!(purpose, Purpose::Screen | Purpose::Refine)
}

/// What the candidate did wrong, if anything.
pub(crate) fn fault(outcome: &Outcome, bytes: u64) -> Option<String> {
    match outcome {
        Outcome::Wrong { candidate, .. } => Some(format!("{candidate} wrong elements at {bytes} bytes")),
        Outcome::Failed { error } => Some(format!("failed at {bytes} bytes: {error}")),
        _ => None,
    }
}

/// The trials of one call.
#[derive(Default)]
pub(crate) struct CallHistory {
    places: Vec<usize>,
    /// A trial times one or two sides: its candidate, and the default.
    pub(crate) sides: u32,
    pub(crate) samples: u32,
}

/// A sweep's finished trials by kind, with running totals.
///
/// Trials are only ever added. A round of exploring is planned from the first so many `collectives`, so whatever it needs
/// can be asked for as of that count, `end`.
#[derive(Default)]
pub(crate) struct History {
    pub(crate) len: u32,
    pub(crate) last: Option<Finished>,
    /// How many of the last trials have its purpose, and how many never got their ranks going.
    pub(crate) same_purpose: usize,
    pub(crate) false_starts: usize,
    pub(crate) probes: Vec<Finished>,
    surveys: Vec<TaskResult<CallSpec>>,
    pub(crate) collectives: Vec<CallResult>,
    pub(crate) steps: Vec<StepResult>,
    pub(crate) by_call: BTreeMap<CallSpec, CallHistory>,
    /// The default's latest time, in microseconds.
    pub(crate) default_us: BTreeMap<CallSpec, f64>,
    /// The latest round of exploring, where it starts in `collectives`, and where it ends so far.
    pub(crate) round: Option<(u32, usize)>,
    pub(crate) explored: usize,
    /// Where screening ends.
    pub(crate) screened: usize,
    /// Places in `collectives`.
    faults: Vec<usize>,
    pub(crate) first_runs: BTreeMap<AlgorithmFamily, usize>,
    /// Between the log times of two exploring trials of one setting in one call, by the later one's place.
    differences: Vec<(usize, f64)>,
    /// For each trial of a setting, the spread of its log speedups.
    pub(crate) pair_spreads: Vec<f64>,
}

impl History {
    pub(crate) fn push(&mut self, finished: Finished) {
        let purpose = finished.trial.task.purpose();
        let is_same_purpose = self.last.as_ref().is_some_and(|last| last.trial.task.purpose() == purpose);
        self.same_purpose = if is_same_purpose { self.same_purpose + 1 } else { 1 };
        self.false_starts = match (&finished.outcome, purpose) {
            (Outcome::NotRun { .. }, _) | (Outcome::Failed { .. }, Purpose::Survey) => self.false_starts + 1,
            _ => 0,
        };
        (self.len, self.last) = (self.len + 1, Some(finished.clone()));
        let Finished { trial: Trial { launch, env, task, .. }, outcome } = finished.clone();
        match task {
            Task::LinkProbe { .. } => self.probes.push(finished),
            Task::Survey(task) => self.surveys.push(TaskResult { launch, env, task, outcome }),
            Task::Collective(task) => self.push_call(TaskResult { launch, env, task, outcome }),
            Task::Step(task) => self.steps.push(TaskResult { launch, env, task, outcome }),
        }
    }

    fn push_call(&mut self, finished: CallResult) {
        let (task, call, place) = (finished.task, finished.task.call, self.collectives.len());
        if is_exploring(task.purpose) {
            self.round = self.round.filter(|(round, _)| *round == task.round).or(Some((task.round, place)));
            self.explored = place + 1;
            self.screened = if task.purpose == Purpose::Screen { place + 1 } else { self.screened };
        }
        self.faults.extend(fault(&finished.outcome, call.bytes).map(|_| place));
        if let Some(found) = Measurement::of(&finished) {
            self.default_us.extend(median(found.default.samples_us.iter().copied()).map(|time| (call, time)));
            if let Some(Candidate { algorithm, protocol, .. }) = task.candidate {
                self.first_runs.entry((call.collective, algorithm, protocol)).or_insert(place);
            }
            let log_speedups = Vec::from_iter(found.speedups().into_iter().map(f64::ln));
            if log_speedups.len() >= MIN_PAIRS && !task.purpose.compares_processes() {
                self.pair_spreads.push(spread(&log_speedups));
            }
            if is_exploring(task.purpose) {
                let differences = self.differences_from(found);
                self.differences.extend(differences.into_iter().flatten().map(|one| (place, one)));
            }
        }
        let own = self.by_call.entry(call).or_default();
        own.places.push(place);
        own.sides += task.sides();
        own.samples += task.sides() * task.repeats;
        self.collectives.push(finished);
    }

    /// How the default and the candidate of `found` differ from their last times in its call.
    fn differences_from(&self, found: Measurement<'_>) -> [Option<f64>; 2] {
        let earlier = self.exploring(found.task.call, usize::MAX);
        let default = earlier.iter().rfind(|one| !one.default.samples_us.is_empty()).map(|one| one.default);
        let same = earlier.iter().rfind(|one| one.task.candidate == found.task.candidate);
        [(default, found.default), (same.map(|one| one.candidate), found.candidate)]
            .map(|(before, now)| Some(log_median(&before?.samples_us)? - log_median(&now.samples_us)?))
    }

    pub(crate) fn differences(&self, end: usize) -> Vec<f64> {
        self.differences.iter().take_while(|(place, _)| *place < end).map(|(_, one)| *one).collect()
    }

    /// The trials of `call`, with their places in `collectives`.
    pub(crate) fn at(&self, call: CallSpec) -> impl Iterator<Item = (usize, &CallResult)> {
        let places = self.by_call.get(&call).into_iter().flat_map(|own| &own.places);
        places.map(|place| (*place, &self.collectives[*place]))
    }

    pub(crate) fn measured(
        &self,
        call: CallSpec,
        wanted: impl Fn(&CallResult) -> bool,
    ) -> Vec<Measurement<'_>> {
        self.at(call).filter(|(_, one)| wanted(one)).filter_map(|(_, one)| Measurement::of(one)).collect()
    }

    pub(crate) fn exploring(&self, call: CallSpec, end: usize) -> Vec<Measurement<'_>> {
        let trials = self.at(call).filter(|(place, one)| *place < end && is_exploring(one.task.purpose));
        trials.filter_map(|(_, one)| Measurement::of(one)).collect()
    }

    pub(crate) fn confirming(&self, call: CallSpec, candidate: Candidate) -> Vec<Measurement<'_>> {
        self.measured(call, |one| {
            one.task.purpose == Purpose::Confirm && one.task.candidate == Some(candidate)
        })
    }

    /// The trials of a whole profile under `env`, in which `call` had this `rule`.
    pub(crate) fn verifying(
        &self,
        call: CallSpec,
        rule: Option<Candidate>,
        env: &Env,
    ) -> Vec<Measurement<'_>> {
        self.measured(call, |one| {
            (one.task.purpose, one.task.candidate, &one.env) == (Purpose::Verify, rule, env)
        })
    }

    /// The calls of the series of `like` that have trials, within `range`.
    pub(crate) fn calls_in(
        &self,
        like: CallSpec,
        range: &RangeInclusive<u64>,
    ) -> impl Iterator<Item = CallSpec> {
        self.by_call.range(like.at(*range.start())..=like.at(*range.end())).map(|(call, _)| *call)
    }

    /// The trials that failed or gave a wrong result, and what each did.
    pub(crate) fn faults(&self, end: usize) -> impl Iterator<Item = (&CallResult, String)> {
        let faults =
            self.faults.iter().take_while(move |place| **place < end).map(|place| &self.collectives[*place]);
        faults.filter_map(|one| Some((one, fault(&one.outcome, one.task.call.bytes)?)))
    }

    /// What the backend offers under `env`.
    pub(crate) fn offer(&self, series: SeriesKey, env: &Env) -> Option<&Offer> {
        self.surveys.iter().find_map(|survey| match &survey.outcome {
            Outcome::Offered { offer } if survey.task.series() == series && survey.env == *env => Some(offer),
            _ => None,
        })
    }
}
