//! Reading what the pages and the metrics show.

use std::collections::BTreeMap;

use ringtune_core::{Cluster, check_name};

use super::Service;
use crate::Error;
use crate::overview::{ClusterActivity, ClusterOverview};
use crate::pages::{self, Site};
use crate::store::{Counters, Published, revisions, summaries, sweeps};

impl Service {
    /// Every cluster that has a sweep, by name. Fetches of revision 0 are counted under the empty name.
    pub(crate) async fn activity(&self) -> Result<BTreeMap<String, ClusterActivity>, Error> {
        let connection = &mut *self.store.acquire().await?;
        let mut all = BTreeMap::from([(String::new(), ClusterActivity::new(""))]);
        for (name, phase, count) in sweeps::count_by_phase(connection).await? {
            all.entry(name).or_insert_with_key(|name| ClusterActivity::new(name)).phases.push((phase, count));
        }
        for cluster in revisions::clusters(connection).await? {
            // Its sweeps may all have been deleted.
            let one = all.entry(cluster.name.clone()).or_insert_with_key(|name| ClusterActivity::new(name));
            one.cluster = cluster;
        }
        for (name, counter, value) in Counters::read(connection).await?.iter() {
            all.entry(name.into()).and_modify(|one| one.counters.push((counter.clone(), value)));
        }
        for (spec, progress) in sweeps::running(connection).await? {
            let shape = spec.shape();
            all.entry(spec.cluster).and_modify(|one| {
                one.running.retain(|(other, _)| *other != shape);
                one.running.push((shape, progress));
            });
        }
        for (name, number) in revisions::unapproved(connection).await? {
            all.entry(name).and_modify(|one| one.unapproved.push(number));
        }
        Ok(all)
    }

    /// Adds a cluster's current revision and latest measurements to its `activity`.
    pub(crate) async fn overview(&self, activity: ClusterActivity) -> Result<ClusterOverview, Error> {
        let (connection, cluster) = (&mut *self.store.acquire().await?, &activity.cluster);
        let current = revisions::published(connection, &cluster.name, cluster.current_revision).await?;
        let summaries = summaries::of_cluster(connection, &cluster.name).await?;
        let figures = self.figures_of(connection, &cluster.name, &current).await?;
        Ok(ClusterOverview { activity, current, figures, summaries })
    }

    /// A cluster and one of its revisions: without a `number`, the current one.
    pub(crate) async fn published(
        &self,
        name: &str,
        number: Option<u64>,
    ) -> Result<(Cluster, Published), Error> {
        check_name("cluster", name)?;
        let connection = &mut *self.store.acquire().await?;
        let cluster = revisions::cluster(connection, name).await?;
        let published =
            revisions::published(connection, name, number.unwrap_or(cluster.current_revision)).await?;
        Ok((cluster, published))
    }

    /// A sweep as one HTML document that needs nothing else. Without an id or a name, the cluster's latest.
    pub async fn html_report(&self, cluster: &str, sweep: Option<&str>) -> Result<String, Error> {
        // By its id, a sweep in any phase can be reported.
        let entry = match self.sweep_entry(&self.sweep_id(sweep.unwrap_or_default()).await?).await {
            Err(Error::NotFound(_)) => self.sweep_entry(&self.find_sweep(cluster, sweep).await?.id).await?,
            found => found?,
        };
        let history = self.remaining_trials(&entry.status.id).await?;
        let site = Site::standalone(self.storage_flag());
        Ok(pages::sweep::page(&site, &entry, &history).render(&site))
    }
}
