//! Which revision of each cluster is current.
//!
//! Another replica may publish or roll back at any time, so a fetch takes only a reading that began after it came.
//! All fetches that wait share the next one, so the database sees one query at a time however many there are.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::{PATIENCE, SHORT_PATIENCE, within};
use crate::store::PointerReader;
use crate::{Error, Store};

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
    has_setback: AtomicBool,
}

impl Pointers {
    pub(super) fn new(store: Store) -> Self {
        let reader = PointerReader::new(store).into();
        Self { reader, last: Mutex::default(), is_down: false.into(), has_setback: false.into() }
    }

    pub(super) fn is_down(&self) -> bool {
        self.is_down.load(Ordering::Relaxed)
    }

    pub(super) fn patience(&self) -> Duration {
        if self.is_down() { SHORT_PATIENCE } else { PATIENCE }
    }

    pub(super) async fn close(&self) {
        self.reader.lock().await.close().await;
    }

    /// Whether a cluster has lost revisions since this was last asked.
    pub(super) fn take_setback(&self) -> bool {
        self.has_setback.load(Ordering::Relaxed) && self.has_setback.swap(false, Ordering::Relaxed)
    }

    pub(super) async fn refresh(&self) -> Result<Clusters, Error> {
        self.read_within(PATIENCE).await
    }

    pub(super) async fn current_or_last(&self, cluster: &str) -> Result<u64, Error> {
        let last = self.last().as_ref().map(|reading| reading.clusters.clone());
        // That a cluster was untuned is not worth repeating: a script would take it for a fresh answer.
        match last.and_then(|clusters| Some(clusters.get(cluster)?.current)) {
            Some(number) if self.is_down() => Ok(number),
            Some(number) => Ok(self
                .read_within(SHORT_PATIENCE)
                .await
                .map_or(number, |clusters| current(&clusters, cluster))),
            None => Ok(current(&self.read_within(self.patience()).await?, cluster)),
        }
    }

    fn last(&self) -> MutexGuard<'_, Option<Reading>> {
        self.last.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn read_within(&self, patience: Duration) -> Result<Clusters, Error> {
        let result = within(patience, self.read()).await;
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
            self.has_setback.store(true, Ordering::Relaxed);
        }
        Ok(clusters)
    }
}

pub(super) fn current(clusters: &Clusters, name: &str) -> u64 {
    clusters.get(name).map_or(0, |pointer| pointer.current)
}
