//! The `Cuda` backend, from `bench` to a published profile.

use ringtune_core::Collective;
use ringtune_testkit::assert_says;
use serde_json::{Value, json};

use super::GpuHome;
use crate::common::{column, items, sweep_after, trials};

#[test]
fn every_collective_is_right_and_each_row_names_its_protocol() {
    let gpu = GpuHome::new(json!({}));
    for &collective in Collective::ALL {
        let line =
            format!("bench {collective} --backend cuda --ranks 3 -b 96 -e 768K -f 8192 -n 2 -d bf16 --json");
        let ended = gpu.run(&format!("RINGTUNE_NCCL_LIBRARY=/absent {line}"));
        assert_says(&ended.stderr, &["rank 2 reaches rank 0's GPU by peer access"]);
        let rows = ended.json()["rows"].take();
        let protocols =
            if collective == Collective::Barrier { json!(["LL"]) } else { json!(["LL", "Simple"]) };
        assert_eq!(column(&rows, "protocol"), protocols);
        assert!(items(&column(&rows, "wrong")).iter().all(|wrong| wrong == 0));
    }
    let bench =
        |flags: &str| gpu.run(&format!("bench all_reduce --backend cuda --ranks 2 -b 1M -e 1M -n 1 {flags}"));
    assert_says(
        bench("--algorithm tree --protocol ll --channels 64").text(),
        &["Tree/LL, 4 channels, chunks of 8Ki"],
    );
    assert_says(bench("--protocol ll --transport tcp").text(), &["transport=Tcp", "Ring, 4 channels"]);
    bench("--protocol ll128").assert_fails(2, &["--protocol", "choose from Simple, LL"]);
}

#[test]
fn a_slower_path_gets_a_warning_with_its_cause() {
    let bench = "bench barrier --backend cuda --ranks 2 -n 1";
    for (machine, variables, cause) in [
        (json!({"gpus_per_switch": 1}), "", "the two GPUs have no peer access"),
        (json!({"gpu_without_ipc": 0}), "", "cannot open its GPU memory: CUDA_ERROR_NOT_SUPPORTED"),
        (json!({}), "RINGTUNE_PEER_ACCESS=false", "peer access is turned off"),
    ] {
        let ended = GpuHome::new(machine).run(&format!("{variables} {bench}"));
        assert_says(&ended.stderr, &["WARN", &format!("through host memory, which is slower: {cause}")]);
        ended.text();
    }
}

#[test]
fn a_sweep_tries_both_protocols_records_the_paths_and_its_profile_applies() {
    let gpu = GpuHome::new(json!({"gpus_per_switch": 2}));
    let spec = "backend: Cuda, ranksPerNode: 3, collectives: [AllGather], sizes: {min: 48Ki, max: 48Ki}, budgetSeconds: 30";
    let mut profile = gpu.tune(spec, "--json").json();
    let facts = ["gpu", "paths", "transport"].map(|name| profile["fingerprint"][name].as_str().unwrap());
    assert_eq!(facts, ["Stand-in GPU", "Peer x1, HostMemory x2", "Shm"]);

    let (_tuner, api) = gpu.home.serve("");
    let all = Value::from(trials(&api, &sweep_after(&api, 1)));
    let results = column(&column(&all, "outcome"), "result");
    assert!(
        results[0] == "Offered" && items(&results)[1..].iter().all(|result| result == "Measured"),
        "{results}"
    );
    let asked = column(&column(&all, "trial"), "candidate");
    assert_says(column(&asked, "protocol"), &["LL", "Simple"]);
    assert_eq!(items(&column(&asked, "channels")).iter().filter_map(Value::as_u64).max(), Some(4));

    // Which setting wins on host threads is chance, so the rule is written here.
    profile["digest"] = Value::Null;
    profile["rules"] = json!([{"collective": "AllGather", "minBytes": 0, "maxBytes": 96, "algorithm": "Ring", "protocol": "Simple"}]);
    gpu.home.write("profile.json", profile.to_string());
    let report = gpu
        .run("bench all_gather --backend cuda --ranks 3 -b 96 -e 192 -n 1 --profile profile.json --json")
        .json();
    assert_eq!(column(&report["rows"], "protocol"), json!(["Simple", "LL"]));
    assert!(report["profileDigest"].is_string());
}

#[test]
fn the_ring_and_the_fingerprint_follow_the_topology() {
    let gpu = GpuHome::new(json!({"gpus": 4}));
    gpu.home.write("topo.xml", include_str!("../../../../crates/inspect/tests/samples/topology.xml"));
    let ring = gpu.run("RINGTUNE_TOPO_FILE=topo.xml topo --json").json()["ring"].take();
    let bench =
        gpu.run("RINGTUNE_TOPO_FILE=topo.xml bench all_gather --backend cuda --ranks 4 -b 1K -e 1K -n 1");
    assert_eq!(ring, json!([0, 2, 1, 3]));
    assert_says(&bench.stderr, &["follows the GPUs' links: ranks [0, 2, 1, 3]"]);
    bench.text();
    let spec = "backend: Cuda, collectives: [Broadcast], sizes: {min: 1Ki, max: 1Ki}";
    let facts = gpu.tune(spec, "RINGTUNE_TOPO_FILE=topo.xml|--json").json()["fingerprint"].take();
    assert_eq!((&facts["gpuLinks"], &facts["nics"]), (&json!("NVLink x4"), &Value::Null));
    gpu.run("RINGTUNE_TOPO_FILE=absent.xml tune --backend cuda")
        .assert_fails(1, &["RINGTUNE_TOPO_FILE: absent.xml"]);
}
