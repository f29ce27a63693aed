//! The webhook's certificates, which its replicas make, share through a Secret, and rotate.
//!
//! Each is self-signed, and the API server trusts all that the Secret holds. A new one is trusted well before it is
//! served, so that no replica, API server or waiting pod is left behind.
//!
//! The API server shows a webhook no certificate of its own. So it is told a secret path to call, which is made from the
//! served certificate's key.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhookConfiguration, WebhookClientConfig};
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ObjectMeta, Patch, PatchParams, PostParams};
use kube::{Api, Resource};
use ringtune_core::file_hash;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

use crate::settings::WebhookSettings;
use crate::{Error, names};

const SECRET_KEY: &str = "certificates.json";
const LOOK_EVERY: Duration = Duration::from_secs(3);
const REQUESTS_TIMEOUT: Duration = Duration::from_secs(10);
const DAY: i64 = 86_400;
const LIFETIME: i64 = 365 * DAY;
/// How long one is served before the next is made.
const RENEW_AFTER: i64 = 60 * DAY;
/// How long the next is only trusted. A pod that waits for its GPUs trusts those of its admission's time.
const NOTICE: i64 = 30 * DAY;
/// The same, when someone has deleted the Secret to be rid of its keys.
const SHORT_NOTICE: i64 = 15;
/// How long one is still trusted once the next is served. The replicas' clocks may differ by this much.
const OVERLAP: i64 = 60;
/// How long the API server calls one path. It quotes the path to a job's author when a call fails.
const PATH_PERIOD: i64 = 3600;
/// What comes before the secret in that path.
pub(super) const ADMIT_PREFIX: &str = "/admit/";

/// What a replica serves with, once the API server trusts it.
pub(super) struct Certificates {
    pub(super) acceptor: TlsAcceptor,
    /// All that are trusted, in PEM.
    pub(super) bundle: String,
    /// Hashes, so that the time of a comparison tells nothing of a path.
    path_hashes: BTreeSet<String>,
}

impl Certificates {
    /// Whether the API server may have been told to call `path`.
    pub(super) fn accepts(&self, path: &str) -> bool {
        self.path_hashes.contains(&file_hash(path.as_bytes()))
    }
}

pub(super) type CurrentCertificates = watch::Receiver<Option<Certificates>>;

/// One of the Secret's list, which has the oldest first. Times are Unix seconds.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredCertificate {
    certificate: String,
    key: String,
    served_from: i64,
    trusted_until: i64,
}

fn unusable(error: impl std::fmt::Display) -> Error {
    Error::Impossible(format!("a certificate cannot be made or used: {error}"))
}

impl StoredCertificate {
    fn new(host: &str, now: i64, served_from: i64) -> Result<Self, Error> {
        let mut parameters = rcgen::CertificateParams::new([host.to_owned()]).map_err(unusable)?;
        let time =
            |seconds: i64| rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(seconds.max(0) as u64);
        (parameters.not_before, parameters.not_after) = (time(now - DAY), time(now + LIFETIME + DAY));
        parameters
            .distinguished_name
            .push(rcgen::DnType::CommonName, format!("ringtune webhook {served_from}"));
        let key = rcgen::KeyPair::generate().map_err(unusable)?;
        let certificate = parameters.self_signed(&key).map_err(unusable)?.pem();
        Ok(Self { certificate, key: key.serialize_pem(), served_from, trusted_until: now + LIFETIME })
    }

    /// The secret paths of the period before that of `now`, of that one, and of the next.
    fn paths(&self, now: i64) -> [String; 3] {
        let period = (now - self.served_from).div_euclid(PATH_PERIOD);
        [period - 1, period, period + 1].map(|period| {
            format!("{ADMIT_PREFIX}{:.32}", ringtune_api::derive_token(&self.key, &format!("path {period}")))
        })
    }

    fn acceptor(&self) -> Result<TlsAcceptor, Error> {
        let certificate = CertificateDer::from_pem_slice(self.certificate.as_bytes()).map_err(unusable)?;
        // The parser's own error could quote the key.
        let key =
            PrivateKeyDer::from_pem_slice(self.key.as_bytes()).map_err(|_| unusable("its key is damaged"))?;
        let config =
            ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
                .with_safe_default_protocol_versions()
                .and_then(|builder| builder.with_no_client_auth().with_single_cert(vec![certificate], key));
        Ok(Arc::new(config.map_err(unusable)?).into())
    }
}

