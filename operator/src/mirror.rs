//! Revisions as immutable ConfigMaps, which a job can mount with no tuner. Nothing owns them.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use kube::api::{ListParams, ObjectMeta, PostParams};
use ringtune_core::{Cluster, DEFAULT_DIRECTORY};

use crate::Error;
use crate::context::{Context, in_time};
use crate::names::{self, CLUSTER_LABEL, REVISION_LABEL};

/// How soon a rollback, or a revision that no Sweep published, is noticed.
const LOOK_EVERY: Duration = Duration::from_secs(30);
/// Older revisions are not written again, so that people can delete their ConfigMaps.
const NEWEST_KEPT: usize = 10;

/// Writes one revision into one namespace, and returns the ConfigMap's name.
pub(crate) async fn write(
    context: &Context,
    namespace: &str,
    cluster: &str,
    number: u64,
) -> Result<String, Error> {
    let wanted = cluster.to_owned();
    let revision = context.ask_tuner(move |tuner| tuner.revision(&wanted, None, Some(number))).await?;
    let files = revision.job_files(cluster, DEFAULT_DIRECTORY, None).map_err(ringtune_client::Error::from)?;
    let (name, mut labels) = (names::config_map(cluster, number), names::labels("revision", cluster));
    labels.extend([(CLUSTER_LABEL.into(), cluster.into()), (REVISION_LABEL.into(), number.to_string())]);
    let config_map = ConfigMap {
        metadata: ObjectMeta { name: Some(name.clone()), labels: Some(labels), ..Default::default() },
        immutable: Some(true),
        data: Some(files.into_iter().map(|(file, text)| (file.into(), text)).collect()),
        ..Default::default()
    };
    let api = context.api::<ConfigMap>(namespace);
    match api.create(&PostParams::default(), &config_map).await.map_err(Error::from) {
        Ok(_) => Ok(name),
        Err(error) if !error.is_conflict() => Err(error),
        Err(_) if api.get(&name).await?.data == config_map.data => Ok(name),
        // Jobs may be running with it, so it is not replaced.
        Err(_) => Err(Error::Impossible(format!(
            "ConfigMap {name} exists with other content, as after a reset of the database; delete it to have it written anew"
        ))),
    }
}

/// Keeps each cluster's current and newest revisions in every namespace.
pub(crate) async fn keep_current(context: &Context) {
    let mut released = context.released.subscribe();
    loop {
        match context.ask_tuner(|tuner| tuner.clusters()).await {
            Err(error) => tracing::warn!("cannot list the revisions: {error}"),
            Ok(clusters) => {
                for namespace in &context.settings.namespaces {
                    if let Err(error) = in_time(write_missing(context, namespace, &clusters)).await {
                        tracing::warn!("cannot write a revision into {namespace}: {error}");
                    }
                }
            }
        }
        let _ = tokio::time::timeout(LOOK_EVERY, released.changed()).await;
    }
}

async fn write_missing(context: &Context, namespace: &str, clusters: &[Cluster]) -> Result<(), Error> {
    let ours = ListParams::default().labels(REVISION_LABEL);
    let present = context.api::<ConfigMap>(namespace).list_metadata(&ours).await?;
    let present: BTreeSet<_> = present.iter().map(ResourceExt::name_any).collect();
    let mut result = Ok(());
    for Cluster { name, current_revision, latest_revision } in clusters {
        let newest = (1..=*latest_revision).rev().take(NEWEST_KEPT);
        for number in newest.chain([*current_revision]).filter(|number| *number > 0).collect::<BTreeSet<_>>()
        {
            if !present.contains(&names::config_map(name, number)) {
                result = result.and(write(context, namespace, name, number).await.map(drop));
            }
        }
    }
    result
}
