//! The search for each size's setting.

use crate::machine::*;

#[test]
fn rules_cover_only_the_sizes_at_which_the_gain_was_confirmed() {
    let (conclusion, _) = run(&spec(""), 0.0, |trial| {
        exact(
            trial,
            speedup_if(
                asked(trial).algorithm == Tree && (3000..70_000).contains(&trial.task.call().unwrap().bytes),
            ),
        )
    });
    let conclusion = conclusion.unwrap();
    assert_eq!(ranges(&rules(&conclusion)), [(4096, 65536, Tree)]);
    assert!(rules(&conclusion).iter().all(|rule| rule.speedup == Some(1.5) && rule.channels == Some(1)));
    let verdicts: Vec<_> = conclusion.results.iter().map(|result| result.verdict).collect();
    use Verdict::{Default, Tuned};
    assert_eq!(verdicts, [Default, Tuned, Tuned, Tuned, Default, Default]);
}

#[test]
fn refining_finds_channels_and_chunks_within_the_allowed_lists() {
    let spec = spec("search: {algorithms: [Ring, Tree], channels: [2, 4], chunkSizes: [1Ki, 32]}");
    let best = Candidate {
        algorithm: Ring,
        protocol: Some(Protocol::Simple),
        channels: Some(4),
        chunk_bytes: Some(Size(32)),
        settings: Default::default(),
    };
    let (conclusion, history) = run(&spec, 0.0, |trial| {
        let Candidate { algorithm, channels, chunk_bytes, .. } = asked(trial);
        let right = [algorithm == best.algorithm, channels == best.channels, chunk_bytes == best.chunk_bytes];
        exact(
            trial,
            right.into_iter().fold(0.9, |speedup, is_right| speedup * if is_right { 1.15 } else { 1.0 }),
        )
    });
    let rules = rules(&conclusion.unwrap());
    assert!(rules.len() == 1 && rules[0].candidate() == best, "{rules:?}");
    assert_eq!((rules[0].min_bytes, rules[0].max_bytes), (Size(1 << 10), Size(1 << 20)));
    assert!(history.iter().all(|finished| matches!(asked(&finished.trial).channels, Some(2 | 4))));
}

#[test]
fn settings_of_rdma_are_tried_only_on_rdma_and_at_the_sizes_that_they_change() {
    let spec = SweepSpec {
        sizes: ringtune_core::read_document(b"{min: 64, max: 1Mi}").unwrap(),
        ..spec("transport: Rdma")
    };
    let machine = |trial: &Trial| {
        let settings = asked(trial).settings;
        exact(trial, speedup_if(settings.queue_pairs == Some(4) || settings.inline_bytes == Some(480)))
    };
    let fingerprint = Some(Fingerprint::from_iter([(Fingerprint::RDMA, "RoCE 100 Gb/s".to_owned())]));
    let (conclusion, history) = run_from(Before { fingerprint, ..Before::default() }, &spec, 0.0, machine);
    let rules = rules(&conclusion.unwrap());
    assert!(rules.iter().any(|rule| rule.settings.queue_pairs == Some(4)), "{rules:?}");
    assert!(rules.iter().any(|rule| rule.settings.inline_bytes == Some(480)), "{rules:?}");
    for Finished { trial, .. } in &history {
        let (settings, bytes) = (asked(trial).settings, trial.task.call().unwrap().bytes);
        assert!(settings.queue_pairs.is_none() || bytes > 4 << 10, "{trial:?}");
        assert!(settings.inline_bytes.is_none() || bytes < 16 << 10, "{trial:?}");
    }
    assert!(run(&spec, 0.0, machine).1.iter().all(|one| asked(&one.trial).settings.is_empty()));
}

