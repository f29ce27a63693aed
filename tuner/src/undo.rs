//! What a cluster's profiles would be, had some sweeps never published.
//!
//! A revision holds what its sweep decided and all that it inherited. So the revisions are gone through again, and of
//! each only what it changed or measured is applied.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use ringtune_api::{SizeResult, SweepStatus, Verdict};
use ringtune_core::{Collective, Profile, Rule, Shape, Size, overlay_rules};

use crate::analysis::{Origin, by_collective, fingerprint_id};
use crate::revision::are_rivals;

/// The profiles that some revisions come to without some of their sweeps, and what those rest on.
///
/// It starts from a revision before those sweeps, and is given each later one in turn.
pub(crate) struct ReplayedRevisions {
    pub(crate) profiles: Vec<Profile>,
    pub(crate) origins: Vec<Origin>,
    /// Newest first.
    pub(crate) evidence: Vec<String>,
    /// The shapes that a sweep which was left out had published for.
    pub(crate) skipped: Vec<(String, Shape)>,
}

impl ReplayedRevisions {
    /// Applies the step from `before` to `after`. `fresh` says which sweeps published each profile in it, and
    /// `kept` are those of them that count. A change that no sweep published withdraws a rule, and always counts.
    pub(crate) fn apply(&mut self, [before, after]: [&[Profile]; 2], fresh: &[Origin], kept: &[SweepStatus]) {
        let removed = before.iter().filter(|old| rival(after, old).is_none());
        let (mut newest, mut applied) = (Vec::new(), Vec::new());
        for like in after.iter().chain(removed) {
            let id = fingerprint_id(like);
            let own =
                Vec::from_iter(fresh.iter().filter(|one| one.shape == like.shape() && one.fingerprint == id));
            let is_left_out = |origin: &&&Origin| kept.iter().all(|sweep| sweep.id != origin.sweep);
            let left_out =
                Vec::from_iter(own.iter().filter(is_left_out).map(|one| (one.sweep.clone(), one.shape)));
            let (old, new) = (rival(before, like), rival(after, like));
            if !left_out.is_empty() || (own.is_empty() && digest(old) == digest(new)) {
                self.skipped.extend(left_out);
                continue;
            }
            let authors =
                Vec::from_iter(kept.iter().filter(|sweep| own.iter().any(|one| one.sweep == sweep.id)));
            let place = self.profiles.iter().position(|one| are_rivals(one, like));
            let next = next_profile(place.map(|place| self.profiles.remove(place)), old, new, &authors);
            match place.filter(|_| authors.is_empty()) {
                Some(place) => drop(self.profiles.splice(place..place, next)),
                None => newest.extend(next),
            }
            applied.extend(own.into_iter().cloned());
        }
        self.profiles.splice(..0, newest);
        for sweep in kept.iter().rev().filter(|sweep| applied.iter().any(|one| one.sweep == sweep.id)) {
            self.evidence.retain(|id| *id != sweep.id);
            self.evidence.insert(0, sweep.id.clone());
        }
        self.origins = Origin::carry_over(applied, std::mem::take(&mut self.origins), &self.profiles);
    }
}

fn rival<'a>(profiles: &'a [Profile], like: &Profile) -> Option<&'a Profile> {
    profiles.iter().find(|one| are_rivals(one, like))
}

fn digest(profile: Option<&Profile>) -> Option<String> {
    profile.map(Profile::content_digest)
}

