//! Putting whole ids in place of short ones, before a request is routed. Routes and tokens then see only whole ids.

use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::{Method, Uri};

use super::access::has_token;
use super::problem::Problem;
use super::state::AppState;
use crate::Error;
use crate::ids::may_be_short;
use crate::store::ids::IdKind;

const SEARCH_TIME: Duration = Duration::from_secs(10);
const PREFIXES: [(&str, IdKind); 4] = [
    ("/sweeps/", IdKind::Sweep),
    ("/v1/sweeps/", IdKind::Sweep),
    ("/checks/", IdKind::Check),
    ("/v1/checks/", IdKind::Check),
];

/// Why a request's id could not be made whole. It can name other ids, so it waits until the request is admitted.
#[derive(Clone)]
struct UnresolvedId(Problem);

pub(super) async fn make_whole(State(tuner): State<AppState>, mut request: Request) -> Request {
    let path = request.uri().path();
    // A PUT chooses a new id.
    let found = PREFIXES.into_iter().find(|(prefix, _)| path.starts_with(prefix));
    let Some((prefix, kind)) = found.filter(|_| request.method() != Method::PUT) else { return request };
    let word = path[prefix.len()..].split('/').next().unwrap_or_default().to_owned();
    if !may_be_short(&word) {
        return request;
    }
    let searching = tokio::time::timeout(SEARCH_TIME, Box::pin(tuner.service.whole_id(kind, &word)));
    match searching.await.unwrap_or(Err(Error::Silent)) {
        Ok(id) => {
            let target = request.uri().path_and_query().map_or("", |target| target.as_str());
            if let Ok(uri) = format!("{prefix}{id}{}", &target[prefix.len() + word.len()..]).parse::<Uri>() {
                *request.uri_mut() = uri;
            }
        }
        // A POST is admitted only by its route, which will refuse this one.
        Err(Error::Conflict(_))
            if request.method() == Method::POST && !has_token(&tuner, request.headers()) => {}
        Err(error) => drop(request.extensions_mut().insert(UnresolvedId(error.into()))),
    }
    request
}

/// Why the request's id could not be made whole, if that is so.
pub(super) fn problem(request: &Request) -> Option<Problem> {
    request.extensions().get().map(|UnresolvedId(problem)| problem.clone())
}
