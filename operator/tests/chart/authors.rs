//! What the operator does not do for an author who could not do it alone.

use ringtune_testkit::{ControlPlane, Ended, eventually};
use serde_json::{Value, json};

use crate::{Release, template};

const KINDS: [&str; 3] = ["Sweep", "SweepSchedule", "FabricCheck"];
/// It is in `default`, which holds the write token.
const VALUES: &str = "--set namespaces={default,research,training},authors.clusters.research={east}";
const OPERATOR: &str = "system:serviceaccount:default:ringtune-operator";

fn manifest(kind: &str, spec: Value) -> Value {
    let spec =
        if kind == "SweepSchedule" { json!({"schedule": "0 3 * * 0", "template": spec}) } else { spec };
    json!({"apiVersion": "ringtune.dev/v1alpha1", "kind": kind, "metadata": {"name": "one"}, "spec": spec})
}

fn submit(plane: &ControlPlane, user: &str, namespace: &str, kind: &str, spec: Value) -> Ended {
    plane.run_on(&format!("kubectl create --dry-run=server --as {user} -n {namespace}"), manifest(kind, spec))
}

/// Ada may write ringtune's resources in each namespace, and Bo may also create Jobs. Cy may write them in all.
pub fn install(plane: &ControlPlane) {
    let kubectl = |line: &str| plane.run(&format!("kubectl {line}")).text();
    kubectl("create clusterrole author --verb * --resource sweeps,sweepschedules,fabricchecks");
    kubectl("create clusterrole runner --verb create --resource jobs");
    kubectl("create clusterrolebinding author --clusterrole author --user cy");
    for namespace in ["default", "research"] {
        kubectl(&format!(
            "create rolebinding -n {namespace} author --clusterrole author --user ada --user bo"
        ));
        kubectl(&format!("create rolebinding -n {namespace} runner --clusterrole runner --user bo"));
    }
    plane.create(
        template(plane, &format!("{VALUES} -s templates/rbac.yaml -s templates/authors.yaml")).text(),
    );
    for spec in [json!({"cluster": "research", "image": "own"}), json!({"cluster": "west"})] {
        eventually("the policies hold", || {
            submit(plane, "ada", "research", "Sweep", spec.clone())
                .stderr
                .contains("denied request")
                .then_some(())
        });
    }
}

pub fn a_sweep_gives_its_author_no_pod_of_its_own_design(plane: &ControlPlane) {
    let from = |source: Value| json!([{"name": "SITE", "valueFrom": source}]);
    let secret = from(json!({"secretKeyRef": {"name": "ringtune-credentials", "key": "token"}}));
    for kind in KINDS {
        let spec = json!({"cluster": "default", "env": secret});
        submit(plane, "ada", "default", kind, spec.clone())
            .assert_fails(1, &["who may create pods or Jobs in default may set env from a Secret"]);
        submit(plane, "bo", "default", kind, spec).text();
        let address = from(json!({"fieldRef": {"fieldPath": "status.podIP"}}));
        submit(plane, "ada", "default", kind, json!({"cluster": "default", "env": address})).text();
    }
    let all = json!({
        "cluster": "default", "image": "own", "imagePullSecrets": [{"name": "registry"}], "commandPrefix": ["env"],
        "annotations": {"a": "b"}, "env": from(json!({"configMapKeyRef": {"name": "site", "key": "a"}})),
    });
    submit(plane, "ada", "default", "Sweep", all.clone())
        .assert_fails(1, &["may set image, imagePullSecrets, commandPrefix, annotations, env from"]);

    // She may pause another's schedule, but not have it put the Secret to another use.
    plane.create(manifest("SweepSchedule", all));
    let patch = |spec: Value| {
        plane.run(&format!(
            "kubectl patch sweepschedule one --as ada --type merge -p {}",
            json!({"spec": spec})
        ))
    };
    patch(json!({"suspend": true})).text();
    patch(json!({"template": {"budgetSeconds": 5}})).assert_fails(1, &["may set image"]);
}

pub fn a_namespace_publishes_only_under_its_own_names(plane: &ControlPlane) {
    let named = |user, namespace, kind, name| submit(plane, user, namespace, kind, json!({"cluster": name}));
    for kind in KINDS {
        named("bo", "research", kind, "east").text();
        named("bo", "default", kind, "east")
            .assert_fails(1, &["may not use the cluster name east", "authors.clusters"]);
    }
    submit(plane, "bo", "research", "Sweep", json!({}))
        .assert_fails(1, &["name local; it has research, east"]);
    named("cy", "default", "Sweep", "east").text();
    // A schedule from before the policy goes on.
    named(OPERATOR, "default", "Sweep", "east").text();

    let policies = |flags| {
        let release = Release::render(plane, flags);
        ["pods", "clusters"].map(|name| release.find("ValidatingAdmissionPolicy", name).is_some())
    };
    assert_eq!(policies(""), [true, false]);
    assert_eq!(policies("--set authors.clusters.default={east}"), [true, true]);
    assert_eq!(policies("--set authors.trusted=true,namespaces={one,two}"), [false, false]);
}