/// `own` with what its `authors` did when they made `after` from `before`.
fn next_profile(
    own: Option<Profile>,
    before: Option<&Profile>,
    after: Option<&Profile>,
    authors: &[&SweepStatus],
) -> Option<Profile> {
    if digest(own.as_ref()) == digest(before) {
        return after.cloned();
    }
    let empty = Profile {
        rules: Vec::new(),
        buckets: Default::default(),
        node_order: None,
        ..after.or(before)?.clone()
    };
    let (before, after) = (before.unwrap_or(&empty), after.unwrap_or(&empty));
    let is_own_shape = |nodes, ranks| (nodes, ranks) == (after.nodes, after.ranks);
    let decided = Vec::from_iter(authors.iter().flat_map(|sweep| decided_ranges(sweep, after)));
    let workloads = authors.iter().flat_map(|sweep| &sweep.workloads);
    let workloads =
        workloads.filter(|one| one.verdict != Verdict::Undecided && is_own_shape(one.nodes, one.ranks));
    let workloads = BTreeSet::from_iter(workloads.map(|one| &one.name));
    let has_measured = !decided.is_empty() || !workloads.is_empty() || before.env != after.env;
    let mut own = match own {
        // Rules hold only under the variables that they were confirmed with.
        Some(own) if own.env == after.env || !has_measured => own,
        None if !has_measured => return None,
        _ => empty.clone(),
    };
    if has_measured {
        own.defaults.clone_from(&after.defaults);
    }

    let (mut replaced, mut rules) = (Vec::new(), Vec::new());
    for (collective, range) in even_ranges([&own, before, after], &decided) {
        let choice = |profile: &Profile| profile.rule_for(collective, *range.start()).map(Rule::candidate);
        let is_decided =
            decided.iter().any(|(one, sizes)| *one == collective && sizes.contains(range.start()));
        if is_decided || is_changed(choice(&own), choice(before), choice(after)) {
            let (min_bytes, max_bytes) = (Size(*range.start()), Size(*range.end()));
            let rule = after.rule_for(collective, min_bytes.0);
            rules.extend(rule.map(|rule| Rule { min_bytes, max_bytes, ..rule.clone() }));
            replaced.push((collective, range));
        }
    }
    let mut names = Vec::from_iter(BTreeSet::from_iter(before.buckets.keys().chain(after.buckets.keys())));
    names.retain(|name| {
        workloads.contains(name)
            || is_changed(own.buckets.get(*name), before.buckets.get(*name), after.buckets.get(*name))
    });
    let buckets = Vec::from_iter(names.iter().filter_map(|name| after.buckets.get_key_value(*name)));

    let mut taken = rules.iter().chain(buckets.iter().flat_map(|(_, one)| &one.rules));
    if taken.any(|rule| rule.settings.node_order) && own.node_order != after.node_order {
        own.retain_rules(|rule| !rule.settings.node_order);
        own.node_order.clone_from(&after.node_order);
    }
    own.rules = overlay_rules(own.rules, &replaced, &rules);
    own.buckets.retain(|name, _| !names.contains(&name) && !workloads.contains(&name));
    own.buckets.extend(buckets.into_iter().map(|(name, one)| (name.clone(), one.clone())));
    // This drops the node order, if no rule needs it any more.
    own.retain_rules(|_| true);
    // An import's profile goes with its last rule.
    Some(own).filter(|own| !own.is_imported() || !own.rules.is_empty())
}

/// Whether a step from `before` to `after` applies to `own`. That one setting was removed says nothing of another.
fn is_changed<T: PartialEq>(own: Option<T>, before: Option<T>, after: Option<T>) -> bool {
    before != after && (after.is_some() || own == before)
}

/// The sizes where `profile` has what `sweep` decided. A size speaks for those that are nearest to it.
fn decided_ranges(sweep: &SweepStatus, profile: &Profile) -> Vec<(Collective, RangeInclusive<u64>)> {
    let halfway = |lower: &SizeResult, upper: &SizeResult| {
        (u128::from(lower.bytes.0) * u128::from(upper.bytes.0)).isqrt().max(u128::from(lower.bytes.0) + 1)
            as u64
    };
    let mut ranges = Vec::new();
    for ((nodes, ranks, collective), mut results) in by_collective(&sweep.results) {
        results.sort_by_key(|result| result.bytes);
        for (place, result) in results.iter().enumerate() {
            let rule = profile.rule_for(collective, result.bytes.0);
            if (nodes, ranks) == (profile.nodes, profile.ranks)
                && result.verdict != Verdict::Undecided
                && result.winner == rule.map(Rule::candidate)
            {
                let start =
                    place.checked_sub(1).map_or(result.bytes.0, |lower| halfway(results[lower], result));
                let end = results.get(place + 1).map_or(result.bytes.0, |upper| halfway(result, upper) - 1);
                ranges.push((collective, start..=end));
            }
        }
    }
    ranges
}

