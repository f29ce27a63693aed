//! One suite for the store, run on SQLite and on PostgreSQL.

mod analysis;
mod checks;
#[path = "../common/mod.rs"]
mod common;
mod deletion;
mod figures;
mod imports;
mod jobs;
mod metrics;
mod opening;
mod pages;
mod pins;
mod pooler;
mod reports;
mod retention;
mod revisions;
mod serving;
mod short_ids;
mod transfer;
mod undo;
mod usage;

use ringtune_testkit::Postgres;
use ringtune_tuner::{Database, Service};

/// Each `async fn(&Database, Service)` becomes one test for each kind of database.
macro_rules! on_both_databases {
    ($($test:ident),+ $(,)?) => {
        mod sqlite {
            $(#[tokio::test(flavor = "multi_thread")]
            async fn $test() {
                crate::on_sqlite(super::$test).await
            })+
        }

        mod postgres_suite {
            $(#[tokio::test(flavor = "multi_thread")]
            #[ignore = "needs PostgreSQL, which scripts/test starts"]
            async fn $test() {
                crate::on_postgres(super::$test).await
            })+
        }
    };
}
use on_both_databases;

async fn on_sqlite(test: impl AsyncFn(&Database, Service)) {
    let directory = tempfile::tempdir().unwrap();
    let database = Database::sqlite(directory.path());
    test(&database, Service::open(&database).await.unwrap()).await;
}

async fn on_postgres(test: impl AsyncFn(&Database, Service)) {
    let postgres = Postgres::create();
    let database = Database::postgres(&postgres.url()).unwrap();
    test(&database, Service::open(&database).await.unwrap()).await;
}
