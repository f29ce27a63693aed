//! What a scrape and an import cost a tuner on SQLite, at the usual size and at ten times that.
//!
//! `RINGTUNE_PROGRAM` names another build to measure.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use ringtune_testkit::{Api, Process, eventually, free_port, status_number};
use serde_json::{Value, json};

const TOKEN: &str = "a-benchmark-s-token";
const MAX_SCRAPE_MEGABYTES: u64 = 50;
const MAX_FETCH_TIME: Duration = Duration::from_millis(100);

struct Tuner {
    process: Process,
    api: Api,
}

impl Tuner {
    fn start(directory: &tempfile::TempDir) -> Self {
        let program = std::env::var("RINGTUNE_PROGRAM").unwrap_or(env!("CARGO_BIN_EXE_ringtune").into());
        let (mut command, address) = (Command::new(program), format!("127.0.0.1:{}", free_port()));
        command.args(["serve", "--listen", &address, "--data-dir"]).arg(directory.path());
        let process = Process::start(command.env("RINGTUNE_TOKEN", TOKEN));
        eventually("the tuner serves", || process.stderr().contains("serving").then_some(()));
        Self { process, api: Api::new(format!("http://{address}")).with_token(TOKEN) }
    }

    fn peak_megabytes(&self) -> u64 {
        status_number(self.process.id(), "VmHWM").unwrap() / 1000
    }

    /// Imports a run of the default and a faster one for each shape and collective, at ten sizes.
    fn import(&self, cluster: &str, shapes: u32, collectives: &[&str]) -> u16 {
        let run = |nodes: u32, collective: &str, (time_us, forced): (u32, Value)| {
            let time =
                |power: u32| json!({"bytes": 1024 << (2 * power), "timeUs": time_us, "isChecked": true});
            let fingerprint = json!({"source": "nccl-tests", "gpu": "Made-up GPU", "ncclVersion": "2.29.2"});
            json!({
                "run": format!("{nodes} {collective} {time_us}"), "collective": collective, "forced": forced,
                "testbed": {"hosts": [], "fingerprint": fingerprint, "nodes": nodes, "ranks": 8 * nodes, "datatype": "F32"},
                "times": Vec::from_iter((0..10).map(time)),
            })
        };
        let default = json!({"variables": {}, "pinsChannels": false, "enablesLl128": false});
        let mut ring = default.clone();
        (ring["variables"], ring["algorithm"]) = (json!({"NCCL_ALGO": "Ring"}), json!("Ring"));
        let mut runs = Vec::new();
        for (nodes, collective) in
            (1..=shapes).flat_map(|nodes| collectives.iter().map(move |one| (nodes, one)))
        {
            runs.extend([(20, default.clone()), (10, ring.clone())].map(|side| run(nodes, collective, side)));
        }
        let import = json!({"publishUnconfirmed": true, "recordings": runs});
        self.api.post(&format!("/v1/clusters/{cluster}/imports"), import).status
    }

    /// Runs `work` while fetching `path(n)` again and again. Returns the slowest fetch, and how many failed.
    fn while_fetching(&self, path: impl Fn(u32) -> String + Send, work: impl FnOnce()) -> (Duration, u32) {
        let (is_done, api) = (&AtomicBool::new(false), &self.api);
        std::thread::scope(|scope| {
            let fetcher = scope.spawn(move || {
                let (mut slowest, mut failed) = (Duration::ZERO, 0);
                for number in (0..).take_while(|_| !is_done.load(Ordering::Relaxed)) {
                    let start = Instant::now();
                    failed += u32::from(api.get(&path(number)).status != 200);
                    slowest = slowest.max(start.elapsed());
                    std::thread::sleep(Duration::from_millis(20));
                }
                (slowest, failed)
            });
            work();
            is_done.store(true, Ordering::Relaxed);
            fetcher.join().unwrap()
        })
    }
}

/// Prints a row, and says whether it is within the limits.
fn scrape(clusters: u32) -> bool {
    let directory = tempfile::tempdir().unwrap();
    let filler = Tuner::start(&directory);
    for cluster in 0..clusters {
        assert_eq!(
            filler.import(&format!("c{cluster}"), 10, &["AllReduce", "AllGather", "ReduceScatter"]),
            200
        );
    }
    drop(filler);
    let tuner = Tuner::start(&directory);
    // The tuner first loads every current revision.
    std::thread::sleep(Duration::from_secs(5));
    let (before, start, mut series) = (tuner.peak_megabytes(), Instant::now(), 0);
    let (slowest, failed) = tuner.while_fetching(
        |_| "/v1/clusters/c0/config?job=running".into(),
        || {
            for _ in 0..3 {
                series = tuner.api.count_lines("/metrics");
            }
        },
    );
    let (more, time) = (tuner.peak_megabytes() - before, start.elapsed() / 3);
    println!("| {clusters} | {series} | {time:.2?} | {before} MB | {more} MB | {slowest:.0?} |");
    series > 1800 * clusters as usize
        && more < MAX_SCRAPE_MEGABYTES
        && slowest < MAX_FETCH_TIME
        && failed == 0
}

fn import(shapes: u32) -> bool {
    let directory = tempfile::tempdir().unwrap();
    let tuner = Tuner::start(&directory);
    tuner.import("other", 1, &["AllReduce"]);
    let (start, mut status) = (Instant::now(), 0);
    let (slowest, failed) = tuner.while_fetching(
        |number| format!("/v1/clusters/other/config?job=new-{number}"),
        || status = tuner.import("east", shapes, &["AllReduce"]),
    );
    let time = start.elapsed();
    let revisions = tuner.api.get("/v1/clusters/east/revisions?limit=1000").json().as_array().unwrap().len();
    let files = std::fs::read_dir(directory.path()).unwrap();
    let bytes: u64 = files.map(|file| file.unwrap().metadata().unwrap().len()).sum();
    println!(
        "| {shapes} | {status} | {time:.2?} | {revisions} | {:.1} MB | {slowest:.0?} | {failed} |",
        bytes as f64 / 1e6
    );
    (status, revisions, failed) == (200, 1, 0)
}

fn main() {
    println!("| Shapes in one import | Status | Time | Revisions | Disk | Slowest new job | Jobs refused |");
    println!("|---|---|---|---|---|---|---|");
    let imports = [34, 336].map(import);
    println!("\n| Clusters of 10 shapes | Lines | A scrape | Memory before | More | Slowest fetch |");
    println!("|---|---|---|---|---|---|");
    let scrapes = [60, 600].map(scrape);
    assert_eq!(
        [imports, scrapes],
        [[true; 2]; 2],
        "a scrape may take {MAX_SCRAPE_MEGABYTES} MB, and a fetch {MAX_FETCH_TIME:?}"
    );
}
