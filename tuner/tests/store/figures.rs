//! Each figure is right, and is the same on the pages, in the report, in the metrics and for commands.

use ringtune_api::{Assignment, Import, Offer, Outcome, Phase, Purpose, Sweep, Task, Timing, Trial, Verdict};
use ringtune_core::Algorithm::{self, Ring, Tree};
use ringtune_core::{Candidate, Protocol, Setting, Size};
use ringtune_testkit::{Postgres, assert_says};
use ringtune_tuner::{Database, ProfileChange, Service};
use sqlx::{AnyConnection, Connection};

use crate::analysis::run;
use crate::common::{Agent, favouring, measured, publish, small_sweep};
use crate::imports::{self, forcing};
use crate::metrics::values;
use crate::pages::{PROFILE, page, target};
use crate::serving::Replica;

crate::on_both_databases!(
    a_narrower_sweep_changes_the_mean_only_at_its_own_sizes,
    the_evidence_opens_on_the_comparison_behind_the_rule,
    a_step_s_time_agrees_with_its_speedup_though_the_machine_drifts,
    no_choice_is_drawn_at_a_size_without_a_verdict,
    only_a_confirmed_gain_is_coloured,
    a_rule_between_measured_sizes_counts_and_a_sweep_of_other_sizes_hides_no_regression,
    a_rollback_takes_the_trend_and_the_changes_with_it,
    groups_of_equal_ranks_keep_their_own_times,
    a_group_on_more_nodes_is_not_held_for_being_slower,
    an_approved_sweep_is_no_longer_called_held,
);

fn between(min: u64, max: u64) -> Sweep {
    let mut sweep = small_sweep(1);
    (sweep.spec.sizes.min, sweep.spec.sizes.max) = (Size(min), Size(max));
    sweep
}

fn bytes(trial: &Trial) -> u64 {
    trial.task.call().unwrap().bytes
}

/// Tree takes `micros`, against the default's 10, and the others lose.
fn tree_takes(trial: &Trial, micros: f64) -> Outcome {
    measured(trial, if trial.task.candidate().unwrap().algorithm == Tree { micros } else { 12.0 })
}

/// The text from `start` to the first `end` after it.
#[track_caller]
fn part<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    let rest = &text[text.find(start).unwrap_or_else(|| panic!("no {start:?}"))..];
    &rest[..rest.find(end).unwrap()]
}

fn content(tuner: &Replica, path: &str) -> String {
    part(&page(tuner, path), "<main", "</main>").into()
}

async fn a_narrower_sweep_changes_the_mean_only_at_its_own_sizes(database: &Database, service: Service) {
    let tuner = Replica::start(database).await;
    let assert_mean = async |number, mean: f64, sizes, digits: &str| {
        let gain = service.revision_figures("east", number).await.unwrap()[0].gain.clone();
        assert!((gain.sizes.unwrap().mean - mean).abs() < 1e-9, "{gain:?}");
        assert_eq!((gain.sizes.unwrap().sizes, gain.to_string()), (sizes, format!("{digits}x")));
        assert_eq!(values(&tuner, "ringtune_profile_speedup_factor", &[]), [gain.sizes.unwrap().mean]);
        for path in ["/", "/clusters/east"] {
            assert_says(
                part(&content(&tuner, path), "aria-label=\"Profiles\"", "</table>"),
                &[&format!("{digits}×")],
            );
        }
        assert_says(part(&content(&tuner, PROFILE), "Mean speedup", "</div>"), &[&format!("{digits}×")]);
    };
    // Of 1Ki, 4Ki, 16Ki and 64Ki, only the first two gain.
    let wide = run(&service, &between(1 << 10, 64 << 10), |trial| {
        tree_takes(trial, if bytes(trial) <= 4096 { 5.0 } else { 12.0 })
    })
    .await;
    assert_mean(1, 2.0_f64.sqrt(), 4, "1.41").await;
    assert_eq!(
        service.sweep(&wide).await.unwrap().gain(),
        service.revision_figures("east", 1).await.unwrap()[0].gain
    );
    for text in
        [content(&tuner, &format!("/sweeps/{wide}")), service.html_report("east", None).await.unwrap()]
    {
        assert_says(part(&text, "Mean speedup", "</div>"), &["1.41×", "2 of 4 sizes faster"]);
    }
    assert_says(content(&tuner, "/sweeps"), &["1.41×"]);

    run(&service, &between(1024, 1024), |trial| tree_takes(trial, 5.0)).await;
    assert_mean(2, 2.0_f64.sqrt(), 4, "1.41").await;
    run(&service, &between(64 << 10, 64 << 10), |trial| tree_takes(trial, 2.5)).await;
    assert_mean(3, 2.0, 4, "2.00").await;
    // A sweep that spans all of those takes their place.
    let mut coarse = between(1 << 10, 64 << 10);
    coarse.spec.sizes.factor = 64;
    run(&service, &coarse, |trial| tree_takes(trial, 8.0)).await;
    assert_mean(4, 1.25, 2, "1.25").await;
    service.roll_back("east", Some(2)).await.unwrap();
    assert_mean(2, 2.0_f64.sqrt(), 4, "1.41").await;
    // Without the first sweep, only the two narrow ones are left.
    service.roll_back("east", Some(3)).await.unwrap();
    service.undo(&wide, false).await.unwrap();
    assert_mean(5, 8.0_f64.sqrt(), 2, "2.83").await;
}

