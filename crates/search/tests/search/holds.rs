//! The signs of an unhealthy set-up.

use ringtune_api::SweepStatus;
use ringtune_search::{signs_of_trouble, worse_transport};

use crate::machine::*;

#[test]
fn a_transport_that_is_worse_than_the_published_profile_s_is_named() {
    let on = |fact, paths: &str| Profile {
        fingerprint: Some(Fingerprint::from_iter([(fact, paths.to_owned())])),
        ..Profile::new(spec("").shape(), Vec::new())
    };
    for (fact, better, worse) in [
        (Fingerprint::TRANSPORT, "NET/IB, P2P", "NET/Socket, P2P"),
        (Fingerprint::TRANSPORT, "NET/IB/GDRDMA, P2P", "NET/IB, NET/IB/GDRDMA, P2P"),
        (Fingerprint::TRANSPORT, "P2P", "P2P, SHM"),
        (Fingerprint::TRANSPORT, "P2P", "NET/IB/GDRDMA, P2P"),
        (Fingerprint::PATHS, "Peer x24, Tcp x64", "Peer x8, Shm x16, Tcp x64"),
    ] {
        let said = worse_transport(&on(fact, worse), &[on(fact, better)]).unwrap();
        assert!(said.starts_with(&format!("it ran on {worse}, ")) && said.ends_with(better), "{said}");
        assert_eq!(worse_transport(&on(fact, better), &[on(fact, worse)]), None);
        assert_eq!(worse_transport(&on(fact, worse), &[on(fact, worse), on(fact, better)]), None);
        assert_eq!(worse_transport(&on(fact, worse), &[Profile { ranks: 8, ..on(fact, better) }]), None);
    }
}

#[test]
fn a_default_that_has_lost_much_of_its_speed_and_a_shared_gpu_are_named() {
    let results =
        |micros: f64| run(&spec(""), 0.0, |trial| measured(trial, 0.9, &mut || micros)).0.unwrap().results;
    let status = b"{id: a, spec: {}, phase: Running, attempt: 1, trials: 9, spentSeconds: 1, results: [], rejected: []}";
    let status: SweepStatus = ringtune_core::read_document(status).unwrap();
    let signs =
        |micros| signs_of_trouble(&SweepStatus { results: results(micros), ..status.clone() }, &results(1.0));
    assert_eq!([signs(1.2).len(), signs(0.5).len()], [0, 0]);
    assert!(signs(1.0 / 0.55)[0].contains("the default is 1.82 times slower"));
    let fingerprint = Some(Fingerprint::from_iter([(Fingerprint::GPU, "H100 (shared)".to_owned())]));
    assert_eq!(
        signs_of_trouble(&SweepStatus { fingerprint, ..status }, &[]),
        ["all of its ranks shared one GPU"]
    );
}
