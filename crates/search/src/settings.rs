//! The search for each size's setting: exploring for as long as the budget allows, then confirming.

use std::ops::Range;

use ringtune_api::{Outcome, Purpose};
use ringtune_core::{Candidate, Profile};

use crate::budget::Pricing;
use crate::confirming::Contest;
use crate::context::Context;
use crate::history::Env;
use crate::plan::{Plan, PlannedTrial};

/// The most of this stage's time that is kept for confirming.
const MAX_RESERVED: f64 = 0.55;

/// `share` is the part of the budget that this stage has. Exploring is never returned to.
pub(crate) fn plan(context: &Context<'_>, env: &Env, share: Range<f64>) -> Result<Option<Plan>, String> {
    let spent = (context.spent - share.start) / (share.end - share.start);
    let reached = context.history.calls.last().map_or(Purpose::Screen, |last| last.trial.purpose);
    if context.spent < 1.0 {
        check_offers(context, env)?;
    }
    if spent >= 1.0 || reached > Purpose::Confirm {
        return Ok(None);
    }
    let (pricing, left) = (Pricing::new(context, share.end - share.start), 1.0 + 1e-9 - spent);
    let plan = |trials: &[PlannedTrial], contest: &Contest<'_>| {
        let plan = Plan::new(trials, env)?;
        // A profile without rules tells the ranks their order, and leaves the default as it is.
        let order = contest.node_order.clone().map(|order| Profile {
            node_order: Some(order),
            ..Profile::new(context.spec.shape(), Vec::new())
        });
        Some(Plan { next: pricing.shorten(plan.next), profiles: Vec::from_iter(order), ..plan })
    };
    let mut round = Vec::new();
    if reached < Purpose::Confirm {
        let start;
        (round, start) = open_round(context, env);
        let contest = Contest::new(context, env, start);
        let has_time = |next: &PlannedTrial| match next.purpose {
            Purpose::Screen => spent < 1.0 - MAX_RESERVED && pricing.cost(next) <= left,
            _ => {
                let reserved: f64 = contest.trials(|_| true).iter().map(|trial| pricing.cost(trial)).sum();
                pricing.cost(next) + reserved.min(MAX_RESERVED) <= left
            }
        };
        if round.first().is_some_and(has_time) {
            return Ok(plan(&round, &contest));
        }
    }
    let (contest, mut needed) = (Contest::new(context, env, context.history.explored), 0.0);
    let mut trials = contest.trials(|trial| {
        needed += pricing.cost(trial);
        needed <= left
    });
    if trials.is_empty() {
        // With nothing to confirm, exploring gets the reserve too.
        trials = round;
    }
    trials.retain(|trial| pricing.cost(trial) <= left);
    Ok(plan(&trials, &contest))
}

/// What is left of the latest round, or else the next round, and the number of calls that it was planned from.
fn open_round(context: &Context<'_>, env: &Env) -> (Vec<PlannedTrial>, usize) {
    let history = context.history;
    let open = |round, start| {
        let has_run = |trial: &PlannedTrial| {
            history.at(trial.site).any(|(place, one)| {
                place >= start
                    && one.trial.candidate == trial.candidate
                    && !matches!(one.outcome, Outcome::NotRun { .. })
            })
        };
        let is_allowed = |trial: &PlannedTrial| {
            trial.candidate.is_some_and(|one| context.exclusions.may_explore(trial.site.collective, one))
        };
        let trials = context.round(env, round, start);
        (Vec::from_iter(trials.iter().copied().filter(|one| !has_run(one) && is_allowed(one))), start)
    };
    let (round, start) = history.round.unwrap_or((0, history.calls.len()));
    Some(open(round, start))
        .filter(|(left, _)| !left.is_empty())
        .unwrap_or_else(|| open(round + 1, history.calls.len()))
}

/// Refuses a sweep that asks only for what this hardware lacks.
fn check_offers(context: &Context<'_>, env: &Env) -> Result<(), String> {
    if !context.space(env).is_empty() {
        return Ok(());
    }
    let site = context.cells[0].centre;
    let choices = context.history.offer(site.series(), env).into_iter().flat_map(|offer| &offer.choices);
    let choices: Vec<_> = choices.map(Candidate::to_string).collect();
    Err(format!(
        "{} offers none of the settings in search here; for {} it offers {}",
        context.spec.backend,
        site.collective,
        choices.join(", ")
    ))
}
