//! Giving new jobs an earlier revision.

use ringtune_core::text::joined;
use ringtune_core::{Cluster, check_name};
use sqlx::AnyConnection;

use super::Service;
use super::revisions::switch;
use super::wrong_results::without_wrong_rules;
use crate::Error;
use crate::analysis::ProfileChange;
use crate::store::{Published, revisions};
use crate::upkeep::RevisionSwitch;

const MAX_NAMED_RULES: usize = 5;

impl Service {
    /// Gives new jobs revision `to`, or without it, the one that the current revision replaced.
    /// Pinned jobs keep theirs, and the next sweep builds on the revision rolled back to.
    pub async fn roll_back(&self, name: &str, to: Option<u64>) -> Result<Cluster, Error> {
        self.roll_back_with(name, to, false).await
    }

    /// The same. With `force`, the revision may have rules that have since given wrong results.
    pub async fn roll_back_with(&self, name: &str, to: Option<u64>, force: bool) -> Result<Cluster, Error> {
        check_name("cluster", name)?;
        let mut transaction = self.store.begin().await?;
        let mut cluster = revisions::lock(&mut transaction, name).await?;
        cluster.current_revision = target(&mut transaction, &cluster, to, force).await?.number();
        revisions::write_cluster(&mut transaction, &cluster).await?;
        transaction.commit().await?;
        Ok(cluster)
    }

    /// What that rollback would change. It fails where the rollback would.
    pub async fn plan_rollback(
        &self,
        name: &str,
        to: Option<u64>,
        force: bool,
    ) -> Result<RevisionSwitch, Error> {
        check_name("cluster", name)?;
        let connection = &mut *self.store.acquire().await?;
        let cluster = revisions::cluster(connection, name).await?;
        let target = target(connection, &cluster, to, force).await?;
        switch(connection, &cluster, target.number(), &target.profiles).await
    }
}

async fn target(
    connection: &mut AnyConnection,
    cluster: &Cluster,
    to: Option<u64>,
    force: bool,
) -> Result<Published, Error> {
    let name = &cluster.name;
    if cluster.latest_revision == 0 {
        return Err(Error::NotFound(format!("cluster {name} has published nothing")));
    }
    let current = revisions::published(connection, name, cluster.current_revision).await?;
    let number = to
        .or(current.summary.map(|summary| summary.parent))
        .ok_or_else(|| Error::Conflict(format!("cluster {name} is at revision 0, and none is earlier")))?;
    let target = revisions::published(connection, name, number).await?;
    let Some(summary) = &target.summary else { return Ok(target) };
    if summary.awaits_approval {
        return Err(Error::Conflict(format!("revision {number} awaits approval; approve it instead")));
    }
    let known = (&current.profiles[..], summary.created_at);
    let safe = without_wrong_rules(connection, name, target.profiles.clone(), known).await?;
    let changes = ProfileChange::all(&target.profiles, &safe);
    if changes.is_empty() || force || number == cluster.current_revision {
        return Ok(target);
    }
    let rules = changes
        .iter()
        .flat_map(|one| &one.changes)
        .filter_map(|change| Some(format!("{} for {}", change.before.as_ref()?, change.subject)));
    Err(Error::Conflict(format!(
        "revision {number} has settings that have since given wrong results: {}. `ringtune undo` of the later sweeps \
         leaves those out; to roll back all the same, add --force",
        joined(rules.take(MAX_NAMED_RULES), "; ")
    )))
}
