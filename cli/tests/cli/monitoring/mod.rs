//! The chart's dashboards and alerts, against a Prometheus that scrapes two tuners, an operator and an agent.

mod dashboards;
pub mod release;

use std::process::Command;
use std::time::SystemTime;

use dashboards::Viewer;
use release::{ALL_MONITORING, Release, start_agent};
use ringtune_testkit::{
    Api, ControlPlane, Ended, JobFault, Process, Prometheus, SimulatedJob, assert_says, eventually, free_port,
};
use serde_json::json;

use crate::check::racks::check_with_a_slow_host;
use crate::common::{BINARY, Home, ROOT, TOKEN, column, items};
use crate::gpus::{ALL_SIZES, GpuHome, SMALL, quirk};
use crate::racks::tune_with_a_slow_host;
use crate::watched_jobs::report_until;

fn shell(line: &str) -> Ended {
    Process::start(Command::new("sh").args(["-ec", line]).current_dir(ROOT)).wait()
}

/// promtool finds no fault in the metrics at `address`, and the manual lists them all.
fn check_metrics(address: &str) {
    shell(&format!("curl -fsS http://{address}/metrics | promtool check metrics")).text();
    let manual = std::fs::read_to_string(format!("{ROOT}/docs/reference/metrics.md")).unwrap();
    let text = Api::new(format!("http://{address}")).get("/metrics").text;
    for name in text.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
        assert!(manual.contains(&format!("`{name}`")), "docs/reference/metrics.md lacks {name}");
    }
}

/// Sweeps of the stand-in for NCCL: a good one, one that is slower and has a wrong setting, and one that fails.
fn degrade_gpus(home: &Home, tuner: &Api) {
    let (spec, flags) =
        (format!("{SMALL}, cluster: gpus, search: {{env: {{}}, channels: [4]}}"), home.storage_flag());
    let wrong = |when| quirk(when, ALL_SIZES, json!({"wrongEvery": 1}));
    GpuHome::with_quirks(&[]).tune(&spec, &flags).text();
    GpuHome::with_quirks(&[quirk("", ALL_SIZES, json!({"time": 2.0})), wrong("TREE/SIMPLE")])
        .tune(&spec, &flags)
        .text();
    GpuHome::with_quirks(&[wrong("")]).tune(&spec, &flags).assert_fails(1, &["wrong elements"]);
    tuner.get("/v1/clusters/gpus/config?ncclVersion=2.31.2").json();
}

