//! What each release stored still opens, and what it offered is still there.
//!
//! `cli/tests/releases/VERSION/` is written once, as a version is released, and never changes after that:
//!
//!     RECORD_RELEASE=1 scripts/test --workspace --test cli releases

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ringtune_core::{Profile, read_document};
use ringtune_testkit::{JobFault, Postgres, Process, Signal, SimulatedJob, all_reduce_output, send};
use serde_json::{Value, json};

use crate::common::{Home, ROOT, TOKEN, items};
use crate::watched_jobs::report_until;

const KEEP_ALL: &str = "--keep-samples-days 0 --keep-pins-days 36500 --keep-jobs-days 36500";
const SMALL: &str = "collectives: [AllReduce], sizes: {min: 64Ki, max: 64Ki}, budgetSeconds: 3, \
                     search: {algorithms: [Ring, Tree], channels: [1], chunkSizes: [64Ki]}";

fn releases() -> Vec<PathBuf> {
    let all = std::fs::read_dir(format!("{ROOT}/cli/tests/releases")).unwrap();
    let all: Vec<_> = all.map(|entry| entry.unwrap().path()).collect();
    assert!(!all.is_empty());
    all
}

/// Where to record this version, if that is asked for.
fn recording() -> Option<PathBuf> {
    std::env::var_os("RECORD_RELEASE")?;
    let directory = PathBuf::from(format!("{ROOT}/cli/tests/releases/{}", env!("CARGO_PKG_VERSION")));
    std::fs::create_dir_all(&directory).unwrap();
    Some(directory)
}

