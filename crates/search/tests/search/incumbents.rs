//! What a later sweep does to the published rules.

use crate::machine::*;

/// Ring gains `ring` and Tree gains `tree`. All else loses.
fn machine(ring: f64, tree: f64) -> impl Fn(&Trial) -> f64 {
    move |trial| match asked(trial).algorithm {
        Ring => ring,
        Tree => tree,
        _ => 0.9,
    }
}

fn first_sweep() -> Conclusion {
    let first = run(&spec("search: {channels: [1]}"), 0.0, |trial| exact(trial, machine(1.38, 0.9)(trial)))
        .0
        .unwrap();
    assert!(covers_all(&first, Ring));
    first
}

fn covers_all(conclusion: &Conclusion, algorithm: Algorithm) -> bool {
    let rules = rules(conclusion);
    rules.iter().all(|rule| rule.algorithm == algorithm)
        && rules.iter().map(|rule| rule.max_bytes.0 - rule.min_bytes.0 + 1).sum::<u64>() == (1 << 20) - 1023
}

fn after(first: &Conclusion, spec: &SweepSpec, seconds: f64, speedup: impl Fn(&Trial) -> f64) -> Conclusion {
    run_from(Before::published(first), spec, seconds, |trial| exact(trial, speedup(trial))).0.unwrap()
}

#[test]
fn a_rule_is_measured_and_kept_by_a_sweep_that_searches_for_something_else() {
    let first = first_sweep();
    for tree in [0.9, 1.1, 1.38] {
        let second = after(&first, &spec("search: {algorithms: [Tree]}"), 0.0, machine(1.38, tree));
        assert_eq!((winners(&second), &second.profiles), (vec![Ring; 6], &first.profiles), "{tree}");
    }
}

#[test]
fn a_rule_goes_when_it_is_beaten_or_slower_or_gains_nothing() {
    let (first, spec) =
        (first_sweep(), spec("search: {algorithms: [Tree], channels: [1], chunkSizes: [64Ki]}"));
    assert!(covers_all(&after(&first, &spec, 0.0, machine(1.38, 1.6)), Tree));
    assert!(covers_all(&after(&first, &spec, 0.0, machine(0.5, 1.1)), Tree));
    for ring in [0.5, 0.95, 1.0] {
        let second = after(&first, &spec, 0.0, machine(ring, 0.9));
        assert!(
            rules(&second).is_empty() && second.results.iter().all(|one| one.verdict == Verdict::Default)
        );
    }
}

#[test]
fn a_rule_goes_only_around_the_sizes_that_refute_it() {
    let first = first_sweep();
    let lose_at = |bytes| {
        move |trial: &Trial| {
            machine(if trial.task.call().unwrap().bytes == bytes { 0.5 } else { 1.38 }, 0.9)(trial)
        }
    };
    let is_covered = |conclusion: Conclusion| {
        [1024, 4096, 8192, 16_384, 65_536]
            .map(|bytes| conclusion.profiles[0].rule_for(Collective::AllReduce, bytes).is_some())
    };
    assert_eq!(is_covered(after(&first, &spec(""), 0.0, lose_at(16_384))), [true, true, true, false, true]);
    assert_eq!(is_covered(after(&first, &spec(""), 0.0, lose_at(8192))), [true, true, false, true, true]);
    let narrow =
        SweepSpec { sizes: ringtune_core::read_document(b"{min: 4Ki, max: 16Ki}").unwrap(), ..spec("") };
    assert_eq!(is_covered(after(&first, &narrow, 0.0, machine(0.5, 0.9))), [true, false, false, false, true]);
}

#[test]
fn a_rule_that_gains_at_one_time_and_not_at_another_stays() {
    let first = first_sweep();
    let second =
        after(&first, &spec(""), 0.0, |trial| machine(if trial.launch < 2 { 1.38 } else { 1.0 }, 0.9)(trial));
    assert_eq!(second.profiles, first.profiles);
    assert!(second.results.iter().all(|result| result.verdict == Verdict::Undecided));
}

