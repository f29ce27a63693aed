//! Sweeps of workloads on the host.

use ringtune_testkit::assert_says;

use crate::common::{Home, column, items, sweep_after};

/// A workload of each kind, named after it, on three small tensors.
pub fn every_kind(extra: &str) -> String {
    let tensors = ["{bytes: 20001, forwardMicros: 100, backwardMicros: 200}"; 3].join(", ");
    let workloads = ["data", "sharded", "tensor", "pipeline", "expert"]
        .map(|kind| format!("{{name: {kind}, parallelism: {kind}, {extra} tensors: [{tensors}]}}"));
    format!("collectives: [], workloads: [{}]", workloads.join(", "))
}

/// Checks that each workload was replayed, with its 900 us of compute.
pub fn assert_every_kind_was_timed(home: &Home) {
    let (_tuner, api) = home.serve("");
    let results = sweep_after(&api, 1)["workloads"].take();
    assert_eq!(
        column(&results, "name"),
        serde_json::json!(["data", "sharded", "tensor", "pipeline", "expert"])
    );
    for result in items(&results) {
        assert!(result["defaultUs"].as_f64().unwrap() > 300.0, "{result}");
        assert!(!items(&result["points"]).is_empty() && items(&result["failures"]).is_empty(), "{result}");
    }
}

#[test]
fn every_kind_of_workload_replays_on_an_odd_number_of_ranks() {
    let home = Home::new();
    let search =
        "search: {algorithms: [Ring, Direct], channels: [2], chunkSizes: [16K], bucketSizes: [16K, 32K]}";
    home.write_sweep(&format!("ranksPerNode: 3, budgetSeconds: 20, {search}, {}", every_kind("threads: 2,")));
    let text = home.run("tune sweep.yaml").text();
    assert_says(&text, &["Workload", "Compute (ms)", "DeepSpeed"]);
    assert_every_kind_was_timed(&home);
    for result in items(&home.run("sweeps --json").json()[0]["workloads"]) {
        let is_named = text.contains(&format!("Steps of {} are", result["name"].as_str().unwrap()));
        assert_eq!(is_named, result["verdict"] == "Tuned", "{text}");
        assert!(!(is_named && text.contains("No setting was proved")), "{text}");
    }
}
