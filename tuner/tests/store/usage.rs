//! From the time that jobs spend in calls to the sweeps that tune those calls.

use std::time::{Duration, SystemTime};

use ringtune_api::{Sweep, SweepSpec};
use ringtune_core::{Algorithm, Collective, Size};
use ringtune_testkit::{Api, SimulatedJob, assert_says, eventually};
use ringtune_tuner::{Database, Retention, Service};
use serde_json::{Value, json};
use tokio::task::block_in_place;

use crate::common::{publish, small_sweep};
use crate::jobs::start;

crate::on_both_databases!(
    coverage_and_savings_follow_from_what_ran_and_what_was_measured,
    a_sweep_from_jobs_takes_the_shape_with_the_most_untuned_time,
);

/// Sends `job`'s usage once, and waits until the cluster's figures have it.
fn run(api: &Api, mut job: SimulatedJob) {
    let seconds = || api.get("/v1/clusters/east/usage").json()["rankSeconds"].as_f64().unwrap();
    let own =
        f64::from(job.nodes) * job.usage.iter().map(|row| row["seconds"].as_f64().unwrap()).sum::<f64>();
    let expected = seconds() + own;
    (job.number, job.ending) = (1, Some("Succeeded"));
    eventually("its time is counted", || {
        // The same report counts once, however often it is sent.
        (0..job.nodes).for_each(|node| drop(api.post(&format!("{}/reports", job.path), job.report(node))));
        (seconds() > expected - 1e-9).then_some(())
    });
    assert!(seconds() < expected + 1e-9);
}

/// A job of two ranks with the sweep's revision, whose rows are of AllReduce: an algorithm, a size, calls and microseconds.
fn job(id: &str, revision: u64, rows: &[(&str, u64, u32, f64)]) -> SimulatedJob {
    let job = SimulatedJob::new("east", id, 1, 2);
    let row = |&(algorithm, bytes, calls, micros)| {
        let mut row = job.calls("Cpu", "AllReduce", bytes, calls, micros);
        row["setting"] =
            json!({"algorithm": algorithm, "protocol": "Simple", "channels": 1, "chunkBytes": 64 << 10});
        row
    };
    SimulatedJob { usage: rows.iter().map(row).collect(), revision: Some(revision), ..job.clone() }
}

fn from_jobs(spec: &str) -> Value {
    let text = format!("{{apiVersion: ringtune.dev/v1alpha1, kind: Sweep, spec: {{cluster: east, {spec}}}}}");
    json!(Sweep::read(text.as_bytes()).unwrap())
}

async fn coverage_and_savings_follow_from_what_ran_and_what_was_measured(
    database: &Database,
    service: Service,
) {
    // From 1Ki to 4Ki, Tree takes 5 us and the default 10.
    publish(&service, &small_sweep(1), "a", Algorithm::Tree).await;
    let (replica, api) = start(database).await;
    block_in_place(|| {
        run(&api, job("tuned", 1, &[("Tree", 2048, 200_000, 5.0), ("Ring", 25 << 20, 1000, 2000.0)]));
        // Neither a job that got no rules nor a call that ran otherwise has saved anything.
        run(&api, job("untuned", 0, &[("Tree", 2048, 100_000, 5.0)]));
        run(&api, job("overruled", 1, &[("RecursiveDoubling", 2048, 50_000, 10.0)]));
        assert_eq!(api.get("/v1/clusters/east/jobs/tuned").json()["sizes"][0]["bytes"], 25 << 20);
        assert_says(
            api.get("/metrics").text,
            &[
                r#"ringtune_job_covered_ratio{cluster="east"} 0.5"#,
                r#"ringtune_job_call_rank_seconds{backend="Cpu",cluster="east",collective="AllReduce",size="16Mi"} 2"#,
            ],
        );
    });
    let found = service.usage("east", 7).await.unwrap();
    let usage = &found.usage;
    let saving = format!("class=\"value good\">{}<", usage.describe_saving());
    assert_says(
        block_in_place(|| api.get("/").text),
        &[&saving, "50.0% of its time in calls has a rule", "east/jobs#sweep"],
    );
    assert_eq!((usage.rank_seconds, usage.covered_share, usage.tuned_share), (4.0, 0.5, 0.5));
    assert!(
        (usage.estimated_saved_rank_seconds - 1.0).abs() < 1e-9 && usage.estimated_saved_gpu_hours == 0.0,
        "{usage:?}"
    );
    assert_eq!(found.slow_rules, []);
    let best = Sweep::read(found.best_sweep_file.unwrap().as_bytes()).unwrap();
    assert_eq!(
        Vec::from_iter(best.spec.calls.iter().map(|call| (call.size.0, call.weight))),
        [(2048, 500), (25 << 20, 500), (1536, 1)]
    );

    block_in_place(|| run(&api, job("slow", 1, &[("Tree", 4096, 1000, 400.0), ("Tree", 1024, 10, 400.0)])));
    let found = service.usage("east", 7).await.unwrap();
    let [slow] = &found.slow_rules[..] else { panic!("{:?}", found.slow_rules) };
    assert_says(slow, &["AllReduce of 4Ki", "400 us in jobs", "Tree", "5 us in its sweep"]);
    assert!(found.usage.estimated_saved_rank_seconds < 1.01, "a slow call saves no more than a measured one");

    // The sweep that was suggested covers the rest.
    let mut best = best;
    best.spec.search = small_sweep(1).spec.search;
    publish(&service, &best, "a", Algorithm::Tree).await;
    assert!(service.usage("east", 7).await.unwrap().usage.covered_share > 0.9999);
    replica.stop().await;
    service.expire(Retention::default(), SystemTime::now() + Duration::from_secs(92 * 86_400)).await.unwrap();
    assert_eq!(service.usage("east", 90).await.unwrap().usage.sizes, []);
}

