//! The routes, their OpenAPI document, and what happens around every request.

use std::time::{Duration, Instant};

use axum::extract::{DefaultBodyLimit, MatchedPath, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use ringtune_core::MAX_DOCUMENT_BYTES;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, Ref, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::problem::{self, Problem};
use super::state::AppState;
use super::{
    access, agents, analysis, config, imports, job_pages, jobs, pages, revisions, short_ids, sweeps, upkeep,
};

const REQUEST_TIME: Duration = Duration::from_secs(30);

#[derive(utoipa::OpenApi)]
#[openapi(
    info(title = "ringtune", description = "Measured collective-communication settings, by cluster."),
    components(schemas(Problem))
)]
struct ApiDocument;

pub(super) fn router(tuner: AppState) -> Router {
    let (router, mut api) = OpenApiRouter::with_openapi(<ApiDocument as utoipa::OpenApi>::openapi())
        .routes(routes!(config::config))
        .routes(routes!(config::propose))
        .routes(routes!(revisions::clusters))
        .routes(routes!(revisions::revisions))
        .routes(routes!(revisions::revision))
        .routes(routes!(revisions::pinned_jobs))
        .routes(routes!(revisions::plan_rollback, revisions::rollback))
        .routes(routes!(revisions::approve))
        .routes(routes!(imports::import))
        .routes(routes!(analysis::explain))
        .routes(routes!(analysis::compare))
        .routes(routes!(analysis::fit))
        .routes(routes!(pages::report))
        .routes(routes!(pages::check_report))
        .routes(routes!(jobs::jobs))
        .routes(routes!(jobs::job))
        .routes(routes!(jobs::report))
        .routes(routes!(jobs::dump, jobs::keep_dump))
        .routes(routes!(jobs::findings))
        .routes(routes!(jobs::slow_hosts))
        .routes(routes!(jobs::usage))
        .routes(routes!(jobs::sweep_plans))
        .routes(routes!(sweeps::create, sweeps::list))
        .routes(routes!(sweeps::status, sweeps::create_as))
        .routes(routes!(sweeps::trials))
        .routes(routes!(sweeps::links))
        .routes(routes!(sweeps::suspend))
        .routes(routes!(sweeps::resume))
        .routes(routes!(agents::token))
        .routes(routes!(agents::join))
        .routes(routes!(agents::next))
        .routes(routes!(agents::report))
        .routes(routes!(healthz))
        .routes(routes!(readyz))
        .merge(super::checks::routes())
        .merge(upkeep::routes())
        .split_for_parts();
    describe_errors_and_token(&mut api);
    let router = router
        .merge(job_pages::routes())
        .merge(pages::routes())
        .route("/metrics", get(scrape))
        .merge(super::check_pages::routes())
        .route("/openapi.json", get(Json(api)))
        .fallback(pages::unknown)
        .layer(DefaultBodyLimit::max(MAX_DOCUMENT_BYTES))
        .layer(middleware::from_fn_with_state(tuner.clone(), around_request))
        .with_state(tuner.clone());
    // A router's own layers run only after it has chosen the route.
    Router::new()
        .fallback_service(router)
        .layer(middleware::map_request_with_state(tuner, short_ids::make_whole))
}

fn describe_errors_and_token(api: &mut utoipa::openapi::OpenApi) {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    api.components.get_or_insert_default().add_security_scheme("token", bearer);
    let content = Content::new(Some(Ref::from_schema_name("Problem")));
    let failure =
        ResponseBuilder::new().description("A failure").content(problem::MEDIA_TYPE, content).build();
    for operation in api
        .paths
        .paths
        .values_mut()
        .flat_map(|path| [&mut path.get, &mut path.post, &mut path.put, &mut path.delete])
        .flatten()
    {
        operation.responses.responses.insert("default".into(), failure.clone().into());
    }
}

/// Admits a request, bounds its time, counts it, and turns the framework's own errors into problems.
async fn around_request(State(tuner): State<AppState>, request: Request, next: Next) -> Response {
    let (start, route) = (Instant::now(), request.extensions().get::<MatchedPath>().cloned());
    let visitor = pages::Visitor::new(&tuner, request.uri(), request.headers());
    let is_long = route.as_ref().is_some_and(|route| upkeep::is_long(request.method(), route.as_str()));
    let time = if is_long { upkeep::LONG_REQUEST_TIME } else { REQUEST_TIME };
    let unresolved = || short_ids::problem(&request).map(|problem| visitor.refuse(problem));
    let refusal = access::refuse_reader(&tuner, &request).or_else(unresolved);
    let mut response = match refusal {
        Some(refusal) => refusal,
        None => tokio::time::timeout(time, next.run(request)).await.unwrap_or_else(|_| {
            visitor.refuse(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the request took too long"))
        }),
    };
    let status = response.status();
    let kind = response.headers().get(header::CONTENT_TYPE);
    if status.is_client_error()
        && kind.is_none_or(|kind| kind != problem::MEDIA_TYPE && kind != pages::MEDIA_TYPE)
    {
        let allowed = response.headers().get(header::ALLOW).cloned();
        let text = axum::body::to_bytes(response.into_body(), 4096).await.unwrap_or_default();
        let detail = match status {
            StatusCode::METHOD_NOT_ALLOWED => {
                "this route takes other methods; /openapi.json lists them".into()
            }
            StatusCode::PAYLOAD_TOO_LARGE => format!("a body may have {MAX_DOCUMENT_BYTES} bytes").into(),
            _ => String::from_utf8_lossy(&text),
        };
        response = Problem::new(status, detail).into_response();
        response.headers_mut().extend(allowed.map(|methods| (header::ALLOW, methods)));
    }
    tuner.metrics.count_request(
        route.as_ref().map_or("unknown", MatchedPath::as_str),
        status,
        start.elapsed(),
    );
    response
}

async fn scrape(State(tuner): State<AppState>) -> Result<impl IntoResponse, Problem> {
    let body = tuner.metrics.scrape(&tuner.service).await;
    let body = body.map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], body))
}

/// Check that the process is alive.
#[utoipa::path(get, path = "/healthz", responses((status = OK, body = String)))]
async fn healthz() -> &'static str {
    "ok\n"
}

/// Check that the database takes writes, which new jobs need.
#[utoipa::path(get, path = "/readyz", responses((status = OK, body = String)))]
async fn readyz(State(tuner): State<AppState>) -> Result<&'static str, Problem> {
    tuner.readiness.check(tuner.service.store()).await?;
    Ok("ok\n")
}
