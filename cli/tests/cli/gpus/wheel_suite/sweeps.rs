//! Sweeps of NCCL, and settings that are slow, wrong or hung.

use ringtune_testkit::{Ended, NEWEST_NCCL, Process, SmallDisk, assert_says, build_vendor_tuner};
use serde_json::{Value, json};

use super::rules;
use crate::common::{BINARY, column, items, sweep_after, trials};
use crate::gpus::{ALL_SIZES, GpuHome, SMALL, quirk};

const NO_VARIABLES: &str = "search: {env: {}, channels: [1]}";
const ONE_SIZE: &str =
    "backend: Nccl, collectives: [Broadcast], sizes: {min: 1Ki, max: 1Ki}, search: {env: {}}";

fn time(factor: f64) -> Value {
    json!({"time": factor})
}

#[test]
#[ignore = "needs NVIDIA's NCCL wheels"]
fn a_sweep_finds_the_range_where_nccl_is_wrong_and_says_what_ran() {
    let gpu = GpuHome::with_quirks(&[quirk("TREE/LL128", [30_000, 140_000], time(0.5))]);
    let table = gpu.tune(SMALL, "").text();
    let rows: Vec<_> =
        table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(rows[1], "AllReduce 16Ki Ring/LL 2 8016 the default 1.00x", "{table}");
    assert_eq!(
        rows[2], "AllReduce 64Ki Ring/LL 8 8066 Tree/LL128 1 4033 2.00x 2.00 to 2.00 2.00x",
        "{table}"
    );

    let (_tuner, api) = gpu.home.serve("");
    let profile = api.get("/v1/clusters/local/config?backend=nccl&nodes=1&ranks=2").json();
    assert_eq!((rules(&profile), &profile["env"]), (vec!["32768-131072 Tree/LL128 1".into()], &json!({})));
    let mut facts = profile["fingerprint"].clone();
    assert_says(facts["driver"].take(), &["CUDA 12.8"]);
    assert!(facts["rdmaDevices"].take().is_string());
    let expected = json!({
        "gpu": "Stand-in GPU", "ncclVersion": NEWEST_NCCL, "network": "Socket", "networkPlugin": "none", "tuner": "none",
        "transport": "P2P", "driver": null, "rdmaDevices": null,
    });
    assert_eq!(facts, expected);

    let asked = column(&Value::from(trials(&api, &sweep_after(&api, 1))), "trial");
    let algorithms = column(&column(&asked, "candidate"), "algorithm");
    assert!(
        items(&algorithms).iter().all(|one| one.is_null() || one == "Ring" || one == "Tree" || one == "NVLS"),
        "{algorithms}"
    );
    assert_says(column(&asked, "env"), &["NCCL_BUFFSIZE", "NCCL_NTHREADS"]);
    let journal = gpu.take_journal();
    assert_says(&journal, &["bytes=65536 Bf16 device=0", "bytes=65536 Bf16 device=1"]);
    assert!(!journal.contains("F32"));
}

#[test]
#[ignore = "needs NVIDIA's NCCL wheels"]
fn a_variable_that_gains_is_published_and_one_that_slows_a_size_is_not() {
    let with =
        |name: &str, bytes, factor| json!({"env": {name: "1"}, "bytes": bytes, "effect": time(factor)});
    let gpu = GpuHome::with_quirks(&[
        with("GOOD", [200_000, u64::MAX], 0.8),
        with("MIXED", [200_000, u64::MAX], 0.5),
        with("MIXED", [0, 20_000], 1.1),
        json!({"env": {"GOOD": "1"}, "when": "RING/SIMPLE", "bytes": [16_384, 16_384], "effect": time(0.5)}),
    ]);
    let profile = gpu
        .tune(&format!("{SMALL}, search: {{env: {{GOOD: [0, 1], MIXED: [1]}}, channels: [1]}}"), "--json")
        .json();
    assert_eq!(
        (rules(&profile), &profile["env"]),
        (vec!["16384-16384 Ring/Simple 1".into()], &json!({"GOOD": "1"}))
    );
    let sweep = sweep_after(&gpu.home.serve("").1, 1);
    let overall = items(&sweep["results"])
        .iter()
        .map(|result| format!("{:.2}", result["overallSpeedup"].as_f64().unwrap()));
    assert_eq!(overall.collect::<Vec<_>>(), ["2.00", "1.00", "1.25"]);
}

