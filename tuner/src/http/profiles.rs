//! The routes that jobs and platform engineers use: profiles, revisions and rollback.

use std::hash::{DefaultHasher, Hasher};
use std::time::SystemTime;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, RawQuery, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use ringtune_model::{
    Backend, Cluster, Export, Format, Invalid, JobTraits, Profile, Revision, Shape, USUAL_DIRECTORY,
    Workloads, read_document, to_yaml,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Tuner;
use super::access::Writer;
use super::fetches::Fetches;
use super::parameters::Parameters;
use super::problem::Problem;
use crate::{Error, RevisionSummary};

const REVISION_HEADER: &str = "ringtune-revision";
const FIT_HEADER: &str = "ringtune-fit";
/// Proxies limit the size of headers.
const MOST_STALE_NAMED: usize = 4;

/// One profile, or without `nodes` and `ranks`, the list of them. The other formats have forms of their own.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum Config {
    One(Box<Profile>),
    All(Vec<Profile>),
    Text(String),
}

struct Selection {
    backend: Option<Backend>,
    shape: Option<Shape>,
    fingerprint: Option<String>,
    format: Format,
    workloads: Option<Workloads>,
    /// What the job runs on: as its pin has it, if it has one.
    job: JobTraits,
}

impl Selection {
    fn read(parameters: &Parameters) -> Result<Self, Invalid> {
        let backend = parameters.get("backend")?;
        let shape = match (backend, parameters.number("nodes")?, parameters.number("ranks")?) {
            (_, None, None) => None,
            (Some(backend), Some(nodes), Some(ranks)) => Some(Shape { backend, nodes, ranks }),
            (_, None, _) => return Err(Invalid::new("nodes", "is needed with ranks")),
            (_, _, None) => {
                return Err(Invalid::new(
                    "ranks",
                    "is needed with nodes, and counts the ranks on all of them",
                ));
            }
            (None, ..) => {
                return Err(Invalid::new(
                    "backend",
                    "is needed with nodes and ranks; choose from Cpu, Cuda, Nccl",
                ));
            }
        };
        let format = parameters.get("format")?.unwrap_or_default();
        if matches!(format, Format::Env | Format::Csv)
            && backend.is_some_and(|backend| backend != Backend::Nccl)
        {
            return Err(Invalid::new("format", format!("{format} is for Nccl only; choose from Json, Yaml")));
        }
        let workloads = parameters.get("workload")?;
        if format.framework().is_some() && workloads.is_none() {
            return Err(Invalid::new("workload", format!("is needed with the format {format}")));
        }
        let job =
            JobTraits { version: parameters.get("ncclVersion")?, gpu: parameters.get("gpu")?, shape: None };
        if job.gpu.as_ref().is_some_and(|gpu| gpu.len() > 256 || gpu.contains(char::is_control)) {
            return Err(Invalid::new("gpu", "must be a GPU's model, in at most 256 bytes of text"));
        }
        Ok(Self { backend, shape, fingerprint: parameters.get("fingerprint")?, format, workloads, job })
    }

    fn matches(&self, profile: &Profile) -> bool {
        let fingerprint =
            |id: &String| profile.fingerprint.as_ref().is_some_and(|own| own.id().eq_ignore_ascii_case(id));
        self.backend.is_none_or(|backend| backend == profile.backend)
            && self.shape.is_none_or(|shape| shape == profile.shape())
            && self.fingerprint.as_ref().is_none_or(fingerprint)
    }

    /// Each wanted shape that has only profiles of another GPU model or NCCL, and why it gets none.
    fn stale(&self, revision: &Revision) -> Vec<(Shape, String)> {
        let wanted = revision.profiles.iter().filter(|profile| self.matches(profile));
        let is_served =
            |shape| wanted.clone().any(|other| other.shape() == shape && self.job.staleness(other).is_none());
        wanted
            .clone()
            .filter(|profile| !is_served(profile.shape()))
            .filter_map(|profile| Some((profile.shape(), self.job.staleness(profile)?)))
            .collect()
    }