/// Ranges within which none of the `profiles` changes its rule, and none of the `others` begins or ends.
fn even_ranges(
    profiles: [&Profile; 3],
    others: &[(Collective, RangeInclusive<u64>)],
) -> Vec<(Collective, RangeInclusive<u64>)> {
    let rules = profiles.into_iter().flat_map(|profile| &profile.rules);
    let ranges =
        rules.map(|rule| (rule.collective, rule.min_bytes.0..=rule.max_bytes.0)).chain(others.to_vec());
    let edges = ranges.flat_map(|(collective, range)| {
        [(collective, u128::from(*range.start())), (collective, u128::from(*range.end()) + 1)]
    });
    let edges = Vec::from_iter(BTreeSet::from_iter(edges));
    let between = |&[(collective, start), (next, end)]: &[(Collective, u128); 2]| {
        (collective == next).then(|| (collective, start as u64..=(end - 1) as u64))
    };
    edges.array_windows().filter_map(between).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn profile(mut fields: Value) -> Profile {
        let all = json!({"backend": "Cpu", "nodes": 2, "ranks": 2, "rules": []});
        for (name, value) in all.as_object().unwrap() {
            fields.as_object_mut().unwrap().entry(name).or_insert(value.clone());
        }
        serde_json::from_value(fields).unwrap()
    }

    fn rule(algorithm: &str, min: u64, max: u64) -> Value {
        json!({"collective": "AllReduce", "minBytes": min, "maxBytes": max, "algorithm": algorithm})
    }

    /// It has confirmed `Tree` at 100 bytes, and decided the workload `net`.
    fn sweep() -> SweepStatus {
        let result = json!({"nodes": 2, "ranks": 2, "collective": "AllReduce", "bytes": 100, "verdict": "Tuned",
                            "winner": {"algorithm": "Tree"}});
        let workload = json!({"name": "net", "parallelism": "Data", "nodes": 2, "ranks": 2, "verdict": "Tuned",
                              "default": [], "computeUs": 1.0, "points": [], "failures": []});
        let sweep = json!({"id": "later", "spec": {}, "phase": "Succeeded", "attempt": 1, "trials": 1,
                           "spentSeconds": 1.0, "results": [result], "workloads": [workload], "rejected": []});
        serde_json::from_value(sweep).unwrap()
    }

    #[test]
    fn a_later_sweep_keeps_its_buckets_and_what_it_confirmed_but_not_what_it_inherited() {
        let own = profile(json!({"rules": [rule("Ring", 0, 999)], "buckets": {"old": {"bytes": 1024}}}));
        let before = profile(json!({"rules": [rule("Tree", 0, 999)], "buckets": {"old": {"bytes": 2048}}}));
        let after = profile(json!({"rules": [rule("Tree", 0, 999)],
                                   "buckets": {"old": {"bytes": 2048}, "net": {"bytes": 4096}}}));
        let expected = json!({"rules": [rule("Ring", 0, 99), rule("Tree", 100, 100), rule("Ring", 101, 999)],
                              "buckets": {"old": {"bytes": 1024}, "net": {"bytes": 4096}}});
        assert_eq!(
            next_profile(Some(own), Some(&before), Some(&after), &[&sweep()]),
            Some(profile(expected))
        );
    }

    #[test]
    fn no_rule_comes_back_under_other_variables_or_another_order_of_nodes() {
        let env = json!({"NCCL_BUFFSIZE": "1"});
        let later = profile(json!({"env": env, "rules": [rule("Tree", 0, 999)]}));
        let own = profile(json!({"rules": [rule("Ring", 0, 999)]}));
        let expected = profile(json!({"env": env, "rules": [rule("Tree", 100, 100)]}));
        assert_eq!(next_profile(Some(own), Some(&later), Some(&later), &[&sweep()]), Some(expected));

        let ordered = |min, max, order: [&str; 2]| {
            let mut rule = rule("Ring", min, max);
            rule["settings"] = json!({"nodeOrder": true});
            profile(json!({"nodeOrder": [order], "rules": [rule]}))
        };
        let (own, after) = (ordered(0, 9, ["a", "b"]), ordered(500, 999, ["b", "a"]));
        let next = next_profile(Some(own), Some(&profile(json!({}))), Some(&after), &[&sweep()]);
        assert_eq!(next, Some(after));
    }

    #[test]
    fn a_withdrawal_takes_only_the_setting_that_it_was_about() {
        let own = profile(json!({"rules": [rule("Ring", 0, 9), rule("Tree", 10, 19)]}));
        let (before, after) = (profile(json!({"rules": [rule("Tree", 0, 19)]})), profile(json!({})));
        let expected = profile(json!({"rules": [rule("Ring", 0, 9)]}));
        assert_eq!(next_profile(Some(own), Some(&before), Some(&after), &[]), Some(expected));
    }
}
