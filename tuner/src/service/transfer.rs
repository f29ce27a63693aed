//! Exporting a cluster, and importing it into another database of either kind.

use futures::TryStreamExt;
use ringtune_core::text::{excerpt, joined};
use ringtune_core::{Cluster, Invalid, Revision, check_name};
use serde_json::Value;
use sqlx::{Any, AnyConnection, Transaction};
use tokio::sync::mpsc::{Receiver, Sender};

use super::Service;
use super::deletion::no_cluster;
use super::imports::adopt_runs;
use super::revisions::add_copy;
use crate::Error;
use crate::export::{ExportHeader, ExportLine, ExportReader, ExportWriter};
use crate::store::checks::{records, verdicts};
use crate::store::jobs::{pinned, slow_hosts, usage};
use crate::store::tables::{self, CLUSTER_TABLES, ClusterTable};
use crate::store::{Counters, deletion, revisions, summaries, sweeps};
use crate::upkeep::{StoredCounts, TransferredCluster};

const PIECE_BYTES: usize = 256 << 10;

impl Service {
    /// Sends all that is stored of a cluster at one moment, as the pieces of one file. It stops if `pieces` is closed.
    pub async fn export_cluster(&self, name: &str, pieces: Sender<Vec<u8>>) -> Result<(), Error> {
        check_name("cluster", name)?;
        adopt_runs(&mut *self.store.acquire().await?, name).await?;
        let mut transaction = self.store.begin().await?;
        tables::read_one_moment(&mut transaction).await?;
        if !tables::has_content(&tables::count(&mut transaction, name).await?) {
            return Err(no_cluster(&mut transaction, name).await?);
        }
        let mut writer = ExportWriter::new(name, tables::schema_version(&mut transaction).await?)?;
        for table in &CLUSTER_TABLES {
            let (mut rows, mut is_first) = (table.rows(&mut transaction, name), true);
            while let Some(row) = rows.try_next().await? {
                if std::mem::take(&mut is_first) {
                    writer.table(table.name, row.columns())?;
                }
                writer.line(&row.values()?)?;
                if writer.buffer.len() >= PIECE_BYTES
                    && pieces.send(std::mem::take(&mut writer.buffer)).await.is_err()
                {
                    return Ok(());
                }
            }
        }
        transaction.rollback().await?;
        let _ = pieces.send(writer.finish()?).await;
        Ok(())
    }

    /// Stores the cluster whose export comes in `pieces`: all of it, or nothing. With `force`, its revisions may have
    /// numbers that deleted ones of other content have had here.
    pub async fn import_cluster(
        &self,
        mut pieces: Receiver<Vec<u8>>,
        force: bool,
    ) -> Result<TransferredCluster, Error> {
        let (mut reader, mut import) = (ExportReader::default(), Ok(None));
        while let Some(piece) = pieces.recv().await {
            for line in reader.read(&piece)? {
                import = match (import, line) {
                    (Ok(_), ExportLine::Header(header)) => {
                        Ok(Some(ClusterImport::begin(self, header).await?))
                    }
                    (Ok(Some(mut import)), line) => import.add(line).await.map(|()| Some(import)),
                    // The rest is still read, since damage to the file is the likelier cause and the better message.
                    (failed, _) => failed,
                };
            }
        }
        let whole = reader.finish()?;
        if let Some(import) = import? {
            import.finish(&reader, force).await?;
        }
        Ok(whole)
    }
}

/// An import's transaction, and the rows that are yet to be written in it.
struct ClusterImport {
    transaction: Transaction<'static, Any>,
    /// What is left of a cluster that had this name here: its last number, its deletions and its revisions' digests.
    earlier: (Cluster, i64, Vec<(i64, String)>),
    table: Option<(&'static ClusterTable, Vec<String>)>,
    rows: Vec<Vec<Value>>,
    bytes: usize,
}

impl ClusterImport {
    async fn begin(
        service: &Service,
        ExportHeader { cluster: name, release, schema, .. }: ExportHeader,
    ) -> Result<Self, Error> {
        let mut transaction = service.store.begin().await?;
        let cluster = revisions::lock(&mut transaction, &name).await?;
        if schema > tables::schema_version(&mut transaction).await? {
            let (release, own) = (excerpt(&release), env!("CARGO_PKG_VERSION"));
            let problem = format!(
                "ringtune {release} wrote this export, and its tables are newer than those of {own}; upgrade first"
            );
            return Err(Invalid::new("", problem).into());
        }
        let rows = tables::count(&mut transaction, &name).await?;
        if tables::has_content(&rows) {
            return Err(Error::Conflict(format!(
                "there is a cluster {name} here already ({}), and an import replaces nothing; \
                 `ringtune delete-cluster {name}` makes room",
                StoredCounts::of_tables(&rows)
            )));
        }
        let deletions = deletion::count(&mut transaction, &name).await?;
        let earlier = (cluster, deletions, deletion::remembered(&mut transaction, &name).await?);
        tables::delete(&mut transaction, &name, |table| table == "tallies").await?;
        deletion::delete_cluster_row(&mut transaction, &name).await?;
        Ok(Self { transaction, earlier, table: None, rows: Vec::new(), bytes: 0 })
    }

