//! Opening a database, and what is said when that fails.

use std::os::unix::fs::PermissionsExt;

use ringtune_testkit::{Postgres, assert_says};
use ringtune_tuner::{Database, Service};

use crate::common::small_sweep;

async fn open_at_once(database: Database) {
    let open = || Service::open(&database);
    let (one, two, three) = tokio::join!(open(), open(), open());
    let id = one.unwrap().create_sweep(&small_sweep(1)).await.unwrap().id;
    for service in [two, three] {
        assert_eq!(service.unwrap().sweep(&id).await.unwrap().id, id);
    }
}

#[tokio::test]
async fn several_tuners_can_create_one_sqlite_file_whatever_its_path() {
    let directory = tempfile::tempdir().unwrap();
    let odd = directory.path().join("a b?mode=ro#%41/é");
    open_at_once(Database::sqlite(&odd)).await;
    assert!(odd.join("ringtune.sqlite").is_file());
}

#[tokio::test]
async fn other_users_cannot_read_the_database_even_if_it_was_made_readable() {
    let parent = tempfile::tempdir().unwrap();
    let directory = parent.path().join("data");
    let files =
        ["sqlite", "sqlite-wal", "sqlite-shm"].map(|end| directory.join("ringtune").with_extension(end));
    let mode = |path: &std::path::PathBuf| path.metadata().unwrap().permissions().mode() & 0o777;
    let first = Service::open(&Database::sqlite(&directory)).await.unwrap();
    first.create_sweep(&small_sweep(1)).await.unwrap();
    assert_eq!((mode(&directory), files.each_ref().map(mode)), (0o700, [0o600; 3]));
    for (set, kept) in [(0o644, 0o600), (0o660, 0o660)] {
        files.iter().for_each(|file| std::fs::set_permissions(file, PermissionsExt::from_mode(set)).unwrap());
        Service::open(&Database::sqlite(&directory)).await.unwrap();
        assert_eq!(files.each_ref().map(mode), [kept; 3]);
    }
}

#[tokio::test]
async fn a_file_that_is_no_database_is_named_and_left_alone() {
    let directory = tempfile::tempdir().unwrap();
    let (file, text) = (directory.path().join("ringtune.sqlite"), "someone's notes\n".repeat(100));
    std::fs::write(&file, &text).unwrap();
    let error = Service::open(&Database::sqlite(directory.path())).await.err().unwrap();
    assert_says(error, &[directory.path().to_str().unwrap(), "not a database"]);
    assert_eq!(std::fs::read_to_string(file).unwrap(), text);
}

#[tokio::test]
async fn an_sqlite_file_from_a_newer_version_is_refused() {
    let directory = tempfile::tempdir().unwrap();
    let database = Database::sqlite(directory.path());
    Service::open(&database).await.unwrap().close().await;
    let url = format!("sqlite://{}/ringtune.sqlite", directory.path().display());
    let later = "INSERT INTO _sqlx_migrations VALUES (9999, 'later', 0, true, x'', 0)";
    sqlx::raw_sql(later).execute(&sqlx::AnyPool::connect(&url).await.unwrap()).await.unwrap();
    assert_says(Service::open(&database).await.err().unwrap(), &["a newer ringtune", "restore a back-up"]);
}

mod postgres_suite {
    use super::*;

    #[tokio::test]
    #[ignore = "needs PostgreSQL, which scripts/test starts"]
    async fn several_tuners_can_create_the_tables_at_once() {
        let postgres = Postgres::create();
        open_at_once(Database::postgres(&postgres.url()).unwrap()).await;
    }

    #[tokio::test]
    #[ignore = "needs PostgreSQL, which scripts/test starts"]
    async fn a_database_from_a_newer_version_is_refused() {
        let postgres = Postgres::create();
        let database = Database::postgres(&postgres.url()).unwrap();
        Service::open(&database).await.unwrap().close().await;
        postgres.query("INSERT INTO _sqlx_migrations VALUES (9999, 'later', now(), true, '', 0)");
        assert_says(Service::open(&database).await.err().unwrap(), &["a newer ringtune"]);
    }

    #[tokio::test]
    #[ignore = "needs PostgreSQL, which scripts/test starts"]
    async fn a_refusal_gives_its_cause_and_not_the_password() {
        let postgres = Postgres::create();
        let mut url = url::Url::parse(&postgres.url()).unwrap();
        url.set_password(Some("hunter2")).unwrap();
        let error =
            Service::open(&Database::postgres(url.as_str()).unwrap()).await.err().unwrap().to_string();
        assert_says(&error, &["password authentication failed"]);
        assert!(!error.contains("hunter2"));
    }
}
