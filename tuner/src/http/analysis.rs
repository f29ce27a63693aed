//! The routes that explain results.

use axum::Json;
use axum::extract::{Path, RawQuery, State};
use ringtune_core::{Backend, Collective, Invalid};

use super::parameters::Parameters;
use super::problem::JsonResult;
use super::state::AppState;
use crate::{Comparison, ExplainQuery, Explanation, FittedLink};

/// Show the rule for a call, the default, the runners-up, the rejected candidates and the samples.
#[utoipa::path(
    get,
    path = "/v1/clusters/{cluster}/explain",
    params(
        ("cluster" = String, Path),
        ("collective" = Collective, Query),
        ("bytes" = String, Query, description = "The size of the whole buffer, as in 64Ki"),
        ("backend" = Option<Backend>, Query, description = "With `nodes` and `ranks`, needed only to choose among shapes"),
        ("nodes" = Option<u32>, Query),
        ("ranks" = Option<u32>, Query),
        ("revision" = Option<u64>, Query, description = "By default the current one"),
        ("sweep" = Option<String>, Query, description = "A sweep's id or name, in place of a revision"),
    ),
    responses((status = OK, body = Explanation)),
)]
pub(super) async fn explain(
    State(tuner): State<AppState>,
    Path(cluster): Path<String>,
    RawQuery(query): RawQuery,
) -> JsonResult<Explanation> {
    let parameters =
        Parameters::new(query, &["collective", "bytes", "backend", "nodes", "ranks", "revision", "sweep"])?;
    Ok(Json(tuner.service.explain(&cluster, &read_explain_query(&parameters)?).await?))
}

pub(super) fn read_explain_query(parameters: &Parameters) -> Result<ExplainQuery, Invalid> {
    Ok(ExplainQuery {
        collective: parameters.needed("collective")?,
        bytes: parameters.needed("bytes")?,
        backend: parameters.get("backend")?,
        nodes: parameters.number("nodes")?,
        ranks: parameters.number("ranks")?,
        revision: parameters.number("revision")?,
        sweep: parameters.get("sweep")?,
    })
}

/// Set two sweeps side by side, and count the regressions beyond noise.
#[utoipa::path(
    get,
    path = "/v1/clusters/{cluster}/compare",
    params(
        ("cluster" = String, Path),
        ("before" = Option<String>, Query, description = "A sweep's id or name. By default, the one of the same shape before `after`"),
        ("after" = Option<String>, Query, description = "A sweep's id or name. By default, the cluster's latest"),
    ),
    responses((status = OK, body = Comparison)),
)]
pub(super) async fn compare(
    State(tuner): State<AppState>,
    Path(cluster): Path<String>,
    RawQuery(query): RawQuery,
) -> JsonResult<Comparison> {
    let parameters = Parameters::new(query, &["before", "after"])?;
    let (before, after) = (parameters.get::<String>("before")?, parameters.get::<String>("after")?);
    Ok(Json(tuner.service.compare(&cluster, before.as_deref(), after.as_deref()).await?))
}

/// Fit latency and bandwidth to a sweep's times.
#[utoipa::path(
    get,
    path = "/v1/clusters/{cluster}/fit",
    params(
        ("cluster" = String, Path),
        ("sweep" = Option<String>, Query, description = "A sweep's id or name. By default, the cluster's latest"),
    ),
    responses((status = OK, body = FittedLink)),
)]
pub(super) async fn fit(
    State(tuner): State<AppState>,
    Path(cluster): Path<String>,
    RawQuery(query): RawQuery,
) -> JsonResult<FittedLink> {
    let sweep = Parameters::new(query, &["sweep"])?.get::<String>("sweep")?;
    Ok(Json(tuner.service.fit(&cluster, sweep.as_deref()).await?))
}
