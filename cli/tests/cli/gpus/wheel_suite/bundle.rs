//! The bundle that checks a real GPU, built and run as its user would.

use std::process::Command;

use ringtune_testkit::{NEWEST_NCCL, Process, assert_says};
use serde_json::json;

use crate::common::ROOT;
use crate::gpus::{ALL_SIZES, GpuHome, quirk};

#[test]
#[ignore = "needs NVIDIA's NCCL wheels"]
fn the_bundle_runs_every_step_on_one_gpu_and_goes_on_past_a_failure() {
    let wrong = quirk("ReduceScatter", ALL_SIZES, json!({"wrongEvery": 1}));
    let gpu = GpuHome::with_nccl(NEWEST_NCCL, json!({"gpus": 1, "quirks": [wrong]}));
    let mut build = Command::new(format!("{ROOT}/scripts/build-gpu-check"));
    Process::start(build.arg("--from-tests").arg(gpu.path("bundle.tar.gz"))).wait().text();

    let script = "tar -xf bundle.tar.gz && ringtune-gpu-check/run --benchmark-bytes 64Ki";
    gpu.shell("A_TOKEN=not-for-the-report", script).assert_fails(1, &["ringtune-gpu-report.txt"]);
    let report = std::fs::read_to_string(gpu.path("ringtune-gpu-report.txt")).unwrap();
    let steps =
        report.lines().take_while(|line| !line.starts_with("==")).filter_map(|line| line.split_once(" s  "));
    let verdicts: Vec<_> = steps.map(|(verdict, step)| format!("{} {step}", &verdict[..4])).collect();
    let expected = [
        "PASS selftest of Cuda",
        "FAIL selftest of Nccl",
        "PASS sweep of Cuda",
        "PASS sweep of Nccl",
        "SKIP PyTorch job under the plugin",
        "SKIP PyTorch job on the ringtune backend",
        "PASS GPU benchmark",
    ];
    assert_eq!(verdicts, expected, "{report}");
    assert_says(
        &report,
        &[
            NEWEST_NCCL,
            "FAIL  Nccl: ReduceScatter is right",
            "no PyTorch with CUDA",
            "ringtune approve",
            "| Bf16 |",
        ],
    );
    assert!(!report.contains("not-for-the-report"));
}
