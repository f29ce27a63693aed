//! `ringtune bench --backend Nccl`.

use ringtune_core::NCCL_COLLECTIVES;
use ringtune_testkit::{NCCL_WITH_UNCONVERTED_EVENTS, Process, assert_says, free_port};
use serde_json::json;

use crate::common::{BINARY, column};
use crate::gpus::{ALL_SIZES, GpuHome, quirk};

#[test]
#[ignore = "needs NVIDIA's NCCL wheels"]
fn sizes_mean_what_they_do_in_nccl_tests_and_times_are_the_gpu_s() {
    let gpu = GpuHome::with_quirks(&[]);
    for collective in NCCL_COLLECTIVES {
        let line = format!(
            "bench {collective} --backend nccl --ranks 3 -b 1000 -e 10000000 -f 10000 -n 2 -r 1 --json"
        );
        let rows = gpu.run(&line).json()["rows"].take();
        let (bytes, count) =
            if collective.has_shares() { (9_999_984, 833_332) } else { (10_000_000, 2_500_000) };
        assert_eq!((&rows[1]["bytes"], &rows[1]["count"]), (&json!(bytes), &json!(count)));
        assert_eq!(
            [column(&rows, "wrong"), column(&column(&rows, "inPlace"), "wrong")],
            [json!([0, 0]), json!([0, 0])]
        );
        assert_eq!(rows[1]["timeUs"].as_f64().unwrap().round(), 18_000.0);
        // What the profiler plugin reported is what NCCL launched.
        let [algorithm, protocol] =
            ["algorithm", "protocol"].map(|key| rows[1][key].as_str().unwrap().to_uppercase());
        let kernel = format!(
            "{collective} ranks=3 {algorithm}/{protocol} channels={} bytes={bytes} F32",
            rows[1]["channels"]
        );
        assert_says(gpu.take_journal(), &[&kernel]);
    }
}

#[test]
#[ignore = "needs NVIDIA's NCCL wheels"]
fn each_row_names_the_setting_that_ran_and_wrong_output_fails() {
    let gpu = GpuHome::with_quirks(&[quirk("TREE/LL ", ALL_SIZES, json!({"wrongEvery": 1}))]);
    let bench =
        |flags: &str| gpu.run(&format!("bench all_reduce --backend nccl --ranks 2 -b 1M -e 1M -n 1 {flags}"));
    for (flags, ran) in [
        ("--channels 2", "Ring/LL, 2 channels"),
        ("--algorithm tree --protocol ll128 --channels 64", "Tree/LL128, 22 channels"),
        ("--algorithm nvls", "NVLS/Simple, 16 channels"),
        ("--algorithm coll_net_chain", "Ring/LL, 24 channels"),
    ] {
        assert_says(bench(flags).text(), &[ran]);
    }
    bench("--algorithm tree --protocol ll").assert_fails(1, &["2 elements were wrong"]);
    bench("--algorithm one_shot").assert_fails(2, &["--algorithm", "choose from Ring, Tree, CollNetDirect"]);
    bench("--algorithm nvls --protocol ll").assert_fails(2, &["--protocol", "choose from Simple"]);
    bench("--chunk-bytes 4K").assert_fails(2, &["--chunk-bytes", "NCCL_BUFFSIZE"]);
    gpu.run("bench alltoall --backend nccl --ranks 2").assert_fails(2, &["offers no choice for AllToAll"]);
}

#[test]
#[ignore = "needs NVIDIA's NCCL wheels"]
fn a_launcher_s_ranks_each_take_their_own_gpu() {
    let gpu = GpuHome::with_quirks(&[]);
    let job = format!("WORLD_SIZE=2 MASTER_ADDR=127.0.0.1 MASTER_PORT={}", free_port());
    let start = |rank| {
        let line = format!(
            "RANK={rank} LOCAL_RANK={} {job} bench all_gather --backend nccl -b 4K -e 4K --json",
            rank + 4
        );
        Process::start(&mut gpu.command(&[BINARY], &line))
    };
    let [first, second] = [0, 1].map(start).map(Process::wait);
    assert_eq!((&first.json()["backend"], second.text()), (&json!("Nccl"), String::new()));
    assert_says(gpu.take_journal(), &["device=4", "device=5"]);
}

#[test]
#[ignore = "needs NVIDIA's NCCL wheels"]
fn the_setting_is_read_from_nccl_2_26_too() {
    let gpu = GpuHome::with_nccl(NCCL_WITH_UNCONVERTED_EVENTS, json!({}));
    let line = "bench all_reduce --backend nccl --ranks 2 -b 1M -e 1M -n 1 --algorithm tree --protocol ll128 --channels 2";
    assert_says(gpu.run(line).text(), &["Tree/LL128, 2 channels"]);
    assert_says(gpu.take_journal(), &["TREE/LL128 channels=2"]);
}
