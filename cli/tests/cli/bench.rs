//! `ringtune bench`.

use ringtune_core::Collective;
use ringtune_testkit::assert_says;
use serde_json::json;

use crate::common::{Home, column, items};

#[test]
fn every_collective_is_right_and_has_nccl_tests_bandwidths() {
    for flags in ["--transport shm", "--transport tcp --fresh", "--shared-buffers --fresh"] {
        for &collective in Collective::ALL {
            let line = format!("bench {collective} --ranks 3 -b 96 -e 768K -f 8192 -n 2 {flags} --json");
            let report = Home::new().run(&line).json();
            assert_eq!(report["fresh"], flags.contains("fresh"), "{line}");
            assert_eq!(report["sharedBuffers"], flags.contains("shared"), "{line}");
            let sizes = if collective == Collective::Barrier { json!([0]) } else { json!([96, 786_432]) };
            assert_eq!(column(&report["rows"], "bytes"), sizes, "{line}");
            let factor = match collective {
                Collective::AllReduce => 4.0 / 3.0,
                Collective::AllGather | Collective::ReduceScatter | Collective::AllToAll => 2.0 / 3.0,
                _ => 1.0,
            };
            for row in items(&report["rows"]) {
                let number = |key: &str| row[key].as_f64().unwrap();
                assert_eq!(row["wrong"], 0, "{line}");
                assert!((number("algbw") - number("bytes") / number("timeUs") / 1e3).abs() < 1e-9, "{line}");
                assert!((number("busbw") - number("algbw") * factor).abs() < 1e-9, "{line}");
            }
        }
    }
}

#[test]
fn the_table_has_nccl_tests_columns() {
    let line =
        "bench reduce-scatter --ranks 4 -b 1K -e 1KiB -n 1 -d half -o max --algorithm direct --channels 2";
    let ended = Home::new().run(line);
    assert_says(&ended.stderr, &["shared memory"]);
    let table = ended.text();
    let row: Vec<_> = table.lines().find(|line| !line.starts_with('#')).unwrap().split_whitespace().collect();
    assert_eq!(row[..5], ["1024", "128", "half", "max", "-1"]);
    assert_eq!([row[8], row[12]], ["0", "0"]);
    assert!(row[13].starts_with("Direct"), "{table}");
    assert_says(table, &["# Out of bounds values : 0 OK", "# Avg bus bandwidth"]);
}

#[test]
fn a_profile_written_by_hand_applies_within_its_bounds() {
    let home = Home::new();
    let profile = "backend: cpu\nnodes: 1\nranks: 2\nrules:\n- {collective: all_reduce, minBytes: 1Ki, maxBytes: 2Ki, algorithm: tree}\n";
    home.write("clean.yaml", profile);
    home.write("windows.yaml", format!("\u{feff}{}", profile.replace('\n', "\r\n")));
    let bench = "bench AllReduce --ranks 2 -b 512 -e 4K -n 1 --json";
    let default = column(&home.run(bench).json()["rows"], "algorithm");
    for line in [format!("{bench} --profile clean.yaml"), format!("RINGTUNE_PROFILE=windows.yaml {bench}")] {
        let ran = column(&home.run(&line).json()["rows"], "algorithm");
        assert_eq!(ran, json!([default[0], "Tree", "Tree", default[3]]));
    }
    home.run("bench AllReduce --ranks 3 --profile clean.yaml").assert_fails(2, &["ranks=2", "ranks=3"]);
}

#[test]
fn ranks_started_apart_form_one_job_and_rank_0_prints() {
    let home = Home::new();
    let mut ranks = home.start_job(&["bench all_gather -b 3K -e 3K -n 2 --json"; 3]).into_iter();
    let report = ranks.next().unwrap().wait().json();
    assert_eq!((&report["ranks"], column(&report["rows"], "wrong")), (&json!(3), json!([0])));
    ranks.for_each(|rank| assert_eq!(rank.wait().text(), ""));
}

#[test]
fn shared_buffers_are_refused_for_gpus() {
    let ended = Home::new().run("bench all_reduce --ranks 2 --backend Cuda --shared-buffers");
    ended.assert_fails(2, &["--shared-buffers", "host memory"]);
}
