//! Summing a sweep up, in the transaction that ends it.

use ringtune_api::{Phase, SizeResult, SweepSpec, SweepStatus, Verdict};
use ringtune_core::Fingerprint;
use sqlx::{AnyConnection, Row};

use super::{Columns, sweeps, to_json, trials};
use crate::analysis::Standing;
use crate::{Comparison, Error};

/// Sets a sweep that has just succeeded against the one before it. The caller holds its cluster's lock.
pub(super) async fn record(connection: &mut AnyConnection, sweep: &SweepStatus) -> Result<(), Error> {
    let comparison = compare_with_previous(connection, sweep).await?;
    sqlx::query("UPDATE sweeps SET comparison = $2 WHERE id = $1")
        .bind(&sweep.id)
        .bind(to_json(&comparison)?)
        .execute(&mut *connection)
        .await?;
    replace(connection, sweep, comparison.as_ref()).await
}

/// Imports come in any order and from any hosts, so they are compared only on request. Nor do they displace what
/// ringtune has measured.
pub(super) async fn record_import(connection: &mut AnyConnection, sweep: &SweepStatus) -> Result<(), Error> {
    sqlx::query("DELETE FROM standings WHERE sweep_id = $1")
        .bind(&sweep.id)
        .execute(&mut *connection)
        .await?;
    replace(connection, sweep, None).await
}

async fn replace(
    connection: &mut AnyConnection,
    sweep: &SweepStatus,
    comparison: Option<&Comparison>,
) -> Result<(), Error> {
    for standing in Standing::all(sweep, comparison) {
        sqlx::query(
            "INSERT INTO standings (cluster, shape, collective, sweep_id, is_imported, standing)
             VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT (cluster, shape, collective) DO UPDATE SET sweep_id = $4, is_imported = $5, standing = $6
             WHERE standings.is_imported >= $5",
        )
        .bind(&standing.cluster)
        .bind(standing.shape.to_string())
        .bind(standing.collective.name())
        .bind(&sweep.id)
        .bind(i64::from(sweep.is_imported()))
        .bind(to_json(&standing)?)
        .execute(&mut *connection)
        .await?;
    }
    Ok(())
}

/// A new driver or NCCL is what a comparison should catch. Other devices, or another request, are no regression.
fn are_alike(sweep: &SweepStatus, spec: &SweepSpec, facts: &Fingerprint) -> bool {
    let request = |spec: &SweepSpec| (spec.shape(), spec.element_type(), spec.transport, spec.groups.clone());
    let own = sweep.fingerprint.clone().unwrap_or_default();
    request(spec) == request(&sweep.spec)
        && spec
            .tuned_collectives()
            .iter()
            .any(|collective| sweep.spec.tuned_collectives().contains(collective))
        && [Fingerprint::GPU, "processor", Fingerprint::SOURCE]
            .iter()
            .all(|name| facts.get(name) == own.get(name))
}

async fn compare_with_previous(
    connection: &mut AnyConnection,
    sweep: &SweepStatus,
) -> Result<Option<Comparison>, Error> {
    let query = sqlx::query(
        "SELECT id, spec, fingerprint FROM sweeps WHERE cluster = $1 AND phase = $2 AND id <> $3 AND is_expired = 0
         ORDER BY created_at DESC, id DESC LIMIT 200",
    );
    let query = query.bind(&sweep.spec.cluster).bind(Phase::Succeeded.name()).bind(&sweep.id);
    for row in query.fetch_all(&mut *connection).await? {
        let facts = row.json::<Option<Fingerprint>>("fingerprint")?.unwrap_or_default();
        if are_alike(sweep, &row.json("spec")?, &facts) {
            let previous = sweeps::read(connection, &row.try_get::<String, _>("id")?).await?;
            // Jobs keep the earlier rule where a budget was too short to decide, so the default's time says nothing.
            let has_rule = |result: &SizeResult| {
                let call = |one: &SizeResult| (one.ranks, one.collective, one.bytes);
                previous.results.iter().any(|old| call(old) == call(result) && old.verdict == Verdict::Tuned)
            };
            let mut judged = sweep.clone();
            judged.results.retain(|result| result.verdict != Verdict::Undecided || !has_rule(result));
            let mut sides = [(previous, Vec::new()), (judged, Vec::new())];
            for (side, history) in &mut sides {
                trials::extend_history(connection, &side.id, side.trials, history).await?;
            }
            // It fails only where they have no size in common.
            return Ok(Comparison::new(&sides[0], &sides[1]).ok());
        }
    }
    Ok(None)
}
