//! What fetches need, held in memory: revisions, pins, and which revision is current.
//!
//! Only what cannot change, short of a deletion, is answered without asking the database. That makes fetches fast,
//! keeps known revisions flowing while the database is down, and lets no two replicas disagree about a job.
//!
//! Queries are boxed where they begin. Their futures are large, and thousands of waiting fetches would each hold
//! room for one that only the first of them runs.

mod current;
mod pins;
mod timeouts;

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use current::CurrentRevisions;
use pins::Pins;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use ringtune_api::{Agreement, Proposal};
use ringtune_core::{JobTraits, Revision, RevisionName};
use subtle::ConstantTimeEq;
use timeouts::{SHORT_TIMEOUT, within};

use crate::error::Error;
use crate::service::retention::Retention;
use crate::store::{JobRun, NewPin, Pin, Store};

const REFRESH_EVERY: Duration = Duration::from_secs(1);
const REVISIONS_BYTES: u64 = 24 << 20;

/// What a fetch asks of its job's pin, should it be the job's first.
pub(crate) struct PinRequest<'a> {
    pub(crate) revision: Option<&'a RevisionName>,
    pub(crate) traits: &'a JobTraits,
    pub(crate) address: IpAddr,
    pub(crate) has_token: bool,
}

pub(crate) struct KnownRevision {
    pub(crate) revision: Revision,
    pub(crate) digest: String,
    /// No other content ever has this number, not even after the database is restored.
    pub(crate) serial: u64,
}

impl KnownRevision {
    /// Refuses it if `wanted` names another by digest.
    pub(crate) fn check_digest(&self, wanted: Option<&str>) -> Result<(), Error> {
        match wanted.filter(|wanted| *wanted != self.digest) {
            None => Ok(()),
            Some(wanted) => Err(Error::Conflict(format!(
                "revision {} has the digest {}, not {wanted}; a restored database gives old numbers to new revisions",
                self.revision.number, self.digest
            ))),
        }
    }
}

/// A cluster, a number, and the count of deletions that the revision was read under.
type RevisionKey = (String, u64, i64);

#[derive(Clone)]
struct RevisionWeighter;

impl Weighter<RevisionKey, Arc<KnownRevision>> for RevisionWeighter {
    fn weight(&self, _: &RevisionKey, known: &Arc<KnownRevision>) -> u64 {
        let profiles = &known.revision.profiles;
        let rules: usize = profiles.iter().map(|one| one.all_rules().count() + one.defaults.len()).sum();
        (512 + 4096 * profiles.len() + rules * size_of::<ringtune_core::Rule>()) as u64
    }
}

/// Answers fetches from memory wherever that cannot be wrong.
///
/// A fetch with a job calls [`Catalog::pinned`], and any other [`Catalog::current`] and [`Catalog::revision`].
/// The server runs [`Catalog::keep_fresh`] beside them.
pub(crate) struct Catalog {
    store: Store,
    current: CurrentRevisions,
    pins: Pins,
    revisions: Cache<RevisionKey, Arc<KnownRevision>, RevisionWeighter>,
    empty: Arc<KnownRevision>,
    next_serial: AtomicU64,
}

impl Catalog {
    pub(crate) fn new(store: Store, retention: Retention) -> Self {
        let empty = Revision { number: 0, profiles: Vec::new() };
        Self {
            current: CurrentRevisions::new(store.clone()),
            pins: Pins::new(store.clone(), retention),
            // Few expected items make few shards, each with room for the largest revisions.
            revisions: Cache::with_weighter(64, REVISIONS_BYTES, RevisionWeighter),
            empty: Arc::new(KnownRevision { digest: empty.digest(), revision: empty, serial: 0 }),
            next_serial: AtomicU64::new(1),
            store,
        }
    }

    /// The number of the current revision, or while the database is down, of the last that was seen to be.
    pub(crate) async fn current(&self, cluster: &str) -> Result<u64, Error> {
        let result = self.current.current_or_last(cluster).await;
        self.forget_if_restored();
        result
    }

    pub(crate) async fn revision(&self, cluster: &str, number: u64) -> Result<Arc<KnownRevision>, Error> {
        if number == 0 {
            return Ok(self.empty.clone());
        }
        let read = async {
            let revision = Box::pin(self.store.revision(cluster, Some(number))).await?;
            Ok(Arc::new(KnownRevision {
                digest: revision.digest(),
                revision,
                serial: self.next_serial.fetch_add(1, Ordering::Relaxed),
            }))
        };
        let key = (cluster.to_owned(), number, self.current.deletions(cluster).await.count_for(number));
        within(self.current.timeout(), self.revisions.get_or_insert_async(&key, read)).await
    }

    /// The job's pin, renewed, and its revision. A job without a pin gets the one that `request` asks for.
    pub(crate) async fn pinned(
        &self,
        id: &JobRun,
        request: &PinRequest<'_>,
    ) -> Result<(Pin, Arc<KnownRevision>), Error> {
        let deletions = self.current.deletions(&id.cluster).await;
        let pin = self
            .pins
            .get(id, self.current.health(), &deletions, || self.new_pin(&id.cluster, request))
            .await?;
        if let Some(wanted) = request.revision.filter(|wanted| wanted.number != pin.revision) {
            return Err(Error::Conflict(format!(
                "job {:?} is pinned to revision {}, not {wanted}; its ranks must all use one",
                id.job, pin.revision
            )));
        }
        let known = self.revision_of(&id.cluster, &pin).await?;
        Ok((pin, known))
    }

