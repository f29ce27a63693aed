//! The sweeps that each revision rests on. `explain` looks through them, and expiry spares them.

use ringtune_api::{SizeResult, SweepStatus, Verdict};
use ringtune_core::{Cluster, Size};
use sqlx::AnyConnection;

use crate::Error;
use crate::analysis::by_collective;
use crate::store::{revisions, sweeps};

/// Notes what the cluster's latest revision rests on. The `authors` have just made it from the current one.
///
/// Their results are not stored yet, so the sweeps that they replace are left out only of the next revision.
pub(super) async fn record(
    connection: &mut AnyConnection,
    cluster: &Cluster,
    authors: &[&str],
) -> Result<(), Error> {
    let mut earlier = Vec::<SweepStatus>::new();
    for id in revisions::evidence(connection, &cluster.name, cluster.current_revision).await? {
        let older = sweeps::read(connection, &id).await?;
        // An import's rules can outlast a later import's, if they have more runs behind them.
        if !authors.contains(&&*id) && (older.is_imported() || !is_replaced(&older, &earlier)) {
            earlier.push(older);
        }
    }
    let ids = Vec::from_iter(authors.iter().copied().chain(earlier.iter().map(|one| &*one.id)));
    revisions::insert_evidence(connection, &cluster.name, cluster.latest_revision, &ids).await
}

/// Whether the `newer` sweeps of the same hardware leave nothing that only `older` has decided.
fn is_replaced(older: &SweepStatus, newer: &[SweepStatus]) -> bool {
    let is_alike = |one: &&SweepStatus| {
        (one.spec.backend, one.spec.transport, &one.spec.env, &one.fingerprint)
            == (older.spec.backend, older.spec.transport, &older.spec.env, &older.fingerprint)
    };
    let newer: Vec<_> = newer.iter().filter(is_alike).collect();
    let later: Vec<_> = newer.iter().map(|sweep| by_collective(&sweep.results)).collect();
    let are_sizes_replaced = by_collective(&older.results).iter().all(|(family, results)| {
        let decided = results.iter().filter(|one| one.verdict != Verdict::Undecided).map(|one| one.bytes);
        let range = decided.clone().min().zip(decided.max());
        let mut rivals = later.iter().filter_map(|families| families.get(family));
        // An undecided sweep is kept until a later one measures the same collective.
        rivals.any(|rival| range.is_none_or(|(min, max)| decides_all(rival, min, max)))
    });
    let are_workloads_replaced =
        older.workloads.iter().filter(|one| one.verdict != Verdict::Undecided).all(|old| {
            let mut later = newer.iter().flat_map(|sweep| &sweep.workloads);
            later.any(|new| {
                (&new.name, new.nodes, new.ranks) == (&old.name, old.nodes, old.ranks)
                    && new.verdict != Verdict::Undecided
            })
        });
    are_sizes_replaced && are_workloads_replaced
}

/// An older rule stays wherever a newer sweep did not reach, or could not decide.
fn decides_all(results: &[&SizeResult], min: Size, max: Size) -> bool {
    let sizes = results.iter().map(|one| one.bytes);
    let span = sizes.clone().filter(|size| *size <= min).max().zip(sizes.filter(|size| *size >= max).min());
    span.is_some_and(|(first, last)| {
        results.iter().all(|one| one.verdict != Verdict::Undecided || !(first..=last).contains(&one.bytes))
    })
}
