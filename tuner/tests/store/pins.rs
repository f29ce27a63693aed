//! Pins, as jobs see them through replicas that share only the database.

use std::collections::BTreeSet;
use std::time::SystemTime;

use ringtune_core::Algorithm::{Ring, Tree};
use ringtune_core::JobTraits;
use ringtune_testkit::{Answer, assert_says, eventually};
use ringtune_tuner::{Database, PinRequest, Retention, Service, Settings};
use tokio::task::{JoinSet, block_in_place};

use crate::common::{publish, small_sweep};
use crate::serving::Replica;

crate::on_both_databases!(
    a_job_keeps_its_revision_through_publishing_rollback_and_restart,
    every_replica_sees_a_change_of_the_current_revision_at_once,
    ranks_that_race_with_rollbacks_get_one_revision,
    without_the_database_only_what_is_known_is_answered,
    a_pin_lasts_as_long_as_it_was_ever_promised,
    a_fetch_renews_a_pin_that_another_replica_made,
    at_the_limit_only_new_jobs_are_refused,
    job_names_stay_text,
);

const DAY: i64 = 86_400;

fn fetch(replica: &Replica, query: &str) -> Answer {
    replica.get(&format!("/v1/clusters/east/config?{query}"))
}

fn revision(answer: Answer) -> u64 {
    let number = answer.header("ringtune-revision").parse().unwrap_or_else(|_| panic!("{answer:?}"));
    assert!(answer.json().as_array().unwrap().iter().all(|profile| profile["revision"] == number));
    number
}

fn pin(replica: &Replica, job: &str) -> u64 {
    let query = url::form_urlencoded::Serializer::new(String::new()).append_pair("job", job).finish();
    revision(fetch(replica, &query))
}

async fn publish_two(store: &Service) {
    for winner in [Tree, Ring] {
        publish(store, &small_sweep(1), "a", winner).await;
    }
}

fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64
}

async fn a_job_keeps_its_revision_through_publishing_rollback_and_restart(
    database: &Database,
    store: Service,
) {
    let first = Replica::start(database).await;
    assert_eq!(pin(&first, "before"), 0);
    publish_two(&store).await;
    assert_eq!(pin(&first, "during"), 2);
    store.roll_back("east", None).await.unwrap();

    for replica in [first, Replica::start(database).await] {
        assert_eq!(["before", "during", "after"].map(|job| pin(&replica, job)), [0, 2, 1]);
        assert_says(fetch(&replica, "job=during&revision=1").problem(409), &["pinned to revision 2, not 1"]);
        assert_eq!([revision(fetch(&replica, "job=chosen&revision=2")), pin(&replica, "chosen")], [2, 2]);
        assert!([404, 409].contains(&fetch(&replica, "job=mistaken&revision=9").status));
        assert_eq!(pin(&replica, "mistaken"), 1);
        replica.stop().await;
    }
}

async fn every_replica_sees_a_change_of_the_current_revision_at_once(database: &Database, store: Service) {
    let replica = Replica::start(database).await;
    publish_two(&store).await;
    for number in [2, 1, 0, 2, 1] {
        store.roll_back("east", Some(number)).await.unwrap();
        assert_eq!(revision(fetch(&replica, "")), number);
    }
}

async fn ranks_that_race_with_rollbacks_get_one_revision(database: &Database, store: Service) {
    publish_two(&store).await;
    let replicas = [Replica::start(database).await, Replica::start(database).await];
    for job in 0..20 {
        let mut ranks = JoinSet::new();
        for rank in 0..12 {
            let api = replicas[rank % 2].api.clone();
            ranks.spawn_blocking(move || revision(api.get(&format!("/v1/clusters/east/config?job={job}"))));
        }
        store.roll_back("east", Some(1 + job % 2)).await.unwrap();
        assert_eq!(BTreeSet::from_iter(ranks.join_all().await).len(), 1);
    }
}

