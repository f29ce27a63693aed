//! Watched jobs, over HTTP and with several replicas.

use std::time::{Duration, SystemTime};

use ringtune_api::{JobState, MAX_DUMP_BYTES, job_token};
use ringtune_client::{Client, Error::Refused};
use ringtune_testkit::{Api, JobFault, SimulatedJob, assert_says, eventually};
use ringtune_tuner::{Database, Error, Retention, ServerSettings, Service, Token};
use serde_json::{Value, json};
use tokio::task::block_in_place;

use crate::serving::Replica;

crate::on_both_databases!(
    nodes_that_reach_different_replicas_are_judged_together_and_outlive_them,
    a_job_s_token_is_good_for_that_job_alone,
    dumps_are_kept_whole_within_limits_and_expire_with_their_job,
);

pub const TOKEN: &str = "test-token";

/// A replica, and a client that has its token.
pub async fn start(database: &Database) -> (Replica, Api) {
    let token = |text| Some(Token::new("TOKEN", text).unwrap());
    let settings =
        ServerSettings { token: token(TOKEN), read_token: token("reader"), ..ServerSettings::default() };
    let replica = Replica::with(database, settings).await;
    let api = replica.api.with_token(TOKEN);
    (replica, api)
}

/// Has `job` report until all of its nodes are told that it is in `state`, with just these ranks at fault.
fn until_told(job: &mut SimulatedJob, tuners: &[&Api], state: &str, culprits: &[u32]) {
    let is_told = |answer: Value| {
        let named =
            answer["findings"].as_array().unwrap().iter().flat_map(|one| one["culprits"].as_array().unwrap());
        answer["state"] == state
            && Value::from_iter(named.map(|culprit| culprit["rank"].clone())) == json!(culprits)
    };
    // A collector's first two reports get an empty answer.
    job.number = job.number.max(2);
    eventually(&format!("all nodes are told {state}"), || {
        job.send(tuners).iter().all(|answer| answer.status == 200 && is_told(answer.json())).then_some(())
    });
}

async fn nodes_that_reach_different_replicas_are_judged_together_and_outlive_them(
    database: &Database,
    service: Service,
) {
    let ((first, one), (second, other)) = (start(database).await, start(database).await);
    let mut job = SimulatedJob::new("east", "train", 4, 2);
    block_in_place(|| {
        // The first replica takes the job, and the frozen rank's node then reaches only the second.
        until_told(&mut job, &[&one], "Running", &[]);
        job.fault = Some(JobFault::Frozen(3));
        until_told(&mut job, &[&one, &other], "Stalled", &[3]);
        for api in [&one, &other] {
            let listed = api.get("/v1/clusters/east/jobs").json();
            assert_eq!(
                (&listed[0]["ranks"], &listed[0]["findings"][0]["culprits"][0]["host"]),
                (&json!(8), &json!("node-1"))
            );
            assert_eq!(api.get("/v1/findings").json()[0]["id"], "train");
            let metrics = api.get("/metrics").text;
            assert_says(
                &metrics,
                &[
                    r#"ringtune_jobs{cluster="east",state="Stalled"} 1"#,
                    r#"ringtune_job_ranks{cluster="east",state="Stalled"} 8"#,
                    r#"ringtune_jobs_with_finding{cluster="east",code="collective-timeout"} 1"#,
                ],
            );
            assert!(!metrics.contains("train") && !metrics.contains("node-1"));
        }
    });
    first.stop().await;
    block_in_place(|| {
        assert!(
            job.send(&[&other])
                .iter()
                .all(|answer| answer.status == 503 || answer.json()["state"] == "Stalled")
        );
        let mut rerun = SimulatedJob::new("east", "train", 1, 2).report(0);
        (rerun["collector"], rerun["number"], rerun["ranks"]) = (json!(1), json!(2), json!([]));
        assert_eq!(other.post(&format!("{}/reports", job.path), rerun).json()["findings"], json!([]));
        job.fault = Some(JobFault::Pausing(0));
        job.ending = Some("Failed");
        eventually("the job has failed", || (job.send(&[&other])[0].text.contains("Failed")).then_some(()));

        let mut slow =
            SimulatedJob { fault: Some(JobFault::Late(2)), ..SimulatedJob::new("east", "slow", 2, 2) };
        until_told(&mut slow, &[&other], "Degraded", &[2]);
    });
    second.stop().await;
    let kept = service.job("east", "train").await.unwrap();
    assert_eq!((kept.summary.state, kept.activity.shown_ranks.len()), (JobState::Failed, 8));
    assert_says(&kept.activity.history[0].finding, &["At fault: rank 3, host node-1"]);
    assert_eq!(kept.activity.shown_ranks[1].calls.last().unwrap().call, "AllReduce 42");
    let slow = service.slow_hosts("east").await.unwrap();
    assert_eq!(Vec::from_iter(slow.iter().map(|one| (&*one.host, &*one.job))), [("node-1", "slow")]);
    let listed = service.jobs(None, 0, 10).await.unwrap();
    assert_eq!(Vec::from_iter(listed.iter().map(|job| &job.id)), ["slow", "train"]);
    assert_eq!(service.jobs(Some("east"), 1, 10).await.unwrap(), listed[1..]);
}

