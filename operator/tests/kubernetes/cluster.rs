//! The cluster that `scripts/cluster` starts, driven through kubectl and helm.

use std::io::Write;
use std::process::Command;

use ringtune_testkit::{Ended, Process, eventually};
use serde_json::Value;

pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
/// A sweep that goes on until a test has done with it: each trial takes a good part of a second.
const LONG: &str = "ranksPerNode: 1, collectives: [AllReduce], budgetSeconds: 900, \
                    search: {channels: [1, 2], chunkSizes: [256, 512, 64Ki]}";

pub struct Cluster {
    name: String,
}

/// Past the test harness, which would hold it back for minutes.
pub fn note(line: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

impl Cluster {
    pub fn new() -> Self {
        Self { name: std::env::var("HUB").expect("scripts/test names the cluster in HUB") }
    }

    /// A second cluster, which has yet to be started. `scripts/cluster down` ends it with the first.
    pub fn for_upgrades() -> Self {
        Self { name: format!("{}-upgrade", Self::new().name) }
    }

    /// `line` is split as a shell would, and begins with the name of one of the scripts.
    pub fn script(&self, line: &str) -> Ended {
        let words = shlex::split(line).unwrap();
        let mut command = Command::new(format!("{ROOT}/scripts/{}", words[0]));
        Process::start(command.args(&words[1..]).env("HUB", &self.name).current_dir(ROOT)).wait()
    }

    pub fn run(&self, line: &str) -> Ended {
        self.script(&format!("kubernetes run {line}"))
    }

    #[track_caller]
    pub fn kubectl(&self, line: &str) -> String {
        self.run(&format!("kubectl {line}")).text()
    }

    #[track_caller]
    pub fn get(&self, what: &str) -> Value {
        self.run(&format!("kubectl get -o json {what}")).json()
    }

    #[track_caller]
    pub fn list(&self, what: &str) -> Vec<Value> {
        items(&self.get(what)["items"])
    }

    pub fn apply(&self, flags: &str, manifest: &str) -> Ended {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, manifest).unwrap();
        self.run(&format!("kubectl apply {flags} -f {}", file.path().display()))
    }

    pub fn apply_sweep(&self, name: &str, spec: &str) {
        self.apply("", &manifest("Sweep", name, spec)).text();
    }

    /// It publishes under its own name, so no other test's rules are its contenders.
    pub fn apply_long_sweep(&self, name: &str, max_size: &str, spec: &str) {
        self.apply_sweep(
            name,
            &format!("{LONG}, cluster: {name}, sizes: {{min: 1Ki, max: {max_size}}}, {spec}"),
        );
    }

    /// The Sweep, once its status is as `wanted`.
    pub fn sweep_when(&self, name: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("Sweep {name} moves on"), || {
            let sweep = self.get(&format!("sweep {name}"));
            let status = &sweep["status"];
            assert!(wanted(status) || status["completionTime"].is_null(), "{name} has ended: {status:#}");
            wanted(status).then_some(sweep)
        })
    }

    pub fn sweep_with_reason(&self, name: &str, reason: &str) -> Value {
        self.sweep_when(name, |status| status["conditions"][0]["reason"] == reason)
    }

    /// The Sweep, once it runs and has finished more trials than it has now.
    pub fn sweep_progressing(&self, name: &str) -> Value {
        let before = self.get(&format!("sweep {name}"))["status"]["trials"].as_u64().unwrap_or(0);
        self.sweep_when(name, |status| {
            status["phase"] == "Running" && status["trials"].as_u64() > Some(before)
        })
    }

    pub fn agents(&self, sweep: &str) -> Vec<Value> {
        self.list(&format!("pods -l ringtune.dev/sweep={sweep}"))
    }

    pub fn await_no_agents(&self, sweep: &str) {
        eventually("a sweep's pods are gone", || self.agents(sweep).is_empty().then_some(()));
    }

    /// The pods of the release's `component`.
    pub fn pods_of(&self, component: &str) -> Vec<Value> {
        self.list(&format!("pods -n ringtune -l app.kubernetes.io/component={component}"))
    }

    /// Reads from a tuner with the token that jobs get, once one answers.
    pub fn tuner(&self, path: &str) -> Value {
        let answer = || {
            let token = self.secret("ringtune-read-token", "token");
            let from = |pod: &Value| {
                let url = format!("http://{}:8080{path}", pod["status"]["podIP"].as_str()?);
                Some(self.run(&format!("curl -fsS --connect-timeout 2 --oauth2-bearer {token} '{url}'")))
            };
            self.pods_of("tuner").iter().filter_map(from).find(|ended| ended.code == Some(0))
        };
        eventually("the tuner answers", answer).json()
    }

    /// Returns once the tuner has that many pods.
    pub fn scale_tuner(&self, replicas: usize) {
        // Under Helm's name, so that its next upgrade meets no rival for the field.
        let patch = format!(r#"'{{"spec": {{"replicas": {replicas}}}}}'"#);
        self.kubectl(&format!("patch deployment -n ringtune ringtune-tuner --field-manager helm -p {patch}"));
        self.kubectl("rollout status -n ringtune deployment/ringtune-tuner");
        eventually("the tuner is scaled", || (self.pods_of("tuner").len() == replicas).then_some(()));
    }

    pub fn secret(&self, name: &str, key: &str) -> String {
        self.kubectl(&format!(
            r#"get secret -n ringtune {name} -o 'go-template={{{{index .data "{key}" | base64decode}}}}'"#
        ))
    }

    pub fn trials(&self, sweep: &Value) -> Vec<Value> {
        items(&self.tuner(&format!("/v1/sweeps/{}/trials", text(&sweep["metadata"]["uid"]))))
    }

    /// SIGKILL, which deleting the pod would not be.
    pub fn kill(&self, pod: &Value) {
        // A container runs for a moment before the kubelet reports its id.
        let [name, namespace] = ["name", "namespace"].map(|key| text(&pod["metadata"][key]));
        let query = format!(
            "get pod {name} -n {namespace} -o 'jsonpath={{.status.containerStatuses[0].containerID}}'"
        );
        let container = eventually("the pod's container has an id", || {
            self.kubectl(&query).trim().strip_prefix("containerd://").map(String::from)
        });
        let node = text(&pod["spec"]["nodeName"]).replace('n', "");
        self.script(&format!("kubernetes node {node} ctr -n k8s.io tasks kill -s KILL {container}")).text();
    }

    fn state_file(&self, name: &str) -> String {
        let lab = std::env::var("LAB").unwrap_or("/tmp/ringtune-cluster".into());
        format!("{lab}/{}/{name}", self.name)
    }

    /// The packaged chart, which is what users install.
    pub fn chart(&self) -> String {
        self.state_file("chart.tgz")
    }

    /// The bundled database, for another release to use.
    pub fn database_url(&self) -> String {
        let password = self.secret("ringtune-credentials", "postgres-password");
        format!("postgres://ringtune:{password}@ringtune-postgres.ringtune.svc/postgres")
    }

    /// Runs `statement` in the bundled database.
    pub fn sql(&self, statement: &str) -> String {
        let psql =
            r#"'PGPASSWORD=$(cat /credentials/password) psql -h 127.0.0.1 -U ringtune postgres -Atc "$0"'"#;
        self.kubectl(&format!("exec -n ringtune ringtune-postgres-0 -- sh -c {psql} {statement:?}"))
            .trim()
            .into()
    }

    /// Every request that the release's accounts have made.
    pub fn audit(&self) -> Vec<Value> {
        let log = std::fs::read_to_string(self.state_file("log/audit.json")).unwrap();
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }
}

/// All nodes share one machine's cores.
pub const ANY_NOISE: &str = "maxNoisePercent: 1000000";

pub fn manifest(kind: &str, name: &str, spec: &str) -> String {
    let spec = if kind == "Sweep" { format!("{ANY_NOISE}, {spec}") } else { spec.into() };
    format!("apiVersion: ringtune.dev/v1alpha1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {{{spec}}}\n")
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[track_caller]
pub fn items(list: &Value) -> Vec<Value> {
    list.as_array().unwrap().clone()
}

/// What a Sweep's Running condition says.
pub fn message(sweep: &Value) -> &str {
    text(&sweep["status"]["conditions"][0]["message"])
}
