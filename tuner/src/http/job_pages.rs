//! The routes of the pages about jobs.

use axum::Router;
use axum::extract::{Path, State};
use axum::http::Uri;
use axum::response::Response;
use axum::routing::get;
use ringtune_api::FromJobs;

use super::pages::{show, site_of};
use super::parameters::Parameters;
use super::state::AppState;
use crate::pages::jobs::{self, JobList};
use crate::pages::{Page, Site};
use crate::{Error, Service};

const JOBS_PER_PAGE: u32 = 50;

pub(super) fn routes() -> Router<AppState> {
    Router::new()
        .route("/jobs", get(all_jobs))
        .route("/clusters/{cluster}/jobs", get(jobs_of_cluster))
        .route("/clusters/{cluster}/jobs/{id}", get(job))
}

async fn all_jobs(State(tuner): State<AppState>, uri: Uri) -> Response {
    let site = site_of(&tuner, &uri);
    show(&site, list(&tuner.service, &site, None, &uri).await)
}

async fn jobs_of_cluster(State(tuner): State<AppState>, Path(cluster): Path<String>, uri: Uri) -> Response {
    let site = site_of(&tuner, &uri);
    show(&site, list(&tuner.service, &site, Some(&cluster), &uri).await)
}

async fn job(
    State(tuner): State<AppState>,
    Path((cluster, id)): Path<(String, String)>,
    uri: Uri,
) -> Response {
    let site = site_of(&tuner, &uri);
    show(&site, tuner.service.job(&cluster, &id).await.map(|job| jobs::job_page(&site, &job)))
}

async fn list(service: &Service, site: &Site, cluster: Option<&str>, uri: &Uri) -> Result<Page, Error> {
    let offset: u32 =
        Parameters::new(uri.query().map(String::from), &["offset"])?.number("offset")?.unwrap_or(0);
    let (mut found, days) =
        (service.jobs(cluster, offset, JOBS_PER_PAGE + 1).await?, FromJobs::default().days);
    let next = (found.len() > JOBS_PER_PAGE as usize).then(|| offset.saturating_add(JOBS_PER_PAGE));
    found.truncate(JOBS_PER_PAGE as usize);
    let list = JobList { jobs: &found, next };
    Ok(match cluster {
        Some(name) => jobs::cluster_page(site, list, &service.usage(name, days).await?),
        None => jobs::all_page(site, list, &service.clusters_with_usage(days).await?),
    })
}
