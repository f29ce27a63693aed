//! Counting fetches. They are gathered in memory and stored now and then, so that a fetch waits for no write.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ringtune_core::Shape;

use crate::Store;
use crate::store::{Fetched, Tallies, Tally};

/// A tuner that is killed loses the counts of this long.
const STORE_EVERY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Fetches(Mutex<Tallies>);

impl Fetches {
    fn unstored(&self) -> MutexGuard<'_, Tallies> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `stale` are the shapes that the job was refused.
    pub(super) fn count(&self, cluster: &str, revision: u64, got_profile: bool, stale: &[Shape]) {
        // Any name has a revision 0, and callers must not be able to make up series.
        let cluster = if revision == 0 { "" } else { cluster };
        let mut unstored = self.unstored();
        let fetched = match (got_profile, stale) {
            (true, _) => Fetched::Tuned,
            (false, []) => Fetched::Untuned,
            (false, _) => Fetched::Stale,
        };
        unstored.note(cluster, Tally::Fetches(fetched), 1.0);
        // A job that lists all profiles and gets some does not say which shape it has.
        for shape in stale.iter().filter(|_| !got_profile) {
            unstored.note(cluster, Tally::StaleIn(*shape), revision as f64);
        }
    }

    /// Stores the counts until `stopped` completes, and then once more.
    pub(super) async fn keep_storing(&self, store: &Store, mut stopped: impl Future + Unpin) {
        let mut goes_on = true;
        while goes_on {
            goes_on = tokio::time::timeout(STORE_EVERY, &mut stopped).await.is_err();
            let taken = std::mem::take(&mut *self.unstored());
            if !taken.is_empty()
                && let Err(error) = store.add_tallies(&taken).await
            {
                tracing::debug!("cannot store the counts of fetches yet: {error}");
                let mut unstored = self.unstored();
                taken.iter().for_each(|(cluster, tally, value)| unstored.note(cluster, tally.clone(), value));
            }
        }
    }
}
