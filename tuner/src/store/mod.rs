//! The tuner's memory, on PostgreSQL or SQLite, with one set of queries for both.
//!
//! Every transaction that writes begins by writing the row that it is about. That takes
//! PostgreSQL's row lock and SQLite's write lock alike, so what it then reads stays true.

mod evidence;
mod imports;
mod open;
mod overview;
mod pins;
mod pointers;
mod questions;
mod reports;
mod retention;
mod revisions;
mod standings;
mod sweeps;
mod tallies;
mod trials;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

pub use open::Database;
pub(crate) use overview::{Overview, Published, SweepEntry};
pub(crate) use pins::check_job;
pub use pins::{Pin, PinRequest};
pub(crate) use pointers::PointerReader;
pub use questions::Question;
pub use retention::{Expired, Retention};
pub use revisions::RevisionSummary;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::any::AnyRow;
use sqlx::{AnyPool, Row};
pub(crate) use tallies::{Fetched, Tallies, Tally};

use crate::Error;
use crate::search::Recollection;

/// Sweeps, their samples, and the revisions that they publish. Clones share one connection pool.
#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    /// Running sweeps' first trials. A finished trial never changes, so this cannot go stale.
    histories: Arc<Mutex<HashMap<String, Recollection>>>,
}

impl Store {
    /// Opens `database`, and creates or upgrades its tables.
    pub async fn open(database: &Database) -> Result<Self, Error> {
        Ok(Self { pool: database.open().await?, histories: Arc::default() })
    }

    /// Checks that the database answers.
    pub async fn ping(&self) -> Result<(), Error> {
        Ok(sqlx::query("SELECT 1 FROM clusters LIMIT 1").fetch_all(&self.pool).await.map(drop)?)
    }

    /// Closes the connections, which lets SQLite fold its log into the main file.
    pub async fn close(&self) {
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

fn to_json(value: &impl Serialize) -> Result<String, Error> {
    Ok(serde_json::to_string(value)?)
}

/// Reads the columns whose Rust types the database does not have.
trait Columns {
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
