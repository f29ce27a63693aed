//! Rank processes that die, freeze or disagree.

use std::fs::read_to_string;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use ringtune_agent::{BackendSetup, PoolSetup, RankCommand, RankPool, Rendezvous};
use ringtune_engine::{Transport, UniqueId};
use ringtune_testkit::{Process, Signal, eventually, is_alive, send};
use serde_json::json;

use crate::common::{BINARY, Home};

/// One quick row, then sizes that would take hours.
const ENDLESS: &str = "bench all_reduce -b 8 -e 64M -f 1024 -n 1 -w 4000000000";

/// Its ranks spend nearly all their time in each other's buffers.
const ENDLESS_SHARED: &str = "bench all_reduce -b 4M -e 4M -n 1 -w 4000000000 --shared-buffers";

/// Four ranks in the middle of their calls.
fn busy_job(home: &Home, flags: &str) -> Vec<Process> {
    let ranks = home.start_job(&[format!("{ENDLESS} {flags}").as_str(); 4]);
    eventually("the ranks connect", || ranks[0].stdout().contains("busbw").then_some(()));
    ranks
}

fn assert_all_blame(ranks: Vec<Process>, victim: usize) {
    for rank in ranks {
        let ended = rank.wait();
        ended.assert_fails(1, &[]);
        let error = ended.stderr.lines().last().unwrap();
        assert!(error.contains(&format!("rank {victim} ")), "{error}");
    }
}

#[test]
fn a_killed_rank_is_named_by_all_others_without_waiting_for_the_timeout() {
    for (transport, victim) in [("shm", 2), ("tcp", 2), ("shm", 0), ("tcp", 0)] {
        let home = Home::new();
        let mut ranks = busy_job(&home, &format!("--transport {transport} -T 86400"));
        drop(ranks.remove(victim));
        assert_all_blame(ranks, victim);
    }
}

#[test]
fn a_frozen_rank_is_named_by_all_others_at_the_timeout() {
    for (transport, victim) in [("shm", 3), ("tcp", 0)] {
        let home = Home::new();
        let mut ranks = busy_job(&home, &format!("--transport {transport} -T 4"));
        let frozen = ranks.remove(victim);
        assert!(send(frozen.id(), Signal::STOP));
        assert_all_blame(ranks, victim);
    }
}

#[test]
fn a_rank_that_is_killed_or_frozen_in_its_peers_shared_buffers_is_named() {
    for (signal, timeout) in [(Signal::KILL, 86_400), (Signal::STOP, 4)] {
        let home = Home::new();
        let mut ranks = home.start_job(&[format!("{ENDLESS_SHARED} -T {timeout}").as_str(); 2]);
        let victim = ranks.remove(1);
        // The segment, its own arena, and its peer's.
        let files = || {
            read_to_string(format!("/proc/{}/maps", victim.id())).unwrap().matches("memfd:ringtune").count()
        };
        eventually("the ranks share their buffers", || (files() >= 3).then_some(()));
        assert!(send(victim.id(), signal));
        assert_all_blame(ranks, 1);
    }
}

#[test]
fn ranks_that_disagree_all_fail_and_print_no_row() {
    let home = Home::new();
    let rule = "{collective: AllReduce, minBytes: 0, maxBytes: 1Gi, algorithm: Tree}";
    home.write("tree.yaml", format!("{{backend: Cpu, nodes: 1, ranks: 2, rules: [{rule}]}}"));
    for (other, phrase) in [
        ("all_reduce -b 2K -e 2K", "disagree"),
        ("all_reduce -b 1K -e 1K -d i32", "disagree"),
        ("all_gather -b 1K -e 1K", "disagree"),
        ("all_reduce -b 1K -e 1K --profile tree.yaml", "profile"),
    ] {
        for rank in home.start_job(&["bench all_reduce -b 1K -e 1K -T 30", &format!("bench {other} -T 30")]) {
            let ended = rank.wait();
            ended.assert_fails(1, &[phrase]);
            assert!(ended.stdout.lines().all(|line| line.starts_with('#')), "{}", ended.stdout);
        }
    }
}

#[test]
fn sigkill_leaves_no_rank_and_no_named_memory() {
    let home = Home::new();
    let bench = home.start(&format!("{ENDLESS} --ranks 3"));
    eventually("the ranks connect", || bench.stdout().contains("busbw").then_some(()));
    let ranks = bench.children();
    assert_eq!(ranks.len(), 3);
    for rank in &ranks {
        let maps = || read_to_string(format!("/proc/{rank}/maps")).unwrap();
        eventually("a rank shares memory", || maps().contains("memfd:ringtune").then_some(()));
        assert!(!maps().contains("/dev/shm"));
    }
    assert!(send(ranks[1], Signal::STOP));
    drop(bench);
    eventually("the ranks are gone", || (!ranks.iter().any(|rank| is_alive(*rank))).then_some(()));
}

#[test]
fn a_rank_that_never_starts_is_named() {
    let line =
        format!("RANK=0 WORLD_SIZE=2 MASTER_ADDR=127.0.0.1 MASTER_PORT={}", ringtune_testkit::free_port());
    Home::new().run(&format!("{line} bench barrier -T 1")).assert_fails(1, &["rank 1"]);
}

#[test]
fn a_rank_that_freezes_between_trials_is_named_at_the_hang_limit() {
    static STOP: AtomicBool = AtomicBool::new(false);
    let command =
        RankCommand { program: BINARY.into(), arguments: vec!["rank".into()], environment: Vec::new() };
    let setup = PoolSetup {
        rendezvous: Rendezvous::Local(UniqueId::local().unwrap()),
        local_ranks: 0..2,
        ranks: 2,
        transport: Transport::Auto,
        profiles: Vec::new(),
        subject: BackendSetup::Cpu,
        // As in a sweep of several nodes.
        peer_timeout: Duration::from_secs(150),
        stall: Duration::from_secs(2),
        trains: false,
    };
    let (mut pool, _) = RankPool::start(&command, setup, &STOP).unwrap();
    let children = read_to_string("/proc/thread-self/children").unwrap();
    assert!(send(children.split(' ').nth(1).unwrap().parse().unwrap(), Signal::STOP));
    let row = json!({"collective": "Barrier", "datatype": "U8", "op": "Sum", "root": 0, "bytes": 0, "warmup_calls": 0});
    let error = pool.run_row(&serde_json::from_value(row).unwrap()).unwrap_err();
    assert_eq!(error.to_string(), "rank 1 is frozen: it gave no sign of life for 2s");
}

#[test]
fn a_job_that_its_launcher_keeps_on_one_host_needs_no_secret() {
    let (home, port) = (Home::new(), ringtune_testkit::free_port());
    let line = format!("WORLD_SIZE=2 MASTER_ADDR=0.0.0.0 MASTER_PORT={port} bench barrier -n 1");
    home.run(&format!("RANK=0 LOCAL_WORLD_SIZE=1 {line}")).assert_fails(2, &["RINGTUNE_SECRET"]);
    for rank in [0, 1].map(|rank| home.start(&format!("RANK={rank} LOCAL_WORLD_SIZE=2 {line}"))) {
        rank.wait().text();
    }
}
