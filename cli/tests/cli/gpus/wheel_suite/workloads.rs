//! Sweeps of workloads on GPUs, and how jobs get their buckets.

use ringtune_testkit::{NEWEST_NCCL, assert_says};
use serde_json::{Value, json};

use crate::gpus::{GpuHome, quirk};
use crate::workloads::{assert_every_kind_was_timed, every_kind};

#[test]
#[ignore = "needs NVIDIA's NCCL wheels"]
fn every_kind_of_workload_replays_on_both_backends() {
    for (backend, search) in [("Nccl", "env: {}"), ("Cuda", "chunkSizes: [32K]")] {
        let gpu = GpuHome::with_nccl(NEWEST_NCCL, json!({"gpus": 3}));
        let search = format!(
            "search: {{algorithms: [Ring{}], protocols: [Simple], channels: [2], bucketSizes: [32K], {search}}}",
            if backend == "Cuda" { ", Direct" } else { "" }
        );
        gpu.tune(
            &format!("backend: {backend}, ranksPerNode: 3, budgetSeconds: 40, {search}, {}", every_kind("")),
            "",
        )
        .text();
        assert_every_kind_was_timed(&gpu.home);
    }
}

/// Eight gradients of 256 KiB, 5 ms apart. The stand-in's calls take 8 ms or more, so pairs of them overlap best.
fn sweep() -> String {
    let tensors = ["{bytes: 256K, backwardMicros: 5000}"; 8].join(", ");
    let search = "search: {algorithms: [Ring], protocols: [Simple], channels: [4], env: {}}";
    format!(
        "backend: Nccl, budgetSeconds: 600, collectives: [], {search}, workloads: [{{name: net, framework: Horovod, tensors: [{tensors}]}}]"
    )
}

#[test]
#[ignore = "needs NVIDIA's NCCL wheels"]
fn a_job_gets_the_bucket_size_that_overlaps_best_in_its_frameworks_unit() {
    let gpu = GpuHome::with_quirks(&[quirk("AllReduce", [1 << 20, u64::MAX], json!({"time": 3.0}))]);
    assert_says(gpu.tune(&sweep(), "").text(), &["AllReduce in buckets of 512Ki"]);
    let (_tuner, api) = gpu.home.serve("");
    let config =
        |query: &str| api.get(&format!("/v1/clusters/local/config?backend=nccl&nodes=1&ranks=2&{query}"));
    assert_eq!(config("").json()["buckets"]["net"]["bytes"], 512 << 10);
    assert_eq!(config("workload=net&format=ddp").json(), json!({"bucket_cap_mb": 0.5}));
    assert_eq!(
        config("workload=net&format=deepspeed").json(),
        json!({"zero_optimization": {"reduce_bucket_size": 256 << 10}})
    );
    assert_eq!(
        (config("workload=other&format=ddp").json(), config("workload=other").json()["buckets"].take()),
        (json!({}), json!({}))
    );
    assert_says(config("format=ddp").text, &["workload: is needed with the format Ddp"]);
    assert_says(config("workload=a%0Ab").text, &["is not a valid name"]);

    let fetch =
        |flags: &str| gpu.run(&format!("fetch --url {} --cluster local --job a --out out {flags}", api.url));
    fetch("--format horovod").assert_fails(2, &["--workload: is needed"]);
    assert_says(fetch("--workload typo").stderr, &["workload typo is not tuned"]);
    fetch("--workload net --format megatron,horovod").text();
    let read = |name: &str| std::fs::read_to_string(gpu.path(name)).unwrap();
    assert_eq!(read("out/megatron.args"), "--overlap-grad-reduce --ddp-bucket-size 262144\n");
    assert_eq!(read("out/horovod.env"), "export HOROVOD_FUSION_THRESHOLD=524288\n");

    fetch("").text();
    gpu.home.write("show", "cat \"$RINGTUNE_PROFILE\"");
    let buckets = |workload: &str| {
        let line = format!(
            "TMPDIR={} RINGTUNE_WORKLOAD={workload} exec --dir out -- sh show",
            gpu.path("").display()
        );
        gpu.run(&line).json()[0]["buckets"].as_object().unwrap().len()
    };
    assert_eq!(
        ["net", "other", ""].map(buckets),
        [1, 0, 1],
        "the job reads the profile whose digest is selected"
    );
}

#[test]
#[ignore = "needs NVIDIA's NCCL wheels"]
fn a_workloads_own_channels_reach_only_the_jobs_that_name_it() {
    // The size sweep measures the typical and the largest call, so only a step shows this gain.
    let gpu = GpuHome::with_quirks(&[quirk("LL channels=2 ", [100_000, 100_000], json!({"time": 0.05}))]);
    let search = "search: {algorithms: [Ring], protocols: [LL], channels: [2], env: {}}";
    let workload = "{name: net, parallelism: Tensor, tensors: [{bytes: 100000}, {bytes: 400000}]}";
    gpu.tune(
        &format!("backend: Nccl, budgetSeconds: 600, collectives: [], {search}, workloads: [{workload}]"),
        "",
    )
    .text();
    let (_tuner, api) = gpu.home.serve("");
    let ranges = |profiles: &Value| super::rules(&profiles[0]);
    let own = ["100000-400000 Ring/LL 2"];
    assert_eq!(ranges(&api.get("/v1/clusters/local/config").json()), [""; 0]);
    assert_eq!(ranges(&api.get("/v1/clusters/local/config?workload=net").json()), own);

    gpu.run(&format!("fetch --url {} --cluster local --job a --out out", api.url)).text();
    gpu.home.write("show", "echo \"$NCCL_TUNER_PLUGIN\" >&2; cat \"$RINGTUNE_PROFILE\"");
    let [named, other] = ["--workload net", ""].map(|flags| {
        gpu.run(&format!("TMPDIR={} exec --dir out {flags} -- sh show", gpu.path("").display()))
    });
    assert!(named.stderr.contains("libnccl-tuner-ringtune.so") && !other.stderr.contains("libnccl-tuner"));
    assert_eq!((ranges(&named.json()), ranges(&other.json()).len()), (own.map(String::from).into(), 0));
}