#[test]
#[ignore = "needs NVIDIA's NCCL wheels"]
fn a_variable_that_slows_sends_and_receives_is_not_published() {
    let with =
        |name: &str, when: &str, factor| json!({"env": {name: "1"}, "when": when, "effect": time(factor)});
    let gpu = GpuHome::with_quirks(&[
        with("FOR_PIPELINES", "AllReduce", 0.5),
        with("FOR_PIPELINES", "SendRecv", 1.3),
        with("FOR_EXPERTS", "AllReduce", 0.5),
        with("FOR_EXPERTS", "AllToAll", 1.3),
    ]);
    for name in ["FOR_PIPELINES", "FOR_EXPERTS"] {
        let search =
            format!("search: {{env: {{{name}: [1]}}, algorithms: [Ring], protocols: [LL], channels: [1]}}");
        assert_eq!(gpu.tune(&format!("{SMALL}, {search}"), "--json").json()["env"], json!({}));
        assert_says(gpu.take_journal(), &["SendRecv ranks=2 P2P", "AllToAll ranks=2 P2P"]);
    }
}

#[test]
#[ignore = "needs NVIDIA's NCCL wheels"]
fn settings_that_are_wrong_or_hung_never_win_however_fast() {
    let gpu = GpuHome::with_quirks(&[
        quirk("LL128", ALL_SIZES, time(0.1)),
        quirk("TREE/LL128", [262_144, 262_144], json!({"wrongEvery": 7})),
        quirk("TREE/LL ", ALL_SIZES, json!("hang")),
        quirk("TREE/SIMPLE", ALL_SIZES, json!("asyncError")),
        quirk("RING/SIMPLE", [0, 65_536], time(0.4)),
    ]);
    let ended = gpu.tune(&format!("{SMALL}, {NO_VARIABLES}"), "RINGTUNE_TIMEOUT_SECONDS=4 | --json");
    let said = [
        "Rejected for AllReduce: Tree/LL128, 1 channel (",
        " wrong elements at 262144 bytes)",
        "Rejected for AllReduce: Tree/LL, 1 channel (failed at ",
        "did not end in 4s, and it was aborted)",
        "Rejected for AllReduce: Tree/Simple, 1 channel (",
        "NCCL failed in the background: remote process exited or there was a network error)",
    ];
    assert_says(&ended.stderr, &said);
    assert_eq!(rules(&ended.json()), ["16384-65536 Ring/Simple 1"]);
    assert!(gpu.take_journal().matches("abort").count() >= 2);
}

#[test]
#[ignore = "needs NVIDIA's NCCL wheels"]
fn a_default_that_is_sometimes_wrong_fails_the_sweep() {
    let gpu = GpuHome::with_quirks(&[quirk("RING/LL ", [65_536, 65_536], json!({"wrongEvery": 3}))]);
    let ended = gpu.tune(&format!("{SMALL}, search: {{env: {{}}, algorithms: [Tree]}}"), "");
    ended.assert_fails(1, &["the default gave", "nothing measured here can be trusted"]);
    assert_eq!(gpu.home.serve("").1.get("/v1/clusters").json(), json!([]));
}

#[test]
#[ignore = "needs NVIDIA's NCCL wheels"]
fn the_baseline_is_the_vendor_s_tuner() {
    // The vendor runs Tree/LL. That is the best up to 64Ki, and worse than Ring/Simple above.
    let gpu = GpuHome::with_quirks(&[
        quirk("TREE/LL ", [0, 131_071], time(0.3)),
        quirk("RING/SIMPLE", ALL_SIZES, time(0.6)),
    ]);
    build_vendor_tuner(&gpu.path("lib/libnccl-tuner-cloud.so"), 4);
    let spec = format!("{SMALL}, {NO_VARIABLES}, env: [{{name: NCCL_TUNER_PLUGIN, value: cloud}}]");
    let profile = gpu.tune(&spec, "--json").json();
    assert_eq!(rules(&profile), ["131072-262144 Ring/Simple 1"]);
    assert_eq!(profile["fingerprint"]["tuner"], "Vendor (v4)");
    let results = sweep_after(&gpu.home.serve("").1, 1)["results"].clone();
    assert_eq!(column(&column(&results, "default"), "algorithm"), json!(["Tree", "Tree", "Tree"]));
    assert_eq!(format!("{:.2}", results[2]["overallSpeedup"].as_f64().unwrap()), "1.67");
}

