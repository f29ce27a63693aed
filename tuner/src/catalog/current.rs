//! Which revision of each cluster is current.
//!
//! Another replica may publish or roll back at any time, so a fetch takes only a reading that began after it arrived.
//! All fetches that wait share the next one, so the database sees one query at a time however many there are.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use ringtune_core::Cluster;

use super::timeouts::{SHORT_TIMEOUT, TIMEOUT, within};
use crate::error::Error;
use crate::store::deletion::MAX_CACHE_AGE;
use crate::store::{ClusterDeletions, ClusterReader, DeletionsByCluster, Store};

type Clusters = Arc<HashMap<String, Cluster>>;

#[derive(Clone)]
struct ClusterSnapshot {
    began: Instant,
    clusters: Clusters,
    deletions: DeletionsByCluster,
}

pub(super) struct CurrentRevisions {
    reader: tokio::sync::Mutex<ClusterReader>,
    last: Mutex<Option<ClusterSnapshot>>,
    is_down: AtomicBool,
    was_restored: AtomicBool,
}

impl CurrentRevisions {
    pub(super) fn new(store: Store) -> Self {
        let reader = ClusterReader::new(store).into();
        Self { reader, last: Mutex::default(), is_down: false.into(), was_restored: false.into() }
    }

    pub(super) fn is_down(&self) -> bool {
        self.is_down.load(Ordering::Relaxed)
    }

    pub(super) fn timeout(&self) -> Duration {
        if self.is_down() { SHORT_TIMEOUT } else { TIMEOUT }
    }

    /// How long to wait for the database, and whether it is known to be down.
    pub(super) fn health(&self) -> (Duration, bool) {
        (self.timeout(), self.is_down())
    }

    pub(super) async fn close(&self) {
        self.reader.lock().await.close().await;
    }

    /// Whether a cluster has lost revisions since this was last asked.
    pub(super) fn take_restored(&self) -> bool {
        self.was_restored.load(Ordering::Relaxed) && self.was_restored.swap(false, Ordering::Relaxed)
    }

    pub(super) async fn refresh(&self) -> Result<Clusters, Error> {
        self.read_within(TIMEOUT).await
    }

    pub(super) async fn current_or_last(&self, cluster: &str) -> Result<u64, Error> {
        // An outage must not make a cluster look untuned, so one that was not known gets no old answer.
        match self.last_current(cluster) {
            Some(number) if self.is_down() => Ok(number),
            Some(number) => Ok(self
                .read_within(SHORT_TIMEOUT)
                .await
                .map_or(number, |clusters| number_in(&clusters, cluster))),
            None => Ok(number_in(&self.read_within(self.timeout()).await?, cluster)),
        }
    }

    /// The cluster's current revision at the last reading, if it had published by then.
    pub(super) fn last_current(&self, cluster: &str) -> Option<u64> {
        Some(self.last().as_ref()?.clusters.get(cluster)?.current_revision)
    }

    /// What the cluster has lost, by a recent reading, or while the database is down, by the last.
    pub(super) async fn deletions(&self, cluster: &str) -> Arc<ClusterDeletions> {
        let is_recent = self.last().as_ref().is_some_and(|reading| reading.began.elapsed() < MAX_CACHE_AGE);
        if !is_recent && !self.is_down() {
            let _ = Box::pin(self.read_within(SHORT_TIMEOUT)).await;
        }
        self.last().as_ref().and_then(|reading| reading.deletions.get(cluster).cloned()).unwrap_or_default()
    }

    fn last(&self) -> MutexGuard<'_, Option<ClusterSnapshot>> {
        self.last.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn read_within(&self, timeout: Duration) -> Result<Clusters, Error> {
        let result = within(timeout, self.read()).await;
        if self.is_down.swap(result.is_err(), Ordering::Relaxed) != result.is_err() {
            match &result {
                Ok(_) => tracing::info!("the database answers again"),
                Err(error) => {
                    tracing::warn!("fetches get what is known, and new jobs must wait, because {error}")
                }
            }
        }
        result
    }

    async fn read(&self) -> Result<Clusters, Error> {
        let arrived = Instant::now();
        let mut reader = self.reader.lock().await;
        if let Some(reading) = self.last().as_ref().filter(|reading| reading.began > arrived) {
            return Ok(reading.clusters.clone());
        }
        let (began, (rows, deletions)) = (Instant::now(), Box::pin(reader.read()).await?);
        let clusters: Clusters = Arc::new(rows.into_iter().map(|one| (one.name.clone(), one)).collect());
        let earlier = self.last().replace(ClusterSnapshot { began, clusters: clusters.clone(), deletions });
        let has_lost = |(name, old): (&String, &Cluster)| {
            clusters.get(name).map_or(0, |new| new.latest_revision) < old.latest_revision
        };
        if earlier.is_some_and(|earlier| earlier.clusters.iter().any(has_lost)) {
            self.was_restored.store(true, Ordering::Relaxed);
        }
        Ok(clusters)
    }
}

pub(super) fn number_in(clusters: &Clusters, name: &str) -> u64 {
    clusters.get(name).map_or(0, |cluster| cluster.current_revision)
}
