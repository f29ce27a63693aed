//! Revisions, rollback and pins.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use ringtune_model::Algorithm::{OneShot, Ring, Tree};
use ringtune_model::Size;
use ringtune_testkit::assert_says;
use ringtune_tuner::{Database, PIN_IDLE_TIME, Store};
use tokio::task::JoinSet;

use crate::common::{fingerprint, publish, small_sweep};

crate::on_both_databases!(
    a_revision_never_changes_and_other_profiles_carry_over,
    sweeps_that_end_together_lose_no_profile,
    a_rollback_follows_parents_and_the_next_sweep_builds_on_it,
    a_job_keeps_its_revision_through_publishing_and_rollback,
    ranks_that_race_with_rollbacks_get_one_revision,
    a_pin_lasts_while_it_is_fetched,
    job_names_stay_text,
);

async fn pin(store: &Store, job: &str) -> u64 {
    store.pin("east", job, None, SystemTime::now()).await.unwrap().number
}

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
    let revisions = store.revisions("east").await.unwrap();
    let parents: Vec<_> = revisions.iter().map(|summary| (summary.revision, summary.parent)).collect();
    assert_eq!(parents, [(3, 1), (2, 1), (1, 0)]);

    assert_eq!(roll_back(None).await.unwrap(), 1, "the revision that was rolled back is passed over");
    assert_eq!(roll_back(None).await.unwrap(), 0);
    assert_says(roll_back(None).await.unwrap_err(), &["none is earlier"]);
    assert_says(roll_back(Some(u64::MAX)).await.unwrap_err(), &["has no revision"]);
    assert_eq!(roll_back(Some(2)).await.unwrap(), 2);
}

async fn a_job_keeps_its_revision_through_publishing_and_rollback(database: &Database, store: Store) {
    assert_eq!(pin(&store, "before").await, 0);
    publish(&store, &small_sweep(1), "a", Tree).await;
    publish(&store, &small_sweep(1), "a", Ring).await;
    assert_eq!(pin(&store, "during").await, 2);
    store.roll_back("east", None).await.unwrap();
    store.close().await;

    let store = Store::open(database).await.unwrap();
    assert_eq!(
        [pin(&store, "before").await, pin(&store, "during").await, pin(&store, "after").await],
        [0, 2, 1]
    );
    let named = async |job, revision| store.pin("east", job, Some(revision), SystemTime::now()).await;
    assert_says(named("during", 1).await.unwrap_err(), &["pinned to revision 2, not 1"]);
    assert_eq!(named("chosen", 2).await.unwrap().number, 2);
    assert_eq!(pin(&store, "chosen").await, 2);
    assert!(named("mistaken", 9).await.is_err());
    assert_eq!(pin(&store, "mistaken").await, 1);
}

async fn ranks_that_race_with_rollbacks_get_one_revision(database: &Database, store: Store) {
    publish(&store, &small_sweep(1), "a", Tree).await;
    publish(&store, &small_sweep(1), "a", Ring).await;
    let tuners = [store.clone(), Store::open(database).await.unwrap()];
    for job in 0..20 {
        let mut ranks = JoinSet::new();
        for rank in 0..12 {
            let tuner = tuners[rank % 2].clone();
            ranks.spawn(async move { pin(&tuner, &job.to_string()).await });
        }
        store.roll_back("east", Some(1 + job % 2)).await.unwrap();
        assert_eq!(BTreeSet::from_iter(ranks.join_all().await).len(), 1);
    }
}

async fn a_pin_lasts_while_it_is_fetched(_: &Database, store: Store) {
    let start = SystemTime::now();
    let after = async |time| store.pin("east", "long", None, start + time).await.unwrap().number;
    assert_eq!(after(Duration::ZERO).await, 0);
    publish(&store, &small_sweep(1), "a", Tree).await;
    assert_eq!([after(PIN_IDLE_TIME).await, after(2 * PIN_IDLE_TIME).await], [0, 0]);
    assert_eq!(after(3 * PIN_IDLE_TIME + Duration::from_secs(1)).await, 1);
}

async fn job_names_stay_text(_: &Database, store: Store) {
    let odd = ["'); DELETE FROM pins; --", "%", "训练", "Job"];
    for job in odd {
        assert_eq!(pin(&store, job).await, 0);
    }
    publish(&store, &small_sweep(1), "a", Tree).await;
    for job in odd {
        assert_eq!(pin(&store, job).await, 0);
    }
    assert_eq!(pin(&store, "job").await, 1);
    for job in ["", "a\0", &"x".repeat(254)] {
        assert_says(store.pin("east", job, None, SystemTime::now()).await.unwrap_err(), &["job: must be"]);
    }
}
