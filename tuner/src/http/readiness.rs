//! Whether a new job could be served, which is what `/readyz` says.

use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use super::problem::Problem;
use crate::{Error, Store};

/// As long as a new job's fetch waits for its pin.
const PROBE_TIME: Duration = Duration::from_secs(5);

/// The outcome of the latest write probe, and when it ended.
#[derive(Default)]
pub(super) struct Readiness(Mutex<Option<(Instant, Result<(), Problem>)>>);

impl Readiness {
    /// Requests that arrive during a probe share its outcome, so no number of them writes more than once at a time.
    pub(super) async fn check(&self, store: &Store) -> Result<(), Problem> {
        let (arrived, mut latest) = (Instant::now(), self.0.lock().await);
        if let Some((_, outcome)) = latest.as_ref().filter(|(ended, _)| *ended > arrived) {
            return outcome.clone();
        }
        // The pause leaves SQLite's write lock to jobs and agents, however often this is asked.
        if let Some((ended, _)) = *latest {
            tokio::time::sleep_until((ended + Duration::from_millis(250)).into()).await;
        }
        let outcome =
            tokio::time::timeout(PROBE_TIME, store.probe_write()).await.unwrap_or(Err(Error::Silent));
        latest.insert((Instant::now(), outcome.map_err(Problem::from))).1.clone()
    }
}
