//! Each cluster's counters. They are kept in the database, so every replica has the same and a restart loses none.
//! Their table is called `tallies`.

use std::collections::BTreeMap;

use ringtune_core::{Backend, Shape};
use serde::{Deserialize, Serialize};
use sqlx::{AnyConnection, Row};

use super::{RowExt, Store, to_json};
use crate::Error;

/// What is counted. A few are not sums, and keep the largest or the latest value. Variants are stored by name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Counter {
    /// By the name of their outcome.
    Trials(String),
    /// The time of trials, times their ranks.
    RankSeconds(Backend),
    Fetches(FetchResult),
    /// When a trial last gave a wrong result.
    WrongAt,
    /// When the shape's latest sweep failed, or 0 if it succeeded.
    FailedAt(Shape),
    /// What the shape's latest probe found.
    SlowLinks(Shape),
    /// The newest revision whose profile of the shape a job was refused, as being of another GPU or NCCL.
    StaleIn(Shape),
}

/// What a job got.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum FetchResult {
    Tuned,
    Untuned,
    Stale,
}

impl FetchResult {
    pub(crate) const ALL: [Self; 3] = [Self::Tuned, Self::Untuned, Self::Stale];
}

impl Counter {
    fn merge(&self, old: f64, new: f64) -> f64 {
        match self {
            Self::Trials(_) | Self::RankSeconds(_) | Self::Fetches(_) => old + new,
            Self::WrongAt | Self::StaleIn(_) => old.max(new),
            Self::FailedAt(_) | Self::SlowLinks(_) => new,
        }
    }
}

/// Values by cluster and counter: those in the database, or changes that are yet to be added to them.
#[derive(Debug, Default)]
pub(crate) struct Counters(BTreeMap<String, Vec<(Counter, f64)>>);

impl Counters {
    pub(crate) fn record(&mut self, cluster: &str, counter: Counter, value: f64) {
        let values = self.0.entry(cluster.into()).or_default();
        match values.iter_mut().find(|(known, _)| *known == counter) {
            Some((_, old)) => *old = counter.merge(*old, value),
            None => values.push((counter, value)),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &Counter, f64)> {
        self.0
            .iter()
            .flat_map(|(cluster, values)| values.iter().map(|(counter, value)| (&**cluster, counter, *value)))
    }

    /// This must come last in its transaction. It locks its rows in a fixed order, which prevents deadlocks.
    pub(crate) async fn store(&self, connection: &mut AnyConnection) -> Result<(), Error> {
        let mut rows = BTreeMap::new();
        for (cluster, counter, value) in self.iter() {
            rows.insert((cluster, to_json(counter)?), (counter, value));
        }
        for ((cluster, name), (counter, value)) in rows {
            let lock = "INSERT INTO tallies (cluster, name, value) VALUES ($1, $2, 0.0)
                        ON CONFLICT (cluster, name) DO UPDATE SET value = tallies.value RETURNING value";
            let old: Vec<f64> =
                sqlx::query_scalar(lock).bind(cluster).bind(&name).fetch_all(&mut *connection).await?;
            sqlx::query("UPDATE tallies SET value = $3 WHERE cluster = $1 AND name = $2")
                .bind(cluster)
                .bind(name)
                .bind(counter.merge(old.into_iter().sum(), value))
                .execute(&mut *connection)
                .await?;
        }
        Ok(())
    }

    pub(crate) async fn read(connection: &mut AnyConnection) -> Result<Self, Error> {
        let mut counters = Self::default();
        for row in sqlx::query("SELECT * FROM tallies ORDER BY cluster, name").fetch_all(connection).await? {
            // A newer replica may keep counters that this one does not know.
            if let Ok(counter) = row.json("name") {
                counters.record(&row.try_get::<String, _>("cluster")?, counter, row.try_get("value")?);
            }
        }
        Ok(counters)
    }
}

impl Store {
    pub(crate) async fn add_counters(&self, counters: &Counters) -> Result<(), Error> {
        let mut transaction = self.pool.begin().await?;
        counters.store(&mut transaction).await?;
        Ok(transaction.commit().await?)
    }
}
