//! The Helm release, from install to reinstall.

use std::time::Duration;

use ringtune_testkit::{assert_says, eventually};
use serde_json::{Value, json};

use crate::cluster::{Cluster, text};

/// Two of each, all on the node that is never unplugged.
const VALUES: &str = r"--set operator.replicas=2,tuner.replicas=2
    --set 'operator.nodeSelector.kubernetes\.io/hostname=n1,tuner.nodeSelector.kubernetes\.io/hostname=n1'";

pub fn installs_and_starts_no_sweep(cluster: &Cluster) {
    let chart = cluster.chart();
    cluster.run(&format!("helm lint --strict {chart}")).text();
    let render = |flags| cluster.run(&format!("helm template ringtune {chart} {flags}"));
    assert_eq!(render("").text(), render("").text());
    assert_says(render("--set-json image.tag=20260101").text(), &["localhost/ringtune:20260101"]);
    render("--set tuner.replica=2").assert_fails(1, &["replica"]);
    render("--set rbac.create=false").assert_fails(1, &["token.existingSecret"]);
    render("--set sweeps.priorityClass.create=false").assert_fails(1, &["sweeps.priorityClass.name"]);

    assert_says(cluster.script(&format!("cluster install {VALUES}")).text(), &["kind: Sweep"]);
    cluster.run("helm test -n ringtune ringtune").text();
    assert!(cluster.list("pods,sweeps").is_empty());
    let can = |what| {
        cluster
            .run(&format!("kubectl auth can-i --as system:serviceaccount:ringtune:ringtune-operator {what}"))
            .code
    };
    assert_eq!(
        ["create jobs", "create jobs -n kube-system", "get secrets", "patch nodes"].map(can),
        [0, 1, 1, 1].map(Some)
    );
}

pub fn an_idle_operator_writes_nothing(cluster: &Cluster) {
    let writes = || {
        let mut requests = cluster.audit();
        requests.retain(|request| !matches!(text(&request["verb"]), "get" | "list" | "watch"));
        requests.retain(|request| request["objectRef"]["resource"] != "leases");
        requests
    };
    let holder = || cluster.get("lease -n ringtune ringtune-operator")["spec"]["holderIdentity"].clone();
    cluster.apply_sweep("resting", "suspend: true");
    cluster.sweep_with_reason("resting", "Suspended");
    std::thread::sleep(Duration::from_secs(3));
    let (before, leader) = (writes().len(), holder());

    // The standby takes over, and reconciles everything afresh.
    cluster.kubectl(&format!("delete pod -n ringtune {}", text(&leader).split_once('_').unwrap().0));
    eventually("another operator leads", || Some(holder()).filter(|new| new.is_string() && *new != leader));
    std::thread::sleep(Duration::from_secs(12));
    assert_eq!(writes()[before..], [] as [Value; 0]);
    let forbidden: Vec<_> =
        cluster.audit().into_iter().filter(|request| request["responseStatus"]["code"] == 403).collect();
    assert_eq!(forbidden, [] as [Value; 0]);
}

pub fn results_outlive_an_upgrade_and_a_reinstall(cluster: &Cluster) {
    let kept = || {
        let secret = cluster.get("secret -n ringtune ringtune-credentials")["data"].clone();
        let sweep = cluster.get("sweep two-nodes");
        json!([cluster.tuner("/v1/clusters/demo/config"), cluster.trials(&sweep), sweep["status"], secret])
    };
    let before = kept();

    // The next version of the chart gives Sweeps another short name.
    let next = tempfile::tempdir().unwrap();
    let chart = next.path().join("ringtune").display().to_string();
    cluster.run(&format!("tar -xzf {} -C {}", cluster.chart(), next.path().display())).text();
    cluster.run(&format!("sed -i 's/^    - sw$/    - swp/' {chart}/definitions/sweeps.yaml")).text();
    let changes = "--set tuner.podLabels.version=next,sweeps.priorityClass.value=-20";
    cluster.run(&format!("helm upgrade -n ringtune ringtune {chart} --reuse-values --wait {changes}")).text();
    assert_eq!(cluster.get("crd sweeps.ringtune.dev")["spec"]["names"]["shortNames"], json!(["swp"]));
    assert_eq!(kept(), before);

    cluster.run("helm uninstall -n ringtune ringtune --wait").text();
    eventually("the release's pods are gone", || cluster.list("pods -n ringtune").is_empty().then_some(()));
    cluster.get("configmap ringtune-demo-r1");
    cluster.kubectl("delete sweep resting --timeout 30s");
    cluster.script(&format!("cluster install {VALUES}")).text();
    cluster.run("helm test -n ringtune ringtune").text();
    assert_eq!(kept(), before);
}

pub fn a_second_release_uses_an_external_database(cluster: &Cluster) {
    cluster.kubectl("create namespace second");
    let (url, chart) = (format!("'{}?sslmode=disable'", cluster.database_url()), cluster.chart());
    cluster.kubectl(&format!(
        "create secret generic -n second mine --from-literal url={url} --from-literal token=own"
    ));
    let values = "crds.create=false,database.existingSecret=mine,token.existingSecret=mine";
    cluster.run(&format!("helm install -n second other {chart} --wait --timeout 3m --set {values}")).text();
    assert!(cluster.list("statefulsets,jobs -n second").is_empty());

    // Its operator writes the revisions that it finds there into its own namespace.
    let found = || cluster.run("kubectl get configmap -n second ringtune-demo-r1 -o json");
    let mirrored =
        eventually("the revision is mirrored", || Some(found()).filter(|ended| ended.code == Some(0)));
    assert_eq!(mirrored.json()["data"], cluster.get("configmap ringtune-demo-r1")["data"]);
    cluster.run("helm uninstall -n second other").text();
}