    async fn new_pin(&self, cluster: &str, request: &PinRequest<'_>) -> Result<NewPin, Error> {
        let number = match request.revision {
            Some(_) if !request.has_token => return Err(Error::NeedsToken),
            Some(wanted) => wanted.number,
            None => current::number_in(&self.current.refresh().await?, cluster),
        };
        // Memory may hold what this number meant before a restore.
        let revision = self.store.revision(cluster, Some(number)).await?;
        let stored = KnownRevision { digest: revision.digest(), revision, serial: 0 };
        stored.check_digest(request.revision.and_then(|wanted| wanted.digest.as_deref()))?;
        let address = request.address.to_canonical().to_string();
        Ok(NewPin { revision: number, digest: Some(stored.digest), traits: request.traits.clone(), address })
    }

    async fn revision_of(&self, cluster: &str, pin: &Pin) -> Result<Arc<KnownRevision>, Error> {
        let known = self.revision(cluster, pin.revision).await?;
        if known.check_digest(pin.digest.as_deref()).is_ok() {
            return Ok(known);
        }
        self.forget();
        let known = Box::pin(self.revision(cluster, pin.revision)).await?;
        known.check_digest(pin.digest.as_deref()).map(|()| known)
    }

    /// The choices that the process which sends `proposal` may join, and the revision that they are from.
    pub(crate) async fn agree(
        &self,
        id: &JobRun,
        proposal: &Proposal,
    ) -> Result<(Vec<Agreement>, Arc<KnownRevision>), Error> {
        let lost = || Error::NotFound(format!("job {:?} has no pin with that secret", id.job));
        let deletions = self.current.deletions(&id.cluster).await;
        let pin = self.pins.get(id, self.current.health(), &deletions, || async { Err(lost()) }).await?;
        if pin.secret.as_bytes().ct_eq(proposal.secret.as_bytes()).into() {
            let rounds = within(self.current.timeout(), self.store.agree(id, proposal)).await?;
            return Ok((rounds, self.revision_of(&id.cluster, &pin).await?));
        }
        // The pin has expired or was lost in a restore, and another pod of the job has made a new one.
        let known = self.revision_of(&id.cluster, &pin).await?;
        if known.digest == proposal.revision_digest {
            return Err(lost());
        }
        Err(Error::Conflict(format!(
            "job {:?} has been pinned anew, to revision {}, since this node fetched another; fetch again, or replace this pod",
            id.job, pin.revision
        )))
    }

    /// What the owner of a job with this `pin` may not expect.
    pub(crate) fn note(&self, id: &JobRun, pin: &Pin) -> Option<String> {
        match self.current.last_current(&id.cluster) {
            None if pin.revision == 0 => Some(format!(
                "no cluster named {} has published anything, so the job runs untuned",
                id.cluster
            )),
            Some(current) if current != pin.revision && !id.is_unique() => Some(format!(
                "the job is pinned to revision {}, while new jobs get {current}; a new run needs a new id or run",
                pin.revision
            )),
            _ => None,
        }
    }

    /// Keeps every cluster's current revision in memory, so that an outage finds it there.
    pub(crate) async fn keep_fresh(&self) -> Infallible {
        // Each is read once. Revisions that do not all fit would otherwise be read again every second.
        let mut loaded = std::collections::HashMap::new();
        loop {
            if let Ok(clusters) = self.current.refresh().await {
                self.forget_if_restored();
                for (name, cluster) in clusters.iter() {
                    let key = (cluster.current_revision, self.current.deletions(name).await.count);
                    if loaded.get(name) != Some(&key)
                        && self.revision(name, cluster.current_revision).await.is_ok()
                    {
                        loaded.insert(name.clone(), key);
                    }
                }
                self.pins.recount().await;
            }
            tokio::time::sleep(REFRESH_EVERY).await;
        }
    }

    pub(crate) async fn close(&self) {
        let _ = tokio::time::timeout(SHORT_TIMEOUT, self.current.close()).await;
    }

    /// A database that went back in time may give its numbers and jobs to other content.
    fn forget_if_restored(&self) {
        if self.current.take_restored() {
            self.forget();
        }
    }

    fn forget(&self) {
        tracing::warn!("the database has been restored, so all that was read from it is forgotten");
        self.revisions.clear();
        self.pins.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn size_of_call<F>(
        _: impl FnOnce(&'static Catalog, (&'static JobRun, &'static PinRequest)) -> F,
    ) -> usize {
        size_of::<F>()
    }

    #[test]
    fn a_waiting_fetch_holds_no_room_for_a_query() {
        let sizes = [
            size_of_call(|catalog, (id, request)| catalog.pinned(id, request)),
            size_of_call(|catalog, _| catalog.current("demo")),
            size_of_call(|catalog, _| catalog.revision("demo", 1)),
        ];
        assert!(sizes.iter().all(|&bytes| bytes <= 2048), "{sizes:?}");
    }
}
