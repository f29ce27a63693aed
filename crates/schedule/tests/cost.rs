//! The cost model's counts against the verifier's, and fitting.

use ringtune_core::{Algorithm, Collective};
use ringtune_schedule::{Counts, Layout, LinkCost, Pattern, Program, QUEUE_DEPTH, Schedule, verify};

#[test]
fn the_counts_are_those_of_the_proved_schedules() {
    for ranks in (2..=33).chain([64, 100]) {
        for &collective in Collective::ALL {
            for &algorithm in Algorithm::for_collective(collective) {
                let pattern = Pattern { receiver: ranks - 1, ..Pattern::new(collective, algorithm) };
                let schedule = Schedule::new(pattern, &Layout::flat(ranks)).unwrap();
                let proof = verify(&schedule, QUEUE_DEPTH).unwrap();
                let (counts, case) =
                    (Counts::of(collective, algorithm, ranks), format!("{pattern:?} on {ranks}"));
                // Beyond a power of two, the longest chain need not pass an extra rank at both ends.
                let slack = if ranks.is_power_of_two() { 0 } else { 1 };
                assert!(
                    (proof.steps..=proof.steps + slack).contains(&counts.steps),
                    "{case}: {counts:?}, {proof:?}"
                );
                let sent = f64::from(*proof.blocks_sent.iter().max().unwrap()) / f64::from(proof.blocks);
                let received = |program: &Program| {
                    let steps = program.steps.iter().filter(|step| step.sender().is_some());
                    steps.map(|step| step.spans().next().unwrap().count).sum::<u32>()
                };
                let received = f64::from(schedule.programs.iter().map(received).max().unwrap());
                assert_eq!(counts.sent, sent.max(received / f64::from(proof.blocks)), "{case}");
            }
        }
    }
    let ring = Counts::of(Collective::AllReduce, Algorithm::Ring, 16_384);
    assert_eq!(ring, Counts { steps: 32_766, sent: 32_766.0 / 16_384.0, reduced: 16_383.0 / 16_384.0 });
}

#[test]
fn a_fit_finds_the_link_that_made_the_times() {
    let link = LinkCost { latency_us: 5.0, us_per_byte: 1e-4, us_per_reduced_byte: 3e-5 };
    let mut timed = Vec::new();
    for &algorithm in Algorithm::for_collective(Collective::AllReduce) {
        let counts = Counts::of(Collective::AllReduce, algorithm, 8);
        timed.extend([1 << 10, 1 << 17, 1 << 24].map(|bytes| (counts, bytes, link.price(counts, bytes))));
    }
    let fitted = LinkCost::fit(&timed);
    assert!(
        (fitted.latency_us - 5.0).abs() < 0.01 && (fitted.us_per_byte / 1e-4 - 1.0).abs() < 0.01,
        "{fitted:?}"
    );
    assert!((fitted.us_per_reduced_byte / 3e-5 - 1.0).abs() < 0.01, "{fitted:?}");
}

#[test]
fn a_cost_that_the_times_do_not_show_is_fitted_as_none() {
    let link = LinkCost { latency_us: 7.0, us_per_byte: 3e-4, us_per_reduced_byte: 0.0 };
    let time = |algorithm, bytes| {
        let counts = Counts::of(Collective::AllReduce, algorithm, 8);
        (counts, bytes, link.price(counts, bytes))
    };
    let timed =
        [Algorithm::Ring, Algorithm::OneShot].map(|one| [1 << 10, 1 << 24].map(|bytes| time(one, bytes)));
    assert_eq!(LinkCost::fit(timed.as_flattened()).us_per_reduced_byte, 0.0);
}
