//! One method for each route.

use ringtune_api::{
    Agreement, Assignment, Import, ImportedSweep, Invitation, Join, Joined, MAX_IMPORT_BYTES, Proposal,
    Report, Sweep, SweepStatus, SweepToken,
};
use ringtune_core::{Cluster, Invalid, JobTraits, Profile, Revision, RevisionName, check_name};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use ureq::http::Method;

use crate::client::Client;
use crate::error::Error;

/// Which revision to fetch, and for whom.
#[derive(Debug, Clone, Default)]
pub struct ConfigRequest {
    /// The cluster.
    pub cluster: String,
    /// The job, whose first fetch pins it.
    pub job: Option<String>,
    /// What tells this run of the job from others under the same id.
    pub run: Option<String>,
    /// The revision. By default it is the job's, or the current one.
    pub revision: Option<RevisionName>,
    /// The GPU model and NCCL. Profiles that were measured on others are left out.
    pub traits: JobTraits,
}

/// A revision as the tuner has fitted it to a job.
#[derive(Clone)]
pub struct FetchedRevision {
    /// The revision, without its stale profiles.
    pub revision: Revision,
    /// The digest of the whole revision.
    pub digest: Option<String>,
    /// The secret of the job's pin.
    pub secret: Option<String>,
    /// What all of the job's ranks are taken to run on: what its first fetch stated.
    pub traits: JobTraits,
    /// Why some shapes got no profile.
    pub stale: Vec<String>,
    /// What else the job's owner should know.
    pub notes: Vec<String>,
}

impl Client {
    /// The clusters that have published.
    pub fn clusters(&self) -> Result<Vec<Cluster>, Error> {
        parse(self.request(Method::GET, "/v1/clusters", "")?.body())
    }

    /// Checks that the tuner can serve new jobs.
    pub fn check_ready(&self) -> Result<(), Error> {
        self.request(Method::GET, "/readyz", "").map(drop)
    }

    /// A revision, checked to be whole.
    pub fn config(&self, request: &ConfigRequest) -> Result<FetchedRevision, Error> {
        let ConfigRequest { cluster, job, run, revision: wanted, traits } = request;
        check_name("--cluster", cluster)?;
        let parameters = [
            ("job", job.clone()),
            ("run", run.clone()),
            ("revision", wanted.as_ref().map(|name| name.number.to_string())),
            ("digest", wanted.as_ref().and_then(|name| name.digest.clone())),
            ("gpu", traits.gpu.clone()),
            ("ncclVersion", traits.version.map(|version| version.to_string())),
        ];
        let given = parameters.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
        let response = self.request(Method::GET, &format!("/v1/clusters/{cluster}/config?{query}"), "")?;
        let header = |name| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
        let number = header("ringtune-revision")
            .and_then(|text| text.parse().ok())
            .ok_or_else(|| Error::Unreadable("it names no revision; is the URL a tuner's?".into()))?;
        let profiles = Profile::read_all(response.body().as_bytes())
            .map_err(|invalid| Error::Unreadable(invalid.to_string()))?;
        let is_intact = |profile: &Profile| {
            profile.revision == Some(number) && profile.digest == Some(profile.content_digest())
        };
        if !profiles.iter().all(is_intact) || wanted.as_ref().is_some_and(|wanted| wanted.number != number) {
            return Err(Error::Unreadable(format!("revision {number} does not match its digests or number")));
        }
        let mut fetched = FetchedRevision {
            revision: Revision { number, profiles },
            digest: header("ringtune-digest"),
            secret: header("ringtune-pin"),
            traits: JobTraits::default(),
            stale: Vec::new(),
            notes: Vec::from_iter(header("ringtune-note")),
        };
        for (name, value) in
            url::form_urlencoded::parse(header("ringtune-fit").unwrap_or_default().as_bytes())
        {
            match &*name {
                "gpu" => fetched.traits.gpu = Some(value.into()),
                "ncclVersion" => fetched.traits.version = Some(value.parse().map_err(Error::Unreadable)?),
                "stale" => fetched.stale.push(value.into()),
                _ => {}
            }
        }
        Ok(fetched)
    }

    /// Offers one process's choice for its whole job, and returns those that it may join.
    pub fn propose(&self, cluster: &str, proposal: &Proposal) -> Result<Vec<Agreement>, Error> {
        check_name("--cluster", cluster)?;
        let path = format!("/v1/clusters/{cluster}/choices");
        parse(self.request(Method::POST, &path, &json!(proposal).to_string())?.body())
    }

    /// Gives new jobs a revision that awaits approval.
    pub fn approve(&self, cluster: &str, revision: u64) -> Result<Cluster, Error> {
        check_name("--cluster", cluster)?;
        parse(
            self.request(Method::POST, &format!("/v1/clusters/{cluster}/revisions/{revision}/approve"), "")?
                .body(),
        )
    }