/// What the Secret is to hold `now`. Without `stored`, it was deleted or damaged, and `served` goes out quickly.
fn renewed(
    stored: Option<Vec<StoredCertificate>>,
    served: Option<&StoredCertificate>,
    host: &str,
    now: i64,
) -> Result<Vec<StoredCertificate>, Error> {
    let is_lost = stored.is_none();
    let mut kept = stored.unwrap_or_else(|| Vec::from_iter(served.cloned()));
    kept.retain(|one| one.trusted_until > now);
    let notice = match kept.last() {
        None => 0,
        Some(_) if is_lost => SHORT_NOTICE,
        Some(newest) if now >= newest.served_from + RENEW_AFTER => NOTICE,
        Some(_) => return Ok(kept),
    };
    kept.iter_mut().for_each(|one| one.trusted_until = one.trusted_until.min(now + notice + OVERLAP));
    kept.push(StoredCertificate::new(host, now, now + notice)?);
    Ok(kept)
}

fn to_serve(all: &[StoredCertificate], now: i64) -> &StoredCertificate {
    all.iter().rfind(|one| one.served_from <= now).unwrap_or(&all[0])
}

/// The path that `config` names, and the change that has it name `wanted`. Outside a cluster, it has a URL.
fn path_change(config: &WebhookClientConfig, wanted: &str) -> (String, Value) {
    match (&config.service, config.url.as_deref().unwrap_or_default()) {
        (Some(service), _) => {
            (service.path.clone().unwrap_or_default(), json!({"service": {"path": wanted}}))
        }
        (None, url) => {
            let (origin, path) = url.split_at(url.find(ADMIT_PREFIX).unwrap_or(url.len()));
            (path.into(), json!({"url": format!("{origin}{wanted}")}))
        }
    }
}

/// Keeps the Secret, the webhook configuration's `caBundle` and path, and `current` up to date. Every replica runs it.
pub(super) async fn keep_current(
    client: kube::Client,
    settings: &WebhookSettings,
    host: String,
    current: watch::Sender<Option<Certificates>>,
) -> Infallible {
    let mut served = None;
    loop {
        let look = async {
            let now = Timestamp::now().as_second();
            let (all, bundle) = synchronize(&client, settings, served.as_ref(), &host, now).await?;
            let next = to_serve(&all, now).clone();
            let paths = all.iter().flat_map(|one| one.paths(now));
            let path_hashes = paths.map(|path| file_hash(path.as_bytes())).collect();
            current.send_replace(Some(Certificates { acceptor: next.acceptor()?, bundle, path_hashes }));
            Ok::<_, Error>(next)
        };
        let mut pause = LOOK_EVERY;
        match tokio::time::timeout(REQUESTS_TIMEOUT, look).await {
            Ok(Ok(next)) => {
                if served
                    .as_ref()
                    .is_none_or(|earlier: &StoredCertificate| earlier.certificate != next.certificate)
                {
                    tracing::info!("serving the webhook with the certificate of time {}", next.served_from);
                }
                served = Some(next);
            }
            // Another replica was faster.
            Ok(Err(error)) if error.is_conflict() => pause /= 10,
            Ok(Err(error)) => tracing::warn!("cannot look after the webhook's certificates: {error}"),
            Err(_) => {
                tracing::warn!("cannot look after the webhook's certificates: Kubernetes does not answer")
            }
        }
        tokio::time::sleep(pause).await;
    }
}

