//! From a published profile to the choices of an unmodified job.

use ringtune_testkit::{Api, Ended, Process, assert_says, build_vendor_tuner, compile_c};
use serde_json::json;

use super::{GpuHome, SMALL, quirk};
use crate::common::{BINARY, column};

/// Both edges of the rule, and the sizes just outside it.
const SIZES: &str = "32767 32768 131072 131073";
const TUNED: [&str; 4] =
    ["RING/LL channels=8", "TREE/LL128 channels=4", "TREE/LL128 channels=4", "RING/SIMPLE channels=8"];
const UNTUNED: [&str; 4] =
    ["RING/LL channels=8", "RING/LL channels=8", "RING/SIMPLE channels=8", "RING/SIMPLE channels=8"];
const VALUE: &str = "it's $(x), `y`";

/// A machine with one rule, confirmed under one variable, and the tuner that serves it.
fn tuned(version: u32) -> (GpuHome, Process, Api) {
    let quirks = [
        quirk("TREE/LL128", [30_000, 140_000], json!({"time": 0.4})),
        json!({"env": {"FLAVOUR": VALUE}, "effect": {"time": 0.9}}),
    ];
    let gpu = GpuHome::new(json!({"quirks": quirks, "version": version}));
    let search = json!({"env": {"FLAVOUR": [VALUE]}, "algorithms": ["Tree"], "protocols": ["LL128"]});
    gpu.tune(&format!("{SMALL}, search: {search}"), "").text();
    let library = gpu.path("lib");
    let flags = [&format!("-L{}", library.display()), "-l:libnccl.so.2"];
    compile_c("cli/tests/cli/gpus/job.c", &gpu.path("job"), &flags);
    let (tuner, api) = gpu.home.serve("");
    (gpu, tuner, api)
}

impl GpuHome {
    fn fetch(&self, api: &Api, flags: &str) -> Ended {
        self.run(&format!("fetch --url {} --cluster local --job j --out out {flags}", api.url))
    }

    /// Runs `script` as a job's container would, with nothing of ringtune's but what was fetched.
    fn shell(&self, variables: &str, script: &str) -> Ended {
        self.take_journal();
        let mut command = self.command(&["sh", "-c", script], variables);
        Process::start(command.env_remove("RINGTUNE_NCCL_PLUGIN")).wait()
    }

    /// What rank 0 of the last job ran.
    fn choices(&self) -> Vec<String> {
        let journal = self.take_journal();
        let own = journal.lines().filter(|line| line.ends_with("device=0"));
        own.map(|line| line.split(' ').skip(2).take(2).collect::<Vec<_>>().join(" ")).collect()
    }
}

#[test]
fn exec_and_the_environment_file_apply_the_profile_on_each_way_of_loading_a_plugin() {
    for (code, version) in [(22_403, "2.24.3"), (22_703, "2.27.3"), (23_007, "2.30.7")] {
        let (gpu, _tuner, api) = tuned(code);
        gpu.fetch(&api, "--format env").text();
        gpu.shell("", &format!("./job {SIZES}")).text();
        assert_eq!(gpu.choices(), UNTUNED);
        let job = format!(r#"sh -c 'echo "$FLAVOUR"; ./job {SIZES}'"#);
        for start in ["out/ringtune exec --", ". out/nccl.env; . out/nccl.env;"] {
            assert_eq!(gpu.shell("", &format!("{start} {job}")).text(), format!("{VALUE}\n"));
            assert_eq!(gpu.choices(), TUNED, "{start} on {version}");
        }
        let exported = std::fs::read_to_string(gpu.path("out/nccl.env")).unwrap();
        assert_says(&exported, &[&format!("for NCCL {version} only, from revision 1")]);
        assert!(!exported.contains("NCCL_ALGO") && !exported.contains("NCCL_PROTO"), "{exported}");
    }
}

#[test]
fn a_job_keeps_its_vendor_s_tuner_where_no_rule_applies() {
    let (gpu, _tuner, api) = tuned(23_007);
    gpu.fetch(&api, "--format env").text();
    build_vendor_tuner(&gpu.path("lib/libnccl-tuner-cloud.so"), 5);
    for start in ["out/ringtune exec -- out/ringtune exec --", ". out/nccl.env; . out/nccl.env;"] {
        gpu.shell("NCCL_TUNER_PLUGIN=cloud", &format!("{start} ./job 32767 32768")).text();
        assert_eq!(gpu.choices(), ["TREE/LL channels=3", "TREE/LL128 channels=4"], "{start}");
    }
}

#[test]
fn another_nccl_or_gpu_changes_nothing_and_a_broken_plugin_starts_nothing() {
    let (mut gpu, _tuner, api) = tuned(23_007);
    // An init container that asks for no GPU sees none, so each `exec` has to look for itself.
    let machine = std::mem::replace(&mut gpu.machine, json!({"gpus": 0}));
    gpu.fetch(&api, "--format env").text();
    gpu.machine = machine;
    let exec = format!(r#"out/ringtune exec -- sh -c 'echo "$FLAVOUR$NCCL_TUNER_PLUGIN"; ./job {SIZES}'"#);
    for (key, value, warning) in [
        ("model", json!("Newer GPU"), "not \"Newer GPU\""),
        ("version", json!(23_102), "NCCL 2.30.7, not 2.31.2"),
    ] {
        gpu.machine[key] = value;
        let ended = gpu.shell("", &exec);
        assert_says(&ended.stderr, &["is not applied", warning]);
        assert_eq!((ended.text(), gpu.choices()), ("\n".into(), UNTUNED.map(String::from).into()));
    }
    let sourced = gpu.shell("", &format!(". out/nccl.env; ./job {SIZES}"));
    assert_says(&sourced.stderr, &["ringtune: NCCL keeps its own choices", "NCCL 2.30.7, not 2.31.2"]);
    assert_eq!(gpu.choices(), UNTUNED);

    gpu.machine["version"] = json!(23_007);
    gpu.shell("", &format!("out/ringtune exec --gpu 'Stand-in GPU' -- ./job {SIZES}")).text();
    assert_eq!(gpu.choices(), TUNED);

    let exec = "out/ringtune exec -- echo started";
    gpu.machine = json!({"gpus": -1});
    gpu.shell("", exec).assert_fails(1, &["driver does not start", "--gpu", "the command was not started"]);
    gpu.machine = json!({});
    gpu.home.write("out/libnccl-tuner-ringtune.so", "cut short");
    gpu.shell("", exec).assert_fails(1, &["the plugin does not load", "the command was not started"]);
    std::fs::remove_file(gpu.path("out/libnccl-tuner-ringtune.so")).unwrap();
    gpu.shell("", exec)
        .assert_fails(1, &["libnccl-tuner-ringtune.so is not beside", "the command was not started"]);
}

#[test]
fn the_first_fetch_decides_for_every_node_whether_the_profile_is_stale() {
    let (mut gpu, _tuner, api) = tuned(23_007);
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
            assert_eq!(gpu.choices(), choices, "{job} on {model}");
        }
    }
    let fetch = |query: &str| api.get(&format!("/v1/clusters/local/config?job=upgraded{query}"));
    for answer in [fetch("&ncclVersion=2.31.2"), fetch("&ncclVersion=2.30.7"), fetch("")] {
        assert_says(answer.header("ringtune-fit"), &["stale=", "ncclVersion=2.31.2"]);
        assert_eq!(answer.json(), json!([]));
    }
}

