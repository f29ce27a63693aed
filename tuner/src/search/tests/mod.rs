//! The search against simulated machines.

mod nccl;
mod noise;
mod racks;
mod steps;

use ringtune_api::{Sweep, Timing, Verdict};
use ringtune_core::Algorithm::{self, *};
use ringtune_core::{Candidate, Collective, Protocol, Rule, Setting, Size};

use super::*;

const DEFAULT: Setting = Setting {
    algorithm: Chain,
    protocol: Protocol::Simple,
    channels: 1,
    chunk_bytes: None,
    settings: ringtune_core::Switches::NONE,
};

fn spec(extra: &str) -> SweepSpec {
    let text = format!(
        "{{apiVersion: ringtune.dev/v1alpha1, kind: Sweep, spec: {{ranksPerNode: 4, collectives: [AllReduce], \
         sizes: {{min: 1Ki, max: 1Mi}}, {extra}}}}}"
    );
    Sweep::read(text.as_bytes()).unwrap().spec
}

/// Times of 100 for the default and 100 / `speedup` for the candidate, each times `noise()`.
fn measured(trial: &Trial, speedup: f64, noise: &mut impl FnMut() -> f64) -> Outcome {
    let observed = trial.candidate.map_or(
        DEFAULT,
        |Candidate { algorithm, protocol, channels, chunk_bytes, settings }| Setting {
            algorithm,
            protocol: protocol.unwrap(),
            channels: channels.unwrap_or(16),
            chunk_bytes,
            settings,
        },
    );
    let mut timing = |observed, time: f64, repeats| Timing {
        observed,
        samples_us: (0..repeats).map(|_| time * noise()).collect(),
    };
    Outcome::Measured {
        candidate: timing(observed, 100.0 / speedup, trial.repeats),
        default: timing(DEFAULT, 100.0, trial.default_repeats()),
    }
}

fn exact(trial: &Trial, speedup: f64) -> Outcome {
    measured(trial, speedup, &mut || 1.0)
}

/// Runs a sweep in which every trial takes `seconds`.
fn run(
    spec: &SweepSpec,
    seconds: f64,
    machine: impl FnMut(&Trial) -> Outcome,
) -> (Result<Conclusion, String>, Vec<Finished>) {
    run_from(Recollection::default(), spec, seconds, machine)
}

fn run_from(
    mut known: Recollection,
    spec: &SweepSpec,
    seconds: f64,
    mut machine: impl FnMut(&Trial) -> Outcome,
) -> (Result<Conclusion, String>, Vec<Finished>) {
    loop {
        match decide(spec, None, &known, known.history.len() as f64 * seconds) {
            Decision::Run(trial, _) => known.history.push(Finished { outcome: machine(&trial), trial }),
            Decision::Publish(conclusion) => return (Ok(conclusion), known.history),
            Decision::Fail(reason) => return (Err(reason), known.history),
        }
        assert!(known.history.len() < 2000, "the search does not end");
    }
}

fn asked(trial: &Trial) -> Candidate {
    trial.candidate.unwrap()
}

fn rules(conclusion: &Conclusion) -> Vec<Rule> {
    conclusion.findings.iter().flat_map(|findings| findings.profile.rules.clone()).collect()
}

fn speedup_if(wins: bool) -> f64 {
    if wins { 1.5 } else { 0.9 }
}

fn ranges(rules: &[Rule]) -> Vec<(u64, u64, Algorithm)> {
    rules.iter().map(|rule| (rule.min_bytes.0, rule.max_bytes.0, rule.algorithm)).collect()
}

#[test]
fn rules_cover_only_the_sizes_at_which_the_gain_was_confirmed() {
    let (conclusion, _) = run(&spec(""), 0.0, |trial| {
        exact(trial, speedup_if(asked(trial).algorithm == Tree && (3000..70_000).contains(&trial.bytes.0)))
    });
    let conclusion = conclusion.unwrap();
    assert_eq!(ranges(&rules(&conclusion)), [(4096, 8191, Tree), (8192, 32767, Tree), (32768, 65536, Tree)]);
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
    assert!(rules.len() == 6 && rules.iter().all(|rule| rule.candidate() == best), "{rules:?}");
    assert_eq!((rules[0].min_bytes, rules[5].max_bytes), (Size(1 << 10), Size(1 << 20)));
    assert!(history.iter().all(|finished| matches!(asked(&finished.trial).channels, Some(2 | 4))));
}

