//! The search for values of the variables that NCCL reads once in each process.
//!
//! Each value is screened alone at a few sizes. A winner touches every call of a job, so it must gain twice at its best
//! size, in fresh processes, and be slower at no size of any shape, nor in SendRecv or AllToAll. The published
//! variables stay until they fail that second test, or other values beat them.

use std::collections::BTreeSet;

use ringtune_api::{CallSpec, CollectiveTask, Outcome, Purpose, Rejection};
use ringtune_core::Collective;

use crate::cell::by_series;
use crate::context::SearchContext;
use crate::evidence::{Criteria, Evidence, MIN_CONFIRMATIONS};
use crate::exclusions::REFUTING_FAILURES;
use crate::history::{CallResult, Env, History, Measurement};
use crate::plan::StagePlan;
use crate::statistics::{MIN_GAIN, shows_loss};

/// The shares of the budget after which screening, and then confirming, is given up.
const SCREEN_UNTIL: f64 = 0.15;
const CONFIRM_UNTIL: f64 = 0.3;
const SIZES_SCREENED: usize = 3;
const SCREENING_REPEATS: u32 = 5;
const CONFIRMING_REPEATS: u32 = 11;
/// All five samples of a screening trial must be slower for a value to be dropped at once.
const DROPPING_CHANCE: f64 = 0.04;
/// No rule can steer these, but variables change them, and pipelines and experts depend on them.
const UNTUNED: [Collective; 2] = [Collective::SendRecv, Collective::AllToAll];

fn faults(history: &History) -> impl Iterator<Item = (&CallResult, String)> {
    history
        .faults(usize::MAX)
        .filter(|(one, _)| matches!(one.task.purpose, Purpose::ScreenEnv | Purpose::ConfirmEnv))
}

/// Whether ranks gave a wrong result, crashed or hung under `env`.
fn has_failed(history: &History, env: &Env) -> bool {
    faults(history).any(|(one, _)| one.env == *env)
}

/// The same for published variables, for which one crash is not enough.
pub(crate) fn has_gone_wrong(history: &History, env: &Env) -> bool {
    let own = Vec::from_iter(faults(history).filter(|(one, _)| one.env == *env));
    own.len() >= REFUTING_FAILURES || own.iter().any(|(one, _)| matches!(one.outcome, Outcome::Wrong { .. }))
}

pub(crate) fn rejections(history: &History) -> impl Iterator<Item = Rejection> {
    faults(history).map(|(one, reason)| Rejection {
        collective: one.task.call.collective,
        candidate: None,
        env: one.env.clone(),
        reason,
    })
}

/// The stage that chooses the variables under which settings are then searched.
pub(crate) struct VariableSearch<'a> {
    context: &'a SearchContext<'a>,
    /// Each value to try, by itself.
    singles: Vec<Env>,
    published: Env,
    criteria: Criteria,
}

impl<'a> VariableSearch<'a> {
    pub(crate) fn new(context: &'a SearchContext<'a>) -> Self {
        let mut envs = context.incumbents().into_iter().map(|(_, profile)| profile.env);
        let published = envs.find(|env| !env.is_empty()).unwrap_or_default();
        let values = context.spec.variables().into_iter();
        let untried = values.filter(|(name, value)| published.get(*name).is_none_or(|own| own != value));
        let singles: Vec<_> = untried.map(|(name, value)| Env::from([(name.into(), value.into())])).collect();
        Self { context, criteria: Criteria::new(singles.len(), None), singles, published }
    }

    pub(crate) fn share_of_budget(&self) -> f64 {
        if self.singles.is_empty() && self.published.is_empty() { 0.0 } else { CONFIRM_UNTIL }
    }

    /// The variables that are ahead so far, and the trial that could change that.
    pub(crate) fn plan(&self) -> (Env, Option<StagePlan>) {
        let SearchContext { history, spent, .. } = *self.context;
        if let Some((_, start)) = history.round {
            return (history.collectives[start].env.clone(), None);
        }
        let standing = self.confirming(&self.published, None);
        let kept = if standing.is_some() { self.published.clone() } else { Env::new() };
        let screening = self.singles.iter().find_map(|env| StagePlan::new(&self.screening(env), env));
        let confirm = |trials: &[CollectiveTask], env: &Env| {
            StagePlan::new(trials, env).filter(|_| spent < CONFIRM_UNTIL)
        };
        let first = screening.filter(|_| spent < SCREEN_UNTIL);
        if let Some(plan) = first.or_else(|| confirm(standing.as_deref()?, &self.published)) {
            return (kept, Some(plan));
        }
        for (env, best) in self.contenders(&kept) {
            match self.confirming(&env, Some(best)) {
                Some(open) if !open.is_empty() => return (kept, confirm(&open, &env)),
                Some(_) if kept.is_empty() || self.beats(&env, &kept, best) => return (env, None),
                _ => {}
            }
        }
        (kept, None)
    }

