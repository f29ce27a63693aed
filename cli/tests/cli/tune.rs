//! `ringtune tune`, and what `serve` and `bench` then do with its results.

use std::process::Command;

use ringtune_testkit::{Postgres, Process, Signal, assert_says, eventually, free_port, is_alive, send};
use serde_json::{Value, json};

use crate::common::{Home, TOKEN, column, items, sweep_after, trials};

/// Ends when its few candidates are measured, long before its budget.
const SHORT: &str = "collectives: [AllReduce], sizes: {min: 1Ki, max: 64Ki, factor: 64}, budgetSeconds: 20, \
                     search: {channels: [1], chunkSizes: [64Ki]}";
/// Lasts long enough to be disturbed.
const LONGER: &str = "collectives: [AllReduce], sizes: {min: 1Ki, max: 4Ki}, budgetSeconds: 600, \
                      search: {channels: [1], chunkSizes: [64Ki]}";

fn tune_serve_and_bench(storage: &str) {
    let home = Home::new();
    home.write_sweep(SHORT);
    let profile = home.run(&format!("tune sweep.yaml --cluster east --json {storage}")).json();
    assert_eq!((&profile["revision"], &profile["fingerprint"]["transport"]), (&json!(1), &json!("Shm")));

    let path = "/v1/clusters/east/config?backend=Cpu&nodes=1&ranks=2&job=training";
    let (tuner, api) = home.serve(storage);
    assert_eq!(api.get(path).json(), profile);
    let sweep = sweep_after(&api, 1);
    let trials = trials(&api, &sweep);
    assert_eq!(sweep["trials"], trials.len());
    for finished in &trials {
        let samples = |side: &str| items(&finished["outcome"][side]["samplesUs"]).len();
        assert_eq!(finished["trial"]["repeats"], samples("candidate"));
        assert_eq!(
            samples("default"),
            if finished["trial"]["alone"] == true { 0 } else { samples("candidate") }
        );
    }
    drop(tuner);

    let table = home.run(&format!("tune sweep.yaml --cluster east {storage}"));
    assert_says(&table.stderr, &["% screening AllReduce", "Published revision 2"]);
    assert_says(table.text(), &["Speedup", "1Ki  RecursiveDoubling", "64Ki  Ring"]);

    let (_tuner, api) = home.serve(storage);
    let curl = Process::start(Command::new("curl").args(["-qsSf", "--noproxy", "*"]).arg(api.url + path));
    let fetched = curl.wait().json();
    assert_eq!(fetched, profile, "the job's pin outlives the tuner and a newer revision");
    home.write("profile.json", fetched.to_string());
    let report =
        home.run("bench all_reduce --ranks 2 -b 1K -e 64K -n 2 --profile profile.json --json").json();
    assert_eq!(report["profileDigest"], profile["digest"]);
    for rule in items(&profile["rules"]) {
        let range = rule["minBytes"].as_u64()..=rule["maxBytes"].as_u64();
        let covered = items(&report["rows"]).iter().filter(|row| range.contains(&row["bytes"].as_u64()));
        covered.for_each(|row| assert_eq!(row["algorithm"], rule["algorithm"]));
    }
}

#[test]
fn a_profile_goes_from_tune_to_a_job_on_sqlite() {
    tune_serve_and_bench("");
}

mod postgres_suite {
    use super::*;

    #[test]
    #[ignore = "needs PostgreSQL, which scripts/test starts"]
    fn a_profile_goes_from_tune_to_a_job() {
        let postgres = Postgres::create();
        tune_serve_and_bench(&format!("--database-url {}", postgres.url()));
        assert_eq!(postgres.query("SELECT count(*) FROM revisions"), "2");
    }

    #[test]
    #[ignore = "needs PostgreSQL, which scripts/test starts"]
    fn an_agent_outlasts_a_killed_tuner() {
        let postgres = Postgres::create();
        agent_outlasts_a_killed_tuner(&format!("--database-url {}", postgres.url()));
    }
}

#[test]
fn an_agent_outlasts_a_killed_tuner_on_sqlite() {
    agent_outlasts_a_killed_tuner("");
}

fn agent_outlasts_a_killed_tuner(storage: &str) {
    let (home, flags) = (Home::new(), format!("--listen 127.0.0.1:{} {storage}", free_port()));
    let (tuner, api) = home.serve(&flags);
    let sweep = api
        .post("/v1/sweeps", format!("{{apiVersion: ringtune.dev/v1alpha1, kind: Sweep, spec: {{maxNoisePercent: 1000000, {LONGER}}}}}"))
        .json();
    let id = sweep["id"].as_str().unwrap();
    let agent = home.start(&format!("RINGTUNE_TOKEN={TOKEN} agent --url {} --sweep {id}", api.url));
    sweep_after(&api, 2);
    let before = trials(&api, &sweep);
    drop(tuner);
    eventually("the agent misses the tuner", || agent.stderr().contains("trying again").then_some(()));

    let (_tuner, api) = home.serve(&flags);
    agent.wait().text();
    assert_eq!(sweep_after(&api, 0)["phase"], "Succeeded");
    assert_eq!(trials(&api, &sweep)[..before.len()], before);
}

