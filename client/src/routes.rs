//! One method for each route.

use ringtune_model::{
    Assignment, Cluster, Join, Joined, Profile, Report, Revision, Sweep, SweepStatus, SweepToken, check_name,
};
use serde::de::DeserializeOwned;
use serde_json::json;
use ureq::http::Method;

use crate::{Client, Error};

impl Client {
    /// The clusters that have published.
    pub fn clusters(&self) -> Result<Vec<Cluster>, Error> {
        parse(self.request(Method::GET, "/v1/clusters", "")?.body())
    }

    /// A revision, checked to be whole. With a `job` it is the job's pinned one.
    pub fn revision(&self, cluster: &str, job: Option<&str>, wanted: Option<u64>) -> Result<Revision, Error> {
        check_name("--cluster", cluster)?;
        let query = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(job.map(|job| ("job", job)))
            .extend_pairs(wanted.map(|number| ("revision", number.to_string())))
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
        Ok(Revision { number, profiles })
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
