//! The search for values of the variables that NCCL reads once in each process.
//!
//! Each value is screened alone at a few sizes. A winner touches every call of a job, so it must gain twice at its best
//! size, in fresh processes, and be slower at no size of any shape, nor in SendRecv or AllToAll. The published
//! variables stay until they fail that second test, or other values beat them.

use std::collections::BTreeSet;

use ringtune_api::{Finished, Purpose, Rejection};
use ringtune_core::Collective;

use crate::cell::{Site, by_series};
use crate::context::Context;
use crate::evidence::{Criteria, Evidence, MIN_CONFIRMATIONS};
use crate::history::{Env, History, Measurement};
use crate::plan::{Plan, PlannedTrial};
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

fn faults(history: &History) -> impl Iterator<Item = (&Finished, String)> {
    history
        .faults(usize::MAX)
        .filter(|(one, _)| matches!(one.trial.purpose, Purpose::ScreenEnv | Purpose::ConfirmEnv))
}

/// Whether ranks gave a wrong result, crashed or hung under `env`.
pub(crate) fn has_gone_wrong(history: &History, env: &Env) -> bool {
    faults(history).any(|(one, _)| one.trial.env == *env)
}

pub(crate) fn rejections(history: &History) -> impl Iterator<Item = Rejection> {
    faults(history).map(|(Finished { trial, .. }, reason)| Rejection {
        collective: trial.collective,
        candidate: None,
        env: trial.env.clone(),
        reason,
    })
}

/// The stage that chooses the variables under which settings are then searched.
pub(crate) struct VariableSearch<'a> {
    context: &'a Context<'a>,
    /// Each value to try, by itself.
    singles: Vec<Env>,
    published: Env,
    criteria: Criteria,
}

