//! All tables that hold something of a cluster, for the work that is the same on each: counting, deleting and copying.

use std::collections::BTreeMap;

use futures::{Stream, StreamExt};
use serde_json::Value;
use sqlx::any::{AnyRow, AnyTypeInfoKind};
use sqlx::error::{DatabaseError, ErrorKind};
use sqlx::{AnyConnection, AssertSqlSafe, Column, Row, ValueRef};

use crate::Error;

/// A table, and the condition that picks the rows of cluster `$1`.
pub(crate) struct ClusterTable {
    pub(crate) name: &'static str,
    filter: &'static str,
}

const OF_CLUSTER: &str = "cluster = $1";
const OF_SWEEPS: &str = "sweep_id IN (SELECT id FROM sweeps WHERE cluster = $1)";
const OF_CHECKS: &str = "check_id IN (SELECT id FROM checks WHERE cluster = $1)";
const OF_CLUSTER_OR_SWEEPS: &str = "cluster = $1 OR sweep_id IN (SELECT id FROM sweeps WHERE cluster = $1)";

const fn table(name: &'static str, filter: &'static str) -> ClusterTable {
    ClusterTable { name, filter }
}

/// Each comes after those that it refers to.
pub(crate) static CLUSTER_TABLES: [ClusterTable; 23] = [
    table("clusters", "name = $1"),
    table("deleted_revisions", OF_CLUSTER),
    table("revisions", OF_CLUSTER),
    table("evidence", OF_CLUSTER),
    table("pins", OF_CLUSTER),
    table("choices", OF_CLUSTER),
    table("tallies", OF_CLUSTER),
    table("sweeps", OF_CLUSTER),
    table("standings", OF_CLUSTER),
    table("agents", OF_SWEEPS),
    table("trials", OF_SWEEPS),
    table("reports", OF_SWEEPS),
    table("samples", OF_SWEEPS),
    table("recordings", OF_CLUSTER_OR_SWEEPS),
    table("imported_rules", OF_SWEEPS),
    table("jobs", OF_CLUSTER),
    table("job_dumps", OF_CLUSTER),
    table("job_usage", OF_CLUSTER),
    table("slow_hosts", OF_CLUSTER),
    table("checks", OF_CLUSTER),
    table("check_nodes", OF_CHECKS),
    table("check_tasks", OF_CHECKS),
    table("node_verdicts", OF_CLUSTER),
];

/// These keep a deleted cluster's numbers from being used again.
const KEPT: [&str; 2] = ["clusters", "deleted_revisions"];
/// The tables with a `sweep_id` whose rows go with that sweep, each before those that it refers to.
const SWEEP_TABLES: [&str; 8] =
    ["samples", "reports", "trials", "agents", "recordings", "imported_rules", "evidence", "standings"];

/// The number of the cluster's rows in each table.
pub(crate) async fn count(
    connection: &mut AnyConnection,
    cluster: &str,
) -> Result<BTreeMap<&'static str, u64>, Error> {
    let mut counts = BTreeMap::new();
    for ClusterTable { name, filter } in &CLUSTER_TABLES {
        let query = sqlx::query_scalar(AssertSqlSafe(format!("SELECT COUNT(*) FROM {name} WHERE {filter}")));
        let count: i64 = query.bind(cluster).fetch_one(&mut *connection).await?;
        counts.insert(*name, count as u64);
    }
    Ok(counts)
}

/// Whether [`count`] has found more than a deletion leaves. Replicas may store counters for a moment after one.
pub(crate) fn has_content(counts: &BTreeMap<&str, u64>) -> bool {
    counts.iter().any(|(name, count)| *count > 0 && !KEPT.contains(name) && *name != "tallies")
}

/// The number of the sweep's rows in each table.
pub(crate) async fn count_of_sweep(
    connection: &mut AnyConnection,
    id: &str,
) -> Result<BTreeMap<&'static str, u64>, Error> {
    let mut counts = BTreeMap::from([("sweeps", 1)]);
    for name in SWEEP_TABLES {
        let query =
            sqlx::query_scalar(AssertSqlSafe(format!("SELECT COUNT(*) FROM {name} WHERE sweep_id = $1")));
        let count: i64 = query.bind(id).fetch_one(&mut *connection).await?;
        counts.insert(name, count as u64);
    }
    Ok(counts)
}

/// Deletes the cluster's rows from the tables that `is_due`.
pub(crate) async fn delete(
    connection: &mut AnyConnection,
    cluster: &str,
    is_due: fn(&str) -> bool,
) -> Result<(), Error> {
    for ClusterTable { name, filter } in CLUSTER_TABLES.iter().rev() {
        if is_due(name) && !KEPT.contains(name) {
            let query = sqlx::query(AssertSqlSafe(format!("DELETE FROM {name} WHERE {filter}")));
            query.bind(cluster).execute(&mut *connection).await?;
        }
    }
    Ok(())
}

/// Deletes a sweep and all that refers to it, but for its revisions.
pub(crate) async fn delete_sweep(connection: &mut AnyConnection, id: &str) -> Result<(), Error> {
    for name in SWEEP_TABLES {
        let query = sqlx::query(AssertSqlSafe(format!("DELETE FROM {name} WHERE sweep_id = $1")));
        query.bind(id).execute(&mut *connection).await?;
    }
    super::sweeps::delete(connection, id).await
}

