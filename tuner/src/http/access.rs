//! Who may do what. The tuner's token allows anything, a sweep's or a job's token only its own work, and the read
//! token reads.

use std::net::IpAddr;

use axum::extract::{FromRequestParts, Path, Request};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use percent_encoding::percent_decode_str;
use ringtune_core::Invalid;

use super::problem::Problem;
use super::state::AppState;
use super::token::Token;
use crate::job::JobKey;

/// Whether a request carries the read token or the tuner's.
///
/// Browsers send a token as a password, and add it to other sites' requests too. So a password is good for no write.
pub(super) fn has_token(tuner: &AppState, headers: &HeaderMap) -> bool {
    let mut tokens = tuner.settings.read_token.iter().chain(&tuner.settings.token);
    tokens.any(|token| token.is_carried_by(headers) || token.is_password_of(headers))
}

/// Whether a request carries the token of sweep `id`, or the tuner's.
pub(super) fn is_agent_of(tuner: &AppState, headers: &HeaderMap, id: &str) -> bool {
    let token = tuner.settings.token.as_ref();
    token.is_some_and(|token| token.is_carried_by(headers) || token.for_sweep(id).is_carried_by(headers))
}

/// The job that a path of the API is about.
fn job_in(path: &str) -> Option<Result<JobKey, Invalid>> {
    let (cluster, rest) = path.strip_prefix("/v1/clusters/")?.split_once('/')?;
    let id = percent_decode_str(rest.strip_prefix("jobs/")?.split('/').next()?).decode_utf8();
    Some(id.map_err(|error| Invalid::new("job", error)).and_then(|id| JobKey::new(cluster, &id)))
}

/// Whether a request carries the token of `job`, or the tuner's.
fn is_collector_of(tuner: &AppState, headers: &HeaderMap, job: &JobKey) -> bool {
    let token = tuner.settings.token.as_ref();
    token.is_some_and(|token| {
        token.for_job(&job.cluster, &job.id).is_carried_by(headers) || token.is_carried_by(headers)
    })
}

/// The refusal of a request that may not read, if it is one. Writes are checked by their routes.
pub(super) fn refuse_reader(tuner: &AppState, request: &Request) -> Option<Response> {
    let (path, headers) = (request.uri().path(), request.headers());
    // The plan of an undo names the cluster's jobs, which are no business of a sweep's agents.
    let sweep = path.strip_prefix("/v1/sweeps/").filter(|rest| !rest.ends_with("/undo"));
    let sweep = sweep.and_then(|rest| rest.split('/').next());
    let check = path.strip_prefix("/v1/checks/").and_then(|rest| rest.split('/').next());
    if matches!(path, "/healthz" | "/readyz")
        || matches!(*request.method(), Method::POST | Method::PUT)
        || check.is_some_and(|id| is_check_agent_of(tuner, headers, id))
        || has_token(tuner, headers)
        || sweep.is_some_and(|id| is_agent_of(tuner, headers, id))
        || job_in(path).is_some_and(|job| job.is_ok_and(|job| is_collector_of(tuner, headers, &job)))
    {
        return None;
    }
    if tuner.settings.read_token.is_none() {
        return refuse_foreign_host(tuner, headers).map(Problem::into_response);
    }
    let detail = "reading needs the header `Authorization: Bearer TOKEN`, with the tuner's RINGTUNE_READ_TOKEN; \
                  in a browser, give that as the password, with any name";
    let mut response = Problem::new(StatusCode::UNAUTHORIZED, detail).into_response();
    response
        .headers_mut()
        .append(header::WWW_AUTHENTICATE, HeaderValue::from_static(r#"Basic realm="ringtune""#));
    Some(response)
}

/// A web site can point its own name at 127.0.0.1, and then read a local tuner from its visitors' browsers (DNS
/// rebinding). Such a request names that site as its host. With TLS, the certificate already stops it.
fn refuse_foreign_host(tuner: &AppState, headers: &HeaderMap) -> Option<Problem> {
    let given = headers.get(header::HOST).filter(|_| tuner.is_on_loopback && tuner.settings.tls.is_none())?;
    let authority = Authority::try_from(given.as_bytes()).ok();
    let host = authority.as_ref().map_or("", Authority::host).trim_end_matches('.').to_ascii_lowercase();
    let is_own = host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || host.rsplit('.').next() == Some("localhost")
        || tuner.settings.allowed_hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(&host));
    (!is_own).then(|| {
        let detail = format!(
            "this tuner listens on loopback and does not answer to the name {host:?}; use localhost, send a token, \
             or start it with --allow-host"
        );
        Problem::new(StatusCode::FORBIDDEN, detail)
    })
}

/// Proof that the request carries the tuner's token.
pub(super) struct Writer(pub(super) Token);

impl FromRequestParts<AppState> for Writer {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, tuner: &AppState) -> Result<Self, Problem> {
        let token = tuner_token(tuner)?;
        if !token.is_carried_by(&request.headers) {
            return Err(unauthorized("the tuner's RINGTUNE_TOKEN"));
        }
        Ok(Self(token.clone()))
    }
}

