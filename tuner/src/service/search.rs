//! Driving the search: from a sweep's stored trials to its next one, or to its revision.

use std::collections::HashMap;
use std::sync::{MutexGuard, PoisonError};

use ringtune_api::{Phase, Purpose, SizeResult, Stage, SweepStatus};
use ringtune_core::Revision;
use ringtune_search::{Conclusion, Decision, Disqualification, Searcher, signs_of_trouble, worse_transport};
use sqlx::AnyConnection;

use super::Service;
use super::revisions::{current, publish, publish_profiles};
use crate::Error;
use crate::revision::withdraw;
use crate::store::sweeps::SweepHeader;
use crate::store::{revisions, sweeps, trials};

/// What a tuner keeps in memory of a running sweep. All of it can be read again from the database.
pub(super) struct RunningSearch {
    searcher: Searcher,
    /// The cluster's current revision, as it was last read.
    published: Revision,
    /// The results of the latest sweep of the same hardware that is not awaiting approval.
    earlier: Vec<SizeResult>,
}

impl RunningSearch {
    async fn start(connection: &mut AnyConnection, sweep: &SweepStatus) -> Result<Self, Error> {
        let is_alike = |other: &SweepHeader| {
            (other.spec.shape(), other.spec.element_type()) == (sweep.spec.shape(), sweep.spec.element_type())
                && sweep.fingerprint.as_ref() == Some(&other.fingerprint)
                && !other.awaits_approval
        };
        let (history, earlier) =
            match sweeps::latest_success(connection, &sweep.spec.cluster, Some(&sweep.id), is_alike).await? {
                Some(other) => {
                    (trials::finished(connection, &other.id, 0..other.trials).await?, other.results)
                }
                None => Default::default(),
            };
        let searcher = Searcher::new(&sweep.spec, sweep.fingerprint.as_ref(), history);
        Ok(Self { searcher, published: Revision { number: 0, profiles: Vec::new() }, earlier })
    }

    /// Gives the searcher the trials that it lacks. It returns false if its last trial is not the stored one, because
    /// the transaction that finished that trial was rolled back.
    async fn catch_up(&mut self, connection: &mut AnyConnection, sweep: &SweepStatus) -> Result<bool, Error> {
        let first = self.searcher.last().map_or(0, |last| last.trial.number);
        let mut stored = trials::finished(connection, &sweep.id, first..sweep.trials).await?.into_iter();
        let is_valid = self.searcher.last().is_none_or(|last| stored.next().as_ref() == Some(last));
        stored.filter(|_| is_valid).for_each(|finished| self.searcher.record(finished));
        Ok(is_valid)
    }

    /// The search always contends with the current revision, even if that has changed during the sweep.
    async fn decide(
        &mut self,
        connection: &mut AnyConnection,
        sweep: &SweepStatus,
    ) -> Result<Decision, Error> {
        let name = &sweep.spec.cluster;
        let mut number = revisions::cluster(connection, name).await?.current_revision;
        loop {
            if number != self.published.number {
                self.published = revisions::read(connection, name, number).await?;
            }
            let decision = self.searcher.decide(sweep.spent_seconds, &self.published.profiles);
            // Only publishing locks the cluster, so its other sweeps wait for no trial.
            if matches!(decision, Decision::Publish(_)) {
                number = revisions::lock(connection, name).await?.current_revision;
            }
            if number == self.published.number {
                return Ok(decision);
            }
        }
    }
}

impl Service {
    pub(super) fn searches(&self) -> MutexGuard<'_, HashMap<String, RunningSearch>> {
        self.searches.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Opens the sweep's next trial, or ends it.
    pub(super) async fn advance(
        &self,
        connection: &mut AnyConnection,
        sweep: &mut SweepStatus,
    ) -> Result<(), Error> {
        let mut kept = self.searches().remove(&sweep.id);
        let mut search = loop {
            let mut search = match kept.take() {
                Some(search) => search,
                None => RunningSearch::start(connection, sweep).await?,
            };
            if search.catch_up(connection, sweep).await? {
                break search;
            }
        };
        // Jobs must lose a rule that corrupts data now, however this sweep ends.
        for wrong in search.searcher.last().map(Disqualification::for_wrong_result).unwrap_or_default() {
            let profiles = current(connection, &sweep.spec.cluster).await?.profiles;
            if let Some(profiles) = withdraw(profiles, sweep, &wrong) {
                publish_profiles(connection, &sweep.spec.cluster, &sweep.id, profiles).await?;
            }
        }
        let decision = search.decide(connection, sweep).await?;
        if search.searcher.last().is_some_and(|last| last.trial.purpose == Purpose::Probe)
            && !matches!(&decision, Decision::Run(trial, _) if trial.purpose == Purpose::Probe)
        {
            sweep.network = search.searcher.network();
        }
        match decision {
            Decision::Run(trial, progress) => {
                let progress = sweep.stage.map_or(progress, |stage| stage.progress.max(progress));
                sweep.stage = Some(Stage { purpose: trial.purpose, progress });
                trials::open(connection, &sweep.id, &trial).await?;
                self.searches().insert(sweep.id.clone(), search);
            }
            Decision::Fail(reason) => (sweep.phase, sweep.message) = (Phase::Failed, Some(reason)),
            Decision::Publish(Conclusion { profiles, results, workloads, rejected, holds }) => {
                (sweep.results, sweep.workloads, sweep.rejected) = (results, workloads, rejected);
                sweep.stage = sweep.stage.map(|stage| Stage { progress: 1.0, ..stage });
                sweep.holds = signs_of_trouble(sweep, &search.earlier);
                sweep.holds.extend(
                    profiles.iter().filter_map(|one| worse_transport(one, &search.published.profiles)),
                );
                sweep.holds.extend(holds);
                publish(connection, sweep, &profiles).await?;
            }
        }
        Ok(())
    }
}
