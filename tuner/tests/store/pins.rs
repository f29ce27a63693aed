//! Pins, as jobs see them through replicas that share only the database.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use ringtune_core::Algorithm::{Ring, Tree};
use ringtune_testkit::{Answer, assert_says, eventually};
use ringtune_tuner::{Database, JobRun, NewPin, Retention, ServerSettings, Service, Token};
use serde_json::json;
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
    a_pin_that_no_later_job_can_inherit_outlasts_its_expiry,
    at_the_limit_only_those_who_made_the_pins_are_refused,
    only_a_cluster_that_exists_takes_pins,
    naming_a_revision_needs_a_token_and_can_name_its_digest,
    processes_that_race_get_one_choice,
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

async fn publish_two(service: &Service) {
    for winner in [Tree, Ring] {
        publish(service, &small_sweep(1), "a", winner).await;
    }
}

fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64
}

async fn a_job_keeps_its_revision_through_publishing_rollback_and_restart(
    database: &Database,
    service: Service,
) {
    let first = Replica::start(database).await;
    assert_eq!(pin(&first, "before"), 0);
    publish_two(&service).await;
    assert_eq!(pin(&first, "during"), 2);
    service.roll_back("east", None).await.unwrap();

    for replica in [first, Replica::start(database).await] {
        assert_eq!(["before", "during", "after"].map(|job| pin(&replica, job)), [0, 2, 1]);
        assert_says(fetch(&replica, "job=during&revision=1").problem(409), &["pinned to revision 2, not 1"]);
        assert_eq!(revision(fetch(&replica, "job=during&run=next")), 1);
        replica.stop().await;
    }
}

async fn every_replica_sees_a_change_of_the_current_revision_at_once(database: &Database, service: Service) {
    let replica = Replica::start(database).await;
    publish_two(&service).await;
    for number in [2, 1, 0, 2, 1] {
        service.roll_back("east", Some(number)).await.unwrap();
        assert_eq!(revision(fetch(&replica, "")), number);
    }
}

async fn ranks_that_race_with_rollbacks_get_one_revision(database: &Database, service: Service) {
    publish_two(&service).await;
    let replicas = [Replica::start(database).await, Replica::start(database).await];
    for job in 0..20 {
        let mut ranks = JoinSet::new();
        for rank in 0..12 {
            let api = replicas[rank % 2].api.clone();
            ranks.spawn_blocking(move || revision(api.get(&format!("/v1/clusters/east/config?job={job}"))));
        }
        service.roll_back("east", Some(1 + job % 2)).await.unwrap();
        assert_eq!(BTreeSet::from_iter(ranks.join_all().await).len(), 1);
    }
}

async fn without_the_database_only_what_is_known_is_answered(database: &Database, service: Service) {
    let (replica, other) = (Replica::start(database).await, Replica::start(database).await);
    publish(&service, &small_sweep(1), "a", Tree).await;
    assert_eq!([pin(&replica, "here"), pin(&other, "elsewhere")], [1, 1]);
    publish(&service, &small_sweep(1), "a", Ring).await;
    assert_eq!(revision(fetch(&replica, "")), 2);

    replica.service.close().await;
    publish(&service, &small_sweep(1), "a", Tree).await;
    assert_eq!(["job=here", "revision=1", ""].map(|query| revision(fetch(&replica, query))), [1, 1, 2]);
    assert_eq!(fetch(&replica, "job=here&backend=Cpu&nodes=1&ranks=2&format=yaml").status, 200);
    for query in ["job=elsewhere", "job=new", "job=new&revision=1", "revision=3"] {
        let answer = fetch(&replica, query);
        assert_eq!((answer.status, answer.header("retry-after")), (503, "2"), "{query}");
    }
    replica.get("/v1/clusters/west/config").problem(503);
}

fn id(job: &str, run: Option<&str>) -> JobRun {
    JobRun::new("east", job, run).unwrap()
}

fn at(revision: u64) -> NewPin {
    NewPin { revision, ..NewPin::default() }
}

