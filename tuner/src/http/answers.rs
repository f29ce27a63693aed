//! Rendered answers to fetches, and their cache.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use ringtune_core::Shape;

use super::problem::Problem;

const MAX_CACHED_BYTES: u64 = 24 << 20;

/// What every fetch of one revision with the same parameters gets.
pub(super) struct ConfigAnswer {
    pub(super) has_profile: bool,
    /// The shapes that the job is refused.
    pub(super) stale: Vec<Shape>,
    /// The `Ringtune-Fit` header.
    pub(super) fit: String,
    pub(super) media_type: &'static str,
    /// The ETag and the body.
    pub(super) content: Result<(String, Bytes), Problem>,
}

impl ConfigAnswer {
    pub(super) fn respond(&self, request: &HeaderMap) -> Response {
        let headers = [("ringtune-fit", &*self.fit), ("cache-control", "no-cache")];
        let (tag, body) = match &self.content {
            Ok((tag, body)) => (tag.as_str(), body),
            Err(problem) => return (headers, problem.clone()).into_response(),
        };
        let known =
            request.get(header::IF_NONE_MATCH).and_then(|value| value.to_str().ok()).unwrap_or_default();
        if known.split(',').any(|known| known.trim().trim_start_matches("W/") == tag) {
            return (StatusCode::NOT_MODIFIED, headers, [(header::ETAG, tag)]).into_response();
        }
        (headers, [(header::ETAG, tag), (header::CONTENT_TYPE, self.media_type)], body.clone())
            .into_response()
    }
}

/// All that an answer depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct AnswerKey {
    pub(super) cluster: String,
    /// The revision's serial number in the catalog.
    pub(super) revision: u64,
    pub(super) parameters: [Option<String>; 8],
}

#[derive(Clone)]
struct AnswerWeight;

impl Weighter<AnswerKey, Arc<ConfigAnswer>> for AnswerWeight {
    fn weight(&self, key: &AnswerKey, answer: &Arc<ConfigAnswer>) -> u64 {
        let content =
            answer.content.as_ref().map_or_else(|problem| 2 * problem.detail.len(), |(_, body)| body.len());
        let parameters: usize = key.parameters.iter().flatten().map(String::len).sum();
        (1024 + parameters + answer.fit.len() + content) as u64
    }
}

/// Answers that have been given. Revisions never change, so none can go stale.
pub(super) struct Answers(Cache<AnswerKey, Arc<ConfigAnswer>, AnswerWeight>);

impl Default for Answers {
    fn default() -> Self {
        // Few expected items make few shards, each with room for the largest answers.
        Self(Cache::with_weighter(128, MAX_CACHED_BYTES, AnswerWeight))
    }
}

impl Answers {
    /// Of all fetches that wait for one answer, only the first runs `render`.
    pub(super) async fn get(
        &self,
        key: &AnswerKey,
        render: impl FnOnce() -> ConfigAnswer,
    ) -> Arc<ConfigAnswer> {
        let Ok(answer) =
            self.0.get_or_insert_async(key, async { Ok::<_, Infallible>(Arc::new(render())) }).await;
        answer
    }
}
