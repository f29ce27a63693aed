//! Faults while ranks start, which is too brief for a seeded run to be sure of hitting.

use std::io::Write;

use ringtune_testkit::{assert_says, eventually, free_port};

use crate::common::{BINARY, Home, TOKEN};

#[test]
fn a_rank_whose_agent_died_before_it_started_obeys_no_order() {
    let answer = |agent_lives: bool| {
        let (input, mut agent) = std::io::pipe().unwrap();
        agent.write_all(b"\"Probe\"\n").unwrap();
        let _agent = agent_lives.then_some(agent);
        String::from_utf8(Home::new().program(&[BINARY], "rank").stdin(input).output().unwrap().stdout)
            .unwrap()
    };
    assert_says(answer(true), &["Probed"]);
    // A process that another test is starting can hold the pipe open for a moment.
    eventually("a rank finds its agent gone", || answer(false).is_empty().then_some(()));
}

#[test]
fn ranks_stop_waiting_for_a_node_that_has_given_up() {
    for broken in [0, 1] {
        let home = Home::new();
        let (_tuner, api) = home.serve("");
        let sweep = "{apiVersion: ringtune.dev/v1alpha1, kind: Sweep, spec: {nodes: 2, budgetSeconds: 600}}";
        api.send("PUT", "/v1/sweeps/lopsided", sweep).json();
        let variables = format!("RINGTUNE_TOKEN={TOKEN} MASTER_ADDR=127.0.0.1 MASTER_PORT={}", free_port());
        let start = |node, more: &str| {
            home.start(&format!("{variables} {more} agent --url {} --sweep lopsided --node {node}", api.url))
        };
        // No machine has this address to listen on, so these ranks fail before they join.
        let _broken = start(broken, "RINGTUNE_ADDRESS=192.0.2.1");
        let ended = start(1 - broken, "").wait();
        ended
            .assert_fails(1, &[&format!("node {broken} has given up"), "did not start 3 times", "192.0.2.1"]);
    }
}
