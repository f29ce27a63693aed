//! Bad input gets one clear message, and changes nothing.

use crate::common::Home;

#[track_caller]
fn assert_refused(home: &Home, line: &str, phrases: &[&str]) {
    let ended = home.run(line);
    ended.assert_fails(2, phrases);
    assert_eq!((ended.stdout.as_str(), ended.stderr.matches("error:").count()), ("", 1), "{line}");
    assert!(!home.0.path().join(".local").exists(), "{line} stored something");
}

#[test]
fn wrong_flags_are_named_with_the_valid_choices() {
    let home = Home::new();
    home.write("file", "");
    for (line, phrases) in [
        ("tune --ranks 1", &["--ranks", "from 2 to 256"][..]),
        ("tune --ranks -3", &["--ranks"]),
        ("tune --budget 0", &["--budget", "from 1 to 86400"]),
        ("tune --max-noise 0", &["--max-noise", "from 1 to"]),
        ("tune --cluster a/b", &["--cluster", "letters, digits"]),
        ("tune --transport udp", &["--transport", "Auto, Shm, Tcp, Rdma"]),
        ("tune --data-dir file", &["--data-dir", "not a directory"]),
        ("tune --database-url mysql://localhost", &["--database-url", "postgres://"]),
        ("tune --resume", &["--resume", "no unfinished sweep"]),
        ("tune absent.yaml", &["absent.yaml", "No such file"]),
        ("RINGTUNE_TIMEOUT_SECONDS=soon tune", &["RINGTUNE_TIMEOUT_SECONDS", "seconds"]),
        ("bench gather --ranks 2", &["gather", "AllReduce, ReduceScatter"]),
        ("bench all_gather --ranks 2 --algorithm tree", &["--algorithm", "Ring"]),
        ("bench all_reduce --ranks 2 --channels 17", &["--channels", "1 to 16"]),
        ("bench all_reduce --ranks 2 -b 2M -e 1M", &["--minbytes", "above"]),
        ("bench all_reduce --ranks 2 -b 1X", &["--minbytes", "64Ki"]),
        ("bench all_reduce --ranks 2 -e 64T", &["--maxbytes", "memory"]),
        ("bench all_reduce --ranks 2 -f 1", &["--stepfactor"]),
        ("bench all_reduce --ranks 2 --profile file", &["file", "is empty"]),
        ("bench broadcast --ranks 2 -r 2", &["--root", "0 to 1"]),
        ("bench all_reduce", &["--ranks", "RANK: is not set"]),
        ("import file", &["file: looks like an empty file", "expected the output of nccl-tests"]),
        ("import file --algorithm one_shot", &["--algorithm", "Tree, Ring"]),
        ("import file --ranks 0", &["--ranks"]),
        ("import file --name a/b", &["--name", "letters, digits"]),
        ("import .", &["is a directory"]),
        ("topo absent.xml", &["absent.xml", "No such file"]),
        ("doctor file", &["file: looks like an empty file", "NCCL_DEBUG=INFO"]),
        ("doctor file --fail-on any", &["--fail-on", "Warning, Error"]),
        ("serve --listen 8080", &["--listen", "HOST:PORT"]),
        ("agent --url http://127.0.0.1:1 --sweep a", &["RINGTUNE_TOKEN"]),
    ] {
        assert_refused(&home, line, phrases);
    }
}

#[test]
fn wrong_sweep_files_are_named_by_field() {
    let home = Home::new();
    for (spec, phrases) in [
        ("ranks: 4", &["sweep.yaml", "spec", "ranks", "ranksPerNode"][..]),
        ("collectives: [AllReduce, Gather]", &["spec.collectives[1]", "choose from AllReduce"]),
        ("sizes: {min: 2Mi, max: 1Mi}", &["spec.sizes.min", "above"]),
        ("sizes: {max: 1Ti}", &["spec.sizes.max", "memory"]),
        ("search: {channels: [0]}", &["spec.search.channels[0]", "1 to 16"]),
        ("budgetSeconds: 1m", &["spec.budgetSeconds", "whole number"]),
        ("backend: Mpi", &["spec.backend", "Cpu, Cuda, Nccl"]),
    ] {
        home.write_sweep(spec);
        assert_refused(&home, "tune sweep.yaml", phrases);
    }
}

#[test]
fn the_example_sweep_runs_as_saved_on_windows() {
    let (home, example) = (Home::new(), include_str!("../../../examples/sweep.yaml"));
    home.write("sweep.yaml", format!("\u{feff}{}", example.replace('\n', "\r\n")));
    let profile = home.run("tune sweep.yaml --budget 1 --max-noise 1000000 --json").json();
    assert_eq!((profile["cluster"].as_str(), profile["ranks"].as_u64()), (Some("workstation"), Some(4)));
}
