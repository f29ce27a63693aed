//! Laying rules over others.

use std::ops::RangeInclusive;

use crate::{Collective, Rule, Size};

/// The `newer` rules, and the parts of the earlier `rules` that lie outside the `decided` ranges.
pub fn overlay_rules(
    mut rules: Vec<Rule>,
    decided: &[(Collective, RangeInclusive<u64>)],
    newer: &[Rule],
) -> Vec<Rule> {
    for (collective, range) in decided {
        let (start, end) = (*range.start(), *range.end());
        let outside = |rule: Rule| {
            if rule.collective != *collective || rule.max_bytes.0 < start || rule.min_bytes.0 > end {
                return [Some(rule), None];
            }
            let below =
                (rule.min_bytes.0 < start).then(|| Rule { max_bytes: Size(start - 1), ..rule.clone() });
            [below, (rule.max_bytes.0 > end).then(|| Rule { min_bytes: Size(end + 1), ..rule })]
        };
        rules = rules.into_iter().flat_map(outside).flatten().collect();
    }
    rules.extend_from_slice(newer);
    join_neighbours(rules)
}

fn join_neighbours(mut rules: Vec<Rule>) -> Vec<Rule> {
    rules.sort_by_key(|rule| (rule.collective, rule.min_bytes));
    rules.dedup_by(|upper, lower| {
        let joins = (lower.collective, lower.candidate()) == (upper.collective, upper.candidate())
            && lower.unconfirmed == upper.unconfirmed
            && lower.max_bytes.0.checked_add(1) == Some(upper.min_bytes.0);
        if joins {
            lower.max_bytes = upper.max_bytes;
            if upper.speedup.is_some_and(|speedup| lower.speedup.is_none_or(|own| speedup < own)) {
                (lower.speedup, lower.speedup_interval) = (upper.speedup, upper.speedup_interval);
            }
        }
        joins
    });
    rules
}
