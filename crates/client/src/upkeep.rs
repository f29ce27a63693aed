//! The routes that look after a cluster: lists, rollback, undo, deletion, export and import.

use std::io::Read;
use std::time::Duration;

use ringtune_api::SweepStatus;
use ringtune_core::{Cluster, check_name};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use ureq::http::Method;

use crate::client::Client;
use crate::error::Error;
use crate::routes::{parse, query_string};

/// As long as a tuner gives the requests whose work grows with a cluster's history.
const LONG_TIMEOUT: Duration = Duration::from_secs(3600);

impl Client {
    /// Up to `limit` sweeps, newest first: those of `cluster`, older than `before`.
    pub fn sweeps(
        &self,
        cluster: Option<&str>,
        before: Option<&str>,
        limit: u32,
    ) -> Result<Vec<SweepStatus>, Error> {
        let query = query_string(&json!({"cluster": cluster, "before": before, "limit": limit}));
        parse(self.request(Method::GET, &format!("/v1/sweeps?{query}"), "")?.body())
    }

    /// One sweep, as that list has it.
    pub fn shown_sweep(&self, id: &str) -> Result<SweepStatus, Error> {
        check_name("sweep", id)?;
        parse(self.request(Method::GET, &format!("/v1/sweeps/{id}?asReader=true"), "")?.body())
    }

    /// One revision, with what it changed and who runs with it.
    pub fn revision<T: DeserializeOwned>(&self, cluster: &str, number: u64) -> Result<T, Error> {
        check_name("--cluster", cluster)?;
        parse(self.request(Method::GET, &format!("/v1/clusters/{cluster}/revisions/{number}"), "")?.body())
    }

    /// Gives new jobs `revision`. With `force`, even if one of its rules has given wrong results.
    pub fn roll_back(&self, cluster: &str, revision: u64, force: bool) -> Result<Cluster, Error> {
        check_name("--cluster", cluster)?;
        let body = json!({"revision": revision, "force": force}).to_string();
        parse(self.request(Method::POST, &format!("/v1/clusters/{cluster}/rollback"), &body)?.body())
    }

    /// Takes a sweep's settings out of the current revision, or only says what that would change.
    pub fn undo<T: DeserializeOwned>(&self, sweep: &str, is_dry_run: bool) -> Result<T, Error> {
        check_name("sweep", sweep)?;
        let method = if is_dry_run { Method::GET } else { Method::POST };
        read(self.stream(method, &format!("/v1/sweeps/{sweep}/undo"), None, LONG_TIMEOUT)?)
    }

    /// Deletes a sweep. The fields of `options` are the route's parameters.
    pub fn delete_sweep<T: DeserializeOwned>(
        &self,
        sweep: &str,
        options: &impl Serialize,
    ) -> Result<T, Error> {
        check_name("sweep", sweep)?;
        let path = format!("/v1/sweeps/{sweep}?{}", query_string(options));
        read(self.stream(Method::DELETE, &path, None, LONG_TIMEOUT)?)
    }

    /// The same for a cluster.
    pub fn delete_cluster<T: DeserializeOwned>(
        &self,
        cluster: &str,
        options: &impl Serialize,
    ) -> Result<T, Error> {
        check_name("cluster", cluster)?;
        let path = format!("/v1/clusters/{cluster}?{}", query_string(options));
        read(self.stream(Method::DELETE, &path, None, LONG_TIMEOUT)?)
    }

    /// A cluster's export, as it arrives.
    pub fn export_cluster(&self, cluster: &str) -> Result<impl Read + use<>, Error> {
        check_name("cluster", cluster)?;
        self.stream(Method::GET, &format!("/v1/clusters/{cluster}/export"), None, LONG_TIMEOUT)
    }

    /// Creates the cluster that `export` holds.
    pub fn import_cluster<T: DeserializeOwned>(
        &self,
        export: &mut dyn Read,
        force: bool,
    ) -> Result<T, Error> {
        read(self.stream(Method::POST, &format!("/v1/clusters?force={force}"), Some(export), LONG_TIMEOUT)?)
    }
}

fn read<T: DeserializeOwned>(answer: impl Read) -> Result<T, Error> {
    parse(&std::io::read_to_string(answer).map_err(|error| Error::Unreadable(error.to_string()))?)
}