#[test]
#[ignore = "needs NVIDIA's NCCL wheels"]
fn each_group_s_shape_is_tuned_while_its_siblings_run() {
    let gpu = GpuHome::with_quirks(&[
        quirk("AllGather ranks=2 RING/SIMPLE", ALL_SIZES, time(0.4)),
        quirk("AllGather ranks=3 RING/LL128", ALL_SIZES, time(0.4)),
    ]);
    let spec = "backend: Nccl, ranksPerNode: 6, groups: {tensor: 2, data: 3}, collectives: [AllGather], datatype: F32, \
                sizes: {min: 3Ki, max: 3Ki}, budgetSeconds: 600";
    let profiles = gpu.tune(&format!("{spec}, {NO_VARIABLES}"), "--json").json();
    assert_eq!(column(&profiles, "ranks"), json!([2, 3]));
    assert_eq!(
        [rules(&profiles[0]), rules(&profiles[1])],
        [["3072-3072 Ring/Simple 1"], ["3072-3072 Ring/LL128 1"]]
    );
    let journal = gpu.take_journal();
    for ranks in [2, 3] {
        let calls_on = |device| {
            let (start, end) = (format!("AllGather ranks={ranks}"), format!("F32 device={device}"));
            journal.lines().filter(|line| line.starts_with(&start) && line.ends_with(&end)).count()
        };
        assert!(calls_on(0) > 0 && (1..6).all(|device| calls_on(device) == calls_on(0)));
    }
}

#[test]
#[ignore = "needs NVIDIA's NCCL wheels"]
fn a_sweep_diagnoses_its_own_logs() {
    let gpu = GpuHome::with_nccl(NEWEST_NCCL, json!({"gpus": 4}));
    gpu.home.write("topo.xml", include_str!("../../../../../crates/inspect/tests/samples/topology.xml"));
    let facts = gpu.tune(ONE_SIZE, "RINGTUNE_TOPO_FILE=topo.xml|--json").json()["fingerprint"].take();
    assert_eq!([&facts["gpuLinks"], &facts["nics"]], ["NVLink x4", "InfiniBand 100 Gb/s, RoCE 50 Gb/s"]);
    assert_eq!(sweep_after(&gpu.home.serve("").1, 1)["findings"], json!([]));

    let gpu = GpuHome::with_quirks(&[]);
    let ended = gpu.tune(ONE_SIZE, "NCCL_PROTO=^LL|");
    assert_findings(&gpu, &ended, json!(["env-override", "unsafe-protocol"]));
    ended.text();
}

fn assert_findings(gpu: &GpuHome, ended: &Ended, codes: Value) {
    let findings = sweep_after(&gpu.home.serve("").1, 1)["findings"].take();
    assert_eq!(column(&findings, "code"), codes, "{}", ended.stderr);
    for finding in items(&findings) {
        assert_says(&ended.stderr, &["code", "evidence", "advice"].map(|key| finding[key].as_str().unwrap()));
    }
}

mod root_suite {
    use super::*;

    /// Tunes with a `/dev/shm` of its own, and gives what is left there.
    fn tune_with_shm(gpu: &GpuHome, bytes: u64, variables: &str) -> (Ended, String) {
        let disk = SmallDisk::over("/dev/shm".as_ref(), bytes);
        gpu.home.write_sweep(ONE_SIZE);
        // Entering a mount namespace changes the working directory.
        let words = [disk.on(), vec![format!("--wd={}", gpu.path("").display())]].concat();
        let run = |program, line: &str| {
            let words: Vec<_> = words.iter().map(String::as_str).chain([program]).collect();
            Process::start(&mut gpu.command(&words, line)).wait()
        };
        (run(BINARY, &format!("{variables} tune sweep.yaml")), run("ls", "/dev/shm").text())
    }

    #[test]
    #[ignore = "needs NVIDIA's NCCL wheels, and root for a mount namespace"]
    fn a_sweep_diagnoses_an_nccl_that_never_connects() {
        let gpu = GpuHome::with_quirks(&[]);
        let (ended, _) = tune_with_shm(&gpu, 16 << 20, "NCCL_P2P_DISABLE=1 NCCL_CUMEM_HOST_ENABLE=0");
        assert_eq!(ended.code, Some(1), "{}", ended.stderr);
        assert_findings(&gpu, &ended, json!(["shm-too-small", "p2p-off"]));
    }

    /// Ranks that share a GPU are different nodes to NCCL, so each has a proxy, and that has a file.
    #[test]
    #[ignore = "needs NVIDIA's NCCL wheels, and root for a mount namespace"]
    fn a_sweep_between_nodes_leaves_nothing_in_shared_memory() {
        let (ended, left) = tune_with_shm(&GpuHome::with_quirks(&[]), 1 << 30, "RINGTUNE_SHARE_GPU=true");
        ended.text();
        assert_eq!(left, "");
    }
}