#[test]
fn a_switch_is_found_and_is_tried_only_where_it_changes_what_runs() {
    let large =
        SweepSpec { sizes: ringtune_core::read_document(b"{min: 1Ki, max: 4Mi}").unwrap(), ..spec("") };
    let (conclusion, history) = run(&large, 0.0, |trial| {
        exact(trial, speedup_if(asked(trial).settings.streaming_stores == Some(true)))
    });
    let rules = rules(&conclusion.unwrap());
    assert!(rules.iter().all(|rule| rule.settings.streaming_stores == Some(true)), "{rules:?}");
    assert!(rules.iter().any(|rule| rule.max_bytes == Size(4 << 20)), "{rules:?}");
    let is_switched = |finished: &&Finished| !asked(&finished.trial).settings.is_empty();
    assert!(
        history
            .iter()
            .filter(is_switched)
            .all(|finished| finished.trial.task.call().unwrap().bytes > 1 << 10)
    );

    let (_, history) = run(&spec("transport: Tcp"), 0.0, |trial| exact(trial, 0.9));
    assert_eq!(history.iter().filter(is_switched).count(), 0);
}

#[test]
fn a_gain_that_belongs_to_one_set_of_processes_is_not_published() {
    for lucky_launches in [0..=0, 0..=1] {
        let (conclusion, _) =
            run(&spec(""), 0.4, |trial| exact(trial, speedup_if(lucky_launches.contains(&trial.launch))));
        assert_eq!(rules(&conclusion.unwrap()), []);
    }
}

#[test]
fn a_candidate_that_ran_as_the_default_never_wins() {
    let (conclusion, _) = run(&spec(""), 0.0, |trial| match exact(trial, 2.0) {
        Outcome::Measured { candidate, default } => {
            Outcome::Measured { candidate: Timing { observed: DEFAULT, ..candidate }, default }
        }
        other => other,
    });
    assert_eq!(rules(&conclusion.unwrap()), []);
}

#[test]
fn one_wrong_element_bars_the_algorithm_everywhere_and_the_runner_up_is_confirmed() {
    let (conclusion, _) = run(&spec(""), 0.0, |trial| match asked(trial).algorithm {
        // The last trial that it would have had.
        OneShot if trial.task.call().unwrap().bytes == 512 << 10 => {
            Outcome::Wrong { candidate: 1, default: 0 }
        }
        OneShot => exact(trial, 3.0),
        algorithm => exact(trial, speedup_if(algorithm == Ring)),
    });
    let conclusion = conclusion.unwrap();
    assert_eq!(winners(&conclusion), [Ring; 6]);
    assert!(rules(&conclusion).iter().all(|rule| rule.algorithm == Ring));
    assert_eq!(conclusion.rejected[0].reason, "1 wrong elements at 524288 bytes");
}

#[test]
fn an_algorithm_that_crashes_costs_two_trials_and_a_false_start_blames_no_one() {
    let (conclusion, history) = run(&spec(""), 0.0, |trial| match asked(trial).algorithm {
        _ if trial.number < 2 => Outcome::NotRun { error: "no port".into() },
        Tree => Outcome::Failed { error: "rank 1 crashed".into() },
        algorithm => exact(trial, speedup_if(algorithm == Ring)),
    });
    let crashes: Vec<_> =
        history.iter().filter(|finished| asked(&finished.trial).algorithm == Tree).collect();
    assert_eq!(crashes.len(), 2);
    assert_eq!(history[crashes[0].trial.number as usize + 1].trial.launch, crashes[0].trial.launch + 1);
    assert_eq!(winners(&conclusion.unwrap()), [Ring; 6]);
}

#[test]
fn a_sweep_fails_when_nothing_can_be_trusted() {
    for (outcome, trials, reason) in [
        (Outcome::Wrong { candidate: 0, default: 2 }, 1, "the default gave 2 wrong elements"),
        (Outcome::NotRun { error: "no port".into() }, 3, "3 times in a row: no port"),
        (Outcome::Failed { error: "rank 0 crashed".into() }, 16, "because rank 0 crashed"),
    ] {
        let (conclusion, history) = run(&spec(""), 0.0, |_| outcome.clone());
        assert!(conclusion.unwrap_err().contains(reason), "{reason}");
        assert_eq!(history.len(), trials);
    }
}

