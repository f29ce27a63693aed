//! Sweeps that are killed, preempted, queued, suspended and deleted.

use k8s_openapi::jiff::Timestamp;
use ringtune_testkit::{assert_says, eventually};
use serde_json::{Value, json};

use crate::cluster::{Cluster, items, message, note, text};
use crate::turns::Turn;

const GPU: &str = "resources: {limits: {nvidia.com/gpu: 1}}";

/// Waits for the end, and checks that `earlier` trials were kept, and none was skipped or doubled.
pub(super) fn assert_completes(cluster: &Cluster, name: &str, earlier: &[Value]) -> Value {
    let sweep = cluster.sweep_when(name, |status| status["phase"] == "Succeeded");
    let trials = cluster.trials(&sweep);
    assert_eq!((&trials[..earlier.len()], &sweep["status"]["trials"]), (earlier, &json!(trials.len())));
    let mut samples = 0;
    for (number, finished) in trials.iter().enumerate() {
        assert_eq!(finished["trial"]["number"], number);
        if finished["trial"]["purpose"] == "Probe" {
            assert_eq!(finished["outcome"]["result"], "Linked");
            continue;
        }
        assert_eq!(finished["outcome"]["result"], "Measured");
        assert_eq!(finished["trial"]["repeats"], items(&finished["outcome"]["candidate"]["samplesUs"]).len());
        samples += finished["trial"]["repeats"].as_u64().unwrap();
    }
    let count =
        format!("SELECT count(*) FROM samples WHERE sweep_id = '{}'", text(&sweep["metadata"]["uid"]));
    assert_eq!(cluster.sql(&count), samples.to_string());
    sweep
}

pub(super) fn describe(cluster: &Cluster, name: &str) -> String {
    cluster.kubectl(&format!("describe sweep {name}"))
}

#[test]
#[ignore = "needs root, and the images that scripts/test builds"]
fn a_sweep_outlives_its_operator_tuner_and_agent() {
    let cluster = &Turn::take();
    cluster.apply_long_sweep("battered", "256Ki", "nodes: 2, image: 'localhost/old:1'");
    let sweep = cluster.sweep_progressing("battered");
    let agent = cluster.agents("battered").remove(0);
    assert_eq!(agent["spec"]["containers"][0]["image"], "localhost/old:1");

    let earlier = cluster.trials(&sweep);
    cluster.pods_of("tuner").iter().for_each(|pod| cluster.kill(pod));
    assert_eq!(cluster.sweep_progressing("battered")["status"]["attempt"], 1);

    // With no operator, Kubernetes itself frees the pod that is left.
    cluster.pods_of("operator").iter().for_each(|pod| cluster.kill(pod));
    let name = text(&agent["metadata"]["name"]);
    let token = cluster.kubectl(&format!("exec {name} -c agent -- sh -c 'echo $RINGTUNE_TOKEN'"));
    cluster.kill(&agent);
    cluster.sweep_when("battered", |status| status["attempt"] == 2 && status["phase"] == "Running");

    let id = text(&sweep["metadata"]["uid"]);
    let post = |path: &str, body: Value| {
        let tuner = cluster.pods_of("tuner").remove(0);
        let url = format!("http://{}:8080/v1{path}", text(&tuner["status"]["podIP"]));
        cluster
            .run(&format!(
                "curl -sS --retry 9 --retry-connrefused --oauth2-bearer {} -d '{body}' {url}",
                token.trim()
            ))
            .json()
    };
    let outcome = json!({"result": "Failed", "error": "late"});
    let late = json!({"attempt": 1, "node": 0, "trial": 9999, "fingerprint": {}, "elapsedSeconds": 0, "outcome": outcome});
    assert_says(post(&format!("/sweeps/{id}/reports"), late.clone()), &["in attempt 2, not 1"]);
    assert_eq!(post("/sweeps/another/reports", late)["status"], 401);
    assert_eq!(post("/clusters/demo/rollback", json!({}))["status"], 401);

    assert_completes(cluster, "battered", &earlier);
    assert_says(describe(cluster, "battered"), &["AgentFailed", name, "status 137"]);
}

#[test]
#[ignore = "needs root, and the images that scripts/test builds"]
fn training_preempts_a_sweep_which_then_resumes() {
    let cluster = &Turn::take();
    cluster.apply_long_sweep("yielding", "4Ki", &format!("nodes: 3, {GPU}"));
    let earlier = cluster.trials(&cluster.sweep_progressing("yielding"));
    let container = format!("{{name: train, image: 'localhost/pause:1', {GPU}}}");
    cluster
        .apply(
            "",
            &format!(
                "apiVersion: v1\nkind: Pod\nmetadata: {{name: training}}\nspec: {{containers: [{container}]}}"
            ),
        )
        .text();
    cluster.kubectl("wait --for condition=Ready --timeout 2m pod/training");
    let pod = cluster.get("pod training");
    let time = |time: &Value| text(time).parse::<Timestamp>().unwrap();
    let started = time(&pod["status"]["containerStatuses"][0]["state"]["running"]["startedAt"]);
    let waited = started.duration_since(time(&pod["metadata"]["creationTimestamp"])).as_secs();
    note(format_args!("    training had its GPU after {waited}s"));
    assert!(waited <= 15);

    // It waits, and does not take the GPU back.
    let waiting = cluster.sweep_with_reason("yielding", "Unschedulable");
    assert_says(message(&waiting), &["1 of 3", "Insufficient nvidia.com/gpu"]);
    assert_eq!(cluster.get("pod training")["status"]["phase"], "Running");
    cluster.kubectl("delete pod training");
    assert_eq!(assert_completes(cluster, "yielding", &earlier)["status"]["attempt"], 2);
    assert_says(describe(cluster, "yielding").to_lowercase(), &["attempt 1 ended", "preempt"]);
}

#[test]
#[ignore = "needs root, and the images that scripts/test builds"]
fn sweeps_queue_suspend_and_keep_results_when_deleted() {
    let cluster = &Turn::take();
    cluster.apply_long_sweep("first", "4Ki", "nodes: 2");
    cluster.sweep_with_reason("first", "Measuring");
    cluster.apply_long_sweep("second", "4Ki", "nodes: 2");
    assert_says(message(&cluster.sweep_with_reason("second", "Queued")), &["behind Sweep default/first"]);
    assert!(cluster.agents("second").is_empty());

    let suspend = |suspend| {
        cluster
            .kubectl(&format!(r#"patch sweep first --type merge -p '{{"spec": {{"suspend": {suspend}}}}}'"#))
    };
    suspend(true);
    let kept = cluster.trials(&cluster.sweep_with_reason("first", "Suspended"));
    let second = cluster.sweep_progressing("second");
    suspend(false);
    assert_says(message(&cluster.sweep_with_reason("first", "Queued")), &["behind Sweep default/second"]);

    cluster.kubectl("delete sweep second");
    cluster.await_no_agents("second");
    let at_tuner = format!("/v1/sweeps/{}", text(&second["metadata"]["uid"]));
    eventually("the tuner knows", || (cluster.tuner(&at_tuner)["phase"] == "Suspended").then_some(()));
    assert!(!cluster.trials(&second).is_empty());

    let first = assert_completes(cluster, "first", &kept);
    cluster.kubectl("delete sweep first --cascade=foreground");
    assert!(cluster.list("jobs,services,secrets -l ringtune.dev/sweep=first").is_empty());
    cluster.get(&format!("configmap {}", text(&first["status"]["configMap"])));
}
