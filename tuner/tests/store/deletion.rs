//! Deleting sweeps and clusters, as jobs see it through replicas that share only the database.

use ringtune_api::{Import, SweepStatus};
use ringtune_core::Algorithm::{OneShot, Ring, Tree};
use ringtune_testkit::{Api, SimulatedJob, assert_says, eventually};
use ringtune_tuner::{Database, DeleteOptions, JobRun, NewPin, Service};
use serde_json::json;
use tokio::task::block_in_place;

use crate::common::{Agent, publish, small_sweep};
use crate::imports::{forcing, run};
use crate::jobs::start;
use crate::serving::Replica;
use crate::undo::{choices, import_two_shapes, sized, three_sweeps};

crate::on_both_databases!(
    a_deleted_sweep_s_rules_go_and_come_back_by_no_later_step,
    no_replica_serves_a_deleted_cluster_and_its_numbers_are_not_used_again,
    only_a_job_that_has_ended_lets_its_revision_go,
    an_import_s_revision_stays_while_another_of_its_sweeps_does,
    no_undo_brings_back_a_deleted_sweep_of_a_shared_revision,
    approving_a_shared_revision_leaves_its_deleted_sweep_out,
    jobs_of_other_revisions_are_served_in_an_outage_after_a_deletion,
);

pub const DELETE: DeleteOptions = DeleteOptions { dry_run: false, force: false };
pub const FORCE: DeleteOptions = DeleteOptions { dry_run: false, force: true };

async fn a_deleted_sweep_s_rules_go_and_come_back_by_no_later_step(database: &Database, service: Service) {
    let [first, second, third] = three_sweeps(&service).await;
    let mut needs_approval = sized(1, 4);
    (needs_approval.spec.require_approval, needs_approval.spec.ranks_per_node) = (true, 4);
    let held = publish(&service, &needs_approval, "a", Tree).await;

    let planned = service.delete_sweep(&second.id, DeleteOptions { dry_run: true, ..DELETE }).await.unwrap();
    assert_eq!(choices(&service).await, [OneShot, Ring, Ring, Tree].map(Some));
    let done = service.delete_sweep(&second.id, DELETE).await.unwrap();
    assert_eq!((planned.is_done, &planned.counts, &planned.switch), (false, &done.counts, &done.switch));
    assert_eq!(
        (done.revisions, done.counts.trials, done.switch.unwrap().to),
        (vec![2], second.trials.into(), 5)
    );
    assert_eq!(choices(&service).await, [OneShot, Tree, Tree, Tree].map(Some));
    assert_says(service.sweep(&second.id).await.unwrap_err(), &["there is no sweep"]);
    assert_says(service.roll_back("east", Some(2)).await.unwrap_err(), &["it has been deleted"]);
    let pin = NewPin { revision: 2, ..NewPin::default() };
    let late = JobRun::new("east", "late", None).unwrap();
    assert!(service.store().pin(&late, 0, 1, &pin).await.is_err(), "a fetch that had read it before");

    let replica = Replica::start(database).await;
    let pages = [3, 4, 5].map(|number| format!("/clusters/east?revision={number}"));
    for path in pages.into_iter().chain(["/".into(), "/metrics".into(), format!("/sweeps/{}", third.id)]) {
        assert_eq!(replica.get(&path).status, 200, "{path}");
    }
    service.approve("east", held.revision.unwrap()).await.unwrap();
    assert_eq!(choices(&service).await, [OneShot, Tree, Tree, Tree].map(Some));
    service.undo(&first.id, false).await.unwrap();
    assert_eq!(choices(&service).await, [Some(OneShot), None, None, None]);
    service.undo(&third.id, false).await.unwrap();
    assert_eq!(choices(&service).await, [None; 4]);
}

