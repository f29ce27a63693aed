//! The main job from end to end, on each release under test: a sweep, its profile, and a job that applies it.

use ringtune_testkit::{Process, Racks, assert_says, nccl_releases};
use serde_json::{Value, json};

use crate::common::{BINARY, TOKEN, column, items};
use crate::gpus::{ALL_SIZES, GpuHome, quirk};

const SWEEP: &str = "backend: Nccl, collectives: [AllReduce, AllGather], sizes: {min: 4Ki, max: 256Ki, factor: 8}, \
                     search: {env: {}}";
/// The sweep's three sizes of each collective, and one beyond them.
const CALLS: &str = "4096 32768 262144 4194304 gather=4096 gather=32768 gather=262144";
const LOGGED: &str = "NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,ENV,BOOTSTRAP,TUNING";

/// NCCL chooses neither of the two fast settings by itself. Two settings that it does not choose are slower.
fn machine(release: &str) -> GpuHome {
    let quirks = [
        quirk("AllReduce ranks=4 TREE/SIMPLE", [262_144, 262_144], json!({"time": 0.6})),
        quirk("AllReduce ranks=4 TREE/SIMPLE channels=1 ", [262_144, 262_144], json!({"time": 0.8})),
        quirk("AllGather ranks=4 RING/SIMPLE", [4096, 4096], json!({"time": 0.7})),
        quirk("TREE/SIMPLE", [4096, 4096], json!({"time": 1.5})),
        quirk("NVLS", ALL_SIZES, json!({"time": 1.2})),
    ];
    let gpu = GpuHome::with_nccl(release, json!({"quirks": quirks}));
    gpu.build_job();
    gpu
}

/// What NCCL's own TUNING lines say ran, in the words of the stand-in's journal.
fn logged_settings(log: &str) -> Vec<String> {
    let setting = |line: &str| {
        let (algorithm, rest) = line.split_once(" Bytes -> Algo ")?.1.split_once(" proto ")?;
        let (protocol, rest) = rest.split_once(" channel{Lo..Hi}={")?;
        let (low, high) = rest.split_once('}')?.0.split_once("..")?;
        let channels = high.parse::<u32>().ok()? - low.parse::<u32>().ok()? + 1;
        Some(format!("{algorithm}/{protocol} channels={channels}"))
    };
    log.lines().filter_map(setting).collect()
}

/// `run_job` runs [`CALLS`] after the given words, and returns NCCL's log.
fn check(gpu: &GpuHome, release: &str, profile: &Value, run_job: impl Fn(&str) -> String) {
    let planted = |key| column(&profile["rules"], key);
    assert_eq!(profile["fingerprint"]["ncclVersion"], release);
    assert_eq!(
        ["collective", "minBytes", "maxBytes", "algorithm", "protocol"].map(planted),
        [
            json!(["AllReduce", "AllGather"]),
            json!([262_144, 4096]),
            json!([262_144, 4096]),
            json!(["Tree", "Ring"]),
            json!(["Simple", "Simple"])
        ],
        "on {release}"
    );
    assert_eq!(planted("channels")[0], 1, "on {release}");

    let (_, untuned) = (run_job(""), gpu.kernels());
    let (log, tuned) = (run_job("out/ringtune exec --"), gpu.kernels());
    assert_eq!(logged_settings(&log), tuned, "on {release}");
    assert_eq!([&tuned[2], &tuned[4]], ["TREE/SIMPLE channels=1", "RING/SIMPLE channels=1"], "on {release}");
    let changed: Vec<_> = (0..untuned.len()).filter(|call| tuned[*call] != untuned[*call]).collect();
    assert_eq!(changed, [2, 4], "{untuned:?} became {tuned:?} on {release}");

    gpu.home.write("job.log", log);
    let diagnosis = gpu.run("doctor job.log").text();
    assert_says(&diagnosis, &[release]);
    // The two nodes really have no RDMA between them.
    let expected = if profile["nodes"] == 1 { json!([]) } else { json!(["socket-fallback"]) };
    assert_eq!(column(&gpu.run("doctor job.log --json").json()["findings"], "code"), expected, "{diagnosis}");
    assert!(!diagnosis.contains("WARN") && !diagnosis.contains("4Mi to 4Mi"), "{diagnosis}");
}

#[test]
#[ignore = "needs NVIDIA's NCCL wheels"]
fn one_nvswitch_node() {
    for release in nccl_releases() {
        let gpu = machine(&release);
        let profile = gpu.tune(&format!("{SWEEP}, ranksPerNode: 4"), "--json").json();
        assert_eq!(profile["fingerprint"]["transport"], "P2P");
        let (_tuner, api) = gpu.home.serve("");
        gpu.fetch(&api, "").text();
        check(&gpu, &release, &profile, |start| {
            gpu.shell(&format!("{LOGGED} JOB_RANKS=4 JOB_HERE=4"), &format!("{start} ./job {CALLS}")).text()
        });
    }
}

#[test]
#[ignore = "needs NVIDIA's NCCL wheels"]
fn selftest() {
    for release in nccl_releases() {
        let report =
            GpuHome::with_nccl(&release, json!({"gpus": 2})).run("selftest --backend nccl --json").json();
        assert_eq!(items(&report["checks"]).len(), 14);
        assert_says(&report, &[&release, "2 ranks, 24 channels, over P2P"]);
    }
}

mod root_suite {
    use super::*;

    #[test]
    #[ignore = "needs NVIDIA's NCCL wheels, and root for network namespaces"]
    fn two_nodes() {
        let racks = Racks::new([10_000; 4], 10_000);
        for release in nccl_releases() {
            let gpu = machine(&release);
            let start = |node: usize, script: &str| {
                let words = racks.on(node);
                let program: Vec<_> =
                    words.iter().map(String::as_str).chain(["sh", "-c", script, BINARY]).collect();
                let variables = format!(
                    "NCCL_SOCKET_IFNAME=eth0 NODE_RANK={node} MASTER_ADDR=10.0.0.1 MASTER_PORT=29500 RINGTUNE_TOKEN={TOKEN} \
                     JOB_RANKS=4 JOB_FIRST={}",
                    2 * node
                );
                Process::start(&mut gpu.command(&program, &variables))
            };
            let on_both =
                |script: &str| [0, 1].map(|node| start(node, script)).map(|process| process.wait().text());
            gpu.home.write_sweep(&format!("{SWEEP}, nodes: 2, ranksPerNode: 2"));
            let profile: Value = serde_json::from_str(&on_both("$0 tune sweep.yaml --json")[0]).unwrap();
            assert_eq!(
                (&profile["nodes"], &profile["fingerprint"]["transport"]),
                (&json!(2), &json!("NET/Socket, P2P"))
            );

            let _tuner = start(0, "exec $0 serve --listen 10.0.0.1:8080");
            on_both(
                "mkdir $NODE_RANK && $0 fetch --url http://10.0.0.1:8080 --cluster local --job j --out $NODE_RANK/out",
            );
            check(&gpu, &release, &profile, |words| {
                gpu.take_journal();
                let words = words.replace("out/", "$NODE_RANK/out/");
                on_both(&format!("{LOGGED} {words} ./job {CALLS}")).concat()
            });
        }
    }
}
