//! The sweeps that each revision rests on. `explain` looks through them, and expiry spares them.

use ringtune_api::{SweepStatus, Verdict};
use sqlx::AnyConnection;

use crate::Error;
use crate::analysis::{by_collective, replaces};
use crate::store::{revisions, sweeps};

/// Notes what a cluster's revision rests on: the `authors`, which have just made it, and what remains of the `older` sweeps.
///
/// The authors' results are not stored yet, so the sweeps that they replace are left out only of the next revision.
pub(super) async fn write(
    connection: &mut AnyConnection,
    (cluster, number): (&str, u64),
    authors: &[&str],
    older: Vec<String>,
) -> Result<(), Error> {
    let mut earlier = Vec::<SweepStatus>::new();
    for id in older {
        let Some(older) = sweeps::find(connection, &id).await? else { continue };
        // An import's rules can outlast a later import's, if they have more runs behind them.
        if !authors.contains(&&*id) && (older.is_imported() || !is_replaced(&older, &earlier)) {
            earlier.push(older);
        }
    }
    let ids = Vec::from_iter(authors.iter().copied().chain(earlier.iter().map(|one| &*one.id)));
    revisions::insert_evidence(connection, cluster, number, &ids).await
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
        let mut rivals = later.iter().filter_map(|families| families.get(family));
        // An undecided sweep is kept until a later one measures the same collective.
        rivals.any(|rival| replaces(rival, results))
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