async fn a_pin_lasts_as_long_as_it_was_ever_promised(_: &Database, service: Service) {
    let (store, job) = (service.store(), id("long", None));
    let pin = async |now, until, offered| store.pin(&job, now, until, &at(offered)).await.unwrap();
    assert_eq!(pin(0, 100, 0).await.revision, 0);
    assert_eq!(pin(50, 60, 1).await.expires_at, 100, "a replica that keeps pins less long shortens none");
    assert_eq!(store.renew_pin(&job, 100, 200).await.unwrap().unwrap().expires_at, 200);
    assert_eq!(pin(200, 300, 1).await.revision, 0);
    assert!(store.renew_pin(&job, 301, 400).await.unwrap().is_none());
    assert_eq!(pin(301, 400, 1).await.revision, 1);
}

async fn a_fetch_renews_a_pin_that_another_replica_made(database: &Database, service: Service) {
    let (store, job) = (service.store(), id("old", None));
    store.pin(&job, 0, now() + 600, &at(0)).await.unwrap();
    publish(&service, &small_sweep(1), "a", Tree).await;
    let start = now();
    assert_eq!(pin(&Replica::start(database).await, "old"), 0);
    assert_eq!((store.renew_pin(&job, 0, 0).await.unwrap().unwrap().expires_at - start) / DAY, 28);
}

async fn a_pin_that_no_later_job_can_inherit_outlasts_its_expiry(database: &Database, service: Service) {
    const UID: &str = "team/0b7c2f6e-51d3-4c0a-9e57-3a1f8d2b6c44";
    let jobs = [id("oldest", Some("1")), id(UID, None), id("train", Some("slurm-7.0")), id("train", None)];
    for (job, until) in jobs.iter().zip(1..) {
        service.store().pin(job, 0, until, &at(0)).await.unwrap();
    }
    publish(&service, &small_sweep(1), "a", Tree).await;
    let retention = Retention { max_pins: 2, ..Retention::default() };
    let later = SystemTime::UNIX_EPOCH + Duration::from_secs(400 * DAY as u64);
    assert_eq!(service.expire(retention, later).await.unwrap().pins, 2);
    let replica = Replica::start(database).await;
    let queries = ["job=oldest&run=1", &format!("job={UID}"), "job=train&run=slurm-7.0", "job=train"];
    assert_eq!(queries.map(|query| revision(fetch(&replica, query))), [1, 0, 0, 1]);
}

async fn at_the_limit_only_those_who_made_the_pins_are_refused(database: &Database, service: Service) {
    publish(&service, &small_sweep(1), "a", Tree).await;
    for job in ["x", "y"] {
        let elsewhere = NewPin { address: "192.0.2.1".into(), ..at(1) };
        service.store().pin(&id(job, None), 0, now() + DAY, &elsewhere).await.unwrap();
    }
    let retention = Retention { max_pins: 2, ..Retention::default() };
    let replica = Replica::with(database, ServerSettings { retention, ..ServerSettings::default() }).await;
    assert_eq!(pin(&replica, "a"), 1);
    // It counts the other pins in the background.
    let mut jobs = 0..;
    let refusal = block_in_place(|| {
        eventually("a job is refused", || {
            let path = format!("/v1/clusters/east/config?job={}", jobs.next()?);
            Some(replica.api.get(&path)).filter(|answer| answer.status != 200)
        })
    });
    assert_says(refusal.problem(429), &["2 pins", "--max-pins"]);
    assert!(jobs.start <= 3 && refusal.header("retry-after") == "60");
    assert_eq!((pin(&replica, "a"), fetch(&replica, "").status), (1, 200));
}

async fn only_a_cluster_that_exists_takes_pins(database: &Database, service: Service) {
    let replica = Replica::start(database).await;
    let pin_on = |cluster: &str, job: u32| replica.get(&format!("/v1/clusters/{cluster}/config?job={job}"));
    // A tuner with no cluster at all lets a few jobs start.
    assert!((0..100).all(|job| pin_on("west", job).status == 200));
    assert_says(pin_on("west", 100).problem(404), &["there is no cluster west; there is none yet"]);

    service.create_sweep(&small_sweep(1)).await.unwrap();
    assert_says(pin_on("eats", 0).problem(404), &["there is no cluster eats; choose from east"]);
    assert_eq!(pin(&replica, "early"), 0);
    publish(&service, &small_sweep(1), "a", Tree).await;
    assert_eq!([pin(&replica, "early"), pin(&replica, "late"), revision(pin_on("west", 0))], [0, 1, 0]);
}

