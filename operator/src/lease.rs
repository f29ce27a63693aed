//! Leader election by Lease.
//!
//! A leader that cannot renew stops before anyone else may start. Expiry is judged by how long the
//! Lease has been seen unchanged, so the nodes' clocks need not agree. The crates for this either
//! go on leading while cut off from the API server, or do not build with this version of kube.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::{ObjectMeta, PostParams};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::Error;

const LEASE_TIME: Duration = Duration::from_secs(15);
const RENEW_WITHIN: Duration = Duration::from_secs(10);
const TRY_EVERY: Duration = Duration::from_secs(2);

/// One replica's part in the election: it calls `acquire`, runs `keep` beside its controllers, and ends with `release`.
pub(crate) struct LeaderElection {
    api: Api<Lease>,
    name: String,
    identity: String,
    /// The Lease's version, and when it was first seen.
    seen: Option<(Option<String>, Instant)>,
    /// When the latest request that won the Lease was begun.
    renewed: Instant,
}

impl LeaderElection {
    pub(crate) fn new(client: &kube::Client, name: &str) -> Self {
        // A restarted container has the same host name, and must not be taken for its predecessor.
        let host = std::env::var("HOSTNAME").unwrap_or_default();
        let identity = format!("{host}_{:x}", Timestamp::now().as_nanosecond());
        let api = Api::default_namespaced(client.clone());
        Self { api, name: name.into(), identity, seen: None, renewed: Instant::now() }
    }

    pub(crate) async fn acquire(&mut self) {
        tracing::info!("waiting for the lease {}", self.name);
        loop {
            match timeout(RENEW_WITHIN, self.try_to_hold()).await {
                Ok(Ok(true)) => return tracing::info!("leading as {}", self.identity),
                Ok(Err(error)) if !error.is_conflict() => tracing::warn!("cannot take the lease: {error}"),
                Err(_) => tracing::warn!("cannot take the lease: Kubernetes does not answer"),
                Ok(_) => {}
            }
            sleep(TRY_EVERY).await;
        }
    }

    /// Renews the Lease for as long as that is possible.
    pub(crate) async fn keep(&mut self) -> Error {
        let cause = loop {
            let renewal = timeout_at(self.renewed + RENEW_WITHIN, async {
                sleep(TRY_EVERY).await;
                self.try_to_hold().await
            });
            match renewal.await {
                Ok(Ok(true)) => {}
                Ok(Err(error)) => tracing::warn!("cannot renew the lease: {error}"),
                Ok(Ok(false)) => break "another operator holds it",
                Err(_) => break "it could not be renewed in time",
            }
        };
        Error::Stopped(format!("lost the lease {}: {cause}", self.name))
    }

    /// Lets a successor start at once. If this fails, the Lease expires.
    pub(crate) async fn release(&self) {
        let _ = timeout(TRY_EVERY, async {
            let mut lease = self.api.get(&self.name).await.ok()?;
            lease.spec.as_mut()?.holder_identity.take_if(|holder| *holder == self.identity)?;
            self.api.replace(&self.name, &PostParams::default(), &lease).await.ok()
        })
        .await;
    }

    /// Writes name the version that was read, so of two candidates only one succeeds.
    async fn try_to_hold(&mut self) -> Result<bool, Error> {
        let start = Instant::now();
        let found = self.api.get_opt(&self.name).await?;
        let named = || ObjectMeta { name: Some(self.name.clone()), ..Default::default() };
        let Lease { metadata, spec } = found.unwrap_or_else(|| Lease { metadata: named(), spec: None });
        let (version, mut spec) = (metadata.resource_version.clone(), spec.unwrap_or_default());
        self.seen.take_if(|(seen, _)| *seen != version);
        let unchanged_for = self.seen.get_or_insert((version.clone(), Instant::now())).1.elapsed();

        let now = Some(MicroTime(Timestamp::now()));
        match spec.holder_identity.as_deref().unwrap_or_default() {
            holder if holder == self.identity => {}
            holder if !holder.is_empty() && unchanged_for < LEASE_TIME => return Ok(false),
            _ => {
                spec = LeaseSpec {
                    holder_identity: Some(self.identity.clone()),
                    lease_duration_seconds: Some(LEASE_TIME.as_secs() as i32),
                    acquire_time: now.clone(),
                    lease_transitions: Some(
                        spec.lease_transitions.map_or(0, |count| count.saturating_add(1)),
                    ),
                    ..Default::default()
                };
            }
        }
        let lease = Lease { metadata, spec: Some(LeaseSpec { renew_time: now, ..spec }) };
        match version {
            Some(_) => self.api.replace(&self.name, &PostParams::default(), &lease).await?,
            None => self.api.create(&PostParams::default(), &lease).await?,
        };
        self.renewed = start;
        Ok(true)
    }
}
