//! Jobs and sweeps that span hosts, which are network namespaces here.

use std::process::Command;

use ringtune_testkit::{Process, assert_says, eventually};
use serde_json::json;

use crate::common::{BINARY, Home, TOKEN, column};
use crate::gpus::GpuHome;

/// Two hosts joined by a cable: 10.0.0.1 and fd00::1, and 10.0.0.2 and fd00::2.
struct Hosts {
    /// Each keeps one namespace alive, so nothing is left when the test ends.
    holders: [Process; 2],
    home: Home,
}

impl Hosts {
    fn new() -> Self {
        let hold =
            || Process::start(Command::new("unshare").args(["--net", "sh", "-c", "echo up; exec sleep 900"]));
        let hosts = Self { holders: [hold(), hold()], home: Home::new() };
        for holder in &hosts.holders {
            eventually("a namespace exists", || holder.stdout().contains("up").then_some(()));
        }
        let ip = |host, line: &str| hosts.start_program(host, "ip", line).wait().text();
        ip(0, &format!("link add eth0 type veth peer name eth0 netns {}", hosts.holders[1].id()));
        for host in [0, 1] {
            ip(host, &format!("address add 10.0.0.{}/24 dev eth0", host + 1));
            ip(host, &format!("address add fd00::{}/64 dev eth0 nodad", host + 1));
            ip(host, "link set lo up");
            ip(host, "link set eth0 up");
        }
        hosts
    }

    fn start_program(&self, host: usize, program: &str, line: &str) -> Process {
        let target = self.holders[host].id().to_string();
        Process::start(&mut self.home.program(&["nsenter", "--net", "--target", &target, program], line))
    }

    fn start(&self, host: usize, line: &str) -> Process {
        self.start_program(host, BINARY, line)
    }
}

mod root_suite {
    use super::*;

    #[test]
    #[ignore = "needs root, for network namespaces"]
    fn pairs_use_shared_memory_within_a_host_and_tcp_between_hosts() {
        let hosts = Hosts::new();
        for master in ["10.0.0.1", "fd00::1"] {
            let job = format!("RINGTUNE_SECRET=hush WORLD_SIZE=4 MASTER_ADDR={master} MASTER_PORT=29500");
            let bench = "bench all_reduce -b 8 -e 2M -f 512 -n 2 --algorithm two_shot --channels 3 --json";
            let ranks = [0, 1, 2, 3].map(|rank| hosts.start(rank % 2, &format!("RANK={rank} {job} {bench}")));
            let [first, ..] = ranks.map(Process::wait);
            assert_says(&first.stderr, &["shared memory", "TCP"]);
            let report = first.json();
            assert_eq!((&report["nodes"], column(&report["rows"], "wrong")), (&json!(2), json!([0, 0, 0])));
        }
    }

    #[test]
    #[ignore = "needs root, for network namespaces"]
    fn gpus_use_peer_access_within_a_host_and_tcp_between_hosts() {
        let (hosts, gpu) = (Hosts::new(), GpuHome::new(json!({})));
        for algorithm in ["ring", "two_shot", "double_binary_tree"] {
            let start = |rank: usize| {
                let job = format!(
                    "RANK={rank} LOCAL_RANK={} RINGTUNE_SECRET=hush WORLD_SIZE=4 MASTER_ADDR=10.0.0.1 MASTER_PORT=29500",
                    rank / 2
                );
                let bench = format!(
                    "bench all_reduce --backend cuda -b 8 -e 8M -f 1024 -n 2 --algorithm {algorithm} --json"
                );
                let target = hosts.holders[rank % 2].id().to_string();
                Process::start(
                    &mut gpu.command(
                        &["nsenter", "--net", "--target", &target, BINARY],
                        &format!("{job} {bench}"),
                    ),
                )
            };
            let [first, ..] = [0, 1, 2, 3].map(start).map(Process::wait);
            assert_says(
                &first.stderr,
                &["rank 0 reaches rank 2's GPU by peer access", "rank 0 reaches 2 GPU(s) by the path Tcp"],
            );
            let report = first.json();
            assert_eq!((&report["nodes"], column(&report["rows"], "wrong")), (&json!(2), json!([0, 0, 0])));
        }
    }

    #[test]
    #[ignore = "needs root, for network namespaces"]
    fn two_agents_tune_two_hosts() {
        let (hosts, url) = (Hosts::new(), "http://10.0.0.1:8080");
        let tuner = hosts.start(0, &format!("RINGTUNE_TOKEN={TOKEN} serve --listen 10.0.0.1:8080"));
        eventually("the tuner listens", || tuner.stderr().contains(url).then_some(()));
        let curl = |line: &str| hosts.start_program(1, "curl", &format!("-sSf {line}")).wait().json();
        hosts.home.write_sweep(
            "nodes: 2, ranksPerNode: 2, collectives: [AllGather], sizes: {max: 4Ki}, budgetSeconds: 10",
        );
        let sweep = curl(&format!("--oauth2-bearer {TOKEN} --data-binary @sweep.yaml {url}/v1/sweeps"));
        let id = sweep["id"].as_str().unwrap();

        let agent = format!("RINGTUNE_TOKEN={TOKEN} MASTER_ADDR=10.0.0.1 agent --url {url} --sweep {id}");
        for agent in [0, 1].map(|node| hosts.start(node, &format!("NODE_RANK={node} {agent}"))) {
            agent.wait().text();
        }
        let outcomes = column(&column(&curl(&format!("{url}/v1/sweeps/{id}/trials")), "outcome"), "result");
        let mut kinds = outcomes.as_array().unwrap().clone();
        kinds.dedup();
        assert_eq!(kinds, ["Linked", "Measured"]);
        let profile = curl(&format!("{url}/v1/clusters/local/config?backend=Cpu&nodes=2&ranks=4&revision=1"));
        assert_eq!(profile["fingerprint"]["transport"], "Auto");
    }
}
