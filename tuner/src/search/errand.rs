//! From what should be measured next to a trial.

use ringtune_model::{Candidate, Outcome, Profile, Purpose, Size, Trial};

use super::space::Cell;
use super::variables::Env;
use super::{Finished, State};

/// A trial that could run next.
pub(super) struct Errand<'a> {
    pub(super) purpose: Purpose,
    pub(super) cell: &'a Cell,
    pub(super) bytes: u64,
    pub(super) candidate: Option<Candidate>,
    pub(super) env: Env,
    pub(super) profiles: Vec<Profile>,
}

impl<'a> Errand<'a> {
    /// At the cell's centre, with nothing requested.
    pub(super) fn new(purpose: Purpose, cell: &'a Cell, env: &Env) -> Self {
        Self { purpose, cell, bytes: cell.centre, candidate: None, env: env.clone(), profiles: Vec::new() }
    }

    pub(super) fn trial(&self, state: &State<'_>) -> Trial {
        let launch = state.history.last().map_or(0, |last| last.trial.launch);
        let mut this_launch =
            state.history.iter().rev().take_while(|finished| finished.trial.launch == launch);
        // A cell takes several hundred samples in all.
        let sample_micros = f64::from(state.spec.budget_seconds) * 1e6 / (state.cells.len() * 800) as f64;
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
            repeats: match self.purpose {
                Purpose::Survey => 0,
                Purpose::ScreenEnv | Purpose::Screen | Purpose::Refine => 5,
                Purpose::ConfirmEnv | Purpose::Verify => 11,
                Purpose::Confirm => 21,
            },
            sample_micros: sample_micros.clamp(200.0, 10_000.0) as u32,
        }
    }

    /// Whether it can run in the processes that ran `earlier`. Where memory lands and which cores
    /// ranks get can favour a setting for a process's whole life, so a repeat needs new ones.
    fn can_follow(&self, Finished { trial, outcome }: &Finished) -> bool {
        let is_same_stage = trial.purpose == self.purpose
            || (trial.purpose, self.purpose) == (Purpose::Screen, Purpose::Refine);
        let is_repeat = self.cell.holds(trial, self.bytes) && trial.candidate == self.candidate;
        matches!(outcome, Outcome::Measured { .. } | Outcome::Offered { .. })
            && is_same_stage
            && !is_repeat
            && (&trial.env, &trial.profiles) == (&self.env, &self.profiles)
    }
}
