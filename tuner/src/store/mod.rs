//! The tuner's tables, on PostgreSQL or SQLite, with one set of queries for both. It decides nothing.
//!
//! Most functions take a connection, so that the service can put several in one transaction. Every transaction
//! that writes begins by writing the row that it is about. That takes PostgreSQL's row lock and SQLite's write
//! lock alike, so what it then reads stays true.

pub(crate) mod expiry;
pub(crate) mod imports;
mod open;
mod pins;
mod pointers;
pub(crate) mod revisions;
pub(crate) mod summaries;
pub(crate) mod sweeps;
mod tallies;
pub(crate) mod trials;

use std::time::{Duration, SystemTime};

pub use open::Database;
pub use pins::{JobRun, NewPin, Pin};
pub(crate) use pointers::PointerReader;
pub(crate) use revisions::Published;
pub use revisions::RevisionSummary;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::any::AnyRow;
use sqlx::pool::PoolConnection;
use sqlx::{Any, AnyPool, Row, Transaction};
pub(crate) use sweeps::SweepEntry;
pub(crate) use tallies::{Fetched, Tallies, Tally};

use crate::Error;

/// A pool of connections to the tuner's database. Clones share it.
#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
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

pub(crate) fn unix_seconds(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_secs() as i64)
}

pub(crate) fn now() -> i64 {
    unix_seconds(SystemTime::now())
}

pub(crate) fn to_json(value: &impl Serialize) -> Result<String, Error> {
    Ok(serde_json::to_string(value)?)
}

/// Reads the columns whose Rust types the database does not have.
pub(crate) trait Columns {
    /// A null column reads as JSON's null.
    fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T, Error>;
    fn number<T: TryFrom<i64>>(&self, name: &str) -> Result<T, Error>;
}

impl Columns for AnyRow {
    fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T, Error> {
        Ok(serde_json::from_str(self.try_get::<Option<String>, _>(name)?.as_deref().unwrap_or("null"))?)
    }

    fn number<T: TryFrom<i64>>(&self, name: &str) -> Result<T, Error> {
        let value: i64 = self.try_get(name)?;
        value.try_into().map_err(|_| Error::Unreadable(format!("{name} is {value}")))
    }
}
