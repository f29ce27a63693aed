//! One method for each route.

use ringtune_api::{
    Assignment, Import, ImportedSweep, Invitation, Join, Joined, MAX_IMPORT_BYTES, Report, Sweep,
    SweepStatus, SweepToken,
};
use ringtune_core::{Cluster, Invalid, JobTraits, Profile, Revision, check_name};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use ureq::http::Method;

use crate::{Client, Error};

/// How a revision was fitted to a job.
#[derive(Debug, Clone, Default)]
pub struct Fit {
    /// What all of the job's ranks are taken to run on: what its first fetch stated.
    pub traits: JobTraits,
    /// Why some shapes got no profile.
    pub stale: Vec<String>,
}

impl Client {
    /// The clusters that have published.
    pub fn clusters(&self) -> Result<Vec<Cluster>, Error> {
        parse(self.request(Method::GET, "/v1/clusters", "")?.body())
    }

    /// A revision, checked to be whole. With a `job` it is the job's pinned one.
    pub fn revision(&self, cluster: &str, job: Option<&str>, wanted: Option<u64>) -> Result<Revision, Error> {
        Ok(self.revision_for(cluster, job, wanted, &JobTraits::default())?.0)
    }

    /// As [`Client::revision`], without the profiles that are stale for a job with these `traits`.
    pub fn revision_for(
        &self,
        cluster: &str,
        job: Option<&str>,
        wanted: Option<u64>,
        traits: &JobTraits,
    ) -> Result<(Revision, Fit), Error> {
        check_name("--cluster", cluster)?;
        let query = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(job.map(|job| ("job", job)))
            .extend_pairs(wanted.map(|number| ("revision", number.to_string())))
            .extend_pairs(traits.gpu.as_ref().map(|gpu| ("gpu", gpu)))
            .extend_pairs(traits.version.map(|version| ("ncclVersion", version.to_string())))
            .finish();
        let response = self.request(Method::GET, &format!("/v1/clusters/{cluster}/config?{query}"), "")?;
        let number =
            response.headers().get("ringtune-revision").and_then(|value| value.to_str().ok()?.parse().ok());
        let number =
            number.ok_or_else(|| Error::Unreadable("it names no revision; is the URL a tuner's?".into()))?;
        let profiles = Profile::read_all(response.body().as_bytes())
            .map_err(|invalid| Error::Unreadable(invalid.to_string()))?;
        let is_intact = |profile: &Profile| {
            profile.revision == Some(number) && profile.digest == Some(profile.content_digest())
        };
        if !profiles.iter().all(is_intact) || wanted.is_some_and(|wanted| wanted != number) {
            return Err(Error::Unreadable(format!("revision {number} does not match its digests or number")));
        }
        let mut fit = Fit::default();
        for (name, value) in url::form_urlencoded::parse(
            response.headers().get("ringtune-fit").map_or(&[], |header| header.as_bytes()),
        ) {
            match &*name {
                "gpu" => fit.traits.gpu = Some(value.into()),
                "ncclVersion" => fit.traits.version = Some(value.parse().map_err(Error::Unreadable)?),
                "stale" => fit.stale.push(value.into()),
                _ => {}
            }
        }
        Ok((Revision { number, profiles }, fit))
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

    fn ask_for_text(&self, cluster: &str, route: &str, query: &impl Serialize) -> Result<String, Error> {
        check_name("--cluster", cluster)?;
        check_name("route", route)?;
        let fields = json!(query);
        let given = fields.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        let pairs =
            given.map(|(name, value)| (name, value.as_str().map_or_else(|| value.to_string(), String::from)));
        let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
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

fn parse<T: DeserializeOwned>(answer: &str) -> Result<T, Error> {
    serde_json::from_str(answer).map_err(|error| Error::Unreadable(error.to_string()))
}