#[test]
fn ctrl_c_ends_the_ranks_and_keeps_the_trials_for_resume() {
    let home = Home::new();
    home.write_sweep(LONGER);
    let (_tuner, api) = home.serve("");
    let tune = home.start("tune sweep.yaml");
    sweep_after(&api, 2);
    let ranks = tune.children();
    assert!(send(tune.id(), Signal::INT));
    tune.wait().assert_fails(1, &["interrupted", "trials are kept", "ringtune tune --resume"]);
    assert!(ranks.len() == 2 && !ranks.into_iter().any(is_alive));
    let sweep = sweep_after(&api, 2);
    assert_eq!((&sweep["phase"], api.get("/v1/clusters").json()), (&json!("Suspended"), json!([])));
    let kept = trials(&api, &sweep);
    assert!(kept.iter().all(|finished| finished["outcome"]["result"] == "Measured"));

    assert_eq!(home.run("tune --resume --json").json()["revision"], 1);
    assert_eq!(trials(&api, &sweep)[..kept.len()], kept);
    home.run("tune --resume").assert_fails(2, &["no unfinished sweep"]);
}

#[test]
fn the_command_on_a_sweep_s_page_resumes_that_sweep_and_no_later_one() {
    let home = Home::new();
    home.write_sweep(&format!("cluster: east, {SHORT}"));
    let (_tuner, api) = home.serve("");
    let file = std::fs::read_to_string(home.0.path().join("sweep.yaml")).unwrap();
    let [id, later] = [0; 2].map(|_| api.post("/v1/sweeps", &file).json()["id"].as_str().unwrap().to_owned());
    api.post(&format!("/v1/sweeps/{id}/suspend"), "").json();
    let page = api.get(&format!("/sweeps/{id}")).text;
    let line = page.split("<code>ringtune ").nth(1).unwrap().split('<').next().unwrap();

    home.run(&format!("{line} --cluster west")).assert_fails(2, &["--cluster", "of cluster east"]);
    home.run(line).text();
    let phases = [&id, &later].map(|id| api.get(&format!("/v1/sweeps/{id}")).json()["phase"].clone());
    assert_eq!(phases, ["Succeeded", "Pending"]);
    home.run(line).assert_fails(2, &["no unfinished sweep", &id]);
}

#[test]
fn a_rank_that_crashes_or_hangs_costs_one_trial() {
    for signal in [Signal::KILL, Signal::STOP] {
        let home = Home::new();
        home.write_sweep(LONGER);
        let (_tuner, api) = home.serve("");
        let tune = home.start("RINGTUNE_TIMEOUT_SECONDS=3 tune sweep.yaml --json");
        let sweep = sweep_after(&api, 2);
        assert!(send(tune.children()[1], signal));
        assert_eq!(tune.wait().json()["revision"], 1);
        let outcomes = column(&Value::from(trials(&api, &sweep)), "outcome");
        let lost: Vec<_> =
            items(&outcomes).iter().filter(|outcome| outcome["result"] != "Measured").collect();
        assert_eq!(lost.len(), 1, "{lost:?}");
        assert_says(&lost[0]["error"], &["rank "]);
    }
}

#[test]
fn ranks_get_the_sweep_s_environment_and_its_pod_settings_do_no_harm() {
    let home = Home::new();
    let pods =
        "nodeSelector: {pool: a}, tolerations: [{operator: Exists}], resources: {limits: {rdma/hca: 1}}";
    home.write_sweep(&format!("{LONGER}, {pods}, image: team, env: [{{name: FLAVOUR, value: 'a $b'}}]"));
    let (_tuner, api) = home.serve("");
    let tune = home.start("FLAVOUR=ambient tune sweep.yaml");
    sweep_after(&api, 1);
    let environment = std::fs::read_to_string(format!("/proc/{}/environ", tune.children()[0])).unwrap();
    assert_says(environment, &["FLAVOUR=a $b\0"]);
    assert_says(tune.stderr(), &["spec.image is for Kubernetes"]);
}

#[test]
fn a_budget_too_short_for_the_search_still_publishes() {
    let home = Home::new();
    let profile = home.run("tune --budget 1 --max-noise 1000000 --ranks 3 --transport tcp --json").json();
    assert_eq!((&profile["ranks"], &profile["fingerprint"]["transport"]), (&json!(3), &json!("Tcp")));
    let sweep = sweep_after(&home.serve("").1, 1);
    assert!(items(&column(&sweep["results"], "verdict")).contains(&json!("Undecided")));
}
