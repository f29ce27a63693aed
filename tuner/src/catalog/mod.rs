//! What fetches need, held in memory: revisions, pins, and which revision is current.
//!
//! Only what cannot change is answered without asking the database. That makes fetches fast, keeps known
//! revisions flowing while the database is down, and lets no two replicas disagree about a job.
//!
//! Queries are boxed where they begin. Their futures are large, and thousands of waiting fetches would each hold
//! room for one that only the first of them runs.

mod pins;
mod pointers;

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use pins::Pins;
use pointers::Pointers;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use ringtune_core::Revision;

use crate::{Error, Retention, Store};

/// How long a fetch waits for the database where memory has no answer.
const PATIENCE: Duration = Duration::from_secs(5);
/// The same where it has one that is merely not the latest, or the database is known to be down.
const SHORT_PATIENCE: Duration = Duration::from_secs(1);
const REFRESH_EVERY: Duration = Duration::from_secs(1);
const REVISIONS_BYTES: u64 = 24 << 20;

pub(crate) struct KnownRevision {
    pub(crate) revision: Revision,
    /// No other content ever has this number, not even after the database is restored.
    pub(crate) serial: u64,
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<(String, u64), Arc<KnownRevision>> for ByBytes {
    fn weight(&self, _: &(String, u64), known: &Arc<KnownRevision>) -> u64 {
        let profiles = &known.revision.profiles;
        let rules: usize = profiles.iter().map(|one| one.all_rules().count() + one.defaults.len()).sum();
        (512 + 4096 * profiles.len() + rules * size_of::<ringtune_core::Rule>()) as u64
    }
}

pub(crate) struct Catalog {
    store: Store,
    pointers: Pointers,
    pins: Pins,
    revisions: Cache<(String, u64), Arc<KnownRevision>, ByBytes>,
    empty: Arc<KnownRevision>,
    next_serial: AtomicU64,
}

impl Catalog {
    pub(crate) fn new(store: Store, retention: Retention) -> Self {
        Self {
            pointers: Pointers::new(store.clone()),
            pins: Pins::new(retention),
            // Few expected items make few shards, each with room for the largest revisions.
            revisions: Cache::with_weighter(64, REVISIONS_BYTES, ByBytes),
            empty: Arc::new(KnownRevision {
                revision: Revision { number: 0, profiles: Vec::new() },
                serial: 0,
            }),
            next_serial: AtomicU64::new(1),
            store,
        }
    }

    /// The number of the current revision, or while the database is down, of the last that was seen to be.
    pub(crate) async fn current(&self, cluster: &str) -> Result<u64, Error> {
        let result = self.pointers.current_or_last(cluster).await;
        self.forget_if_restored();
        result
    }

    pub(crate) async fn revision(&self, cluster: &str, number: u64) -> Result<Arc<KnownRevision>, Error> {
        if number == 0 {
            return Ok(self.empty.clone());
        }
        let read = async {
            let revision = Box::pin(self.store.revision(cluster, Some(number))).await?;
            Ok(Arc::new(KnownRevision { revision, serial: self.next_serial.fetch_add(1, Ordering::Relaxed) }))
        };
        within(
            self.pointers.patience(),
            self.revisions.get_or_insert_async(&(cluster.to_owned(), number), read),
        )
        .await
    }

    /// Keeps every cluster's current revision in memory, so that an outage finds it there.
    pub(crate) async fn keep_fresh(&self) -> Infallible {
        // Each is read once. Revisions that do not all fit would otherwise be read again every second.
        let mut loaded = std::collections::HashMap::new();
        loop {
            if let Ok(clusters) = self.pointers.refresh().await {
                self.forget_if_restored();
                for (name, pointer) in clusters.iter() {
                    if loaded.get(name) != Some(&pointer.current)
                        && self.revision(name, pointer.current).await.is_ok()
                    {
                        loaded.insert(name.clone(), pointer.current);
                    }
                }
                self.pins.recount(&self.store).await;
            }
            tokio::time::sleep(REFRESH_EVERY).await;
        }
    }

    pub(crate) async fn close(&self) {
        let _ = tokio::time::timeout(SHORT_PATIENCE, self.pointers.close()).await;
    }

    /// A database that went back in time may give its numbers and jobs to other content.
    fn forget_if_restored(&self) {
        if self.pointers.take_setback() {
            tracing::warn!(
                "the database has fewer revisions than it had, so all that was read from it is forgotten"
            );
            self.revisions.clear();
            self.pins.clear();
        }
    }
}

async fn within<T>(patience: Duration, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    tokio::time::timeout(patience, work).await.unwrap_or(Err(Error::Silent))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn size_of_call<F>(_: impl FnOnce(&'static Catalog, &'static ringtune_core::JobTraits) -> F) -> usize {
        size_of::<F>()
    }

    #[test]
    fn a_waiting_fetch_holds_no_room_for_a_query() {
        let sizes = [
            size_of_call(|catalog, traits| catalog.pin("demo", "job", None, traits)),
            size_of_call(|catalog, _| catalog.current("demo")),
            size_of_call(|catalog, _| catalog.revision("demo", 1)),
        ];
        assert!(sizes.iter().all(|&bytes| bytes <= 2048), "{sizes:?}");
    }
}
