//! A node that loses its power. Its name sorts this test last, so that as a rule no other waits for the node's return.

use ringtune_testkit::assert_says;

use super::disruptions::{assert_completes, describe};
use crate::turns::Turn;

#[test]
#[ignore = "needs root, and the images that scripts/test builds"]
fn a_sweep_moves_off_a_lost_node() {
    let cluster = &mut Turn::take();
    cluster.undo_with("kubernetes run kubectl uncordon n1");
    cluster.kubectl("cordon n1");
    cluster.apply_long_sweep("moving", "4Ki", "nodes: 2");
    let earlier = cluster.trials(&cluster.sweep_progressing("moving"));
    cluster.script("kubernetes unplug 3").text();
    cluster.undo_with("kubernetes replug 3");
    cluster.kubectl("uncordon n1");
    assert_completes(cluster, "moving", &earlier);
    assert_says(describe(cluster, "moving"), &["Disrupted", "on node n3"]);
}
