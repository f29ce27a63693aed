//! The routes of the web pages. Each gathers what its page shows, and a failure is a page too.

use axum::Router;
use axum::extract::{Path, RawQuery, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use ringtune_api::FromJobs;
use ringtune_core::{Invalid, Shape, check_name};

use super::parameters::Parameters;
use super::problem::Problem;
use super::state::AppState;
use crate::clock::now;
use crate::overview::ClusterOverview;
use crate::pages::glance::Glance;
use crate::pages::{self, POLICY, Page, Site};
use crate::{Error, ProfileFigures, Service};

pub(super) const MEDIA_TYPE: &str = "text/html; charset=utf-8";
const LATEST_SWEEPS: u32 = 8;
const SWEEPS_PER_PAGE: u32 = 50;
const REVISIONS_PER_PAGE: u32 = 20;

/// What a page is made from.
struct PageRequest {
    service: Service,
    site: Site,
    /// The cluster or sweep in the path.
    name: String,
    query: Option<String>,
}

pub(super) fn routes() -> Router<AppState> {
    fn page<Made>(make: fn(PageRequest) -> Made) -> axum::routing::MethodRouter<AppState>
    where
        Made: Future<Output = Result<Page, Error>> + Send + 'static,
    {
        get(move |State(tuner): State<AppState>, uri: Uri| async move {
            // A valid name needs no decoding, and any other is refused as it stands.
            let (site, name) =
                (site_of(&tuner, &uri), uri.path().split('/').nth(2).unwrap_or_default().into());
            let query = uri.query().map(String::from);
            show(
                &site,
                make(PageRequest { service: tuner.service.clone(), site: site.clone(), name, query }).await,
            )
        })
    }
    Router::new()
        .route("/", page(overview))
        .route("/sweeps", page(sweeps))
        .route("/sweeps/{id}", page(sweep))
        .route("/clusters/{cluster}", page(cluster))
        .route("/clusters/{cluster}/profile", page(profile))
        .route("/clusters/{cluster}/evidence", page(evidence))
        .route("/algorithms", page(algorithms))
}

pub(super) fn site_of(tuner: &AppState, uri: &Uri) -> Site {
    Site::seen_from(uri.path(), tuner.service.storage_flag(), tuner.settings.token.is_some())
}

/// The page, or one that says why there is none.
pub(super) fn show(site: &Site, page: Result<Page, Error>) -> Response {
    match page {
        Ok(page) => respond(StatusCode::OK, page.render(site)),
        Err(error) => fail(site, &error.into()),
    }
}

fn respond(status: StatusCode, document: String) -> Response {
    let headers = [
        (header::CONTENT_TYPE, MEDIA_TYPE),
        (header::CONTENT_SECURITY_POLICY, &POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    (status, headers, document).into_response()
}

fn fail(site: &Site, Problem { status, detail, .. }: &Problem) -> Response {
    let code = StatusCode::from_u16(*status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let mut response = respond(code, pages::failure(site, *status, detail).render(site));
    if code == StatusCode::SERVICE_UNAVAILABLE {
        response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("2"));
    }
    response
}

/// How to answer a request that no route answers: a browser gets a page, and a program a problem.
pub(super) struct Visitor(Option<Site>);

impl Visitor {
    pub(super) fn new(tuner: &AppState, uri: &Uri, headers: &HeaderMap) -> Self {
        let accepted = headers.get(header::ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
        Self(accepted.contains("text/html").then(|| site_of(tuner, uri)))
    }

    pub(super) fn refuse(&self, problem: Problem) -> Response {
        match &self.0 {
            Some(site) => fail(site, &problem),
            None => problem.into_response(),
        }
    }
}

pub(super) async fn unknown(State(tuner): State<AppState>, uri: Uri, headers: HeaderMap) -> Response {
    let visitor = Visitor::new(&tuner, &uri, &headers);
    let detail = if visitor.0.is_some() {
        "there is no such page"
    } else {
        "there is no such route; /openapi.json lists them"
    };
    visitor.refuse(Problem::new(StatusCode::NOT_FOUND, detail))
}

/// Get a sweep or an import as one HTML file that needs nothing else.
#[utoipa::path(
    get,
    path = "/v1/clusters/{cluster}/report",
    params(
        ("cluster" = String, Path),
        ("sweep" = Option<String>, Query, description = "A sweep's id or name. By default, the cluster's latest that succeeded"),
    ),
    responses((status = OK, body = String, content_type = "text/html")),
)]
pub(super) async fn report(
    State(tuner): State<AppState>,
    Path(cluster): Path<String>,
    RawQuery(query): RawQuery,
) -> Result<Response, Problem> {
    let sweep = Parameters::new(query, &["sweep"])?.get::<String>("sweep")?;
    Ok(respond(StatusCode::OK, tuner.service.html_report(&cluster, sweep.as_deref()).await?))
}

/// Get a check of the fabric as one HTML file that needs nothing else.
#[utoipa::path(
    get,
    path = "/v1/clusters/{cluster}/check-report",
    params(
        ("cluster" = String, Path),
        ("check" = Option<String>, Query, description = "A check's id. By default, the cluster's latest that has ended"),
    ),
    responses((status = OK, body = String, content_type = "text/html")),
)]
pub(super) async fn check_report(
    State(tuner): State<AppState>,
    Path(cluster): Path<String>,
    RawQuery(query): RawQuery,
) -> Result<Response, Problem> {
    let check = Parameters::new(query, &["check"])?.get::<String>("check")?;
    Ok(respond(StatusCode::OK, tuner.service.check_report(&cluster, check.as_deref()).await?))
}

