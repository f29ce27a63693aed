//! Trials as release 0.1.0 stored them. Its databases under `cli/tests/releases` hold only collective ones.

use ringtune_api::{Task, Trial};
use ringtune_core::Collective;
use serde_json::json;

fn stored(purpose: &str) -> Trial {
    let document = json!({
        "number": 4, "launch": 1, "purpose": purpose, "round": 2, "group": {"nodes": 2, "ranks": 4, "stride": 1},
        "collective": "AllGather", "bytes": 1024, "candidate": null, "repeats": 1, "alone": false, "sampleMicros": 2000,
    });
    let trial: Trial = serde_json::from_value(document).unwrap();
    assert_eq!(serde_json::from_value::<Trial>(json!(trial)).unwrap(), trial);
    trial
}

#[test]
fn a_probe_keeps_its_round_and_a_survey_its_call() {
    let probe = stored("Probe");
    assert_eq!((probe.number, probe.launch, probe.task), (4, 1, Task::LinkProbe { round: 2 }));
    let Task::Survey(call) = stored("Survey").task else { panic!("it is no survey") };
    assert_eq!(
        (call.collective, call.bytes, call.group.nodes, call.group.ranks),
        (Collective::AllGather, 1024, 2, 4)
    );
}
