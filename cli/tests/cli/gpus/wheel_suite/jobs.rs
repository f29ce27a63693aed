//! From a published profile to the choices of an unmodified job.

use ringtune_testkit::{
    Api, NCCL_WITHOUT_PLUGIN_PATHS, NEWEST_NCCL, OLDEST_NCCL, Process, assert_says, build_vendor_tuner,
    nccl_library,
};
use serde_json::json;

use crate::common::{BINARY, column};
use crate::gpus::{GpuHome, SMALL, quirk};

/// Both edges of the rule, and the sizes just outside it.
const SIZES: &str = "32767 32768 131072 131073";
const TUNED: [&str; 4] =
    ["RING/LL channels=3", "TREE/LL128 channels=1", "TREE/LL128 channels=1", "RING/LL channels=17"];
const UNTUNED: [&str; 4] =
    ["RING/LL channels=3", "RING/LL channels=4", "RING/LL channels=16", "RING/LL channels=17"];
const VALUE: &str = "it's $(x), `y`";

/// A machine with one rule, confirmed under one variable, and the tuner that serves it.
fn tuned(release: &str) -> (GpuHome, Process, Api) {
    let quirks = [
        quirk("TREE/LL128", [30_000, 140_000], json!({"time": 0.4})),
        json!({"env": {"FLAVOUR": VALUE}, "effect": {"time": 0.9}}),
    ];
    let gpu = GpuHome::with_nccl(release, json!({"quirks": quirks}));
    let search =
        json!({"env": {"FLAVOUR": [VALUE]}, "algorithms": ["Tree"], "protocols": ["LL128"], "channels": [1]});
    gpu.tune(&format!("{SMALL}, search: {search}"), "").text();
    gpu.build_job();
    let (tuner, api) = gpu.home.serve("");
    (gpu, tuner, api)
}