/// The id in the path, and proof that the request carries that sweep's token or the tuner's.
pub(super) struct AgentOf(pub(super) String);

impl FromRequestParts<AppState> for AgentOf {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, tuner: &AppState) -> Result<Self, Problem> {
        admitted_id(request, tuner, is_agent_of, "sweep").await.map(Self)
    }
}

/// The job in the path, and proof that the request carries that job's token or the tuner's.
pub(super) struct CollectorOf(pub(super) JobKey);

impl FromRequestParts<AppState> for CollectorOf {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, tuner: &AppState) -> Result<Self, Problem> {
        tuner_token(tuner)?;
        let job = job_in(request.uri.path()).unwrap_or_else(|| Err(Invalid::new("job", "is needed")))?;
        if !is_collector_of(tuner, &request.headers, &job) {
            return Err(unauthorized(
                "this job's RINGTUNE_JOB_TOKEN, which `ringtune jobs ID --token` prints, or the tuner's RINGTUNE_TOKEN",
            ));
        }
        Ok(Self(job))
    }
}

fn tuner_token(tuner: &AppState) -> Result<&Token, Problem> {
    let detail = "this tuner is read-only, because it was started without RINGTUNE_TOKEN";
    tuner.settings.token.as_ref().ok_or_else(|| Problem::new(StatusCode::FORBIDDEN, detail))
}

fn unauthorized(needed: &str) -> Problem {
    let detail = format!("writing needs the header `Authorization: Bearer TOKEN`, with {needed}");
    Problem::new(StatusCode::UNAUTHORIZED, detail)
}

/// Whether a request carries the token of check `id`, or the tuner's.
fn is_check_agent_of(tuner: &AppState, headers: &HeaderMap, id: &str) -> bool {
    let token = tuner.settings.token.as_ref();
    token.is_some_and(|token| token.is_carried_by(headers) || token.for_check(id).is_carried_by(headers))
}

/// The id in the path, and proof that the request carries that check's token or the tuner's.
pub(super) struct CheckAgentOf(pub(super) String);

impl FromRequestParts<AppState> for CheckAgentOf {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, tuner: &AppState) -> Result<Self, Problem> {
        admitted_id(request, tuner, is_check_agent_of, "check").await.map(Self)
    }
}

/// The id in the path, if the request may act for the agents of that sweep or check.
async fn admitted_id(
    request: &mut Parts,
    tuner: &AppState,
    is_admitted: fn(&AppState, &HeaderMap, &str) -> bool,
    what: &str,
) -> Result<String, Problem> {
    tuner_token(tuner)?;
    let path = Path::<String>::from_request_parts(request, tuner).await;
    let Path(id) = path.map_err(|rejection| Invalid::new("id", rejection))?;
    if !is_admitted(tuner, &request.headers, &id) {
        return Err(unauthorized(&format!("this {what}'s token or the tuner's RINGTUNE_TOKEN")));
    }
    Ok(id)
}
