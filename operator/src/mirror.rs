//! Revisions as immutable ConfigMaps, which a job can mount with no tuner. Nothing owns them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ListParams, ObjectMeta, Patch, PatchParams, PostParams};
use kube::{Api, ResourceExt};
use ringtune_client::ConfigRequest;
use ringtune_core::{Cluster, DEFAULT_DIRECTORY, ENV_FILE, PROFILE_FILE, Profile, Revision, read_env_file};

use crate::Error;
use crate::context::{OperatorContext, in_time};
use crate::names::{self, CLUSTER_LABEL, REVISION_LABEL};

/// How soon a rollback, or a revision that no Sweep published, is noticed.
const LOOK_EVERY: Duration = Duration::from_secs(30);
/// The tuner is often still starting when the operator first asks.
const RETRY_AFTER: Duration = Duration::from_secs(3);
/// Older revisions are not written again, so that people can delete their ConfigMaps.
const NEWEST_KEPT: usize = 10;

/// Writes one revision into one namespace, and returns the ConfigMap's name.
pub(crate) async fn write(
    context: &OperatorContext,
    namespace: &str,
    cluster: &str,
    number: u64,
) -> Result<String, Error> {
    let request =
        ConfigRequest { cluster: cluster.into(), revision: Some(number.into()), ..Default::default() };
    let revision = context.ask_tuner(move |tuner| tuner.config(&request)).await?.revision;
    let files = revision.job_files(cluster, DEFAULT_DIRECTORY, None).map_err(ringtune_client::Error::from)?;
    let mut labels = names::labels("revision", cluster);
    labels.extend([(CLUSTER_LABEL.into(), cluster.into()), (REVISION_LABEL.into(), number.to_string())]);
    let mut config_map = ConfigMap {
        metadata: ObjectMeta { labels: Some(labels), ..Default::default() },
        immutable: Some(true),
        data: Some(files.into_iter().map(|(file, text)| (file.into(), text)).collect()),
        ..Default::default()
    };
    // After a restore of the database, another revision may have had this number. Jobs may be running with its
    // ConfigMap, so that stays, and this revision's gets the digest in its name.
    let (api, plain) = (context.api::<ConfigMap>(namespace), names::config_map(cluster, number));
    let digest = revision.digest();
    for name in [plain.clone(), format!("{plain}-{digest}")] {
        config_map.metadata.name = Some(name.clone());
        match api.create(&PostParams::default(), &config_map).await.map_err(Error::from) {
            Ok(_) => return Ok(name),
            Err(error) if !error.is_conflict() => return Err(error),
            Err(_) if revision_in(&api.get(&name).await?).is_some_and(|held| held.digest() == digest) => {
                return Ok(name);
            }
            Err(_) => {}
        }
    }
    Err(Error::Impossible(format!(
        "ConfigMap {plain}-{digest} exists with other content; delete it to have it written anew"
    )))
}

/// The revision whose files `config_map` holds.
pub(crate) fn revision_in(config_map: &ConfigMap) -> Option<Revision> {
    let file = |name| Some(config_map.data.as_ref()?.get(name)?.as_bytes());
    let variables = BTreeMap::from_iter(read_env_file(file(ENV_FILE)?).ok()?);
    let number = variables.get("RINGTUNE_REVISION")?.parse().ok()?;
    Some(Revision { number, profiles: Profile::read_all(file(PROFILE_FILE)?).ok()? })
}

/// A ConfigMap in the operator's namespace that names, for each cluster, the mirror of its current revision.
///
/// The leader writes it, and the webhook reads it while the tuner is down.
#[derive(Clone)]
pub(crate) struct CurrentIndex {
    own: Api<ConfigMap>,
    name: String,
    /// The mirrors that it names are those of this namespace.
    namespace: String,
    mirrors: Api<ConfigMap>,
}

impl CurrentIndex {
    pub(crate) fn new(client: &kube::Client, name: &str, namespace: &str) -> Self {
        let (own, mirrors) =
            (Api::default_namespaced(client.clone()), Api::namespaced(client.clone(), namespace));
        Self { own, name: name.into(), namespace: namespace.into(), mirrors }
    }

    async fn entries(&self) -> Result<BTreeMap<String, String>, Error> {
        Ok(self.own.get_opt(&self.name).await?.and_then(|index| index.data).unwrap_or_default())
    }

    pub(crate) async fn read(&self, cluster: &str) -> Result<Option<Revision>, Error> {
        let Some(name) = self.entries().await?.remove(cluster) else { return Ok(None) };
        Ok(self.mirrors.get_opt(&name).await?.as_ref().and_then(revision_in))
    }

    async fn update(&self, context: &OperatorContext, clusters: &[Cluster]) -> Result<(), Error> {
        let (earlier, mut entries) = (self.entries().await?, BTreeMap::new());
        for Cluster { name, current_revision, .. } in clusters.iter().filter(|one| one.current_revision > 0) {
            let plain = names::config_map(name, *current_revision);
            let mirror = match earlier.get(name) {
                Some(mirror) if format!("{mirror}-").starts_with(&format!("{plain}-")) => mirror.clone(),
                _ => write(context, &self.namespace, name, *current_revision).await?,
            };
            entries.insert(name.clone(), mirror);
        }
        if entries != earlier {
            let labels = Some(names::labels("webhook", &self.name));
            let metadata = ObjectMeta { name: Some(self.name.clone()), labels, ..Default::default() };
            let index = Patch::Apply(ConfigMap { metadata, data: Some(entries), ..Default::default() });
            self.own.patch(&self.name, &PatchParams::apply(names::MANAGER).force(), &index).await?;
        }
        Ok(())
    }
}

/// Keeps each cluster's current and newest revisions in every namespace.
pub(crate) async fn keep_current(context: &OperatorContext, index: Option<&CurrentIndex>) {
    let mut released = context.released.subscribe();
    loop {
        let clusters = context.ask_tuner(|tuner| tuner.clusters()).await;
        let pause = if clusters.is_ok() { LOOK_EVERY } else { RETRY_AFTER };
        match clusters {
            Err(error) => tracing::warn!("cannot list the revisions: {error}"),
            Ok(clusters) => {
                for namespace in &context.settings.namespaces {
                    if let Err(error) = in_time(write_missing(context, namespace, &clusters)).await {
                        tracing::warn!("cannot write a revision into {namespace}: {error}");
                    }
                }
                if let Some(index) = index
                    && let Err(error) = in_time(index.update(context, &clusters)).await
                {
                    tracing::warn!("cannot record which revisions are current: {error}");
                }
            }
        }
        let _ = tokio::time::timeout(pause, released.changed()).await;
    }
}

async fn write_missing(
    context: &OperatorContext,
    namespace: &str,
    clusters: &[Cluster],
) -> Result<(), Error> {
    let ours = ListParams::default().labels(REVISION_LABEL);
    let present = context.api::<ConfigMap>(namespace).list_metadata(&ours).await?;
    let present: BTreeSet<_> = present.iter().map(ResourceExt::name_any).collect();
    let mut result = Ok(());
    for Cluster { name, current_revision, latest_revision } in clusters {
        let newest = (1..=*latest_revision).rev().take(NEWEST_KEPT);
        for number in newest.chain([*current_revision]).filter(|number| *number > 0).collect::<BTreeSet<_>>()
        {
            if !present.contains(&names::config_map(name, number)) {
                match write(context, namespace, name, number).await {
                    // It has been deleted.
                    Err(Error::Tuner(ringtune_client::Error::Refused { status: 404, .. })) => {}
                    written => result = result.and(written.map(drop)),
                }
            }
        }
    }
    result
}