async fn the_evidence_opens_on_the_comparison_behind_the_rule(database: &Database, service: Service) {
    // The gain is least between the sweep's own sizes, where it looks for the rule's end.
    let deciding = run(&service, &between(1 << 10, 16 << 10), |trial| match bytes(trial) {
        ..=4096 => tree_takes(trial, 10.0 / 1.53),
        4097..=8192 => tree_takes(trial, 10.0 / 1.35),
        _ => tree_takes(trial, 12.0),
    })
    .await;
    let tuner = Replica::start(database).await;
    let check = || {
        let profile = content(&tuner, PROFILE);
        assert_says(part(&profile, "id=\"rules\"", "</section>"), &["1.35×"]);
        let evidence = content(&tuner, &target(&profile, "Evidence"));
        assert_says(&evidence, &["AllReduce at 8 KiB", "This is that comparison", &deciding]);
        assert_says(part(&evidence, "class=\"tiles\"", "Trials"), &["10.0 µs", "7.41 µs", "1.35×"]);
        assert!(!evidence.contains("1.53×"), "{evidence}");
    };
    check();
    let nearest = content(&tuner, "/clusters/east/evidence?collective=AllReduce&bytes=1Ki");
    assert_says(&nearest, &["1.53×", "The rule claims <b>1.35×"]);
    assert_says(content(&tuner, &target(&nearest, "at 8 KiB")), &["This is that comparison"]);
    let explanation = tuner.get("/v1/clusters/east/explain?collective=AllReduce&bytes=1Ki").json();
    assert_eq!(explanation["ruleEvidence"], serde_json::json!({"sweep": deciding, "bytes": 8192}));

    // Later sweeps of a part of the rule leave its claim as it is.
    for _ in 0..2 {
        run(&service, &between(1 << 10, 4 << 10), |trial| tree_takes(trial, 10.0 / 1.53)).await;
    }
    check();
}

async fn a_rule_between_measured_sizes_counts_and_a_sweep_of_other_sizes_hides_no_regression(
    _: &Database,
    service: Service,
) {
    run(&service, &between(1 << 10, 16 << 10), |trial| {
        tree_takes(trial, if bytes(trial) <= 8192 { 5.0 } else { 12.0 })
    })
    .await;
    run(&service, &between(1 << 20, 1 << 20), |trial| tree_takes(trial, 12.0)).await;
    // It refutes the rule up to 4Ki, and says nothing of the sizes from there to 8Ki.
    run(&service, &between(1 << 10, 4 << 10), |trial| tree_takes(trial, 12.0)).await;
    let figures = service.revision_figures("east", 3).await.unwrap()[0].clone();
    assert_eq!((figures.rules, figures.gain.faster, figures.gain.best()), (1, 1, Some(2.0)));
    assert_eq!(figures.trend.map(|trend| trend.slower), Some(2));
}

fn timing(algorithm: Algorithm, micros: f64, samples: u32) -> Timing {
    let settings = Default::default();
    let observed =
        Setting { algorithm, protocol: Protocol::Simple, channels: 1, chunk_bytes: None, settings };
    Timing { observed, samples_us: vec![micros; samples as usize] }
}

