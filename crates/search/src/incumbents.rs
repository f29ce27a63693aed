//! What becomes of the published rules. Each part of one goes only when a measurement beats or refutes it.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use ringtune_api::{CallSpec, Group, Purpose};
use ringtune_core::{Candidate, Collective, Rule, Size, overlay_rules};

use crate::cell::{SizeCell, halfway};
use crate::confirming::SizeContest;

/// What a sweep has shown of a published rule at one size.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum RuleStatus {
    Unmeasured,
    /// It was measured, and nothing spoke against it.
    Upheld,
    /// Another setting was faster. The rule stays where no new rule reaches.
    Beaten,
    Refuted,
}

/// A published rule, cut into the parts that each of its measured sizes speaks for.
pub(crate) fn judge(
    contest: &SizeContest<'_>,
    winners: &[Option<Candidate>],
    group: Group,
    rule: &Rule,
) -> Vec<(Rule, RuleStatus)> {
    let (history, candidate) = (contest.context.history, rule.candidate());
    let cells: Vec<&SizeCell> = contest
        .context
        .cells
        .iter()
        .filter(|cell| cell.centre.series() == (group, rule.collective))
        .collect();
    let (Some(first), Some(last)) = (cells.first(), cells.last()) else {
        return vec![(rule.clone(), RuleStatus::Unmeasured)];
    };
    let range = rule.min_bytes.0..=rule.max_bytes.0;
    let measured = history
        .calls_in(first.centre, &range)
        .filter(|call| !history.confirming(*call, candidate).is_empty());
    let centres = cells.iter().map(|cell| cell.centre).filter(|call| range.contains(&call.bytes));
    let calls = Vec::from_iter(BTreeSet::from_iter(measured.chain(centres)));
    let fate = |call: CallSpec| {
        let own = contest.evidence(call, candidate);
        let is_beaten = match cells.iter().find(|cell| cell.centre == call) {
            Some(cell) => winners[cell.index].is_some_and(|winner| winner != candidate),
            None => {
                let rivals = history.measured(call, |one| one.task.purpose == Purpose::Confirm);
                rivals
                    .iter()
                    .filter_map(|one| one.task.candidate)
                    .any(|one| contest.evidence(call, one).beats(&own))
            }
        };
        match own.trials() {
            _ if own.refutes() || contest.fails_in_jobs(call, candidate) => RuleStatus::Refuted,
            _ if is_beaten => RuleStatus::Beaten,
            0 => RuleStatus::Unmeasured,
            _ => RuleStatus::Upheld,
        }
    };
    // No measurement speaks for sizes beyond the sweep's own.
    let (mut start, end) = (first.centre.bytes.max(*range.start()), last.centre.bytes.min(*range.end()));
    let mut parts = Vec::new();
    for (place, call) in calls.iter().enumerate() {
        let next =
            calls.get(place + 1).map_or(end + 1, |next| halfway(call.bytes, next.bytes).max(call.bytes + 1));
        parts.push((Rule { min_bytes: Size(start), max_bytes: Size(next - 1), ..rule.clone() }, fate(*call)));
        start = next;
    }
    let beyond =
        overlay_rules(vec![rule.clone()], &Vec::from_iter(parts.iter().map(|(part, _)| span(part))), &[]);
    parts.extend(beyond.into_iter().map(|part| (part, RuleStatus::Unmeasured)));
    parts
}

/// Merges the `new` rules over the `parts` that are kept. A new rule is clipped where it has not beaten the old one.
pub(crate) fn merge(contest: &SizeContest<'_>, parts: Vec<(Rule, RuleStatus)>, new: Vec<Rule>) -> Vec<Rule> {
    let clip = |rule: Rule| {
        let defended = parts.iter().filter(|(part, fate)| {
            *fate != RuleStatus::Beaten && part.candidate() != rule.candidate() && contest.can_measure(part)
        });
        let defended: Vec<_> = defended.map(|(part, _)| span(part)).collect();
        overlay_rules(vec![rule], &defended, &[])
    };
    let new: Vec<_> = new.into_iter().flat_map(clip).collect();
    let kept = parts.into_iter().map(|(part, _)| part).collect();
    overlay_rules(kept, &Vec::from_iter(new.iter().map(span)), &new)
}

pub(crate) fn span(rule: &Rule) -> (Collective, RangeInclusive<u64>) {
    (rule.collective, rule.min_bytes.0..=rule.max_bytes.0)
}