/// Each write names the version that was read, so a replica with an old view undoes nothing.
async fn synchronize(
    client: &kube::Client,
    settings: &WebhookSettings,
    served: Option<&StoredCertificate>,
    host: &str,
    now: i64,
) -> Result<(Vec<StoredCertificate>, String), Error> {
    let (configurations, secrets) = (
        Api::<MutatingWebhookConfiguration>::all(client.clone()),
        Api::<Secret>::default_namespaced(client.clone()),
    );
    let configuration = configurations.get(&settings.configuration).await?;
    let found = secrets.get_opt(&settings.name).await?;
    let read = |secret: &Secret| serde_json::from_slice(&secret.data.as_ref()?.get(SECRET_KEY)?.0).ok();
    let stored: Option<Vec<StoredCertificate>> = found.as_ref().and_then(read);
    let all = renewed(stored.clone(), served, host, now)?;
    if stored.as_ref() != Some(&all) {
        let metadata = ObjectMeta {
            name: Some(settings.name.clone()),
            labels: Some(names::labels("webhook", &settings.name)),
            resource_version: found.as_ref().and_then(|secret| secret.metadata.resource_version.clone()),
            // An uninstall takes the keys with it.
            owner_references: Some(Vec::from_iter(configuration.owner_ref(&()))),
            ..Default::default()
        };
        let data = Some([(SECRET_KEY.into(), ByteString(serde_json::to_vec(&all)?))].into());
        let (secret, options) = (Secret { metadata, data, ..Default::default() }, PostParams::default());
        match found {
            Some(_) => secrets.replace(&settings.name, &options, &secret).await?,
            None => secrets.create(&options, &secret).await?,
        };
    }

    let bundle = String::from_iter(all.iter().map(|one| one.certificate.as_str()));
    let (wanted, [_, path, next_path]) = (ByteString(bundle.clone().into()), to_serve(&all, now).paths(now));
    let (mut changes, mut is_stale) = (Vec::new(), false);
    for webhook in configuration.webhooks.unwrap_or_default() {
        let (called, mut change) = path_change(&webhook.client_config, &path);
        // A replica whose clock is ahead has named the next path already.
        is_stale |= called != path && called != next_path;
        is_stale |= webhook.client_config.ca_bundle.as_ref() != Some(&wanted);
        change["caBundle"] = json!(wanted);
        changes.push(json!({"name": webhook.name, "clientConfig": change}));
    }
    if is_stale {
        let version = configuration.metadata.resource_version;
        let patch = json!({"metadata": {"resourceVersion": version}, "webhooks": changes});
        configurations
            .patch(&settings.configuration, &PatchParams::default(), &Patch::Strategic(patch))
            .await?;
    }
    Ok((all, bundle))
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: i64 = 1_800_000_000;

    #[test]
    fn for_years_each_is_trusted_a_month_before_it_is_served() {
        let (mut all, mut trusted, mut served) =
            (renewed(None, None, "host", START).unwrap(), Vec::new(), Vec::new());
        for day in 0..1000 {
            all = renewed(Some(all), None, "host", START + day * DAY).unwrap();
            trusted.push(Vec::from_iter(all.iter().map(|one| one.certificate.clone())));
            served.push(to_serve(&all, START + day * DAY).certificate.clone());
            assert!(all.len() <= 2 && trusted[(day - 30).max(0) as usize].contains(&served[day as usize]));
        }
        served.dedup();
        assert_eq!(served.len(), 12);
    }

    #[test]
    fn a_path_outlasts_its_period_by_one_and_goes_with_its_key() {
        let [one, other] = [(); 2].map(|()| StoredCertificate::new("host", START, START).unwrap());
        let [_, path, _] = one.paths(START);
        let holds = |seconds| one.paths(START + seconds).contains(&path);
        assert_eq!([-OVERLAP, 2 * PATH_PERIOD - 1, 2 * PATH_PERIOD].map(holds), [true, true, false]);
        assert!(!other.paths(START).contains(&path));
    }

    #[test]
    fn a_deleted_or_expired_one_is_replaced_at_once() {
        let first = renewed(None, None, "host", START).unwrap();
        let both = renewed(None, first.first(), "host", START + DAY).unwrap();
        assert!(to_serve(&both, START + DAY).key == first[0].key);
        assert!(to_serve(&both, START + DAY + SHORT_NOTICE).key != first[0].key);
        assert_eq!(renewed(Some(both), None, "host", START + DAY + SHORT_NOTICE + OVERLAP).unwrap().len(), 1);

        let later = renewed(Some(first), None, "host", START + 400 * DAY).unwrap();
        assert_eq!(Vec::from_iter(later.iter().map(|one| one.served_from)), [START + 400 * DAY]);
    }
}
