//! What the chart renders, as a real API server judges it. `releases/` holds files that must work for ever.

mod access;
mod authors;
mod clouds;
mod compatibility;

use ringtune_core::read_document;
use ringtune_testkit::{ControlPlane, Ended};
use serde_json::Value;

const RELEASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/chart/releases");

fn template(plane: &ControlPlane, flags: &str) -> Ended {
    plane.run(&format!("helm template ringtune charts/ringtune {flags}"))
}

/// The objects of a release in the namespace `default`.
struct Release(Vec<Value>);

impl Release {
    fn render(plane: &ControlPlane, flags: &str) -> Self {
        let text = template(plane, flags).text();
        Self(text.split("\n---\n").map(|document| read_document(document.as_bytes()).unwrap()).collect())
    }

    fn find(&self, kind: &str, component: &str) -> Option<&Value> {
        let is_named = |object: &Value| object["metadata"]["name"].as_str().unwrap().ends_with(component);
        self.0.iter().find(|object| object["kind"] == kind && is_named(object))
    }

    #[track_caller]
    fn spec(&self, kind: &str, component: &str) -> &Value {
        &self.find(kind, component).unwrap()["spec"]
    }
}

mod chart_suite {
    use super::*;

    /// One test, since starting the server takes longer than any of its parts.
    #[test]
    #[ignore = "needs Helm and an API server"]
    fn the_chart_keeps_its_promises() {
        let plane = ControlPlane::start();
        access::by_default_reading_needs_a_token_that_every_client_gets(&plane);
        access::every_client_is_told_of_tls_and_the_read_token(&plane);
        access::the_network_policy_admits_only_those_who_need_it(&plane);
        access::contradictions_are_refused(&plane);
        clouds::every_shipped_template_is_read_and_documented(&plane);
        clouds::openshift_chooses_all_ids_but_the_admin_s(&plane);
        compatibility::every_release_s_values_still_render(&plane);
        compatibility::every_release_s_resources_are_still_stored_whole(&plane);
        authors::install(&plane);
        authors::a_sweep_gives_its_author_no_pod_of_its_own_design(&plane);
        authors::a_namespace_publishes_only_under_its_own_names(&plane);
    }
}
