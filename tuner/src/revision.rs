//! How a sweep's conclusion changes a cluster's profiles. It replaces only what it measured.

use ringtune_api::SweepStatus;
use ringtune_core::{Fingerprint, Profile, Shape, overlay_rules};

use crate::search::{Bar, Conclusion, Findings};

/// The profiles of the next revision, newest first.
pub(crate) fn revise(mut profiles: Vec<Profile>, conclusion: &Conclusion) -> Vec<Profile> {
    for Findings { profile: found, decided } in conclusion.findings.iter().rev() {
        let is_replaced =
            |one: &Profile| one.shape() == found.shape() && one.fingerprint == found.fingerprint;
        let earlier = profiles.iter().position(is_replaced).map(|index| profiles.remove(index));
        // Rules hold only under the variables that they were confirmed under.
        let still_holds = |one: &Profile| {
            one.env == found.env || (decided.is_empty() && found.buckets.is_empty() && found.env.is_empty())
        };
        let mut profile = earlier.filter(still_holds).unwrap_or_else(|| Profile {
            rules: Vec::new(),
            defaults: Vec::new(),
            node_order: None,
            buckets: Default::default(),
            ..found.clone()
        });
        profile.retain_rules(|rule| {
            !conclusion.bars.iter().any(|bar| bar.forbids(rule.collective, rule.candidate()))
        });
        if found.node_order.is_some() && found.node_order != profile.node_order {
            // They were confirmed in the order that this one replaces.
            profile.retain_rules(|rule| !rule.settings.node_order);
            profile.node_order = found.node_order.clone();
        }
        profile.rules = overlay_rules(profile.rules, decided, &found.rules);
        profile.buckets.extend(found.buckets.clone());
        // The last rule that needed the node order may have been replaced.
        profile.retain_rules(|_| true);
        profile.defaults = overlay_rules(profile.defaults, decided, &found.defaults);
        profiles.insert(0, profile);
    }
    profiles
}

/// `profiles` without the rules that `bar` forbids, in all that a job on the hardware of `sweep` could get.
pub(crate) fn withdraw(mut profiles: Vec<Profile>, sweep: &SweepStatus, bar: &Bar) -> Option<Vec<Profile>> {
    let mut has_withdrawn = false;
    for profile in &mut profiles {
        // Jobs choose by these facts alone, so a profile of another driver or processor reaches them too.
        let is_alike = [Fingerprint::GPU, Fingerprint::NCCL_VERSION].iter().all(|name| {
            let own = sweep.fingerprint.as_ref().and_then(|facts| facts.get(name));
            own.zip(profile.fact(name)).is_none_or(|(own, other)| own == other)
        });
        let is_measured = sweep.spec.tuned_groups().iter().any(|group| group.ranks == profile.ranks);
        if profile.backend == sweep.spec.backend && is_measured && is_alike {
            let before = profile.all_rules().count();
            profile.retain_rules(|rule| !bar.forbids(rule.collective, rule.candidate()));
            has_withdrawn |= profile.all_rules().count() < before;
        }
    }
    has_withdrawn.then_some(profiles)
}

/// `current` with the profiles that `changed` has in place of `base`'s. It fails with the shape of one that both changed.
pub(crate) fn rebase(
    base: &[Profile],
    mut changed: Vec<Profile>,
    mut current: Vec<Profile>,
) -> Result<Vec<Profile>, Shape> {
    let are_rivals =
        |one: &Profile, other: &Profile| one.shape() == other.shape() && one.fingerprint == other.fingerprint;
    let digest_in = |profiles: &[Profile], like: &Profile| {
        profiles.iter().find(|one| are_rivals(one, like)).map(Profile::content_digest)
    };
    changed.retain(|profile| digest_in(base, profile) != Some(profile.content_digest()));
    if let Some(clash) =
        changed.iter().find(|profile| digest_in(base, profile) != digest_in(&current, profile))
    {
        return Err(clash.shape());
    }
    current.retain(|profile| digest_in(&changed, profile).is_none());
    changed.append(&mut current);
    Ok(changed)
}

#[cfg(test)]
mod tests {
    use std::ops::RangeInclusive;

