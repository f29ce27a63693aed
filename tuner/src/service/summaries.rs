//! Summing a sweep up, in the transaction that ends it.

use ringtune_api::{SizeResult, SweepSpec, SweepStatus, Verdict};
use ringtune_core::{Collective, Fingerprint, Shape};
use sqlx::AnyConnection;

use crate::analysis::{CollectiveSummary, by_collective};
use crate::store::sweeps::{self, SweepEntry, SweepHeader};
use crate::store::{revisions, summaries, trials};
use crate::{Comparison, Error};

/// Compares a sweep that has just succeeded with the one before it. The caller holds its cluster's lock.
pub(super) async fn record(connection: &mut AnyConnection, sweep: &SweepStatus) -> Result<(), Error> {
    let comparison = compare_with_previous(connection, sweep).await?;
    sweeps::write_comparison(connection, &sweep.id, comparison.as_ref()).await?;
    write(connection, sweep, comparison.as_ref()).await
}

/// Imports come in any order and from any hosts, so they are compared only on request.
pub(super) async fn record_import(connection: &mut AnyConnection, sweep: &SweepStatus) -> Result<(), Error> {
    summaries::delete(connection, &sweep.spec.cluster, &sweep.id).await?;
    write(connection, sweep, None).await
}

async fn write(
    connection: &mut AnyConnection,
    sweep: &SweepStatus,
    comparison: Option<&Comparison>,
) -> Result<(), Error> {
    for summary in summarise(connection, sweep, comparison).await? {
        summaries::write(connection, &summary, sweep.is_imported()).await?;
    }
    Ok(())
}

async fn summarise(
    connection: &mut AnyConnection,
    sweep: &SweepStatus,
    comparison: Option<&Comparison>,
) -> Result<Vec<CollectiveSummary>, Error> {
    let published = revisions::read(connection, &sweep.spec.cluster, sweep.revision.unwrap_or(0)).await?;
    Ok(CollectiveSummary::all(sweep, comparison, &published.profiles))
}

/// What sweep `id` is the latest measurement of.
pub(super) async fn of_sweep(
    connection: &mut AnyConnection,
    cluster: &str,
    id: &str,
) -> Result<Vec<(Shape, Collective)>, Error> {
    let all = summaries::of_cluster(connection, cluster).await?;
    Ok(all.iter().filter(|one| one.sweep == id).map(|one| (one.shape, one.collective)).collect())
}

/// Puts the latest measurements that remain in place of those that were `lost` with a sweep.
pub(super) async fn restore(
    connection: &mut AnyConnection,
    cluster: &str,
    mut lost: Vec<(Shape, Collective)>,
) -> Result<(), Error> {
    let mut others = sweeps::successes(connection, cluster, None).await?;
    others.sort_by_key(|one| one.fingerprint.get(Fingerprint::SOURCE).is_some());
    for SweepHeader { id, spec, .. } in others {
        let collectives = spec.tuned_collectives();
        if lost
            .iter()
            .any(|(shape, collective)| shape.backend == spec.backend && collectives.contains(collective))
        {
            let SweepEntry { status, comparison, .. } = sweeps::entry(connection, &id).await?;
            for summary in summarise(connection, &status, comparison.as_ref()).await? {
                if let Some(place) = lost.iter().position(|one| *one == (summary.shape, summary.collective)) {
                    lost.swap_remove(place);
                    summaries::write(connection, &summary, status.is_imported()).await?;
                }
            }
        }
    }
    Ok(())
}

/// A new driver or NCCL is what a comparison should catch. Other devices, or another request, are no regression.
/// Nor is another release of the engine, which may time its calls in another way.
fn are_alike(sweep: &SweepStatus, spec: &SweepSpec, facts: &Fingerprint) -> bool {
    let request = |spec: &SweepSpec| (spec.shape(), spec.element_type(), spec.transport, spec.groups.clone());
    let own = sweep.fingerprint.clone().unwrap_or_default();
    request(spec) == request(&sweep.spec)
        && has_size_of(spec, sweep)
        && [Fingerprint::GPU, "processor", "engineVersion", Fingerprint::SOURCE]
            .iter()
            .all(|name| facts.get(name) == own.get(name))
}

/// Whether `spec` asks for one of the calls that `sweep` has measured.
fn has_size_of(spec: &SweepSpec, sweep: &SweepStatus) -> bool {
    let (groups, collectives) = (spec.tuned_groups(), spec.tuned_collectives());
    by_collective(&sweep.results).iter().any(|((_, ranks, collective), results)| {
        let own = groups.iter().filter(|group| group.ranks == *ranks && collectives.contains(collective));
        let mut sizes = own.flat_map(|group| spec.sizes_for(*group, *collective));
        sizes.any(|bytes| results.iter().any(|result| result.bytes.0 == bytes))
    })
}

async fn compare_with_previous(
    connection: &mut AnyConnection,
    sweep: &SweepStatus,
) -> Result<Option<Comparison>, Error> {
    let is_wanted = |one: &SweepHeader| {
        one.id != sweep.id && !one.is_expired && are_alike(sweep, &one.spec, &one.fingerprint)
    };
    let Some(previous) = sweeps::latest_success(connection, &sweep.spec.cluster, None, is_wanted).await?
    else {
        return Ok(None);
    };
    // Jobs keep the earlier rule where a budget was too short to decide, so the default's time says nothing.
    let has_rule = |result: &SizeResult| {
        let call = |one: &SizeResult| (one.nodes, one.ranks, one.collective, one.bytes);
        previous.results.iter().any(|old| call(old) == call(result) && old.verdict == Verdict::Tuned)
    };
    let mut judged = sweep.clone();
    judged.results.retain(|result| result.verdict != Verdict::Undecided || !has_rule(result));
    let mut sides = [(previous, Vec::new()), (judged, Vec::new())];
    for (side, history) in &mut sides {
        *history = trials::finished(connection, &side.id, 0..side.trials).await?;
    }
    // It fails only where they have no size in common.
    Ok(Comparison::new(&sides[0], &sides[1]).ok())
}