    fn measured(&self, purpose: Purpose, call: CallSpec, env: &Env) -> Vec<Measurement<'a>> {
        self.context.history.measured(call, |one| one.task.purpose == purpose && one.env == *env)
    }

    fn evidence(&self, call: CallSpec, env: &Env) -> Evidence {
        Evidence::new(self.criteria, &self.measured(Purpose::ConfirmEnv, call, env))
    }

    /// The largest, a middle and the smallest size of each collective in each group.
    fn screened_calls(&self) -> impl Iterator<Item = CallSpec> {
        by_series(self.context.cells).flat_map(|cells| {
            let step = (cells.len() - 1).div_ceil(SIZES_SCREENED - 1).max(1);
            cells.iter().rev().step_by(step).map(|cell| cell.centre)
        })
    }

    /// Every size of the sweep, and the screened sizes of the calls that it does not tune.
    fn confirmed_calls(&self) -> Vec<CallSpec> {
        let (spec, mut untuned) = (self.context.spec, BTreeSet::new());
        for cells in self.context.cells.chunk_by(|one, other| one.centre.group == other.centre.group) {
            let sizes = Vec::from_iter(BTreeSet::from_iter(cells.iter().map(|cell| cell.centre.bytes)));
            let group = cells[0].centre.group;
            for bytes in [0, sizes.len() / 2, sizes.len() - 1].map(|place| sizes[place]) {
                untuned.extend(UNTUNED.map(|collective| {
                    let least = collective.unit_bytes(group.ranks, spec.element_type());
                    CallSpec {
                        group,
                        collective,
                        bytes: spec.measurable(group, collective, bytes).max(least),
                    }
                }));
            }
        }
        self.context.cells.iter().map(|cell| cell.centre).chain(untuned).collect()
    }

    fn is_dropped(&self, env: &Env) -> bool {
        let mut seen = self.screened_calls().flat_map(|call| self.measured(Purpose::ScreenEnv, call, env));
        has_failed(self.context.history, env)
            || seen.any(|found| shows_loss(&found.speedups(), DROPPING_CHANCE))
    }

    fn screening(&self, env: &Env) -> Vec<CollectiveTask> {
        if self.is_dropped(env) {
            return Vec::new();
        }
        let open =
            self.screened_calls().filter(|call| self.measured(Purpose::ScreenEnv, *call, env).is_empty());
        open.map(|call| CollectiveTask::new(Purpose::ScreenEnv, call, None, SCREENING_REPEATS)).collect()
    }

    /// The best value of each variable laid over the `kept` ones, and then the best value alone, with the size where
    /// that seemed best.
    fn contenders(&self, kept: &Env) -> Vec<(Env, CallSpec)> {
        let best_of = |env: &Env| {
            let seen =
                |call| Some((self.measured(Purpose::ScreenEnv, call, env).first()?.median_speedup(), call));
            let (gain, call) =
                self.screened_calls().filter_map(seen).max_by(|one, other| one.0.total_cmp(&other.0))?;
            (gain > MIN_GAIN && !self.is_dropped(env)).then(|| (gain, env.clone(), call))
        };
        let mut promising: Vec<_> = self.singles.iter().filter_map(best_of).collect();
        promising.sort_by(|one, other| one.0.total_cmp(&other.0));
        // Of one variable's values, the later and so the better one stays.
        let together: Env =
            kept.clone().into_iter().chain(promising.iter().flat_map(|one| one.1.clone())).collect();
        let Some((_, best, call)) = promising.pop() else { return Vec::new() };
        (together != best).then_some(together).into_iter().chain([best]).map(|env| (env, call)).collect()
    }

    fn beats(&self, env: &Env, other: &Env, best: CallSpec) -> bool {
        let is_ahead = |call, one, other| self.evidence(call, one).beats(&self.evidence(call, other));
        is_ahead(best, env, other)
            && !self.confirmed_calls().into_iter().any(|call| is_ahead(call, other, env))
    }

    /// The trials that `env` has yet to pass, or nothing if it has failed one. A contender has to gain at its `best`
    /// size. The published variables have no such size, since their gain may lie beyond this sweep's sizes.
    fn confirming(&self, env: &Env, best: Option<CallSpec>) -> Option<Vec<CollectiveTask>> {
        let history = self.context.history;
        if has_gone_wrong(history, env) || (best.is_some() && has_failed(history, env)) {
            return None;
        }
        let trial = |call| CollectiveTask::new(Purpose::ConfirmEnv, call, None, CONFIRMING_REPEATS);
        let (mut first, mut again) = (Vec::new(), Vec::new());
        if let Some(call) = best {
            let gains = Some(self.evidence(call, env)).filter(Evidence::holds)?.trials();
            first.extend((gains == 0).then(|| trial(call)));
            again.extend((gains < MIN_CONFIRMATIONS).then(|| trial(call)));
        }
        let is_slower = |found: &Measurement<'_>| match best {
            Some(_) => found.median_speedup() * MIN_GAIN < 1.0,
            None => shows_loss(&found.speedups(), DROPPING_CHANCE),
        };
        for call in self.confirmed_calls().into_iter().filter(|call| Some(*call) != best && !env.is_empty()) {
            let seen = self.measured(Purpose::ConfirmEnv, call, env);
            // One slow run can be the bad luck of its processes, so it takes two.
            match (seen.len(), seen.iter().all(is_slower)) {
                (0, _) => first.push(trial(call)),
                (..MIN_CONFIRMATIONS, true) => again.push(trial(call)),
                (_, true) => return None,
                (_, false) => {}
            }
        }
        Some([first, again].concat())
    }
}
