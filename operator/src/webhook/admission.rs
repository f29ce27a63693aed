//! Answering the API server's reviews of jobs and pods.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::http::Uri;
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::DynamicObject;
use kube::core::admission::{AdmissionRequest, AdmissionResponse};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use super::cache::ExpiringCache;
use super::certificates::CurrentCertificates;
use super::identity::{JobIdentity, Owners, controller_of};
use super::injection::{Destination, Injection};
use super::labels;
use super::manifest::{ENABLED_LABEL, RELEASE_LABEL, containers, label};
use super::pins::{JobPins, MAX_AGE, MAX_CACHED_JOBS, has_nccl_profiles};
use crate::conditions::StatusNote;
use crate::names::CLUSTER_LABEL;
use crate::settings::WebhookSettings;
use crate::{Error, events};

const MAX_WARNING_AGE: Duration = Duration::from_secs(600);

type Request = AdmissionRequest<DynamicObject>;
/// The object as it is to be stored, and a warning for its author.
type Admitted = (Value, Option<String>);

/// One replica's means to admit jobs and pods. What it keeps in memory only saves requests.
pub(super) struct Admission {
    client: kube::Client,
    tuner: ringtune_client::Client,
    settings: Arc<WebhookSettings>,
    certificates: CurrentCertificates,
    owners: Owners,
    pins: Arc<JobPins>,
    addresses: ExpiringCache<(String, IpAddr)>,
    /// The owners that have been told why their pods run untuned.
    warned: ExpiringCache<()>,
}

impl Admission {
    pub(super) fn new(
        client: kube::Client,
        tuner: ringtune_client::Client,
        settings: Arc<WebhookSettings>,
        certificates: CurrentCertificates,
        pins: Arc<JobPins>,
    ) -> Self {
        let owners = Owners::new(client.clone(), settings.clone());
        let (addresses, warned) =
            (ExpiringCache::new(8, MAX_AGE), ExpiringCache::new(MAX_CACHED_JOBS, MAX_WARNING_AGE));
        Self { client, tuner, settings, certificates, owners, pins, addresses, warned }
    }

    /// Any failure refuses the object. A pod that started untuned would hang its job, and its controller tries again.
    pub(super) async fn review(&self, request: &Request) -> AdmissionResponse {
        let answer = async {
            // This name goes into the paths of requests.
            ringtune_core::check_name("namespace", namespace_of(request))
                .map_err(|invalid| Error::Impossible(invalid.to_string()))?;
            let object = serde_json::to_value(&request.object)?;
            let (admitted, warning) = match request.kind.kind.as_str() {
                "Pod" => self.admit_pod(request, object.clone()).await?,
                _ => self.admit_job(request, object.clone()).await?,
            };
            let patched = AdmissionResponse::from(request).with_patch(json_patch::diff(&object, &admitted));
            let mut response = patched.map_err(|error| Error::Impossible(error.to_string()))?;
            response.warnings = warning.map(|warning| vec![warning]);
            Ok::<_, Error>(response)
        };
        answer.await.unwrap_or_else(|error| {
            tracing::warn!(
                "refusing {} {}/{}: {error}",
                request.kind.kind,
                namespace_of(request),
                request.name
            );
            AdmissionResponse::from(request).deny(error)
        })
    }

    async fn admit_job(&self, request: &Request, job: Value) -> Result<Admitted, Error> {
        let old = request.old_object.as_ref().map(|old| json!(old));
        let namespace_cluster = self.namespace_cluster(request, &job).await?;
        labels::carry(job, old.as_ref(), namespace_cluster.as_deref(), &self.settings)
            .map_err(Error::Impossible)
    }

    /// The label of the object's namespace, unless its own wins.
    async fn namespace_cluster(&self, request: &Request, object: &Value) -> Result<Option<String>, Error> {
        if label(object, CLUSTER_LABEL).is_some() {
            return Ok(None);
        }
        let namespace =
            Api::<Namespace>::all(self.client.clone()).get_metadata(namespace_of(request)).await?;
        Ok(namespace.labels().get(CLUSTER_LABEL).filter(|cluster| !cluster.is_empty()).cloned())
    }

