//! `ringtune bench` against Open MPI, in turns, on the same AllReduce. Needs `mpicc` and `mpirun`.
//!
//!     cargo bench --bench open_mpi [-- ROUNDS]

use std::path::Path;
use std::process::{Command, ExitCode};

use ringtune_model::Size;
use ringtune_testkit::Process;

const FIRST_BYTES: u64 = 8;
const LAST_BYTES: u64 = 64 << 20;
const USUAL_ROUNDS: usize = 9;

fn sizes() -> impl Iterator<Item = u64> {
    (FIRST_BYTES.ilog2()..=LAST_BYTES.ilog2()).map(|power| 1 << power)
}

fn run(command: &mut Command) -> String {
    Process::start(command).wait().text()
}

fn time_ringtune(transport: &str) -> Vec<f64> {
    let line =
        format!("bench all_reduce --ranks 2 -b {FIRST_BYTES} -e {LAST_BYTES} --json --transport {transport}");
    let mut bench = Command::new(env!("CARGO_BIN_EXE_ringtune"));
    let report = Process::start(bench.args(line.split(' ')).env_remove("RINGTUNE_PROFILE")).wait().json();
    report["rows"].as_array().unwrap().iter().map(|row| row["timeUs"].as_f64().unwrap()).collect()
}

fn time_open_mpi(program: &Path, transport: &str) -> Vec<f64> {
    // Version 5 calls its shared memory `sm`, and still answers to `vader`.
    let path = if transport == "shm" { "self,vader" } else { "self,tcp --mca btl_tcp_if_include lo" };
    let flags = format!("--allow-run-as-root -n 2 --bind-to core --mca pml ob1 --mca btl {path}");
    let mut mpirun = Command::new("mpirun");
    mpirun.args(flags.split(' ')).arg(program).args(sizes().map(|bytes| bytes.to_string()));
    // Otherwise Open MPI maps and unmaps its temporary buffers in every large call.
    mpirun.env("MALLOC_MMAP_MAX_", "0").env("MALLOC_TRIM_THRESHOLD_", "4000000000");
    run(&mut mpirun).lines().map(|line| line.parse().unwrap()).collect()
}

/// The least, the median and the greatest.
fn spread(values: impl Iterator<Item = f64>) -> [f64; 3] {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    [0, values.len() / 2, values.len() - 1].map(|index| values[index])
}

/// Prints one transport's table, and returns the geometric mean of its median ratios.
fn compare(program: &Path, transport: &str, rounds: usize) -> f64 {
    let pairs: Vec<_> = (0..rounds)
        .map(|round| {
            let first = (round % 2 == 0).then(|| time_ringtune(transport));
            let theirs = time_open_mpi(program, transport);
            (first.unwrap_or_else(|| time_ringtune(transport)), theirs)
        })
        .collect();
    println!("\nAllReduce, f32, 2 ranks, {transport}: medians of {rounds} rounds");
    println!(
        "{:>6} {:>14} {:>14} {:>7}  (least to greatest)",
        "size", "ringtune (us)", "Open MPI (us)", "ratio"
    );
    let mut log_sum = 0.0;
    for (row, bytes) in sizes().enumerate() {
        let [_, ours, _] = spread(pairs.iter().map(|(ours, _)| ours[row]));
        let [_, theirs, _] = spread(pairs.iter().map(|(_, theirs)| theirs[row]));
        let [least, ratio, greatest] = spread(pairs.iter().map(|(ours, theirs)| theirs[row] / ours[row]));
        println!(
            "{:>6} {ours:>14.2} {theirs:>14.2} {ratio:>7.2}  ({least:.2} to {greatest:.2})",
            Size(bytes)
        );
        log_sum += ratio.ln();
    }
    let mean = (log_sum / sizes().count() as f64).exp();
    println!("Geometric mean of Open MPI's time over ringtune's: {mean:.2} (target: at least 1)");
    mean
}

fn main() -> ExitCode {
    let rounds = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(USUAL_ROUNDS).max(1);
    let directory = tempfile::tempdir().unwrap();
    let program = directory.path().join("mpi_all_reduce");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../benches/mpi_all_reduce.c");
    run(Command::new("mpicc").args(["-O2", "-Wall", "-Werror", source, "-o"]).arg(&program));
    println!("{}", run(Command::new("mpirun").arg("--version")).lines().next().unwrap());
    let means = ["shm", "tcp"].map(|transport| compare(&program, transport, rounds));
    ExitCode::from(u8::from(means.iter().any(|mean| *mean < 1.0)))
}
