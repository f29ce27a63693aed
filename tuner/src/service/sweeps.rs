//! Creating, reading, suspending and resuming sweeps.

use ringtune_api::{Outcome, Phase, Sweep, SweepStatus};
use ringtune_core::check_name;
use sqlx::{Any, AnyConnection, Transaction};

use super::{Service, summaries};
use crate::clock::now;
use crate::store::{Counter, Counters, SweepEntry, imports, sweeps, trials};
use crate::{Error, Finished, import};

impl Service {
    /// Stores a new sweep, which then waits for its agents.
    pub async fn create_sweep(&self, sweep: &Sweep) -> Result<SweepStatus, Error> {
        self.create_sweep_as(&sweeps::new_id(), sweep).await
    }

    /// Stores a sweep under an id of the caller's. Doing so again changes nothing.
    pub async fn create_sweep_as(&self, id: &str, sweep: &Sweep) -> Result<SweepStatus, Error> {
        check_name("id", id)?;
        sweep.check()?;
        let mut spec = sweep.spec.clone().with_budget();
        if spec.from_jobs.is_some() {
            // Jobs go on running, so a second plan would differ from the first.
            match self.sweep(id).await {
                Err(Error::NotFound(_)) => spec = self.planned(spec).await?,
                found => return found,
            }
        }
        let connection = &mut *self.store.acquire().await?;
        sweeps::insert(connection, id, sweep.metadata.name.as_deref(), &spec).await?;
        let stored = sweeps::read(connection, id).await?;
        if stored.spec != spec {
            return Err(Error::Conflict(format!("sweep {id} exists with another spec")));
        }
        Ok(stored)
    }

    /// A sweep's status, with the values of its `env`, which may be secrets.
    pub async fn sweep(&self, id: &str) -> Result<SweepStatus, Error> {
        sweeps::read(&mut *self.store.acquire().await?, id).await
    }

    /// A sweep as any reader may see it.
    pub(crate) async fn sweep_entry(&self, id: &str) -> Result<SweepEntry, Error> {
        sweeps::entry(&mut *self.store.acquire().await?, id).await.map(redact)
    }

    /// The status in that, by a whole or a short id.
    pub async fn shown_sweep(&self, id: &str) -> Result<SweepStatus, Error> {
        Ok(self.sweep_entry(&self.sweep_id(id).await?).await?.status)
    }

    /// Up to `limit` sweeps as any reader may see them, newest first: those of `cluster`, older than `before`.
    pub async fn sweeps(
        &self,
        cluster: Option<&str>,
        before: Option<&str>,
        limit: u32,
    ) -> Result<Vec<SweepStatus>, Error> {
        Ok(self.sweep_entries(cluster, before, limit).await?.into_iter().map(|entry| entry.status).collect())
    }

    /// As [`Service::sweeps`], with what the pages show besides.
    pub(crate) async fn sweep_entries(
        &self,
        cluster: Option<&str>,
        before: Option<&str>,
        limit: u32,
    ) -> Result<Vec<SweepEntry>, Error> {
        for (field, name) in [("cluster", cluster), ("before", before)] {
            name.map_or(Ok(()), |name| check_name(field, name))?;
        }
        let before = self.sweep_id(before.unwrap_or_default()).await?;
        let entries = sweeps::list(&mut *self.store.acquire().await?, cluster, Some(&before), limit).await?;
        Ok(entries.into_iter().map(redact).collect())
    }

    /// A sweep's finished trials with their samples, in order.
    pub async fn trials(&self, id: &str) -> Result<Vec<Finished>, Error> {
        let connection = &mut *self.store.acquire().await?;
        let sweep = sweeps::read(connection, id).await?;
        if sweep.is_imported() {
            // An import stores runs, and its trials are derived from them.
            return Ok(import::history(&imports::runs_of_sweep(connection, id).await?));
        }
        let history = trials::finished(connection, id, 0..sweep.trials).await?;
        // Checked last, since the samples may have been deleted while they were read.
        if sweeps::entry(connection, id).await?.is_expired {
            return Err(Error::Expired(format!(
                "the samples of sweep {id} have expired; its results remain"
            )));
        }
        Ok(history)
    }

    /// As [`Service::trials`], with none for a sweep whose samples have expired.
    pub(crate) async fn remaining_trials(&self, id: &str) -> Result<Vec<Finished>, Error> {
        match self.trials(id).await {
            Err(Error::Expired(_)) => Ok(Vec::new()),
            result => result,
        }
    }

