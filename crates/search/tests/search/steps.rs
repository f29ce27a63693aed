//! Workloads' buckets and channels.

use rand::SeedableRng;
use rand_distr::{Distribution, LogNormal};
use ringtune_api::{Flow, Step};
use ringtune_core::Buckets;

use crate::machine::*;

const DATA: &str = "budgetSeconds: 600, workloads: [{name: net, preset: ResNet50}]";

/// Nothing beats the default at any size, and a step takes `time(flows)` microseconds.
fn run_steps(
    spec: &SweepSpec,
    seconds: f64,
    mut time: impl FnMut(&[Flow]) -> f64,
) -> (Conclusion, Vec<Finished>) {
    let (conclusion, history) = run(spec, seconds, |trial| stepped(trial, &mut time));
    (conclusion.unwrap(), history)
}

fn stepped(trial: &Trial, time: &mut impl FnMut(&[Flow]) -> f64) -> Outcome {
    let Some(step) = step_of(trial) else {
        let Outcome::Measured { candidate, mut default } = exact(trial, 0.9) else { unreachable!() };
        default.observed.algorithm = Ring;
        return Outcome::Measured { candidate, default };
    };
    let default: Vec<_> =
        step.flows.iter().map(|flow| Flow { bucket_bytes: None, candidate: None, ..*flow }).collect();
    let ran = |flow: &Flow| Setting { algorithm: Ring, channels: channels(flow), ..DEFAULT };
    Outcome::Stepped {
        observed: step.flows.iter().map(ran).collect(),
        candidate_us: (0..trial.task.samples()[0]).map(|_| time(&step.flows)).collect(),
        default_us: (0..trial.task.samples()[0]).map(|_| time(&default)).collect(),
    }
}

fn step_of(trial: &Trial) -> Option<&Step> {
    if let Task::Step(task) = &trial.task { Some(&task.step) } else { None }
}

fn channels(flow: &Flow) -> u32 {
    flow.candidate.and_then(|candidate| candidate.channels).unwrap_or(1)
}

/// 10% slower for each doubling away from `best` MiB. The default counts as 32 MiB.
fn slowdown(flow: &Flow, best: f64) -> f64 {
    1.0 + 0.1 * (flow.bucket_bytes.map_or(32.0, |size| size.0 as f64 / 1048576.0) / best).log2().abs()
}

fn published(conclusion: &Conclusion) -> Option<&Buckets> {
    conclusion.profiles[0].buckets.values().next()
}

#[test]
fn the_best_bucket_and_its_channels_are_confirmed_in_fresh_processes_and_published() {
    let (conclusion, history) = run_steps(&spec(DATA), 0.1, |flows| {
        1e5 * slowdown(&flows[0], 4.0) * if channels(&flows[0]) == 2 { 0.8 } else { 1.0 }
    });
    let buckets = published(&conclusion).unwrap();
    assert_eq!(
        (buckets.bytes, buckets.gather_bytes, buckets.speedup),
        (Some(Size(4 << 20)), None, Some(1.625))
    );
    let sent = spec(DATA).trainings()[0].messages(conclusion.workloads[0].winner.as_ref().unwrap()[0]);
    assert_eq!(ranges(&buckets.rules), [(*sent.iter().min().unwrap(), *sent.iter().max().unwrap(), Ring)]);
    assert_eq!((buckets.rules[0].channels, rules(&conclusion)), (Some(2), Vec::new()));
    let last: Vec<_> =
        history.iter().rev().take(3).map(|one| (one.trial.task.purpose(), one.trial.launch)).collect();
    let launch = last[2].1;
    assert_eq!(
        last,
        [
            (Purpose::ConfirmStep, launch + 2),
            (Purpose::ConfirmStep, launch + 1),
            (Purpose::ScreenStep, launch)
        ]
    );
}

#[test]
fn gathers_and_reductions_are_tuned_apart() {
    let spec = spec("budgetSeconds: 600, workloads: [{name: net, preset: ResNet50, parallelism: Sharded}]");
    let (conclusion, _) =
        run_steps(&spec, 0.1, |flows| 1e5 * slowdown(&flows[0], 8.0) * slowdown(&flows[1], 2.0));
    let buckets = published(&conclusion).unwrap();
    assert_eq!(
        (buckets.bytes, buckets.gather_bytes, &buckets.rules),
        (Some(Size(8 << 20)), Some(Size(2 << 20)), &Vec::new())
    );
}

#[test]
fn under_noise_a_real_gain_is_found_and_a_false_one_is_not() {
    let with_noise = |seed, slope: f64| {
        let (mut random, noise) = (rand_pcg::Pcg64::seed_from_u64(seed), LogNormal::new(0.0, 0.05).unwrap());
        let spec = spec(
            "budgetSeconds: 600, search: {algorithms: [Ring]}, workloads: [{name: net, preset: ResNet50}]",
        );
        let (conclusion, _) = run_steps(&spec, 4.0, |flows| {
            1e5 * slowdown(&flows[0], 4.0).powf(slope) * noise.sample(&mut random)
        });
        published(&conclusion).and_then(|buckets| buckets.bytes)
    };
    for seed in 0..10 {
        assert_eq!(
            [with_noise(seed, 0.0), with_noise(seed, 1.0)],
            [None, Some(Size(4 << 20))],
            "seed {seed}"
        );
    }
}

