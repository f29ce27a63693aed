//! The web pages and a report, in a real Chromium after real sweeps. `cli/tests/browser/` drives it.

mod browser_suite {
    use std::process::Command;

    use ringtune_testkit::{Api, JobFault, Process, SimulatedJob, all_reduce_output, eventually};
    use serde_json::{Value, json};

    use crate::check::racks::check_with_a_slow_host;
    use crate::common::{BINARY, Home, ROOT, TOKEN};
    use crate::racks::tune_with_a_slow_host;
    use crate::watched_jobs::report_until;

    const MARKUP: &str = "<img/src=x/class=injected>\"'&";

    #[test]
    #[ignore = "needs root, Node.js and Chromium"]
    fn the_pages_work_in_chromium() {
        let (home, unused_home) = (Home::new(), Home::new());
        tune_with_a_slow_host(&home, MARKUP);
        home.run("report --cluster racks").text();
        check_with_a_slow_host(&home, MARKUP);
        home.write_sweep(
            "cluster: steps, collectives: [], budgetSeconds: 20, search: {algorithms: [Ring], channels: [1], bucketSizes: [16Ki, 64Ki]}, \
             workloads: [{name: net, tensors: [{bytes: 32Ki, backwardMicros: 200}, {bytes: 32Ki}, {bytes: 32Ki}]}]",
        );
        home.run("tune sweep.yaml").text();
        // Made-up times are the only ones that are sure to give a rule, and then another.
        for (algorithm, micros) in [("", 100.0), ("Tree", 50.0), ("Ring", 25.0)] {
            let variables =
                if algorithm.is_empty() { String::new() } else { format!("NCCL_ALGO={algorithm}") };
            let output = all_reduce_output(&variables, &[(1 << 20, micros), (2 << 20, 2.0 * micros)]);
            home.write("run.log", output.replace("Made-up GPU", MARKUP));
            home.run("import run.log --cluster gpus --name runs --publish-unconfirmed").text();
        }
        std::fs::create_dir(home.0.path().join("results")).unwrap();
        home.write("results/default.log", all_reduce_output("", &[(1 << 20, 100.0)]));
        let [(_tuner, api), (_unused_tuner, empty)] = [&home, &unused_home].map(|home| home.serve(""));
        let sweep = json!({
            "apiVersion": "ringtune.dev/v1alpha1", "kind": "Sweep", "metadata": {"name": "watched"},
            "spec": {"sizes": {"max": "1Mi"}, "budgetSeconds": 10, "maxNoisePercent": 1_000_000},
        });
        api.post("/v1/sweeps", sweep).json();
        run_script("pages.js", &home, &api, json!({"emptyUrl": empty.url}));
    }

    #[test]
    #[ignore = "needs Node.js and Chromium"]
    fn the_pages_about_jobs_work_in_chromium() {
        let home = Home::new();
        let (_tuner, api) = home.serve("");
        let mut job = SimulatedJob::new("east", &ringtune_api::path_segment(MARKUP), 2, 4);
        job.usage = vec![
            job.calls("Nccl", "AllReduce", 25 << 20, 40, 3000.0),
            job.calls("Nccl", "AllGather", 1 << 20, 40, 1000.0),
        ];
        job.fault = Some(JobFault::Frozen(5));
        report_until(&api, &mut job, "Stalled");
        eventually("the timeline shows the frozen rank", || {
            job.send(&[&api]);
            api.get(&job.path).json()["shownRanks"][5]["timeline"]
                .to_string()
                .contains("Frozen")
                .then_some(())
        });
        job.ending = Some("Failed");
        report_until(&api, &mut job, "Failed");
        let mut small = SimulatedJob::new("small", "fine", 1, 2);
        (small.usage, small.ending) =
            (vec![small.calls("Cpu", "AllReduce", 4096, 40, 10.0)], Some("Succeeded"));
        report_until(&api, &mut small, "Ended");
        eventually("both clusters have their jobs' time", || {
            let has_plan =
                |name| api.get(&format!("/v1/clusters/{name}/usage")).json()["bestSweep"].is_object();
            (has_plan("east") && has_plan("small")).then_some(())
        });
        run_script("jobs.js", &home, &api, json!({}));
    }

    #[test]
    #[ignore = "needs Node.js and Chromium"]
    fn the_player_of_algorithms_works_in_chromium() {
        let home = Home::new();
        let (_tuner, api) = home.serve("");
        run_script("player.js", &home, &api, json!({}));
    }

    mod postgres_suite {
        use ringtune_testkit::Postgres;

        use super::*;

        #[test]
        #[ignore = "needs PostgreSQL, Node.js and Chromium"]
        fn long_lists_old_results_a_proxy_and_an_outage_work_in_chromium() {
            let (home, postgres) = (Home::new(), Postgres::create());
            let storage = format!("--database-url {}", postgres.url());
            home.write("default.log", all_reduce_output("", &[(1 << 20, 100.0)]));
            home.write("tree.log", all_reduce_output("NCCL_ALGO=Tree", &[(1 << 20, 50.0)]));
            home.run(&format!("import default.log tree.log --cluster gpus --publish-unconfirmed {storage}"))
                .text();
            let (_tuner, api) = home.serve(&storage);
            api.get("/v1/clusters/gpus/config?gpu=Another").json();
            let job = |number| SimulatedJob::new("busy", &format!("job-{number}"), 1, 2);
            let mut jobs = Vec::from_iter((0..51).map(job));
            eventually("all jobs are listed", || {
                jobs.iter_mut().for_each(|job| drop(job.send(&[&api])));
                api.get("/jobs").text.contains("More jobs").then_some(())
            });
            let server = std::env::var("RINGTUNE_TEST_POSTGRES").unwrap();
            run_script("states.js", &home, &api, json!({"database": postgres.url(), "server": server}));
        }
    }

    /// The script gets `setting`, and what all of them need.
    fn run_script(name: &str, home: &Home, api: &Api, mut setting: Value) {
        let common = json!({"url": api.url, "binary": BINARY, "token": TOKEN, "home": home.0.path(), "markup": MARKUP});
        setting.as_object_mut().unwrap().extend(common.as_object().unwrap().clone());
        let mut node = Command::new("node");
        node.arg(format!("cli/tests/browser/{name}"))
            .current_dir(ROOT)
            .env("RINGTUNE_TEST_SETTING", setting.to_string());
        Process::start(&mut node).wait().text();
    }
}