    async fn add(&mut self, line: ExportLine) -> Result<(), Error> {
        match line {
            ExportLine::Header(_) => {}
            ExportLine::Table(table, columns) => {
                self.write().await?;
                self.table = Some((table, columns));
            }
            ExportLine::Row(values) => {
                let count = (self.rows.len() + 1) * values.len();
                self.bytes += values.iter().filter_map(Value::as_str).map(str::len).sum::<usize>();
                self.rows.push(values);
                if count >= ClusterTable::MAX_INSERTED_VALUES || self.bytes >= 16 * PIECE_BYTES {
                    self.write().await?;
                }
            }
        }
        Ok(())
    }

    async fn write(&mut self) -> Result<(), Error> {
        let rows = std::mem::take(&mut self.rows);
        self.bytes = 0;
        let Some((table, columns)) = self.table.as_ref().filter(|_| !rows.is_empty()) else { return Ok(()) };
        table.insert(&mut self.transaction, columns, rows).await.map_err(|error| match error {
            Error::Database(sqlx::Error::Database(cause)) if cause.is_unique_violation() => {
                Error::Conflict(format!(
                    "one of the export's {} has an id that is in use here, so nothing is imported",
                    table.name
                ))
            }
            Error::Database(sqlx::Error::Database(cause)) if tables::is_about_rows(&*cause) => {
                let problem = format!(
                    "the export's {} do not fit their table: {}",
                    table.name,
                    excerpt(cause.message())
                );
                Invalid::new("", problem).into()
            }
            error => error,
        })
    }

    async fn finish(mut self, reader: &ExportReader, force: bool) -> Result<(), Error> {
        self.write().await?;
        let Self { mut transaction, earlier: (earlier, deletions, deleted), .. } = self;
        let (name, stored) = (&earlier.name, tables::count(&mut transaction, &earlier.name).await?);
        if let Some((table, _)) = reader.rows().iter().find(|(table, count)| stored[**table] < **count) {
            return Err(
                Invalid::new("", format!("the export has {table} that are not of cluster {name}")).into()
            );
        }
        let unusable =
            |cause: String| Error::from(Invalid::new("", format!("the export cannot be used: {cause}")));
        let (mut cluster, digests) =
            check_contents(&mut transaction, name).await.map_err(|error| match error {
                Error::Unreadable(cause) | Error::NotFound(cause) => unusable(cause),
                // SQLite stores a value of any type in any column.
                Error::Database(error @ sqlx::Error::ColumnDecode { .. }) => unusable(error.to_string()),
                error => error,
            })?;
        let is_reused =
            |own: &&(i64, String)| deleted.iter().any(|old| old.0 == own.0) && !deleted.contains(*own);
        let reused = Vec::from_iter(digests.iter().rev().filter(is_reused).map(|(number, _)| number));
        if !reused.is_empty() && !force {
            return Err(Error::Conflict(format!(
                "a deleted cluster {name} had other profiles here under the revision numbers {}; if no job, ConfigMap or \
                 script still names those, add --force",
                joined(reused.iter().take(20), ", ")
            )));
        }
        cluster.latest_revision = cluster.latest_revision.max(earlier.latest_revision);
        revisions::write_cluster(&mut transaction, &cluster).await?;
        // Operators know a revision by its number, and would give new jobs their copy of the deleted one.
        if reused.contains(&&(cluster.current_revision as i64)) {
            add_copy(&mut transaction, &mut cluster).await?;
        }
        // It is about this database's replicas.
        deletion::write_count(&mut transaction, name, deletions).await?;
        Ok(transaction.commit().await?)
    }
}

/// Checks that jobs would take the cluster's revisions, and returns it with each one's digest. It also reads what the
/// first page and the metrics do, since those would fail for all clusters.
async fn check_contents(
    connection: &mut AnyConnection,
    name: &str,
) -> Result<(Cluster, Vec<(i64, String)>), Error> {
    let (cluster, mut digests) = (revisions::lock(connection, name).await?, Vec::new());
    summaries::of_cluster(connection, name).await?;
    pinned::jobs(connection, name, 0).await?;
    usage::since(connection, name, 0).await?;
    slow_hosts::since(connection, name, 0).await?;
    records::list(connection, Some(name), u32::MAX).await?;
    verdicts::latest(connection, name).await?;
    Counters::read(connection).await?;
    for id in deletion::sweep_ids(connection, name, false).await? {
        sweeps::entry(connection, &id).await?;
    }
    revisions::summary(connection, name, cluster.current_revision).await?;
    for summary in revisions::list(connection, name, u64::MAX, u32::MAX).await? {
        let number = summary.revision;
        let revision =
            Revision { number, profiles: revisions::published(connection, name, number).await?.profiles };
        let mut is_intact = summary.parent < number && number <= cluster.latest_revision;
        for profile in &revision.profiles {
            profile.check().map_err(|invalid| invalid.within(&format!("revision {number}")))?;
            is_intact &= profile.revision == Some(number) && profile.digest == Some(profile.content_digest());
        }
        if !is_intact {
            return Err(Error::Unreadable(format!("revision {number} does not match its digests or number")));
        }
        digests.push((number as i64, revision.digest()));
    }
    Ok((cluster, digests))
}