async fn a_job_s_token_is_good_for_that_job_alone(database: &Database, _: Service) {
    let (replica, admin) = start(database).await;
    block_in_place(|| {
        let id = "team/<b>50% & more";
        let (own, job) = (job_token(TOKEN, "east", id), SimulatedJob::new("east", "other", 1, 2));
        let client = Client::new(&admin.url).unwrap().with_token(&own).unwrap();
        eventually("it is judged", || client.report_job("east", id, &job.report(0)).ok());
        assert_eq!(eventually("it is stored", || client.job::<Value>("east", id).ok())["id"], id);
        let refusals = [
            client.report_job("east", "other", &job.report(0)).err(),
            client.report_job("west", id, &job.report(0)).err(),
            client.keep_dump("east", "other", "trace", b"").err(),
            client.job::<Value>("east", "other").err(),
            client.jobs("east").err(),
            client.jobs_with_findings().err(),
            client.approve("east", 1).err(),
        ];
        assert!(refusals.iter().all(|one| matches!(one, Some(Refused { status: 401, .. }))), "{refusals:?}");
        let reports = format!("{}/reports", job.path);
        replica.api.with_token("reader").post(&reports, job.report(0)).problem(401);

        let page = admin.get("/clusters/east/jobs/team%2F%3Cb%3E50%25%20%26%20more");
        assert!(
            page.status == 200
                && page.text.contains("team/&lt;b&gt;50% &amp; more")
                && !page.text.contains("<b>50")
        );
        assert_says(admin.get("/jobs").text, &["clusters/east/jobs/team%2F%3Cb%3E50%25%20%26%20more"]);
        let mut wrong = job.report(0);
        wrong["ranks"][0]["rank"] = json!(20_000);
        assert_eq!(admin.post(&reports, wrong).problem(400)["field"], "ranks[0].rank");
        assert_says(admin.post(&reports, "ranks: 2").problem(400), &["no node's report"]);
        assert_eq!(admin.post(&reports, "{}").problem(400)["field"], "host");
        assert_eq!(
            admin.post(&format!("/v1/clusters/east/jobs/{}/reports", "a".repeat(254)), "{}").problem(400)["field"],
            "job"
        );
        admin.get(&job.path).problem(404);
    });
    replica.stop().await;
}

async fn dumps_are_kept_whole_within_limits_and_expire_with_their_job(database: &Database, service: Service) {
    let (replica, admin) = start(database).await;
    let dump = Vec::from_iter((0..=255).cycle().take(1000));
    block_in_place(|| {
        let client = Client::new(&admin.url).unwrap().with_token(&job_token(TOKEN, "east", "train")).unwrap();
        until_told(&mut SimulatedJob::new("east", "train", 1, 2), &[&admin], "Running", &[]);
        for content in [&b"an earlier one"[..], &dump] {
            client.keep_dump("east", "train", "trace_0", content).unwrap();
        }
        assert_eq!(client.dump("east", "train", "trace_0").unwrap(), dump);
        let status = |name, content: &[u8]| match client.keep_dump("east", "train", name, content) {
            Err(Refused { status, .. }) => status,
            other => panic!("{other:?}"),
        };
        assert_eq!([status("a/b", b""), status("trace_1", &vec![0; MAX_DUMP_BYTES + 1])], [400, 413]);
    });
    replica.stop().await;
    let largest = vec![7; MAX_DUMP_BYTES];
    for rank in 1..16 {
        service.keep_dump("east", "train", &format!("trace_{rank}"), &largest).await.unwrap();
    }
    assert!(matches!(
        service.keep_dump("east", "train", "trace_16", &largest).await,
        Err(Error::Conflict(_))
    ));
    for (days, is_kept) in [(13, true), (15, false)] {
        service
            .expire(Retention::default(), SystemTime::now() + Duration::from_secs(days * 86_400))
            .await
            .unwrap();
        assert_eq!(service.job("east", "train").await.ok().map(|job| job.dumps.len()), is_kept.then_some(16));
        assert_eq!(service.dump("east", "train", "trace_0").await.ok(), is_kept.then(|| dump.clone()));
    }
}
