//! The commands that look after a cluster, on the storage and at a tuner.

use std::os::unix::fs::PermissionsExt;

use ringtune_testkit::{Ended, Postgres, Process, all_reduce_output, assert_says};
use serde_json::{Value, json};

use crate::common::{BINARY, Home, ROOT, TOKEN, column};

/// Publishes `algorithm` for one size, as a sweep of that name. Returns its short id.
fn publish(home: &Home, place: &str, algorithm: &str, bytes: u64) -> String {
    home.write("default.log", all_reduce_output("", &[(bytes, 100.0)]));
    home.write("forced.log", all_reduce_output(&format!("NCCL_ALGO={algorithm}"), &[(bytes, 50.0)]));
    let line = format!(
        "import default.log forced.log --name {algorithm} --publish-unconfirmed --cluster east --json"
    );
    let id = run(home, place, &line).json()["sweeps"][0]["sweep"]["id"].take();
    ringtune_tuner::short_id(id.as_str().unwrap()).into()
}

fn run(home: &Home, place: &str, line: &str) -> Ended {
    home.run(&format!("RINGTUNE_TOKEN={TOKEN} {line} {place}"))
}

/// Runs `line` at a terminal, where `answer` is typed.
fn answering(home: &Home, place: &str, line: &str, answer: &str) -> Ended {
    let script =
        format!("echo {answer} | RINGTUNE_TOKEN={TOKEN} script -qec '{BINARY} {line} {place}' /dev/null");
    Process::start(&mut home.program(&["sh", "-c", &script], "")).wait()
}

