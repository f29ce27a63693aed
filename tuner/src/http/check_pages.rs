//! The routes of the pages about fabric checks.

use std::time::SystemTime;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::Uri;
use axum::response::Response;
use axum::routing::get;

use super::pages::{show, site_of};
use super::state::AppState;
use crate::pages::checks;

const LATEST_CHECKS: u32 = 50;

pub(super) fn routes() -> Router<AppState> {
    Router::new()
        .route("/checks", get(overview))
        .route("/checks/{id}", get(check))
        .route("/clusters/{cluster}/nodes", get(nodes))
        .route("/clusters/{cluster}/nodes/{node}", get(node))
}

async fn overview(State(tuner): State<AppState>, uri: Uri) -> Response {
    let (site, service) = (site_of(&tuner, &uri), &tuner.service);
    let page = async {
        let (clusters, latest) =
            (service.cluster_health().await?, service.check_headers(None, LATEST_CHECKS).await?);
        Ok(checks::overview::page(&site, &clusters, &latest))
    };
    show(&site, page.await)
}

async fn check(State(tuner): State<AppState>, uri: Uri, Path(id): Path<String>) -> Response {
    let (site, check) = (site_of(&tuner, &uri), tuner.service.check(&id, SystemTime::now()).await);
    show(&site, check.map(|check| checks::check::page(&site, &check, &[])))
}

async fn nodes(State(tuner): State<AppState>, uri: Uri, Path(cluster): Path<String>) -> Response {
    let (site, nodes) = (site_of(&tuner, &uri), tuner.service.node_health(&cluster).await);
    show(&site, nodes.map(|nodes| checks::nodes::list_page(&site, &cluster, &nodes)))
}

async fn node(
    State(tuner): State<AppState>,
    uri: Uri,
    Path((cluster, node)): Path<(String, String)>,
) -> Response {
    let (site, history) =
        (site_of(&tuner, &uri), tuner.service.node_history(&cluster, &node, LATEST_CHECKS).await);
    show(&site, history.map(|history| checks::nodes::page(&site, &cluster, &node, &history)))
}
