//! How a sweep's conclusion changes a cluster's profiles. It replaces only what it measured.

use ringtune_model::{Fingerprint, Profile, Rule, Shape, Size};

use crate::search::Conclusion;

/// The profiles of the next revision, newest first.
pub(crate) fn revise(
    mut profiles: Vec<Profile>,
    shape: Shape,
    fingerprint: Option<Fingerprint>,
    conclusion: &Conclusion,
) -> Vec<Profile> {
    let earlier =
        profiles.iter().position(|profile| profile.shape() == shape && profile.fingerprint == fingerprint);
    let mut profile = match earlier {
        Some(index) => profiles.remove(index),
        None => Profile { fingerprint, ..Profile::new(shape, Vec::new()) },
    };
    let mut rules = profile.rules;
    rules.retain(|rule| !conclusion.bars.iter().any(|bar| bar.forbids(rule.collective, rule.candidate())));
    for (collective, range) in &conclusion.decided {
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
    rules.extend(conclusion.rules.iter().cloned());
    profile.rules = join_neighbours(rules);
    profiles.insert(0, profile);
    profiles
}

fn join_neighbours(mut rules: Vec<Rule>) -> Vec<Rule> {
    rules.sort_by_key(|rule| (rule.collective, rule.min_bytes));
    rules.dedup_by(|upper, lower| {
        let joins = (lower.collective, lower.candidate()) == (upper.collective, upper.candidate())
            && lower.max_bytes.0 + 1 == upper.min_bytes.0;
        if joins {
            lower.max_bytes = upper.max_bytes;
            lower.speedup = lower.speedup.into_iter().chain(upper.speedup).reduce(f64::min);
        }
        joins
    });
    rules
}

#[cfg(test)]
mod tests {
    use ringtune_model::Algorithm::{self, Ring, Tree};
    use ringtune_model::Collective::{self, AllGather, AllReduce};
    use ringtune_model::{Backend, Candidate};

    use super::*;

    const SHAPE: Shape = Shape { backend: Backend::Cpu, nodes: 1, ranks: 2 };

    fn rule(collective: Collective, min: u64, max: u64, algorithm: Algorithm, speedup: f64) -> Rule {
        Rule {
            speedup: Some(speedup),
            ..Rule::new(collective, Size(min), Size(max), Candidate::new(algorithm))
        }
    }

    #[test]
    fn earlier_rules_stay_outside_the_decided_ranges() {
        let untouched = rule(AllGather, 0, 999, Ring, 1.1);
        let earlier = Profile::new(SHAPE, vec![rule(AllReduce, 0, 999, Ring, 1.2), untouched.clone()]);
        let conclusion = Conclusion {
            decided: vec![(AllReduce, 100..=199), (AllReduce, 200..=299), (AllReduce, 300..=399)],
            rules: vec![rule(AllReduce, 150, 199, Tree, 1.5), rule(AllReduce, 200, 299, Tree, 1.4)],
            ..Conclusion::default()
        };
        let expected = [
            rule(AllReduce, 0, 99, Ring, 1.2),
            rule(AllReduce, 150, 299, Tree, 1.4),
            rule(AllReduce, 400, 999, Ring, 1.2),
            untouched,
        ];
        assert_eq!(revise(vec![earlier], SHAPE, None, &conclusion), [Profile::new(SHAPE, expected.to_vec())]);
    }

    #[test]
    fn other_shapes_and_fingerprints_carry_over_and_lend_no_rule() {
        let rules = vec![rule(AllReduce, 0, 999, Ring, 1.2)];
        let earlier =
            vec![Profile::new(Shape { ranks: 4, ..SHAPE }, rules.clone()), Profile::new(SHAPE, rules)];
        let fingerprint = Some(Fingerprint([("cores".into(), "8".into())].into()));
        let revised = revise(earlier.clone(), SHAPE, fingerprint.clone(), &Conclusion::default());
        assert_eq!(revised[0], Profile { fingerprint, ..Profile::new(SHAPE, Vec::new()) });
        assert_eq!(revised[1..], earlier);
    }
}
