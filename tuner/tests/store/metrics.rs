//! The metrics that come from the database.

use ringtune_api::{Import, Join, Outcome, Verdict};
use ringtune_core::Algorithm::{OneShot, Tree};
use ringtune_core::Size;
use ringtune_tuner::{Database, Service};

use crate::analysis::run;
use crate::common::{Agent, favouring, fingerprint, measured, publish, small_sweep};
use crate::imports::{self, forcing};
use crate::serving::Replica;

crate::on_both_databases!(
    results_and_counts_are_the_same_on_every_replica_and_after_a_restart,
    a_slower_sweep_is_a_regression_unless_it_ran_on_other_devices,
    the_first_sweep_of_a_new_engine_is_no_regression,
    a_budget_too_short_to_confirm_a_rule_again_is_no_regression,
    a_profile_s_figures_follow_approval_and_rollback,
    wrong_results_and_failures_are_shown_until_they_are_mended,
    an_import_has_few_series_and_is_stale_for_another_nccl,
    an_outage_keeps_the_last_results_and_says_so,
);

/// The values of the series of `name` that have each of `labels`.
pub fn values(tuner: &Replica, name: &str, labels: &[(&str, &str)]) -> Vec<f64> {
    let text = tuner.get("/metrics").text;
    let has_labels =
        |line: &&str| labels.iter().all(|(label, value)| line.contains(&format!("{label}=\"{value}\"")));
    let lines = text.lines().filter(|line| line.split(['{', ' ']).next() == Some(name)).filter(has_labels);
    lines.map(|line| line.rsplit(' ').next().unwrap().parse().unwrap()).collect()
}

async fn results_and_counts_are_the_same_on_every_replica_and_after_a_restart(
    database: &Database,
    service: Service,
) {
    let trials = f64::from(publish(&service, &small_sweep(1), "x", Tree).await.trials);
    for _ in 0..2 {
        let replica = Replica::start(database).await;
        for path in ["east/config", "east/config?backend=Cpu&nodes=1&ranks=8", "made-up/config"] {
            replica.get(&format!("/v1/clusters/{path}"));
        }
        replica.stop().await;
    }
    for tuner in [Replica::start(database).await, Replica::start(database).await] {
        let at = |name, size| {
            values(&tuner, name, &[("cluster", "east"), ("collective", "AllReduce"), ("size", size)])
        };
        assert_eq!(at("ringtune_latency_seconds", "1Ki"), [10e-6, 5e-6]);
        assert_eq!(at("ringtune_bus_bandwidth_bytes_per_second", "4Ki"), [409.6e6, 819.2e6]);
        assert_eq!(at("ringtune_speedup_factor", "4Ki"), [2.0]);
        assert_eq!(values(&tuner, "ringtune_trials_total", &[("result", "Measured")]), [trials]);
        assert_eq!(
            values(&tuner, "ringtune_rank_seconds_total", &[("backend", "Cpu")]),
            [2.0 * 0.125 * trials]
        );
        assert_eq!(values(&tuner, "ringtune_gpu_seconds_total", &[]), [0.0]);
        assert_eq!(values(&tuner, "ringtune_sweeps", &[("phase", "Succeeded")]), [1.0]);
        assert_eq!(values(&tuner, "ringtune_fetches_total", &[("result", "Tuned")]), [2.0]);
        assert_eq!(values(&tuner, "ringtune_fetches_total", &[("result", "Untuned")]), [2.0, 2.0]);
        assert!(!tuner.get("/metrics").text.contains("made-up"));
    }
}

async fn a_slower_sweep_is_a_regression_unless_it_ran_on_other_devices(
    database: &Database,
    service: Service,
) {
    let tuner = Replica::start(database).await;
    let state = || {
        ["ringtune_regressed_sizes", "ringtune_bandwidth_change_factor"].map(|name| values(&tuner, name, &[]))
    };
    publish(&service, &small_sweep(1), "x", Tree).await;
    assert_eq!(state(), [vec![0.0], vec![]]);
    publish(&service, &small_sweep(1), "other", Tree).await;
    assert_eq!(state(), [vec![0.0], vec![]]);
    run(&service, &small_sweep(1), |trial| measured(trial, 12.0)).await;
    let [regressed, changes] = state();
    assert!(
        regressed == [2.0] && changes.len() == 2 && changes.iter().all(|change| (change - 0.5).abs() < 1e-9)
    );
    run(&service, &small_sweep(1), |trial| measured(trial, 12.0)).await;
    assert_eq!(state(), [vec![0.0], vec![1.0, 1.0]]);
}

async fn the_first_sweep_of_a_new_engine_is_no_regression(database: &Database, service: Service) {
    publish(&service, &small_sweep(1), "x", Tree).await;
    let id = service.create_sweep(&small_sweep(1)).await.unwrap().id;
    let mut join = Join { node: 0, name: None, fingerprint: fingerprint("x"), attempt: None };
    join.fingerprint.0.insert("engineVersion".into(), "9.0.0".into());
    let attempt = service.join(&id, &join).await.unwrap().attempt;
    Agent { service: &service, id: &id, attempt, join }.finish(|trial| measured(trial, 12.0)).await;
    assert_eq!(values(&Replica::start(database).await, "ringtune_regressed_sizes", &[]), [0.0]);
}

