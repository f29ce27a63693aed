//! What the chart ships, and the operator that it runs.

use ringtune_core::read_document;
use ringtune_testkit::{ControlPlane, Process, eventually};
use serde_json::Value;

use crate::common::{Home, TOKEN, items};

pub const ALL_MONITORING: &str =
    "monitoring.serviceMonitor.enabled=true,monitoring.prometheusRule.enabled=true";

/// The objects of a release in the namespace `default`.
pub struct Release(Vec<Value>);

impl Release {
    pub fn render(plane: &ControlPlane, values: &str) -> Self {
        let text = plane.run(&format!("helm template ringtune charts/ringtune --set {values}")).text();
        Self(text.split("\n---\n").map(|document| read_document(document.as_bytes()).unwrap()).collect())
    }

    pub fn all(&self, kind: &str) -> Vec<&Value> {
        self.0.iter().filter(|object| object["kind"] == kind).collect()
    }

    /// Those that Grafana's sidecar would load.
    pub fn dashboards(&self) -> Vec<Value> {
        let maps = self
            .all("ConfigMap")
            .into_iter()
            .filter(|map| map["metadata"]["labels"]["grafana_dashboard"] == "1");
        let files = maps.flat_map(|map| map["data"].as_object().unwrap().values());
        files.map(|text| serde_json::from_str(text.as_str().unwrap()).unwrap()).collect()
    }

    /// Applies the definitions and the Services, and runs the operator outside the cluster.
    pub fn start_operator(&self, plane: &ControlPlane, home: &Home, tuner: &str, listen: &str) -> Process {
        ["CustomResourceDefinition", "Service"]
            .iter()
            .flat_map(|kind| self.all(kind))
            .for_each(|object| plane.apply(object));
        plane.run("kubectl wait --for condition=Established crd --all").text();
        let settings =
            self.all("ConfigMap").into_iter().find_map(|map| map["data"]["settings.yaml"].as_str());
        home.write("settings.yaml", settings.unwrap());
        let config = plane.config();
        let variables =
            format!("KUBECONFIG={} RINGTUNE_TOKEN={TOKEN} RINGTUNE_READ_TOKEN=reader", config.display());
        home.start(&format!("{variables} operator --config settings.yaml --url {tuner} --listen {listen}"))
    }

    /// The components of the Services that the ServiceMonitors select, and whose port they name.
    pub fn monitored_components(&self, plane: &ControlPlane) -> Vec<String> {
        let mut components = Vec::new();
        for monitor in self.all("ServiceMonitor") {
            let (selector, wanted) = (&monitor["spec"]["selector"], &monitor["spec"]["endpoints"][0]["port"]);
            let is_selected = |service: &&Value| {
                let labels = &service["metadata"]["labels"];
                let is_among =
                    |rule: &Value| items(&rule["values"]).contains(&labels[rule["key"].as_str().unwrap()]);
                selector["matchLabels"].as_object().unwrap().iter().all(|(key, value)| labels[key] == *value)
                    && selector.get("matchExpressions").is_none_or(|rules| items(rules).iter().all(is_among))
                    && items(&service["spec"]["ports"]).iter().any(|port| port["name"] == *wanted)
            };
            for service in
                items(&plane.run("kubectl get services -o json").json()["items"]).iter().filter(is_selected)
            {
                components.push(
                    service["metadata"]["labels"]["app.kubernetes.io/component"].as_str().unwrap().to_owned(),
                );
            }
        }
        components.sort();
        components.dedup();
        components
    }
}

/// Does a kubelet's part: runs the command of the Job that the operator has made for `sweep`.
pub fn start_agent(plane: &ControlPlane, home: &Home, sweep: &str, listen: &str) -> Process {
    let jobs = || plane.run(&format!("kubectl get jobs -o json -l ringtune.dev/sweep={sweep}")).json();
    let job = eventually("the operator makes a Job", || jobs()["items"].get(0).cloned());
    let container = &job["spec"]["template"]["spec"]["containers"][0];
    let port =
        &items(&container["ports"]).iter().find(|port| port["name"] == "metrics").unwrap()["containerPort"];
    let words: Vec<_> = items(&container["command"])[1..].iter().map(|word| word.as_str().unwrap()).collect();
    let (line, own_flag) =
        (words.join(" ").replace("$(JOB_COMPLETION_INDEX)", "0"), format!("--listen=:{port}"));
    assert!(line.contains(&own_flag), "{line}");
    home.start(&format!("RINGTUNE_TOKEN={TOKEN} {}", line.replace(&own_flag, &format!("--listen={listen}"))))
}
