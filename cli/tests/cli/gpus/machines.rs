//! `ringtune selftest`, and machines that lack something.

use std::os::unix::fs::symlink;

use ringtune_testkit::{Process, assert_says, nccl_wheel, plugin_file};
use serde_json::{Value, json};

use super::{ALL_SIZES, GpuHome, quirk};
use crate::common::{BINARY, Home, items};

const CHECKS: usize = 16 + 14;

fn failed_checks(output: &str) -> Vec<String> {
    let report: Value = serde_json::from_str(output).unwrap();
    let failed = items(&report["checks"]).iter().filter(|check| check["passed"] == false);
    failed.map(|check| format!("{}: {}", check["name"], check["detail"]).replace('"', "")).collect()
}

#[test]
fn selftest_passes_on_one_gpu_and_on_several() {
    for (gpus, connected) in [(1, "2 ranks on one GPU"), (3, "3 ranks, 8 channels, over P2P")] {
        let output = GpuHome::new(json!({"gpus": gpus})).run("selftest").text();
        assert_eq!(output.lines().filter(|line| line.starts_with("PASS")).count(), CHECKS, "{output}");
        assert_says(
            output,
            &[connected, "18 settings", "58 settings", "it was aborted", "HostMemory x", "Tcp x"],
        );
    }
}

#[test]
fn selftest_names_the_check_that_fails() {
    let quirks = [quirk("ReduceScatter ranks=2 RING/LL128", ALL_SIZES, json!({"wrongEvery": 1}))];
    let ended = GpuHome::new(json!({"gpus": 2, "quirks": quirks})).run("selftest --backend nccl --json");
    ended.assert_fails(1, &["1 of 13 checks failed"]);
    assert_says(
        &failed_checks(&ended.stdout)[0],
        &["Every offered setting", "ReduceScatter at 256Ki by Ring/LL128", "Wrong"],
    );
}

#[test]
fn whatever_is_missing_gets_one_clear_message_and_nothing_is_stored() {
    let not_nccl = format!("RINGTUNE_NCCL_LIBRARY={}", plugin_file().display());
    for (machine, variables, code, phrase) in [
        (json!({"gpus": 0}), "", 1, "the NVIDIA driver shows no GPU"),
        (json!({"gpus": 1}), "", 2, "needs 2 GPUs, one for each rank, and this node shows 1"),
        (json!({"version": 22_105}), "", 2, "NCCL 2.21.5 does not tell which setting ran"),
        (json!({}), "RINGTUNE_NCCL_LIBRARY=/absent.so", 2, "/absent.so: cannot open shared object file"),
        (json!({}), &not_nccl, 2, "undefined symbol: ncclGetVersion"),
        (json!({}), "RINGTUNE_NCCL_PLUGIN=lib/libcuda.so.1", 2, "the plugin does not load"),
    ] {
        let gpu = GpuHome::new(machine);
        for command in ["tune --backend nccl", "bench all_reduce --backend nccl --ranks 2"] {
            let ended = gpu.run(&format!("{variables} {command}"));
            ended.assert_fails(code, &[phrase]);
            assert_eq!(ended.stderr.lines().count(), 1, "{}", ended.stderr);
        }
        assert!(!gpu.path(".local").exists());
    }
    let too_large = GpuHome::new(json!({})).tune("backend: Nccl, sizes: {max: 1Gi}", "");
    too_large.assert_fails(2, &["spec.sizes.max", "choose at most 204Mi"]);
    GpuHome::new(json!({"compute_mode": 3})).run("tune --backend nccl").assert_fails(2, &["compute mode"]);
}

#[test]
fn without_a_driver_or_a_device_nothing_panics() {
    // On a machine with a GPU, this hides it.
    for command in [
        "selftest",
        "tune --backend cuda",
        "bench barrier --backend cuda --ranks 2",
        "tune --backend nccl",
        "bench all_reduce --backend nccl --ranks 2",
    ] {
        let ended = Home::new().run(&format!("CUDA_VISIBLE_DEVICES= {command}"));
        assert_eq!(ended.code, Some(1));
        assert_says(ended.stdout + &ended.stderr, &["NVIDIA driver"]);
    }
}

#[test]
fn nccl_is_found_in_a_python_wheel_before_the_library_path() {
    let gpu = GpuHome::new(json!({"gpus": 0}));
    let found = |variables: &str| gpu.run(&format!("RINGTUNE_NCCL_LIBRARY= {variables} selftest")).stdout;
    assert_says(found("PATH=/absent"), &["2.30.7 at libnccl.so.2"]);
    std::fs::create_dir_all(gpu.path("site/nvidia/nccl/lib")).unwrap();
    symlink(gpu.path("lib/libnccl.so.2"), gpu.path("site/nvidia/nccl/lib/libnccl.so.2")).unwrap();
    assert_says(
        found(&format!("PYTHONPATH={}", gpu.path("site").display())),
        &["site/nvidia/nccl/lib/libnccl.so.2"],
    );
}

mod wheel_suite {
    use super::*;

    #[test]
    #[ignore = "needs NVIDIA's NCCL wheel"]
    fn the_real_library_is_found_and_loads() {
        let ended =
            Home::new().run(&format!("CUDA_VISIBLE_DEVICES= PYTHONPATH={} selftest", nccl_wheel().display()));
        assert_says(ended.stdout, &["PASS  Nccl: NCCL loads", "2.32.7 at ", "nvidia/nccl/lib/libnccl.so.2"]);
    }
}

mod gpu_suite {
    use super::*;

    #[test]
    #[ignore = "needs a GPU and NCCL"]
    fn selftest_passes() {
        let mut selftest = std::process::Command::new(BINARY);
        let ended =
            Process::start(selftest.args(["selftest", "--json"]).env("RINGTUNE_NCCL_PLUGIN", plugin_file()))
                .wait();
        assert_eq!(failed_checks(&ended.stdout), [""; 0]);
        assert_eq!(items(&ended.json()["checks"]).len(), CHECKS);
    }
}