#[test]
fn neither_noise_nor_a_short_budget_costs_a_rule() {
    let first = first_sweep();
    for seed in 0..10 {
        let noisy = unsteady(seed, machine(1.1, 1.0));
        let (second, _) = run_from(Before::published(&first), &spec("search: {channels: [1]}"), 0.2, noisy);
        assert!(covers_all(&second.unwrap(), Ring), "seed {seed}");
    }
    for seconds in [60.0, 6.0, 2.0, 1.0] {
        assert!(covers_all(&after(&first, &spec(""), seconds, machine(1.38, 1.1)), Ring), "{seconds}");
    }
}

#[test]
fn a_rule_between_the_sizes_of_a_sweep_is_measured_at_a_size_of_its_own() {
    let ring = Candidate { protocol: Some(Protocol::Simple), ..Candidate::new(Ring) };
    let rule = Rule::new(Collective::AllReduce, Size(5000), Size(6000), ring);
    let spec = spec("search: {algorithms: [Tree]}");
    let first =
        Conclusion { profiles: vec![Profile::new(spec.shape(), vec![rule])], ..Conclusion::default() };
    let at_5500 = |ring, tree| {
        Some(
            after(&first, &spec, 0.0, machine(ring, tree)).profiles[0]
                .rule_for(Collective::AllReduce, 5500)?
                .algorithm,
        )
    };
    assert_eq!([at_5500(1.38, 1.1), at_5500(1.38, 1.6), at_5500(0.5, 0.9)], [Some(Ring), Some(Tree), None]);
}

#[test]
fn after_a_change_of_driver_the_rules_that_jobs_get_are_contenders_too() {
    let driver = |version: &str| Some(Fingerprint::from_iter([("driver", version.to_owned())]));
    let old = Profile { fingerprint: driver("1"), ..first_sweep().profiles.remove(0) };
    let after = |sizes: &str| {
        let sizes = ringtune_core::read_document(sizes.as_bytes()).unwrap();
        let before = Before { published: vec![old.clone()], fingerprint: driver("2"), ..Before::default() };
        let spec = SweepSpec { sizes, ..spec("search: {algorithms: [Tree]}") };
        run_from(before, &spec, 0.0, |trial| exact(trial, machine(1.38, 1.1)(trial))).0.unwrap()
    };
    let whole = after("{min: 1Ki, max: 1Mi}");
    assert_eq!(
        (whole.profiles, whole.holds),
        (vec![Profile { fingerprint: driver("2"), ..old.clone() }], vec![])
    );
    let narrow = after("{min: 1Ki, max: 4Ki}");
    assert_eq!(ranges(&rules(&narrow)), [(1024, 4096, Ring)]);
    assert_eq!(
        narrow.holds,
        [r#"its driver is "2", not "1", so it drops 1 range(s) of rules that it did not measure"#]
    );
}

#[test]
fn a_sweep_on_fewer_cores_hides_no_profile_without_approval() {
    let cores = |count: &str| Some(Fingerprint::from_iter([("cores", count.to_owned())]));
    let old = Profile { fingerprint: cores("8"), ..first_sweep().profiles.remove(0) };
    let holds = |tree| {
        let before = Before { published: vec![old.clone()], fingerprint: cores("1"), ..Before::default() };
        let spec = spec("search: {algorithms: [Tree]}");
        run_from(before, &spec, 0.0, |trial| exact(trial, machine(0.5, tree)(trial))).0.unwrap().holds
    };
    assert_eq!(holds(1.5), ["it ran on 1 core(s), and would hide the profile that was measured on 8"]);
    assert!(holds(0.9).is_empty());
}

#[test]
fn one_crash_costs_no_rule_and_two_do() {
    let first = first_sweep();
    let rules_after = |mut crashes: u32| {
        let machine = |trial: &Trial| match crashes.checked_sub(1) {
            Some(left) if asked(trial).algorithm == Ring => {
                crashes = left;
                Outcome::Failed { error: "rank 1 was killed".into() }
            }
            _ => exact(trial, machine(1.38, 0.9)(trial)),
        };
        rules(
            &run_from(Before::published(&first), &spec("search: {algorithms: [Tree]}"), 0.0, machine)
                .0
                .unwrap(),
        )
    };
    assert_eq!([rules_after(1), rules_after(2)], [rules(&first), Vec::new()]);
}