    /// Tells the sweep's agents to stop, and keeps its trials. A sweep that has ended stays as it
    /// is, and so does one that is not in `attempt`, if that is given.
    pub async fn suspend(&self, id: &str, attempt: Option<u32>) -> Result<SweepStatus, Error> {
        let (transaction, mut sweep) = self.lock(id).await?;
        if !sweep.phase.has_ended() && attempt.is_none_or(|attempt| attempt == sweep.attempt) {
            sweep.phase = Phase::Suspended;
        }
        self.commit(transaction, &sweep).await.map(|()| sweep)
    }

    /// Starts a new attempt, which goes on from the finished trials. Earlier agents are refused.
    /// With the `attempt`'s number given, asking twice starts it once.
    pub async fn resume(&self, id: &str, attempt: Option<u32>) -> Result<SweepStatus, Error> {
        let (transaction, mut sweep) = self.lock(id).await?;
        let attempt = attempt.unwrap_or(sweep.attempt.saturating_add(1));
        if attempt == sweep.attempt {
            return Ok(sweep);
        }
        if attempt < sweep.attempt {
            return Err(other_attempt(&sweep, attempt));
        }
        if !sweep.can_resume() {
            return Err(Error::Conflict(format!("sweep {id} has ended as {}; start a new one", sweep.phase)));
        }
        (sweep.phase, sweep.attempt, sweep.message) = (Phase::Pending, attempt, None);
        self.commit(transaction, &sweep).await.map(|()| sweep)
    }

    /// Begins a transaction in which nothing else changes the sweep.
    pub(super) async fn lock(&self, id: &str) -> Result<(Transaction<'static, Any>, SweepStatus), Error> {
        let mut transaction = self.store.begin().await?;
        let sweep = sweeps::lock(&mut transaction, id).await?;
        Ok((transaction, sweep))
    }

    /// Writes back the sweep that `lock` gave, updates its cluster's counters, and commits.
    pub(super) async fn commit(
        &self,
        mut transaction: Transaction<'_, Any>,
        sweep: &SweepStatus,
    ) -> Result<(), Error> {
        let stored = sweeps::read(&mut transaction, &sweep.id).await?;
        let counters = count_changes(&mut transaction, &stored, sweep).await?;
        sweeps::write(&mut transaction, sweep).await?;
        if sweep.phase == Phase::Succeeded && stored.phase != sweep.phase {
            summaries::record(&mut transaction, sweep).await?;
        }
        counters.store(&mut transaction).await?;
        transaction.commit().await?;
        if sweep.phase != Phase::Running {
            self.searches().remove(&sweep.id);
        }
        Ok(())
    }
}

pub(super) fn other_attempt(sweep: &SweepStatus, attempt: u32) -> Error {
    Error::Conflict(format!("the sweep is in attempt {}, not {attempt}", sweep.attempt))
}

/// Any value in `env` may be a secret, whatever its name is.
fn redact(mut entry: SweepEntry) -> SweepEntry {
    for value in entry.status.spec.env.iter_mut().flat_map(|variable| &mut variable.value) {
        *value = "(redacted)".into();
    }
    entry
}

/// What one transaction adds to the cluster's counters. It finishes at most one trial.
async fn count_changes(
    connection: &mut AnyConnection,
    before: &SweepStatus,
    sweep: &SweepStatus,
) -> Result<Counters, Error> {
    let (mut counters, shape) = (Counters::default(), sweep.spec.shape());
    let mut note = |counter, value| counters.record(&sweep.spec.cluster, counter, value);
    if sweep.trials > before.trials {
        let result = trials::result(connection, &sweep.id, before.trials).await?;
        if result == (Outcome::Wrong { candidate: 0, default: 0 }).name() {
            note(Counter::WrongAt, now() as f64);
        }
        note(Counter::Trials(result), 1.0);
        let seconds = sweep.spent_seconds - before.spent_seconds;
        note(Counter::RankSeconds(shape.backend), seconds * f64::from(shape.ranks));
    }
    if let Some(network) = sweep.network.as_ref().filter(|_| sweep.network != before.network) {
        note(Counter::SlowLinks(shape), network.slow.len() as f64);
    }
    if sweep.phase.has_ended() && sweep.phase != before.phase {
        note(Counter::FailedAt(shape), if sweep.phase == Phase::Failed { now() as f64 } else { 0.0 });
    }
    Ok(counters)
}