#[test]
fn any_budget_is_kept_and_ends_with_only_confirmed_rules() {
    for budget in [1, 12, 20, 40, 80] {
        let spec = spec(&format!("budgetSeconds: {budget}"));
        let (conclusion, history) =
            run(&spec, 1.0, |trial| exact(trial, speedup_if(asked(trial).algorithm == Ring)));
        let conclusion = conclusion.unwrap();
        assert!(history.len() <= budget);
        assert_eq!(rules(&conclusion).is_empty(), budget == 1, "budget {budget}");
        let decided = conclusion.results.iter().filter(|result| result.verdict != Verdict::Undecided);
        assert_eq!(decided.count(), winners(&conclusion).len());
        for rule in &rules(&conclusion) {
            let confirms = |finished: &&Finished| {
                finished.trial.task.purpose() == Purpose::Confirm
                    && rule.covers(Collective::AllReduce, finished.trial.task.call().unwrap().bytes)
            };
            assert!(history.iter().filter(confirms).count() >= 2);
        }
    }
}

#[test]
fn a_sweep_that_is_read_back_at_any_point_goes_on_as_if_it_had_never_stopped() {
    let spec = spec("budgetSeconds: 200");
    let machine = |trial: &Trial| {
        exact(trial, speedup_if(asked(trial).algorithm == Tree) + f64::from(trial.number % 3) / 100.0)
    };
    let (_, history) = run(&spec, 1.0, machine);
    for stop in (1..history.len()).step_by(7) {
        let known = Before { history: history[..stop].to_vec(), ..Before::default() };
        assert_eq!(run_from(known, &spec, 1.0, machine).1, history);
    }
}

#[test]
fn an_earlier_sweep_guides_the_search_and_proves_nothing() {
    // No curve leads to a gain that is one size and one setting wide.
    let needle = |trial: &Trial| {
        let Candidate { algorithm, channels, .. } = asked(trial);
        exact(
            trial,
            if (algorithm, channels, trial.task.call().unwrap().bytes) == (Tree, Some(4), 16 << 10) {
                1.5
            } else {
                0.5
            },
        )
    };
    let (_, earlier) = run(&spec("search: {algorithms: [Tree], channels: [4]}"), 0.0, |trial| {
        if trial.task.call().unwrap().bytes == 16 << 10 { exact(trial, 1.5) } else { exact(trial, 0.5) }
    });
    let known = || Before { earlier: earlier.clone(), ..Before::default() };
    let spec = spec("search: {algorithms: [Ring, Tree], chunkSizes: [128Ki]}");
    let first_find = |(_, history): (_, Vec<Finished>)| {
        history.iter().position(|one| one.outcome == exact(&one.trial, 1.5)).unwrap_or(usize::MAX)
    };
    assert!(first_find(run_from(known(), &spec, 0.0, needle)) < first_find(run(&spec, 0.0, needle)));
    assert_eq!(rules(&run_from(known(), &spec, 0.0, |trial| exact(trial, 0.5)).0.unwrap()), []);
}

#[test]
fn calls_of_half_a_second_get_few_repeats_and_still_a_confirmed_rule() {
    let spec = SweepSpec {
        sizes: ringtune_core::read_document(b"{min: 4Mi, max: 4Mi}").unwrap(),
        ..spec("budgetSeconds: 120")
    };
    let (mut known, mut spent) = (Searcher::new(&spec, None, Vec::new()), 0.0);
    let conclusion = loop {
        match known.decide(spent, &[]) {
            SearchDecision::Run(trial, _) => {
                let outcome = measured(&trial, speedup_if(asked(&trial).algorithm == TwoShot), &mut || 5e3);
                spent += f64::from(trial.task.samples().iter().sum::<u32>() + 4);
                known.record(Finished { trial, outcome });
            }
            SearchDecision::Publish(conclusion) => break conclusion,
            SearchDecision::Fail(reason) => panic!("{reason}"),
        }
    };
    assert!(spent <= 120.0, "{spent}");
    assert_eq!(ranges(&rules(&conclusion)), [(4 << 20, 4 << 20, TwoShot)]);
}

#[test]
fn no_rule_spans_a_size_at_which_its_setting_lost() {
    let (conclusion, _) =
        run(&spec("search: {algorithms: [Tree], channels: [1], chunkSizes: [64Ki]}"), 0.01, |trial| {
            exact(trial, if trial.task.call().unwrap().bytes == 2048 { 0.5 } else { 2.0 })
        });
    let rules = &conclusion.unwrap().profiles[0].rules;
    let is_covered = |bytes| rules.iter().any(|rule| (rule.min_bytes.0..=rule.max_bytes.0).contains(&bytes));
    assert_eq!([1024, 2048, 4096, 8192].map(is_covered), [true, false, true, true]);
}

