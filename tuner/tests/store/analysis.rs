//! Explaining and comparing stored sweeps.

use ringtune_api::{Outcome, Sweep, Trial};
use ringtune_core::Algorithm::{OneShot, Ring, Tree};
use ringtune_core::{Collective, Size};
use ringtune_tuner::{Change, Database, ExplainQuery, Service};

use crate::common::{Agent, favouring, measured, publish, small_sweep};

crate::on_both_databases!(
    a_rule_is_explained_by_the_sweep_that_decided_it,
    only_a_change_beyond_noise_is_a_regression,
    an_approved_revision_is_laid_over_what_was_published_meanwhile
);

pub async fn run(service: &Service, sweep: &Sweep, outcome: impl Fn(&Trial) -> Outcome) -> String {
    let id = service.create_sweep(sweep).await.unwrap().id;
    Agent::join(service, &id, 0, "x").await.finish(outcome).await.id
}

async fn a_rule_is_explained_by_the_sweep_that_decided_it(_: &Database, service: Service) {
    let deciding = run(&service, &small_sweep(1), |trial| match trial.task.candidate().unwrap().algorithm {
        OneShot => Outcome::Wrong { candidate: 3, default: 0 },
        _ => favouring(Tree, trial),
    })
    .await;
    let mut larger = small_sweep(1);
    (larger.spec.sizes.min, larger.spec.sizes.max) = (Size(1 << 20), Size(1 << 20));
    publish(&service, &larger, "x", Ring).await;
    let ask = |bytes| ExplainQuery {
        collective: Collective::AllReduce,
        bytes: Size(bytes),
        backend: None,
        nodes: None,
        ranks: None,
        revision: None,
        sweep: None,
    };
    let explanation = service.explain("east", &ask(1100)).await.unwrap();
    let (rule, grounds) = (explanation.rule.unwrap(), explanation.grounds.unwrap());
    assert_eq!(
        (explanation.revision, rule.algorithm, rule.speedup_interval),
        (Some(2), Tree, Some([2.0, 2.0]))
    );
    assert_eq!(
        (grounds.sweep, grounds.result.bytes, grounds.result.default_us),
        (deciding, Size(1024), Some(10.0))
    );
    let runners_up: Vec<_> = grounds
        .runners_up
        .iter()
        .map(|one| (one.candidate.unwrap().algorithm, one.time_us, &*one.reason))
        .collect();
    assert_eq!(runners_up, [(Ring, 12.0, "no faster than the default")]);
    assert!(grounds.rejected[0].reason.starts_with("3 wrong elements"));
    assert!(
        grounds.trials.len() > 3
            && grounds.trials.iter().all(|one| one.trial.task.call().unwrap().bytes == 1024)
    );
    let between = service.explain("east", &ask(100_000)).await.unwrap();
    assert_eq!((between.rule, between.grounds), (None, None));
}

async fn only_a_change_beyond_noise_is_a_regression(_: &Database, service: Service) {
    let taking = |at_1ki: f64, scatter: f64| {
        move |trial: &Trial| {
            let micros = if trial.task.call().unwrap().bytes == 1024 { at_1ki } else { 2.0 };
            match trial.task.candidate().unwrap().algorithm {
                Tree => measured(trial, micros * (1.0 + scatter * f64::from(trial.launch % 2))),
                _ => measured(trial, 12.0),
            }
        }
    };
    let first = run(&service, &small_sweep(1), taking(2.0, 0.0)).await;
    let changes = async |before, after| {
        Vec::from_iter(
            service.compare("east", before, after).await.unwrap().sizes.iter().map(|size| size.change),
        )
    };
    let slower = run(&service, &small_sweep(1), taking(2.6, 0.0)).await;
    assert_eq!(changes(None, None).await, [Change::Slower, Change::Same]);
    assert_eq!(changes(Some(&slower), Some(&first)).await, [Change::Faster, Change::Same]);
    run(&service, &small_sweep(1), taking(2.06, 0.0)).await;
    assert_eq!(changes(Some(&first), Some("small")).await, [Change::Same; 2]);
    assert!(
        service.compare("east", Some("absent"), None).await.unwrap_err().to_string().contains("\"absent\"")
    );
}

async fn an_approved_revision_is_laid_over_what_was_published_meanwhile(_: &Database, service: Service) {
    let mut waiting = small_sweep(1);
    waiting.spec.require_approval = true;
    publish(&service, &waiting, "x", Tree).await;
    publish(&service, &waiting, "y", Tree).await;
    assert_eq!(service.revision("east", None).await.unwrap().number, 0);
    assert!(service.roll_back("east", Some(1)).await.unwrap_err().to_string().contains("awaits approval"));
    publish(&service, &small_sweep(1), "y", Ring).await;
    assert!(service.approve("east", 2).await.unwrap_err().to_string().contains("sweep it again"));
    assert_eq!(service.approve("east", 1).await.unwrap().current_revision, 4);
    let profiles = service.revision("east", None).await.unwrap().profiles;
    assert_eq!(Vec::from_iter(profiles.iter().map(|profile| profile.rules[0].algorithm)), [Tree, Ring]);
}
