//! What the finished trials say about each cell.

use std::collections::BTreeMap;

use ringtune_model::{Algorithm, Candidate, Collective, Outcome, Purpose, Rejection, SweepSpec, Timing};

use super::Finished;
use super::space::{self, Cell};
use super::statistics::{LEAST_GAIN, chance_per_trial, median, shows_gain};

/// How many algorithms in each cell have their channels and chunks tried.
const FINALISTS: usize = 2;
/// Speedups this close count as equal, and then the fewest channels win.
const TIE: f64 = 1.01;

/// A trial whose outputs were right.
#[derive(Clone, Copy)]
pub(super) struct Measurement<'a> {
    pub(super) purpose: Purpose,
    pub(super) requested: Candidate,
    pub(super) candidate: &'a Timing,
    pub(super) default: &'a Timing,
}

impl Measurement<'_> {
    pub(super) fn speedups(&self) -> impl Iterator<Item = f64> + use<'_> {
        self.default
            .samples_us
            .iter()
            .zip(&self.candidate.samples_us)
            .map(|(default, candidate)| default / candidate)
    }

    /// A candidate that ran the default's own setting gains nothing, whatever the clock says.
    pub(super) fn speedup(&self) -> f64 {
        median(self.speedups()).filter(|_| self.candidate.observed != self.default.observed).unwrap_or(1.0)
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
    pub(crate) rejection: Rejection,
    /// A wrong result bars its whole algorithm, since other channel counts and chunk sizes come to
    /// the very same setting at other sizes.
    whole_algorithm: bool,
}

impl Bar {
    pub(crate) fn forbids(&self, collective: Collective, candidate: Candidate) -> bool {
        let barred = self.rejection.candidate;
        self.rejection.collective == collective
            && (barred == candidate || (self.whole_algorithm && barred.algorithm == candidate.algorithm))
    }
}

pub(super) struct Evidence<'a> {
    pub(super) spec: &'a SweepSpec,
    pub(super) cells: Vec<Cell>,
    pub(super) bars: Vec<Bar>,
    measurements: BTreeMap<(Collective, u64), Vec<Measurement<'a>>>,
}

impl<'a> Evidence<'a> {
    pub(super) fn new(spec: &'a SweepSpec, history: &'a [Finished]) -> Self {
        let mut evidence =
            Self { spec, cells: space::cells(spec), bars: Vec::new(), measurements: BTreeMap::new() };
        for Finished { trial, outcome } in history {
            let (collective, requested) = (trial.collective, trial.candidate);
            let (whole_algorithm, reason) = match outcome {
                Outcome::NotRun { .. } => continue,
                Outcome::Measured { candidate, default } => {
                    let measurement = Measurement { purpose: trial.purpose, requested, candidate, default };
                    evidence.measurements.entry((collective, trial.bytes.0)).or_default().push(measurement);
                    continue;
                }
                Outcome::Wrong { candidate, .. } => {
                    (true, format!("{candidate} wrong elements at {} bytes", trial.bytes.0))
                }
                Outcome::Failed { error } => (false, format!("failed at {} bytes: {error}", trial.bytes.0)),
            };
            evidence.bars.push(Bar {
                rejection: Rejection { collective, candidate: requested, reason },
                whole_algorithm,
            });
        }
        evidence
    }

    pub(super) fn has_measurements(&self) -> bool {
        !self.measurements.is_empty()
    }

    fn allows(&self, cell: &Cell, candidate: Candidate) -> bool {
        !self.bars.iter().any(|bar| bar.forbids(cell.collective, candidate))
    }

    pub(super) fn at(&self, cell: &Cell, bytes: u64) -> &[Measurement<'a>] {
        self.measurements.get(&(cell.collective, bytes)).map_or(&[], Vec::as_slice)
    }

    /// The screening and refining measurements of candidates that are still allowed.
    fn explored(&self, cell: &Cell) -> Vec<Measurement<'a>> {
        let all = self.at(cell, cell.centre).iter().copied();
        all.filter(|found| found.purpose != Purpose::Confirm && self.allows(cell, found.requested)).collect()
    }

    /// The allowed variants of `algorithm` that differ from each other in `cell`.
    fn distinct_variants(&self, cell: &Cell, algorithm: Algorithm) -> Vec<Candidate> {
        let mut effects = Vec::new();
        let mut variants = space::variants(self.spec, algorithm);
        variants.retain(|variant| {
            let effect = space::effect(self.spec, cell, *variant);
            let is_new = !effects.contains(&effect);
            effects.push(effect);
            is_new && self.allows(cell, *variant)
        });
        variants
    }

    /// One candidate for each algorithm that has not been measured in `cell`.
    pub(super) fn unscreened(&self, cell: &Cell) -> Vec<Candidate> {
        let algorithms = self.spec.algorithms_for(cell.collective).into_iter();
        let mut candidates: Vec<_> =
            algorithms.map(|algorithm| space::variants(self.spec, algorithm)[0]).collect();
        candidates.retain(|candidate| self.allows(cell, *candidate) && !self.has_tried(cell, *candidate));
        candidates
    }

    /// The untried settings of the best algorithms in `cell`, the best algorithm's first.
    pub(super) fn unrefined(&self, cell: &Cell) -> Vec<Candidate> {
        let mut screened = self.explored(cell);
        screened.retain(|found| found.purpose == Purpose::Screen);
        screened.sort_by(|one, other| other.speedup().total_cmp(&one.speedup()));
        let finalists = screened.iter().take(FINALISTS);
        let variants = finalists.flat_map(|found| self.distinct_variants(cell, found.requested.algorithm));
        variants.filter(|variant| !self.has_tried(cell, *variant)).collect()
    }

    fn has_tried(&self, cell: &Cell, candidate: Candidate) -> bool {
        self.at(cell, cell.centre).iter().any(|found| found.requested == candidate)
    }

    /// The one candidate in `cell` that is worth confirming, and the speedup that it seemed to have.
    pub(super) fn contender(&self, cell: &Cell) -> Option<(Candidate, f64)> {
        let seen: Vec<_> =
            self.explored(cell).iter().map(|found| (found.requested, found.speedup())).collect();
        let best = seen.iter().map(|(_, speedup)| *speedup).fold(0.0, f64::max);
        let equals = seen.into_iter().filter(|(_, speedup)| *speedup > LEAST_GAIN && speedup * TIE >= best);
        equals.min_by(|one, other| one.0.channels.cmp(&other.0.channels).then(other.1.total_cmp(&one.1)))
    }

    pub(super) fn confirmations(
        &self,
        cell: &Cell,
        bytes: u64,
        candidate: Candidate,
    ) -> Vec<Measurement<'a>> {
        let all = self.at(cell, bytes).iter().copied();
        all.filter(|found| found.purpose == Purpose::Confirm && found.requested == candidate).collect()
    }

    pub(super) fn standing(&self, cell: &Cell, bytes: u64, candidate: Candidate) -> Standing {
        let passes = |found: &Measurement<'_>| {
            found.candidate.observed != found.default.observed
                && shows_gain(&found.speedups().collect::<Vec<_>>(), chance_per_trial(self.cells.len()))
        };
        let trials = self.confirmations(cell, bytes, candidate);
        if trials.iter().all(passes) { Standing::Passed(trials.len()) } else { Standing::Refuted }
    }
}
