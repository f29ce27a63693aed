//! Admitting a job of 1,000 pods, on a real API server and tuner. `scripts/kubernetes install` gets the server.
//!
//! The times are those of the webhook's answers over TLS, as curl sees them. The first includes pinning the job.

use std::process::Command;

use ringtune_testkit::{Process, WebhookSite, child_of};
use serde_json::{Value, json};

const PODS: usize = 1000;
const MAX_P99_MILLISECONDS: f64 = 20.0;
/// For a whole job. A replica reads the pin again every 30 s, which a slow machine may need a few of.
const MAX_CALLS: f64 = 20.0;

/// The pod of a new labelled Job.
fn pod_of_new_job(site: &WebhookSite, name: &str) -> Value {
    let variables = Vec::from_iter(
        (0..40).map(|number| json!({"name": format!("SETTING_{number}"), "value": "some value"})),
    );
    let container = json!({"name": "main", "image": "training", "env": variables, "resources": {"limits": {"nvidia.com/gpu": 8}}});
    let job = json!({
        "apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name, "labels": {"ringtune.dev/cluster": "east"}},
        "spec": {"template": {"spec": {"restartPolicy": "Never", "containers": [container]}}},
    });
    let job = site.submit("create", &job).json();
    child_of(&job, ["v1", "Pod"], &job["spec"]["template"])
}

/// The sum of the series of `metric` that have one of `phrases`.
fn total(metrics: &str, metric: &str, phrases: &[&str]) -> f64 {
    let lines = metrics
        .lines()
        .filter(|line| line.starts_with(metric) && phrases.iter().any(|one| line.contains(one)));
    lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

/// The requests so far that an admission could have made, to the API server and to the tuner.
fn calls(site: &WebhookSite) -> [f64; 2] {
    let metrics = site.plane.run("kubectl get --raw /metrics").text();
    // The rest are the certificates' and the lease's, whose number depends only on time.
    let is_counted = |line: &&str| !(line.contains("resource=\"secrets\"") && line.contains("verb=\"GET\""));
    let metrics = Vec::from_iter(metrics.lines().filter(is_counted)).join("\n");
    let resources = ["jobs", "configmaps", "secrets", "events"].map(|name| format!("resource=\"{name}\""));
    [
        total(&metrics, "apiserver_request_total", &resources.each_ref().map(String::as_str)),
        total(&site.api.get("/metrics").text, "ringtune_http_requests_total", &["/v1/"]),
    ]
}

/// The time of each answer in milliseconds, sorted.
fn review(site: &WebhookSite, pod: &Value, connections: usize) -> Vec<f64> {
    let kind = json!({"group": "", "version": "v1", "kind": "Pod", "resource": "pods"});
    let request = json!({
        "uid": "1", "kind": kind, "resource": kind, "namespace": "default", "operation": "CREATE", "userInfo": {}, "object": pod,
    });
    let body = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    let (body, bundle) =
        (site.write("review.json", &body.to_string()), site.write("bundle.pem", &site.ca_bundle()));
    let line = format!(
        "-sS --noproxy * --cacert {bundle} -H Content-Type:application/json -d @{body} --parallel --parallel-immediate \
         --parallel-max {connections} --no-progress-meter -w %{{stderr}}%{{time_total}}\\n {}?[1-{PODS}]",
        site.url(0) + &site.path()
    );
    let ended = Process::start(Command::new("curl").args(line.split_whitespace())).wait();
    let mut times = Vec::from_iter(ended.stderr.lines().map(|line| line.parse::<f64>().expect(line) * 1e3));
    assert_eq!(ended.text().matches("\"allowed\":true").count(), PODS);
    times.sort_by(f64::total_cmp);
    times
}

fn main() {
    let site = &WebhookSite::start(env!("CARGO_BIN_EXE_ringtune"), "");
    println!("| Connections | Median | p99 | Slowest |\n|---|---|---|---|");
    let p99 = [1, 8].map(|connections| {
        let times = review(site, &pod_of_new_job(site, &format!("timed-{connections}")), connections);
        let [median, p99, slowest] = [PODS / 2, PODS * 99 / 100, PODS - 1].map(|index| times[index]);
        println!("| {connections} | {median:.2} ms | {p99:.2} ms | {slowest:.0} ms |");
        p99
    });

    let pods = vec![pod_of_new_job(site, "counted"); PODS];
    let before = calls(site);
    site.plane.create(json!({"apiVersion": "v1", "kind": "List", "items": pods}));
    let after = calls(site);
    let [kubernetes, tuner] = [0, 1].map(|index| after[index] - before[index]);
    println!("\nCreating {PODS} pods took {kubernetes} calls to the API server, and {tuner} to the tuner.");
    assert!(p99.iter().all(|time| *time < MAX_P99_MILLISECONDS), "the limit is {MAX_P99_MILLISECONDS} ms");
    assert!(
        [kubernetes, tuner].iter().all(|count| (1.0..=MAX_CALLS).contains(count)),
        "the limit is {MAX_CALLS} calls"
    );
}
