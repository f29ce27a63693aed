//! The sweeps that each revision rests on. `explain` looks through them, and expiry spares them.

use std::collections::BTreeMap;

use ringtune_api::{SizeResult, SweepStatus, Verdict};
use ringtune_core::{Cluster, Collective, Size};
use sqlx::AnyConnection;

use super::sweeps;
use crate::Error;

/// Newest first.
pub(super) async fn of(
    connection: &mut AnyConnection,
    cluster: &str,
    revision: u64,
) -> Result<Vec<String>, Error> {
    let query = "SELECT sweep_id FROM evidence WHERE cluster = $1 AND revision = $2 ORDER BY precedence";
    Ok(sqlx::query_scalar(query).bind(cluster).bind(revision as i64).fetch_all(connection).await?)
}

/// Notes what the cluster's latest revision, which `sweep` has just made from the current one, rests on.
///
/// That sweep's results are not stored yet, so what they replace is left out only of the next revision.
pub(super) async fn record(
    connection: &mut AnyConnection,
    cluster: &Cluster,
    sweep: &str,
) -> Result<(), Error> {
    let mut earlier = Vec::<SweepStatus>::new();
    for id in of(connection, &cluster.name, cluster.current_revision).await? {
        let older = sweeps::read(connection, &id).await?;
        // An import's rules can outlast a later import's, if they have more runs behind them.
        if id != sweep && (older.is_imported() || !is_replaced(&older, &earlier)) {
            earlier.push(older);
        }
    }
    for (precedence, id) in (0_i64..).zip([sweep].into_iter().chain(earlier.iter().map(|one| &*one.id))) {
        sqlx::query("INSERT INTO evidence (cluster, revision, precedence, sweep_id) VALUES ($1, $2, $3, $4)")
            .bind(&cluster.name)
            .bind(cluster.latest_revision as i64)
            .bind(precedence)
            .bind(id)
            .execute(&mut *connection)
            .await?;
    }
    Ok(())
}

/// Whether the `newer` sweeps of the same hardware leave nothing that only `older` has decided.
fn is_replaced(older: &SweepStatus, newer: &[SweepStatus]) -> bool {
    let is_alike = |one: &&SweepStatus| {
        (one.spec.backend, one.spec.transport, &one.spec.env, &one.fingerprint)
            == (older.spec.backend, older.spec.transport, &older.spec.env, &older.fingerprint)
    };
    let newer: Vec<_> = newer.iter().filter(is_alike).collect();
    let later: Vec<_> = newer.iter().map(|sweep| families(sweep)).collect();
    let are_sizes_replaced = families(older).iter().all(|(family, results)| {
        let decided = results.iter().filter(|one| one.verdict != Verdict::Undecided).map(|one| one.bytes);
        let range = decided.clone().min().zip(decided.max());
        let mut rivals = later.iter().filter_map(|families| families.get(family));
        // A sweep that decided nothing still says why, until a later one has been there.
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

/// A sweep's results by nodes, ranks and collective.
fn families(sweep: &SweepStatus) -> BTreeMap<(u32, u32, Collective), Vec<&SizeResult>> {
    let mut families = BTreeMap::<_, Vec<_>>::new();
    for result in &sweep.results {
        families.entry((result.nodes, result.ranks, result.collective)).or_default().push(result);
    }
    families
}

/// An older rule stays wherever a newer sweep did not reach, or could not decide.
fn decides_all(results: &[&SizeResult], min: Size, max: Size) -> bool {
    let sizes = results.iter().map(|one| one.bytes);
    let span = sizes.clone().filter(|size| *size <= min).max().zip(sizes.filter(|size| *size >= max).min());
    span.is_some_and(|(first, last)| {
        results.iter().all(|one| one.verdict != Verdict::Undecided || !(first..=last).contains(&one.bytes))
    })
}
