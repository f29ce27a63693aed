//! How long 64 processes take to start, meet and finish their first AllReduce, and how many connections they open.

#[path = "../../engine/tests/processes/mod.rs"]
mod processes;

use std::process::ExitCode;
use std::time::Duration;

use processes::{Processes, needed, serve_if_rank};
use ringtune_engine::{Algorithm, Transport};

const RANKS: u32 = 64;
const ROUNDS: usize = 5;
const MAX_TIME: Duration = Duration::from_secs(5);

fn main() -> ExitCode {
    serve_if_rank();
    println!(
        "{RANKS} ranks, {ROUNDS} rounds; the target is {MAX_TIME:?}. {} connections are to rank 0.",
        RANKS - 1
    );
    println!(
        "{:<10} {:<18} {:>8} {:>8} {:>12} {:>7}",
        "Transport", "Algorithm", "Median", "Slowest", "Connections", "Needed"
    );
    let mut is_met = true;
    for transport in [Transport::Shm, Transport::Tcp] {
        // OneShot joins every pair, which is the most that any schedule can ask for.
        for algorithm in [Algorithm::Ring, Algorithm::RecursiveDoubling, Algorithm::OneShot] {
            let needed = needed(RANKS, transport, algorithm);
            let (mut times, mut held) = (Vec::new(), Vec::new());
            for _ in 0..ROUNDS {
                let mut job = Processes::run(RANKS, transport, algorithm, &[]);
                held = job.holdings();
                is_met &= job.time < MAX_TIME && held == needed;
                times.push(job.time.as_secs_f64());
            }
            times.sort_by(f64::total_cmp);
            let [held, needed] =
                [held, needed].map(|ranks| ranks.iter().map(|one| one.connections).sum::<usize>() / 2);
            let (median, slowest) = (times[ROUNDS / 2], times[ROUNDS - 1]);
            println!("{transport:<10} {algorithm:<18} {median:>7.2}s {slowest:>7.2}s {held:>12} {needed:>7}");
        }
    }
    if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
