//! The connections to the database.

use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::{Any, AnyPool, Transaction};

use super::open::Database;
use crate::Error;

/// A pool of connections to the tuner's database. Clones share it.
///
/// The service takes a connection or a transaction from it, and passes that to the functions of the other modules here.
#[derive(Clone)]
pub struct Store {
    pub(super) pool: AnyPool,
}

impl Store {
    pub(crate) async fn open(database: &Database) -> Result<Self, Error> {
        Ok(Self { pool: database.open().await? })
    }

    pub(crate) async fn acquire(&self) -> Result<PoolConnection<Any>, Error> {
        Ok(self.pool.acquire().await?)
    }

    pub(crate) async fn begin(&self) -> Result<Transaction<'static, Any>, Error> {
        Ok(self.pool.begin().await?)
    }

    /// Commits a write that needs more space than a pin does. A full disk or a standby fails it.
    pub(crate) async fn probe_write(&self) -> Result<(), Error> {
        // Random text does not compress, and changes every page that it lies on.
        let padding: String = (0..1024).map(|_| uuid::Uuid::new_v4().simple().to_string()).collect();
        let upsert = "INSERT INTO write_probe (id, padding) VALUES (0, $1) ON CONFLICT (id) DO UPDATE SET padding = $1";
        Ok(sqlx::query(upsert).bind(padding).execute(&self.pool).await.map(drop)?)
    }

    /// Closes the connections, which lets SQLite fold its log into the main file.
    pub(crate) async fn close(&self) {
        // A connection to a database that has stopped answering never comes back.
        let _ = tokio::time::timeout(Duration::from_secs(5), self.pool.close()).await;
    }
}
