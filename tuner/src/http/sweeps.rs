//! The routes that start and follow sweeps, and those that agents use.

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, RawQuery, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use ringtune_model::{Assignment, Invalid, Join, Joined, Report, Sweep, SweepStatus, read_document};

use super::Tuner;
use super::extract::{Parameters, Writer};
use super::problem::Problem;
use crate::Finished;

type Answer<T> = Result<Json<T>, Problem>;

const MOST_LISTED: u32 = 1000;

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
    State(tuner): State<Tuner>,
    body: Bytes,
) -> Result<impl IntoResponse, Problem> {
    let sweep = tuner.store.create_sweep(&Sweep::read(&body)?).await?;
    Ok((StatusCode::CREATED, [(header::LOCATION, format!("/v1/sweeps/{}", sweep.id))], Json(sweep)))
}

/// List sweeps, newest first.
#[utoipa::path(
    get,
    path = "/v1/sweeps",
    params(
        ("cluster" = Option<String>, Query),
        ("before" = Option<String>, Query, description = "The last id of the previous page"),
        ("limit" = Option<u32>, Query, description = "1 to 1000; 100 by default"),
    ),
    responses((status = OK, body = Vec<SweepStatus>)),
)]
pub(super) async fn list(State(tuner): State<Tuner>, RawQuery(query): RawQuery) -> Answer<Vec<SweepStatus>> {
    let parameters = Parameters::new(query, &["cluster", "before", "limit"])?;
    let limit = parameters.number("limit")?.unwrap_or(100);
    if !(1..=MOST_LISTED).contains(&limit) {
        return Err(Invalid::new(
            "limit",
            format!("{limit} is out of range; choose from 1 to {MOST_LISTED}"),
        )
        .into());
    }
    let (cluster, before) = (parameters.get::<String>("cluster")?, parameters.get::<String>("before")?);
    Ok(Json(tuner.store.sweeps(cluster.as_deref(), before.as_deref(), limit).await?))
}

/// Get a sweep's progress, and its results once it has succeeded.
#[utoipa::path(get, path = "/v1/sweeps/{id}", params(("id" = String, Path)), responses((status = OK, body = SweepStatus)))]
pub(super) async fn status(State(tuner): State<Tuner>, Path(id): Path<String>) -> Answer<SweepStatus> {
    Ok(Json(tuner.store.sweep(&id).await?))
}

/// List a sweep's finished trials, with every sample.
#[utoipa::path(
    get,
    path = "/v1/sweeps/{id}/trials",
    params(("id" = String, Path)),
    responses((status = OK, body = Vec<Finished>)),
)]
pub(super) async fn trials(State(tuner): State<Tuner>, Path(id): Path<String>) -> Answer<Vec<Finished>> {
    Ok(Json(tuner.store.trials(&id).await?))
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
    State(tuner): State<Tuner>,
    Path(id): Path<String>,
) -> Answer<SweepStatus> {
    Ok(Json(tuner.store.suspend(&id, None).await?))
}

/// Start a new attempt, which goes on from the finished trials and refuses earlier agents.
#[utoipa::path(
    post,
    path = "/v1/sweeps/{id}/resume",
    params(("id" = String, Path)),
    responses((status = OK, body = SweepStatus)),
    security(("token" = [])),
)]
pub(super) async fn resume(
    _: Writer,
    State(tuner): State<Tuner>,
    Path(id): Path<String>,
) -> Answer<SweepStatus> {
    Ok(Json(tuner.store.resume(&id).await?))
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
    _: Writer,
    State(tuner): State<Tuner>,
    Path(id): Path<String>,
    body: Bytes,
) -> Answer<Joined> {
    Ok(Json(tuner.store.join(&id, &read_document(&body)?).await?))
}

/// Ask what a node's agent should do next.
#[utoipa::path(
    get,
    path = "/v1/sweeps/{id}/next",
    params(("id" = String, Path), ("attempt" = u32, Query), ("node" = u32, Query)),
    responses((status = OK, body = Assignment)),
)]
pub(super) async fn next(
    State(tuner): State<Tuner>,
    Path(id): Path<String>,
    RawQuery(query): RawQuery,
) -> Answer<Assignment> {
    let parameters = Parameters::new(query, &["attempt", "node"])?;
    let required = |name| parameters.number(name)?.ok_or_else(|| Invalid::new(name, "is needed"));
    Ok(Json(tuner.store.assignment(&id, required("attempt")?, required("node")?).await?))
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
    _: Writer,
    State(tuner): State<Tuner>,
    Path(id): Path<String>,
    body: Bytes,
) -> Result<StatusCode, Problem> {
    let report: Report = read_document(&body)?;
    if tuner.store.report(&id, &report).await? {
        tuner.metrics.count_report(&report.outcome);
    }
    Ok(StatusCode::NO_CONTENT)
}
