//! What the finished trials say about each cell.

use std::collections::BTreeMap;

use ringtune_model::{
    Backend, Candidate, Collective, Group, Offer, Outcome, Protocol, Purpose, Rejection, SweepSpec, Timing,
    Trial,
};

use super::space::{self, Cell};
use super::statistics::{LEAST_GAIN, chance_per_trial, median, shows_gain};
use super::variables::Env;
use super::{Finished, State};

/// How many algorithms in each cell have their channels and chunks tried.
const FINALISTS: usize = 2;
/// Speedups this close count as equal, and then the fewest channels win.
const TIE: f64 = 1.01;

impl Finished {
    /// What the candidate did wrong, if anything.
    pub(super) fn fault(&self) -> Option<String> {
        let bytes = self.trial.bytes.0;
        match &self.outcome {
            Outcome::Wrong { candidate, .. } => Some(format!("{candidate} wrong elements at {bytes} bytes")),
            Outcome::Failed { error } => Some(format!("failed at {bytes} bytes: {error}")),
            _ => None,
        }
    }

    fn measurement(&self) -> Option<Measurement<'_>> {
        let Outcome::Measured { candidate, default } = &self.outcome else {
            return None;
        };
        Some(Measurement { purpose: self.trial.purpose, requested: self.trial.candidate, candidate, default })
    }
}

/// The measurements at the centre of `cell` whose trials `wanted` accepts.
pub(super) fn measurements<'a>(
    history: &'a [Finished],
    cell: &Cell,
    wanted: impl Fn(&Trial) -> bool,
) -> Vec<Measurement<'a>> {
    let found = history.iter().filter(|one| cell.holds(&one.trial, cell.centre) && wanted(&one.trial));
    found.filter_map(Finished::measurement).collect()
}

/// What is offered under `env` for the cell's collective and group.
pub(super) fn offer<'a>(history: &'a [Finished], cell: &Cell, env: &Env) -> Option<&'a Offer> {
    history.iter().find_map(|Finished { trial, outcome }| match outcome {
        Outcome::Offered { offer }
            if (trial.group, trial.collective) == cell.family() && trial.env == *env =>
        {
            Some(offer)
        }
        _ => None,
    })
}

/// A trial whose outputs were right.
#[derive(Clone, Copy)]
pub(super) struct Measurement<'a> {
    pub(super) purpose: Purpose,
    requested: Option<Candidate>,
    pub(super) candidate: &'a Timing,
    pub(super) default: &'a Timing,
}

impl Measurement<'_> {
    pub(super) fn speedups(&self) -> Vec<f64> {
        let pairs = self.default.samples_us.iter().zip(&self.candidate.samples_us);
        pairs.map(|(default, candidate)| default / candidate).collect()
    }

    pub(super) fn pooled_speedup(trials: &[Self]) -> Option<f64> {
        median(trials.iter().flat_map(Self::speedups))
    }

    pub(super) fn median_speedup(&self) -> f64 {
        median(self.speedups()).unwrap_or(1.0)
    }

    pub(super) fn shows_loss(&self, chance: f64) -> bool {
        shows_gain(&self.speedups().into_iter().map(f64::recip).collect::<Vec<_>>(), chance)
    }

    /// A time belongs to the setting that ran. A request that was overruled, or that came to the
    /// default's own setting, gains nothing, whatever the clock says.
    fn speaks_for_request(&self) -> bool {
        let observed = self.candidate.observed;
        observed != self.default.observed
            && self.requested.is_some_and(|requested| observed.honours(requested))
    }

    fn credited_speedup(&self) -> f64 {
        if self.speaks_for_request() { self.median_speedup() } else { 1.0 }
    }
}

/// How the confirming trials of one candidate at one size have gone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    Passed(usize),
    Refuted,
}

/// A candidate that must not be published at any size.
#[derive(Debug, Clone)]
pub(crate) struct Bar {
    collective: Collective,
    candidate: Candidate,
    was_wrong: bool,
    reason: String,
}

impl Bar {
    /// A wrong result bars its algorithm and protocol with any channels and chunks, since those come
    /// to the very same setting at other sizes. LL128 goes wrong by the hardware's fault, so for all calls.
    pub(crate) fn forbids(&self, collective: Collective, candidate: Candidate) -> bool {
        let (barred, is_same_call) = (self.candidate, self.collective == collective);
        let is_kin = barred.protocol == candidate.protocol
            && (barred.protocol == Some(Protocol::LL128)
                || (is_same_call && barred.algorithm == candidate.algorithm));
        (is_same_call && barred == candidate) || (self.was_wrong && is_kin)
    }

    pub(super) fn rejection(&self) -> Rejection {
        let (collective, reason) = (self.collective, self.reason.clone());
        Rejection { collective, candidate: Some(self.candidate), env: Env::new(), reason }
    }
}

pub(super) struct Evidence<'a> {
    spec: &'a SweepSpec,
    history: &'a [Finished],
    pub(super) cells: &'a [Cell],
    /// The variables that settings are measured under.
    pub(super) env: Env,
    pub(super) bars: Vec<Bar>,
    measurements: BTreeMap<((Group, Collective), u64), Vec<Measurement<'a>>>,
}

