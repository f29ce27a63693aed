//! Reading a revision's figures.

use std::sync::Arc;

use ringtune_api::SweepStatus;
use ringtune_core::{Profile, check_name};
use sqlx::AnyConnection;

use super::Service;
use crate::Error;
use crate::analysis::ProfileFigures;
use crate::store::{Published, revisions, sweeps};

impl Service {
    /// The figures of each profile of a revision, in the order of its profiles.
    pub async fn revision_figures(&self, cluster: &str, number: u64) -> Result<Arc<[ProfileFigures]>, Error> {
        check_name("cluster", cluster)?;
        let connection = &mut *self.store.acquire().await?;
        let published = revisions::published(connection, cluster, number).await?;
        self.figures_of(connection, cluster, &published).await
    }

    pub(super) async fn figures_of(
        &self,
        connection: &mut AnyConnection,
        cluster: &str,
        published: &Published,
    ) -> Result<Arc<[ProfileFigures]>, Error> {
        let evidence = revisions::evidence_states(connection, cluster, published.number()).await?;
        let key = (cluster.to_owned(), published.number(), evidence);
        if let Some(known) = self.figures.get(&key) {
            return Ok(known);
        }
        let mut compared = Vec::new();
        for (id, ..) in &key.2 {
            let mut entry = sweeps::entry(connection, id).await?;
            keep_results_of_same_variables(connection, &mut entry.status, published).await?;
            compared.push((entry.status, entry.comparison));
        }
        let figures = |profile: &Profile| {
            ProfileFigures::new(
                profile,
                published.is_first(profile),
                &published.origins_of(profile),
                &compared,
            )
        };
        let figures: Arc<[_]> = published.profiles.iter().map(figures).collect();
        self.figures.insert(key, figures.clone());
        Ok(figures)
    }
}

/// An overall speedup includes the gain of NCCL's variables, so it says nothing of a profile that has other ones.
async fn keep_results_of_same_variables(
    connection: &mut AnyConnection,
    sweep: &mut SweepStatus,
    published: &Published,
) -> Result<(), Error> {
    let is_verified = sweep.results.iter().any(|result| result.overall_speedup.is_some());
    let Some(own) = sweep.revision.filter(|own| is_verified && *own != published.number()) else {
        return Ok(());
    };
    let then = revisions::read(connection, &sweep.spec.cluster, own).await?.profiles;
    for old in then.iter().filter(|old| sweep.has_hardware_of(old)).collect::<Vec<_>>() {
        let is_changed = |new: &Profile| {
            (new.shape(), &new.fingerprint) == (old.shape(), &old.fingerprint) && new.env != old.env
        };
        if published.profiles.iter().any(is_changed) {
            sweep.results.retain(|result| (result.nodes, result.ranks) != (old.nodes, old.ranks));
        }
    }
    Ok(())
}