async fn a_step_s_time_agrees_with_its_speedup_though_the_machine_drifts(
    database: &Database,
    service: Service,
) {
    let text = "{apiVersion: ringtune.dev/v1alpha1, kind: Sweep, spec: {cluster: east, collectives: [], budgetSeconds: 600,
        workloads: [{name: net, preset: ResNet50}, {name: idle, preset: ResNet50}],
        search: {algorithms: [Ring], channels: [1], bucketSizes: [1Mi, 4Mi]}}}";
    let id = run(&service, &Sweep::read(text.as_bytes()).unwrap(), |trial| {
        let Task::Step(task) = &trial.task else { return measured(trial, 12.0) };
        let (own, default) = match (task.step.flows[0].bucket_bytes, task.purpose) {
            _ if task.step.workload == "idle" => (300e3, 291e3),
            (Some(Size(0x40_0000)), Purpose::ConfirmStep) => (291e3 / 1.25, 291e3),
            (Some(Size(0x40_0000)), _) => (200e3, 300e3),
            // The machine is slow whenever this one is timed.
            _ => (348e3, 348e3 * 1.1),
        };
        let [candidate_us, default_us] = [own, default].map(|micros| vec![micros; task.repeats as usize]);
        Outcome::Stepped { observed: vec![timing(Ring, 1.0, 0).observed], candidate_us, default_us }
    })
    .await;
    let tuner = Replica::start(database).await;
    let shown = content(&tuner, &format!("/sweeps/{id}"));
    let workload = part(&shown, "id=\"workload-net\"", "</table>");
    assert_says(part(workload, "Default step", "Compute alone"), &["291 ms", "233 ms", "1.25×"]);
    let rows = &workload[workload.find("<tbody>").unwrap()..];
    assert_says(part(rows, "buckets of 4Mi", "</tr>"), &["Confirmed", "233 ms", "1.25×"]);
    assert_says(part(rows, "buckets of 1Mi", "</tr>"), &["265 ms", "1.10×"]);
    assert!(!workload.contains("348 ms"), "{workload}");

    // No size has gained, and that does not hide the step's gain.
    assert_eq!(service.sweep(&id).await.unwrap().gain().to_string(), "1.25x steps of net");
    let list = content(&tuner, "/sweeps");
    assert!(list.contains("1.25×") && list.contains("steps of net") && !list.contains("1.00×"), "{list}");
    assert_says(content(&tuner, "/"), &["Steps of idle: the default is best"]);
    let profile = content(&tuner, PROFILE);
    assert_says(part(&profile, "id=\"workloads\"", "</tr></tbody>"), &["the default, since nothing beat it"]);
    assert!(!profile.contains("--workload idle"), "{profile}");
    assert_says(&profile, &["tuned/ringtune exec --workload net -- python"]);
}

async fn no_choice_is_drawn_at_a_size_without_a_verdict(database: &Database, service: Service) {
    // The default alone ran at the third of five sizes.
    let mut recordings = Vec::new();
    for repeat in 0..3 {
        let drift = 1.0 + f64::from(repeat) / 1e3;
        let mut tree = forcing(Tree, imports::run(format!("tree {repeat}"), &[5.0 * drift; 5]));
        tree.times.remove(2);
        recordings.extend([imports::run(repeat, &[10.0 * drift; 5]), tree]);
    }
    let import = Import { name: None, publish_unconfirmed: false, recordings };
    let sweep = service.import("east", &import).await.unwrap().remove(0).sweep;
    assert_eq!((sweep.results[1].verdict, sweep.results[2].verdict), (Verdict::Tuned, Verdict::Undecided));
    let shown = content(&Replica::start(database).await, &format!("/sweeps/{}", sweep.id));
    let line = part(&shown, "<g class=\"series chosen\"", "</g>");
    assert_eq!((line.matches("<polyline").count(), line.matches("ringed").count()), (2, 4), "{line}");
    // These runs do not tell what the default ran as.
    assert!(!part(&shown, "aria-label=\"Results\"", "</thead>").contains(">Default<"), "{shown}");
}

