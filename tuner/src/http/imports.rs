//! The route that stores runs of nccl-tests.

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use ringtune_api::{Import, ImportedSweep, MAX_IMPORT_BYTES};
use ringtune_core::Invalid;

use super::access::Writer;
use super::problem::{JsonResult, Problem};
use super::state::AppState;

/// Store runs that `ringtune import` has read, as sweeps. Sending them again changes nothing.
#[utoipa::path(
    post,
    path = "/v1/clusters/{cluster}/imports",
    params(("cluster" = String, Path)),
    request_body = Import,
    responses((status = OK, body = Vec<ImportedSweep>)),
    security(("token" = [])),
)]
pub(super) async fn import(
    _: Writer,
    State(tuner): State<AppState>,
    Path(cluster): Path<String>,
    body: Body,
) -> JsonResult<Vec<ImportedSweep>> {
    let bytes = axum::body::to_bytes(body, MAX_IMPORT_BYTES).await.map_err(|error| {
        let detail = format!("cannot read the runs, which may take {} MiB: {error}", MAX_IMPORT_BYTES >> 20);
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail)
    })?;
    let import = serde_json::from_slice(&bytes).map_err(|error| Invalid::new("", error))?;
    Ok(Json(tuner.service.import(&cluster, &import).await?))
}
