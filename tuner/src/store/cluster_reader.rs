//! Reading which revision of each cluster is current, which a busy tuner does without pause.

use std::collections::HashMap;
use std::sync::Arc;

use ringtune_core::Cluster;
use sqlx::{AnyConnection, Connection, Row};

use super::{Store, deletion, revisions};
use crate::Error;

/// What a cluster has lost. A replica drops only that from memory, since it needs the rest in an outage.
#[derive(Default)]
pub(crate) struct ClusterDeletions {
    pub(crate) count: i64,
    /// An import can have brought some of them back.
    numbers: Vec<u64>,
}

impl ClusterDeletions {
    /// What was read of this revision or its pins holds, if the cluster had had this many deletions by then.
    pub(crate) fn count_for(&self, revision: u64) -> i64 {
        // The pins of revision 0 go with their cluster, which leaves no number behind.
        if revision == 0 || self.numbers.contains(&revision) { self.count } else { 0 }
    }
}

/// By cluster, for those that have had any.
pub(crate) type DeletionsByCluster = HashMap<String, Arc<ClusterDeletions>>;

/// It keeps a connection of its own, so it waits for no sweep's transaction and costs one round trip.
pub(crate) struct ClusterReader {
    store: Store,
    connection: Option<AnyConnection>,
    deletions: DeletionsByCluster,
}

impl ClusterReader {
    pub(crate) fn new(store: Store) -> Self {
        Self { store, connection: None, deletions: HashMap::new() }
    }

    /// The clusters, and their deletions. A connection whose query failed or was given up is dropped.
    pub(crate) async fn read(&mut self) -> Result<(Vec<Cluster>, DeletionsByCluster), Error> {
        if let Some(connection) = self.connection.take().filter(|_| !self.store.pool.is_closed())
            && let Ok(clusters) = self.read_on(connection).await
        {
            return Ok(clusters);
        }
        self.read_on(self.store.pool.acquire().await?.detach()).await
    }

    /// SQLite folds its log into the main file only as its last connection closes.
    pub(crate) async fn close(&mut self) {
        if let Some(connection) = self.connection.take() {
            let _ = connection.close().await;
        }
    }

    async fn read_on(
        &mut self,
        mut connection: AnyConnection,
    ) -> Result<(Vec<Cluster>, DeletionsByCluster), Error> {
        let query = sqlx::query("SELECT name, current_revision, latest_revision, deletions FROM clusters");
        let rows = query.fetch_all(&mut connection).await?;
        let (mut clusters, mut deletions) = (Vec::new(), HashMap::new());
        for row in rows {
            let (cluster, count) = (revisions::cluster_in(&row)?, row.try_get::<i64, _>("deletions")?);
            if let Some(known) = self.deletions.get(&cluster.name).filter(|known| known.count == count) {
                deletions.insert(cluster.name.clone(), known.clone());
            } else if count > 0 {
                let deleted = deletion::remembered(&mut connection, &cluster.name).await?;
                let numbers = deleted.into_iter().map(|(number, _)| number as u64).collect();
                deletions.insert(cluster.name.clone(), Arc::new(ClusterDeletions { count, numbers }));
            }
            clusters.push(cluster);
        }
        (self.connection, self.deletions) = (Some(connection), deletions.clone());
        Ok((clusters, deletions))
    }
}
