//! A SweepSchedule against real nodes' labels.

use ringtune_testkit::{assert_says, eventually};

use crate::cluster::{ANY_NOISE, manifest, text};
use crate::turns::Turn;

#[test]
#[ignore = "needs root, and the images that scripts/test builds"]
fn a_schedule_follows_its_image_and_hardware() {
    let cluster = &Turn::take();
    let label = |driver| {
        cluster
            .kubectl(&format!("label nodes --all --overwrite nvidia.com/cuda.driver-version.full={driver}"))
    };
    let apply = |image| {
        let template =
            format!("cluster: weekly, budgetSeconds: 10, {ANY_NOISE}, sizes: {{max: 1Ki}}, {image}");
        let spec = format!(
            "schedule: '0 0 29 2 *', immediate: true, settleSeconds: 1, historyLimit: 1, \
             shapes: [{{nodes: 1}}, {{nodes: 2, ranksPerNode: 1}}], template: {{{template}}}"
        );
        cluster.apply("", &manifest("SweepSchedule", "weekly", &spec)).text();
    };
    let await_only = |run: u32| {
        let expected = ["1x2", "2x1"].map(|shape| format!("weekly-{run}-{shape} Succeeded"));
        eventually("one finished run is left", || {
            let sweeps = cluster.list("sweeps -l ringtune.dev/schedule=weekly");
            let phase =
                |sweep: &serde_json::Value| sweep["status"]["phase"].as_str().unwrap_or_default().to_owned();
            let found =
                sweeps.iter().map(|sweep| format!("{} {}", text(&sweep["metadata"]["name"]), phase(sweep)));
            found.eq(expected.clone()).then_some(())
        });
    };
    label("550.54.15");
    apply("");
    await_only(1);
    apply("image: 'localhost/old:1'");
    await_only(2);
    label("570.86.10");
    await_only(3);
    let phrases =
        ["Immediate", "ImageChanged", "HardwareChanged", "now have driver 570.86.10", "-02-29T00:00:00Z"];
    assert_says(cluster.kubectl("describe sweepschedule weekly"), &phrases);
    assert_eq!(cluster.tuner("/v1/clusters/weekly/config").as_array().unwrap().len(), 2);
}
