//! The search for values of the variables that NCCL reads once in each process.
//!
//! Each value is screened alone at a few sizes. A winner touches every call of a job, so it must
//! gain twice at its best size, in fresh processes, and be slower at no size of any shape.

use std::collections::BTreeMap;

use ringtune_api::{Outcome, Purpose, Rejection};

use super::errand::Errand;
use super::evidence::{Measurement, measurements};
use super::space::Cell;
use super::statistics::{MIN_GAIN, chance_per_trial, shows_gain};
use super::{Finished, State};

pub(super) type Env = BTreeMap<String, String>;

/// The shares of the budget after which screening, and then confirming, is given up.
const SCREEN_UNTIL: f64 = 0.15;
const CONFIRM_UNTIL: f64 = 0.3;
const SIZES_SCREENED: usize = 3;
/// All five samples of a screening trial must be slower for a value to be dropped at once.
const DROPPING_CHANCE: f64 = 0.04;

/// A set of values, and the cell in which it seemed best.
struct Contender<'a> {
    env: Env,
    best_cell: &'a Cell,
}

pub(super) struct Variables<'a, 'b> {
    state: &'b State<'a>,
    singles: Vec<Env>,
}

impl<'a, 'b> Variables<'a, 'b> {
    pub(super) fn new(state: &'b State<'a>) -> Self {
        let single = |(name, value): (&str, &str)| Env::from([(name.into(), value.into())]);
        Self { state, singles: state.spec.search.variables().into_iter().map(single).collect() }
    }

    pub(super) fn share_of_budget(&self) -> f64 {
        if self.singles.is_empty() { 0.0 } else { CONFIRM_UNTIL }
    }

    pub(super) fn errands(&self) -> Vec<Errand<'a>> {
        let screening: Vec<_> = self.singles.iter().flat_map(|env| self.screening(env)).collect();
        if !screening.is_empty() && self.state.spent < SCREEN_UNTIL {
            return screening;
        }
        let standing = self.contenders().iter().find_map(|contender| self.confirming(contender));
        standing.filter(|_| self.state.spent < CONFIRM_UNTIL).unwrap_or_default()
    }

    /// The confirmed values, if any. It does not change once there are no more errands.
    pub(super) fn winner(&self) -> Env {
        let is_confirmed = |one: &Contender<'a>| self.confirming(one).is_some_and(|open| open.is_empty());
        self.contenders().into_iter().find(is_confirmed).map(|one| one.env).unwrap_or_default()
    }

    pub(super) fn rejections(&self) -> impl Iterator<Item = Rejection> {
        let own =
            |finished: &&Finished| matches!(finished.trial.purpose, Purpose::ScreenEnv | Purpose::ConfirmEnv);
        self.state.history.iter().filter(own).filter_map(|finished| {
            let (collective, env) = (finished.trial.collective, finished.trial.env.clone());
            Some(Rejection { collective, candidate: None, env, reason: finished.fault()? })
        })
    }

    fn is_rejected(&self, env: &Env) -> bool {
        let is_fault = |outcome: &Outcome| matches!(outcome, Outcome::Wrong { .. } | Outcome::Failed { .. });
        self.state.history.iter().any(|Finished { trial, outcome }| {
            is_fault(outcome)
                && matches!(trial.purpose, Purpose::ScreenEnv | Purpose::ConfirmEnv)
                && trial.env == *env
        })
    }

    fn measured(&self, purpose: Purpose, cell: &Cell, env: &Env) -> Vec<Measurement<'a>> {
        measurements(self.state.history, cell, |trial| trial.purpose == purpose && trial.env == *env)
    }

    /// The largest, a middle and the smallest size of each collective in each group.
    fn screened_cells(&self) -> impl Iterator<Item = &'a Cell> + use<'a> {
        self.state.cells.chunk_by(|one, other| one.family() == other.family()).flat_map(|cells| {
            let step = (cells.len() - 1).div_ceil(SIZES_SCREENED - 1).max(1);
            cells.iter().rev().step_by(step)
        })
    }

    fn is_dropped(&self, env: &Env) -> bool {
        let mut seen = self.screened_cells().flat_map(|cell| self.measured(Purpose::ScreenEnv, cell, env));
        self.is_rejected(env) || seen.any(|found| found.shows_loss(DROPPING_CHANCE))
    }

    fn screening(&self, env: &Env) -> Vec<Errand<'a>> {
        if self.is_dropped(env) {
            return Vec::new();
        }
        let open =
            self.screened_cells().filter(|cell| self.measured(Purpose::ScreenEnv, cell, env).is_empty());
        open.map(|cell| Errand::new(Purpose::ScreenEnv, cell, env)).collect()
    }

    /// The best value of each variable together, and then the best value alone.
    fn contenders(&self) -> Vec<Contender<'a>> {
        let best_of = |env: &Env| {
            let seen =
                |cell| Some((self.measured(Purpose::ScreenEnv, cell, env).first()?.median_speedup(), cell));
            let (gain, best_cell) =
                self.screened_cells().filter_map(seen).max_by(|one, other| one.0.total_cmp(&other.0))?;
            (gain > MIN_GAIN && !self.is_dropped(env))
                .then(|| (gain, Contender { env: env.clone(), best_cell }))
        };
        let mut promising: Vec<_> = self.singles.iter().filter_map(best_of).collect();
        promising.sort_by(|one, other| one.0.total_cmp(&other.0));
        // Of one variable's values, the later and so the better one stays.
        let together: Env = promising.iter().flat_map(|(_, one)| one.env.clone()).collect();
        let Some((_, best)) = promising.pop() else {
            return Vec::new();
        };
        let together =
            (together != best.env).then_some(Contender { env: together, best_cell: best.best_cell });
        together.into_iter().chain([best]).collect()
    }

    /// The trials that `contender` has yet to pass, or nothing if it has failed one.
    fn confirming(&self, Contender { env, best_cell }: &Contender<'a>) -> Option<Vec<Errand<'a>>> {
        let chance = chance_per_trial(self.singles.len());
        let gains = self.measured(Purpose::ConfirmEnv, best_cell, env);
        if self.is_rejected(env) || !gains.iter().all(|found| shows_gain(&found.speedups(), chance)) {
            return None;
        }
        let errand = |cell| Errand::new(Purpose::ConfirmEnv, cell, env);
        let (mut first, mut again) = (Vec::new(), Vec::new());
        first.extend(gains.is_empty().then(|| errand(best_cell)));
        again.extend((gains.len() < 2).then(|| errand(best_cell)));
        for cell in self.state.cells.iter().filter(|cell| cell != best_cell) {
            let seen = self.measured(Purpose::ConfirmEnv, cell, env);
            // One slow run can be the processes' bad luck. Two are not put down to that.
            match (seen.len(), seen.iter().all(|found| found.median_speedup() * MIN_GAIN < 1.0)) {
                (0, _) => first.push(errand(cell)),
                (1, true) => again.push(errand(cell)),
                (_, true) => return None,
                (_, false) => {}
            }
        }
        Some(first.into_iter().chain(again).collect())
    }
}
