//! The search on a simulated network of several nodes.

use ringtune_api::{Link, LinkMatrix};
use ringtune_core::Profile;

use super::*;

/// Four nodes in the racks of `rack`, on which only Hierarchical in the node order beats the default.
fn sweep(rack: [u32; 4]) -> (Profile, Vec<Finished>) {
    let spec = SweepSpec { nodes: 4, ranks_per_node: 1, ..spec("") };
    let (conclusion, history) = run(&spec, 0.0, |trial| {
        if trial.purpose != Purpose::Probe {
            let Candidate { algorithm, settings, .. } = asked(trial);
            assert!(!settings.node_order || trial.profiles[0].node_order.is_some());
            return exact(trial, speedup_if(algorithm == Hierarchical && settings.node_order));
        }
        let link = |from: u32| {
            let to = LinkMatrix::partner(from, 4, trial.round).unwrap();
            let bytes_per_second = if rack[from as usize] == rack[to as usize] { 1e9 } else { 1e8 };
            Link { from, to, latency_us: 9.0, bytes_per_second }
        };
        let nodes = ["a", "b", "c", "d"].map(String::from).into();
        Outcome::Linked { matrix: LinkMatrix { nodes, links: (0..4).map(link).collect() } }
    });
    (conclusion.unwrap().findings.remove(0).profile, history)
}

#[test]
fn alternating_racks_get_a_hierarchical_rule_with_their_order() {
    let (profile, history) = sweep([0, 1, 0, 1]);
    let probes = history.iter().take_while(|one| one.trial.purpose == Purpose::Probe);
    assert_eq!(
        probes.map(|one| (one.trial.round, one.trial.launch)).collect::<Vec<_>>(),
        [(0, 0), (1, 0), (2, 0)]
    );
    profile.check().unwrap();
    assert_eq!(profile.node_order.unwrap(), [["a", "c"], ["b", "d"]]);
    assert_eq!(profile.rules.len(), 6);
    assert!(profile.rules.iter().all(|rule| rule.algorithm == Hierarchical && rule.settings.node_order));
}

#[test]
fn an_even_network_spends_no_trial_on_orders() {
    let (profile, history) = sweep([0; 4]);
    assert_eq!((profile.node_order, profile.rules), (None, vec![]));
    assert!(history.iter().filter_map(|one| one.trial.candidate).all(|one| !one.settings.node_order));
}
