//! What the finished trials say about each cell.

use std::collections::BTreeMap;
use std::rc::Rc;

use ringtune_api::{Group, Offer, Outcome, Purpose, Rejection, Timing, Trial};
use ringtune_core::{Algorithm, Backend, Candidate, Collective, Protocol};

use super::errand::Effort;
use super::network::{self, Wiring};
use super::space::{Arm, Cell, Space};
use super::statistics::{median, shows_gain};
use super::variables::Env;
use super::{Finished, State};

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
    pub(super) requested: Option<Candidate>,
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
    pub(super) fn speaks_for_request(&self) -> bool {
        let observed = self.candidate.observed;
        observed != self.default.observed
            && self.requested.is_some_and(|requested| observed.honours(requested))
    }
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
    /// What a trial's candidate or the flows of its step are barred as, if only they gave wrong results.
    pub(crate) fn for_wrong_result(finished: &Finished) -> Vec<Self> {
        let (Outcome::Wrong { default: 0, .. }, Some(reason)) = (&finished.outcome, finished.fault()) else {
            return Vec::new();
        };
        let flows = finished.trial.step.iter().flat_map(|step| &step.flows);
        let of_flows = flows.filter_map(|flow| {
            Some(Self {
                collective: flow.collective,
                candidate: flow.candidate?,
                was_wrong: true,
                reason: reason.clone(),
            })
        });
        of_flows.chain(Self::of(finished)).collect()
    }

    pub(super) fn of(finished: &Finished) -> Option<Self> {
        Some(Self {
            collective: finished.trial.collective,
            candidate: finished.trial.candidate?,
            was_wrong: matches!(finished.outcome, Outcome::Wrong { .. }),
            reason: finished.fault()?,
        })
    }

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

/// The algorithms that have failed twice and never run. Each of their other settings would cost a launch too.
fn hopeless_families(history: &[Finished]) -> Vec<(Collective, Algorithm, Option<Protocol>)> {
    let mut families = BTreeMap::<_, (u32, bool)>::new();
    for Finished { trial, outcome } in history {
        let Some(candidate) = trial.candidate else { continue };
        let (failures, has_run) =
            families.entry((trial.collective, candidate.algorithm, candidate.protocol)).or_default();
        *failures += u32::from(matches!(outcome, Outcome::Failed { .. }));
        *has_run |= matches!(outcome, Outcome::Measured { .. });
    }
    let hopeless = families.into_iter().filter(|(_, (failures, has_run))| *failures >= 2 && !has_run);
    hopeless.map(|(family, _)| family).collect()
}

pub(super) struct Evidence<'a> {
    backend: Backend,
    history: &'a [Finished],
    /// The trials of an earlier sweep of the same hardware. They guide the search, and prove nothing.
    pub(super) earlier: &'a [Finished],
    pub(super) cells: &'a [Cell],
    pub(super) effort: Effort,
    /// The variables that settings are measured under.
    pub(super) env: Env,
    pub(super) bars: Vec<Bar>,
    pub(super) wiring: Rc<Wiring>,
    /// For each cell, the settings that are not barred.
    arms: BTreeMap<Key, Vec<Arm>>,
    all_arms: Rc<BTreeMap<Key, Vec<Arm>>>,
    measurements: BTreeMap<Key, Vec<Measurement<'a>>>,
}

type Key = ((Group, Collective), u64);

impl<'a> Evidence<'a> {
    pub(super) fn new(state: &State<'a>, env: Env) -> Self {
        let State { spec, cells, history, earlier, effort, .. } = *state;
        let wiring = Rc::new(Wiring::new(&network::matrix(history)));
        let space = Space::new(spec, &wiring);
        let arms = |cell: &Cell| ((cell.family(), cell.centre), space.arms(cell, offer(history, cell, &env)));
        let all_arms = Rc::new(cells.iter().map(arms).collect());
        let (arms, measurements) = (BTreeMap::new(), BTreeMap::new());
        let mut evidence = Self {
            backend: spec.backend,
            history,
            earlier,
            cells,
            effort,
            env,
            bars: Vec::new(),
            wiring,
            arms,
            all_arms,
            measurements,
        };
        for finished in
            history.iter().filter(|one| one.trial.candidate.is_some() && one.trial.purpose != Purpose::Verify)
        {
            let Trial { group, collective, bytes, .. } = finished.trial;
            evidence
                .measurements
                .entry(((group, collective), bytes.0))
                .or_default()
                .extend(finished.measurement());
        }
        evidence.barring(history)
    }

    fn barring(mut self, history: &[Finished]) -> Self {
        self.bars = history.iter().filter_map(Bar::of).collect();
        let (mut arms, hopeless) = ((*self.all_arms).clone(), hopeless_families(history));
        for (((_, collective), _), arms) in &mut arms {
            arms.retain(|arm| {
                !hopeless.contains(&(*collective, arm.candidate.algorithm, arm.candidate.protocol))
                    && !self.bars.iter().any(|bar| bar.forbids(*collective, arm.candidate))
            });
        }
        Self { arms, ..self }
    }

    /// The settings that were open after the first trials, `history`. It holds no measurements.
    pub(super) fn as_of(&self, history: &[Finished]) -> Self {
        let (env, all_arms) = (self.env.clone(), self.all_arms.clone());
        Self {
            env,
            all_arms,
            bars: Vec::new(),
            wiring: self.wiring.clone(),
            arms: BTreeMap::new(),
            measurements: BTreeMap::new(),
            ..*self
        }
        .barring(history)
    }

    pub(super) fn has_measurements(&self) -> bool {
        self.measurements.values().any(|found| !found.is_empty())
    }

    /// Refuses a sweep that asks only for what this hardware lacks.
    pub(super) fn check_offers(&self) -> Result<(), String> {
        if self.all_arms.values().any(|arms| !arms.is_empty()) {
            return Ok(());
        }
        let (backend, cell) = (self.backend, &self.cells[0]);
        let choices = offer(self.history, cell, &self.env).into_iter().flat_map(|offer| &offer.choices);
        let choices: Vec<_> = choices.map(Candidate::to_string).collect();
        Err(format!(
            "{backend} offers none of the settings in search here; for {} it offers {}",
            cell.collective,
            choices.join(", ")
        ))
    }

    pub(super) fn arms(&self, cell: &Cell) -> &[Arm] {
        &self.arms[&(cell.family(), cell.centre)]
    }

    pub(super) fn allows(&self, cell: &Cell, candidate: Candidate) -> bool {
        !self.bars.iter().any(|bar| bar.forbids(cell.collective, candidate))
    }

    pub(super) fn at(&self, cell: &Cell, bytes: u64) -> &[Measurement<'a>] {
        self.measurements.get(&(cell.family(), bytes)).map_or(&[], Vec::as_slice)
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
}
