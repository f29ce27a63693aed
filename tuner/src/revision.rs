//! How a sweep changes a cluster's profiles.

use ringtune_api::SweepStatus;
use ringtune_core::{Fingerprint, Profile, Shape};
use ringtune_search::{Disqualification, overrides_run_time_choice};

/// Whether one takes the other's place in a revision.
pub(crate) fn are_rivals(one: &Profile, other: &Profile) -> bool {
    one.shape() == other.shape() && one.fingerprint == other.fingerprint
}

/// The `new` profiles, and then those of `profiles` that they do not replace.
pub(crate) fn revise(mut profiles: Vec<Profile>, new: &[Profile]) -> Vec<Profile> {
    profiles.retain(|old| !new.iter().any(|new| are_rivals(old, new)));
    // Sweeps of earlier releases published such rules, under fingerprints that no sweep will have again.
    profiles.iter_mut().for_each(|old| old.retain_rules(|rule| !overrides_run_time_choice(rule.settings)));
    [new, &profiles].concat()
}

/// `profiles` without the rules that `wrong` forbids, in all that a job on the hardware of `sweep` could get.
pub(crate) fn withdraw(
    mut profiles: Vec<Profile>,
    sweep: &SweepStatus,
    wrong: &Disqualification,
) -> Option<Vec<Profile>> {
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
            profile.retain_rules(|rule| !wrong.forbids(rule.collective, rule.candidate()));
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
    let digest_in = |profiles: &[Profile], like: &Profile| {
        profiles.iter().find(|one| are_rivals(one, like)).map(Profile::content_digest)
    };
    // An import's profile is removed when its last rule is withdrawn.
    let removed = Vec::from_iter(base.iter().filter(|profile| digest_in(&changed, profile).is_none()));
    changed.retain(|profile| digest_in(base, profile) != Some(profile.content_digest()));
    let mut touched = changed.iter().chain(removed.iter().copied());
    if let Some(clash) = touched.find(|profile| digest_in(base, profile) != digest_in(&current, profile)) {
        return Err(clash.shape());
    }
    current.retain(|profile| !removed.iter().any(|old| are_rivals(old, profile)));
    Ok(revise(current, &changed))
}