/// Real ranks under `ringtune watch`, in the cluster that the Sweeps have tuned.
fn watch_a_job(home: &Home, prometheus: &Prometheus, tuner: &Api) {
    let watch = format!("RINGTUNE_TOKEN={TOKEN} watch --url {} --cluster demo --job real", tuner.url);
    home.run(&format!("{watch} -- {BINARY} bench all_reduce --ranks 2 -b 64Ki -e 64Ki -n 3000")).text();
    prometheus.await_values(r#"ringtune_job_covered_ratio{cluster="demo"}"#);
}

/// A job whose nodes reach both `tuners`, and hangs until its alert fires.
fn hang_a_job(prometheus: &Prometheus, tuners: [&Api; 2]) {
    let mut job =
        SimulatedJob { fault: Some(JobFault::Frozen(3)), ..SimulatedJob::new("gpus", "train", 2, 2) };
    job.usage = vec![job.calls("Nccl", "AllReduce", 25 << 20, 40, 3000.0)];
    report_until(tuners[0], &mut job, "Stalled");
    eventually("the hang raises its alert", || {
        job.send(&tuners);
        (prometheus.values(r#"ALERTS{alertname="RingtuneJobStalled", alertstate="firing"}"#) == [1.0])
            .then_some(())
    });
    prometheus.await_values(r#"ringtune_job_covered_ratio{cluster="gpus"}"#);
}

mod monitoring_suite {
    use super::*;

    #[test]
    #[ignore = "needs promtool"]
    fn the_alert_rules_pass_their_tests() {
        assert_says(shell("promtool test rules charts/ringtune/alerts/tests/*.yaml").text(), &["SUCCESS"]);
    }

    #[test]
    #[ignore = "needs Grafana's SDK, from npm"]
    fn the_dashboards_are_what_grafana_s_sdk_builds_and_fit_its_schema() {
        shell("node dashboards/source/build.js --check; node dashboards/source/validate.js").text();
    }

    #[test]
    #[ignore = "needs root, Prometheus, Helm and an API server"]
    fn every_panel_has_data_and_every_fault_raises_its_alert() {
        let (since, home, plane) = (SystemTime::now(), Home::new(), ControlPlane::start());
        let release = Release::render(&plane, &format!("{ALL_MONITORING},readToken.existingSecret=mine"));
        let [(_first, tuner), (_second, replica)] = [(); 2].map(|()| home.serve(""));
        let [operator, agent] = [(); 2].map(|()| format!("127.0.0.1:{}", free_port()));
        let targets =
            [&tuner.url, &replica.url, &operator, &agent].map(|url| url.trim_start_matches("http://"));
        let rules = &release.all("PrometheusRule")[0]["spec"];
        let prometheus = Prometheus::start(&targets, &json!({"namespace": "default"}), rules);
        let _operator = release.start_operator(&plane, &home, &tuner.url, &operator);

        // Each has enough to measure to be scraped many times while it runs.
        for name in ["first", "second"] {
            plane.apply(json!({
                "apiVersion": "ringtune.dev/v1alpha1", "kind": "Sweep", "metadata": {"name": name},
                "spec": {"cluster": "demo", "sizes": {"max": "1Mi"}, "budgetSeconds": 8, "maxNoisePercent": 1_000_000},
            }));
            prometheus.await_values("ringtune_operator_sweep_wait_seconds_count");
            let running = start_agent(&plane, &home, name, &agent);
            prometheus
                .await_values(r#"ringtune_agent_sent_bytes_total{cluster="demo", transport="Shm"} > 1e6"#);
            if name == "first" {
                check_metrics(&agent);
            }
            running.wait().text();
            plane.run(&format!("kubectl wait --for condition=Complete --timeout 3m sweep/{name}")).text();
        }
        let copy =
            plane.run("kubectl get secret ringtune-read-token -o go-template={{.data.token|base64decode}}");
        assert_eq!(copy.text(), "reader");
        assert_eq!(release.monitored_components(&plane), ["agent", "operator", "tuner"]);
        watch_a_job(&home, &prometheus, &tuner);
        tune_with_a_slow_host(&home, "host3");
        check_with_a_slow_host(&home, "host3");
        degrade_gpus(&home, &replica);

        for (alert, cluster) in [
            ("BandwidthRegression", "gpus"),
            ("WrongResult", "gpus"),
            ("SweepFailing", "gpus"),
            ("ProfileStale", "gpus"),
            ("SlowLink", "racks"),
            ("BadNode", "racks"),
        ] {
            let query =
                format!(r#"ALERTS{{alertname="Ringtune{alert}", cluster="{cluster}", alertstate="firing"}}"#);
            assert_eq!(prometheus.await_values(&query), [1.0], "{alert}");
        }
        hang_a_job(&prometheus, [&tuner, &replica]);
        [targets[0], &operator].into_iter().for_each(check_metrics);

        let (viewer, dashboards) = (Viewer { prometheus: &prometheus, since }, release.dashboards());
        let [cluster, jobs, service, sweeps] = &dashboards[..] else {
            panic!("{} dashboards", dashboards.len())
        };
        for dashboard in &dashboards {
            for (title, queries) in viewer.show(dashboard, &[]) {
                assert!(queries.iter().all(|numbers| !numbers.is_empty()), "{title} lacks data: {queries:?}");
            }
        }
        // Two replicas report each of these.
        let gpus = [("cluster", "gpus"), ("collective", "AllReduce")];
        assert_eq!(viewer.show(service, &[])["Tuners"], [[2.0]]);
        assert_eq!(viewer.show(cluster, &gpus)["Slower sizes"], [[3.0]]);
        assert_eq!(viewer.show(cluster, &gpus)["Revision"], [[2.0]]);
        assert_eq!(viewer.show(jobs, &gpus)["Time by collective"], [[1.0]]);
        assert_eq!(viewer.show(sweeps, &gpus)["Rejected candidates"], [[1.0]]);
        assert!(!viewer.show(jobs, &[("cluster", "demo")])["Time by size"][0].is_empty());
        let spent = column(&tuner.get("/v1/sweeps?cluster=gpus").json(), "spentSeconds");
        let spent: f64 = items(&spent).iter().map(|seconds| seconds.as_f64().unwrap()).sum();
        assert!(
            (prometheus.values(r#"max(ringtune_gpu_seconds_total{cluster="gpus"})"#)[0] - 2.0 * spent).abs()
                < 1e-6
        );

        check_values(&plane);
    }

    fn check_values(plane: &ControlPlane) {
        let plain = Release::render(plane, "monitoring.dashboards.enabled=false");
        assert!(
            plain.all("ServiceMonitor").is_empty()
                && plain.all("PrometheusRule").is_empty()
                && plain.dashboards().is_empty()
        );
        let own = "monitoring.prometheusRule";
        let values = format!(
            "{ALL_MONITORING},{own}.maxProfileAgeDays=7,{own}.disabled={{RingtuneSlowLink}},{own}.alertLabels.team=a"
        );
        let rules = Release::render(plane, &values).all("PrometheusRule")[0].to_string();
        assert_says(
            &rules,
            &["> 7 * 86400", r#""team":"a""#, r#"absent(ringtune_database_up{namespace=\"default\"})"#],
        );
        assert!(!rules.contains("RingtuneSlowLink"));
        let misspelt = format!(
            "helm template ringtune charts/ringtune --set {ALL_MONITORING},{own}.disabled={{SlowLink}}"
        );
        plane.run(&misspelt).assert_fails(1, &["there is no alert SlowLink"]);
    }
}
