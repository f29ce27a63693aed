//! The routes that undo, delete, export and import.

use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, RawQuery, State};
use axum::http::{Method, StatusCode, header};
use axum::response::IntoResponse;
use futures::{StreamExt, stream};
use ringtune_core::Invalid;
use tokio::sync::mpsc;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::access::Writer;
use super::parameters::Parameters;
use super::problem::{JsonResult, Problem};
use super::state::AppState;
use crate::upkeep::{DeleteOptions, Deletion, RevisionSwitch, TransferredCluster};

/// For the requests whose work grows with a cluster's history.
pub(super) const LONG_REQUEST_TIME: Duration = Duration::from_secs(3600);
/// An import holds a transaction, which PostgreSQL ends after 20 s of silence.
const MAX_UPLOAD_PAUSE: Duration = Duration::from_secs(15);
const MEDIA_TYPE: &str = "application/jsonl";

pub(super) fn routes() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(routes!(plan_undo, undo))
        .routes(routes!(delete_sweep))
        .routes(routes!(delete_cluster))
        .routes(routes!(export_cluster))
        .routes(routes!(import_cluster))
}

/// Whether a request gets [`LONG_REQUEST_TIME`]. Its route checks the token before it does anything else.
pub(super) fn is_long(method: &Method, route: &str) -> bool {
    matches!(
        (method, route),
        (&Method::DELETE, _)
            | (&Method::POST, "/v1/clusters" | "/v1/sweeps/{id}/undo")
            | (&Method::GET, "/v1/clusters/{cluster}/export")
    )
}

/// Get what undoing a sweep would change.
#[utoipa::path(get, path = "/v1/sweeps/{id}/undo", params(("id" = String, Path)), responses((status = OK, body = RevisionSwitch)))]
async fn plan_undo(State(tuner): State<AppState>, Path(id): Path<String>) -> JsonResult<RevisionSwitch> {
    Ok(Json(tuner.service.undo(&id, true).await?))
}

/// Publish a revision without a sweep's settings, and with those of later sweeps.
#[utoipa::path(
    post,
    path = "/v1/sweeps/{id}/undo",
    params(("id" = String, Path)),
    responses((status = OK, body = RevisionSwitch)),
    security(("token" = [])),
)]
async fn undo(
    _: Writer,
    State(tuner): State<AppState>,
    Path(id): Path<String>,
    RawQuery(query): RawQuery,
) -> JsonResult<RevisionSwitch> {
    // A `dryRun` that is given by mistake must not turn into the real thing.
    Parameters::new(query, &[])?;
    Ok(Json(tuner.service.undo(&id, false).await?))
}

fn delete_options(query: Option<String>) -> Result<DeleteOptions, Invalid> {
    let parameters = Parameters::new(query, &["dryRun", "force"])?;
    Ok(DeleteOptions { dry_run: parameters.flag("dryRun")?, force: parameters.flag("force")? })
}

fn logged(found: Deletion) -> Json<Deletion> {
    if found.is_done {
        let what = found.sweep.as_ref().map_or(String::new(), |id| format!("sweep {id} of "));
        tracing::info!("deleted {what}cluster {}: {}", found.cluster, found.counts);
    }
    Json(found)
}

/// Delete a sweep, its measurements and its revisions. New jobs lose its settings.
#[utoipa::path(
    delete,
    path = "/v1/sweeps/{id}",
    params(
        ("id" = String, Path),
        ("dryRun" = Option<bool>, Query, description = "Only say what would go"),
        ("force" = Option<bool>, Query, description = "Take the pinned jobs that are not known to run as ended"),
    ),
    responses((status = OK, body = Deletion)),
    security(("token" = [])),
)]
async fn delete_sweep(
    _: Writer,
    State(tuner): State<AppState>,
    Path(id): Path<String>,
    RawQuery(query): RawQuery,
) -> JsonResult<Deletion> {
    Ok(logged(tuner.service.delete_sweep(&id, delete_options(query)?).await?))
}

/// Delete all that is stored of a cluster.
#[utoipa::path(
    delete,
    path = "/v1/clusters/{cluster}",
    params(
        ("cluster" = String, Path),
        ("dryRun" = Option<bool>, Query, description = "Only say what would go"),
        ("force" = Option<bool>, Query, description = "Take the pinned jobs that are not known to run as ended"),
    ),
    responses((status = OK, body = Deletion)),
    security(("token" = [])),
)]
async fn delete_cluster(
    _: Writer,
    State(tuner): State<AppState>,
    Path(cluster): Path<String>,
    RawQuery(query): RawQuery,
) -> JsonResult<Deletion> {
    Ok(logged(tuner.service.delete_cluster(&cluster, delete_options(query)?).await?))
}

/// Get all that is stored of a cluster as one file. It holds sweeps' variables and pins' secrets.
#[utoipa::path(
    get,
    path = "/v1/clusters/{cluster}/export",
    params(("cluster" = String, Path)),
    responses((status = OK, body = String, content_type = "application/jsonl")),
    security(("token" = [])),
)]
async fn export_cluster(
    _: Writer,
    State(tuner): State<AppState>,
    Path(cluster): Path<String>,
) -> Result<impl IntoResponse, Problem> {
    let (sender, mut pieces) = mpsc::channel(2);
    let exporting = tokio::spawn(async move { tuner.service.export_cluster(&cluster, sender).await });
    let ending = async move {
        let ended =
            exporting.await.map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
        ended.map(|()| Vec::new()).map_err(Problem::from)
    };
    // A failure before the first piece still gets its status. A later one breaks the connection off.
    let body = match pieces.recv().await {
        None => Body::from(ending.await?),
        Some(first) => {
            let all = stream::iter([first]).chain(stream::poll_fn(move |context| pieces.poll_recv(context)));
            Body::from_stream(
                all.map(Ok).chain(stream::once(ending)).map(|piece| piece.map_err(|problem| problem.detail)),
            )
        }
    };
    Ok(([(header::CONTENT_TYPE, MEDIA_TYPE), (header::CACHE_CONTROL, "no-store")], body))
}

/// Create a cluster from an export: all of it, or nothing.
#[utoipa::path(
    post,
    path = "/v1/clusters",
    params(("force" = Option<bool>, Query, description = "Let revisions have numbers that deleted ones have had")),
    request_body(content = String, content_type = "application/jsonl"),
    responses((status = CREATED, body = TransferredCluster)),
    security(("token" = [])),
)]
async fn import_cluster(
    _: Writer,
    State(tuner): State<AppState>,
    RawQuery(query): RawQuery,
    body: Body,
) -> Result<(StatusCode, Json<TransferredCluster>), Problem> {
    let force = Parameters::new(query, &["force"])?.flag("force")?;
    let ((sender, pieces), mut body) = (mpsc::channel(2), body.into_data_stream());
    // It reads on after a refusal, since a client that is still sending would not see the answer.
    let receiving = async move {
        while let Ok(Some(Ok(piece))) = tokio::time::timeout(MAX_UPLOAD_PAUSE, body.next()).await {
            let _ = sender.send(piece.to_vec()).await;
        }
    };
    let (imported, ()) = tokio::join!(tuner.service.import_cluster(pieces, force), receiving);
    Ok((StatusCode::CREATED, Json(imported?)))
}
