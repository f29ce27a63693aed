//! What expires, and what is kept as evidence.

use std::time::{Duration, SystemTime};

use ringtune_api::{Sweep, SweepStatus};
use ringtune_core::Algorithm::{OneShot, Ring, Tree};
use ringtune_core::Size;
use ringtune_testkit::assert_says;
use ringtune_tuner::{Database, Expired, JobRun, NewPin, Retention, Service};

use crate::common::{Agent, favouring, publish, small_sweep};
use crate::serving::Replica;

crate::on_both_databases!(
    old_samples_go_but_for_those_that_live_revisions_rest_on,
    an_expired_sweep_keeps_its_results_and_says_what_it_lacks,
    unapproved_and_unfinished_sweeps_are_kept,
);

fn after(days: u64) -> SystemTime {
    SystemTime::now() + Duration::from_secs(days * 86_400)
}

fn reaching(max: u64) -> Sweep {
    let mut sweep = small_sweep(1);
    sweep.spec.sizes.max = Size(max);
    sweep
}

async fn publish_many(service: &Service, count: usize) -> Vec<SweepStatus> {
    let mut sweeps = Vec::new();
    for winner in [Tree, Ring].into_iter().cycle().take(count) {
        sweeps.push(publish(service, &small_sweep(1), "a", winner).await);
    }
    sweeps
}

/// The revisions whose own sweeps still have samples.
async fn with_samples(service: &Service) -> Vec<u64> {
    let mut revisions = Vec::new();
    for sweep in service.sweeps(None, None, 99).await.unwrap().iter().rev() {
        if service.trials(&sweep.id).await.is_ok_and(|trials| trials.len() == sweep.trials as usize) {
            revisions.extend(sweep.revision);
        }
    }
    revisions
}

async fn old_samples_go_but_for_those_that_live_revisions_rest_on(database: &Database, service: Service) {
    let wide = publish(&service, &reaching(64 << 10), "a", OneShot).await;
    publish(&service, &small_sweep(1), "other hardware", Tree).await;
    publish_many(&service, 9).await;
    let until = after(100).duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs() as i64;
    let pin = NewPin { revision: 5, ..NewPin::default() };
    service.store().pin(&JobRun::new("east", "long", None).unwrap(), 0, until, &pin).await.unwrap();

    let expire = async |retention, days| service.expire(retention, after(days)).await.unwrap();
    assert_eq!(expire(Retention::default(), 89).await, Expired::default());
    assert_eq!(expire(Retention { sample_days: 0, ..Retention::default() }, 99).await, Expired::default());
    assert_eq!(expire(Retention::default(), 91).await, Expired { pins: 0, sweeps: 4 });
    // 1 still has the large sizes, 2 its hardware and 5 a pin. Each live revision also keeps the sweep before it.
    assert_eq!(with_samples(&service).await, [1, 2, 4, 5, 9, 10, 11]);
    assert_eq!(expire(Retention::default(), 101).await, Expired { pins: 1, sweeps: 2 });
    assert_eq!(with_samples(&service).await, [1, 2, 9, 10, 11]);

    let replica = Replica::start(database).await;
    let explanation = replica.get("/v1/clusters/east/explain?collective=AllReduce&bytes=64Ki").json();
    assert_eq!(explanation["grounds"]["sweep"], wide.id);
    assert_says(&explanation["grounds"]["trials"][0], &["samplesUs"]);
}

async fn an_expired_sweep_keeps_its_results_and_says_what_it_lacks(database: &Database, service: Service) {
    let first = publish_many(&service, 4).await.remove(0);
    let profiles = service.revision("east", Some(1)).await.unwrap();
    assert_eq!(service.expire(Retention::default(), after(91)).await.unwrap().sweeps, 1);
    assert_eq!(service.sweep(&first.id).await.unwrap(), first);
    assert_eq!(service.revision("east", Some(1)).await.unwrap(), profiles);

    let (replica, id) = (Replica::start(database).await, &first.id);
    for path in [format!("/v1/sweeps/{id}/trials"), format!("/v1/clusters/east/compare?before={id}")] {
        assert_says(replica.get(&path).problem(410), &["have expired"]);
    }
    assert_says(
        replica.get(&format!("/sweeps/{id}")).text,
        &["Its samples have expired", "Best speedup", "Result at each size", "Published choice at 4 KiB"],
    );
    let evidence =
        replica.get("/clusters/east/evidence?collective=AllReduce&bytes=1Ki&revision=1&rule=true").text;
    assert_says(evidence, &["This is that comparison", "2.00×", "Its samples have expired"]);
    let explanation =
        replica.get("/v1/clusters/east/explain?collective=AllReduce&bytes=1Ki&revision=1").json();
    assert_eq!(explanation["grounds"]["result"]["speedup"], 2.0);
    service.roll_back("east", Some(1)).await.unwrap();
    assert_eq!(publish(&service, &small_sweep(1), "a", Ring).await.revision, Some(5));
}

async fn unapproved_and_unfinished_sweeps_are_kept(_: &Database, service: Service) {
    let mut unapproved = small_sweep(1);
    unapproved.spec.require_approval = true;
    publish(&service, &unapproved, "a", OneShot).await;
    let id = service.create_sweep(&small_sweep(1)).await.unwrap().id;
    let agent = Agent::join(&service, &id, 0, "a").await;
    publish_many(&service, 4).await;
    service.expire(Retention::default(), after(91)).await.unwrap();
    assert_eq!(with_samples(&service).await, [1, 3, 4, 5]);
    assert_eq!(agent.finish(|trial| favouring(Tree, trial)).await.revision, Some(6));
}