async fn only_a_confirmed_gain_is_coloured(database: &Database, service: Service) {
    let id = run(&service, &small_sweep(1), |trial| match (bytes(trial), trial.task.purpose()) {
        (1024, _) => favouring(Tree, trial),
        (_, Purpose::Confirm) => tree_takes(trial, 10.0),
        _ => tree_takes(trial, 5.0),
    })
    .await;
    let tuner = Replica::start(database).await;
    let shown = content(&tuner, &format!("/sweeps/{id}"));
    let map = part(&shown, "class=\"heat\"", "</table>");
    assert_eq!((map.matches("class=\"win").count(), map.matches("class=\"unsure").count()), (1, 1), "{map}");

    let recordings = vec![imports::run("default", &[10.0]), forcing(Tree, imports::run("tree", &[5.0]))];
    let import = Import { name: None, publish_unconfirmed: true, recordings };
    let sweep = service.import("west", &import).await.unwrap().remove(0).sweep;
    assert_eq!(sweep.gain().to_string(), "2.00x unconfirmed");
    for path in [format!("/sweeps/{}", sweep.id), "/clusters/west".into()] {
        let shown = content(&tuner, &path);
        assert_says(&shown, &["2.00×", "unconfirmed"]);
        assert!(!shown.contains("class=\"gain\"") && !shown.contains("ringed"), "{shown}");
    }
}

async fn a_rollback_takes_the_trend_and_the_changes_with_it(database: &Database, service: Service) {
    publish(&service, &small_sweep(1), "x", Tree).await;
    run(&service, &small_sweep(1), |trial| measured(trial, 12.0)).await;
    let tuner = Replica::start(database).await;
    let is_slower =
        |path| part(&content(&tuner, path), "aria-label=\"Profiles\"", "</table>").contains("slower");
    assert!(is_slower("/") && !is_slower("/clusters/east?revision=1"));
    let current = content(&tuner, "/clusters/east");
    assert_says(part(&current, "id=\"changes\"", "</section>"), &["1 KiB – 4 KiB", "<del>Tree, 1 channel"]);
    assert_says(
        part(&current, "id=\"rollback\"", "</section>"),
        &["ringtune rollback 1 --cluster east --data"],
    );
    let [first, second] = [service.revision("east", Some(1)).await, service.revision("east", Some(2)).await];
    assert_eq!(
        ProfileChange::all(&first.unwrap().profiles, &second.unwrap().profiles)[0].changes[0].to_string(),
        "AllReduce from 1Ki to 4Ki: Tree, 1 channel, chunks of 64Ki -> the default"
    );

    service.roll_back("east", None).await.unwrap();
    assert!(!is_slower("/") && !is_slower("/clusters/east") && is_slower("/clusters/east?revision=2"));
    assert!(!content(&tuner, "/").contains("became slower"));
    service.roll_back("east", None).await.unwrap();
    for path in ["/", "/clusters/east", "/clusters/east?revision=0", "/clusters/east?revision=1"] {
        assert!(!content(&tuner, path).to_lowercase().contains("revision 0"), "{path}");
    }
}

/// Sweeps a group of two ranks on each of these numbers of `nodes`. The default takes 10 µs on one, and 300 on two.
async fn sweep_pairs(service: &Service, nodes: &[u32]) -> String {
    let call = |nodes| format!("{{collective: AllReduce, size: 1Ki, weight: 1, nodes: {nodes}, ranks: 2}}");
    let text = format!(
        "{{apiVersion: ringtune.dev/v1alpha1, kind: Sweep, spec: {{cluster: east, backend: Nccl, nodes: 2,
        ranksPerNode: 2, collectives: [], calls: [{}]}}}}",
        Vec::from_iter(nodes.iter().map(call)).join(", ")
    );
    let outcome = |trial: &Trial| {
        let nodes = trial.task.call().unwrap().group.nodes;
        if matches!(trial.task, Task::Survey(_)) {
            let choice =
                |algorithm| Candidate { protocol: Some(Protocol::Simple), ..Candidate::new(algorithm) };
            let choices = vec![choice(Ring), choice(Tree)];
            return Outcome::Offered {
                offer: Offer { choices, channels: 1, nodes, facts: Default::default() },
            };
        }
        let algorithm = trial.task.candidate().map_or(Ring, |one| one.algorithm);
        let (default, [own, defaults]) = (if nodes == 1 { 10.0 } else { 300.0 }, trial.task.samples());
        let candidate = timing(algorithm, if algorithm == Tree { default / 2.0 } else { default }, own);
        Outcome::Measured { candidate, default: timing(Ring, default, defaults) }
    };
    let id = service.create_sweep(&Sweep::read(text.as_bytes()).unwrap()).await.unwrap().id;
    let agents = [Agent::join(service, &id, 0, "x").await, Agent::join(service, &id, 1, "x").await];
    while let Assignment::Run { trial, .. } = agents[0].next().await {
        for agent in &agents {
            service.report(&id, &agent.report(&trial, outcome(&trial))).await.unwrap();
        }
    }
    id
}

