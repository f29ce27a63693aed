//! Which of an imported sweep's rules are published, and how they change a cluster's profiles.

use ringtune_model::{Backend, Candidate, Fingerprint, Profile, Rule, Shape, Size, SizeResult, Testbed};

use super::Judgement;
use super::contest::CONFIRMING_RUNS;
use crate::revision::overlay;

/// The `rules` to publish, and why any others are withheld.
pub(crate) fn select(
    testbed: &Testbed,
    rules: &[Rule],
    with_unconfirmed: bool,
) -> (Vec<Rule>, Option<String>) {
    let chosen: Vec<_> = rules.iter().filter(|rule| with_unconfirmed || !rule.unconfirmed).cloned().collect();
    // A profile without these facts would apply to every GPU or every NCCL.
    let facts = [(Fingerprint::GPU, "--gpu"), (Fingerprint::NCCL_VERSION, "--nccl-version")];
    let lacking = facts.into_iter().filter(|(fact, _)| testbed.fingerprint.get(fact).is_none());
    let flags = Vec::from_iter(lacking.map(|(_, flag)| flag)).join(" and ");
    if !chosen.is_empty() && !flags.is_empty() {
        let why =
            format!("Nothing is published, since the runs do not say what the rules hold for. Give {flags}.");
        return (Vec::new(), Some(why));
    }
    let why = (chosen.len() < rules.len()).then(|| {
        format!(
            "Unconfirmed rules are not published. Import {CONFIRMING_RUNS} checked runs of each setting and of the \
             default, or give --publish-unconfirmed."
        )
    });
    (chosen, why)
}

/// The cluster's next profiles, unless `rules` change nothing. They replace whatever the sweep may have published
/// with its `earlier` results.
pub(crate) fn lay_over(
    mut profiles: Vec<Profile>,
    judgement: &Judgement<'_>,
    rules: &[Rule],
    earlier: &[SizeResult],
) -> Option<Vec<Profile>> {
    let Testbed { nodes, ranks, fingerprint, .. } = judgement.testbed.clone();
    let empty = Profile {
        fingerprint: Some(fingerprint),
        ..Profile::new(Shape { backend: Backend::Nccl, nodes, ranks }, Vec::new())
    };
    let place = profiles
        .iter()
        .position(|one| (one.shape(), &one.fingerprint) == (empty.shape(), &empty.fingerprint));
    let mut profile = place.map_or(empty, |place| profiles.remove(place));

    let stretches =
        earlier.chunk_by(|one, next| (one.collective, one.winner) == (next.collective, next.winner));
    let withdrawn = stretches
        .filter(|stretch| stretch[0].winner.is_some())
        .map(|stretch| (stretch[0].collective, stretch[0].bytes.0..=stretch[stretch.len() - 1].bytes.0));
    let covered = rules.iter().map(|rule| (rule.collective, rule.min_bytes.0..=rule.max_bytes.0));
    let mut kept = profile.rules.clone();
    kept.retain(|rule| !judgement.refusals.forbid(rule.collective, rule.candidate()));
    let next = overlay(kept, &Vec::from_iter(withdrawn.chain(covered)), rules);
    if next == profile.rules {
        return None;
    }
    // An empty profile would only hide older ones of its shape from jobs.
    if !next.is_empty() {
        let defaults = defaults(&judgement.results);
        let known = defaults.iter().map(|rule| (rule.collective, rule.min_bytes.0..=rule.max_bytes.0));
        profile.defaults = overlay(profile.defaults, &Vec::from_iter(known), &defaults);
        profiles.insert(0, Profile { rules: next, ..profile });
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
