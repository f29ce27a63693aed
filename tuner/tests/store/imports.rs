//! Imported runs, as sweeps and as rules.

use rand::SeedableRng;
use rand_distr::{Distribution, LogNormal};
use ringtune_api::{Forced, Import, ImportedSweep, Phase, RecordedTime, Recording, Testbed};
use ringtune_core::Algorithm::{self, NVLS, Ring, Tree};
use ringtune_core::Protocol::{self, LL, LL128, Simple};
use ringtune_core::{Collective, DataType, Fingerprint, Rule, Setting, Size};
use ringtune_testkit::assert_says;
use ringtune_tuner::{Database, ExplainQuery, Service};
use tokio::task::JoinSet;

use crate::common::{publish, small_sweep};

crate::on_both_databases!(
    runs_sent_many_times_at_once_are_stored_once,
    a_rule_is_published_on_request_or_once_repeats_confirm_it,
    other_flags_correct_a_run_and_take_back_its_rule,
    what_is_unsafe_or_unproved_is_never_published,
    a_time_goes_to_the_setting_that_ran,
    a_wrong_run_takes_back_its_setting_s_rules_and_is_no_baseline,
    noise_confirms_no_rule_and_hides_no_large_gain,
    impossible_runs_change_nothing,
    sweeps_that_share_a_profile_keep_each_other_s_confirmed_rules_and_heed_its_faults,
    a_revision_too_large_for_jobs_is_refused,
    one_import_is_one_revision,
    runs_that_show_a_rule_to_be_slower_withdraw_it_whatever_their_name_or_hosts,
    what_an_unhealthy_set_up_shows_waits_for_approval,
);

/// A run of the default, with these times at 1Ki, 2Ki, 4Ki and so on.
pub fn run(name: impl ToString, times: &[f64]) -> Recording {
    let facts = [("source", "nccl-tests"), ("gpu", "Made-up GPU"), ("ncclVersion", "2.29.2")];
    let fingerprint = facts.into_iter().map(|(name, value)| (name, value.to_owned())).collect();
    let time = |(time_us, power): (&f64, u32)| RecordedTime {
        bytes: 1 << power,
        time_us: *time_us,
        is_checked: true,
        observed: None,
    };
    Recording {
        run: name.to_string(),
        testbed: Testbed {
            hosts: ["birch".into()].into(),
            fingerprint,
            nodes: 1,
            ranks: 8,
            datatype: DataType::F32,
        },
        collective: Collective::AllReduce,
        forced: Forced::default(),
        fault: None,
        findings: Vec::new(),
        times: times.iter().zip(10..).map(time).collect(),
    }
}

pub fn forcing(algorithm: Algorithm, mut run: Recording) -> Recording {
    run.forced.variables.insert("NCCL_ALGO".into(), algorithm.to_string());
    run.forced.algorithm = Some(algorithm);
    run
}

fn observing(algorithm: Algorithm, protocol: Protocol, mut run: Recording) -> Recording {
    let ran = Setting { algorithm, protocol, channels: 8, chunk_bytes: None, settings: Default::default() };
    run.times.iter_mut().for_each(|time| time.observed = Some(ran));
    run
}

fn changed(mut run: Recording, change: impl FnOnce(&mut Recording)) -> Recording {
    change(&mut run);
    run
}

async fn import(service: &Service, publish_unconfirmed: bool, runs: &[Recording]) -> ImportedSweep {
    let import = Import { name: None, publish_unconfirmed, recordings: runs.to_vec() };
    let [sweep] = service.import("east", &import).await.unwrap().try_into().unwrap();
    sweep
}

fn describe(rules: &[Rule]) -> Vec<String> {
    let mark = |rule: &Rule| if rule.unconfirmed { "?" } else { "" };
    rules
        .iter()
        .map(|rule| format!("{}-{} {}{}", rule.min_bytes, rule.max_bytes, rule.candidate(), mark(rule)))
        .collect()
}

/// The current revision's number and rules.
async fn published(service: &Service) -> String {
    let revision = service.revision("east", None).await.unwrap();
    let profiles = revision.profiles.iter().map(|profile| describe(&profile.rules).join(", "));
    format!("{}: {:?}", revision.number, Vec::from_iter(profiles))
}