async fn no_replica_serves_a_deleted_cluster_and_its_numbers_are_not_used_again(
    database: &Database,
    service: Service,
) {
    let mut west = small_sweep(1);
    west.spec.cluster = "west".into();
    let other = publish(&service, &west, "a", Tree).await;
    publish(&service, &small_sweep(1), "a", Tree).await;
    let replica = Replica::start(database).await;
    let fetch = |query: &str| replica.get(&format!("/v1/clusters/east/config?{query}"));
    let tag = fetch("revision=1").header("etag").to_owned();
    assert_eq!(
        [fetch("job=train").status, replica.get("/v1/clusters/west/config?job=train").status],
        [200, 200]
    );

    let running = service.create_sweep(&small_sweep(1)).await.unwrap().id;
    Agent::join(&service, &running, 0, "a").await;
    assert_says(service.delete_sweep(&running, FORCE).await.unwrap_err(), &["is running"]);
    assert_says(service.delete_cluster("east", FORCE).await.unwrap_err(), &[&running, "is running"]);
    service.suspend(&running, None).await.unwrap();
    assert_says(service.delete_cluster("east", DELETE).await.unwrap_err(), &["1 job (train)", "--force"]);
    let done = service.delete_cluster("east", FORCE).await.unwrap();
    assert_eq!(
        (done.counts.sweeps, done.counts.pins, done.revisions, done.unpinned.count),
        (2, 1, vec![1], 1)
    );

    assert_says(fetch("revision=1").problem(404), &["it has been deleted"]);
    assert_says(fetch("job=train").problem(404), &["there is no cluster east"]);
    assert_eq!((fetch("").json(), replica.get("/clusters/east").status), (json!([]), 404));
    assert!(!replica.get("/metrics").text.contains("\"east\""));
    assert_says(
        service.delete_cluster("east", DELETE).await.unwrap_err(),
        &["no cluster east; choose from west"],
    );
    assert_eq!(service.trials(&other.id).await.unwrap().len(), other.trials as usize);

    assert_eq!(publish(&service, &small_sweep(1), "a", Tree).await.revision, Some(2));
    let again = fetch("job=train");
    assert!(again.header("ringtune-revision") == "2" && again.header("etag") != tag);
    fetch("revision=1").problem(404);
    // Another cluster's jobs are still served from memory.
    replica.service.close().await;
    assert_eq!(replica.get("/v1/clusters/west/config?job=train").status, 200);
}

fn until_listed(api: &Api, job: &mut SimulatedJob, expected: serde_json::Value) {
    block_in_place(|| {
        eventually("the job's report is stored", || {
            job.send(&[api]);
            let pinned = api.get("/v1/clusters/east/pinned-jobs").json();
            let jobs = pinned["jobs"].as_array().unwrap().iter();
            (json!(Vec::from_iter(jobs.map(|one| [&one["job"], &one["revision"], &one["state"]])))
                == expected)
                .then_some(())
        })
    })
}

async fn only_a_job_that_has_ended_lets_its_revision_go(database: &Database, service: Service) {
    let first = publish(&service, &small_sweep(1), "a", Tree).await;
    let second = publish(&service, &small_sweep(1), "a", Ring).await;
    let (replica, api) = start(database).await;
    let delete = |path: &str| block_in_place(|| api.send("DELETE", &format!("/v1/{path}"), ""));
    // A labelled job has no pin at the tuner. Its ranks name their revision.
    let mut job = SimulatedJob { revision: Some(2), ..SimulatedJob::new("east", "train", 1, 2) };
    until_listed(&api, &mut job, json!([["train", 2, "Running"]]));
    block_in_place(|| api.get("/v1/clusters/east/config?job=train").json());
    until_listed(&api, &mut job, json!([["train", 2, "Running"]]));
    for path in [format!("sweeps/{}?force=true", second.id), "clusters/east?force=true".into()] {
        assert_says(delete(&path).problem(409), &["train", "still running"]);
        block_in_place(|| {
            replica.api.with_token("reader").send("DELETE", &format!("/v1/{path}"), "").problem(401)
        });
    }
    assert_eq!(service.plan_rollback("east", None, false).await.unwrap().pinned.describe(), "1 job (train)");

    job.ending = Some("Succeeded");
    until_listed(&api, &mut job, json!([]));
    delete(&format!("sweeps/{}?dry_run=true", second.id)).problem(400);
    assert_eq!(delete(&format!("sweeps/{}?dryRun", second.id)).json()["isDone"], false);
    let done = delete(&format!("sweeps/{}", second.id)).json();
    assert_eq!((&done["counts"]["pins"], &done["switch"]["to"]), (&json!(1), &json!(1)), "{done}");
    block_in_place(|| {
        assert_eq!(api.get("/v1/clusters/east/config?job=train").header("ringtune-revision"), "1");
        assert_eq!(api.get("/v1/clusters/east/jobs/train").status, 200);
        assert_says(api.get("/metrics").text, &["collective=\"AllReduce\""]);
    });
    assert_eq!(service.revision_detail("east", 1).await.unwrap().figures[0].sweep, Some(first.id));
}

