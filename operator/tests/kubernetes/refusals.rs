//! Sweeps that are wrong, or that the cluster cannot run.

use ringtune_api::Sweep;
use ringtune_testkit::assert_says;

use crate::cluster::{manifest, message};
use crate::turns::Turn;

#[test]
#[ignore = "needs root, and the images that scripts/test builds"]
fn the_api_server_refuses_invalid_sweeps() {
    let cluster = &mut Turn::take();
    cluster.demo();
    let offer = |kind, name, spec| cluster.apply("--dry-run=server", &manifest(kind, name, spec));
    for (spec, phrase) in [
        ("nodes: 0", "spec.nodes"),
        ("ranks: 4", "unknown field"),
        ("ranksPerNode: 1", "from 2 to 16384"),
        ("cluster: a/b", "spec.cluster"),
        ("collectives: [Gather]", "supported values"),
        ("collectives: [Reduce, Reduce]", "Duplicate"),
        ("nodes: 2, transport: Shm", "cannot cross nodes"),
        ("sizes: {min: 1M, max: 1023Ki}", "min is above max"),
        ("sizes: {min: 1048577, max: 1MiB}", "min is above max"),
        ("sizes: {max: 2Ti}", "from 1 to 1Ti"),
        ("sizes: {max: lots}", "spec.sizes.max"),
        ("search: {channels: [17]}", "at most 16 for Cpu"),
        ("backend: Nccl, search: {channels: [65]}", "spec.search.channels[0]"),
        ("backend: Nccl, collectives: [AllToAll]", "NCCL offers a choice only for"),
        ("backend: Nccl, search: {algorithms: [OneShot]}", "for each of the collectives"),
        ("groups: {data: 2}", "for Nccl only"),
        ("search: {algorithms: [Tree]}", "for each of the collectives"),
        ("env: [{name: RINGTUNE_TOKEN, value: x}]", "set by ringtune"),
    ] {
        offer("Sweep", "wrong", spec).assert_fails(1, &[phrase]);
        assert!(
            Sweep::read(manifest("Sweep", "wrong", spec).as_bytes()).is_err(),
            "`tune` would take {spec}"
        );
    }
    for spec in [
        "",
        "sizes: {min: 1M, max: 1048576}",
        "sizes: {min: 1.5KiB, max: 1g}",
        "search: {algorithms: [Ring]}",
        "backend: Nccl, groups: {data: 2}, search: {algorithms: [NVLS], channels: [64], env: {A: [1, b]}}",
    ] {
        offer("Sweep", "right", spec).text();
        Sweep::read(manifest("Sweep", "right", spec).as_bytes()).unwrap();
    }
    Sweep::read(cluster.kubectl("get sweep two-nodes -o yaml").as_bytes()).unwrap();
    for change in [r#""nodes": 3"#, r#""image": "other""#, r#""nodeSelector": {"a": "b"}"#] {
        let patch = format!(r#"kubectl patch sweep two-nodes --type merge -p '{{"spec": {{{change}}}}}'"#);
        cluster.run(&patch).assert_fails(1, &["cannot be changed; only suspend can"]);
    }
    offer("SweepSchedule", "right", "schedule: '@daily', shapes: [{nodes: 2}], template: {ranksPerNode: 1}")
        .text();
    offer("SweepSchedule", "wrong", "schedule: weekly, template: {}").assert_fails(1, &["five fields"]);
    offer("SweepSchedule", "wrong", "schedule: '@daily', template: {nodes: 0}")
        .assert_fails(1, &["spec.template.nodes"]);
}

#[test]
#[ignore = "needs root, and the images that scripts/test builds"]
fn a_sweep_that_cannot_start_says_why_and_frees_its_pods() {
    let cluster = &Turn::take();
    cluster.apply("-n kube-public", &manifest("Sweep", "elsewhere", "")).text();
    cluster.apply_sweep("too-wide", "nodes: 4, startTimeoutSeconds: 6, backoffLimit: 1");
    cluster.sweep_with_reason("too-wide", "StartTimeout");
    cluster.sweep_with_reason("too-wide", "BackoffLimitExceeded");
    let phrases = [
        "Unschedulable",
        "1 of 4 pod(s) cannot be scheduled",
        "0/3 nodes are available",
        "did not all start within 6s",
    ];
    assert_says(cluster.kubectl("describe sweep too-wide"), &phrases);
    cluster.await_no_agents("too-wide");
    assert!(cluster.get("sweep -n kube-public elsewhere")["status"].is_null(), "its namespace is not listed");

    let waits = |name, spec, reason, phrase| {
        cluster.apply_sweep(name, spec);
        assert_says(message(&cluster.sweep_with_reason(name, reason)), &[phrase]);
        cluster.kubectl(&format!("delete sweep {name}"));
    };
    waits(
        "no-image",
        "image: 'localhost/absent:1', imagePullPolicy: Never",
        "PodNotStarting",
        "localhost/absent:1",
    );
    cluster.kubectl("create quota none --hard pods=0");
    waits("no-quota", "", "PodRefused", "quota");
    cluster.kubectl("delete quota none");

    // What Kueue does to admit a Job.
    cluster.apply_long_sweep("kueued", "4Ki", "nodes: 2, queueName: research");
    cluster.sweep_with_reason("kueued", "WaitingForKueue");
    let held = "jobs -l kueue.x-k8s.io/queue-name=research";
    let job = ringtune_testkit::eventually("the Job exists", || cluster.list(held).pop());
    assert_eq!(job["spec"]["suspend"], true);
    cluster
        .kubectl(&format!(r#"patch job {} -p '{{"spec": {{"suspend": false}}}}'"#, job["metadata"]["name"]));
    cluster.sweep_with_reason("kueued", "Measuring");
    cluster.kubectl("delete sweep kueued");
}

#[test]
#[ignore = "needs root, and the images that scripts/test builds"]
fn a_sweep_that_cannot_work_fails_and_says_why() {
    let cluster = &mut Turn::take();
    let set_cores =
        |cores: &str| format!("kubernetes node 3 sh -c 'taskset -apc {cores} $(pgrep -x containerd)'");
    let own_cores = cluster.script(&set_cores("")).text();
    cluster.undo_with(&set_cores(own_cores.lines().next().unwrap().rsplit(' ').next().unwrap()));
    let fails = |name, spec, reason, phrases: &[&str]| {
        cluster.apply_sweep(name, spec);
        assert_says(message(&cluster.sweep_with_reason(name, reason)), phrases);
        cluster.kubectl(&format!("wait --for condition=Failed sweep/{name}"));
        cluster.await_no_agents(name);
    };
    fails("tiny", "sizes: {min: 1, max: 2}", "InvalidSpec", &["spec.sizes.max"]);
    fails("odd-label", "nodeSelector: {'a b': c}", "CannotLaunch", &["nodeSelector"]);
    fails("huge", "sizes: {max: 1Ti}", "AgentRefused", &["spec.sizes.max", "memory"]);

    // Containers inherit their runtime's cores, so node 3 then has one where the others have several.
    cluster.script(&set_cores("0")).text();
    fails("unlike", "nodes: 3", "SweepFailed", &["is unlike", "cores is"]);
}
