//! The machine's own driver and GPUs, or the lack of them.

use ringtune_testkit::{Process, assert_says, plugin_file};
use serde_json::Value;

use crate::common::{BINARY, Home, items};

pub const CHECKS: usize = 21 + 14;

pub fn failed_checks(output: &str) -> Vec<String> {
    let report: Value = serde_json::from_str(output).unwrap();
    let failed = items(&report["checks"]).iter().filter(|check| check["passed"] == false);
    failed.map(|check| format!("{}: {}", check["name"], check["detail"]).replace('"', "")).collect()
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
        // A machine with an RDMA adapter has one more.
        assert!((CHECKS..=CHECKS + 1).contains(&items(&ended.json()["checks"]).len()));
    }
}