    async fn admit_pod(&self, request: &Request, mut pod: Value) -> Result<Admitted, Error> {
        // The API server refuses it later, and says why.
        if containers(&pod).is_empty() {
            return Ok((pod, None));
        }
        let namespace = namespace_of(request);
        let (cluster, job) = match controller_of(&pod) {
            None => {
                let namespace_cluster = self.namespace_cluster(request, &pod).await?;
                let wanted = labels::wanted(&pod, namespace_cluster.as_deref(), &self.settings);
                let Some(cluster) = wanted.map_err(Error::Impossible)? else { return Ok((pod, None)) };
                (
                    cluster,
                    JobIdentity::of_bare_pod(namespace, &pod, &request.uid, &self.settings.gpu_resource),
                )
            }
            Some(controller) => {
                let cluster = label(&pod, CLUSTER_LABEL)
                    .filter(|_| label(&pod, RELEASE_LABEL).is_some())
                    .map(String::from);
                let job = match &cluster {
                    Some(cluster) => self.owners.job_of(namespace, cluster, &pod, controller.clone()).await?,
                    None => None,
                };
                match cluster.zip(job) {
                    Some(found) => found,
                    None if label(&pod, ENABLED_LABEL) == Some("false") => return Ok((pod, None)),
                    None => return Ok((pod, Some(self.explain_untuned(request, &controller).await?))),
                }
            }
        };
        let (revision, has_nccl_profiles, warning) = match job.owner.as_ref().filter(|_| !request.dry_run) {
            Some(owner) => {
                let pin = self.pins.pin(&cluster, &job, owner).await?;
                (Some(pin.revision.number), pin.has_nccl_profiles, None)
            }
            // A bare pod gets its pin once it is stored, and can own it.
            None => {
                let current = self.pins.revisions.current(&cluster).await?;
                (None, has_nccl_profiles(&current.revision), current.note)
            }
        };
        let bundle = self.certificates.borrow().as_ref().map(|held| held.bundle.clone());
        let injection = Injection {
            settings: &self.settings,
            cluster: &cluster,
            job: &job,
            revision,
            has_nccl_profiles,
            webhook: Destination { url: &self.settings.url, ca_certificate: bundle.as_deref() },
            tuner: Destination { url: self.tuner.url(), ca_certificate: self.tuner.ca_certificate() },
            host_aliases: self.host_aliases(&pod).await?,
        };
        injection.apply(&mut pod);
        Ok((pod, warning))
    }

    /// Nothing says that the other pods of this one's job have the label too.
    async fn explain_untuned(&self, request: &Request, controller: &OwnerReference) -> Result<String, Error> {
        let why = match self.settings.kinds.iter().any(|kind| kind.is_kind_of(controller)) {
            true => {
                "its job was created before the webhook, or has opted out. To tune it, create it anew".into()
            }
            false => format!(
                "ringtune cannot tell which pods of a {} form one job. List the kind in the chart's webhook.extraKinds",
                controller.kind
            ),
        };
        let message = format!("A pod with the label {CLUSTER_LABEL} runs untuned: {why}");
        let tell = async {
            events::record_soon(
                &self.client,
                namespace_of(request),
                controller,
                StatusNote::warning("Untuned", &message),
            );
            Ok(())
        };
        if !request.dry_run {
            self.warned.get(&controller.uid, tell).await?;
        }
        Ok(message)
    }

    /// Jobs that use RDMA often run on the host's network, and then by default with the host's DNS.
    async fn host_aliases(&self, pod: &Value) -> Result<Vec<(String, IpAddr)>, Error> {
        let has_cluster_dns = match pod["spec"]["dnsPolicy"].as_str() {
            Some("ClusterFirstWithHostNet") => true,
            Some("Default" | "None") => false,
            _ => pod["spec"]["hostNetwork"] != true,
        };
        let mut aliases = Vec::new();
        for url in [self.settings.url.as_str(), self.tuner.url()].into_iter().filter(|_| !has_cluster_dns) {
            let look_up = async {
                let host = host_of(url);
                let found =
                    tokio::net::lookup_host((host.as_str(), 0)).await.ok().and_then(|mut all| all.next());
                let address =
                    found.ok_or_else(|| Error::Kubernetes(format!("its DNS does not know {host}")))?;
                Ok((host, address.ip()))
            };
            aliases.push(self.addresses.get(url, look_up).await?);
        }
        Ok(aliases)
    }
}

fn namespace_of(request: &Request) -> &str {
    request.namespace.as_deref().unwrap_or_default()
}

pub(super) fn host_of(url: &str) -> String {
    url.parse::<Uri>().ok().and_then(|uri| uri.host().map(String::from)).unwrap_or_default()
}
