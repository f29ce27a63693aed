//! The last stage for NCCL: at every size, all that would be published against the untouched image.
//!
//! One side's processes load the plugin, the profiles and the variables as a job's would. A rule that does not take
//! effect there, or is twice no faster, is dropped. If the variables change, the published profiles are measured in the
//! same way, since no earlier stage has compared the two as wholes.

use ringtune_api::{CallSpec, CollectiveTask, Outcome, Purpose};
use ringtune_core::{Candidate, Profile, Rule, Size};

use crate::conclusion::{Conclusion, describe_change};
use crate::confirming::SizeContest;
use crate::context::SearchContext;
use crate::evidence::{Evidence, MIN_CONFIRMATIONS};
use crate::history::CallResult;
use crate::plan::StagePlan;
use crate::statistics::MIN_GAIN;
use crate::variables::has_gone_wrong;

const REPEATS: u32 = 11;

/// The share of the budget to keep for this stage. A trial of it takes about twice as long as the average one.
pub(crate) fn share_of_budget(context: &SearchContext<'_>) -> f64 {
    let per_trial = context.spent / (context.history.len as usize).max(context.cells.len()) as f64;
    (3.0 * per_trial * context.cells.len() as f64).clamp(0.2, 0.5)
}

/// Each centre, with the rule that `profiles` have for it.
fn rules(contest: &SizeContest<'_>, profiles: &[Profile]) -> Vec<(CallSpec, Option<Candidate>)> {
    let rule = |call: CallSpec| {
        let place = contest.incumbents.iter().position(|(group, _)| *group == call.group)?;
        profiles[place].rule_for(call.collective, call.bytes).map(Rule::candidate)
    };
    contest.context.cells.iter().map(|cell| (cell.centre, rule(cell.centre))).collect()
}

fn is_empty(profiles: &[Profile]) -> bool {
    profiles.iter().all(|profile| profile.rules.is_empty() && profile.env.is_empty())
}

/// Once nothing is left to run, it adds to the `conclusion` why that has to be held, if so.
pub(crate) fn plan(
    contest: &SizeContest<'_>,
    conclusion: &mut Conclusion,
) -> Result<Option<StagePlan>, String> {
    let (context, env) = (contest.context, contest.env);
    check_faults(contest)?;
    let (mut first, mut again) = (Vec::new(), Vec::new());
    for (call, rule) in
        rules(contest, &conclusion.profiles).into_iter().filter(|_| !is_empty(&conclusion.profiles))
    {
        let (seen, trial) = (
            context.history.verifying(call, rule, env),
            CollectiveTask::new(Purpose::Verify, call, rule, REPEATS),
        );
        match (seen.len(), seen.iter().all(|found| contest.is_in_doubt(call, found))) {
            (0, _) => first.push(trial),
            (..MIN_CONFIRMATIONS, true) => again.push(trial),
            (_, true) => {
                return Err(format!(
                    "{} at {} has no rule, yet is {:.2} times slower than in the untouched image once the plugin and \
                     variables are loaded; nothing is published",
                    call.collective,
                    Size(call.bytes),
                    1.0 / Evidence::new(contest.criteria, &seen).speedup().unwrap_or(1.0)
                ));
            }
            (_, false) => {}
        }
    }
    first.append(&mut again);
    match StagePlan::new(&first, env) {
        Some(_) if context.spent >= 1.0 => Err(format!(
            "the budget ended with {} size(s) still to compare with the untouched image, so nothing is published; \
             raise budgetSeconds",
            first.len()
        )),
        Some(plan) => Ok(Some(StagePlan { profiles: conclusion.profiles.clone(), ..plan })),
        None => Ok(compare_with_published(contest, conclusion)),
    }
}

fn compare_with_published(contest: &SizeContest<'_>, conclusion: &mut Conclusion) -> Option<StagePlan> {
    let history = contest.context.history;
    let profiles: Vec<_> = contest.incumbents.iter().map(|(_, profile)| profile.clone()).collect();
    let env =
        profiles.iter().map(|profile| &profile.env).find(|env| !env.is_empty()).unwrap_or(&profiles[0].env);
    if env == contest.env || is_empty(&profiles) {
        return None;
    }
    if has_gone_wrong(history, env) {
        // Jobs must lose those variables, whatever goes with them.
        conclusion.holds.clear();
        return None;
    }
    let (mut open, mut slower) = (Vec::new(), Vec::new());
    for ((call, old), (_, new)) in
        rules(contest, &profiles).into_iter().zip(rules(contest, &conclusion.profiles))
    {
        let [before, after] = [(old, env), (new, contest.env)]
            .map(|(rule, env)| Evidence::new(contest.criteria, &history.verifying(call, rule, env)));
        // An empty profile is the untouched image, and is not measured.
        let most = after.interval().map_or(1.0, |[_, most]| most);
        match before.interval() {
            None if old.is_some() => open.push(CollectiveTask::new(Purpose::Verify, call, old, REPEATS)),
            Some([least, _]) if least > most * MIN_GAIN => slower.push(call),
            _ => {}
        }
    }
    let change =
        profiles.iter().zip(&conclusion.profiles).find_map(|(old, new)| describe_change(old, new))?;
    match StagePlan::new(&open, env) {
        Some(plan) if contest.context.spent < 1.0 => {
            return Some(StagePlan { profiles: profiles.clone(), ..plan });
        }
        Some(_) => conclusion.holds.push(format!(
            "{change}, and the budget ended before it was compared with the published profile"
        )),
        None => conclusion.holds.extend(slower.first().map(|call| {
            let (count, collective, bytes) = (slower.len(), call.collective, Size(call.bytes));
            format!(
                "{change}, and the published profile is faster at {count} size(s), such as \
                 {collective} at {bytes}"
            )
        })),
    }
    None
}

/// A fault under a rule disqualifies that rule's setting. Elsewhere there is nothing to take out.
fn check_faults(contest: &SizeContest<'_>) -> Result<(), String> {
    let faults = contest.context.history.faults(usize::MAX);
    let ruleless =
        faults.filter(|(one, _)| one.task.purpose == Purpose::Verify && one.task.candidate.is_none());
    for (earlier, (CallResult { task, outcome, .. }, fault)) in ruleless.enumerate() {
        if earlier > 0 || matches!(outcome, Outcome::Wrong { .. }) {
            let collective = task.call.collective;
            return Err(format!(
                "with the plugin and variables loaded, {collective}: {fault}; nothing is published"
            ));
        }
    }
    Ok(())
}
