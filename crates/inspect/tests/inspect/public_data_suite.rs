//! Other people's real files, which are not part of the repository. `scripts/test-public-data` names their folder, whose
//! `files.tsv` lists each file, the command that reads it and the expected result.

use std::fs::File;
use std::path::PathBuf;

use ringtune_inspect::{Doctor, ImportFlags, RunStatus, TopologyOverview, read_runs, read_topology};

fn check_results(file: File, name: &str, expected: &str) {
    let runs = read_runs(file, &ImportFlags::default()).unwrap();
    let first = runs.iter().filter(|run| run.collective == runs[0].collective);
    let largest = first.flat_map(|run| &run.rows).rev().max_by_key(|row| row.bytes);
    for (key, value) in expected.split_whitespace().filter_map(|word| word.split_once('=')) {
        let found = match key {
            "rows" => runs.iter().map(|run| run.rows.len()).sum::<usize>() as f64,
            "bytes" => largest.unwrap().bytes as f64,
            "busbw" => largest.unwrap().measure.busbw,
            "ranks" => runs[0].ranks.unwrap().into(),
            _ => panic!("{key} is unknown"),
        };
        assert_eq!(Ok(found), value.parse(), "{key}");
    }
    for (word, status) in [("failed", RunStatus::Failed), ("truncated", RunStatus::Truncated)] {
        assert_eq!(runs.iter().any(|run| run.status == status), name.to_lowercase().contains(word), "{word}");
    }
}

fn check_topology(file: File, name: &str, expected: &str) {
    let topology = read_topology(file);
    assert_eq!(topology.is_err(), expected == "refuse", "{topology:?}");
    let Ok(topology) = topology else { return };
    let overview = TopologyOverview::new(&topology);
    if let Some(count) = expected.strip_prefix("gpus=") {
        assert_eq!(Ok(overview.ring.len()), count.parse());
    }
    if name.contains("cube-mesh") {
        assert_eq!(overview.bottleneck.unwrap().path.name(), "NVLink x2");
    }
}

fn check_log(file: File, name: &str, expected: &str) {
    let mut doctor = Doctor::default();
    doctor.read(name, file).unwrap();
    let findings = doctor.finish().findings;
    for (sign, code) in expected.split_whitespace().map(|word| word.split_at(1)) {
        assert_eq!(findings.iter().any(|finding| finding.code.name() == code), sign == "+", "{code}");
    }
    assert!(findings.is_empty() || !name.contains("healthy"), "{findings:?}");
}

#[test]
#[ignore = "needs public data: run scripts/test-public-data"]
fn every_listed_file_gives_its_expected_result() {
    let folder =
        PathBuf::from(std::env::var_os("RINGTUNE_PUBLIC_DATA").expect("RINGTUNE_PUBLIC_DATA names the data"));
    let list = std::fs::read_to_string(folder.join("files.tsv")).expect("the folder has a files.tsv");
    assert!(list.lines().count() > 1, "files.tsv lists no file");
    for line in list.lines().skip(1) {
        let [name, command, expected, ..] = Vec::from_iter(line.split('\t'))[..] else { panic!("{line}") };
        println!("{name}");
        let check = match command {
            "import" => check_results,
            "topo" => check_topology,
            "doctor" => check_log,
            _ => panic!("{command} is unknown"),
        };
        check(File::open(folder.join(name)).unwrap(), name, expected);
    }
}
