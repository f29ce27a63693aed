//! The last release's installation, upgraded by the steps in CHANGELOG.md.
//!
//! `scripts/record-installation` has recorded what that release's own programs left. They are not here, so its chart
//! is installed without its image, and is given the recorded database and resources.

use std::time::Instant;

use ringtune_testkit::{assert_says, eventually};
use serde_json::{Value, json};

use crate::cluster::{Cluster, ROOT, items, note, text};
use crate::turns::exclude_others;

const RECORDED: &str = "operator/tests/chart/releases/0.1.0/installation";
const PINNED_JOB: &str = "0a1b2c3d-0000-4000-8000-000000000001";
const PASSWORD: &str = "the-database-s-password";

/// The definitions belong to a whole cluster, and the shared one has today's.
struct OwnCluster(Cluster);

impl Drop for OwnCluster {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let logs = "logs -n ringtune --prefix --tail 25 -l app.kubernetes.io/name=ringtune";
            for line in ["get sweeps,pods -A", logs] {
                println!("{}", self.0.run(&format!("kubectl --request-timeout 20s {line}")).stdout);
            }
        }
        self.0.script("cluster down");
    }
}

fn read(name: &str) -> String {
    std::fs::read_to_string(format!("{ROOT}/{RECORDED}/{name}")).unwrap()
}

fn recorded(name: &str) -> Value {
    serde_json::from_str(&read(name)).unwrap()
}

/// Runs `line`, followed by the name of a file that holds `content`.
fn run_on(cluster: &Cluster, line: &str, content: impl ToString) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content.to_string()).unwrap();
    cluster.run(&format!("{line} {}", file.path().display())).text()
}

fn install_last_release(cluster: &Cluster) {
    cluster.script("cluster start").text();
    // Its hook would make this.
    cluster.kubectl(&format!(
        "create secret generic -n ringtune ringtune-credentials --from-literal token=own --from-literal postgres-password={PASSWORD}"
    ));
    let values = "namespaces={default},postgres.image.repository=localhost/postgres,postgres.image.tag=local,\
                  image.pullPolicy=Never";
    cluster
        .run(&format!("helm install -n ringtune ringtune {RECORDED}/chart.tgz --no-hooks --set {values}"))
        .text();
    cluster.kubectl("wait --for condition=Established crd --all");

    let mut database = read("database.sql");
    for mut object in
        [recorded("resources.json"), recorded("revisions.json")].iter().flat_map(|list| items(&list["items"]))
    {
        let old = object["metadata"].take();
        object["metadata"] = json!({"name": old["name"], "labels": old["labels"]});
        let created: Value =
            serde_json::from_str(&run_on(cluster, "kubectl create -o json -f", &object)).unwrap();
        // The tuner knows a sweep by its UID, which only the API server can choose.
        database = database.replace(text(&old["uid"]), text(&created["metadata"]["uid"]));
        if object["status"].is_object() {
            object["metadata"] = created["metadata"].clone();
            run_on(cluster, "kubectl replace --subresource status -f", &object);
        }
    }
    cluster.kubectl("rollout status -n ringtune statefulset/ringtune-postgres");
    let host = cluster.pods_of("postgres")[0]["status"]["podIP"].take();
    let url = format!("postgres://ringtune:{PASSWORD}@{}/postgres", text(&host));
    run_on(cluster, &format!("psql -Xq -v ON_ERROR_STOP=1 -d {url} -f"), database);
}

/// What an upgrade must neither change nor make anew.
fn lasting(cluster: &Cluster) -> Vec<Value> {
    let objects = [
        cluster.list("-n ringtune secret/ringtune-credentials pvc/data-ringtune-postgres-0"),
        cluster.list("sweep/first sweep/second configmap/ringtune-east-r1 configmap/ringtune-east-r2"),
    ];
    let parts =
        |one: &Value| json!([one["metadata"]["uid"], one["data"], one["status"], one["spec"]["volumeName"]]);
    objects.iter().flatten().map(parts).collect()
}

/// The status and the body that a job without a token gets.
fn fetch_without_token(cluster: &Cluster, job: &str) -> (String, Value) {
    let pod =
        eventually("only the newest tuner is left", || <[Value; 1]>::try_from(cluster.pods_of("tuner")).ok());
    let url = format!("http://{}:8080/v1/clusters/east/config?job={job}", text(&pod[0]["status"]["podIP"]));
    let answer = cluster.run(&format!("curl -sS -w %{{http_code}} '{url}'")).text();
    let (body, status) = answer.split_at(answer.len() - 3);
    (status.into(), serde_json::from_str(body).unwrap())
}

#[test]
#[ignore = "needs root, and the images that scripts/test builds"]
fn the_last_release_upgrades_whole() {
    let (_others, start) = (exclude_others(), Instant::now());
    let own = OwnCluster(Cluster::for_upgrades());
    let cluster = &own.0;
    install_last_release(cluster);
    let before = lasting(cluster);
    let upgrade = |value: &str| {
        let flags = format!("-n ringtune --reset-then-reuse-values --wait --set readToken.disabled={value}");
        cluster.run(&format!("helm upgrade ringtune {} {flags}", cluster.chart())).text();
    };

    upgrade("true");
    let (status, pinned) = fetch_without_token(cluster, PINNED_JOB);
    assert_eq!(status, "200");
    for (key, value) in recorded("pinned.json")[0].as_object().unwrap() {
        assert_eq!(&pinned[0][key], value, "{key}");
    }
    assert_eq!(pinned[0]["revision"], 1);
    assert_eq!(fetch_without_token(cluster, "later").1[0]["revision"], 2);

    cluster.kubectl(r#"patch sweepschedule weekly --type json -p '[{"op": "remove", "path": "/spec/template/budgetSeconds"}]'"#);
    assert_eq!(cluster.get("sweepschedule weekly")["spec"]["template"]["budgetSeconds"], Value::Null);
    for resting in ["sweep waiting", "sweep unfinished", "sweepschedule weekly"] {
        cluster.kubectl(&format!(r#"patch {resting} --type merge -p '{{"spec": {{"suspend": false}}}}'"#));
    }
    // Two releases' times must not be mixed. The schedule runs because its image has changed.
    let unfinished = cluster.sweep_with_reason("unfinished", "SweepFailed");
    assert_says(unfinished["status"].to_string(), &["engineVersion"]);
    cluster.kubectl("wait --for condition=Complete --timeout 3m sweep/waiting sweep/weekly-1-2x1");

    upgrade("false");
    assert_eq!(fetch_without_token(cluster, PINNED_JOB).0, "401");
    assert_eq!(cluster.tuner(&format!("/v1/clusters/east/config?job={PINNED_JOB}")), pinned);
    assert_eq!(cluster.tuner("/v1/clusters")[0]["latestRevision"], 4);
    assert_eq!(unfinished["status"]["trials"], cluster.trials(&unfinished).len());
    eventually("jobs have the read token", || {
        (cluster.run("kubectl get secret ringtune-read-token").code == Some(0)).then_some(())
    });
    assert_eq!(lasting(cluster), before);

    // What is new works too.
    cluster.kubectl("apply --dry-run=server -f examples/kubernetes/fabric-check.yaml");
    let labelled = cluster
        .kubectl("run labelled --image any --labels ringtune.dev/cluster=east --dry-run=server -o json");
    assert_says(labelled, &["ringtune-revision"]);
    note(format_args!("    the upgrade took {:.0?}", start.elapsed()));
}