#[test]
fn a_slow_probe_leaves_the_rest_of_the_budget_to_settings() {
    let spec = SweepSpec { nodes: 2, ranks_per_node: 1, ..spec("budgetSeconds: 60") };
    let matrix = ringtune_api::LinkMatrix { nodes: vec!["a".into(), "b".into()], links: Vec::new() };
    let (conclusion, history) = run(&spec, 9.0, |trial| match trial.task.purpose() {
        Purpose::Probe => Outcome::Linked { matrix: matrix.clone() },
        _ => exact(trial, 0.5),
    });
    assert_eq!((conclusion.err(), history[1].trial.task.purpose()), (None, Purpose::Screen));
}

#[test]
fn no_rule_fixes_what_the_engine_decides_as_it_runs() {
    let fixes_sends = |candidate: Candidate| candidate.settings.streaming_sends.is_some();
    let machine = |trial: &Trial| exact(trial, if fixes_sends(asked(trial)) { 1.05 } else { 0.9 });
    let mut risky = Rule::new(Collective::AllGather, Size(1 << 20), Size(4 << 20), Candidate::new(Ring));
    risky.settings.streaming_sends = Some(false);
    let published = vec![Profile::new(spec("").shape(), vec![risky])];
    let (conclusion, history) = run_from(Before { published, ..Before::default() }, &spec(""), 0.0, machine);
    assert!(!history.iter().any(|one| fixes_sends(asked(&one.trial))));
    assert_eq!(rules(&conclusion.unwrap()), []);
}

#[test]
fn a_small_gain_is_confirmed_at_three_separate_times_and_a_large_one_at_two() {
    for (speedup, times) in [(1.05, 3), (1.5, 2)] {
        let (conclusion, history) = run(&spec(""), 0.0, |trial| {
            exact(trial, if asked(trial).algorithm == Tree { speedup } else { 0.9 })
        });
        assert_eq!(winners(&conclusion.unwrap()), [Tree; 6]);
        let is_proof = |trial: &&Trial| {
            (trial.task.purpose(), trial.task.call().unwrap().bytes) == (Purpose::Confirm, 4096)
        };
        let proofs: Vec<_> = history.iter().map(|one| &one.trial).filter(is_proof).collect();
        assert_eq!(proofs.len(), times);
        assert!(
            proofs
                .array_windows()
                .all(|[one, next]| next.number - one.number >= 6 && next.launch > one.launch)
        );
    }
}

#[test]
fn a_small_gain_that_is_gone_late_in_the_sweep_gets_no_rule() {
    let (conclusion, _) = run(&spec(""), 0.0, |trial| match asked(trial).algorithm {
        Tree => exact(trial, if trial.launch < 3 { 1.05 } else { 0.5 }),
        _ => exact(trial, 0.9),
    });
    assert_eq!(rules(&conclusion.unwrap()), []);
}

#[test]
fn a_gain_must_outweigh_the_times_when_its_setting_runs_at_half_speed() {
    let tuned_sizes = |speedup: f64, slows_default: bool| {
        let (conclusion, _) = run(&spec(""), 0.0, |trial| {
            let mut outcome = exact(trial, if asked(trial).algorithm == Tree { speedup } else { 0.9 });
            let Outcome::Measured { candidate, default } = &mut outcome else { unreachable!() };
            // One sample in seven, which passes the sign test.
            candidate.samples_us.iter_mut().skip(5).step_by(7).for_each(|time| *time *= 2.0);
            let defaults = default.samples_us.iter_mut().skip(6).step_by(7);
            defaults.filter(|_| slows_default).for_each(|time| *time *= 2.0);
            outcome
        });
        winners(&conclusion.unwrap()).len()
    };
    assert_eq!([tuned_sizes(1.05, false), tuned_sizes(1.05, true), tuned_sizes(1.5, false)], [0, 6, 6]);
}