    use ringtune_core::Algorithm::{self, Ring, Tree};
    use ringtune_core::Collective::{AllGather, AllReduce};
    use ringtune_core::{Backend, Candidate, Collective, Rule, Size};

    use super::*;

    const SHAPE: Shape = Shape { backend: Backend::Cpu, nodes: 1, ranks: 2 };

    fn rule(collective: Collective, min: u64, max: u64, algorithm: Algorithm, speedup: f64) -> Rule {
        Rule {
            speedup: Some(speedup),
            ..Rule::new(collective, Size(min), Size(max), Candidate::new(algorithm))
        }
    }

    fn finding(profile: Profile, decided: Vec<(Collective, RangeInclusive<u64>)>) -> Conclusion {
        Conclusion { findings: vec![Findings { profile, decided }], ..Conclusion::default() }
    }

    #[test]
    fn earlier_rules_go_with_the_variables_that_they_were_confirmed_under() {
        let env = [("NCCL_NTHREADS".into(), "256".into())].into();
        let earlier = Profile { env, ..Profile::new(SHAPE, vec![rule(AllGather, 0, 999, Ring, 1.1)]) };
        let found = Profile::new(SHAPE, vec![rule(AllReduce, 0, 9, Tree, 1.5)]);
        assert_eq!(revise(vec![earlier.clone()], &finding(found.clone(), vec![(AllReduce, 0..=9)])), [found]);
        let undecided = finding(Profile::new(SHAPE, Vec::new()), Vec::new());
        assert_eq!(revise(vec![earlier.clone()], &undecided), [earlier]);
    }

    #[test]
    fn a_node_order_and_the_rules_that_need_it_go_together() {
        let ordered = |node: &str, collective| {
            let mut rule = rule(collective, 0, 9, Ring, 1.1);
            rule.settings.node_order = true;
            Profile { node_order: Some(vec![vec![node.into()]]), ..Profile::new(SHAPE, vec![rule]) }
        };
        let after = |found: Profile, collective| {
            revise(vec![ordered("a", AllGather)], &finding(found, vec![(collective, 0..=9)])).remove(0)
        };
        let plain = Profile::new(SHAPE, Vec::new());
        assert_eq!(after(ordered("a", AllReduce), AllReduce).rules.len(), 2);
        assert_eq!(after(ordered("b", AllReduce), AllReduce), ordered("b", AllReduce));
        assert_eq!(after(plain.clone(), AllReduce), ordered("a", AllGather));
        assert_eq!(after(plain.clone(), AllGather), plain);
    }

    #[test]
    fn earlier_rules_stay_outside_the_decided_ranges() {
        let untouched = rule(AllGather, 0, 999, Ring, 1.1);
        let earlier = Profile::new(SHAPE, vec![rule(AllReduce, 0, 999, Ring, 1.2), untouched.clone()]);
        let conclusion = finding(
            Profile::new(
                SHAPE,
                vec![rule(AllReduce, 150, 199, Tree, 1.5), rule(AllReduce, 200, 299, Tree, 1.4)],
            ),
            vec![(AllReduce, 100..=199), (AllReduce, 200..=299), (AllReduce, 300..=399)],
        );
        let expected = [
            rule(AllReduce, 0, 99, Ring, 1.2),
            rule(AllReduce, 150, 299, Tree, 1.4),
            rule(AllReduce, 400, 999, Ring, 1.2),
            untouched,
        ];
        assert_eq!(revise(vec![earlier], &conclusion), [Profile::new(SHAPE, expected.to_vec())]);
    }

    #[test]
    fn other_shapes_and_fingerprints_carry_over_and_lend_no_rule() {
        let rules = vec![rule(AllReduce, 0, 999, Ring, 1.2)];
        let earlier =
            vec![Profile::new(Shape { ranks: 4, ..SHAPE }, rules.clone()), Profile::new(SHAPE, rules)];
        let fingerprint = Some(Fingerprint([("cores".into(), "8".into())].into()));
        let found = Profile { fingerprint, ..Profile::new(SHAPE, Vec::new()) };
        let revised = revise(earlier.clone(), &finding(found.clone(), Vec::new()));
        assert_eq!(revised[0], found);
        assert_eq!(revised[1..], earlier);
    }
}
