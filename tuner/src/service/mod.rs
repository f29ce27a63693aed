//! What the tuner does. HTTP and the command line call this layer, and it calls the search and the store.

pub(crate) mod analysis;
mod approval;
mod checks;
mod deletion;
mod evidence;
mod figures;
mod ids;
mod imports;
pub(crate) mod jobs;
mod overview;
mod pinned;
mod reports;
pub(crate) mod retention;
mod revisions;
mod rollback;
mod search;
mod summaries;
mod sweeps;
mod transfer;
mod undo;
mod usage;
mod wrong_results;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use quick_cache::sync::Cache;

use self::search::RunningSearch;
use crate::usage::MeasuredRevision;
use crate::{Database, Error, ProfileFigures, Store};

const MAX_MEASURED_REVISIONS: usize = 64;
/// Each scrape needs those of every cluster's current revision.
const MAX_REVISION_FIGURES: usize = 2048;

/// A revision's cluster and number, and the state of each sweep that it rests on. More runs can join an import.
type FiguresKey = (String, u64, Vec<(String, i64, i64)>);

/// The tuner without its HTTP: runs sweeps, judges imports, publishes revisions and explains results.
///
/// Each method checks its input, opens a transaction, asks pure code what to do, and stores the answer. Nothing
/// that matters lives outside the database, so a restart loses nothing and several services can share one.
/// [`serve`](crate::serve) puts one behind HTTP, and commands such as `ringtune import` call one directly.
/// Clones share a connection pool.
#[derive(Clone)]
pub struct Service {
    store: Store,
    /// By sweep. Each is checked against the database before it is used.
    searches: Arc<Mutex<HashMap<String, RunningSearch>>>,
    /// By the sweeps that each rests on, and its number.
    measured: Arc<Cache<(String, u64), Arc<MeasuredRevision>>>,
    figures: Arc<Cache<FiguresKey, Arc<[ProfileFigures]>>>,
    /// The flag that makes a command use this database, for pages to show.
    storage_flag: Arc<str>,
    /// Held while a dump is stored.
    dump_turn: Arc<tokio::sync::Mutex<()>>,
}

impl Service {
    /// Opens `database`, and creates or upgrades its tables.
    pub async fn open(database: &Database) -> Result<Self, Error> {
        let (store, measured) = (Store::open(database).await?, Arc::new(Cache::new(MAX_MEASURED_REVISIONS)));
        let (figures, storage_flag) = (Arc::new(Cache::new(MAX_REVISION_FIGURES)), database.as_flag().into());
        Ok(Self {
            store,
            searches: Arc::default(),
            measured,
            figures,
            storage_flag,
            dump_turn: Arc::default(),
        })
    }

    /// The store beneath it.
    pub fn store(&self) -> &Store {
        &self.store
    }

    pub(crate) fn storage_flag(&self) -> Arc<str> {
        self.storage_flag.clone()
    }

    fn searches(&self) -> MutexGuard<'_, HashMap<String, RunningSearch>> {
        self.searches.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Closes the database.
    pub async fn close(&self) {
        self.store.close().await;
    }
}