async fn without_the_database_only_what_is_known_is_answered(database: &Database, store: Service) {
    let (replica, other) = (Replica::start(database).await, Replica::start(database).await);
    publish(&store, &small_sweep(1), "a", Tree).await;
    assert_eq!([pin(&replica, "here"), pin(&other, "elsewhere")], [1, 1]);
    publish(&store, &small_sweep(1), "a", Ring).await;
    assert_eq!(revision(fetch(&replica, "")), 2);

    replica.store.close().await;
    publish(&store, &small_sweep(1), "a", Tree).await;
    assert_eq!(["job=here", "revision=1", ""].map(|query| revision(fetch(&replica, query))), [1, 1, 2]);
    assert_eq!(fetch(&replica, "job=here&backend=Cpu&nodes=1&ranks=2&format=yaml").status, 200);
    for query in ["job=elsewhere", "job=new", "job=new&revision=1", "revision=3"] {
        let answer = fetch(&replica, query);
        assert_eq!((answer.status, answer.header("retry-after")), (503, "2"), "{query}");
    }
    replica.get("/v1/clusters/west/config").problem(503);
}

async fn a_pin_lasts_as_long_as_it_was_ever_promised(_: &Database, store: Service) {
    let traits = JobTraits::default();
    let at = |now, until| PinRequest { cluster: "east", job: "long", now, until };
    let pin = async |now, until, offered| store.store().pin(at(now, until), offered, &traits).await.unwrap();
    assert_eq!(pin(0, 100, 0).await.revision, 0);
    assert_eq!(pin(50, 60, 1).await.expires_at, 100, "a replica that keeps pins less long shortens none");
    assert_eq!(store.store().renew_pin(at(100, 200)).await.unwrap().unwrap().expires_at, 200);
    assert_eq!(pin(200, 300, 1).await.revision, 0);
    assert!(store.store().renew_pin(at(301, 400)).await.unwrap().is_none());
    assert_eq!(pin(301, 400, 1).await.revision, 1);
}

async fn a_fetch_renews_a_pin_that_another_replica_made(database: &Database, store: Service) {
    let at = |now, until| PinRequest { cluster: "east", job: "old", now, until };
    store.store().pin(at(0, now() + 600), 0, &JobTraits::default()).await.unwrap();
    publish(&store, &small_sweep(1), "a", Tree).await;
    let start = now();
    assert_eq!(pin(&Replica::start(database).await, "old"), 0);
    let expires_at = store.store().renew_pin(at(0, 0)).await.unwrap().unwrap().expires_at;
    assert_eq!((expires_at - start) / DAY, 28);
}

async fn at_the_limit_only_new_jobs_are_refused(database: &Database, _: Service) {
    let settings =
        || Settings { retention: Retention { max_pins: 2, ..Retention::default() }, ..Settings::default() };
    assert_eq!(pin(&Replica::start(database).await, "a"), 0);
    let replica = Replica::with(database, settings()).await;
    // It counts the other replica's pin in the background.
    let mut jobs = 0..;
    let refusal = block_in_place(|| {
        eventually("a job is refused", || {
            let path = format!("/v1/clusters/made-up-{}/config?job=b", jobs.next()?);
            Some(replica.api.get(&path)).filter(|answer| answer.status != 200)
        })
    });
    assert_says(refusal.problem(429), &["2 pins", "--max-pins"]);
    assert!(jobs.start <= 3 && refusal.header("retry-after") == "60");
    assert_eq!((pin(&replica, "a"), fetch(&replica, "").status), (0, 200));
}

async fn job_names_stay_text(database: &Database, store: Service) {
    let (odd, first) = (["'); DELETE FROM pins; --", "%", "训练", "Job"], Replica::start(database).await);
    assert_eq!(odd.map(|job| pin(&first, job)), [0; 4]);
    publish(&store, &small_sweep(1), "a", Tree).await;
    let second = Replica::start(database).await;
    assert_eq!((odd.map(|job| pin(&second, job)), pin(&second, "job")), ([0; 4], 1));
    for job in ["", "a%00", &"x".repeat(254)] {
        assert_says(fetch(&second, &format!("job={job}")).problem(400), &["job: must be"]);
    }
}
