//! From what should be measured next to a trial.

use ringtune_api::{Outcome, Purpose, Trial};
use ringtune_core::{Candidate, Profile, Size};

use super::space::Cell;
use super::variables::Env;
use super::{Finished, State};

/// How many samples trials take.
#[derive(Debug, Clone, Copy)]
pub(super) struct Effort {
    pub(super) exploring: u32,
    /// The least. A small gain gets more.
    pub(super) confirming: u32,
}

/// A live sweep's samples are made so short that its budget holds about this many for each cell.
pub(super) const SAMPLES_PER_CELL: f64 = 800.0;

impl Effort {
    pub(super) fn new(samples_per_cell: f64) -> Self {
        Self {
            exploring: (samples_per_cell / 100.0).clamp(1.0, 5.0) as u32,
            confirming: (samples_per_cell / 15.0).clamp(1.0, 21.0) as u32,
        }
    }
}

/// A trial that could run next.
pub(super) struct Errand<'a> {
    pub(super) purpose: Purpose,
    pub(super) cell: &'a Cell,
    pub(super) bytes: u64,
    pub(super) candidate: Option<Candidate>,
    pub(super) env: Env,
    pub(super) profiles: Vec<Profile>,
    pub(super) round: u32,
    pub(super) repeats: u32,
    pub(super) alone: bool,
}

impl<'a> Errand<'a> {
    /// At the cell's centre, with nothing requested.
    pub(super) fn new(purpose: Purpose, cell: &'a Cell, env: &Env) -> Self {
        let repeats = match purpose {
            Purpose::Probe | Purpose::Survey => 0,
            Purpose::ScreenEnv => 5,
            _ => 11,
        };
        Self {
            round: 0,
            repeats,
            alone: false,
            purpose,
            cell,
            bytes: cell.centre,
            candidate: None,
            env: env.clone(),
            profiles: Vec::new(),
        }
    }

    pub(super) fn trial(&self, state: &State<'_>) -> Trial {
        let launch = state.history.last().map_or(0, |last| last.trial.launch);
        let mut this_launch =
            state.history.iter().rev().take_while(|finished| finished.trial.launch == launch);
        Trial {
            number: state.history.len() as u32,
            launch: launch + u32::from(this_launch.any(|earlier| !self.can_follow(earlier))),
            purpose: self.purpose,
            group: self.cell.group,
            collective: self.cell.collective,
            bytes: Size(self.bytes),
            candidate: self.candidate,
            env: self.env.clone(),
            profiles: self.profiles.clone(),
            round: self.round,
            repeats: self.repeats,
            alone: self.alone,
            sample_micros: state.sample_micros(),
            step: None,
        }
    }

    /// Whether it can run in the processes that ran `earlier`. Where memory lands and which cores
    /// ranks get can favour a setting for a process's whole life, so a repeat needs new ones.
    fn can_follow(&self, Finished { trial, outcome }: &Finished) -> bool {
        let is_same_stage = trial.purpose == self.purpose
            || (trial.purpose, self.purpose) == (Purpose::Screen, Purpose::Refine);
        let is_repeat = !matches!(self.purpose, Purpose::Probe | Purpose::Screen | Purpose::Refine)
            && self.cell.holds(trial, self.bytes)
            && trial.candidate == self.candidate;
        matches!(outcome, Outcome::Measured { .. } | Outcome::Offered { .. } | Outcome::Linked { .. })
            && is_same_stage
            && !is_repeat
            && (&trial.env, &trial.profiles) == (&self.env, &self.profiles)
    }
}