fn read(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// The first thing that `released` has and `today` lacks. Objects may gain keys, and with `may_grow`, lists items.
fn lost(released: &Value, today: &Value, may_grow: bool) -> Option<String> {
    match (released, today) {
        (Value::Object(old), Value::Object(new)) => old.iter().find_map(|(key, value)| {
            // A CEL rule that gains an alternative still admits all that it did.
            let rules = value.as_str().zip(new.get(key).and_then(Value::as_str)).filter(|_| key == "rule");
            if rules.is_some_and(|(old, new)| new.starts_with(&format!("{old} || ")) && !new.contains('?')) {
                return None;
            }
            // What must be given may not grow.
            let loss = lost(value, new.get(key).unwrap_or(&Value::Null), may_grow && key != "required")?;
            Some(format!("/{key}{loss}"))
        }),
        (Value::Array(old), Value::Array(new)) if may_grow => {
            let is_gone = |item: &&Value| new.iter().all(|other| lost(item, other, true).is_some());
            old.iter().find(is_gone).map(|item| format!(" no longer has {item}"))
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => (0..)
            .zip(old.iter().zip(new))
            .find_map(|(index, (old, new))| Some(format!("/{index}{}", lost(old, new, false)?))),
        _ => (released != today).then(|| format!(" was {released}, and is {today}")),
    }
}

#[test]
fn a_loss_is_found_wherever_it_lies() {
    let released = json!({"a": [{"b": 1}], "required": ["a"]});
    let loss = |today: Value, may_grow| lost(&released, &today, may_grow);
    assert_eq!(loss(json!({"a": [2, {"b": 1, "c": 1}], "required": ["a"]}), true), None);
    let rule_loss = |today: &str| lost(&json!({"rule": "a > 0"}), &json!({"rule": today}), true);
    assert!(rule_loss("a > 0 || b").is_none() && rule_loss("a > 0 && b").is_some());
    assert_eq!(loss(json!({"a": [{"b": 2}], "required": ["a"]}), false).unwrap(), "/a/0/b was 1, and is 2");
    assert!(loss(json!({"a": [{"c": 1}], "required": ["a"]}), true).unwrap().starts_with("/a no longer has"));
    assert!(
        loss(json!({"a": [{"b": 1}], "required": ["a", "c"]}), true).unwrap().starts_with("/required was")
    );
}

/// Words may be improved.
fn without_prose(mut document: Value) -> Value {
    match &mut document {
        Value::Object(fields) => {
            fields.retain(|key, value| {
                !(value.is_string() && ["description", "summary", "message"].contains(&&**key))
            });
            fields.values_mut().for_each(|value| *value = without_prose(value.take()));
        }
        Value::Array(list) => list.iter_mut().for_each(|value| *value = without_prose(value.take())),
        _ => {}
    }
    document
}

/// The default of `budgetSeconds` now depends on the backend, which a schema cannot say. The changelog has that change.
fn without_budget_default(mut document: Value) -> Value {
    if let Some(Value::Object(schema)) = document.get_mut("budgetSeconds") {
        schema.remove("default");
    }
    match &mut document {
        Value::Object(fields) => {
            fields.values_mut().for_each(|value| *value = without_budget_default(value.take()))
        }
        Value::Array(list) => list.iter_mut().for_each(|value| *value = without_budget_default(value.take())),
        _ => {}
    }
    document
}

/// Each command's flags and variables, from its help.
fn flags(home: &Home) -> Value {
    let help = home.run("--help").text();
    let commands =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = commands
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next().filter(|name| !name.is_empty()));
    let of = |name: &str| -> Vec<_> {
        let help = home.run(&format!("help {name}")).text();
        let options =
            help.lines().filter(|line| line.trim_start().starts_with('-') && !line.starts_with("       "));
        let flags = options.flat_map(|line| {
            line.split([' ', ',']).filter(|word| !word.is_empty()).take_while(|word| word.starts_with('-'))
        });
        let variables =
            help.split("[env:").skip(1).filter_map(|rest| rest.trim_start().split(['=', ']']).next());
        flags.chain(variables).map(String::from).collect()
    };
    names.filter(|name| *name != "help").map(|name| (name, of(name))).collect()
}

#[test]
fn every_released_route_resource_and_flag_remains() {
    let home = Home::new();
    let (_tuner, api) = home.serve("");
    let mut routes = api.get("/openapi.json").json();
    routes["info"].take();
    let definition = |name| {
        let text = std::fs::read(format!("{ROOT}/charts/ringtune/definitions/{name}.yaml")).unwrap();
        read_document::<Value>(&text).unwrap()
    };
    let resources = json!(["sweeps", "sweepschedules", "fabricchecks"].map(definition));
    for (file, today) in
        [("openapi.json", routes), ("definitions.json", resources), ("flags.json", flags(&home))]
    {
        let today = without_prose(today);
        if let Some(directory) = recording() {
            std::fs::write(directory.join(file), format!("{today:#}\n")).unwrap();
        }
        for release in releases() {
            let released = without_budget_default(read(&release.join(file)));
            assert_eq!(lost(&released, &today, true), None, "{}/{file}", release.display());
        }
    }
}

/// Stores one of everything, and returns what the tuner says of it, by path.
fn fill(home: &Home, storage: &str) -> Value {
    let workload = "workloads: [{name: net, tensors: [{bytes: 32Ki, backwardMicros: 200}, {bytes: 32Ki}]}]";
    for extra in [workload, "", "requireApproval: true"] {
        home.write_sweep(&format!("{SMALL}, {extra}"));
        home.run(&format!("tune sweep.yaml {storage}")).text();
    }
    for (variables, micros) in [("", 100.0), ("NCCL_ALGO=Tree", 50.0)] {
        home.write("run.log", all_reduce_output(variables, &[(1 << 20, micros), (2 << 20, 2.0 * micros)]));
        home.run(&format!("import run.log --name runs --publish-unconfirmed {storage}")).text();
    }
    let check = home.run(&format!("check --json {storage}")).json();
    let (tuner, api) = home.serve(&format!("{storage} {KEEP_ALL}"));
    let mut job =
        SimulatedJob { fault: Some(JobFault::Frozen(3)), ..SimulatedJob::new("local", "hung", 2, 2) };
    job.usage = vec![job.calls("Cpu", "AllReduce", 64 << 10, 40, 30.0)];
    report_until(&api, &mut job, "Stalled");
    job.ending = Some("Failed");
    report_until(&api, &mut job, "Failed");
    // What it says of the job after a restart is what it has stored.
    send(tuner.id(), Signal::TERM);
    tuner.wait().text();
    let (tuner, api) = home.serve(&format!("{storage} {KEEP_ALL}"));
    api.get("/v1/clusters/local/config?job=pinned&revision=1").json();
    api.send(
        "PUT",
        "/v1/sweeps/waiting",
        &std::fs::read_to_string(home.0.path().join("sweep.yaml")).unwrap(),
    )
    .json();
    let mut paths =
        Vec::from(["/v1/clusters", "/v1/sweeps", "/v1/clusters/local/revisions"].map(String::from));
    paths.extend([job.path, format!("/v1/checks/{}", check["id"].as_str().unwrap())]);
    let queries = ["", "job=pinned", "revision=1&workload=net", "revision=2", "revision=3"];
    paths.extend(queries.map(|query| format!("/v1/clusters/local/config?{query}")));
    let trials = |sweep: &Value| format!("/v1/sweeps/{}/trials", sweep["id"].as_str().unwrap());
    paths.extend(items(&api.get("/v1/sweeps").json()).iter().map(trials));
    let answers =
        paths.into_iter().map(|path| (path.clone(), api.get(&path).json())).collect::<BTreeMap<_, _>>();
    send(tuner.id(), Signal::TERM);
    tuner.wait().text();
    json!(answers)
}

/// It gives the same answers, shows its pages, and takes more results.
fn check(home: &Home, storage: &str, answers: &Value) {
    let (_tuner, api) = home.serve(&format!("{storage} {KEEP_ALL}"));
    for (path, answer) in answers.as_object().unwrap() {
        assert_eq!(lost(answer, &api.get(path).json(), false), None, "{path}");
    }
    // The job was pinned before the upgrade, and the cluster has moved on since.
    let revision =
        |query| api.get(&format!("/v1/clusters/local/config?{query}")).json()[0]["revision"].as_u64();
    assert!(revision("job=pinned") == Some(1) && revision("job=later") > Some(1));
    let sweeps =
        items(&answers["/v1/sweeps"]).iter().map(|one| format!("/sweeps/{}", one["id"].as_str().unwrap()));
    for page in sweeps.chain(["/", "/metrics", "/clusters/local"].map(String::from)) {
        assert_eq!(api.get(&page).status, 200, "{page}");
    }
    assert_eq!(
        home.run(&format!("explain all_reduce 64Ki --backend cpu --json {storage}")).json()["grounds"]["result"]
            ["bytes"],
        64 << 10
    );
    home.run(&format!("RINGTUNE_TOKEN={TOKEN} agent --url {} --sweep waiting", api.url)).text();
    let latest = answers["/v1/clusters"][0]["latestRevision"].as_u64().unwrap();
    assert_eq!(api.get("/v1/sweeps/waiting").json()["revision"], latest + 1);
}

#[test]
fn every_released_sqlite_file_opens_whole() {
    if let Some(directory) = recording() {
        let home = Home::new();
        std::fs::write(directory.join("sqlite-answers.json"), format!("{}\n", fill(&home, "--data-dir .")))
            .unwrap();
        std::fs::copy(home.0.path().join("ringtune.sqlite"), directory.join("ringtune.sqlite")).unwrap();
    }
    for release in releases() {
        let home = Home::new();
        home.write("ringtune.sqlite", std::fs::read(release.join("ringtune.sqlite")).unwrap());
        check(&home, "--data-dir .", &read(&release.join("sqlite-answers.json")));
    }
}

#[test]
fn every_released_profile_file_keeps_its_digest_and_steers_a_job() {
    let home = Home::new();
    if let Some(directory) = recording() {
        let rule = json!({"collective": "AllReduce", "minBytes": 1024, "maxBytes": 4096, "algorithm": "Tree", "channels": 2,
                          "protocol": "Simple", "chunkBytes": 65536, "speedup": 1.5, "speedupInterval": [1.4, 1.6]});
        let profile = json!({"cluster": "local", "revision": 7, "backend": "Cpu", "nodes": 1, "ranks": 2, "order": [1, 0],
                             "rules": [rule], "buckets": {"net": {"bytes": 8 << 20, "rules": [rule]}}});
        let mut profiles = Profile::read_all(profile.to_string().as_bytes()).unwrap();
        profiles[0].digest = Some(profiles[0].content_digest());
        std::fs::write(directory.join("profile.json"), format!("{:#}\n", json!(profiles))).unwrap();
    }
    for release in releases() {
        let bytes = std::fs::read(release.join("profile.json")).unwrap();
        let profiles = Profile::read_all(&bytes).unwrap();
        assert_eq!(lost(&read(&release.join("profile.json")), &json!(profiles), false), None);
        // Ranks and plugins of different releases compare it.
        assert_eq!(profiles[0].digest, Some(profiles[0].content_digest()));
        home.write("profile.json", bytes);
        let rows =
            home.run("bench all_reduce --ranks 2 -b 2K -e 2K -n 1 --profile profile.json --json").json();
        assert_eq!(rows["rows"][0]["algorithm"], "Tree");
    }
}

mod postgres_suite {
    use super::*;

    #[test]
    #[ignore = "needs PostgreSQL, which scripts/test starts"]
    fn every_released_dump_opens_whole() {
        let run = |home: &Home, words: &[&str]| Process::start(&mut home.program(words, "")).wait().text();
        if let Some(directory) = recording() {
            let (home, postgres) = (Home::new(), Postgres::create());
            let answers = fill(&home, &format!("--database-url {}", postgres.url()));
            std::fs::write(directory.join("postgres-answers.json"), format!("{answers}\n")).unwrap();
            let dump = run(&home, &["pg_dump", "--no-owner", "--no-privileges", &postgres.url()]);
            // Only recent clients know these commands.
            let lines = dump
                .lines()
                .filter(|line| !line.starts_with("\\restrict") && !line.starts_with("\\unrestrict"));
            std::fs::write(directory.join("postgres.sql"), Vec::from_iter(lines).join("\n")).unwrap();
        }
        for release in releases() {
            let (home, postgres, dump) = (Home::new(), Postgres::create(), release.join("postgres.sql"));
            run(
                &home,
                &["psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-f", dump.to_str().unwrap(), &postgres.url()],
            );
            let storage = format!("--database-url {}", postgres.url());
            check(&home, &storage, &read(&release.join("postgres-answers.json")));
        }
    }
}
