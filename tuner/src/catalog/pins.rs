//! Jobs' pins. Only the database makes one, and it cannot change before it expires or is deleted, so until then
//! memory serves it.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};
use std::time::Duration;

use quick_cache::sync::Cache;

use super::timeouts::{SHORT_TIMEOUT, TIMEOUT, within};
use crate::clock::now;
use crate::error::Error;
use crate::service::retention::Retention;
use crate::store::{ClusterDeletions, JobRun, NewPin, Pin, Store};

const MAX_CACHED_PINS: usize = 32_768;
/// A pin is made to last this much longer than promised, so that a job's fetches write at most once in this time.
const SLACK_SECONDS: i64 = 3600;
/// Another replica's clock may be this far ahead, and may let it take a pin for expired.
const CLOCK_SKEW_SECONDS: i64 = 3600;
const RECOUNT_SECONDS: i64 = 60;
/// At the limit, an address is refused only if it holds one part in this many. So no caller can lock others out.
const SHARES: u64 = 1000;
/// A new tuner has no cluster that a name could be a misspelling of. It lets this many jobs start untuned.
const MAX_PINS_WITHOUT_CLUSTERS: u64 = 100;
const MAX_CLUSTERS_NAMED: u32 = 50;

struct CachedPin {
    pin: Pin,
    /// The number of its cluster's deletions before it was read. A later one may have taken it.
    deletions: i64,
    /// Held by the one fetch that renews it.
    renewal: tokio::sync::Mutex<()>,
}

/// The pins that this replica has served, and the limits on new ones.
pub(super) struct Pins {
    store: Store,
    retention: Retention,
    cache: Cache<JobRun, Arc<CachedPin>>,
    /// The database's last count, and those that this replica has made since.
    count: AtomicU64,
    counted_at: AtomicI64,
}

impl Pins {
    pub(super) fn new(store: Store, retention: Retention) -> Self {
        Self { store, retention, cache: Cache::new(MAX_CACHED_PINS), count: 0.into(), counted_at: 0.into() }
    }

    pub(super) fn clear(&self) {
        self.cache.clear();
    }

    pub(super) async fn recount(&self) {
        if now() - self.counted_at.load(Ordering::Relaxed) >= RECOUNT_SECONDS
            && let Ok(count) = within(TIMEOUT, self.store.count_pins(now())).await
        {
            self.count.store(count, Ordering::Relaxed);
            self.counted_at.store(now(), Ordering::Relaxed);
        }
    }

    /// The job's pin, renewed unless the database `is_down`. A job without one gets what `new` gives.
    pub(super) async fn get<New: Future<Output = Result<NewPin, Error>>>(
        &self,
        id: &JobRun,
        (timeout, is_down): (Duration, bool),
        deletions: &ClusterDeletions,
        new: impl Fn() -> New,
    ) -> Result<Pin, Error> {
        let now = now();
        let promised = now + self.retention.pin_seconds();
        let until = promised + SLACK_SECONDS;
        let cached =
            |pin| Arc::new(CachedPin { pin, deletions: deletions.count, renewal: Default::default() });
        let may_have_expired = |known: &Arc<CachedPin>| {
            known.pin.expires_at < now + CLOCK_SKEW_SECONDS
                || known.deletions < deletions.count_for(known.pin.revision)
        };
        let known = loop {
            // Of all ranks that come at once, one asks the database and the others wait for it.
            let read = async { Box::pin(self.renew_or_make(id, now, until, &new)).await.map(cached) };
            let known = within(timeout, self.cache.get_or_insert_async(id, read)).await?;
            if !may_have_expired(&known) {
                break known;
            }
            self.cache.remove_if(id, may_have_expired);
        };
        if known.pin.expires_at < promised
            && !is_down
            && let Ok(_renewal) = known.renewal.try_lock()
            && let Ok(Some(renewed)) =
                within(SHORT_TIMEOUT, Box::pin(self.store.renew_pin(id, now, until))).await
        {
            self.cache.insert(id.clone(), cached(renewed));
        }
        Ok(known.pin.clone())
    }

    async fn renew_or_make<New: Future<Output = Result<NewPin, Error>>>(
        &self,
        id: &JobRun,
        now: i64,
        until: i64,
        new: impl Fn() -> New,
    ) -> Result<Pin, Error> {
        if let Some(pin) = self.store.renew_pin(id, now, until).await? {
            return Ok(pin);
        }
        let (new, limit) = (new().await?, self.retention.max_pins);
        if new.revision == 0 {
            self.check_cluster(&id.cluster, now).await?;
        }
        if self.count.load(Ordering::Relaxed) >= limit
            && self.store.has_pins(&new.address, limit.div_ceil(SHARES), now).await?
        {
            return Err(Error::TooManyPins(limit));
        }
        let pin = self.store.pin(id, now, until, &new).await?;
        self.count.fetch_add(1, Ordering::Relaxed);
        Ok(pin)
    }

    /// A job cannot start without a pin, or its later pods could get a revision that its first ones lack.
    async fn check_cluster(&self, cluster: &str, now: i64) -> Result<(), Error> {
        let Some(others) = self.store.other_clusters(cluster, MAX_CLUSTERS_NAMED).await? else {
            return Ok(());
        };
        let existing = match others.len() {
            0 if self.store.count_pins(now).await? < MAX_PINS_WITHOUT_CLUSTERS => return Ok(()),
            0 => "there is none yet".into(),
            count if count < MAX_CLUSTERS_NAMED as usize => format!("choose from {}", others.join(", ")),
            _ => format!("choose from {} and those at /v1/clusters", others.join(", ")),
        };
        Err(Error::NotFound(format!(
            "there is no cluster {cluster}; {existing}. A cluster exists from its first sweep on"
        )))
    }
}
