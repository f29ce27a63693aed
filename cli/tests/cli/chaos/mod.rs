//! Seeded faults, injected into tuners, agents and jobs while they work. See docs/design/faults.md.

mod deployment;
mod fault;
mod fetches;
mod gateway;
mod inject;
mod launches;
mod nodes;
mod record;
mod replicas;
mod samples;
mod sweeps;
mod training;
mod tuners;

use std::sync::Arc;
use std::time::{Duration, Instant};

use deployment::Deployment;
use fault::Fault;
use rand::SeedableRng;
use rand_pcg::Pcg64 as Random;
use record::{Count, RunRecord};
use tuners::Storage;

/// What is added to each of ringtune's deadlines, for a machine that is busy.
const SLACK: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(10);

/// Whether `is_done` comes true within `limit`.
fn within(limit: Duration, mut is_done: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !is_done() {
        if start.elapsed() > limit {
            return false;
        }
        std::thread::sleep(POLL);
    }
    true
}

/// Injects the `faults` that are meant for `storage`, up to the first violation.
fn run_deployment(storage: Storage, faults: &[(Fault, u64)], seed: u64, record: &Arc<RunRecord>) {
    let mut faults = faults.iter().filter(|(fault, _)| fault.storage() == storage).peekable();
    if faults.peek().is_none() || record.has_violations() {
        return;
    }
    let mut deployment = Deployment::open(storage, seed, record);
    for (fault, seed) in faults.take_while(|_| !record.has_violations()) {
        let start = Instant::now();
        deployment.inject_fault(*fault, &mut Random::seed_from_u64(*seed));
        record.note_fault(*fault, start.elapsed());
    }
    deployment.close();
}

mod root_suite {
    mod postgres_suite {
        use super::super::*;

        fn setting(name: &str) -> Option<u64> {
            let text = std::env::var(name).ok()?;
            Some(text.parse().unwrap_or_else(|_| panic!("{name} is {text:?}; expected a whole number")))
        }

        #[test]
        #[ignore = "needs root, for namespaces, and PostgreSQL's programs"]
        fn no_fault_breaks_a_promise() {
            let count = setting("RINGTUNE_TEST_FAULTS").map_or(Fault::ALL.len(), |count| count as usize);
            let seed = setting("RINGTUNE_TEST_FAULT_SEED").unwrap_or(1);
            println!("Injecting {count} faults with seed {seed}");
            let (faults, record, start) = (Fault::plan(count, seed), Arc::default(), Instant::now());
            for storage in [Storage::Postgres, Storage::Sqlite] {
                // A deployment moves its thread to another network.
                std::thread::scope(|scope| {
                    drop(scope.spawn(|| run_deployment(storage, &faults, seed, &record)))
                });
            }
            println!("\nSeed {seed}, {} s\n\n{record}", start.elapsed().as_secs());
            assert!(!record.has_violations());
            if count >= Fault::ALL.len() {
                let idle: Vec<_> = Count::NEEDED.iter().filter(|count| record.get(**count) == 0).collect();
                assert!(idle.is_empty(), "the run proves nothing about {idle:?}");
            }
        }
    }
}
