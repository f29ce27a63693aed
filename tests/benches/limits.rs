//! The engine's limits: memory beyond the user's buffers, how soon a killed rank fails the others,
//! and that the compiler has left no reduction kernel far slower than a copy.
//!
//!     cargo bench --bench limits

use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use ringtune_core::{DataType, ReduceOp};
use ringtune_testkit::{Process, eventually, free_port, status_number};

const RANKS: usize = 4;
const MAX_EXTRA_MIB: f64 = 64.0;
const MAX_NOTICE: Duration = Duration::from_secs(2);
const MAX_KERNEL_SLOWDOWN: f64 = 4.0;

/// Ranks that repeat one AllReduce until they are killed.
fn busy_job(flags: &str) -> Vec<Process> {
    let port = free_port().to_string();
    let start = |rank: usize| {
        let mut bench = Command::new(env!("CARGO_BIN_EXE_ringtune"));
        bench.args(["bench", "all_reduce", "-w", "4000000000"]).args(flags.split(' '));
        bench.env("RANK", rank.to_string()).env("WORLD_SIZE", RANKS.to_string());
        Process::start(bench.env("MASTER_ADDR", "127.0.0.1").env("MASTER_PORT", &port))
    };
    let ranks: Vec<_> = (0..RANKS).map(start).collect();
    eventually("the ranks connect", || ranks[0].stdout().contains("busbw").then_some(()));
    ranks
}

/// The largest peak resident size of a rank's whole process, less its input and output.
fn extra_mib(transport: &str, setting: &str, mib: u64) -> f64 {
    let ranks = busy_job(&format!("-b {mib}M -e {mib}M --transport {transport} {setting}"));
    std::thread::sleep(Duration::from_secs(2 + mib / 32));
    let peak = ranks.iter().map(|rank| status_number(rank.id(), "VmHWM").unwrap()).max().unwrap();
    peak as f64 / 1024.0 - 2.0 * mib as f64
}

/// From a SIGKILL to the exit of the last other rank.
fn notice(transport: &str, victim: usize) -> Duration {
    let mut ranks = busy_job(&format!("-b 1M -e 1M --transport {transport}"));
    std::thread::sleep(Duration::from_millis(200));
    let start = Instant::now();
    drop(ranks.remove(victim));
    ranks.into_iter().for_each(|rank| rank.wait().assert_fails(1, &[&format!("rank {victim} ")]));
    start.elapsed()
}

/// A 256 KiB ReduceScatter's time over that of the AllGather that moves the same bytes.
fn kernel_cost(datatype: DataType, op: ReduceOp) -> f64 {
    let time = |collective| {
        let line = format!("bench {collective} --ranks 2 -b 256K -e 256K -d {datatype} -o {op} --json");
        let report =
            Process::start(Command::new(env!("CARGO_BIN_EXE_ringtune")).args(line.split(' '))).wait();
        report.json()["rows"][0]["timeUs"].as_f64().unwrap()
    };
    let mut ratios = [(); 3].map(|()| time("reduce_scatter") / time("all_gather"));
    ratios.sort_by(f64::total_cmp);
    ratios[1]
}

fn main() -> ExitCode {
    let mut holds = true;
    println!("MiB per rank beyond its buffers, for messages of 32 and 320 MiB (limit: {MAX_EXTRA_MIB})");
    for transport in ["shm", "tcp"] {
        for setting in ["--channels 1", "--algorithm two_shot --channels 16 --chunk-bytes 512K"] {
            let [small, large] = [32, 320].map(|mib| extra_mib(transport, setting, mib));
            println!("  {transport} {small:5.1} {large:5.1}  {setting}");
            holds &= small.max(large) <= MAX_EXTRA_MIB;
        }
    }
    println!("From SIGKILL to the last survivor's exit, the longest of 12 (limit: {MAX_NOTICE:?})");
    for transport in ["shm", "tcp"] {
        let longest = (0..12).map(|round| notice(transport, round % RANKS)).max().unwrap();
        println!("  {transport} {longest:.2?}");
        holds &= longest <= MAX_NOTICE;
    }
    let ops = [ReduceOp::Sum, ReduceOp::Max];
    println!(
        "Reducing over copying, for {ops:?} with {} (limit: {MAX_KERNEL_SLOWDOWN})",
        ringtune_engine::instruction_set()
    );
    for &datatype in DataType::ALL {
        let [sum, max] = ops.map(|op| kernel_cost(datatype, op));
        println!("  {datatype:4} {sum:5.2} {max:5.2}");
        holds &= sum.max(max) <= MAX_KERNEL_SLOWDOWN;
    }
    ExitCode::from(u8::from(!holds))
}