impl<'a> VariableSearch<'a> {
    pub(crate) fn new(context: &'a Context<'a>) -> Self {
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
    pub(crate) fn plan(&self) -> (Env, Option<Plan>) {
        let Context { history, spent, .. } = *self.context;
        if let Some((_, start)) = history.round {
            return (history.calls[start].trial.env.clone(), None);
        }
        let standing = self.confirming(&self.published, None);
        let kept = if standing.is_some() { self.published.clone() } else { Env::new() };
        let screening = self.singles.iter().find_map(|env| Plan::new(&self.screening(env), env));
        let confirm =
            |trials: &[PlannedTrial], env: &Env| Plan::new(trials, env).filter(|_| spent < CONFIRM_UNTIL);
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

    fn measured(&self, purpose: Purpose, site: Site, env: &Env) -> Vec<Measurement<'a>> {
        self.context.history.measured(site, |trial| trial.purpose == purpose && trial.env == *env)
    }

    fn evidence(&self, site: Site, env: &Env) -> Evidence {
        Evidence::new(self.criteria, &self.measured(Purpose::ConfirmEnv, site, env))
    }

    /// The largest, a middle and the smallest size of each collective in each group.
    fn screened_sites(&self) -> impl Iterator<Item = Site> {
        by_series(self.context.cells).flat_map(|cells| {
            let step = (cells.len() - 1).div_ceil(SIZES_SCREENED - 1).max(1);
            cells.iter().rev().step_by(step).map(|cell| cell.centre)
        })
    }

    /// Every size of the sweep, and the screened sizes of the calls that it does not tune.
    fn confirmed_sites(&self) -> Vec<Site> {
        let (spec, mut untuned) = (self.context.spec, BTreeSet::new());
        for cells in self.context.cells.chunk_by(|one, other| one.centre.group == other.centre.group) {
            let sizes = Vec::from_iter(BTreeSet::from_iter(cells.iter().map(|cell| cell.centre.bytes)));
            let group = cells[0].centre.group;
            for bytes in [0, sizes.len() / 2, sizes.len() - 1].map(|place| sizes[place]) {
                untuned.extend(UNTUNED.map(|collective| {
                    let least = collective.unit_bytes(group.ranks, spec.element_type());
                    Site { group, collective, bytes: spec.measurable(group, collective, bytes).max(least) }
                }));
            }
        }
        self.context.cells.iter().map(|cell| cell.centre).chain(untuned).collect()
    }

    fn is_dropped(&self, env: &Env) -> bool {
        let mut seen = self.screened_sites().flat_map(|site| self.measured(Purpose::ScreenEnv, site, env));
        has_gone_wrong(self.context.history, env)
            || seen.any(|found| shows_loss(&found.speedups(), DROPPING_CHANCE))
    }

    fn screening(&self, env: &Env) -> Vec<PlannedTrial> {
        if self.is_dropped(env) {
            return Vec::new();
        }
        let open =
            self.screened_sites().filter(|site| self.measured(Purpose::ScreenEnv, *site, env).is_empty());
        open.map(|site| PlannedTrial::new(Purpose::ScreenEnv, site, None, SCREENING_REPEATS)).collect()
    }

    /// The best value of each variable laid over the `kept` ones, and then the best value alone, with the site where
    /// that seemed best.
    fn contenders(&self, kept: &Env) -> Vec<(Env, Site)> {
        let best_of = |env: &Env| {
            let seen =
                |site| Some((self.measured(Purpose::ScreenEnv, site, env).first()?.median_speedup(), site));
            let (gain, site) =
                self.screened_sites().filter_map(seen).max_by(|one, other| one.0.total_cmp(&other.0))?;
            (gain > MIN_GAIN && !self.is_dropped(env)).then(|| (gain, env.clone(), site))
        };
        let mut promising: Vec<_> = self.singles.iter().filter_map(best_of).collect();
        promising.sort_by(|one, other| one.0.total_cmp(&other.0));
        // Of one variable's values, the later and so the better one stays.
        let together: Env =
            kept.clone().into_iter().chain(promising.iter().flat_map(|one| one.1.clone())).collect();
        let Some((_, best, site)) = promising.pop() else { return Vec::new() };
        (together != best).then_some(together).into_iter().chain([best]).map(|env| (env, site)).collect()
    }

    fn beats(&self, env: &Env, other: &Env, best: Site) -> bool {
        let is_ahead = |site, one, other| self.evidence(site, one).beats(&self.evidence(site, other));
        is_ahead(best, env, other)
            && !self.confirmed_sites().into_iter().any(|site| is_ahead(site, other, env))
    }

    /// The trials that `env` has yet to pass, or nothing if it has failed one. A contender has to gain at its `best`
    /// site. The published variables have no such site, since their gain may lie beyond this sweep's sizes.
    fn confirming(&self, env: &Env, best: Option<Site>) -> Option<Vec<PlannedTrial>> {
        if has_gone_wrong(self.context.history, env) {
            return None;
        }
        let trial = |site| PlannedTrial::new(Purpose::ConfirmEnv, site, None, CONFIRMING_REPEATS);
        let (mut first, mut again) = (Vec::new(), Vec::new());
        if let Some(site) = best {
            let gains = Some(self.evidence(site, env)).filter(Evidence::holds)?.trials();
            first.extend((gains == 0).then(|| trial(site)));
            again.extend((gains < MIN_CONFIRMATIONS).then(|| trial(site)));
        }
        let is_slower = |found: &Measurement<'_>| match best {
            Some(_) => found.median_speedup() * MIN_GAIN < 1.0,
            None => shows_loss(&found.speedups(), DROPPING_CHANCE),
        };
        for site in self.confirmed_sites().into_iter().filter(|site| Some(*site) != best && !env.is_empty()) {
            let seen = self.measured(Purpose::ConfirmEnv, site, env);
            // One slow run can be the bad luck of its processes, so it takes two.
            match (seen.len(), seen.iter().all(is_slower)) {
                (0, _) => first.push(trial(site)),
                (..MIN_CONFIRMATIONS, true) => again.push(trial(site)),
                (_, true) => return None,
                (_, false) => {}
            }
        }
        Some([first, again].concat())
    }
}