/// The number of the last migration that the tables have had.
pub(crate) async fn schema_version(connection: &mut AnyConnection) -> Result<i64, Error> {
    Ok(sqlx::query_scalar("SELECT MAX(version) FROM _sqlx_migrations").fetch_one(connection).await?)
}

pub(super) fn is_postgres(connection: &AnyConnection) -> bool {
    connection.backend_name() == "PostgreSQL"
}

/// Makes a transaction that has just begun read one moment's data, for as long as it takes. SQLite's always do.
pub(crate) async fn read_one_moment(connection: &mut AnyConnection) -> Result<(), Error> {
    if is_postgres(connection) {
        let setup = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY;
                     SET LOCAL idle_in_transaction_session_timeout = '1h'";
        sqlx::raw_sql(setup).execute(connection).await?;
    }
    Ok(())
}

/// Whether an insertion failed because of its columns or values, so that trying again cannot help.
pub(crate) fn is_about_rows(error: &dyn DatabaseError) -> bool {
    let is_of_content = |code: &str| match code.len() {
        // PostgreSQL's class of wrong data, and its codes for a wrong column or type.
        5 => code.starts_with("22") || ["42701", "42703", "42804"].contains(&code),
        // SQLITE_ERROR, as for an unknown column.
        _ => code == "1",
    };
    !matches!(error.kind(), ErrorKind::Other) || error.code().is_some_and(|code| is_of_content(&code))
}

/// A row of any table.
pub(crate) struct TableRow(AnyRow);

impl TableRow {
    pub(crate) fn columns(&self) -> Vec<String> {
        self.0.columns().iter().map(|column| column.name().into()).collect()
    }

    pub(crate) fn values(&self) -> Result<Vec<Value>, Error> {
        let value = |place| {
            let raw = self.0.try_get_raw(place)?;
            Ok(match raw.type_info().kind() {
                _ if raw.is_null() => Value::Null,
                AnyTypeInfoKind::Double => self.0.try_get::<f64, _>(place)?.into(),
                AnyTypeInfoKind::Text => self.0.try_get::<String, _>(place)?.into(),
                _ => self.0.try_get::<i64, _>(place)?.into(),
            })
        };
        (0..self.0.len()).map(value).collect()
    }
}

impl ClusterTable {
    /// Both databases take a few thousand values in one statement.
    pub(crate) const MAX_INSERTED_VALUES: usize = 2000;

    pub(crate) fn rows<'a>(
        &self,
        connection: &'a mut AnyConnection,
        cluster: &str,
    ) -> impl Stream<Item = Result<TableRow, Error>> + Send + Unpin + use<'a> {
        let query = sqlx::query(AssertSqlSafe(format!("SELECT * FROM {} WHERE {}", self.name, self.filter)));
        query.bind(cluster.to_owned()).fetch(connection).map(|row| Ok(TableRow(row?)))
    }

    /// The `columns` must be plain names.
    pub(crate) async fn insert(
        &self,
        connection: &mut AnyConnection,
        columns: &[String],
        rows: Vec<Vec<Value>>,
    ) -> Result<(), Error> {
        // SQLite looks each `$n` up among all earlier ones.
        let (mut count, mut tuples, is_numbered) = (0, Vec::new(), is_postgres(connection));
        for row in &rows {
            // A bound null has a type, which PostgreSQL holds against its column's.
            let place = |value: &Value| {
                count += usize::from(!value.is_null());
                match value {
                    Value::Null => "NULL".into(),
                    _ if is_numbered => format!("${count}"),
                    _ => "?".into(),
                }
            };
            tuples.push(format!("({})", Vec::from_iter(row.iter().map(place)).join(",")));
        }
        let conflict = if self.name == "deleted_revisions" { "ON CONFLICT DO NOTHING" } else { "" };
        let sql = format!(
            "INSERT INTO {} ({}) VALUES {} {conflict}",
            self.name,
            columns.join(","),
            tuples.join(",")
        );
        let mut query = sqlx::query(AssertSqlSafe(sql)).persistent(false);
        for value in rows.into_iter().flatten() {
            query = match value {
                Value::Null => query,
                Value::String(text) => query.bind(text),
                Value::Number(number) if number.is_i64() => query.bind(number.as_i64()),
                Value::Number(number) => query.bind(number.as_f64()),
                other => query.bind(other.to_string()),
            };
        }
        Ok(query.execute(connection).await.map(drop)?)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::{Database, Store};

    #[tokio::test]
    async fn no_table_is_forgotten() {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::open(&Database::sqlite(directory.path())).await.unwrap();
        let query = sqlx::query_scalar("SELECT name FROM sqlite_master WHERE type = 'table'");
        let stored: Vec<String> = query.fetch_all(&store.pool).await.unwrap();
        let of_no_cluster = ["_sqlx_migrations", "judges", "relayed_reports", "write_probe"];
        let known = CLUSTER_TABLES.iter().map(|table| table.name).chain(of_no_cluster);
        assert_eq!(BTreeSet::from_iter(stored.iter().map(String::as_str)), known.collect());
    }
}
