//! The chart's webhook on a real API server, with the operator and the tuner as processes on loopback.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Api, ControlPlane, Ended, Process, all_reduce_output, eventually, free_port};

const TOKEN: &str = "the-tuner-s-token";
const CONFIGURATION: &str = "mutatingwebhookconfiguration ringtune.default";

/// An API server with the chart's webhook configuration, which calls one of two replicas of the operator.
///
/// It has no controllers, so tests create the pods that those would. Dropping a process kills it.
pub struct WebhookSite {
    /// The replicas that run.
    pub replicas: [Option<Process>; 2],
    /// The tuner, while it runs.
    pub tuner: Option<Process>,
    /// A client with the tuner's token.
    pub api: Api,
    /// The API server.
    pub plane: ControlPlane,
    ports: [u16; 2],
    binary: PathBuf,
    directory: TempDir,
}

impl WebhookSite {
    /// `binary` is `ringtune`, and `flags` are Helm's. The cluster `east` has one revision, for NCCL 2.29.2.
    pub fn start(binary: &str, flags: &str) -> Self {
        let (plane, directory) = (ControlPlane::start(), tempfile::tempdir().unwrap());
        let api = Api::new(format!("http://127.0.0.1:{}", free_port())).with_token(TOKEN);
        let ports = [free_port(), free_port()];
        let mut site =
            Self { replicas: [None, None], tuner: None, api, plane, ports, binary: binary.into(), directory };
        site.plane.run("kubectl create -f charts/ringtune/definitions").text();
        site.plane.run("kubectl create serviceaccount default").text();
        let render = |file: &str| {
            let text = site
                .plane
                .run(&format!("helm template ringtune charts/ringtune -s templates/{file}.yaml {flags}"))
                .text();
            let text =
                site.plane.run_on("kubectl create --dry-run=client --validate=false -o json", text).text();
            Vec::from_iter(serde_json::Deserializer::from_str(&text).into_iter::<Value>().map(Result::unwrap))
        };
        let mut configuration = render("webhook").into_iter().find(|one| one["webhooks"].is_array()).unwrap();
        for webhook in configuration["webhooks"].as_array_mut().unwrap() {
            webhook["clientConfig"] = json!({"url": site.url(0)});
        }
        site.plane.create(configuration);
        let settings = render("operator").into_iter().find(|one| one["kind"] == "ConfigMap").unwrap();
        let settings = settings["data"]["settings.yaml"].as_str().unwrap();
        site.write("settings.yaml", &settings.replace("https://ringtune-webhook.default.svc", &site.url(0)));

        site.start_tuner();
        site.publish(1);
        site.start_replica(0);
        site.route_to(0);
        site
    }

    /// Writes a file that commands can name, and gives its path.
    pub fn write(&self, name: &str, content: &str) -> String {
        let path = self.directory.path().join(name);
        std::fs::write(&path, content).unwrap();
        path.display().to_string()
    }

    fn spawn(&self, line: &str) -> Process {
        let mut command = Command::new(&self.binary);
        command.args(line.split(' ')).current_dir(self.directory.path());
        Process::start(command.env("RINGTUNE_TOKEN", TOKEN).env("KUBECONFIG", self.plane.config()))
    }

    fn spawn_until(&self, line: &str, phrase: &str) -> Option<Process> {
        let mut process = self.spawn(line);
        eventually(line, || {
            assert!(!process.has_ended(), "{}", process.stderr());
            process.stderr().contains(phrase).then_some(())
        });
        Some(process)
    }

    /// Starts the tuner, with what it has stored before.
    pub fn start_tuner(&mut self) {
        let address = self.api.url.trim_start_matches("http://");
        self.tuner = self.spawn_until(&format!("serve --data-dir . --listen {address}"), "serving");
    }

    /// Starts one replica afresh.
    pub fn start_replica(&mut self, replica: usize) {
        let (url, port) = (&self.api.url, self.ports[replica]);
        let line = format!(
            "operator --config settings.yaml --url {url} --listen 127.0.0.1:0 --webhook-listen 127.0.0.1:{port}"
        );
        self.replicas[replica] = None;
        self.replicas[replica] = self.spawn_until(&line, "serving the webhook");
    }

    /// Where a replica serves.
    pub fn url(&self, replica: usize) -> String {
        format!("https://127.0.0.1:{}", self.ports[replica])
    }

    /// The secret path that the operator has told the API server to call.
    pub fn path(&self) -> String {
        let url = self.get(CONFIGURATION)["webhooks"][0]["clientConfig"]["url"].take();
        url::Url::parse(url.as_str().unwrap()).unwrap().path().into()
    }

    /// Has the API server call that replica, which must be the only one that runs, and waits until it does.
    pub fn route_to(&self, replica: usize) {
        let url = self.url(replica) + &self.path();
        let webhooks = self.get(CONFIGURATION)["webhooks"].as_array().unwrap().len();
        let change = |index| json!({"op": "replace", "path": format!("/webhooks/{index}/clientConfig/url"), "value": url});
        self.plane
            .run(&format!(
                "kubectl patch {CONFIGURATION} --type json -p {}",
                Value::from_iter((0..webhooks).map(change))
            ))
            .text();
        let pod = json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "probe", "labels": {"ringtune.dev/cluster": "probe"}},
            "spec": {"containers": [{"name": "main", "image": "any"}]},
        });
        eventually("the API server calls the webhook", || {
            self.submit("create --dry-run=server", &pod).stdout.contains("ringtune-revision").then_some(())
        });
    }

    /// Publishes the revision `number` of `east`, which has a rule for one more size.
    pub fn publish(&self, number: u32) {
        self.write("default.log", &all_reduce_output("", &[(1 << (20 + number), 100.0)]));
        self.write("tree.log", &all_reduce_output("NCCL_ALGO=Tree", &[(1 << (20 + number), 50.0)]));
        let flags = format!("--cluster east --url {} --publish-unconfirmed", self.api.url);
        self.spawn(&format!("import default.log tree.log {flags}")).wait().text();
    }

    /// Runs kubectl's `verb` on `object`. It prints what was stored.
    pub fn submit(&self, verb: &str, object: &Value) -> Ended {
        self.plane.run_on(&format!("kubectl {verb} --validate=false -o json"), object)
    }

    /// What `kubectl get` finds.
    #[track_caller]
    pub fn get(&self, what: &str) -> Value {
        self.plane.run(&format!("kubectl get -o json {what}")).json()
    }

    /// The certificates that the API server trusts, in PEM.
    pub fn ca_bundle(&self) -> String {
        let template = "{{range(.webhooks)}}{{.clientConfig.caBundle|base64decode}}{{break}}{{end}}";
        self.plane.run(&format!("kubectl get {CONFIGURATION} -o go-template={template}")).text()
    }
}

/// What the controller of `owner` would make of `template`: a pod, or with another `kind`, an object whose spec it is.
pub fn child_of(owner: &Value, kind: [&str; 2], template: &Value) -> Value {
    let (metadata, mut child) = (&owner["metadata"], template.clone());
    [child["apiVersion"], child["kind"]] = kind.map(Value::from);
    child["metadata"]["generateName"] = json!(format!("{}-", metadata["name"].as_str().unwrap()));
    child["metadata"]["namespace"] = metadata["namespace"].clone();
    child["metadata"]["ownerReferences"] = json!([{
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"],
        "controller": true,
    }]);
    child
}
