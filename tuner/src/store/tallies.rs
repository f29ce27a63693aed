//! Running figures of each cluster. They are kept in the database, so every replica has the same and a restart
//! loses none.

use std::collections::BTreeMap;

use ringtune_core::{Backend, Shape};
use serde::{Deserialize, Serialize};
use sqlx::{AnyConnection, Row};

use super::{Columns, Store, to_json};
use crate::Error;

/// What a figure is of.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Tally {
    /// By the name of their outcome.
    Trials(String),
    /// The time of trials, times their ranks.
    RankSeconds(Backend),
    Fetches(Fetched),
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
pub(crate) enum Fetched {
    Tuned,
    Untuned,
    Stale,
}

impl Fetched {
    pub(crate) const ALL: [Self; 3] = [Self::Tuned, Self::Untuned, Self::Stale];
}

impl Tally {
    fn merge(&self, old: f64, new: f64) -> f64 {
        match self {
            Self::Trials(_) | Self::RankSeconds(_) | Self::Fetches(_) => old + new,
            Self::WrongAt | Self::StaleIn(_) => old.max(new),
            Self::FailedAt(_) | Self::SlowLinks(_) => new,
        }
    }
}

/// Figures by cluster, or changes to them that are yet to be stored.
#[derive(Debug, Default)]
pub(crate) struct Tallies(BTreeMap<String, Vec<(Tally, f64)>>);

impl Tallies {
    pub(crate) fn note(&mut self, cluster: &str, tally: Tally, value: f64) {
        let figures = self.0.entry(cluster.into()).or_default();
        match figures.iter_mut().find(|(known, _)| *known == tally) {
            Some((_, old)) => *old = tally.merge(*old, value),
            None => figures.push((tally, value)),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &Tally, f64)> {
        self.0
            .iter()
            .flat_map(|(cluster, figures)| figures.iter().map(|(tally, value)| (&**cluster, tally, *value)))
    }

    /// This must come last in its transaction. It takes its rows in one order, so no two wait for each other.
    pub(crate) async fn store(&self, connection: &mut AnyConnection) -> Result<(), Error> {
        let mut rows = BTreeMap::new();
        for (cluster, tally, value) in self.iter() {
            rows.insert((cluster, to_json(tally)?), (tally, value));
        }
        for ((cluster, name), (tally, value)) in rows {
            let lock = "INSERT INTO tallies (cluster, name, value) VALUES ($1, $2, 0.0)
                        ON CONFLICT (cluster, name) DO UPDATE SET value = tallies.value RETURNING value";
            let old: Vec<f64> =
                sqlx::query_scalar(lock).bind(cluster).bind(&name).fetch_all(&mut *connection).await?;
            sqlx::query("UPDATE tallies SET value = $3 WHERE cluster = $1 AND name = $2")
                .bind(cluster)
                .bind(name)
                .bind(tally.merge(old.into_iter().sum(), value))
                .execute(&mut *connection)
                .await?;
        }
        Ok(())
    }

    pub(crate) async fn read(connection: &mut AnyConnection) -> Result<Self, Error> {
        let mut tallies = Self::default();
        for row in sqlx::query("SELECT * FROM tallies ORDER BY cluster, name").fetch_all(connection).await? {
            // A newer replica may keep figures that this one does not know.
            if let Ok(tally) = row.json("name") {
                tallies.note(&row.try_get::<String, _>("cluster")?, tally, row.try_get("value")?);
            }
        }
        Ok(tallies)
    }
}

impl Store {
    pub(crate) async fn add_tallies(&self, tallies: &Tallies) -> Result<(), Error> {
        let mut transaction = self.pool.begin().await?;
        tallies.store(&mut transaction).await?;
        Ok(transaction.commit().await?)
    }
}
