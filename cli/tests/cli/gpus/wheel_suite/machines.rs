//! `ringtune selftest`, and machines that lack something.

use std::os::unix::fs::symlink;

use ringtune_testkit::{NEWEST_NCCL, assert_says, compile_c, plugin_file, wheel};
use serde_json::json;

use crate::common::Home;
use crate::gpus::hardware::{CHECKS, failed_checks};
use crate::gpus::{ALL_SIZES, GpuHome, quirk};

#[test]
#[ignore = "needs NVIDIA's NCCL wheels"]
fn selftest_passes_on_several_gpus() {
    let output = GpuHome::with_nccl(NEWEST_NCCL, json!({"gpus": 3})).run("selftest").text();
    assert_eq!(output.lines().filter(|line| line.starts_with("PASS")).count(), CHECKS, "{output}");
    assert_says(
        output,
        &["3 ranks, 24 channels, over P2P", "21 settings", "58 settings", "HostMemory x", "Tcp x"],
    );
}

#[test]
#[ignore = "needs NVIDIA's NCCL wheels"]
fn selftest_names_the_check_that_fails() {
    let quirks = [quirk("ReduceScatter ranks=2 RING/LL128", ALL_SIZES, json!({"wrongEvery": 1}))];
    let ended = GpuHome::with_nccl(NEWEST_NCCL, json!({"gpus": 2, "quirks": quirks}))
        .run("selftest --backend nccl --json");
    ended.assert_fails(1, &["1 of 13 checks failed"]);
    assert_says(
        &failed_checks(&ended.stdout)[0],
        &["Every offered setting", "ReduceScatter at 256Ki by Ring/LL128", "Wrong"],
    );
}

#[test]
#[ignore = "needs NVIDIA's NCCL wheels"]
fn whatever_is_missing_gets_one_clear_message_and_nothing_is_stored() {
    let not_nccl = format!("RINGTUNE_NCCL_LIBRARY={}", plugin_file().display());
    let old = Home::new();
    old.write("old.c", "int ncclGetVersion(int *version) { return *version = 22105, 0; }");
    let [source, library] = ["old.c", "old.so"].map(|name| old.0.path().join(name));
    compile_c(source, &library, &["-shared", "-fPIC"]);
    let too_old = format!("RINGTUNE_NCCL_LIBRARY={}", library.display());
    for (machine, variables, code, phrase) in [
        (json!({"gpus": 0}), "", 1, "the NVIDIA driver shows no GPU"),
        (json!({"gpus": 1}), "", 2, "needs 2 GPUs, one for each rank, and this node shows 1"),
        (json!({}), &too_old, 2, "NCCL 2.21.5 does not tell which setting ran"),
        (json!({}), "RINGTUNE_NCCL_LIBRARY=/absent.so", 2, "/absent.so: cannot open shared object file"),
        (json!({}), &not_nccl, 2, "undefined symbol: ncclGetVersion"),
        (json!({}), "RINGTUNE_NCCL_PLUGIN=lib/libcuda.so.1", 2, "the plugin does not load"),
    ] {
        let gpu = GpuHome::with_nccl(NEWEST_NCCL, machine);
        for command in ["tune --backend nccl", "bench all_reduce --backend nccl --ranks 2"] {
            let ended = gpu.run(&format!("{variables} {command}"));
            ended.assert_fails(code, &[phrase]);
            assert_eq!(ended.stderr.lines().count(), 1, "{}", ended.stderr);
        }
        assert!(!gpu.path(".local").exists());
    }
    let too_large = GpuHome::with_quirks(&[]).tune("backend: Nccl, sizes: {max: 1Gi}", "");
    too_large.assert_fails(2, &["spec.sizes.max", "choose at most 204Mi"]);
    GpuHome::with_nccl(NEWEST_NCCL, json!({"compute_mode": 3}))
        .run("tune --backend nccl")
        .assert_fails(2, &["compute mode"]);
}

#[test]
#[ignore = "needs NVIDIA's NCCL wheels"]
fn nccl_is_found_in_a_python_wheel_before_the_library_path() {
    let gpu = GpuHome::with_nccl(NEWEST_NCCL, json!({"gpus": 0}));
    let found = |variables: &str| gpu.run(&format!("RINGTUNE_NCCL_LIBRARY= {variables} selftest")).stdout;
    assert_says(found("PATH=/absent"), &[&format!("{NEWEST_NCCL} at libnccl.so.2")]);
    std::fs::create_dir_all(gpu.path("site/nvidia/nccl/lib")).unwrap();
    symlink(gpu.path("lib/libnccl.so.2"), gpu.path("site/nvidia/nccl/lib/libnccl.so.2")).unwrap();
    assert_says(
        found(&format!("PYTHONPATH={}", gpu.path("site").display())),
        &["site/nvidia/nccl/lib/libnccl.so.2"],
    );
}

#[test]
#[ignore = "needs NVIDIA's NCCL wheels"]
fn nccl_loads_where_there_is_no_gpu() {
    let wheel = wheel(&format!("nccl-{NEWEST_NCCL}"));
    let ended = Home::new().run(&format!("CUDA_VISIBLE_DEVICES= PYTHONPATH={} selftest", wheel.display()));
    assert_says(ended.stdout, &["PASS  Nccl: NCCL loads", NEWEST_NCCL, "nvidia/nccl/lib/libnccl.so.2"]);
}