async fn an_import_s_revision_stays_while_another_of_its_sweeps_does(_: &Database, service: Service) {
    let (import, sweeps) = import_two_shapes(&service).await;
    let done = service.delete_sweep(&sweeps[1].id, DELETE).await.unwrap();
    assert_eq!((done.revisions, done.counts.imported_runs), (vec![], 2));
    let shapes = async || {
        Vec::from_iter(service.revision("east", None).await.unwrap().profiles.iter().map(|one| one.ranks))
    };
    assert_eq!(shapes().await, [sweeps[0].spec.shape().ranks]);
    assert_eq!(service.import("east", &import).await.unwrap().iter().map(|one| one.added).sum::<u32>(), 2);
    assert_eq!(shapes().await.len(), 2);
}

async fn ranks_with_rules(service: &Service) -> Vec<u32> {
    let profiles = service.revision("east", None).await.unwrap().profiles;
    profiles.iter().filter(|one| !one.rules.is_empty()).map(|one| one.ranks).collect()
}

async fn no_undo_brings_back_a_deleted_sweep_of_a_shared_revision(_: &Database, service: Service) {
    let (_, sweeps) = import_two_shapes(&service).await;
    let mut recordings = vec![run("default", &[10.0]), forcing(Ring, run("ring", &[2.0]))];
    recordings.iter_mut().for_each(|one| one.testbed.ranks = sweeps[1].spec.shape().ranks);
    let import = Import { name: Some("later".into()), publish_unconfirmed: true, recordings };
    let later = service.import("east", &import).await.unwrap().remove(0).sweep;
    assert_eq!(later.revision, Some(2));
    service.delete_sweep(&sweeps[1].id, DELETE).await.unwrap();
    service.undo(&later.id, false).await.unwrap();
    assert_eq!(ranks_with_rules(&service).await, [sweeps[0].spec.shape().ranks]);
}

/// Two sweeps, whose one revision is held because the default has become slower.
async fn import_held_pair(service: &Service, name: &str) -> Vec<SweepStatus> {
    let mut recordings = Vec::new();
    for ranks in [8, 4] {
        let mut pair =
            [run(format!("default {ranks}"), &[50.0]), forcing(Ring, run(format!("ring {ranks}"), &[20.0]))];
        pair.iter_mut().for_each(|one| one.testbed.ranks = ranks);
        recordings.extend(pair);
    }
    let import = Import { name: Some(name.into()), publish_unconfirmed: true, recordings };
    let sweeps =
        Vec::from_iter(service.import("east", &import).await.unwrap().into_iter().map(|one| one.sweep));
    assert!(sweeps.iter().all(|one| !one.holds.is_empty() && one.revision == sweeps[0].revision));
    sweeps
}

async fn approving_a_shared_revision_leaves_its_deleted_sweep_out(_: &Database, service: Service) {
    import_two_shapes(&service).await;
    for sweep in import_held_pair(&service, "rejected").await.iter().rev() {
        service.delete_sweep(&sweep.id, DELETE).await.unwrap();
    }
    assert_says(service.approve("east", 2).await.unwrap_err(), &["it has been deleted"]);

    let held = import_held_pair(&service, "slow").await;
    service.delete_sweep(&held[1].id, DELETE).await.unwrap();
    service.approve("east", 3).await.unwrap();
    let profiles = service.revision("east", None).await.unwrap().profiles;
    let algorithms = [0, 1].map(|place| {
        profiles.iter().find(|one| one.shape() == held[place].spec.shape()).unwrap().rules[0].algorithm
    });
    assert_eq!(algorithms, [Ring, Tree]);
    assert_eq!(publish(&service, &small_sweep(1), "a", Tree).await.revision, Some(5));
}

async fn jobs_of_other_revisions_are_served_in_an_outage_after_a_deletion(
    database: &Database,
    service: Service,
) {
    publish(&service, &small_sweep(1), "a", Tree).await;
    let replica = Replica::start(database).await;
    let fetch = |query: &str| replica.get(&format!("/v1/clusters/east/config?{query}"));
    assert_eq!(fetch("job=train").status, 200);
    let second = publish(&service, &small_sweep(1), "a", Ring).await;
    assert_eq!(fetch("job=gone").status, 200);
    service.delete_sweep(&second.id, FORCE).await.unwrap();
    fetch("revision=2").problem(404);

    replica.service.close().await;
    assert_eq!(fetch("job=train").header("ringtune-revision"), "1");
    assert_eq!(["revision=1", "revision=2", "job=gone"].map(|query| fetch(query).status), [200, 503, 503]);
}