async fn a_budget_too_short_to_confirm_a_rule_again_is_no_regression(database: &Database, service: Service) {
    publish(&service, &small_sweep(1), "x", Tree).await;
    let mut short = small_sweep(1);
    short.spec.budget_seconds = Some(1);
    let results = publish(&service, &short, "x", Tree).await.results;
    assert!(results.iter().any(|result| result.verdict == Verdict::Undecided && result.default_us.is_some()));
    let tuner = Replica::start(database).await;
    assert_eq!(values(&tuner, "ringtune_regressed_sizes", &[]), [0.0]);
    assert_eq!(values(&tuner, "ringtune_profile_speedup_factor", &[]), [2.0]);
}

async fn a_profile_s_figures_follow_approval_and_rollback(database: &Database, service: Service) {
    let tuner = Replica::start(database).await;
    let state = || {
        let names = ["current_revision", "unapproved_revisions", "profile_rules", "profile_speedup_factor"];
        names.map(|name| values(&tuner, &format!("ringtune_{name}"), &[])[0])
    };
    publish(&service, &small_sweep(1), "x", Tree).await;
    let mut held = small_sweep(1);
    held.spec.require_approval = true;
    run(&service, &held, |trial| measured(trial, 12.0)).await;
    assert_eq!(state(), [1.0, 1.0, 1.0, 2.0]);
    service.approve("east", 2).await.unwrap();
    assert_eq!(state(), [2.0, 0.0, 0.0, 1.0]);
    service.roll_back("east", None).await.unwrap();
    assert_eq!(state(), [1.0, 0.0, 1.0, 2.0]);
    let published = service.revisions("east", u64::MAX, 9).await.unwrap()[1].created_at as f64;
    assert!((values(&tuner, "ringtune_profile_timestamp_seconds", &[])[0] - published).abs() <= 60.0);
}

async fn wrong_results_and_failures_are_shown_until_they_are_mended(database: &Database, service: Service) {
    let tuner = Replica::start(database).await;
    let is_set = || {
        ["sweep_failure", "wrong_result"]
            .map(|name| values(&tuner, &format!("ringtune_{name}_timestamp_seconds"), &[])[0] > 1e9)
    };
    run(&service, &small_sweep(1), |_| Outcome::NotRun { error: "no ranks".into() }).await;
    assert_eq!(is_set(), [true, false]);
    run(&service, &small_sweep(1), |trial| match trial.task.candidate().unwrap().algorithm {
        OneShot => Outcome::Wrong { candidate: 3, default: 0 },
        _ => favouring(Tree, trial),
    })
    .await;
    assert_eq!(is_set(), [false, true]);
    assert_eq!(values(&tuner, "ringtune_rejected_candidates", &[]), [1.0]);
    assert_eq!(values(&tuner, "ringtune_trials_total", &[("result", "Wrong")]), [1.0]);
}

async fn an_import_has_few_series_and_is_stale_for_another_nccl(database: &Database, service: Service) {
    let mut recordings =
        vec![imports::run("default", &[10.0; 30]), forcing(Tree, imports::run("tree", &[5.0; 30]))];
    recordings.iter_mut().flat_map(|run| &mut run.times).for_each(|time| time.bytes += 16);
    service.import("east", &Import { name: None, publish_unconfirmed: true, recordings }).await.unwrap();
    let tuner = Replica::start(database).await;
    assert_eq!(values(&tuner, "ringtune_speedup_factor", &[]), [2.0; 13]);
    assert_eq!(
        values(&tuner, "ringtune_measured_size_bytes", &[("size", &Size(4096).to_string())]),
        [4112.0]
    );
    assert_eq!(values(&tuner, "ringtune_profile_stale", &[]), [0.0]);
    tuner.get("/v1/clusters/east/config?ncclVersion=2.30.7").json();
    tuner.stop().await;
    let tuner = Replica::start(database).await;
    assert_eq!(values(&tuner, "ringtune_profile_stale", &[]), [1.0]);
    assert_eq!(values(&tuner, "ringtune_fetches_total", &[("result", "Stale")]), [1.0]);

    let mut newer = vec![imports::run("new", &[10.0]), forcing(Tree, imports::run("new tree", &[5.0]))];
    newer
        .iter_mut()
        .for_each(|run| drop(run.testbed.fingerprint.0.insert("ncclVersion".into(), "2.30.7".into())));
    service
        .import("east", &Import { name: None, publish_unconfirmed: true, recordings: newer })
        .await
        .unwrap();
    assert_eq!(values(&tuner, "ringtune_profile_stale", &[]), [0.0]);
}

async fn an_outage_keeps_the_last_results_and_says_so(database: &Database, service: Service) {
    publish(&service, &small_sweep(1), "x", Tree).await;
    let tuner = Replica::start(database).await;
    let state =
        || ["ringtune_database_up", "ringtune_current_revision"].map(|name| values(&tuner, name, &[])[0]);
    assert_eq!(state(), [1.0, 1.0]);
    tuner.service.close().await;
    assert_eq!(state(), [0.0, 1.0]);
    let page = tuner.get("/");
    assert!(page.status == 503 && page.text.contains("Check that its database runs"), "{page:?}");
}
