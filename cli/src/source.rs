//! The flags that say where a command finds results: in a database, or at a tuner.

use ringtune_client::Client;
use ringtune_core::{Invalid, check_name};
use ringtune_tuner::Service;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::console::shell_word;
use crate::{process, storage};

/// A tuner or a database, with all of its clusters.
#[derive(clap::Args)]
#[group(skip)]
pub struct TunerOrStorage {
    /// Ask this tuner, in place of opening a database [env: RINGTUNE_URL]
    #[arg(long, conflicts_with_all = ["data_dir", "database_url"])]
    url: Option<String>,
    #[command(flatten)]
    storage: storage::Arguments,
}

/// One cluster in such a place.
#[derive(clap::Args)]
#[group(skip)]
pub struct ResultSource {
    /// The name that the results are published under
    #[arg(long, value_name = "NAME", default_value = "local", value_parser = name)]
    pub cluster: String,
    #[command(flatten)]
    pub place: TunerOrStorage,
}

/// Parses a cluster's name or a sweep's id.
pub fn name(text: &str) -> Result<String, String> {
    check_name("", text).map(|()| text.into()).map_err(|invalid| invalid.problem)
}

impl TunerOrStorage {
    /// The tuner to ask, if any. A flag wins over the variable.
    pub fn tuner(&self) -> anyhow::Result<Option<Client>> {
        let url =
            self.url.clone().or(process::variable("RINGTUNE_URL")?.filter(|_| !self.storage.is_given()));
        Ok(url.map(|url| Client::reader(&url)).transpose()?)
    }

    /// The same, to write to.
    pub fn tuner_with_token(&self) -> anyhow::Result<Option<Client>> {
        let Some(tuner) = self.tuner()? else { return Ok(None) };
        let token = process::token()?
            .ok_or_else(|| Invalid::new("RINGTUNE_TOKEN", "is not set; expected the tuner's token"))?;
        Ok(Some(tuner.with_token(token.as_str())?))
    }

    /// The flags that make another command look in the same place.
    pub fn as_flags(&self) -> String {
        self.url.as_ref().map_or_else(|| self.storage.as_flags(), |url| format!(" --url {}", shell_word(url)))
    }

    pub fn with_service<T>(
        &self,
        work: impl AsyncFnOnce(&Service) -> Result<T, ringtune_tuner::Error>,
    ) -> anyhow::Result<T> {
        anyhow::ensure!(
            !self.storage.database()?.is_unused(),
            "nothing is stored here yet; run `ringtune tune`, or name --data-dir, --database-url or --url"
        );
        self.with_new_or_used_service(work)
    }

    pub fn with_new_or_used_service<T>(
        &self,
        work: impl AsyncFnOnce(&Service) -> Result<T, ringtune_tuner::Error>,
    ) -> anyhow::Result<T> {
        let database = self.storage.database()?;
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let service = Service::open(&database).await?;
            let result = work(&service).await;
            service.close().await;
            Ok(result?)
        })
    }

    /// What the tuner answers, or the same from the database.
    pub fn read<T>(
        &self,
        remote: impl FnOnce(&Client) -> Result<T, ringtune_client::Error>,
        local: impl AsyncFnOnce(&Service) -> Result<T, ringtune_tuner::Error>,
    ) -> anyhow::Result<T> {
        self.tuner()?.map_or_else(|| self.with_service(local), |tuner| Ok(remote(&tuner)?))
    }

    /// The same, for what needs the tuner's token.
    pub fn write<T>(
        &self,
        remote: impl FnOnce(&Client) -> Result<T, ringtune_client::Error>,
        local: impl AsyncFnOnce(&Service) -> Result<T, ringtune_tuner::Error>,
    ) -> anyhow::Result<T> {
        self.tuner_with_token()?.map_or_else(|| self.with_service(local), |tuner| Ok(remote(&tuner)?))
    }

    /// As in `the tuner at URL`. A variable can choose it, so what destroys data says it.
    pub fn describe(&self) -> anyhow::Result<String> {
        Ok(match self.tuner()? {
            Some(tuner) => format!("the tuner at {}", tuner.url()),
            None => self.storage.database()?.to_string(),
        })
    }
}

impl ResultSource {
    /// The flags that make another command look at the same cluster.
    pub fn as_flags(&self) -> String {
        format!(" --cluster {}{}", self.cluster, self.place.as_flags())
    }

    /// The answer of the cluster's `route`, or the same from the database.
    pub fn ask<T: DeserializeOwned>(
        &self,
        route: &str,
        query: &impl Serialize,
        local: impl AsyncFnOnce(&Service) -> Result<T, ringtune_tuner::Error>,
    ) -> anyhow::Result<T> {
        self.place.read(|tuner| tuner.ask(&self.cluster, route, query), local)
    }
}
