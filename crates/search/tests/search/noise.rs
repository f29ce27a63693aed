//! The verdicts under noise like that of real clusters: warm-up outliers, long tails and drift.

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;

use crate::machine::*;

#[test]
fn noise_alone_gives_no_rule() {
    for seed in 0..20 {
        let (conclusion, _) = run(&spec("search: {channels: [1]}"), 0.2, unsteady(seed, |_| 1.0));
        assert_eq!(rules(&conclusion.unwrap()), [], "seed {seed}");
    }
}

#[test]
fn a_real_gain_is_found_through_the_noise_and_its_interval_holds_it() {
    let machine = |seed| unsteady(seed, |trial| speedup_if(asked(trial).algorithm == Ring));
    let found: Vec<_> = (0..10)
        .flat_map(|seed| run(&spec("search: {channels: [1]}"), 0.2, machine(seed)).0.unwrap().results)
        .collect();
    let tuned: Vec<_> = found.iter().filter(|result| result.verdict == Verdict::Tuned).collect();
    assert!(
        tuned.len() >= 54 && tuned.iter().all(|result| result.tuned.unwrap().algorithm == Ring),
        "{}",
        tuned.len()
    );
    let holding = tuned
        .iter()
        .filter(|result| result.speedup_interval.is_some_and(|[least, most]| (least..most).contains(&1.5)));
    assert!(holding.count() * 10 >= tuned.len() * 9);
}

#[test]
fn a_sweep_too_noisy_to_judge_says_so() {
    let mut random = Pcg64::seed_from_u64(1);
    let (conclusion, _) =
        run(&spec(""), 0.5, |trial| measured(trial, 1.2, &mut || random.random_range(-1.0..1.0_f64).exp()));
    assert!(conclusion.unwrap_err().starts_with("too noisy to judge"));
}

mod public_data_suite {
    use super::*;

    /// The recorded series of one setting stands in for the candidate and the default alike, in the order of a trial.
    #[test]
    #[ignore = "needs the public measurements in RINGTUNE_PUBLIC_DATA"]
    fn the_recorded_noise_of_a_real_cluster_gives_no_rule() {
        let files = Vec::from_iter(std::fs::read_dir(crate::grids::public_data("noise")).unwrap());
        assert!(!files.is_empty());
        for file in files {
            let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
            let times: Vec<f64> =
                text.lines().filter_map(|line| line.parse().ok()).filter(|time| *time > 0.0).collect();
            let mut series = times.iter().cycle();
            let (conclusion, _) = run(&spec("search: {channels: [1]}"), 0.2, |trial| {
                let Outcome::Measured { mut candidate, mut default } = exact(trial, 1.0) else {
                    unreachable!()
                };
                for repeat in 0..trial.task.samples()[0] as usize {
                    let mut sides =
                        [candidate.samples_us.get_mut(repeat), default.samples_us.get_mut(repeat)];
                    sides.rotate_left(repeat % 2);
                    sides.into_iter().flatten().for_each(|sample| *sample = *series.next().unwrap());
                }
                Outcome::Measured { candidate, default }
            });
            assert_eq!(rules(&conclusion.unwrap()), []);
        }
    }
}
