//! Revisions and rollback.

use std::collections::BTreeSet;

use ringtune_core::Algorithm::{OneShot, Ring, Tree};
use ringtune_core::Size;
use ringtune_testkit::assert_says;
use ringtune_tuner::{Database, Store};
use tokio::task::JoinSet;

use crate::common::{fingerprint, publish, small_sweep};

crate::on_both_databases!(
    a_revision_never_changes_and_other_profiles_carry_over,
    sweeps_that_end_together_lose_no_profile,
    a_rollback_follows_parents_and_the_next_sweep_builds_on_it,
);

async fn a_revision_never_changes_and_other_profiles_carry_over(_: &Database, store: Store) {
    publish(&store, &small_sweep(1), "a", Tree).await;
    let first = store.revision("east", None).await.unwrap();
    let [rule] = &first.profiles[0].rules[..] else { panic!("{first:?}") };
    assert_eq!((rule.algorithm, rule.min_bytes, rule.max_bytes), (Tree, Size(1024), Size(4096)));
    assert_eq!(rule.speedup, Some(2.0));

    publish(&store, &small_sweep(1), "b", Ring).await;
    publish(&store, &small_sweep(1), "b", OneShot).await;
    let third = store.revision("east", None).await.unwrap();
    let found: Vec<_> = third
        .profiles
        .iter()
        .map(|profile| (profile.revision, profile.fingerprint.clone().unwrap(), profile.rules[0].algorithm))
        .collect();
    assert_eq!(found, [(Some(3), fingerprint("b"), OneShot), (Some(3), fingerprint("a"), Tree)]);
    assert_eq!(third.profiles[1].digest, first.profiles[0].digest);
    assert_eq!(store.revision("east", Some(1)).await.unwrap(), first);
    assert_says(store.revision("east", Some(4)).await.unwrap_err(), &["has no revision 4"]);
    assert_eq!(store.revision("west", None).await.unwrap().profiles, []);
}

async fn sweeps_that_end_together_lose_no_profile(_: &Database, store: Store) {
    let mut sweeps = JoinSet::new();
    for ranks in 2..8 {
        let (store, mut sweep) = (store.clone(), small_sweep(1));
        sweep.spec.ranks_per_node = ranks;
        sweeps.spawn(async move { publish(&store, &sweep, "a", Tree).await.revision.unwrap() });
    }
    assert_eq!(BTreeSet::from_iter(sweeps.join_all().await), (1..=6).collect());
    let profiles = store.revision("east", None).await.unwrap().profiles;
    assert_eq!(BTreeSet::from_iter(profiles.iter().map(|profile| profile.ranks)), (2..8).collect());
}

async fn a_rollback_follows_parents_and_the_next_sweep_builds_on_it(_: &Database, store: Store) {
    assert_says(store.roll_back("east", None).await.unwrap_err(), &["has published nothing"]);
    assert_eq!(store.clusters().await.unwrap(), []);
    let roll_back = async |to| store.roll_back("east", to).await.map(|cluster| cluster.current_revision);
    publish(&store, &small_sweep(1), "a", Tree).await;
    publish(&store, &small_sweep(1), "bad", Ring).await;
    assert_eq!(roll_back(None).await.unwrap(), 1);

    assert_eq!(publish(&store, &small_sweep(1), "a", OneShot).await.revision, Some(3));
    assert_eq!(store.revision("east", None).await.unwrap().profiles.len(), 1);
    let revisions = store.revisions("east", u64::MAX, 9).await.unwrap();
    let parents: Vec<_> = revisions.iter().map(|summary| (summary.revision, summary.parent)).collect();
    assert_eq!(parents, [(3, 1), (2, 1), (1, 0)]);

    assert_eq!(roll_back(None).await.unwrap(), 1, "the revision that was rolled back is passed over");
    assert_eq!(roll_back(None).await.unwrap(), 0);
    assert_says(roll_back(None).await.unwrap_err(), &["none is earlier"]);
    assert_says(roll_back(Some(u64::MAX)).await.unwrap_err(), &["has no revision"]);
    assert_eq!(roll_back(Some(2)).await.unwrap(), 2);
}
