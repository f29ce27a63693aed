//! The routes that start and follow sweeps.

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, RawQuery, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use ringtune_api::{LinkMatrix, Sweep, SweepStatus};

use super::access::{Writer, is_agent_of};
use super::parameters::Parameters;
use super::problem::{JsonResult, Problem};
use super::state::AppState;
use crate::Finished;

/// Each sweep comes with its results, which can take 100 kB.
const MAX_LISTED: u32 = 200;

/// Create a sweep from a Sweep file, in JSON or YAML. It starts when its agents have joined.
#[utoipa::path(
    post,
    path = "/v1/sweeps",
    request_body = Sweep,
    responses((status = CREATED, body = SweepStatus)),
    security(("token" = [])),
)]
pub(super) async fn create(
    _: Writer,
    State(tuner): State<AppState>,
    body: Bytes,
) -> Result<impl IntoResponse, Problem> {
    let sweep = tuner.service.create_sweep(&Sweep::read(&body)?).await?;
    Ok((StatusCode::CREATED, [(header::LOCATION, format!("/v1/sweeps/{}", sweep.id))], Json(sweep)))
}

/// Create a sweep under an id of the caller's. Sending it again changes nothing.
#[utoipa::path(
    put,
    path = "/v1/sweeps/{id}",
    params(("id" = String, Path)),
    request_body = Sweep,
    responses((status = OK, body = SweepStatus)),
    security(("token" = [])),
)]
pub(super) async fn create_as(
    _: Writer,
    State(tuner): State<AppState>,
    Path(id): Path<String>,
    body: Bytes,
) -> JsonResult<SweepStatus> {
    Ok(Json(tuner.service.create_sweep_as(&id, &Sweep::read(&body)?).await?))
}

/// List sweeps, newest first. The values in their `env` are redacted.
#[utoipa::path(
    get,
    path = "/v1/sweeps",
    params(
        ("cluster" = Option<String>, Query),
        ("before" = Option<String>, Query, description = "The last id of the previous page"),
        ("limit" = Option<u32>, Query, description = "1 to 200; 100 by default"),
    ),
    responses((status = OK, body = Vec<SweepStatus>)),
)]
pub(super) async fn list(
    State(tuner): State<AppState>,
    RawQuery(query): RawQuery,
) -> JsonResult<Vec<SweepStatus>> {
    let parameters = Parameters::new(query, &["cluster", "before", "limit"])?;
    let limit = parameters.limit(MAX_LISTED)?;
    let (cluster, before) = (parameters.get::<String>("cluster")?, parameters.get::<String>("before")?);
    Ok(Json(tuner.service.sweeps(cluster.as_deref(), before.as_deref(), limit).await?))
}

/// Get a sweep's progress, and its results once it has succeeded. The values in its `env` are redacted, unless the
/// request carries the sweep's token or the tuner's.
#[utoipa::path(
    get,
    path = "/v1/sweeps/{id}",
    params(
        ("id" = String, Path),
        ("asReader" = Option<bool>, Query, description = "Answer as lists do, whatever the token: redacted, and `Suspended` if its agents are gone"),
    ),
    responses((status = OK, body = SweepStatus)),
)]
pub(super) async fn status(
    State(tuner): State<AppState>,
    Path(id): Path<String>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> JsonResult<SweepStatus> {
    let as_reader = Parameters::new(query, &["asReader"])?.flag("asReader")?;
    Ok(Json(match !as_reader && is_agent_of(&tuner, &headers, &id) {
        true => tuner.service.sweep(&id).await?,
        false => tuner.service.sweep_entry(&id).await?.status,
    }))
}

/// List a sweep's finished trials, with every sample.
#[utoipa::path(
    get,
    path = "/v1/sweeps/{id}/trials",
    params(("id" = String, Path)),
    responses((status = OK, body = Vec<Finished>)),
)]
pub(super) async fn trials(
    State(tuner): State<AppState>,
    Path(id): Path<String>,
) -> JsonResult<Vec<Finished>> {
    Ok(Json(tuner.service.trials(&id).await?))
}

/// Get the latency and bandwidth that a sweep has measured between its nodes.
#[utoipa::path(
    get,
    path = "/v1/sweeps/{id}/links",
    params(("id" = String, Path)),
    responses((status = OK, body = LinkMatrix)),
)]
pub(super) async fn links(State(tuner): State<AppState>, Path(id): Path<String>) -> JsonResult<LinkMatrix> {
    Ok(Json(ringtune_search::link_matrix(&tuner.service.trials(&id).await?)))
}

/// Stop a sweep's agents, and keep its trials.
#[utoipa::path(
    post,
    path = "/v1/sweeps/{id}/suspend",
    params(("id" = String, Path)),
    responses((status = OK, body = SweepStatus)),
    security(("token" = [])),
)]
pub(super) async fn suspend(
    _: Writer,
    State(tuner): State<AppState>,
    Path(id): Path<String>,
) -> JsonResult<SweepStatus> {
    Ok(Json(tuner.service.suspend(&id, None).await?))
}

/// Start a new attempt, which goes on from the finished trials and refuses earlier agents.
#[utoipa::path(
    post,
    path = "/v1/sweeps/{id}/resume",
    params(
        ("id" = String, Path),
        ("attempt" = Option<u32>, Query, description = "The new attempt's number. With it, sending this again changes nothing"),
    ),
    responses((status = OK, body = SweepStatus)),
    security(("token" = [])),
)]
pub(super) async fn resume(
    _: Writer,
    State(tuner): State<AppState>,
    Path(id): Path<String>,
    RawQuery(query): RawQuery,
) -> JsonResult<SweepStatus> {
    let attempt = Parameters::new(query, &["attempt"])?.number("attempt")?;
    Ok(Json(tuner.service.resume(&id, attempt).await?))
}
