//! Sweeps over RDMA. `scripts/test-verbs` runs these in its guest, which has the adapters rxe0 and rxe1.

use ringtune_testkit::{Ended, Process, assert_says, free_port};
use serde_json::json;

use crate::common::{BINARY, Home, trials};

fn sent_packets() -> [u64; 2] {
    [0, 1].map(|adapter| {
        let file = format!("/sys/class/infiniband/rxe{adapter}/ports/1/hw_counters/sent_pkts");
        std::fs::read_to_string(file).unwrap().trim().parse().unwrap()
    })
}

#[test]
#[ignore = "needs the guest of scripts/test-verbs"]
fn a_sweep_tries_the_settings_of_rdma_and_its_profile_names_the_network() {
    let (home, before) = (Home::new(), sent_packets());
    home.write_sweep(
        "collectives: [AllReduce], sizes: {min: 256, max: 64Ki, factor: 256}, budgetSeconds: 900, \
         search: {algorithms: [RecursiveDoubling], channels: [1], chunkSizes: [64Ki]}",
    );
    let profile = home.run("tune sweep.yaml --transport rdma --json").json();
    assert_eq!(profile["fingerprint"]["transport"], "Rdma");
    assert!(profile["fingerprint"]["rdma"].as_str().unwrap().starts_with("RoCE "), "{profile}");
    assert!(sent_packets().iter().zip(before).all(|(after, before)| after - before > 500));
    let (_tuner, api) = home.serve("");
    let trials = json!(trials(&api, &api.get("/v1/sweeps").json()[0])).to_string();
    assert_says(&trials, &[r#"{"inlineBytes":480}"#, r#"{"queuePairs":"#]);
    assert!(!trials.contains(r#""Wrong""#) && !trials.contains(r#""Failed""#), "{trials}");
}

#[test]
#[ignore = "needs the guest of scripts/test-verbs"]
fn a_sweep_that_falls_to_tcp_says_why_and_is_held() {
    let (home, port) = (Home::new(), free_port());
    home.write_sweep(
        "nodes: 2, ranksPerNode: 1, collectives: [AllReduce], sizes: {min: 1Ki, max: 1Ki}, budgetSeconds: 200, \
         search: {algorithms: [Ring], channels: [1], chunkSizes: [64Ki]}",
    );
    // Ranks with different boot ids are on different hosts.
    let script = r#"echo $NODE_RANK >id$NODE_RANK; mount --bind id$NODE_RANK /proc/sys/kernel/random/boot_id; exec "$@""#;
    let nodes = [0, 1].map(|node| {
        let line = format!(
            "NODE_RANK={node} RINGTUNE_NODE=host{node} MASTER_ADDR=10.77.0.1 MASTER_PORT={port} RINGTUNE_TOKEN=ours \
             NCCL_IB_GID_INDEX=9 tune sweep.yaml"
        );
        Process::start(&mut home.program(&["unshare", "--mount", "sh", "-ec", script, "-", BINARY], &line))
    });
    let [Ended { code, stdout, stderr }, _] = nodes.map(Process::wait);
    assert_eq!(code, Some(0), "{stderr}");
    assert_says(
        stdout + &stderr,
        &["socket-fallback", "rxe0 has no GID at index 9", "host host0", "host host1", "ringtune approve"],
    );
}