async fn a_sweep_from_jobs_takes_the_shape_with_the_most_untuned_time(database: &Database, _: Service) {
    let (replica, api) = start(database).await;
    block_in_place(|| {
        let create =
            |id: &str, spec: &str| api.send("PUT", &format!("/v1/sweeps/{id}"), &from_jobs(spec).to_string());
        let spec =
            |id, spec| serde_json::from_value::<SweepSpec>(create(id, spec).json()["spec"].clone()).unwrap();
        assert_says(create("early", "fromJobs: {}").problem(404), &["no watched job of cluster east"]);

        let mut large = SimulatedJob::new("east", "large", 4, 8);
        let grouped = |nodes, ranks, collective, bytes, micros| {
            let mut row = large.calls("Nccl", collective, bytes, 1000, micros);
            (row["shape"]["nodes"], row["shape"]["ranks"], row["datatype"]) =
                (json!(nodes), json!(ranks), json!("F16"));
            row
        };
        large.usage = vec![
            grouped(4, 4, "AllReduce", 25 << 20, 3000.0),
            grouped(1, 8, "AllGather", 4 << 20, 1000.0),
            // NCCL offers no choice here, however long it takes.
            grouped(4, 32, "AllToAll", 1 << 20, 9000.0),
        ];
        run(&api, large);
        let mut small = SimulatedJob::new("east", "small", 3, 2);
        small.usage = vec![small.calls("Nccl", "Broadcast", 1000, 1000, 100.0)];
        run(&api, small.clone());

        let best = spec("best", "backend: Nccl, fromJobs: {}");
        assert_eq!(
            (best.nodes, best.ranks_per_node, best.element_type().name(), best.from_jobs),
            (4, 8, "F16", None)
        );
        let calls = best.calls[..2]
            .iter()
            .map(|call| (call.collective, call.size, call.weight, call.nodes.zip(call.ranks)));
        assert_eq!(
            Vec::from_iter(calls),
            [
                (Collective::AllReduce, Size(25 << 20), 750, Some((4, 4))),
                (Collective::AllGather, Size(4 << 20), 250, Some((1, 8)))
            ]
        );
        let plans = api.get("/v1/clusters/east/sweep-plans").json();
        assert_eq!(
            (&plans[1]["nodes"], &plans[1]["calls"][0]["size"], &plans[2]),
            (&json!(3), &json!(1000), &Value::Null)
        );
        assert_eq!(spec("few", "backend: Nccl, fromJobs: {maxNodes: 3}").shape().ranks, 8);
        let kept = spec("kept", "backend: Nccl, nodes: 3, ranksPerNode: 2, fromJobs: {keepShape: true}");
        assert_eq!(kept.tuned_collectives(), [Collective::Broadcast]);
        assert_says(
            create("cpu", "fromJobs: {}").problem(404),
            &["for backend Cpu", "backend=Nccl nodes=4 ranks=4"],
        );

        // A sweep keeps its plan, whatever jobs do afterwards.
        (small.path, small.usage) =
            (small.path.clone() + "2", vec![small.calls("Nccl", "Reduce", 8, 1000, 1e6)]);
        run(&api, small);
        assert_eq!(spec("best", "backend: Nccl, fromJobs: {}"), best);
        assert_eq!(spec("later", "backend: Nccl, fromJobs: {}").nodes, 3);
    });
    replica.stop().await;
}