async fn runs_sent_many_times_at_once_are_stored_once(_: &Database, service: Service) {
    let runs = [run("a", &[10.0]), forcing(Tree, run("b", &[5.0])), run("a", &[10.0])];
    let mut imports = JoinSet::new();
    for (service, runs) in vec![(service.clone(), runs); 6] {
        imports.spawn(async move { import(&service, true, &runs).await.added });
    }
    assert_eq!(imports.join_all().await.into_iter().sum::<u32>(), 2);
    let [sweep] = service.sweeps(None, None, 9).await.unwrap().try_into().unwrap();
    assert_eq!(
        (sweep.phase, sweep.trials, service.trials(&sweep.id).await.unwrap().len()),
        (Phase::Succeeded, 2, 2)
    );
    assert_eq!(published(&service).await, r#"1: ["1Ki-1Ki Tree?"]"#);
}

async fn a_rule_is_published_on_request_or_once_repeats_confirm_it(_: &Database, service: Service) {
    let pair = |number: u32| {
        let scaled = |times: [f64; 4]| times.map(|time| time * (1.0 + f64::from(number) / 200.0));
        [run(number, &scaled([10.0; 4])), forcing(Tree, run(number + 100, &scaled([5.0, 8.0, 9.9, 7.0])))]
    };
    let first = import(&service, false, &pair(0)).await;
    assert_eq!(describe(&first.rules), ["1Ki-2Ki Tree?", "8Ki-8Ki Tree?"]);
    assert_eq!((first.rules[0].speedup, first.published), (Some(1.25), 0));
    assert_says(first.withheld.unwrap(), &["--publish-unconfirmed"]);
    assert_eq!((published(&service).await.as_str(), service.clusters().await.unwrap().len()), ("0: []", 0));

    for is_requested in [true, false] {
        assert_eq!(import(&service, is_requested, &pair(0)).await.published, 2);
        assert_eq!(published(&service).await, r#"1: ["1Ki-2Ki Tree?, 8Ki-8Ki Tree?"]"#);
    }
    let repeated = import(&service, false, &[pair(1), pair(2)].concat()).await;
    assert_eq!((repeated.sweep.id, repeated.runs, repeated.withheld), (first.sweep.id, 6, None));
    assert_eq!(published(&service).await, r#"2: ["1Ki-2Ki Tree, 8Ki-8Ki Tree"]"#);
    let [least, most] = repeated.rules[0].speedup_interval.unwrap();
    assert!((1.2..1.25).contains(&least) && (1.25..1.3).contains(&most), "{least} {most}");

    service.roll_back("east", Some(0)).await.unwrap();
    for (is_requested, number) in [(false, 1), (true, 1), (false, 3)] {
        let again = import(&service, is_requested, &pair(number)).await;
        assert_eq!((again.published, published(&service).await.as_str()), (0, "0: []"));
        assert_says(again.withheld.unwrap(), &["rolled back"]);
    }
}

async fn other_flags_correct_a_run_and_take_back_its_rule(_: &Database, service: Service) {
    publish(&service, &small_sweep(1), "x", Ring).await;
    let (default, fast) = (run("a", &[10.0]), run("b", &[5.0]));
    import(&service, true, &[default.clone(), forcing(Tree, fast.clone())]).await;
    assert_eq!(
        published(&service).await,
        r#"2: ["1Ki-4Ki Ring, 1 channel, chunks of 64Ki", "1Ki-1Ki Tree?"]"#
    );
    let corrected = import(&service, false, &[forcing(NVLS, fast.clone())]).await;
    assert_eq!((corrected.runs, corrected.added, corrected.corrected), (2, 0, 1));
    assert_eq!(describe(&corrected.rules), ["1Ki-1Ki NVLS/Simple?"]);
    assert_eq!(published(&service).await, r#"3: ["1Ki-4Ki Ring, 1 channel, chunks of 64Ki"]"#);

    let moved = |nodes| [&default, &fast].map(|run| changed(run.clone(), |run| run.testbed.nodes = nodes));
    import(&service, false, &moved(2)).await;
    import(&service, false, &moved(4)).await;
    let sweeps = service.sweeps(None, None, 9).await.unwrap();
    let states = Vec::from_iter(sweeps.iter().map(|sweep| (sweep.spec.nodes, sweep.phase)));
    assert_eq!(states, [(4, Phase::Succeeded), (1, Phase::Failed), (1, Phase::Succeeded)]);
}

async fn what_is_unsafe_or_unproved_is_never_published(_: &Database, service: Service) {
    type Change = fn(&mut Recording);
    let ll128: Change = |run| (run.forced.protocol, run.forced.enables_ll128) = (Some(LL128), true);
    let cases: [(Change, bool, &str); 9] = [
        (
            |run| drop(run.forced.variables.insert("NCCL_PROTO".into(), "^LL128".into())),
            true,
            "list of protocols",
        ),
        (
            |run| drop(run.testbed.fingerprint.0.insert("variables".into(), "NCCL_P2P_DISABLE=1".into())),
            false,
            "would steer every job",
        ),
        (ll128, true, "forced LL128"),
        (|run| run.forced.enables_ll128 = true, true, "forced LL128"),
        (|run| run.forced.algorithm = None, true, "needs the algorithm"),
        (
            |run| (run.forced.channels, run.forced.pins_channels) = (Some(32), true),
            true,
            "only lower the channels",
        ),
        (|run| run.collective = Collective::AllGather, true, "has no Tree"),
        (|run| drop(run.testbed.fingerprint.0.remove(Fingerprint::GPU)), true, "Give --gpu."),
        (|run| run.times[0].is_checked = false, false, "3 checked runs"),
    ];
    for (case, (change, is_requested, why)) in cases.into_iter().enumerate() {
        let pair = |repeat| {
            let mut fast = changed(forcing(Tree, run(format!("{case} {repeat} b"), &[5.0])), change);
            fast.testbed.hosts = [format!("host-{case}")].into();
            let default = run(format!("{case} {repeat} a"), &[10.0]);
            [Recording { testbed: fast.testbed.clone(), collective: fast.collective, ..default }, fast]
        };
        let imported = import(&service, is_requested, &[0, 1, 2].map(pair).concat()).await;
        assert_says(format!("{:?} {:?}", imported.sweep.rejected, imported.withheld), &[why]);
        assert_eq!((imported.published, published(&service).await.as_str()), (0, "0: []"), "{why}");
    }
}

async fn a_time_goes_to_the_setting_that_ran(_: &Database, service: Service) {
    let default = observing(Ring, LL, run("a", &[10.0, 10.0]));
    let ignored = observing(Ring, LL, forcing(NVLS, run("b", &[5.0, 5.0])));
    assert_eq!(import(&service, true, &[default, ignored]).await.rules, []);
    // NCCL chose this LL128 itself, after its check.
    import(&service, true, &[observing(Tree, LL128, forcing(Tree, run("c", &[8.0, 11.0])))]).await;
    let profile = service.revision("east", None).await.unwrap().profiles.remove(0);
    assert_eq!(
        [describe(&profile.rules), describe(&profile.defaults)],
        [["1Ki-1Ki Tree/LL128?"], ["1Ki-2Ki Ring/LL"]]
    );
}

async fn a_wrong_run_takes_back_its_setting_s_rules_and_is_no_baseline(_: &Database, service: Service) {
    let wrong = |run| Recording { fault: Some("wrong results in 1 row".into()), ..run };
    let recordings = vec![wrong(observing(Ring, LL, run("a", &[1.0, 1.0])))];
    assert_eq!(
        service.import("east", &Import { name: None, publish_unconfirmed: true, recordings }).await.unwrap(),
        []
    );
    assert_eq!(service.sweeps(None, None, 9).await.unwrap(), []);

    let tree = observing(Tree, Simple, forcing(Tree, run("c", &[5.0, 7.0])));
    import(&service, true, &[run("b", &[10.0, 10.0]), tree, forcing(NVLS, run("d", &[12.0, 8.0]))]).await;
    assert_eq!(published(&service).await, r#"1: ["1Ki-2Ki Tree/Simple?"]"#);
    let sweep = import(&service, true, &[wrong(forcing(Tree, run("e", &[5.0])))]).await.sweep;
    assert_eq!(published(&service).await, r#"2: ["2Ki-2Ki NVLS/Simple?"]"#);
    assert_eq!(sweep.results[0].default_us, Some(10.0));
    assert_says(&sweep.rejected[0], &["the default (wrong results"]);
    assert_says(&sweep.rejected[1], &["NCCL_ALGO=Tree (wrong results"]);
}

async fn noise_confirms_no_rule_and_hides_no_large_gain(_: &Database, service: Service) {
    let (mut random, noise) = (rand_pcg::Pcg64::seed_from_u64(1), LogNormal::new(0.0, 0.05).unwrap());
    let mut recordings = Vec::new();
    for (machine, repeat) in (0..40).flat_map(|machine| (0..3).map(move |repeat| (machine, repeat))) {
        for algorithm in [None, Some(Ring), Some(Tree), Some(NVLS)] {
            let time = |size| if (algorithm, size) == (Some(Tree), 5) { 7.0 } else { 10.0 };
            let times = Vec::from_iter((0..20).map(|size| time(size) * noise.sample(&mut random)));
            let mut run = run(format!("{machine} {repeat} {algorithm:?}"), &times);
            run.testbed.hosts = [format!("host-{machine}")].into();
            recordings.push(algorithm.into_iter().fold(run, |run, algorithm| forcing(algorithm, run)));
        }
    }
    let sweeps =
        service.import("east", &Import { name: None, publish_unconfirmed: false, recordings }).await.unwrap();
    let rules = sweeps.iter().flat_map(|sweep| describe(&sweep.rules));
    let (right, false_ones): (Vec<_>, Vec<_>) = rules.partition(|rule| rule == "32Ki-32Ki Tree");
    assert!(right.len() >= 36 && false_ones.len() <= 1, "{} of 40, and {false_ones:?}", right.len());
}

async fn impossible_runs_change_nothing(_: &Database, service: Service) {
    let many = (1..=10_001).map(|bytes| RecordedTime { bytes, ..run("", &[1.0]).times[0] }).collect();
    for (bad, phrase) in [
        (run("b", &[0.0]), "recordings[1].times"),
        (changed(run("b", &[1.0]), |run| run.testbed.ranks = 1), "recordings[1].testbed.ranks"),
        (changed(run("b", &[1.0]), |run| run.testbed.nodes = 0), "recordings[1].testbed.nodes"),
        (changed(run("b", &[1.0]), |run| run.fault = Some("\x1b[2J".into())), "control character"),
        (Recording { times: many, ..run("b", &[]) }, "at most 10000 sizes"),
    ] {
        let import =
            Import { name: None, publish_unconfirmed: true, recordings: vec![run("a", &[1.0]), bad] };
        assert_says(service.import("east", &import).await.unwrap_err(), &[phrase]);
    }
    assert_eq!(import(&service, false, &[run("a", &[1.0])]).await.added, 1);
}

async fn sweeps_that_share_a_profile_keep_each_other_s_confirmed_rules_and_heed_its_faults(
    _: &Database,
    service: Service,
) {
    let pairs = |host: &str, algorithm, times: &[f64], repeats: u32| {
        let pair = |repeat| {
            [
                run(format!("{host} {repeat}"), &[10.0; 2]),
                forcing(algorithm, run(format!("{host} {repeat} {algorithm}"), times)),
            ]
        };
        let on_host = |run| changed(run, |run| run.testbed.hosts = [host.into()].into());
        Vec::from_iter((0..repeats).flat_map(pair).map(on_host))
    };
    import(&service, false, &pairs("a", Tree, &[5.0, 10.0], 3)).await;
    import(&service, true, &pairs("b", Ring, &[5.0, 5.0], 1)).await;
    assert_eq!(published(&service).await, r#"2: ["1Ki-1Ki Tree, 1025-2Ki Ring?"]"#);
    import(&service, false, &pairs("b", NVLS, &[4.0, 4.0], 1)).await;
    assert_eq!(published(&service).await, r#"3: ["1Ki-1Ki Tree"]"#);

    let mut wrong = pairs("c", Tree, &[5.0], 1);
    wrong[1].fault = Some("wrong results in 1 row".into());
    import(&service, false, &wrong).await;
    assert_eq!(published(&service).await, "4: []");
    let later = import(&service, true, &pairs("d", Tree, &[5.0, 5.0], 3)).await;
    assert_says(&later.sweep.rejected[0], &["another run's wrong results"]);
    assert_eq!(published(&service).await, "4: []");
}

async fn a_revision_too_large_for_jobs_is_refused(_: &Database, service: Service) {
    let timed = |name: &str, times: [f64; 2]| {
        let mut run = run(name, &[1.0]);
        let time = |bytes| RecordedTime { bytes, time_us: times[bytes as usize % 2], ..run.times[0] };
        run.times = (1..=5000).map(time).collect();
        run
    };
    let recordings = vec![
        timed("a", [10.0; 2]),
        forcing(Tree, timed("b", [5.0, 9.0])),
        forcing(Ring, timed("c", [9.0, 5.0])),
    ];
    let refusal = service.import("east", &Import { name: None, publish_unconfirmed: true, recordings }).await;
    assert_says(refusal.unwrap_err(), &["the limit is 786432"]);
    assert_eq!(service.sweeps(None, None, 9).await.unwrap(), []);
}

/// `repeats` runs each of the default, which takes 10 µs at every size, and of Tree, which takes `times`.
fn tree_against_default(host: &str, times: &[f64], repeats: u32) -> Vec<Recording> {
    let pair = |repeat| {
        let default = run(format!("{host} {repeat}"), &vec![10.0; times.len()]);
        [default, forcing(Tree, run(format!("{host} {repeat} Tree"), times))]
    };
    (0..repeats)
        .flat_map(pair)
        .map(|run| changed(run, |run| run.testbed.hosts = [host.into()].into()))
        .collect()
}

async fn one_import_is_one_revision(_: &Database, service: Service) {
    let shape = |nodes: u32| {
        let runs = tree_against_default(&nodes.to_string(), &[5.0], 3).into_iter();
        runs.map(move |run| changed(run, |run| (run.testbed.nodes, run.testbed.ranks) = (nodes, 8 * nodes)))
    };
    let import =
        Import { name: None, publish_unconfirmed: false, recordings: (1..=20).flat_map(shape).collect() };
    let sweeps = service.import("east", &import).await.unwrap();
    assert_eq!(
        Vec::from_iter(sweeps.iter().map(|one| (one.sweep.revision, one.published))),
        [(Some(1), 1); 20]
    );
    let revision = service.revision("east", None).await.unwrap();
    assert_eq!((revision.number, revision.profiles.len()), (1, 20));
    let question = ExplainQuery {
        collective: Collective::AllReduce,
        bytes: Size(1024),
        backend: None,
        nodes: Some(7),
        ranks: None,
        revision: None,
        sweep: None,
    };
    assert_eq!(service.explain("east", &question).await.unwrap().grounds.unwrap().sweep, sweeps[6].sweep.id);
}

async fn runs_that_show_a_rule_to_be_slower_withdraw_it_whatever_their_name_or_hosts(
    _: &Database,
    service: Service,
) {
    import(&service, false, &tree_against_default("a", &[5.0; 4], 3)).await;
    import(&service, false, &tree_against_default("noisy", &[11.0; 4], 1)).await;
    assert_eq!(published(&service).await, r#"1: ["1Ki-8Ki Tree"]"#);
    let slower = tree_against_default("b", &[5.0, 5.0, 5.0, 20.0], 1);
    import(&service, false, &slower).await;
    assert_eq!(published(&service).await, r#"2: ["1Ki-4Ki Tree"]"#);

    // Runs that are stored already do not overrule later ones.
    import(&service, false, &tree_against_default("c", &[5.0; 4], 3)).await;
    import(&service, false, &slower).await;
    assert_eq!(published(&service).await, r#"3: ["1Ki-8Ki Tree"]"#);

    let recordings = tree_against_default("a", &[11.0; 4], 3);
    let named = Import { name: Some("friday".into()), publish_unconfirmed: false, recordings };
    service.import("east", &named).await.unwrap();
    assert_eq!(published(&service).await, "4: []");
}

async fn what_an_unhealthy_set_up_shows_waits_for_approval(_: &Database, service: Service) {
    let at_55_percent = |mut runs: Vec<Recording>| {
        runs.iter_mut().flat_map(|run| &mut run.times).for_each(|time| time.time_us /= 0.55);
        runs
    };
    import(&service, false, &tree_against_default("a", &[5.0, 10.0], 3)).await;
    let held = import(&service, false, &at_55_percent(tree_against_default("slow", &[10.0, 5.0], 3))).await;
    assert_says(held.withheld.unwrap(), &["ringtune approve 2", "1.82 times slower"]);
    assert_eq!((held.published, published(&service).await.as_str()), (0, r#"1: ["1Ki-1Ki Tree"]"#));
    // A held import is no baseline for the next.
    let next = import(&service, false, &at_55_percent(tree_against_default("slow too", &[20.0; 2], 3))).await;
    assert_eq!(
        (next.sweep.revision, published(&service).await.as_str()),
        (Some(3), r#"1: ["1Ki-1Ki Tree"]"#)
    );

    publish(&service, &small_sweep(1), "x", Ring).await;
    service.approve("east", 3).await.unwrap();
    assert_eq!(published(&service).await, r#"5: ["1Ki-4Ki Ring, 1 channel, chunks of 64Ki"]"#);
}
