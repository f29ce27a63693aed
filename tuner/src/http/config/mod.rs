//! The route that jobs fetch their profiles from.

mod selection;

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{Path, RawQuery, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use ringtune_core::{Backend, Shape, check_name};
use selection::{Config, Selection};

use super::Tuner;
use super::parameters::Parameters;
use super::problem::Problem;

const PARAMETERS: [&str; 10] = [
    "backend",
    "nodes",
    "ranks",
    "fingerprint",
    "format",
    "workload",
    "job",
    "revision",
    "ncclVersion",
    "gpu",
];
const ANSWERS_BYTES: u64 = 24 << 20;

/// What every fetch of one revision with the same parameters gets.
struct Answer {
    has_profile: bool,
    /// The shapes that the job is refused.
    stale: Vec<Shape>,
    fit: String,
    media_type: &'static str,
    /// The ETag and the body.
    content: Result<(String, Bytes), Problem>,
}

/// All that an answer depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Question {
    cluster: String,
    /// The revision's serial number in the catalog.
    revision: u64,
    words: [Option<String>; 8],
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<Question, Arc<Answer>> for ByBytes {
    fn weight(&self, question: &Question, answer: &Arc<Answer>) -> u64 {
        let content =
            answer.content.as_ref().map_or_else(|problem| 2 * problem.detail.len(), |(_, body)| body.len());
        let words: usize = question.words.iter().flatten().map(String::len).sum();
        (1024 + words + answer.fit.len() + content) as u64
    }
}

/// Answers that have been given. Revisions never change, so none can go stale.
pub(super) struct Answers(Cache<Question, Arc<Answer>, ByBytes>);

impl Default for Answers {
    fn default() -> Self {
        // Few expected items make few shards, each with room for the largest answers.
        Self(Cache::with_weighter(128, ANSWERS_BYTES, ByBytes))
    }
}

impl Answer {
    fn respond(&self, revision: u64, request: &HeaderMap) -> Response {
        let headers = [
            ("ringtune-revision", &*revision.to_string()),
            ("ringtune-fit", &self.fit),
            ("cache-control", "no-cache"),
        ];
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

/// Fetch a profile, or all of a revision's.
#[utoipa::path(
    get,
    path = "/v1/clusters/{cluster}/config",
    params(
        ("cluster" = String, Path),
        ("backend" = Option<Backend>, Query, description = "Needed with `nodes` and `ranks`"),
        ("nodes" = Option<u32>, Query),
        ("ranks" = Option<u32>, Query, description = "The ranks on all nodes together"),
        ("job" = Option<String>, Query, description = "Pins this job to one revision, or renews its pin"),
        ("revision" = Option<u64>, Query, description = "By default the job's, or the current one"),
        ("fingerprint" = Option<String>, Query, description = "A fingerprint's id. By default, the newest profile"),
        ("format" = Option<String>, Query, description = "`json` (the default), `yaml`, `env` or `csv`. With `workload`, also `ddp`, `deepspeed`, `megatron` or `horovod`"),
        ("workload" = Option<String>, Query, description = "The job's workloads, with commas between. Their rules join the profile's, and other workloads' buckets are left out"),
        ("ncclVersion" = Option<String>, Query, description = "The job's NCCL, as in 2.27.5"),
        ("gpu" = Option<String>, Query, description = "The job's GPU model. A profile of another is stale, and is left out"),
    ),
    responses(
        (status = OK, body = Config, headers(("Ringtune-Revision" = u64), ("Ringtune-Fit" = String), ("ETag" = String))),
        (status = NOT_MODIFIED, description = "`If-None-Match` holds the current `ETag`"),
    ),
)]
pub(super) async fn config(
    State(tuner): State<Tuner>,
    Path(cluster): Path<String>,
    RawQuery(query): RawQuery,
    request: HeaderMap,
) -> Result<Response, Problem> {
    check_name("cluster", &cluster)?;
    let parameters = Parameters::new(query, &PARAMETERS)?;
    let (mut selection, wanted) = (Selection::read(&parameters)?, parameters.number("revision")?);
    // The pin is made even for an untuned shape, or a later rank could get rules that this one lacks.
    let number = match (parameters.text("job"), wanted) {
        (Some(job), _) => {
            let pin = tuner.catalog.pin(&cluster, job, wanted, &selection.job).await?;
            selection.job = pin.traits;
            pin.revision
        }
        (None, Some(number)) => number,
        (None, None) => tuner.catalog.current(&cluster).await?,
    };
    let known = tuner.catalog.revision(&cluster, number).await?;
    let words = std::array::from_fn(|index| match index {
        6 => selection.job.gpu.clone(),
        7 => selection.job.version.map(|version| version.to_string()),
        _ => parameters.text(PARAMETERS[index]).map(String::from),
    });
    let question = Question { cluster, revision: known.serial, words };
    let make = async { Ok::<_, Infallible>(Arc::new(selection.answer(&question.cluster, &known.revision))) };
    let Ok(answer) = tuner.answers.0.get_or_insert_async(&question, make).await;
    tuner.fetches.count(&question.cluster, number, answer.has_profile, &answer.stale);
    Ok(answer.respond(number, &request))
}
