//! Jobs' pins. Only the database makes one, and it cannot change before it expires, so until then memory serves it.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};

use quick_cache::sync::Cache;
use ringtune_core::JobTraits;

use super::{Catalog, PATIENCE, SHORT_PATIENCE, pointers, within};
use crate::store::{check_job, now};
use crate::{Error, Pin, PinRequest, Retention, Store};

const PINS_REMEMBERED: usize = 32_768;
/// A pin is made to last this much longer than promised, so that a job's fetches write at most once in this time.
const SLACK_SECONDS: i64 = 3600;
/// Another replica's clock may be this far ahead, and may let it take a pin for expired.
const CLOCK_SKEW_SECONDS: i64 = 3600;
const RECOUNT_SECONDS: i64 = 60;

struct KnownPin {
    pin: Pin,
    /// Held by the one fetch that renews it.
    renewal: tokio::sync::Mutex<()>,
}

pub(super) struct Pins {
    retention: Retention,
    known: Cache<(String, String), Arc<KnownPin>>,
    /// The database's last count, and those that this replica has made since.
    count: AtomicU64,
    counted_at: AtomicI64,
}

impl Pins {
    pub(super) fn new(retention: Retention) -> Self {
        Self { retention, known: Cache::new(PINS_REMEMBERED), count: 0.into(), counted_at: 0.into() }
    }

    pub(super) fn clear(&self) {
        self.known.clear();
    }

    pub(super) async fn recount(&self, store: &Store) {
        if now() - self.counted_at.load(Ordering::Relaxed) >= RECOUNT_SECONDS
            && let Ok(count) = within(PATIENCE, store.count_pins()).await
        {
            self.count.store(count, Ordering::Relaxed);
            self.counted_at.store(now(), Ordering::Relaxed);
        }
    }
}

impl Catalog {
    /// The job's pin, renewed. A job without one is pinned to `wanted`, or to the current revision.
    pub(crate) async fn pin(
        &self,
        cluster: &str,
        job: &str,
        wanted: Option<u64>,
        traits: &JobTraits,
    ) -> Result<Pin, Error> {
        check_job(job)?;
        let (key, now) = ((cluster.to_owned(), job.to_owned()), now());
        let promised = now + self.pins.retention.pin_seconds();
        let request = PinRequest { cluster, job, now, until: promised + SLACK_SECONDS };
        let remember = |pin| Arc::new(KnownPin { pin, renewal: Default::default() });
        let is_doubtful = |known: &Arc<KnownPin>| known.pin.expires_at < now + CLOCK_SKEW_SECONDS;
        let known = loop {
            // Of all ranks that come at once, one asks the database and the others wait for it.
            let store = async { Box::pin(self.store_pin(request, wanted, traits)).await.map(remember) };
            let known =
                within(self.pointers.patience(), self.pins.known.get_or_insert_async(&key, store)).await?;
            if !is_doubtful(&known) {
                break known;
            }
            self.pins.known.remove_if(&key, is_doubtful);
        };
        if known.pin.expires_at < promised
            && !self.pointers.is_down()
            && let Ok(_renewal) = known.renewal.try_lock()
            && let Ok(Some(renewed)) = within(SHORT_PATIENCE, Box::pin(self.store.renew_pin(request))).await
        {
            self.pins.known.insert(key, remember(renewed));
        }
        match (wanted, known.pin.revision) {
            (Some(wanted), pinned) if wanted != pinned => Err(Error::Conflict(format!(
                "job {job:?} is pinned to revision {pinned}, not {wanted}; its ranks must all use one"
            ))),
            _ => Ok(known.pin.clone()),
        }
    }

    async fn store_pin(
        &self,
        request: PinRequest<'_>,
        wanted: Option<u64>,
        traits: &JobTraits,
    ) -> Result<Pin, Error> {
        if let Some(pin) = self.store.renew_pin(request).await? {
            return Ok(pin);
        }
        let most = self.pins.retention.max_pins;
        if self.pins.count.load(Ordering::Relaxed) >= most {
            return Err(Error::TooManyPins(most));
        }
        let number = match wanted {
            Some(number) => self.revision(request.cluster, number).await?.revision.number,
            None => pointers::current(&self.pointers.refresh().await?, request.cluster),
        };
        let pin = self.store.pin(request, number, traits).await?;
        self.pins.count.fetch_add(1, Ordering::Relaxed);
        Ok(pin)
    }
}
