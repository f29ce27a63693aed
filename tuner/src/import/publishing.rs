//! Which of an imported sweep's rules are published, and how they change a cluster's profiles.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use ringtune_api::{SizeResult, Testbed};
use ringtune_core::{
    Backend, Candidate, Collective, Fingerprint, Profile, Rule, Shape, Size, describe_variables,
};

use super::Judgement;
use super::contest::CONFIRMING_RUNS;
use ringtune_core::overlay_rules;

/// What an import does about one sweep's rules.
pub(crate) struct Publication {
    /// The rules that the sweep stands for from now on.
    pub(crate) chosen: Vec<Rule>,
    /// The cluster's next profiles, unless nothing changes.
    pub(crate) profiles: Option<Vec<Profile>>,
    /// How many of its rules jobs get.
    pub(crate) published: u32,
    /// Why they do not get the others.
    pub(crate) withheld: Option<String>,
}

impl Publication {
    /// Only what differs from the rules chosen `earlier` is applied. So an import takes back nothing of another
    /// sweep's, and does not undo a rollback.
    pub(crate) fn new(
        current: Vec<Profile>,
        judgement: &Judgement<'_>,
        [rules, earlier]: [&[Rule]; 2],
        is_requested: bool,
    ) -> Self {
        let (chosen, withheld) = select(judgement.testbed, rules, earlier, is_requested);
        let profiles =
            lay_over(current.clone(), judgement, &without(&chosen, earlier), &without(earlier, &chosen));
        let own = empty_profile(judgement.testbed);
        let is_rival = |one: &&Profile| {
            one.shape() == own.shape()
                && (one.fingerprint == own.fingerprint
                    || (!one.is_imported()
                        && NEEDED_FACTS.iter().all(|(fact, _)| one.fact(fact) == own.fact(fact))))
        };
        let used = profiles.as_ref().unwrap_or(&current).iter().find(is_rival);
        let is_used = |rule: &&Rule| {
            let found = used
                .filter(|used| used.is_imported())
                .and_then(|used| used.rule_for(rule.collective, rule.min_bytes.0));
            found.is_some_and(|found| found.candidate() == rule.candidate())
        };
        let published = chosen.iter().filter(is_used).count();
        let displaced = (published < chosen.len()).then(|| match used {
            Some(used) if !used.is_imported() => {
                "Jobs keep the profile that ringtune has measured for this shape."
            }
            _ => "Rules that were rolled back, or that other imports overrule, are not published.",
        });
        Self {
            chosen,
            profiles,
            published: published as u32,
            withheld: withheld.or(displaced.map(Into::into)),
        }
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

/// The `rules` to publish, and why any others are withheld. What was chosen `earlier` needs no second request.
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
    let chosen = without(rules, &doubtful);
    let lacking = NEEDED_FACTS.into_iter().filter(|(fact, _)| testbed.fingerprint.get(fact).is_none());
    let flags = Vec::from_iter(lacking.map(|(_, flag)| flag)).join(" and ");
    if !chosen.is_empty() && !flags.is_empty() {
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
    (chosen, why)
}

fn empty_profile(testbed: &Testbed) -> Profile {
    let shape = Shape { backend: Backend::Nccl, nodes: testbed.nodes, ranks: testbed.ranks };
    Profile { fingerprint: Some(testbed.fingerprint.clone()), ..Profile::new(shape, Vec::new()) }
}

fn ranges<'a>(rules: impl IntoIterator<Item = &'a Rule>) -> Vec<(Collective, RangeInclusive<u64>)> {
    rules.into_iter().map(|rule| (rule.collective, rule.min_bytes.0..=rule.max_bytes.0)).collect()
}

/// The cluster's next profiles, unless nothing changes.
fn lay_over(
    mut profiles: Vec<Profile>,
    judgement: &Judgement<'_>,
    added: &[Rule],
    withdrawn: &[Rule],
) -> Option<Vec<Profile>> {
    let empty = empty_profile(judgement.testbed);
    let place = profiles
        .iter()
        .position(|one| (one.shape(), &one.fingerprint) == (empty.shape(), &empty.fingerprint));
    let mut profile = place.map_or(empty, |place| profiles.remove(place));

    // Where the profile has another setting, another sweep has decided since.
    let setting = |rule: &Rule| (rule.candidate(), rule.unconfirmed);
    let allowed =
        profile.rules.iter().filter(|rule| !judgement.refusals.forbid(rule.collective, rule.candidate()));
    let remains = |rule: &Rule| {
        overlay_rules(
            vec![rule.clone()],
            &ranges(withdrawn.iter().filter(|own| setting(own) == setting(rule))),
            &[],
        )
    };
    let kept = Vec::from_iter(allowed.flat_map(remains));
    let (unconfirmed, mut added): (Vec<_>, Vec<_>) = added.iter().cloned().partition(|rule| rule.unconfirmed);
    added.extend(overlay_rules(unconfirmed, &ranges(kept.iter().filter(|rule| !rule.unconfirmed)), &[]));
    let next = overlay_rules(kept, &ranges(&added), &added);
    if next == profile.rules {
        return None;
    }
    // An empty profile would only hide older ones of its shape from jobs.
    if !next.is_empty() {
        let defaults = defaults(&judgement.results);
        profile.defaults = overlay_rules(profile.defaults, &ranges(&defaults), &defaults);
        // Jobs take the first profile that fits, and ringtune's own sweeps are the better evidence.
        let first = profiles.iter().rposition(|one| !one.is_imported()).map_or(0, |last| last + 1);
        profiles
            .insert(place.filter(|_| added.is_empty()).unwrap_or(first), Profile { rules: next, ..profile });
    }
    Some(profiles)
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
