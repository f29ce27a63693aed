//! Opening and upgrading the database.

use std::fmt::Display;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ringtune_core::Invalid;
use sqlx::any::AnyPoolOptions;
use sqlx::migrate::{MigrateError, Migrator};
use sqlx::{AnyConnection, AnyPool, Connection};
use url::Url;

use crate::Error;

static MIGRATIONS: Migrator = sqlx::migrate!("../migrations");

const FILE_NAME: &str = "ringtune.sqlite";
const CONNECT_TIME: Duration = Duration::from_secs(10);
const UPGRADE_TIME: Duration = Duration::from_secs(600);
/// Full synchronisation makes a commit survive a power cut, as an acknowledged report must.
const SQLITE_SETUP: &str = "PRAGMA busy_timeout = 20000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON";
/// A tuner that vanishes inside a transaction must not keep a sweep locked from the others.
const POSTGRES_SETUP: &str =
    "SET idle_in_transaction_session_timeout = '20s'; SET client_min_messages = warning";

/// Where results are kept.
#[derive(Clone)]
pub struct Database(Place);

#[derive(Clone)]
enum Place {
    Directory(PathBuf),
    Postgres(Url),
}

impl Database {
    /// An SQLite file in `directory`. Both are created when first opened.
    pub fn sqlite(directory: impl Into<PathBuf>) -> Self {
        Self(Place::Directory(directory.into()))
    }

    /// The PostgreSQL database at `url`.
    pub fn postgres(url: &str) -> Result<Self, Invalid> {
        // The URL is not repeated, since it may hold a password.
        let url = Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "postgres" | "postgresql"));
        let problem = "expected postgres://USER:PASSWORD@HOST:PORT/DATABASE; for SQLite, give --data-dir";
        url.map(|url| Self(Place::Postgres(url))).ok_or_else(|| Invalid::new("--database-url", problem))
    }

    /// Whether it is an SQLite file that does not exist yet.
    pub fn is_unused(&self) -> bool {
        matches!(&self.0, Place::Directory(directory) if !directory.join(FILE_NAME).exists())
    }

    pub(super) async fn open(&self) -> Result<AnyPool, Error> {
        sqlx::any::install_default_drivers();
        let failed = |cause: &dyn Display| Error::Open(format!("cannot open {self}: {cause}"));
        let (url, setup, _lock) = match &self.0 {
            Place::Postgres(url) => (url.to_string(), POSTGRES_SETUP, None),
            Place::Directory(directory) => {
                let (url, lock) = prepare(directory).await.map_err(|error| failed(&error))?;
                (url, SQLITE_SETUP, Some(lock))
            }
        };
        // A pool retries in silence until it times out, so the first connection is made by hand.
        let connecting = tokio::time::timeout(CONNECT_TIME, AnyConnection::connect(&url)).await;
        let mut connection =
            connecting.map_err(|_| failed(&"it does not answer"))?.map_err(|error| failed(&error))?;
        let preparing =
            tokio::time::timeout(3 * CONNECT_TIME, sqlx::raw_sql(setup).execute(&mut connection)).await;
        preparing.map_err(|_| failed(&"it does not answer"))?.map_err(|error| failed(&error))?;
        let upgrading =
            tokio::time::timeout(UPGRADE_TIME, MIGRATIONS.run_direct(None, &mut connection, false)).await;
        upgrading.map_err(|_| failed(&"another process is upgrading it, or it does not answer"))?.map_err(|error| match error {
            MigrateError::VersionMissing(_) => Error::Incompatible(format!(
                "cannot open {self}: a newer ringtune than this one, {}, has upgraded it. Use that version, or \
                 restore a back-up from before the upgrade",
                env!("CARGO_PKG_VERSION")
            )),
            MigrateError::VersionMismatch(_) => Error::Incompatible(format!(
                "cannot open {self}: its tables were made by another program, or by a build of ringtune that was no release"
            )),
            error => failed(&error),
        })?;
        connection.close().await?;
        let options = AnyPoolOptions::new().max_connections(8).acquire_timeout(CONNECT_TIME).after_connect(
            move |connection, _| {
                Box::pin(async move { sqlx::raw_sql(setup).execute(connection).await.map(drop) })
            },
        );
        // A request that gave up on a vanished server would hold its connection until TCP does, a quarter of an hour.
        let options = options.after_release(|connection, _| {
            Box::pin(async move {
                let answer = tokio::time::timeout(CONNECT_TIME, connection.ping()).await;
                answer.map_err(|_| sqlx::Error::Io(std::io::ErrorKind::TimedOut.into()))?.map(|()| true)
            })
        });
        Ok(options.connect_lazy(&url)?)
    }
}

/// The file's URL, and a lock that keeps two processes from upgrading it at once.
async fn prepare(directory: &Path) -> std::io::Result<(String, File)> {
    std::fs::create_dir_all(directory)?;
    let directory = directory.canonicalize()?;
    let lock = File::create(directory.join("ringtune.lock"))?;
    let start = tokio::time::Instant::now();
    // A file system without locks gives another error, and then there is nothing to wait for.
    while let Err(std::fs::TryLockError::WouldBlock) = lock.try_lock() {
        if start.elapsed() > 6 * CONNECT_TIME {
            return Err(std::io::Error::other("another process is upgrading it"));
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    let path = directory.join(FILE_NAME);
    let text = path.to_str().ok_or_else(|| std::io::Error::other("the path is not UTF-8 text"))?;
    // sqlx decodes the path, so every byte that means something in a URL is escaped.
    let escape = |byte: u8| match byte {
        b'/' | b'.' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    Ok((format!("sqlite://{}?mode=rwc", text.bytes().map(escape).collect::<String>()), lock))
}

/// Names the place, without any password.
impl Display for Database {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.0 {
            Place::Directory(directory) => write!(formatter, "the data directory {}", directory.display()),
            Place::Postgres(url) => {
                let (name, host) =
                    (url.path().trim_start_matches('/'), url.host_str().unwrap_or("localhost"));
                write!(formatter, "the PostgreSQL database {name:?} on {host}")
            }
        }
    }
}
