//! Which jobs still hold a revision.

use std::cmp::Reverse;
use std::collections::HashMap;

use ringtune_api::{JobState, JobSummary};
use ringtune_core::check_name;
use sqlx::AnyConnection;

use super::Service;
use crate::Error;
use crate::clock::now;
use crate::store::jobs::pinned;
use crate::upkeep::{PinnedJob, PinnedJobs};

const MAX_LISTED: usize = 1000;

impl Service {
    /// The jobs that hold `revision`, or any of the cluster's, and are not known to have ended.
    pub async fn pinned_jobs(&self, cluster: &str, revision: Option<u64>) -> Result<PinnedJobs, Error> {
        check_name("cluster", cluster)?;
        pinned_jobs(&mut *self.store.acquire().await?, cluster, revision).await
    }
}

pub(super) async fn pinned_jobs(
    connection: &mut AnyConnection,
    cluster: &str,
    revision: Option<u64>,
) -> Result<PinnedJobs, Error> {
    let mut all = pinned::unwatched(connection, cluster, revision, (MAX_LISTED, now())).await?;
    let mut pins = HashMap::<_, Vec<_>>::new();
    for pin in pinned::watched(connection, cluster, now()).await? {
        pins.entry(pin.job.clone()).or_default().push(pin);
    }
    for (job, told) in pinned::jobs(connection, cluster, now()).await? {
        let mut runs = open_runs(&job, told, pins.remove(&job.id).unwrap_or_default());
        runs.retain(|run| revision.is_none_or(|number| number == run.revision));
        all.count += runs.len() as u64;
        all.jobs.append(&mut runs);
    }
    all.jobs.sort_by_key(|one| (!one.is_live(), Reverse(one.fetched_at)));
    all.jobs.truncate(MAX_LISTED);
    Ok(all)
}

/// The runs of a watched job that may not be over: the one that reports, and those that have fetched since its last
/// report. `told` is the revision that its ranks name. A labelled job can have that and no pin at the tuner.
fn open_runs(job: &JobSummary, told: Option<u64>, mut pins: Vec<PinnedJob>) -> Vec<PinnedJob> {
    pins.sort_by_key(|pin| Reverse(pin.fetched_at));
    let is_later = |pin: &PinnedJob| pin.fetched_at > Some(job.updated_at);
    let own = pins.iter().position(|pin| told.map_or(!is_later(pin), |number| number == pin.revision));
    let unpinned =
        |revision| PinnedJob { job: job.id.clone(), run: None, revision, state: None, fetched_at: None };
    let own = own.map(|place| pins.remove(place)).or(told.map(unpinned));
    let own = own.filter(|_| !matches!(job.state, JobState::Ended | JobState::Failed));
    pins.retain(is_later);
    own.map(|pin| PinnedJob { state: Some(job.state), ..pin }).into_iter().chain(pins).collect()
}
