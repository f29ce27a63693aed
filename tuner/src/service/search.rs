//! A running sweep's search, kept in step with the database.

use ringtune_api::{SizeResult, SweepStatus};
use ringtune_core::Revision;
use ringtune_search::{SearchDecision, Searcher};
use sqlx::AnyConnection;

use crate::Error;
use crate::store::sweeps::SweepHeader;
use crate::store::{revisions, sweeps, trials};

/// What a tuner keeps in memory of a running sweep. All of it can be read again from the database.
pub(super) struct RunningSearch {
    pub(super) searcher: Searcher,
    /// The cluster's current revision, as it was last read.
    pub(super) published: Revision,
    /// The results of the latest sweep of the same hardware that is not awaiting approval.
    pub(super) earlier: Vec<SizeResult>,
}

impl RunningSearch {
    /// The search after all of the sweep's finished trials. It goes on from the `kept` one, if it can.
    pub(super) async fn up_to_date(
        kept: Option<Self>,
        connection: &mut AnyConnection,
        sweep: &SweepStatus,
    ) -> Result<Self, Error> {
        if let Some(mut search) = kept
            && search.catch_up(connection, sweep).await?
        {
            return Ok(search);
        }
        let mut search = Self::start(connection, sweep).await?;
        search.catch_up(connection, sweep).await.map(|_| search)
    }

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
    pub(super) async fn decide(
        &mut self,
        connection: &mut AnyConnection,
        sweep: &SweepStatus,
    ) -> Result<SearchDecision, Error> {
        let name = &sweep.spec.cluster;
        let mut number = revisions::cluster(connection, name).await?.current_revision;
        loop {
            if number != self.published.number {
                self.published = revisions::read(connection, name, number).await?;
            }
            let decision = self.searcher.decide(sweep.spent_seconds, &self.published.profiles);
            // Only publishing locks the cluster, so its other sweeps wait for no trial.
            if matches!(decision, SearchDecision::Publish(_)) {
                number = revisions::lock(connection, name).await?.current_revision;
            }
            if number == self.published.number {
                return Ok(decision);
            }
        }
    }
}