async fn a_group_on_more_nodes_is_not_held_for_being_slower(_: &Database, service: Service) {
    sweep_pairs(&service, &[1]).await;
    let sweep = service.sweep(&sweep_pairs(&service, &[2]).await).await.unwrap();
    assert_eq!((sweep.phase, sweep.holds), (Phase::Succeeded, Vec::<String>::new()));
}

async fn groups_of_equal_ranks_keep_their_own_times(database: &Database, service: Service) {
    sweep_pairs(&service, &[1, 2]).await;
    let id = sweep_pairs(&service, &[1, 2]).await;
    let tuner = Replica::start(database).await;
    let shown = content(&tuner, &format!("/sweeps/{id}"));
    for (nodes, default, chosen) in [(1, "10.0 µs", "5.00 µs"), (2, "300 µs", "150 µs")] {
        let section = part(&shown, &format!("id=\"AllReduce-2-on-{nodes}\""), "</section>");
        assert_says(
            section,
            &[&format!("{default} ({default} to {default})"), &format!("{chosen} ({chosen} to {chosen})")],
        );
    }
    let sizes = service.compare("east", None, None).await.unwrap().sizes;
    let times = Vec::from_iter(sizes.iter().map(|size| (size.nodes, size.before_us, size.after_us)));
    assert_eq!(times, [(Some(1), 5.0, 5.0), (Some(2), 150.0, 150.0)]);
}

async fn an_approved_sweep_is_no_longer_called_held(database: &Database, service: Service) {
    let mut held = small_sweep(1);
    held.spec.require_approval = true;
    let path = format!("/sweeps/{}", publish(&service, &held, "x", Tree).await.id);
    let tuner = Replica::start(database).await;
    let shown = content(&tuner, &path);
    assert!(
        shown.contains("ringtune approve 1 --cluster east --data") && !shown.contains("Published choice")
    );
    service.approve("east", 1).await.unwrap();
    let shown = content(&tuner, &path);
    assert!(!shown.contains("approv") && shown.contains("Published choice"));
}

/// `url` leads to the same database, whose clock it turns back.
async fn a_silent_sweep_is_suspended_until_its_agent_is_back(database: &Database, url: &str) {
    let tuner = Replica::start(database).await;
    let service = &tuner.service;
    let id = service.create_sweep(&small_sweep(1)).await.unwrap().id;
    let agent = Agent::join(service, &id, 0, "x").await;
    let assert_shown_as = async |phase: Phase| {
        assert_eq!(service.sweeps(None, None, 1).await.unwrap()[0].phase, phase);
        assert_eq!(values(&tuner, "ringtune_sweeps", &[("phase", phase.name())]), [1.0]);
        assert_eq!(
            values(&tuner, "ringtune_sweep_progress_ratio", &[]).len(),
            usize::from(phase == Phase::Running)
        );
        for path in ["/".into(), format!("/sweeps/{id}")] {
            assert_says(content(&tuner, &path), &[&format!(">{phase}<")]);
        }
    };
    assert_shown_as(Phase::Running).await;
    let mut connection = AnyConnection::connect(url).await.unwrap();
    sqlx::query("UPDATE sweeps SET updated_at = updated_at - 31").execute(&mut connection).await.unwrap();
    assert_shown_as(Phase::Suspended).await;
    assert_says(
        content(&tuner, &format!("/sweeps/{id}")),
        &["no longer answer", &format!("tune --resume {id} --data")],
    );
    assert!(matches!(agent.next().await, Assignment::Run { .. }));
    assert_shown_as(Phase::Running).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_silent_sweep_on_sqlite() {
    let directory = tempfile::tempdir().unwrap();
    let url = format!("sqlite://{}/ringtune.sqlite", directory.path().display());
    a_silent_sweep_is_suspended_until_its_agent_is_back(&Database::sqlite(directory.path()), &url).await;
}

mod silent_on_postgres_suite {
    use super::*;

    #[tokio::test(flavor = "multi_thread")]
    #[ignore = "needs PostgreSQL, which scripts/test starts"]
    async fn a_silent_sweep() {
        let postgres = Postgres::create();
        let url = postgres.url();
        a_silent_sweep_is_suspended_until_its_agent_is_back(&Database::postgres(&url).unwrap(), &url).await;
    }
}
