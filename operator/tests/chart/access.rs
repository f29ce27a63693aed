//! TLS, tokens and the NetworkPolicy. The test cluster enforces no policy, so they are read here as a network plugin would.

use ringtune_core::read_document;
use ringtune_testkit::ControlPlane;
use serde_json::{Value, json};

use crate::{RELEASES, Release, template};

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The value of a variable in a pod's container, or the key of a Secret that it comes from.
fn variable<'a>(pod: &'a Value, name: &str) -> &'a Value {
    let found = items(&pod["containers"][0]["env"]).iter().find(|variable| variable["name"] == name);
    found.map_or(&Value::Null, |found| found.get("value").unwrap_or(&found["valueFrom"]["secretKeyRef"]))
}

fn pod<'a>(release: &'a Release, component: &str) -> &'a Value {
    &release.spec("Deployment", component)["template"]["spec"]
}

fn with_every_value(plane: &ControlPlane) -> Release {
    Release::render(plane, &format!("-f {RELEASES}/0.1.0/values.yaml"))
}

fn settings(release: &Release) -> Value {
    let text = &release.find("ConfigMap", "operator").unwrap()["data"]["settings.yaml"];
    read_document(text.as_str().unwrap().as_bytes()).unwrap()
}

fn hook_arguments(release: &Release) -> Vec<&Value> {
    let containers = &release.spec("Job", "credentials")["template"]["spec"]["containers"];
    items(containers).iter().map(|container| &container["args"]).collect()
}

pub fn by_default_reading_needs_a_token_that_every_client_gets(plane: &ControlPlane) {
    let release =
        Release::render(plane, "--set monitoring.serviceMonitor.enabled=true,namespaces={default,research}");
    let secret = json!({"name": "ringtune-read-token", "key": "token"});
    assert_eq!(hook_arguments(&release)[1], &json!(["create-secret", "ringtune-read-token", "token"]));
    for pod in [pod(&release, "tuner"), pod(&release, "operator"), release.spec("Pod", "test")] {
        assert_eq!(variable(pod, "RINGTUNE_READ_TOKEN"), &secret);
    }
    assert_eq!(
        release.spec("ServiceMonitor", "tuner")["endpoints"][0]["authorization"]["credentials"],
        secret
    );
    let copies = json!({"name": "ringtune-read-token", "namespaces": ["research"]});
    assert_eq!(settings(&release)["readTokenCopies"], copies);
    assert_eq!(admitted(&release, "StatefulSet", "postgres"), ["tuner"]);
    assert!(release.find("NetworkPolicy", "tuner").is_none());

    let own = Release::render(plane, "--set readToken.existingSecret=mine");
    assert_eq!(settings(&own)["readTokenCopies"]["namespaces"], json!(["default"]));
    let open = Release::render(plane, "--set readToken.disabled=true");
    assert_eq!([hook_arguments(&own).len(), hook_arguments(&open).len()], [1, 1]);
    assert!(variable(pod(&open, "tuner"), "RINGTUNE_READ_TOKEN").is_null());
    assert!(settings(&open)["readTokenCopies"].is_null());
}

pub fn every_client_is_told_of_tls_and_the_read_token(plane: &ControlPlane) {
    let release = with_every_value(plane);
    let (issuer, reader) =
        (json!({"name": "certificate", "key": "issuer.pem"}), json!({"name": "tokens", "key": "read"}));
    let test = release.spec("Pod", "test");
    assert_eq!(
        [variable(test, "RINGTUNE_CA_CERT"), variable(test, "RINGTUNE_READ_TOKEN")],
        [&issuer, &reader]
    );
    assert_eq!(variable(pod(&release, "operator"), "RINGTUNE_CA_CERT"), &issuer);

    let scrape = &release.spec("ServiceMonitor", "tuner")["endpoints"][0];
    assert_eq!(scrape["port"], release.spec("Service", "tuner")["ports"][0]["name"]);
    assert_eq!(scrape["scheme"], "https");
    assert_eq!(
        scrape["tlsConfig"],
        json!({"serverName": "tuning-tuner.default.svc", "ca": {"secret": issuer}})
    );
    assert_eq!(scrape["authorization"]["credentials"], reader);

    let retention = ["RINGTUNE_KEEP_SAMPLES_DAYS", "RINGTUNE_KEEP_PINS_DAYS", "RINGTUNE_MAX_PINS"];
    assert_eq!(retention.map(|name| variable(pod(&release, "tuner"), name)), ["30", "14", "2000000"]);
}