async fn overview(PageRequest { service, site, .. }: PageRequest) -> Result<Page, Error> {
    let mut glance = Glance::new(service.recent_jobs(false).await?, service.cluster_health().await?);
    let days = FromJobs::default().days;
    for name in service.clusters_with_usage(days).await? {
        glance.add_usage(
            &site,
            &service.usage(&name, days).await?,
            service.unchecked_slow_hosts(&name).await?,
        );
    }
    let mut clusters = pages::overview::OverviewPage::new(glance);
    for (_, activity) in service.activity().await?.into_iter().filter(|(name, _)| !name.is_empty()) {
        clusters.add(&site, &service.overview(activity).await?, now());
    }
    Ok(clusters.page(&site, &service.sweep_entries(None, None, LATEST_SWEEPS).await?))
}

async fn sweeps(PageRequest { service, site, query, .. }: PageRequest) -> Result<Page, Error> {
    let parameters = Parameters::new(query, &["cluster", "before"])?;
    let (cluster, before) = (parameters.get::<String>("cluster")?, parameters.get::<String>("before")?);
    let mut entries =
        service.sweep_entries(cluster.as_deref(), before.as_deref(), SWEEPS_PER_PAGE + 1).await?;
    let has_more = entries.len() > SWEEPS_PER_PAGE as usize;
    entries.truncate(SWEEPS_PER_PAGE as usize);
    let last = entries.last().filter(|_| has_more);
    let older = last
        .map(|last| format!("cluster={}&before={}", cluster.as_deref().unwrap_or_default(), last.status.id));
    Ok(pages::sweeps::page(&site, cluster.as_deref(), &entries, older))
}

async fn sweep(PageRequest { service, site, name, .. }: PageRequest) -> Result<Page, Error> {
    let entry = service.sweep_entry(&name).await?;
    Ok(pages::sweep::page(&site, &entry, &service.remaining_trials(&entry.status.id).await?))
}

async fn overview_of(service: &Service, name: &str) -> Result<ClusterOverview, Error> {
    let activity = service.activity().await?.remove(name);
    service.overview(activity.ok_or_else(|| Error::NotFound(format!("there is no cluster {name}")))?).await
}

