//! Reading which revision of each cluster is current, which a busy tuner does without pause.

use ringtune_core::Cluster;
use sqlx::{AnyConnection, Connection, Row};

use super::{Store, revisions};
use crate::Error;

/// It keeps a connection of its own, so it waits for no sweep's transaction and costs one round trip.
pub(crate) struct ClusterReader {
    store: Store,
    connection: Option<AnyConnection>,
}

impl ClusterReader {
    pub(crate) fn new(store: Store) -> Self {
        Self { store, connection: None }
    }

    /// Each cluster, with the number of its deletions. A connection whose query failed or was given up is dropped.
    pub(crate) async fn read(&mut self) -> Result<Vec<(Cluster, i64)>, Error> {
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

    async fn read_on(&mut self, mut connection: AnyConnection) -> Result<Vec<(Cluster, i64)>, Error> {
        let query = sqlx::query("SELECT name, current_revision, latest_revision, deletions FROM clusters");
        let rows = query.fetch_all(&mut connection).await?;
        self.connection = Some(connection);
        rows.iter().map(|row| Ok((revisions::cluster_in(row)?, row.try_get("deletions")?))).collect()
    }
}