#[test]
fn a_switch_is_found_and_is_tried_only_where_it_changes_what_runs() {
    let (conclusion, history) = run(&spec(""), 0.0, |trial| {
        exact(trial, speedup_if(asked(trial).settings.streaming_sends == Some(true)))
    });
    let rules = rules(&conclusion.unwrap());
    assert!(rules.iter().all(|rule| rule.settings.streaming_sends == Some(true)), "{rules:?}");
    assert!(rules.iter().any(|rule| rule.max_bytes == Size(1 << 20)), "{rules:?}");
    let is_switched = |finished: &&Finished| !asked(&finished.trial).settings.is_empty();
    assert!(history.iter().filter(is_switched).all(|finished| finished.trial.bytes.0 > 1 << 10));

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
        OneShot if trial.bytes == Size(512 << 10) => Outcome::Wrong { candidate: 1, default: 0 },
        OneShot => exact(trial, 3.0),
        algorithm => exact(trial, speedup_if(algorithm == Ring)),
    });
    let conclusion = conclusion.unwrap();
    assert!(rules(&conclusion).len() == 6 && rules(&conclusion).iter().all(|rule| rule.algorithm == Ring));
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
    assert_eq!(rules(&conclusion.unwrap()).len(), 6);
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
        assert_eq!(decided.count(), rules(&conclusion).len());
        for rule in &rules(&conclusion) {
            let confirms = |finished: &&Finished| {
                finished.trial.purpose == Purpose::Confirm
                    && rule.covers(Collective::AllReduce, finished.trial.bytes.0)
            };
            assert!(history.iter().filter(confirms).count() >= 2);
        }
    }
}

#[test]
fn cells_tile_the_sizes_without_gaps_or_overlaps() {
    for text in
        ["{min: 1, max: 100, factor: 2}", "{min: 1000, max: 70001, factor: 3}", "{min: 4Ki, max: 4Ki}"]
    {
        let spec = SweepSpec {
            ranks_per_node: 3,
            collectives: Collective::ALL.to_vec(),
            sizes: ringtune_core::read_document(text.as_bytes()).unwrap(),
            ..SweepSpec::default()
        };
        for cells in space::cells(&spec).chunk_by(|one, other| one.collective == other.collective) {
            assert!(
                cells.array_windows().all(|[lower, upper]| lower.range.end() + 1 == *upper.range.start())
            );
            assert!(cells.iter().all(|cell| cell.range.contains(&cell.centre)));
            for [lower, upper] in cells.array_windows() {
                if let Some(middle) = lower.between([lower.centre, upper.centre]) {
                    assert!(lower.centre < middle && middle < upper.centre);
                    assert_eq!(spec.measurable(lower.group, lower.collective, middle), middle);
                }
            }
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
        let known = Recollection { history: history[..stop].to_vec(), ..Recollection::default() };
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
            if (algorithm, channels, trial.bytes.0) == (Tree, Some(4), 16 << 10) { 1.5 } else { 0.5 },
        )
    };
    let (_, earlier) = run(&spec("search: {algorithms: [Tree], channels: [4]}"), 0.0, |trial| {
        if trial.bytes.0 == 16 << 10 { exact(trial, 1.5) } else { exact(trial, 0.5) }
    });
    let known = || Recollection { earlier: Some(earlier.clone()), ..Recollection::default() };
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
    let (mut known, mut spent) = (Recollection::default(), 0.0);
    let conclusion = loop {
        match decide(&spec, None, &known, spent) {
            Decision::Run(trial, _) => {
                let outcome = measured(&trial, speedup_if(asked(&trial).algorithm == TwoShot), &mut || 5e3);
                spent += f64::from(trial.samples() + 4);
                known.history.push(Finished { trial, outcome });
            }
            Decision::Publish(conclusion) => break conclusion,
            Decision::Fail(reason) => panic!("{reason}"),
        }
    };
    assert!(spent <= 120.0, "{spent}");
    assert_eq!(ranges(&rules(&conclusion)), [(4 << 20, 4 << 20, TwoShot)]);
}

#[test]
fn no_rule_spans_a_size_at_which_its_setting_lost() {
    let (conclusion, _) =
        run(&spec("search: {algorithms: [Tree], channels: [1], chunkSizes: [64Ki]}"), 0.01, |trial| {
            exact(trial, if trial.bytes.0 == 2048 { 0.5 } else { 2.0 })
        });
    let rules = &conclusion.unwrap().findings[0].profile.rules;
    let is_covered = |bytes| rules.iter().any(|rule| (rule.min_bytes.0..=rule.max_bytes.0).contains(&bytes));
    assert_eq!([1024, 2048, 4096, 8192].map(is_covered), [true, false, true, true]);
}

#[test]
fn a_slow_probe_leaves_the_rest_of_the_budget_to_settings() {
    let spec = SweepSpec { nodes: 2, ranks_per_node: 1, ..spec("budgetSeconds: 60") };
    let matrix = ringtune_api::LinkMatrix { nodes: vec!["a".into(), "b".into()], links: Vec::new() };
    let (conclusion, history) = run(&spec, 9.0, |trial| match trial.purpose {
        Purpose::Probe => Outcome::Linked { matrix: matrix.clone() },
        _ => exact(trial, 0.5),
    });
    assert_eq!((conclusion.err(), history[1].trial.purpose), (None, Purpose::Screen));
}
