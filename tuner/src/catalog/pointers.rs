//! Which revision of each cluster is current.
//!
//! Another replica may publish or roll back at any time, so a fetch takes only a reading that began after it came.
//! All fetches that wait share the next one, so the database sees one query at a time however many there are.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::timeouts::{SHORT_TIMEOUT, TIMEOUT, within};
use crate::error::Error;
use crate::store::{PointerReader, Store};

#[derive(Clone, Copy, Default)]
pub(super) struct Pointer {
    pub(super) current: u64,
    latest: u64,
}

type Clusters = Arc<HashMap<String, Pointer>>;

#[derive(Clone)]
struct Reading {
    began: Instant,
    clusters: Clusters,
}

pub(super) struct Pointers {
    reader: tokio::sync::Mutex<PointerReader>,
    last: Mutex<Option<Reading>>,
    is_down: AtomicBool,
    was_restored: AtomicBool,
}

impl Pointers {
    pub(super) fn new(store: Store) -> Self {
        let reader = PointerReader::new(store).into();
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
                .map_or(number, |clusters| current(&clusters, cluster))),
            None => Ok(current(&self.read_within(self.timeout()).await?, cluster)),
        }
    }

    /// The cluster's current revision at the last reading, if it had published by then.
    pub(super) fn last_current(&self, cluster: &str) -> Option<u64> {
        Some(self.last().as_ref()?.clusters.get(cluster)?.current)
    }

    fn last(&self) -> MutexGuard<'_, Option<Reading>> {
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
        let came = Instant::now();
        let mut reader = self.reader.lock().await;
        if let Some(reading) = self.last().as_ref().filter(|reading| reading.began > came) {
            return Ok(reading.clusters.clone());
        }
        let (began, rows) = (Instant::now(), Box::pin(reader.read()).await?.into_iter());
        let pointers = rows
            .map(|one| (one.name, Pointer { current: one.current_revision, latest: one.latest_revision }));
        let clusters: Clusters = Arc::new(pointers.collect());
        let earlier = self.last().replace(Reading { began, clusters: clusters.clone() });
        let has_lost =
            |(name, old): (&String, &Pointer)| clusters.get(name).map_or(0, |new| new.latest) < old.latest;
        if earlier.is_some_and(|earlier| earlier.clusters.iter().any(has_lost)) {
            self.was_restored.store(true, Ordering::Relaxed);
        }
        Ok(clusters)
    }
}

pub(super) fn current(clusters: &Clusters, name: &str) -> u64 {
    clusters.get(name).map_or(0, |pointer| pointer.current)
}