fn look_after_a_cluster(home: &Home, place: &str, fetch: impl Fn(&str) -> Value) {
    let run = |line: &str| run(home, place, line);
    let algorithms = || column(&fetch("")[0]["rules"], "algorithm");
    let (tree, ring) = (publish(home, place, "Tree", 1 << 20), publish(home, place, "Ring", 4 << 20));
    assert_says(run("clusters").text(), &["east"]);
    assert_says(run("sweeps").text(), &[&tree, &ring, "Imported", "2.00x"]);
    assert_says(run(&format!("sweeps --before {ring} --cluster east")).text(), &[&tree]);
    assert_says(
        run(&format!("sweeps {tree}")).text(),
        &["It made revision 1", "AllReduce at 1Mi: the default -> Tree"],
    );
    assert_says(run("revisions").text(), &["Cluster local has no revisions", "choose from east"]);
    assert_says(run("revisions --cluster east").text(), &[&format!("sweep {ring}  Current")]);
    assert_says(run(&format!("explain all_reduce 1Mi --sweep {tree}")).text(), &["Tree"]);
    assert_says(run(&format!("report {tree} --out -")).text(), &["<html"]);

    fetch("job=train");
    assert_says(run("jobs --pinned --cluster east").text(), &["train", "Not watched"]);
    assert_says(run("jobs --cluster east").text(), &["--pinned lists 1 job"]);
    assert_says(run("revisions 2 --cluster east").text(), &["is current", "Pinned to it: 1 job (train)"]);
    let planned = run("rollback --cluster east --dry-run").text();
    assert_says(planned, &["would get revision 1", "AllReduce at 4Mi: Ring -> the default", "1 job (train)"]);
    assert_eq!(algorithms(), json!(["Tree", "Ring"]));
    assert_eq!(
        run("rollback --cluster east --json").json(),
        json!({"name": "east", "currentRevision": 1, "latestRevision": 2})
    );
    assert_says(run("rollback 2 --cluster east").text(), &["New jobs of cluster east get revision 2"]);
    run("rollback 9 --cluster east").assert_fails(1, &["has no revision 9"]);

    assert_eq!(run(&format!("undo {tree} --dry-run --json")).json()["to"], 3);
    assert_says(
        run(&format!("undo {tree}")).text(),
        &["get revision 3", "AllReduce at 1Mi: Tree -> the default"],
    );
    assert_eq!((algorithms(), fetch("job=train")[0]["revision"].take()), (json!(["Ring"]), json!(2)));
    run(&format!("undo {tree}")).assert_fails(1, &["revision 3 has undone it already"]);

    assert_eq!(run("export-cluster east --out east.jsonl --json").json()["counts"]["revisions"], 3);
    assert_eq!(home.0.path().join("east.jsonl").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    run("export-cluster west --out east.jsonl")
        .assert_fails(1, &["there is no cluster west; choose from east"]);
    run("import east.jsonl").assert_fails(2, &["ringtune import-cluster"]);
    run("import-cluster forced.log").assert_fails(2, &["forced.log", "ringtune export-cluster"]);
    run("import-cluster east.jsonl").assert_fails(1, &["a cluster east here already"]);
    let listed = || {
        ["sweeps --json", "revisions --cluster east --json", "revisions 3 --cluster east --json"]
            .map(|line| run(line).json())
    };
    let before = listed();

    run(&format!("delete-sweep {ring} --yes")).assert_fails(1, &["revision 2", "train", "--force"]);
    run(&format!("delete-sweep {tree}"))
        .assert_fails(2, &["This deletes sweep", "1 revision", "2 imported runs", "--yes"]);
    assert_eq!(run("delete-cluster east --force --dry-run --json").json()["revisions"], json!([1, 2, 3]));
    assert_eq!(answering(home, place, &format!("delete-sweep {tree}"), "").code, Some(1));
    assert_eq!(answering(home, place, "delete-cluster east --force", "y").code, Some(1));
    assert_eq!(listed(), before);
    assert_says(
        answering(home, place, "delete-cluster east --force", "east").text(),
        &["type its name", "Deleted cluster east"],
    );
    assert_eq!((run("sweeps --json").json(), fetch("")), (json!([]), json!([])));

    assert_says(run("import-cluster east.jsonl").text(), &["Imported cluster east", "2 sweeps, 3 revisions"]);
    assert_eq!(listed(), before);
    assert_eq!(fetch("job=train")[0]["revision"], 2);
}

/// With `is_remote`, commands ask the tuner. Otherwise they share its database.
fn on(storage: &str, is_remote: bool) {
    let home = Home::new();
    let (_tuner, api) = home.serve(storage);
    let place = if is_remote { format!("--url {}", api.url) } else { storage.into() };
    look_after_a_cluster(&home, &place, |query| api.get(&format!("/v1/clusters/east/config?{query}")).json());
    home.write_sweep("env: [{name: KEY, value: secret}]");
    let id = api
        .post("/v1/sweeps", std::fs::read_to_string(home.0.path().join("sweep.yaml")).unwrap())
        .json()["id"]
        .take();
    let shown = run(&home, &place, &format!("sweeps {} --json", id.as_str().unwrap())).json();
    assert_eq!(shown["spec"]["env"][0]["value"], "(redacted)");
    for (line, path) in [
        ("sweeps", "/v1/sweeps"),
        ("clusters", "/v1/clusters"),
        ("revisions --cluster east", "/v1/clusters/east/revisions"),
    ] {
        assert_eq!(run(&home, &place, &format!("{line} --json")).json(), api.get(path).json());
    }
    for line in [
        "rollback --cluster east",
        "delete-cluster east --yes",
        "export-cluster east --out -",
        "import-cluster east.jsonl",
    ] {
        let line = format!("{line} --url {}", api.url);
        home.run(&line).assert_fails(2, &["RINGTUNE_TOKEN"]);
        home.run(&format!("RINGTUNE_TOKEN=wrong {line}")).assert_fails(1, &["HTTP 401"]);
    }
}

#[test]
fn a_cluster_is_looked_after_on_its_storage() {
    on("--data-dir data", false);
}

#[test]
fn a_cluster_is_looked_after_at_its_tuner() {
    on("--data-dir data", true);
}

#[test]
fn a_cluster_of_the_first_release_is_approved_by_sweep_undone_and_moved() {
    let home = Home::new();
    home.write(
        "ringtune.sqlite",
        std::fs::read(format!("{ROOT}/cli/tests/releases/0.1.0/ringtune.sqlite")).unwrap(),
    );
    let run = |line: &str| run(&home, "--data-dir .", line);
    let list = run("sweeps").text();
    let id = |phase: &str| {
        list.lines().find(|line| line.contains(phase)).unwrap_or_else(|| panic!("{list}"))[..8].to_owned()
    };
    assert_says(
        run(&format!("approve {}", id("Awaits approval"))).text(),
        &["New jobs of cluster local get revision"],
    );
    assert!(!run("sweeps").text().contains("Awaits approval"));
    assert_says(run(&format!("undo {}", id("Imported"))).text(), &["backend=Nccl", "Tree -> the default"]);

    // As PowerShell saves what is piped to it.
    let export = format!("\u{feff}{}", run("export-cluster local --out -").text().replace('\n', "\r\n"));
    home.write("local.jsonl", Vec::from_iter(export.encode_utf16().flat_map(u16::to_le_bytes)));
    home.pipe("local.jsonl", "import-cluster - --data-dir copy").text();
    for line in ["sweeps --json", "revisions --json", "revisions 1 --json"] {
        assert_eq!(home.run(&format!("{line} --data-dir copy")).json(), run(line).json(), "{line}");
    }
}

#[test]
fn completions_offer_an_option_s_values_and_files_only_for_files() {
    let home = Home::new();
    home.write("complete.bash", home.run("completions bash").text());
    let offered = |line: &str| {
        let script = format!(
            "source complete.bash; COMP_WORDS=(ringtune {line} ''); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1));
             _ringtune ringtune '' \"${{COMP_WORDS[COMP_CWORD - 1]}}\" 2>/dev/null; echo \"${{COMPREPLY[@]}}\""
        );
        Process::start(&mut home.program(&["bash", "-c", &script], "")).wait().text().trim().to_owned()
    };
    assert_eq!([offered("tune --backend"), offered("doctor --fail-on")], ["Cpu Cuda Nccl", "warning error"]);
    assert_eq!(
        [offered("tune --ranks"), offered("sweeps --cluster"), offered("report --out")],
        ["", "", "complete.bash"]
    );
    for (line, value) in [
        ("bench", "all_reduce"),
        ("bench -d", "bf16"),
        ("bench --algorithm", "Ring"),
        ("tune --transport", "tcp"),
        ("fetch --format", "csv"),
        ("sweeps --log", "debug"),
    ] {
        assert!(offered(line).split(' ').any(|one| one == value), "{line}: {}", offered(line));
    }
    assert_says(home.run("completions zsh").text(), &[":BACKEND:(Cpu Cuda Nccl)"]);
    assert_says(home.run("undo --help").text(), &["Examples:", "ringtune undo 3f9a1c07"]);
    let small =
        Process::start(&mut home.program(&[env!("CARGO_BIN_EXE_ringtune-job"), "exec", "--help"], ""));
    assert_says(small.wait().text(), &["Examples:", "ringtune exec --dir tuned"]);
}

mod postgres_suite {
    use super::*;

    #[test]
    #[ignore = "needs PostgreSQL, which scripts/test starts"]
    fn a_cluster_is_looked_after_on_postgres() {
        let postgres = Postgres::create();
        on(&format!("--database-url {}", postgres.url()), false);
    }
}
