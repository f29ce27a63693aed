//! A release with TLS to its tuner and to its database, and a token for reading.

use ringtune_testkit::{assert_says, eventually};
use serde_json::Value;

use crate::cluster::{Cluster, ROOT, manifest, text};
use crate::turns::Turn;

const TUNER: &str = "ringtune-tuner.closed.svc";
const READ_TOKEN: &str = "the-token-that-reads";

/// Makes an issuer, and certificates for the tuner and the database.
fn issue_certificates(cluster: &Cluster, directory: &str) {
    let issue = |name: &str, flags: &str| {
        let key =
            format!("-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {directory}/{name}.key");
        cluster
            .run(&format!("openssl req -x509 {key} -out {directory}/{name}.crt -subj /CN={name} {flags}"))
            .text();
    };
    issue("ca", "");
    for (name, host) in [("tls", TUNER), ("server", "ringtune-postgres.ringtune.svc")] {
        let extensions = format!("-addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:{host}");
        issue(name, &format!("-CA {directory}/ca.crt -CAkey {directory}/ca.key {extensions}"));
    }
}

fn give_the_database_tls(cluster: &Cluster, directory: &str) {
    for name in ["server.crt", "server.key"] {
        let pem = std::fs::read_to_string(format!("{directory}/{name}")).unwrap();
        let write = format!(r#"sh -c 'umask 077; echo "$1" >/volume/data/{name}' sh '{pem}'"#);
        cluster.kubectl(&format!("exec -n ringtune ringtune-postgres-0 -- {write}"));
    }
    cluster.sql("ALTER SYSTEM SET ssl = on");
    cluster.sql("SELECT pg_reload_conf()");
}

#[test]
#[ignore = "needs root, and the images that scripts/test builds"]
fn a_release_works_with_tls_and_a_read_token() {
    let cluster = &Turn::take();
    let files = tempfile::tempdir().unwrap();
    let directory = files.path().to_str().unwrap();
    issue_certificates(cluster, directory);
    give_the_database_tls(cluster, directory);
    cluster.kubectl("create namespace closed");
    let create =
        |name, content: &str| cluster.kubectl(&format!("create secret generic -n closed {name} {content}"));
    create(
        "tls",
        &["ca.crt", "tls.crt", "tls.key"].map(|name| format!("--from-file {directory}/{name}")).join(" "),
    );
    create(
        "database",
        &format!("--from-literal url={} --from-file {directory}/ca.crt", cluster.database_url()),
    );
    create("ringtune-reader", &format!("--from-literal token={READ_TOKEN} --from-file {directory}/ca.crt"));
    let values = "crds.create=false,tls.existingSecret=tls,readToken.existingSecret=ringtune-reader,\
                  database.existingSecret=database,database.ca.existingSecret=database,networkPolicy.enabled=true";
    let install =
        format!("helm install -n closed ringtune {} --wait --timeout 3m --set {values}", cluster.chart());
    assert_says(cluster.run(&install).text(), &[&format!("https://{TUNER}:8080"), "RINGTUNE_CA_CERT"]);
    cluster.run("helm test -n closed ringtune").text();

    let tuner = cluster.list("pods -n closed -l app.kubernetes.io/component=tuner").remove(0);
    let address = text(&tuner["status"]["podIP"]);
    let curl = |flags: &str, path: &str| {
        let to = format!("--resolve {TUNER}:8080:{address} https://{TUNER}:8080{path}");
        cluster.run(&format!("curl -sS -o /dev/null -w %{{http_code}} {flags} {to}"))
    };
    let trusting = format!("--cacert {directory}/ca.crt");
    let reading = format!("{trusting} --oauth2-bearer {READ_TOKEN}");
    curl("", "/healthz").assert_fails(60, &["certificate"]);
    assert_eq!([&trusting, &reading].map(|flags| curl(flags, "/v1/clusters").text()), ["401", "200"]);
    assert_eq!(curl(&format!("{reading} -d {{}}"), "/v1/clusters/demo/rollback").text(), "401");
    let encrypted = "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)";
    assert_eq!(cluster.sql(&format!("{encrypted} WHERE host(client_addr) = '{address}'")), "t");

    // The agents' image has no certificates, so they trust only what the operator gives them.
    let spec = "cluster: closed, nodes: 2, ranksPerNode: 1, collectives: [AllReduce], sizes: {max: 1Ki}, \
                budgetSeconds: 10, image: 'localhost/old:1'";
    cluster.apply("-n closed", &manifest("Sweep", "closed", spec)).text();
    let sweep = cluster.sweep_with_reason("-n closed closed", "Published");
    assert_eq!(sweep["status"]["attempt"], 1);
    cluster.get("configmap -n closed ringtune-closed-r1");

    let example = std::fs::read_to_string(format!("{ROOT}/examples/kubernetes/tls-job.yaml")).unwrap();
    let job = example.replace(".ringtune.svc", ".closed.svc").replace("=demo", "=closed");
    cluster.apply("-n closed", &job).text();
    let has_ended = |job: &Value| job["status"]["conditions"].is_array();
    eventually("the job ends", || Some(cluster.get("job -n closed tls")).filter(has_ended));
    assert_says(cluster.kubectl("logs -n closed --all-containers job/tls"), &["starting with revision 1"]);
    cluster.run("helm uninstall -n closed ringtune").text();
}