async fn naming_a_revision_needs_a_token_and_can_name_its_digest(database: &Database, service: Service) {
    publish_two(&service).await;
    let token = Some(Token::new("TOKEN", "secret").unwrap());
    let mut replica = Replica::with(database, ServerSettings { token, ..ServerSettings::default() }).await;
    assert_says(fetch(&replica, "job=chosen&revision=1").problem(401), &["RINGTUNE_TOKEN"]);
    let [first, second] =
        ["revision=1", "revision=2"].map(|query| fetch(&replica, query).header("ringtune-digest").to_owned());
    assert_says(fetch(&replica, &format!("revision=1&digest={second}")).problem(409), &[&first, &second]);

    replica.api = replica.api.with_token("secret");
    fetch(&replica, "job=mistaken&revision=9").problem(404);
    fetch(&replica, &format!("job=mistaken&revision=1&digest={second}")).problem(409);
    assert_eq!(revision(fetch(&replica, &format!("job=chosen&revision=1&digest={first}"))), 1);
    assert_eq!([pin(&replica, "chosen"), pin(&replica, "mistaken")], [1, 2]);
}

async fn processes_that_race_get_one_choice(database: &Database, service: Service) {
    publish(&service, &small_sweep(1), "a", Tree).await;
    let replicas = [Replica::start(database).await, Replica::start(database).await];
    let fetched = fetch(&replicas[0], "job=j");
    let proposal = |secret: &str, last_round: u32, digest: String| {
        json!({"job": "j", "secret": secret, "revisionDigest": fetched.header("ringtune-digest"), "role": "Exec",
               "lastRound": last_round, "choice": {"digest": digest, "description": "'); --"}})
    };
    for round in 0..5 {
        let mut ranks = JoinSet::new();
        for rank in 0..12 {
            let api = replicas[rank % 2].api.clone();
            let body = proposal(fetched.header("ringtune-pin"), round, format!("{round}/{rank}"));
            ranks.spawn_blocking(move || api.post("/v1/clusters/east/choices", body).json());
        }
        let answers = ranks.join_all().await;
        assert!(answers.iter().all(|answer| *answer == answers[0]), "{answers:?}");
        assert_eq!(answers[0][0]["round"], round + 1);
        assert_says(&answers[0][0]["choice"]["digest"], &[&format!("{round}/")]);
    }
    let behind = proposal(fetched.header("ringtune-pin"), 1, "x".into());
    let later = block_in_place(|| replicas[1].api.post("/v1/clusters/east/choices", behind)).json();
    assert_eq!(Vec::from_iter(later.as_array().unwrap().iter().map(|one| &one["round"])), [2, 3, 4, 5]);
    block_in_place(|| replicas[0].api.post("/v1/clusters/east/choices", proposal("guess", 9, "x".into())))
        .problem(404);
    // Its choices go with the pin.
    let later = SystemTime::now() + Duration::from_secs(30 * DAY as u64);
    assert_eq!(service.expire(Retention::default(), later).await.unwrap().pins, 1);
}

async fn job_names_stay_text(database: &Database, service: Service) {
    let (odd, first) = (["'); DELETE FROM pins; --", "%", "训练", "Job"], Replica::start(database).await);
    assert_eq!(odd.map(|job| pin(&first, job)), [0; 4]);
    publish(&service, &small_sweep(1), "a", Tree).await;
    let second = Replica::start(database).await;
    assert_eq!((odd.map(|job| pin(&second, job)), pin(&second, "job")), ([0; 4], 1));
    for job in ["", "a%00", &"x".repeat(254)] {
        assert_says(fetch(&second, &format!("job={job}")).problem(400), &["job: must be"]);
    }
}
