//! The files of each release, against today's chart and definitions.

use ringtune_core::read_document;
use ringtune_operator::OperatorSettings;
use ringtune_testkit::ControlPlane;
use serde_json::{Value, json};

use crate::{RELEASES, Release};

/// The path of `name` in each release that has it.
fn released(name: &str) -> Vec<String> {
    let releases = std::fs::read_dir(RELEASES).unwrap();
    let paths = releases.map(|release| release.unwrap().path().join(name)).filter(|path| path.exists());
    let found = Vec::from_iter(paths.map(|path| path.display().to_string()));
    assert!(!found.is_empty(), "no release has {name}");
    found
}

pub fn every_release_s_values_still_render(plane: &ControlPlane) {
    for namespace in ["research", "training", "monitoring"] {
        plane.run(&format!("kubectl create namespace {namespace}")).text();
    }
    plane.run("kubectl create serviceaccount default").text();
    plane.run("kubectl create priorityclass platform").text();
    for file in released("values.yaml") {
        for bundled in ["", "--set database.existingSecret=,database.ca.existingSecret="] {
            let release = Release::render(plane, &format!("-f {file} {bundled}"));
            let settings = &release.find("ConfigMap", "operator").unwrap()["data"]["settings.yaml"];
            OperatorSettings::read(settings.as_str().unwrap().as_bytes()).unwrap();
            // The Prometheus operator's definitions are not here.
            let known = release.0.iter().filter(|object| object["apiVersion"] != "monitoring.coreos.com/v1");
            let list = json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(known)});
            plane.run_on("kubectl create --dry-run=server --validate=strict", list).text();
        }
    }
}

pub fn every_release_s_resources_are_still_stored_whole(plane: &ControlPlane) {
    plane.run("kubectl create -f charts/ringtune/definitions").text();
    plane.run("kubectl wait --for condition=Established crd --all").text();
    for file in ["sweep.yaml", "schedule.yaml", "check.yaml"].into_iter().flat_map(released) {
        let mut object: Value = read_document(&std::fs::read(&file).unwrap()).unwrap();
        let created = plane.run(&format!("kubectl create --validate=strict -o json -f {file}")).json();
        object["metadata"] = created["metadata"].clone();
        let stored =
            plane.run_on("kubectl replace --subresource status --validate=strict -o json", &object).json();
        assert_eq!(stored["status"], object["status"], "{file}");
        plane.run(&format!("kubectl delete -f {file}")).text();
    }
}