    /// The named workloads that no profile in the answer has buckets for.
    fn untuned(&self, revision: &Revision) -> Vec<&str> {
        let fits = |profile: &&Profile| self.matches(profile) && self.job.staleness(profile).is_none();
        self.workloads
            .as_ref()
            .map_or(Vec::new(), |named| named.untuned(revision.profiles.iter().filter(fits)))
    }

    fn count(&self, fetches: &Fetches, cluster: &str, revision: &Revision) {
        let stale: Vec<_> = self.stale(revision).into_iter().map(|(shape, _)| shape).collect();
        let is_given = |profile: &Profile| self.matches(profile) && !stale.contains(&profile.shape());
        fetches.count(cluster, revision.number, revision.profiles.iter().any(is_given), &stale);
    }

    /// What the answer was chosen by, and what was left out, encoded as a query is.
    fn verdict(&self, revision: &Revision) -> String {
        let stated = [
            ("gpu", self.job.gpu.clone()),
            ("ncclVersion", self.job.version.map(|version| version.to_string())),
        ];
        let stale = self
            .stale(revision)
            .into_iter()
            .take(MOST_STALE_NAMED)
            .map(|(_, why)| ("stale", why.chars().take(300).collect()));
        let untuned = self
            .untuned(revision)
            .into_iter()
            .take(MOST_STALE_NAMED)
            .map(|name| ("untunedWorkload", name.into()));
        let pairs =
            stated.into_iter().filter_map(|(name, value)| Some((name, value?))).chain(stale).chain(untuned);
        url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
    }

    fn apply(&self, cluster: &str, mut revision: Revision) -> Result<Config, Problem> {
        if let Some(workloads) = &self.workloads {
            revision.profiles.iter_mut().for_each(|profile| profile.fit_workloads(workloads));
        }
        if !matches!(self.format, Format::Json | Format::Yaml) {
            return self.export(revision);
        }
        let stale = self.stale(&revision);
        let (mut found, others): (Vec<_>, Vec<_>) = revision
            .profiles
            .into_iter()
            .partition(|profile| self.matches(profile) && self.job.staleness(profile).is_none());
        let Some(shape) = self.shape else {
            return Ok(Config::All(found));
        };
        if !found.is_empty() {
            return Ok(Config::One(Box::new(found.swap_remove(0))));
        }
        if let Some((_, why)) = stale.first() {
            return Err(Problem::new(
                StatusCode::NOT_FOUND,
                format!("revision {} is stale for this job: {why}", revision.number),
            ));
        }
        let mut tuned: Vec<_> = others.iter().map(Profile::shape).collect();
        tuned.sort_by_key(|shape| (shape.backend, shape.nodes, shape.ranks));
        tuned.dedup();
        let names: Vec<_> = tuned.iter().map(Shape::to_string).collect();
        let detail = format!(
            "revision {} of cluster {cluster} has no profile for {shape}{}; tuned: {}",
            revision.number,
            if tuned.contains(&shape) { " with that fingerprint" } else { "" },
            if names.is_empty() { "nothing".into() } else { names.join(", ") },
        );
        let mut problem = Problem::new(StatusCode::NOT_FOUND, detail);
        problem.tuned = Some(tuned);
        Err(problem)
    }

    /// An untuned shape or version gets a file that changes nothing and says why, so that no job stops.
    fn export(&self, mut revision: Revision) -> Result<Config, Problem> {
        let wider = Self {
            shape: None,
            fingerprint: self.fingerprint.clone(),
            workloads: None,
            job: JobTraits::default(),
            ..*self
        };
        revision.profiles.retain(|profile| wider.matches(profile));
        let job = JobTraits { shape: self.shape.map(|shape| (shape.nodes, shape.ranks)), ..self.job.clone() };
        let export = Export { profiles: &revision.profiles, job, directory: USUAL_DIRECTORY };
        Ok(Config::Text(export.render(self.format)?))
    }

