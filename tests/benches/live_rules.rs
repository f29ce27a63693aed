//! Tunes four local ranks, then times each published rule against the default in fresh processes. It also times
//! the largest prediction.

use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Instant;

use ringtune_testkit::Process;
use serde_json::Value;

const ROUNDS: usize = 11;
/// Four ranks share a buffer of `f32` equally at multiples of this.
const UNIT: u64 = 16;

fn run(directory: &Path, line: &str) -> Value {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ringtune"));
    command.args(line.split_whitespace()).arg("--json");
    Process::start(command.current_dir(directory).env("RINGTUNE_DATA_DIR", directory)).wait().json()
}

/// The default's time over the profile's, round by round, in rising order.
fn speedups(directory: &Path, collective: &str, bytes: u64) -> Vec<f64> {
    let time = |flags: &str| {
        let report = run(directory, &format!("bench {collective} --ranks 4 -b {bytes} -e {bytes} {flags}"));
        assert_eq!(report["rows"][0]["wrong"], 0);
        report["rows"][0]["timeUs"].as_f64().unwrap()
    };
    let mut speedups: Vec<_> = (0..ROUNDS).map(|_| time("") / time("--profile profile.json")).collect();
    speedups.sort_by(f64::total_cmp);
    speedups
}

fn main() -> ExitCode {
    let directory = tempfile::tempdir().unwrap();
    let (directory, start) = (directory.path(), Instant::now());
    let profile = run(directory, "tune --ranks 4");
    std::fs::write(directory.join("profile.json"), profile.to_string()).unwrap();
    let rules = profile["rules"].as_array().unwrap();
    println!(
        "{} rule(s) in {:.0} s. Fresh speedups are medians, with quartiles.",
        rules.len(),
        start.elapsed().as_secs_f64()
    );
    let mut slower = 0;
    for rule in rules {
        let [collective, algorithm] = ["collective", "algorithm"].map(|key| rule[key].as_str().unwrap());
        let [least, most] = ["minBytes", "maxBytes"].map(|key| rule[key].as_u64().unwrap());
        let mut edges = vec![least.next_multiple_of(UNIT), most - most % UNIT];
        edges.dedup();
        for bytes in edges {
            let found = speedups(directory, collective, bytes);
            let [lower, median, upper] = [1, 2, 3].map(|quarter| found[quarter * ROUNDS / 4]);
            println!(
                "{collective} at {bytes} by {algorithm}: published {}, fresh {median:.2} ({lower:.2}-{upper:.2})",
                rule["speedup"]
            );
            slower += usize::from(median < 1.0);
        }
    }
    println!("Slower than the default: {slower} (limit 0)");

    let start = Instant::now();
    run(directory, "predict all_reduce 1G --ranks 16384");
    let seconds = start.elapsed().as_secs_f64();
    println!("A prediction for 16,384 ranks from that sweep: {seconds:.2} s (limit 1 s)");
    ExitCode::from(u8::from(slower > 0 || seconds >= 1.0))
}
