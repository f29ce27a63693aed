//! Undoing one sweep, and rollbacks that would bring a wrong rule back.

use ringtune_api::{Import, Outcome, Sweep, SweepStatus, Trial};
use ringtune_core::Algorithm::{self, OneShot, Ring, Tree};
use ringtune_core::{Collective, Size};
use ringtune_testkit::assert_says;
use ringtune_tuner::{Database, ExplainQuery, Service, short_id};

use crate::common::{Agent, favouring, publish, small_sweep};
use crate::imports::{forcing, run};

crate::on_both_databases!(
    later_sweeps_keep_what_they_decided_and_the_earlier_rules_come_back,
    no_undone_sweep_comes_back_in_any_order,
    where_there_is_nothing_to_undo_the_reason_is_given,
    a_rule_that_gave_a_wrong_result_comes_back_neither_by_undo_nor_by_rollback,
    one_sweep_of_an_import_is_undone_alone,
);

/// Of the sizes from `min` to `max` KiB.
pub fn sized(min: u64, max: u64) -> Sweep {
    let mut sweep = small_sweep(1);
    (sweep.spec.sizes.min, sweep.spec.sizes.max) = (Size(min << 10), Size(max << 10));
    sweep
}

/// What new jobs of two ranks get at 1, 4, 16 and 64 KiB.
pub async fn choices(service: &Service) -> [Option<Algorithm>; 4] {
    let profiles = service.revision("east", None).await.unwrap().profiles;
    let profile = profiles.iter().find(|profile| profile.ranks == 2);
    [1, 4, 16, 64].map(|size| Some(profile?.rule_for(Collective::AllReduce, size << 10)?.algorithm))
}

/// Each lies within the one before.
pub async fn three_sweeps(service: &Service) -> [SweepStatus; 3] {
    let first = publish(service, &sized(1, 64), "a", Tree).await;
    let second = publish(service, &sized(1, 16), "a", Ring).await;
    [first, second, publish(service, &sized(1, 1), "a", OneShot).await]
}

async fn explained_by(service: &Service, bytes: u64) -> String {
    let query = ExplainQuery {
        collective: Collective::AllReduce,
        bytes: Size(bytes),
        backend: None,
        nodes: None,
        ranks: Some(2),
        revision: None,
        sweep: None,
    };
    service.explain("east", &query).await.unwrap().grounds.unwrap().sweep
}

async fn later_sweeps_keep_what_they_decided_and_the_earlier_rules_come_back(_: &Database, service: Service) {
    let [first, second, third] = three_sweeps(&service).await;
    let mut other_shape = small_sweep(1);
    other_shape.spec.ranks_per_node = 4;
    publish(&service, &other_shape, "a", Ring).await;
    // It confirms one size of the second sweep's rule, which makes that its own.
    let fifth = publish(&service, &sized(16, 16), "a", Ring).await;
    assert_eq!(choices(&service).await, [OneShot, Ring, Ring, Tree].map(Some));

    let planned = service.undo(short_id(&second.id), true).await.unwrap();
    assert_eq!((planned.from, planned.to, service.revision("east", None).await.unwrap().number), (5, 6, 5));
    assert_eq!(service.undo(&second.id, false).await.unwrap(), planned);
    assert_eq!(choices(&service).await, [OneShot, Tree, Ring, Tree].map(Some));
    for (bytes, sweep) in [(1 << 10, third), (4 << 10, first), (16 << 10, fifth)] {
        assert_eq!(explained_by(&service, bytes).await, sweep.id, "{bytes}");
    }
    let revision = service.revision_detail("east", 6).await.unwrap();
    assert_eq!(
        (revision.summary.is_undo, &revision.summary.sweep, &revision.changes),
        (true, &second.id, &planned.changes)
    );
    assert_eq!(Vec::from_iter(revision.figures.iter().map(|one| one.gain.to_string())), ["2.00x", "2.00x"]);
    assert_eq!(revision.changes.len(), 1, "the other shape stays as it is");
    assert_eq!(service.roll_back("east", None).await.unwrap().current_revision, 5);
}

