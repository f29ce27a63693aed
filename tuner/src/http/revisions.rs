//! The routes that platform engineers use: clusters, revisions, rollback and approval.

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, RawQuery, State};
use ringtune_core::{Cluster, read_document};
use serde::Deserialize;
use utoipa::ToSchema;

use super::access::Writer;
use super::parameters::Parameters;
use super::problem::JsonResult;
use super::state::AppState;
use crate::{PinnedJobs, RevisionDetail, RevisionSummary, RevisionSwitch};

/// List the clusters that have published.
#[utoipa::path(get, path = "/v1/clusters", responses((status = OK, body = Vec<Cluster>)))]
pub(super) async fn clusters(State(tuner): State<AppState>) -> JsonResult<Vec<Cluster>> {
    Ok(Json(tuner.service.clusters().await?))
}

/// List a cluster's revisions, newest first.
#[utoipa::path(
    get,
    path = "/v1/clusters/{cluster}/revisions",
    params(
        ("cluster" = String, Path),
        ("before" = Option<u64>, Query, description = "The last revision of the previous page"),
        ("limit" = Option<u32>, Query, description = "1 to 1000; 100 by default"),
    ),
    responses((status = OK, body = Vec<RevisionSummary>)),
)]
pub(super) async fn revisions(
    State(tuner): State<AppState>,
    Path(cluster): Path<String>,
    RawQuery(query): RawQuery,
) -> JsonResult<Vec<RevisionSummary>> {
    let parameters = Parameters::new(query, &["before", "limit"])?;
    let newest = parameters.number::<u64>("before")?.map_or(u64::MAX, |before| before.saturating_sub(1));
    Ok(Json(tuner.service.revisions(&cluster, newest, parameters.limit(1000)?).await?))
}

/// Get a revision's profiles, what it changed, and the jobs that are pinned to it.
#[utoipa::path(
    get,
    path = "/v1/clusters/{cluster}/revisions/{revision}",
    params(("cluster" = String, Path), ("revision" = u64, Path)),
    responses((status = OK, body = RevisionDetail)),
)]
pub(super) async fn revision(
    State(tuner): State<AppState>,
    Path((cluster, revision)): Path<(String, u64)>,
) -> JsonResult<RevisionDetail> {
    Ok(Json(tuner.service.revision_detail(&cluster, revision).await?))
}

/// List the jobs that hold a revision, and are not known to have ended.
#[utoipa::path(
    get,
    path = "/v1/clusters/{cluster}/pinned-jobs",
    params(("cluster" = String, Path), ("revision" = Option<u64>, Query, description = "By default, any")),
    responses((status = OK, body = PinnedJobs)),
)]
pub(super) async fn pinned_jobs(
    State(tuner): State<AppState>,
    Path(cluster): Path<String>,
    RawQuery(query): RawQuery,
) -> JsonResult<PinnedJobs> {
    let revision = Parameters::new(query, &["revision"])?.number("revision")?;
    Ok(Json(tuner.service.pinned_jobs(&cluster, revision).await?))
}

/// Get what a rollback would change. It is refused where the rollback would be.
#[utoipa::path(
    get,
    path = "/v1/clusters/{cluster}/rollback",
    params(("cluster" = String, Path), ("revision" = Option<u64>, Query), ("force" = Option<bool>, Query)),
    responses((status = OK, body = RevisionSwitch)),
)]
pub(super) async fn plan_rollback(
    State(tuner): State<AppState>,
    Path(cluster): Path<String>,
    RawQuery(query): RawQuery,
) -> JsonResult<RevisionSwitch> {
    let parameters = Parameters::new(query, &["revision", "force"])?;
    let (revision, force) = (parameters.number("revision")?, parameters.flag("force")?);
    Ok(Json(tuner.service.plan_rollback(&cluster, revision, force).await?))
}

/// Where to roll back to.
#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Rollback {
    /// Any of the cluster's revisions, or 0 for none. By default, the one that the current one replaced.
    revision: Option<u64>,
    /// Roll back even to settings that have since given wrong results.
    #[serde(default)]
    force: bool,
}

/// Give new jobs another revision. Pinned jobs keep theirs.
#[utoipa::path(
    post,
    path = "/v1/clusters/{cluster}/rollback",
    params(("cluster" = String, Path)),
    request_body = Option<Rollback>,
    responses((status = OK, body = Cluster)),
    security(("token" = [])),
)]
pub(super) async fn rollback(
    _: Writer,
    State(tuner): State<AppState>,
    Path(cluster): Path<String>,
    RawQuery(query): RawQuery,
    body: Bytes,
) -> JsonResult<Cluster> {
    // A revision given in the query by mistake must not turn into "one step back".
    Parameters::new(query, &[])?;
    let Rollback { revision, force } =
        if body.is_empty() { Rollback::default() } else { read_document(&body)? };
    Ok(Json(tuner.service.roll_back_with(&cluster, revision, force).await?))
}

/// Give new jobs a revision that awaits approval.
#[utoipa::path(
    post,
    path = "/v1/clusters/{cluster}/revisions/{revision}/approve",
    params(("cluster" = String, Path), ("revision" = u64, Path)),
    responses((status = OK, body = Cluster)),
    security(("token" = [])),
)]
pub(super) async fn approve(
    _: Writer,
    State(tuner): State<AppState>,
    Path((cluster, revision)): Path<(String, u64)>,
) -> JsonResult<Cluster> {
    Ok(Json(tuner.service.approve(&cluster, revision).await?))
}
