//! The search for each size's setting: exploring for as long as the budget allows, then confirming.

use std::ops::Range;

use ringtune_api::{CollectiveTask, Outcome, Purpose, Task};
use ringtune_core::{Candidate, Profile};

use crate::budget::Pricing;
use crate::confirming::SizeContest;
use crate::context::SearchContext;
use crate::history::Env;
use crate::plan::StagePlan;

/// The most of this stage's time that is kept for confirming.
const MAX_RESERVED: f64 = 0.55;

/// `share` is the part of the budget that this stage has. Exploring is never returned to.
pub(crate) fn plan(
    context: &SearchContext<'_>,
    env: &Env,
    share: Range<f64>,
) -> Result<Option<StagePlan>, String> {
    let spent = (context.spent - share.start) / (share.end - share.start);
    let reached = context.history.collectives.last().map_or(Purpose::Screen, |last| last.task.purpose);
    if context.spent < 1.0 {
        check_offers(context, env)?;
    }
    if spent >= 1.0 || reached > Purpose::Confirm {
        return Ok(None);
    }
    let (pricing, left) = (Pricing::new(context, share.end - share.start), 1.0 + 1e-9 - spent);
    let plan = |trials: &[CollectiveTask], contest: &SizeContest<'_>| {
        let plan = StagePlan::new(trials, env)?;
        // A profile without rules tells the ranks their order, and leaves the default as it is.
        let order = contest.node_order.clone().map(|order| Profile {
            node_order: Some(order),
            ..Profile::new(context.spec.shape(), Vec::new())
        });
        Some(StagePlan {
            task: Task::Collective(pricing.shorten(trials[0])),
            profiles: Vec::from_iter(order),
            ..plan
        })
    };
    let mut round = Vec::new();
    if reached < Purpose::Confirm {
        let start;
        (round, start) = open_round(context, env);
        let contest = SizeContest::new(context, env, start);
        let has_time = |next: &CollectiveTask| match next.purpose {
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
    let (contest, mut needed) = (SizeContest::new(context, env, context.history.explored), 0.0);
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

/// What is left of the latest round, or else the next round, and the number of trials that it was planned from.
fn open_round(context: &SearchContext<'_>, env: &Env) -> (Vec<CollectiveTask>, usize) {
    let history = context.history;
    let open = |round, start| {
        let has_run = |trial: &CollectiveTask| {
            history.at(trial.call).any(|(place, one)| {
                place >= start
                    && one.task.candidate == trial.candidate
                    && !matches!(one.outcome, Outcome::NotRun { .. })
            })
        };
        let is_allowed = |trial: &CollectiveTask| {
            trial.candidate.is_some_and(|one| context.exclusions.may_explore(trial.call.collective, one))
        };
        let trials = context.round(env, round, start);
        (Vec::from_iter(trials.iter().copied().filter(|one| !has_run(one) && is_allowed(one))), start)
    };
    let (round, start) = history.round.unwrap_or((0, history.collectives.len()));
    Some(open(round, start))
        .filter(|(left, _)| !left.is_empty())
        .unwrap_or_else(|| open(round + 1, history.collectives.len()))
}

/// Refuses a sweep that asks only for what this hardware lacks.
fn check_offers(context: &SearchContext<'_>, env: &Env) -> Result<(), String> {
    if !context.space(env).is_empty() {
        return Ok(());
    }
    let call = context.cells[0].centre;
    let choices = context.history.offer(call.series(), env).into_iter().flat_map(|offer| &offer.choices);
    let choices: Vec<_> = choices.map(Candidate::to_string).collect();
    Err(format!(
        "{} offers none of the settings in search here; for {} it offers {}",
        context.spec.backend,
        call.collective,
        choices.join(", ")
    ))
}
