//! The routes that agents use.

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, RawQuery, State};
use axum::http::StatusCode;
use ringtune_api::{Assignment, Join, Joined, Report, SweepToken};
use ringtune_core::{Invalid, read_document};

use super::access::{AgentOf, Writer};
use super::parameters::Parameters;
use super::problem::{JsonResult, Problem};
use super::state::AppState;

/// Get a token that is good only for joining this sweep and reporting to it.
#[utoipa::path(
    post,
    path = "/v1/sweeps/{id}/token",
    params(("id" = String, Path)),
    responses((status = OK, body = SweepToken)),
    security(("token" = [])),
)]
pub(super) async fn token(
    Writer(token): Writer,
    State(tuner): State<AppState>,
    Path(id): Path<String>,
) -> JsonResult<SweepToken> {
    let sweep = tuner.service.sweep(&id).await?;
    Ok(Json(SweepToken { token: token.for_sweep(&sweep.id).as_str().into() }))
}

/// Join a sweep as one node's agent.
#[utoipa::path(
    post,
    path = "/v1/sweeps/{id}/agents",
    params(("id" = String, Path)),
    request_body = Join,
    responses((status = OK, body = Joined)),
    security(("token" = [])),
)]
pub(super) async fn join(
    AgentOf(id): AgentOf,
    State(tuner): State<AppState>,
    body: Bytes,
) -> JsonResult<Joined> {
    Ok(Json(tuner.service.join(&id, &read_document(&body)?).await?))
}

/// Ask what a node's agent should do next.
#[utoipa::path(
    get,
    path = "/v1/sweeps/{id}/next",
    params(("id" = String, Path), ("attempt" = u32, Query), ("node" = u32, Query)),
    responses((status = OK, body = Assignment)),
)]
pub(super) async fn next(
    State(tuner): State<AppState>,
    Path(id): Path<String>,
    RawQuery(query): RawQuery,
) -> JsonResult<Assignment> {
    let parameters = Parameters::new(query, &["attempt", "node"])?;
    let required = |name| parameters.number(name)?.ok_or_else(|| Invalid::new(name, "is needed"));
    Ok(Json(tuner.service.assignment(&id, required("attempt")?, required("node")?).await?))
}

/// Report one node's result. The answer comes once it is stored, and sending it again is harmless.
#[utoipa::path(
    post,
    path = "/v1/sweeps/{id}/reports",
    params(("id" = String, Path)),
    request_body = Report,
    responses((status = NO_CONTENT, description = "Stored")),
    security(("token" = [])),
)]
pub(super) async fn report(
    AgentOf(id): AgentOf,
    State(tuner): State<AppState>,
    body: Bytes,
) -> Result<StatusCode, Problem> {
    let report: Report = read_document(&body)?;
    if tuner.service.report(&id, &report).await? {
        tuner.metrics.count_report(&report.outcome);
    }
    Ok(StatusCode::NO_CONTENT)
}
