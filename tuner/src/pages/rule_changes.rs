//! Where two lists of rules choose differently.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use ringtune_core::{Candidate, Collective, Rule};

/// One range of sizes. Without a candidate, the default runs.
#[derive(Debug, PartialEq)]
pub(super) struct RuleChange {
    pub(super) collective: Collective,
    pub(super) bytes: RangeInclusive<u64>,
    pub(super) before: Option<Candidate>,
    pub(super) after: Option<Candidate>,
}

pub(super) fn between(before: &[Rule], after: &[Rule]) -> Vec<RuleChange> {
    let edges = before.iter().chain(after).flat_map(|rule| {
        [(rule.collective, rule.min_bytes.0), (rule.collective, rule.max_bytes.0.saturating_add(1))]
    });
    let edges = Vec::from_iter(BTreeSet::from_iter(edges));
    let change = |&[(collective, start), (next, end)]: &[(Collective, u64); 2]| {
        let choice =
            |rules: &[Rule]| rules.iter().find(|rule| rule.covers(collective, start)).map(Rule::candidate);
        let (before, after) = (choice(before), choice(after));
        (collective == next && before != after).then(|| RuleChange {
            collective,
            bytes: start..=end - 1,
            before,
            after,
        })
    };
    let mut changes: Vec<_> = edges.array_windows().filter_map(change).collect();
    changes.dedup_by(|upper, lower| {
        let joins = (lower.collective, lower.before, lower.after)
            == (upper.collective, upper.before, upper.after)
            && lower.bytes.end() + 1 == *upper.bytes.start();
        if joins {
            lower.bytes = *lower.bytes.start()..=*upper.bytes.end();
        }
        joins
    });
    changes
}

#[cfg(test)]
mod tests {
    use ringtune_core::Algorithm::{Ring, Tree};
    use ringtune_core::Collective::{AllGather, AllReduce};
    use ringtune_core::Size;

    use super::*;

    #[test]
    fn only_the_ranges_that_run_differently_are_listed() {
        let [ring, tree] = [Ring, Tree].map(Candidate::new);
        let rule = |collective, min, max, candidate| Rule::new(collective, Size(min), Size(max), candidate);
        let before =
            [rule(AllReduce, 10, 19, ring), rule(AllReduce, 20, 49, ring), rule(AllGather, 0, 9, ring)];
        let after =
            [rule(AllReduce, 0, 29, tree), rule(AllReduce, 30, 39, ring), rule(AllGather, 0, 9, ring)];
        let change = |bytes, before, after| RuleChange { collective: AllReduce, bytes, before, after };
        assert_eq!(
            between(&before, &after),
            [
                change(0..=9, None, Some(tree)),
                change(10..=29, Some(ring), Some(tree)),
                change(40..=49, Some(ring), None)
            ]
        );
        assert_eq!(between(&after, &after), []);
    }
}