fn selects(selector: &Value, labels: &Value) -> bool {
    let is_among = |rule: &Value| {
        assert_eq!(rule["operator"], "In");
        items(&rule["values"]).contains(&labels[rule["key"].as_str().unwrap()])
    };
    selector["matchLabels"].as_object().into_iter().flatten().all(|(key, value)| labels[key] == *value)
        && items(&selector["matchExpressions"]).iter().all(is_among)
}

/// Which of several pods may connect to the port that `component`'s own pod declares.
fn admitted(release: &Release, kind: &str, component: &str) -> Vec<&'static str> {
    let (policy, target) =
        (release.spec("NetworkPolicy", component), &release.spec(kind, component)["template"]);
    assert!(selects(&policy["podSelector"], &target["metadata"]["labels"]));
    let port = &target["spec"]["containers"][0]["ports"][0]["containerPort"];
    let labels = |component| &release.spec("Deployment", component)["template"]["metadata"]["labels"];
    let callers = [
        ("operator", "default", "", labels("operator")),
        ("tuner", "default", "", labels("tuner")),
        ("test", "default", "", &release.find("Pod", "test").unwrap()["metadata"]["labels"]),
        ("neighbour", "default", "", &Value::Null),
        ("sweep", "research", "", &Value::Null),
        ("listed job", "vision", "ml", &Value::Null),
        ("prometheus", "monitoring", "", &Value::Null),
        ("another release's operator", "elsewhere", "", labels("operator")),
    ];
    let may_connect = |namespace: &str, team: &str, labels: &Value| {
        let is_peer = |peer: &Value| {
            let is_there = peer.get("namespaceSelector").map_or(namespace == "default", |selector| {
                selects(selector, &json!({"kubernetes.io/metadata.name": namespace, "team": team}))
            });
            peer["ipBlock"].is_null() && is_there && selects(&peer["podSelector"], labels)
        };
        items(&policy["ingress"]).iter().any(|rule| {
            let peers = items(&rule["from"]);
            rule["ports"][0]["port"] == *port && (peers.is_empty() || peers.iter().any(is_peer))
        })
    };
    callers
        .into_iter()
        .filter(|caller| may_connect(caller.1, caller.2, caller.3))
        .map(|caller| caller.0)
        .collect()
}

pub fn the_network_policy_admits_only_those_who_need_it(plane: &ControlPlane) {
    let least = Release::render(plane, "--set networkPolicy.enabled=true,namespaces={research}");
    assert_eq!(admitted(&least, "Deployment", "tuner"), ["operator", "test", "sweep"]);
    assert_eq!(admitted(&least, "Deployment", "operator"), [""; 0]);
    assert_eq!(admitted(&least, "StatefulSet", "postgres"), ["tuner"]);

    let most = with_every_value(plane);
    assert_eq!(
        admitted(&most, "Deployment", "tuner"),
        ["operator", "test", "sweep", "listed job", "prometheus"]
    );
    assert_eq!(admitted(&most, "Deployment", "operator"), ["prometheus"]);
}

pub fn contradictions_are_refused(plane: &ControlPlane) {
    for (values, phrase) in [
        ("networkPolicy.enabled=true,monitoring.serviceMonitor.enabled=true", "networkPolicy.prometheus"),
        ("networkPolicy.enabled=true,sweeps.hostNetwork=true", "ipBlock"),
        ("networkPolicy.clients[0].namespace=ml", "namespace"),
        ("database.ca.existingSecret=issuer", "database.existingSecret"),
        ("token.existingSecret=one,readToken.existingSecret=one", "every reader could write"),
        ("readToken.existingSecret=one,readToken.disabled=true", "contradicts"),
        ("rbac.create=false,token.existingSecret=a,database.existingSecret=b", "readToken.existingSecret"),
        ("retention.pinsDays=0", "pinsDays"),
        ("authors.clusters.unlisted={east}", "unlisted is not one of namespaces"),
    ] {
        template(plane, &format!("--set {values}")).assert_fails(1, &[phrase]);
    }
}