    fn answer(&self, config: &Config, request: &HeaderMap) -> Result<Response, Problem> {
        let body = match (config, self.format) {
            (Config::Text(text), _) => text.clone(),
            (_, Format::Yaml) => to_yaml(config)?,
            _ => serde_json::to_string(config).map_err(Error::from)? + "\n",
        };
        let mut hasher = DefaultHasher::new();
        hasher.write(body.as_bytes());
        let tag = format!("\"{:016x}\"", hasher.finish());
        let known =
            request.get(header::IF_NONE_MATCH).and_then(|value| value.to_str().ok()).unwrap_or_default();
        if known.split(',').any(|known| known.trim().trim_start_matches("W/") == tag) {
            return Ok((StatusCode::NOT_MODIFIED, [(header::ETAG, tag)]).into_response());
        }
        Ok(([(header::ETAG, tag.as_str()), (header::CONTENT_TYPE, self.format.media_type())], body)
            .into_response())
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
    let parameters = Parameters::new(
        query,
        &[
            "backend",
            "nodes",
            "ranks",
            "job",
            "revision",
            "fingerprint",
            "format",
            "workload",
            "ncclVersion",
            "gpu",
        ],
    )?;
    let (mut selection, wanted) = (Selection::read(&parameters)?, parameters.number("revision")?);
    // The pin is made even for an untuned shape, or a later rank could get rules that this one lacks.
    let revision = match parameters.text("job") {
        Some(job) => {
            let (revision, traits) =
                tuner.store.pin_with(&cluster, job, wanted, &selection.job, SystemTime::now()).await?;
            selection.job = traits;
            revision
        }
        None => tuner.store.revision(&cluster, wanted).await?,
    };
    selection.count(&tuner.fetches, &cluster, &revision);
    let headers = [
        (REVISION_HEADER, revision.number.to_string()),
        (FIT_HEADER, selection.verdict(&revision)),
        ("cache-control", "no-cache".into()),
    ];
    let answer = selection.apply(&cluster, revision).and_then(|config| selection.answer(&config, &request));
    Ok((headers, answer).into_response())
}

/// List the clusters that have published.
#[utoipa::path(get, path = "/v1/clusters", responses((status = OK, body = Vec<Cluster>)))]
pub(super) async fn clusters(State(tuner): State<Tuner>) -> Result<Json<Vec<Cluster>>, Problem> {
    Ok(Json(tuner.store.clusters().await?))
}

/// List a cluster's revisions, newest first.
#[utoipa::path(
    get,
    path = "/v1/clusters/{cluster}/revisions",
    params(("cluster" = String, Path)),
    responses((status = OK, body = Vec<RevisionSummary>)),
)]
pub(super) async fn revisions(
    State(tuner): State<Tuner>,
    Path(cluster): Path<String>,
) -> Result<Json<Vec<RevisionSummary>>, Problem> {
    Ok(Json(tuner.store.revisions(&cluster).await?))
}

/// Where to roll back to.
#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Rollback {
    /// Any of the cluster's revisions, or 0 for none. By default, the one that the current one replaced.
    revision: Option<u64>,
}

/// Give new jobs another revision. Pinned jobs keep theirs.
#[utoipa::path(
    post,
    path = "/v1/clusters/{cluster}/rollback",
    params(("cluster" = String, Path)),
    request_body = Option<Rollback>,
    responses((status = OK, body = Cluster)),
    security(("token" = [])),
)]
pub(super) async fn rollback(
    _: Writer,
    State(tuner): State<Tuner>,
    Path(cluster): Path<String>,
    RawQuery(query): RawQuery,
    body: Bytes,
) -> Result<Json<Cluster>, Problem> {
    // A revision given in the query by mistake must not turn into "one step back".
    Parameters::new(query, &[])?;
    let Rollback { revision } = if body.is_empty() { Rollback::default() } else { read_document(&body)? };
    Ok(Json(tuner.store.roll_back(&cluster, revision).await?))
}

/// Give new jobs a revision that awaits approval.
#[utoipa::path(
    post,
    path = "/v1/clusters/{cluster}/revisions/{revision}/approve",
    params(("cluster" = String, Path), ("revision" = u64, Path)),
    responses((status = OK, body = Cluster)),
    security(("token" = [])),
)]
pub(super) async fn approve(
    _: Writer,
    State(tuner): State<Tuner>,
    Path((cluster, revision)): Path<(String, u64)>,
) -> Result<Json<Cluster>, Problem> {
    Ok(Json(tuner.store.approve(&cluster, revision).await?))
}