#[test]
fn versions_stand_side_by_side_and_an_export_is_for_one_of_them() {
    let (mut gpu, _tuner, api) = tuned(23_007);
    gpu.machine = json!({"version": 22_803, "journal": gpu.path("journal")});
    gpu.tune(&format!("{SMALL}, search: {{env: {{}}, protocols: [LL]}}"), "").text();
    let get = |query: &str| api.get(&format!("/v1/clusters/local/config?{query}"));
    let versions = column(&column(&get("").json(), "fingerprint"), "ncclVersion");
    assert_eq!(versions, json!(["2.28.3", "2.30.7"]));
    assert_eq!(get("backend=Nccl&nodes=1&ranks=2&ncclVersion=v2.30.7-1").json()["env"]["FLAVOUR"], VALUE);

    assert_says(get("format=env").problem(400), &["ncclVersion", "2.28.3, 2.30.7"]);
    assert_says(get("format=env&ncclVersion=2.20.5").problem(400), &["cannot load the plugin"]);
    assert_says(get("format=csv&backend=Cpu").problem(400), &["for Nccl only"]);
    assert!(!get("format=env&ncclVersion=2.31.2").text.contains("export"));
    assert!(!get("format=env&ncclVersion=2.28.3").text.contains("export"));
    assert_says(
        get("format=env&ncclVersion=2.30.7").text,
        &["NCCL_TUNER_PLUGIN=/ringtune/libnccl-tuner-ringtune.so"],
    );

    gpu.fetch(&api, "--format csv").assert_fails(2, &["--nccl-version", "2.28.3, 2.30.7"]);
    assert!(!gpu.path("out").exists());
    gpu.fetch(&api, "--format csv,yaml --nccl-version 2.30.7").text();
    let read = |name: &str| std::fs::read_to_string(gpu.path(name)).unwrap();
    let csv = get("format=csv&ncclVersion=2.30.7");
    assert_eq!(
        (csv.header("content-type"), &csv.text),
        ("text/csv; charset=utf-8", &read("out/nccl_tuner.conf"))
    );
    let rows: Vec<_> = csv.text.lines().filter(|line| line.ends_with(",1,2")).collect();
    let expected = [
        "allreduce,32768,131072,tree,ll128,4,1,2",
        "allreduce,0,131071,ring,ll,0,1,2",
        "allreduce,131072,999999999999999,ring,simple,0,1,2",
    ];
    assert_eq!(rows, expected);
    assert_eq!(read("out/profile.yaml"), get("format=yaml").text);

    gpu.machine["version"] = json!(23_007);
    let bench = "bench all_reduce --backend nccl --ranks 2 -b 32K -e 32K --json";
    let report = Process::start(&mut gpu.command(&[BINARY], &format!("{bench} --profile out/profile.yaml")))
        .wait()
        .json();
    assert_eq!(
        (&report["rows"][0]["algorithm"], &report["profileDigest"]),
        (&json!("Tree"), &get("").json()[1]["digest"])
    );
}