impl<'a> Evidence<'a> {
    pub(super) fn new(&State { spec, cells, history, .. }: &State<'a>, env: Env) -> Self {
        let mut evidence =
            Self { spec, history, cells, env, bars: Vec::new(), measurements: BTreeMap::new() };
        for finished in history {
            let Trial { group, collective, bytes, candidate: Some(candidate), purpose, .. } = finished.trial
            else {
                continue;
            };
            let was_wrong = matches!(finished.outcome, Outcome::Wrong { .. });
            evidence.bars.extend(finished.fault().map(|reason| Bar {
                collective,
                candidate,
                was_wrong,
                reason,
            }));
            if let Some(measurement) = finished.measurement().filter(|_| purpose != Purpose::Verify) {
                evidence.measurements.entry(((group, collective), bytes.0)).or_default().push(measurement);
            }
        }
        evidence
    }

    pub(super) fn has_measurements(&self) -> bool {
        !self.measurements.is_empty()
    }

    /// Refuses a sweep that asks only for what this hardware lacks.
    pub(super) fn check_offers(&self) -> Result<(), String> {
        if self.cells.iter().any(|cell| !self.families(cell).is_empty()) {
            return Ok(());
        }
        let cell = &self.cells[0];
        let choices = offer(self.history, cell, &self.env).into_iter().flat_map(|offer| &offer.choices);
        let choices: Vec<_> = choices.map(Candidate::to_string).collect();
        Err(format!(
            "{} offers none of the settings in search here; for {} it offers {}",
            self.spec.backend,
            cell.collective,
            choices.join(", ")
        ))
    }

    fn families(&self, cell: &Cell) -> Vec<Vec<Candidate>> {
        space::families(self.spec, cell, offer(self.history, cell, &self.env))
    }

    fn allows(&self, cell: &Cell, candidate: Candidate) -> bool {
        !self.bars.iter().any(|bar| bar.forbids(cell.collective, candidate))
    }

    pub(super) fn at(&self, cell: &Cell, bytes: u64) -> &[Measurement<'a>] {
        self.measurements.get(&(cell.family(), bytes)).map_or(&[], Vec::as_slice)
    }

    /// The screening and refining measurements of candidates that are still allowed.
    fn explored(&self, cell: &Cell) -> Vec<(Candidate, Measurement<'a>)> {
        let all = self.at(cell, cell.centre).iter().filter_map(|found| Some((found.requested?, *found)));
        all.filter(|(requested, found)| found.purpose != Purpose::Confirm && self.allows(cell, *requested))
            .collect()
    }

    fn is_worth_trying(&self, cell: &Cell, candidate: Candidate) -> bool {
        self.allows(cell, candidate)
            && !self.at(cell, cell.centre).iter().any(|found| found.requested == Some(candidate))
    }

    /// One candidate for each algorithm and protocol that has not been measured in `cell`.
    pub(super) fn unscreened(&self, cell: &Cell) -> Vec<Candidate> {
        let firsts = self.families(cell).into_iter().map(|family| family[0]);
        firsts.filter(|candidate| self.is_worth_trying(cell, *candidate)).collect()
    }

    /// The untried settings of the best algorithms in `cell`, the best algorithm's first.
    pub(super) fn unrefined(&self, cell: &Cell) -> Vec<Candidate> {
        let mut screened = self.explored(cell);
        screened.retain(|(_, found)| found.purpose == Purpose::Screen);
        screened.sort_by(|(_, one), (_, other)| other.credited_speedup().total_cmp(&one.credited_speedup()));
        let families = self.families(cell);
        let finalists = screened.iter().take(FINALISTS);
        let finalists = finalists.filter_map(|(first, _)| families.iter().find(|family| family[0] == *first));
        let variants = finalists.flat_map(|family| space::distinct(self.spec, cell, family));
        variants.filter(|variant| self.is_worth_trying(cell, *variant)).collect()
    }

    /// The one candidate in `cell` that is worth confirming, and the speedup that it seemed to have.
    pub(super) fn contender(&self, cell: &Cell) -> Option<(Candidate, f64)> {
        // GPU backends pick a count when none is asked for, and NCCL does not always tell it.
        let channels = |requested: Candidate, found: Measurement<'_>| match self.spec.backend {
            Backend::Nccl | Backend::Cuda => {
                Some(found.candidate.observed.channels).filter(|count| *count > 0).or(Some(u32::MAX))
            }
            _ => requested.channels,
        };
        let seen = self.explored(cell).into_iter();
        let seen: Vec<_> =
            seen.map(|(one, found)| (one, found.credited_speedup(), channels(one, found))).collect();
        let best = seen.iter().map(|(_, speedup, _)| *speedup).fold(0.0, f64::max);
        let equals =
            seen.into_iter().filter(|(_, speedup, _)| *speedup > LEAST_GAIN && speedup * TIE >= best);
        let leanest = equals.min_by(|one, other| one.2.cmp(&other.2).then(other.1.total_cmp(&one.1)));
        leanest.map(|(candidate, speedup, _)| (candidate, speedup))
    }

    pub(super) fn confirmations(
        &self,
        cell: &Cell,
        bytes: u64,
        candidate: Candidate,
    ) -> Vec<Measurement<'a>> {
        let all = self.at(cell, bytes).iter().copied();
        all.filter(|found| found.purpose == Purpose::Confirm && found.requested == Some(candidate)).collect()
    }

    pub(super) fn standing(&self, cell: &Cell, bytes: u64, candidate: Candidate) -> Standing {
        let passes = |found: &Measurement<'_>| {
            found.speaks_for_request() && shows_gain(&found.speedups(), chance_per_trial(self.cells.len()))
        };
        let trials = self.confirmations(cell, bytes, candidate);
        if trials.iter().all(passes) { Standing::Passed(trials.len()) } else { Standing::Refuted }
    }
}