#[test]
#[ignore = "needs NVIDIA's NCCL wheels"]
fn exec_and_the_environment_file_apply_the_profile_on_each_way_of_loading_a_plugin() {
    for version in [NCCL_WITHOUT_PLUGIN_PATHS, NEWEST_NCCL] {
        let (gpu, _tuner, api) = tuned(version);
        gpu.fetch(&api, "--format env").text();
        gpu.shell("", &format!("./job {SIZES}")).text();
        assert_eq!(gpu.kernels(), UNTUNED);
        let job = format!(r#"sh -c 'echo "$FLAVOUR"; ./job {SIZES}'"#);
        for start in ["out/ringtune exec --", ". out/nccl.env; . out/nccl.env;"] {
            assert_eq!(gpu.shell("", &format!("{start} {job}")).text(), format!("{VALUE}\n"));
            assert_eq!(gpu.kernels(), TUNED, "{start} on {version}");
        }
        let exported = std::fs::read_to_string(gpu.path("out/nccl.env")).unwrap();
        assert_says(&exported, &[&format!("for NCCL {version} only, from revision 1")]);
        assert!(
            !exported.contains("export NCCL_ALGO") && !exported.contains("export NCCL_PROTO"),
            "{exported}"
        );
    }
}

#[test]
#[ignore = "needs NVIDIA's NCCL wheels"]
fn a_job_keeps_its_vendor_s_tuner_where_no_rule_applies() {
    let (gpu, _tuner, api) = tuned(NEWEST_NCCL);
    gpu.fetch(&api, "--format env").text();
    build_vendor_tuner(&gpu.path("lib/libnccl-tuner-cloud.so"), 5);
    for start in ["out/ringtune exec -- out/ringtune exec --", ". out/nccl.env; . out/nccl.env;"] {
        gpu.shell("NCCL_TUNER_PLUGIN=cloud", &format!("{start} ./job 32767 32768")).text();
        assert_eq!(gpu.kernels(), ["TREE/LL channels=3", "TREE/LL128 channels=1"], "{start}");
    }
}

#[test]
#[ignore = "needs NVIDIA's NCCL wheels"]
fn another_nccl_or_gpu_changes_nothing_and_a_broken_plugin_starts_nothing() {
    let (mut gpu, _tuner, api) = tuned(NEWEST_NCCL);
    // An init container that asks for no GPU sees none, so each `exec` has to look for itself.
    gpu.machine["gpus"] = json!(0);
    gpu.fetch(&api, "--format env").text();
    gpu.machine["gpus"] = json!(2);
    let exec = format!(r#"out/ringtune exec -- sh -c 'echo "$FLAVOUR$NCCL_TUNER_PLUGIN"; ./job {SIZES}'"#);
    for (key, value, warning) in [
        ("model", json!("Newer GPU"), "not \"Newer GPU\""),
        ("nccl", json!(nccl_library(OLDEST_NCCL)), "NCCL 2.32.7, not 2.24.3"),
    ] {
        gpu.machine[key] = value;
        let ended = gpu.shell("", &exec);
        assert_says(&ended.stderr, &["is not applied", warning]);
        assert_eq!((ended.text(), &gpu.kernels()[1..]), ("\n".into(), &UNTUNED.map(String::from)[1..]));
    }
    let sourced = gpu.shell("", &format!(". out/nccl.env; ./job {SIZES}"));
    assert_says(&sourced.stderr, &["ringtune: NCCL keeps its own choices", "NCCL 2.32.7, not 2.24.3"]);
    assert_eq!(gpu.kernels()[1..], UNTUNED[1..]);

    gpu.install_nccl(NEWEST_NCCL);
    gpu.shell("", &format!("out/ringtune exec --gpu 'Stand-in GPU' -- ./job {SIZES}")).text();
    assert_eq!(gpu.kernels(), TUNED);

    let exec = "out/ringtune exec -- echo started";
    gpu.machine["model"] = json!("Stand-in GPU");
    gpu.machine["gpus"] = json!(-1);
    gpu.shell("", exec).assert_fails(1, &["driver does not start", "--gpu", "the command was not started"]);
    gpu.machine["gpus"] = json!(2);
    gpu.home.write("out/libnccl-tuner-ringtune.so", "cut short");
    gpu.shell("", exec).assert_fails(1, &["the plugin does not load", "the command was not started"]);
    std::fs::remove_file(gpu.path("out/libnccl-tuner-ringtune.so")).unwrap();
    gpu.shell("", exec)
        .assert_fails(1, &["libnccl-tuner-ringtune.so is not beside", "the command was not started"]);
}

#[test]
#[ignore = "needs NVIDIA's NCCL wheels"]
fn the_first_fetch_decides_for_every_node_whether_the_profile_is_stale() {
    let (mut gpu, _tuner, api) = tuned(NEWEST_NCCL);
    let (measured, newer) = ("Stand-in GPU", "Newer GPU");
    for (job, models, profiles, choices) in
        [("fits", [measured, newer], 1, TUNED), ("stale", [newer, measured], 0, UNTUNED)]
    {
        for model in models {
            gpu.machine["model"] = json!(model);
            let ended =
                gpu.run(&format!("fetch --url {} --cluster local --job {job} --out out --json", api.url));
            assert_eq!(ended.stderr.contains("which fetched first"), model != models[0], "{}", ended.stderr);
            let report = ended.json();
            assert_eq!(report["profiles"], profiles, "{job} on {model}");
            assert_eq!(report["stale"].to_string().contains(newer), profiles == 0, "{report}");
            gpu.shell("", &format!("out/ringtune exec -- ./job {SIZES}")).text();
            assert_eq!(gpu.kernels(), choices, "{job} on {model}");
        }
    }
    let fetch = |query: &str| api.get(&format!("/v1/clusters/local/config?job=upgraded{query}"));
    for answer in [fetch("&ncclVersion=2.31.2"), fetch("&ncclVersion=2.32.7"), fetch("")] {
        assert_says(answer.header("ringtune-fit"), &["stale=", "ncclVersion=2.31.2"]);
        assert_eq!(answer.json(), json!([]));
    }
}

#[test]
#[ignore = "needs NVIDIA's NCCL wheels"]
fn versions_stand_side_by_side_and_an_export_is_for_one_of_them() {
    let (mut gpu, _tuner, api) = tuned(NEWEST_NCCL);
    gpu.machine["quirks"] = json!([]);
    gpu.install_nccl(OLDEST_NCCL);
    gpu.tune(&format!("{SMALL}, search: {{env: {{}}, protocols: [LL], channels: [1]}}"), "").text();
    let get = |query: &str| api.get(&format!("/v1/clusters/local/config?{query}"));
    let versions = column(&column(&get("").json(), "fingerprint"), "ncclVersion");
    assert_eq!(versions, json!(["2.32.7", "2.24.3"]));
    assert_eq!(get("backend=Nccl&nodes=1&ranks=2&ncclVersion=v2.32.7-1").json()["env"]["FLAVOUR"], VALUE);

    assert_says(get("format=env").problem(400), &["ncclVersion", "2.24.3, 2.32.7"]);
    assert_says(get("format=env&ncclVersion=2.20.5").problem(400), &["cannot load the plugin"]);
    assert_says(get("format=csv&backend=Cpu").problem(400), &["for Nccl only"]);
    assert!(!get("format=env&ncclVersion=2.31.2").text.contains("export"));
    assert!(!get("format=env&ncclVersion=2.24.3").text.contains("export"));
    assert_says(
        get("format=env&ncclVersion=2.32.7").text,
        &["NCCL_TUNER_PLUGIN=/ringtune/libnccl-tuner-ringtune.so"],
    );

    gpu.fetch(&api, "--format csv").assert_fails(2, &["--nccl-version", "2.24.3, 2.32.7"]);
    assert!(!gpu.path("out").exists());
    gpu.fetch(&api, "--format csv,yaml --nccl-version 2.32.7").text();
    let read = |name: &str| std::fs::read_to_string(gpu.path(name)).unwrap();
    let csv = get("format=csv&ncclVersion=2.32.7");
    assert_eq!(
        (csv.header("content-type"), &csv.text),
        ("text/csv; charset=utf-8", &read("out/nccl_tuner.conf"))
    );
    let rows: Vec<_> = csv.text.lines().filter(|line| line.ends_with(",1,2")).collect();
    let expected = ["allreduce,32768,131072,tree,ll128,1,1,2", "allreduce,0,999999999999999,ring,ll,0,1,2"];
    assert_eq!(rows, expected);
    assert_eq!(read("out/profile.yaml"), get("format=yaml").text);

    gpu.install_nccl(NEWEST_NCCL);
    let bench = "bench all_reduce --backend nccl --ranks 2 -b 32K -e 32K --json";
    let report = Process::start(&mut gpu.command(&[BINARY], &format!("{bench} --profile out/profile.yaml")))
        .wait()
        .json();
    assert_eq!(
        (&report["rows"][0]["algorithm"], &report["profileDigest"]),
        (&json!("Tree"), &get("").json()[0]["digest"])
    );
}