    /// Stores runs of nccl-tests, and returns the sweeps that they belong to.
    pub fn import(&self, cluster: &str, import: &Import) -> Result<Vec<ImportedSweep>, Error> {
        check_name("--cluster", cluster)?;
        let (path, body) = (format!("/v1/clusters/{cluster}/imports"), json!(import).to_string());
        if body.len() > MAX_IMPORT_BYTES {
            let problem =
                format!("a tuner takes {} MiB of runs at once; import fewer files", MAX_IMPORT_BYTES >> 20);
            return Err(Invalid::new("", problem).into());
        }
        parse(self.request(Method::POST, &path, &body)?.body())
    }

    /// The answer of one of a cluster's routes that explain results. The fields of `query` are its parameters.
    pub fn ask<T: DeserializeOwned>(
        &self,
        cluster: &str,
        route: &str,
        query: &impl Serialize,
    ) -> Result<T, Error> {
        parse(&self.ask_for_text(cluster, route, query)?)
    }

    /// A sweep as one HTML document. Without an id or a name, the cluster's latest.
    pub fn html_report(&self, cluster: &str, sweep: Option<&str>) -> Result<String, Error> {
        self.ask_for_text(cluster, "report", &json!({"sweep": sweep}))
    }

    pub(crate) fn ask_for_text(
        &self,
        cluster: &str,
        route: &str,
        query: &impl Serialize,
    ) -> Result<String, Error> {
        check_name("--cluster", cluster)?;
        check_name("route", route)?;
        let query = query_string(query);
        Ok(self.request(Method::GET, &format!("/v1/clusters/{cluster}/{route}?{query}"), "")?.into_body())
    }

    /// Stores `sweep` under `id`, unless it is there already.
    pub fn create_sweep_as(&self, id: &str, sweep: &Sweep) -> Result<SweepStatus, Error> {
        parse(&self.on_sweep(Method::PUT, id, "", &json!(sweep).to_string())?)
    }

    /// How a sweep stands.
    pub fn sweep(&self, id: &str) -> Result<SweepStatus, Error> {
        parse(&self.on_sweep(Method::GET, id, "", "")?)
    }

    /// Stops a sweep's agents.
    pub fn suspend(&self, id: &str) -> Result<SweepStatus, Error> {
        parse(&self.on_sweep(Method::POST, id, "/suspend", "")?)
    }

    /// Starts `attempt`, unless it has started.
    pub fn resume(&self, id: &str, attempt: u32) -> Result<SweepStatus, Error> {
        parse(&self.on_sweep(Method::POST, id, &format!("/resume?attempt={attempt}"), "")?)
    }

    /// The token for a sweep's agents.
    pub fn sweep_token(&self, id: &str) -> Result<SweepToken, Error> {
        parse(&self.on_sweep(Method::POST, id, "/token", "")?)
    }

    /// Asks the `ringtune tune` of node 0 for its sweep.
    pub fn arrive(&self, node: u32) -> Result<Invitation, Error> {
        parse(self.request(Method::POST, &format!("/v1/guests/{node}"), "")?.body())
    }

    /// Tells the `ringtune tune` of node 0 that it may end.
    pub fn leave(&self, node: u32) -> Result<(), Error> {
        self.request(Method::DELETE, &format!("/v1/guests/{node}"), "").map(drop)
    }

    /// Joins a sweep as one node's agent.
    pub fn join(&self, id: &str, join: &Join) -> Result<Joined, Error> {
        parse(&self.on_sweep(Method::POST, id, "/agents", &json!(join).to_string())?)
    }

    /// What an agent should do next.
    pub fn next(&self, id: &str, attempt: u32, node: u32) -> Result<Assignment, Error> {
        parse(&self.on_sweep(Method::GET, id, &format!("/next?attempt={attempt}&node={node}"), "")?)
    }

    /// Reports one node's result.
    pub fn report(&self, id: &str, report: &Report) -> Result<(), Error> {
        self.on_sweep(Method::POST, id, "/reports", &json!(report).to_string()).map(drop)
    }

    fn on_sweep(&self, method: Method, id: &str, path: &str, body: &str) -> Result<String, Error> {
        check_name("--sweep", id)?;
        Ok(self.request(method, &format!("/v1/sweeps/{id}{path}"), body)?.into_body())
    }
}

/// The fields of `query` that are not null.
pub(crate) fn query_string(query: &impl Serialize) -> String {
    let fields = json!(query);
    let given = fields.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let pairs =
        given.map(|(name, value)| (name, value.as_str().map_or_else(|| value.to_string(), String::from)));
    url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

pub(crate) fn parse<T: DeserializeOwned>(answer: &str) -> Result<T, Error> {
    serde_json::from_str(answer).map_err(|error| Error::Unreadable(error.to_string()))
}
