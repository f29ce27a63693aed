//! `ringtune topo` and `ringtune doctor`.

use ringtune_testkit::assert_says;
use serde_json::json;

use crate::common::{Home, column, items};

const XML: &str = include_str!("../../../crates/inspect/tests/samples/topology.xml");
const HEALTHY_LOG: &str = include_str!("../../../crates/inspect/tests/samples/healthy.log");

#[test]
fn topo_reads_a_file_a_pipe_or_this_machine() {
    let home = Home::new();
    home.write("topo.xml", XML);
    assert_says(home.run("topo topo.xml --svg topo.svg").text(), &["4 GPUs", "Best ring:       0 2 1 3"]);
    assert_says(
        std::fs::read_to_string(home.0.path().join("topo.svg")).unwrap(),
        &["<svg", "GPU 3", "mlx5_0"],
    );
    let found = home.pipe("topo.xml", "topo - --json").json();
    assert_eq!(
        (items(&found["gpus"]).len(), items(&found["nics"]).len(), &found["ring"]),
        (4, 3, &json!([0, 2, 1, 3]))
    );
    let here = home.run("topo --json").json();
    assert!(!items(&here["sockets"]).is_empty() && items(&here["ring"]).len() == items(&here["gpus"]).len());
    home.run("topo topo.xml --svg absent/topo.svg").assert_fails(1, &["cannot write absent/topo.svg"]);
}

#[test]
fn findings_change_the_exit_status_only_on_request() {
    let home = Home::new();
    home.write("healthy.log", HEALTHY_LOG);
    home.write("slow.log", HEALTHY_LOG.replace("NET/IB/0/GDRDMA", "NET/Socket/0"));
    assert_says(
        home.pipe("healthy.log", "doctor --fail-on warning").text(),
        &["2.27.5", "Tree/LL", "No findings."],
    );
    let findings = home.run("doctor slow.log --json --fail-on error").json()["findings"].take();
    assert_eq!(
        [column(&findings, "code"), column(&findings, "severity")],
        [json!(["socket-fallback"]), json!(["Warning"])]
    );
    let ended = home.run("doctor slow.log --fail-on warning");
    ended.assert_fails(1, &["--fail-on Warning"]);
    assert_says(ended.stdout, &["slow.log:16: ", "via NET/Socket/0", "Remedy: "]);
}

#[test]
fn a_rank_s_file_with_nothing_of_nccl_s_is_skipped_with_a_warning() {
    let home = Home::new();
    home.write("0.log", HEALTHY_LOG);
    home.write("1.log", "");
    let ended = home.run("doctor 1.log 0.log");
    assert_says(&ended.stderr, &["warning: skipped 1.log: looks like an empty file"]);
    assert_says(ended.text(), &["No findings."]);
}