#[test]
fn a_default_that_is_best_is_published_as_such_and_a_spent_budget_decides_nothing() {
    let (conclusion, _) = run_steps(&spec(DATA), 0.1, |flows| 1e5 * slowdown(&flows[0], 32.0));
    assert_eq!(
        (conclusion.workloads[0].verdict, published(&conclusion).unwrap().bytes),
        (Verdict::Default, None)
    );
    let (conclusion, history) = run_steps(&spec(DATA), 150.0, |flows| 1e5 * slowdown(&flows[0], 1.0));
    assert_eq!(
        (conclusion.workloads[0].verdict, published(&conclusion), history.len()),
        (Verdict::Undecided, None, 4)
    );
}

#[test]
fn a_setting_that_crashes_is_left_out_and_a_wrong_one_publishes_nothing() {
    let with = |fault: Outcome, bucket: Option<u64>| {
        run(&spec(DATA), 0.1, |trial| match step_of(trial) {
            Some(step) if bucket.is_none_or(|bucket| step.flows[0].bucket_bytes == Some(Size(bucket))) => {
                fault.clone()
            }
            _ => stepped(trial, &mut |flows| 1e5 * slowdown(&flows[0], 4.1)),
        })
        .0
    };
    let crash = Outcome::Failed { error: "rank 1 died".into() };
    let conclusion = with(crash.clone(), Some(4 << 20)).unwrap();
    assert_eq!(published(&conclusion).unwrap().bytes, Some(Size(8 << 20)));
    assert_eq!(
        conclusion.workloads[0].failures,
        ["net with AllReduce in buckets of 4Mi failed: rank 1 died"]
    );
    assert!(with(crash, None).unwrap_err().starts_with("the workload cannot be replayed"));
    assert!(
        with(Outcome::NotRun { error: "no".into() }, None)
            .unwrap_err()
            .starts_with("the ranks did not start")
    );
    let wrong = with(Outcome::Wrong { candidate: 3, default: 0 }, Some(4 << 20)).unwrap_err();
    assert_eq!(wrong, "net with AllReduce in buckets of 4Mi gave 3 wrong elements, so nothing is published");
}

#[test]
fn no_confirmation_starts_that_would_run_far_past_the_budget() {
    let spec =
        spec("budgetSeconds: 600, search: {bucketSizes: [4M]}, workloads: [{name: net, preset: ResNet50}]");
    let confirmations = |step_us: f64| {
        let (_, history) = run_steps(&spec, 0.1, |flows| step_us * slowdown(&flows[0], 4.0));
        history.iter().filter(|one| one.trial.task.purpose() == Purpose::ConfirmStep).count()
    };
    assert_eq!([1e5, 1e8].map(confirmations), [2, 0]);
}

#[test]
fn a_wrong_step_bars_the_settings_of_its_flows() {
    let (_, history) = run_steps(&spec(DATA), 0.1, |_| 1e5);
    let candidate_of = |one: &Finished| step_of(&one.trial)?.flows[0].candidate;
    let (finished, candidate) = history.iter().find_map(|one| Some((one, candidate_of(one)?))).unwrap();
    assert!(Disqualification::for_wrong_result(finished).is_empty());
    let wrong = Finished { outcome: Outcome::Wrong { candidate: 1, default: 0 }, ..finished.clone() };
    let [bar] = &Disqualification::for_wrong_result(&wrong)[..] else { panic!("expected one bar") };
    assert!(bar.forbids(wrong.trial.task.call().unwrap().collective, candidate));
}

#[test]
fn published_buckets_stay_until_they_are_beaten_or_refuted() {
    let (first, _) = run_steps(&spec(DATA), 0.1, |flows| 1e5 * slowdown(&flows[0], 4.0));
    let after = |sizes: &str, best: f64, noise: f64| {
        let (mut random, noise) = (rand_pcg::Pcg64::seed_from_u64(0), LogNormal::new(0.0, noise).unwrap());
        let mut time = |flows: &[Flow]| 1e5 * slowdown(&flows[0], best) * noise.sample(&mut random);
        let spec = spec(&format!("{DATA}, search: {{bucketSizes: {sizes}}}"));
        let (second, _) = run_from(Before::published(&first), &spec, 0.1, |trial| stepped(trial, &mut time));
        published(&second.unwrap()).unwrap().bytes.map(|size| size.0 >> 20)
    };
    assert_eq!(
        [after("[64Mi]", 4.0, 0.0), after("[8Mi]", 4.0, 0.0), after("[64Mi]", 4.0, 0.6)],
        [Some(4); 3]
    );
    assert_eq!([after("[8Mi]", 8.0, 0.0), after("[64Mi]", 32.0, 0.0)], [Some(8), None]);
}