async fn no_undone_sweep_comes_back_in_any_order(_: &Database, service: Service) {
    let sweeps = three_sweeps(&service).await;
    let decided =
        [[Some(Tree); 4], [Some(Ring), Some(Ring), Some(Ring), None], [Some(OneShot), None, None, None]];
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        service.roll_back("east", Some(3)).await.unwrap();
        for (count, next) in order.iter().enumerate() {
            service.undo(&sweeps[*next].id, false).await.unwrap();
            let left = (0..3).rev().filter(|sweep| !order[..=count].contains(sweep));
            let expected = [0, 1, 2, 3].map(|size| left.clone().find_map(|sweep| decided[sweep][size]));
            assert_eq!(choices(&service).await, expected, "{order:?}, after {next}");
        }
        assert_eq!(service.revision("east", None).await.unwrap().profiles, []);
    }
}

async fn where_there_is_nothing_to_undo_the_reason_is_given(_: &Database, service: Service) {
    let mut needs_approval = small_sweep(1);
    needs_approval.spec.require_approval = true;
    let replaced = publish(&service, &small_sweep(1), "a", Tree).await;
    publish(&service, &small_sweep(1), "a", Ring).await;
    let rolled_back = publish(&service, &small_sweep(1), "a", OneShot).await;
    service.roll_back("east", None).await.unwrap();
    let undone = publish(&service, &small_sweep(1), "b", OneShot).await;
    service.undo(&undone.id, false).await.unwrap();
    for (sweep, reason) in [
        (replaced, "other sweeps have decided them all"),
        (rolled_back, "its revision 3 has been rolled back"),
        (undone, "revision 5 has undone it already"),
        (publish(&service, &needs_approval, "a", Tree).await, "its revision 6 awaits approval"),
        (service.create_sweep(&small_sweep(1)).await.unwrap(), "it is Pending"),
    ] {
        assert_says(service.undo(&sweep.id, false).await.unwrap_err(), &["nothing to undo", reason]);
    }
    assert_eq!(service.clusters().await.unwrap()[0].latest_revision, 6);
}

async fn a_rule_that_gave_a_wrong_result_comes_back_neither_by_undo_nor_by_rollback(
    _: &Database,
    service: Service,
) {
    publish(&service, &sized(1, 4), "a", Tree).await;
    let second = publish(&service, &sized(1, 4), "a", Ring).await;
    // No published rule has Tree by now, so nothing is withdrawn.
    let outcome = |trial: &Trial| match trial.task.candidate().unwrap().algorithm {
        Tree => Outcome::Wrong { candidate: 1, default: 0 },
        _ => favouring(OneShot, trial),
    };
    let id = service.create_sweep(&sized(64, 64)).await.unwrap().id;
    assert_eq!(Agent::join(&service, &id, 0, "a").await.finish(outcome).await.revision, Some(3));

    service.undo(&second.id, false).await.unwrap();
    assert_eq!(choices(&service).await, [None, None, None, Some(OneShot)]);
    assert_says(service.roll_back("east", Some(1)).await.unwrap_err(), &["wrong results", "Tree", "--force"]);
    assert_eq!(service.roll_back("east", Some(2)).await.unwrap().current_revision, 2);
    assert_eq!(service.roll_back_with("east", Some(1), true).await.unwrap().current_revision, 1);
}

/// One revision, with a sweep of 8 ranks and one of 4.
pub async fn import_two_shapes(service: &Service) -> (Import, Vec<SweepStatus>) {
    let mut recordings = Vec::new();
    for ranks in [8, 4] {
        for mut one in
            [run(format!("default {ranks}"), &[10.0]), forcing(Tree, run(format!("tree {ranks}"), &[5.0]))]
        {
            one.testbed.ranks = ranks;
            recordings.push(one);
        }
    }
    let import = Import { name: None, publish_unconfirmed: true, recordings };
    let sweeps = service.import("east", &import).await.unwrap();
    (import, sweeps.into_iter().map(|one| one.sweep).collect())
}

async fn one_sweep_of_an_import_is_undone_alone(_: &Database, service: Service) {
    let (import, sweeps) = import_two_shapes(&service).await;
    service.undo(&sweeps[0].id, false).await.unwrap();
    service.import("east", &import).await.unwrap();
    let current = service.revision("east", None).await.unwrap();
    let ranks = Vec::from_iter(current.profiles.iter().map(|profile| profile.ranks));
    assert_eq!((current.number, ranks), (2, vec![sweeps[1].spec.shape().ranks]));
}