async fn cluster(PageRequest { service, site, name, query }: PageRequest) -> Result<Page, Error> {
    let parameters = Parameters::new(query, &["revision", "newest"])?;
    let wanted: Option<u64> = parameters.number("revision")?;
    let latest = &service.sweep_entries(Some(&name), None, LATEST_SWEEPS).await?;
    let overview = &overview_of(&service, &name).await?;
    let (cluster, published) = &service.published(&name, wanted).await?;
    let around_wanted = wanted.map(|number| number.saturating_add(u64::from(REVISIONS_PER_PAGE / 4)));
    let newest = parameters.number("newest")?.or(around_wanted).unwrap_or(cluster.latest_revision);
    let mut revisions = service.revisions(&name, newest, REVISIONS_PER_PAGE + 1).await?;
    let older = revisions.get(REVISIONS_PER_PAGE as usize).map(|one| one.revision);
    revisions.truncate(REVISIONS_PER_PAGE as usize);
    let rollback = match pages::revision::rollback_target(cluster, published) {
        Some(target) => match service.plan_rollback(&name, Some(target), false).await {
            Err(Error::Conflict(cause)) => Some(Err(cause)),
            plan => Some(Ok(plan?)),
        },
        None => None,
    };
    let shown = pages::revision::RevisionView {
        cluster,
        published,
        parent: &service.revision(&name, Some(published.parent())).await?.profiles,
        rollback,
    };
    let figures = &service.revision_figures(&name, published.number()).await?;
    let view = pages::cluster::ClusterView {
        overview,
        shown,
        is_chosen: wanted.is_some(),
        figures,
        revisions: &revisions,
        older,
        latest,
        now: now(),
    };
    Ok(pages::cluster::page(&site, view))
}

const PROFILE_PARAMETERS: [&str; 5] = ["backend", "nodes", "ranks", "fingerprint", "revision"];

/// A fingerprint's id, which pages put in their links.
fn fingerprint(parameters: &Parameters) -> Result<Option<String>, Invalid> {
    let id = parameters.get::<String>("fingerprint")?.map(|id| id.to_ascii_lowercase());
    id.as_ref().map_or(Ok(()), |id| check_name("fingerprint", id)).map(|()| id)
}

async fn profile(PageRequest { service, site, name, query }: PageRequest) -> Result<Page, Error> {
    let parameters = Parameters::new(query, &PROFILE_PARAMETERS)?;
    let (backend, nodes, ranks) =
        (parameters.needed("backend")?, parameters.needed("nodes")?, parameters.needed("ranks")?);
    let (shape, id) = (Shape { backend, nodes, ranks }, fingerprint(&parameters)?);
    let (cluster, published) = &service.published(&name, parameters.number("revision")?).await?;
    let figures = service.revision_figures(&name, published.number()).await?;
    let is_wanted = |(_, one): &(_, &ProfileFigures)| {
        one.shape == shape && id.as_ref().is_none_or(|id| *id == one.fingerprint)
    };
    let (profile, figures) = published.profiles.iter().zip(&*figures).find(is_wanted).ok_or_else(|| {
        Error::NotFound(format!(
            "revision {} of cluster {name} has no such profile for {shape}",
            published.number()
        ))
    })?;
    let is_stale = overview_of(&service, &name).await?.stale_profiles().any(|stale| stale == profile);
    let earlier = &service.revision(&name, Some(published.parent())).await?.profiles;
    Ok(pages::profile::page(
        &site,
        pages::profile::ProfileView { cluster, published, profile, figures, is_stale, earlier },
    ))
}

async fn evidence(PageRequest { service, site, name, query }: PageRequest) -> Result<Page, Error> {
    let parameters = Parameters::new(
        query,
        &[&PROFILE_PARAMETERS[..], &["collective", "bytes", "sweep", "rule"]].concat(),
    )?;
    let (call, id) = (super::analysis::read_explain_query(&parameters)?, fingerprint(&parameters)?);
    let explanation =
        service.explain_on(&name, &call, id.as_deref(), parameters.get("rule")?.unwrap_or(false)).await?;
    Ok(pages::evidence::page(&site, &explanation, id.as_deref()))
}

async fn algorithms(PageRequest { site, query, .. }: PageRequest) -> Result<Page, Error> {
    let parameters = Parameters::new(query, &["collective", "algorithm", "ranks", "nodes"])?;
    let request = pages::algorithm::AlgorithmQuery {
        collective: parameters.get("collective")?,
        algorithm: parameters.get("algorithm")?,
        ranks: parameters.number("ranks")?,
        nodes: parameters.number("nodes")?,
    };
    Ok(pages::algorithm::page(&site, request)?)
}
