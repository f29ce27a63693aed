//! Which of an imported sweep's rules are published, and how they change a cluster's profiles.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use ringtune_api::{SizeResult, Testbed};
use ringtune_core::{
    Backend, Candidate, Collective, Fingerprint, Profile, Rule, Size, describe_variables, overlay_rules,
};

use super::Evaluation;
use super::sizes::CONFIRMING_RUNS;

/// The rules that one imported sweep offers for publishing, and how they differ from those it offered before.
///
/// Only the difference is applied. So importing a sweep again takes back nothing of another sweep's, and does not
/// undo a rollback.
pub(crate) struct Publication {
    pub(crate) offered: Vec<Rule>,
    added: Vec<Rule>,
    removed: Vec<Rule>,
    /// Why the sweep's other rules are not offered.
    withheld: Option<String>,
}

impl Publication {
    pub(crate) fn new(testbed: &Testbed, rules: &[Rule], earlier: &[Rule], is_requested: bool) -> Self {
        let (offered, withheld) = select(testbed, rules, earlier, is_requested);
        Self { added: without(&offered, earlier), removed: without(earlier, &offered), offered, withheld }
    }

    /// Treats all offered rules as new.
    pub(crate) fn add_all_again(&mut self) {
        self.added = self.offered.clone();
    }

    /// Applies it to a cluster's `profiles`, and says whether that changed them.
    pub(crate) fn apply(&self, profiles: &mut Vec<Profile>, evaluation: &Evaluation) -> bool {
        let index = profiles.iter().position(|profile| evaluation.shares(profile));
        let before = index.map_or(&[][..], |index| &profiles[index].rules);
        // Where the profile has another setting, another sweep has decided since.
        let setting = |rule: &Rule| (rule.candidate(), rule.unconfirmed);
        let remainder = |rule: &Rule| {
            let removed = self.removed.iter().filter(|own| setting(own) == setting(rule));
            overlay_rules(vec![rule.clone()], &ranges(removed), &[])
        };
        let kept = Vec::from_iter(before.iter().flat_map(remainder));
        let (unconfirmed, mut added): (Vec<_>, Vec<_>) =
            self.added.iter().cloned().partition(|rule| rule.unconfirmed);
        added.extend(overlay_rules(unconfirmed, &ranges(kept.iter().filter(|rule| !rule.unconfirmed)), &[]));
        let rules = overlay_rules(kept, &ranges(&added), &added);
        if rules == before {
            return false;
        }
        let mut profile = index.map_or_else(|| evaluation.empty_profile(), |index| profiles.remove(index));
        if !rules.is_empty() {
            let defaults = defaults(&evaluation.results);
            profile.defaults = overlay_rules(profile.defaults, &ranges(&defaults), &defaults);
            profiles.insert(index.filter(|_| added.is_empty()).unwrap_or(0), Profile { rules, ..profile });
        }
        true
    }

    /// How many of its rules jobs get from the `current` profiles, and why they do not get the others.
    pub(crate) fn outcome(self, current: &[Profile], evaluation: &Evaluation) -> (u32, Option<String>) {
        let facts = &evaluation.testbed.fingerprint;
        let is_displaced = current.iter().any(|one| {
            one.shape() == evaluation.shape()
                && !one.is_imported()
                && NEEDED_FACTS.iter().all(|(fact, _)| one.fact(fact) == facts.get(fact))
        });
        let used = current.iter().find(|profile| evaluation.shares(profile)).filter(|_| !is_displaced);
        let is_used = |rule: &&Rule| {
            let found = used.and_then(|used| used.rule_for(rule.collective, rule.min_bytes.0));
            found.is_some_and(|found| found.candidate() == rule.candidate())
        };
        let published = self.offered.iter().filter(is_used).count();
        let why = (published < self.offered.len()).then_some(match is_displaced {
            true => "Jobs keep the profile that ringtune has measured for this shape.",
            false => "Rules that were rolled back, or that other imports overrule, are not published.",
        });
        (published as u32, self.withheld.or(why.map(Into::into)))
    }
}

/// A profile without these facts would apply to every GPU or every NCCL. Each has a flag.
const NEEDED_FACTS: [(&str, &str); 2] =
    [(Fingerprint::GPU, "--gpu"), (Fingerprint::NCCL_VERSION, "--nccl-version")];

/// Those of `rules` that decide something that none of `others` does. Their speedups do not count.
fn without(rules: &[Rule], others: &[Rule]) -> Vec<Rule> {
    let decision =
        |rule: &Rule| (rule.collective, rule.min_bytes, rule.max_bytes, rule.candidate(), rule.unconfirmed);
    let known = BTreeSet::from_iter(others.iter().map(decision));
    rules.iter().filter(|rule| !known.contains(&decision(rule))).cloned().collect()
}

/// The `rules` to publish, and why any others are withheld. What was offered `earlier` needs no second request.
fn select(
    testbed: &Testbed,
    rules: &[Rule],
    earlier: &[Rule],
    is_requested: bool,
) -> (Vec<Rule>, Option<String>) {
    let mut conditions = testbed.fingerprint.0.clone();
    conditions.retain(|fact, _| {
        fact != Fingerprint::SOURCE && NEEDED_FACTS.iter().all(|(needed, _)| needed != fact)
    });
    let mut doubtful = without(rules, earlier);
    doubtful.retain(|rule| !is_requested && (rule.unconfirmed || !conditions.is_empty()));
    let offered = without(rules, &doubtful);
    let lacking = NEEDED_FACTS.into_iter().filter(|(fact, _)| testbed.fingerprint.get(fact).is_none());
    let flags = Vec::from_iter(lacking.map(|(_, flag)| flag)).join(" and ");
    if !offered.is_empty() && !flags.is_empty() {
        let why =
            format!("Nothing is published, since the runs do not say what the rules hold for. Give {flags}.");
        return (Vec::new(), Some(why));
    }
    let why = (!doubtful.is_empty()).then(|| match conditions.is_empty() {
        true => format!(
            "Unconfirmed rules are not published. Import {CONFIRMING_RUNS} checked runs of each setting and of the \
             default, or give --publish-unconfirmed."
        ),
        false => format!(
            "The runs were made with {}, but their rules would steer every job. If jobs run that way, give \
             --publish-unconfirmed.",
            describe_variables(&conditions)
        ),
    });
    (offered, why)
}

fn ranges<'a>(rules: impl IntoIterator<Item = &'a Rule>) -> Vec<(Collective, RangeInclusive<u64>)> {
    rules.into_iter().map(|rule| (rule.collective, rule.min_bytes.0..=rule.max_bytes.0)).collect()
}

/// What NCCL chose by itself, from each size up to the next.
fn defaults(results: &[SizeResult]) -> Vec<Rule> {
    let default = |(index, result): (usize, &SizeResult)| {
        let ran = result.default?;
        let choice = Candidate { protocol: Some(ran.protocol), ..Candidate::new(ran.algorithm) };
        choice.check(Backend::Nccl, result.collective).ok()?;
        let next = results.get(index + 1).filter(|next| next.collective == result.collective);
        Some(Rule::new(
            result.collective,
            result.bytes,
            next.map_or(result.bytes, |next| Size(next.bytes.0 - 1)),
            choice,
        ))
    };
    results.iter().enumerate().filter_map(default).collect()
}
