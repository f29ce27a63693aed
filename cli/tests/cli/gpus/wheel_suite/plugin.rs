//! The plugin inside NCCL, with profiles written by hand. What ran is read from the kernels that NCCL launched.

use ringtune_testkit::{NEWEST_NCCL, assert_says, build_vendor_tuner, compile_c, plugin_file};
use serde_json::{Value, json};

use crate::gpus::GpuHome;

const INTERFACES: [u32; 6] = [2, 3, 4, 5, 6, 7];

fn profile(nodes: u32, ranks: u32, collective: &str, algorithm: &str) -> Value {
    let rule = json!({
        "collective": collective, "minBytes": 65_536, "maxBytes": 131_072, "algorithm": algorithm, "protocol": "Simple", "channels": 2,
    });
    json!({"backend": "Nccl", "nodes": nodes, "ranks": ranks, "revision": 3, "rules": [rule]})
}

/// Returns the variables that load the plugin with `profile`.
fn with_plugin(profile: &Value) -> (GpuHome, String) {
    let gpu = GpuHome::with_nccl(NEWEST_NCCL, json!({}));
    gpu.build_job();
    gpu.home.write("profile.json", profile.to_string());
    (gpu, format!("NCCL_TUNER_PLUGIN={} RINGTUNE_PROFILE=profile.json", plugin_file().display()))
}

#[test]
#[ignore = "needs NVIDIA's NCCL wheels"]
fn nccl_applies_a_rule_through_every_version_of_the_interface_and_changes_no_other_call() {
    let (gpu, _) = with_plugin(&profile(1, 2, "AllReduce", "Tree"));
    let job = "./job 65536 131072 65535 131073 8 1024 16777216 gather=65536";
    gpu.shell("", job).text();
    let mut expected = gpu.kernels();
    expected[..2].fill("TREE/SIMPLE channels=2".into());
    for version in INTERFACES {
        let flags = ["-shared", "-fPIC", &format!("-DVERSION={version}"), "-ldl"];
        compile_c("cli/tests/cli/gpus/one_version.c", &gpu.path("lib/libnccl-tuner.so"), &flags);
        let variables = format!(
            "PLUGIN_FILE={} RINGTUNE_PROFILE=profile.json RINGTUNE_NEXT_TUNER=none NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,TUNING",
            plugin_file().display()
        );
        let log = gpu.shell(&variables, job).text();
        assert_says(
            log,
            &[&format!("ringtune (v{version})"), "applying 1 rule(s) for backend=Nccl nodes=1 ranks=2"],
        );
        assert_eq!(gpu.kernels(), expected, "version {version}");
    }
}

#[test]
#[ignore = "needs NVIDIA's NCCL wheels"]
fn a_vendor_s_tuner_of_every_version_is_told_the_same_through_the_plugin_as_by_nccl() {
    let (gpu, plugin) = with_plugin(&json!([]));
    for version in INTERFACES {
        build_vendor_tuner(&gpu.path("lib/libnccl-tuner-cloud.so"), version);
        let [direct, chained] =
            ["NCCL_TUNER_PLUGIN=cloud".into(), format!("{plugin} RINGTUNE_NEXT_TUNER=cloud")].map(|tuner| {
                let ended = gpu.shell(&format!("{tuner} VENDOR_ECHO=1"), "./job 1048576 gather=4096");
                let mut told: Vec<_> = ended.stderr.lines().map(String::from).collect();
                told.sort();
                ended.text();
                (told, gpu.kernels())
            });
        assert_eq!(direct.1[0], "TREE/LL channels=3", "version {version}");
        assert_says(direct.0.concat(), &["vendor is told call 4 1048576"]);
        assert_eq!(chained, direct, "version {version}");
    }
}

#[test]
#[ignore = "needs NVIDIA's NCCL wheels"]
fn ranks_with_different_rules_all_fail_and_name_both_sides() {
    let (gpu, plugin) = with_plugin(&profile(1, 2, "AllReduce", "Tree"));
    let mut ring = profile(1, 2, "AllReduce", "Ring");
    ring["revision"] = json!(4);
    gpu.home.write("ring.json", ring.to_string());
    for (other, phrase) in [("ring.json", "of revision 4"), ("", "(rank 1) has no rule")] {
        let script = format!(
            "RANK=0 ./job 65536 2>0.txt & first=$!; RANK=1 JOB_FIRST=1 RINGTUNE_PROFILE={other} ./job 65536 2>1.txt; echo $?; wait $first; echo $?"
        );
        assert_eq!(gpu.shell(&format!("{plugin} JOB_HERE=1"), &script).text(), "3\n3\n");
        for said in ["0.txt", "1.txt"].map(|name| std::fs::read_to_string(gpu.path(name)).unwrap()) {
            assert_says(
                said,
                &["have different profiles", "(rank 0) has the profile sha256:", "of revision 3", phrase],
            );
        }
        assert_eq!(gpu.kernels(), [""; 0]);
    }
}

#[test]
#[ignore = "needs NVIDIA's NCCL wheels"]
fn a_rank_that_gets_only_nccl_s_variables_finds_the_profile_beside_the_plugin() {
    let (gpu, _) = with_plugin(&profile(1, 2, "AllReduce", "Tree"));
    std::fs::copy(plugin_file(), gpu.path("plugin.so")).unwrap();
    gpu.shell(&format!("NCCL_TUNER_PLUGIN={}", gpu.path("plugin.so").display()), "./job 65536").text();
    assert_eq!(gpu.kernels(), ["TREE/SIMPLE channels=2"]);
}

mod root_suite {
    use super::*;

    /// With an adapter for each GPU, NCCL has PAT for several ranks on a node, at a cost that never wins.
    #[test]
    #[ignore = "needs NVIDIA's NCCL wheels, and root for a network namespace"]
    fn an_algorithm_that_nccl_marks_as_opt_in_is_not_forced() {
        let (gpu, plugin) =
            with_plugin(&json!([profile(2, 6, "AllGather", "PAT"), profile(2, 2, "AllGather", "PAT")]));
        build_vendor_tuner(&gpu.path("lib/libnccl-tuner-cloud.so"), 7);
        gpu.home.write(
            "two-nodes",
            "ip link set lo up
             for rail in 1 2 3; do
               ip link add rail$rail up type veth peer name end$rail && ip link set end$rail up
               ip address add 10.0.$rail.1/24 dev rail$rail
             done
             NCCL_HOSTID=a ./job gather=66000 &
             NCCL_HOSTID=b JOB_FIRST=$JOB_HERE ./job gather=66000 && wait $!",
        );
        let run = |each: u32| {
            let variables = format!(
                "{plugin} RINGTUNE_NEXT_TUNER=cloud VENDOR_ECHO=1 NCCL_SOCKET_IFNAME=rail JOB_HERE={each} JOB_RANKS={}",
                2 * each
            );
            (gpu.shell(&variables, "unshare --net sh two-nodes").stderr, gpu.kernels().concat())
        };
        assert_says(run(1).1, &["PAT/SIMPLE"]);
        let (told, kernel) = run(3);
        assert_says(told, &["PAT=1.70141e+38"]);
        assert_says(kernel, &["RING/"]);
    }
}
