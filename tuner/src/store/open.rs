//! Opening and upgrading the database.

use std::fmt::Display;
use std::fs::{DirBuilder, File, Permissions};
use std::net::IpAddr;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use ringtune_core::Invalid;
use sqlx::any::AnyPoolOptions;
use sqlx::migrate::{MigrateError, Migrator};
use sqlx::postgres::PgConnectOptions;
use sqlx::{AnyConnection, AnyPool, Connection, Row};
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
const TLS_ADVICE: &str = "; name the issuer of its certificate with ?sslrootcert=FILE in the URL, or end the URL \
                          in ?sslmode=disable to connect without TLS";
/// sqlx always sends it, unless a program is built for PostgreSQL alone.
const PARAMETER_ADVICE: &str =
    "; add `ignore_startup_parameters = extra_float_digits` to PgBouncer's settings";
const POOLING_ADVICE: &str = "a pooler shares its sessions between clients, which would mix up their prepared \
                              statements and locks. Give this database `pool_mode = session` in PgBouncer";

/// Where results are kept.
#[derive(Clone)]
pub struct Database(Location);

#[derive(Clone)]
enum Location {
    Directory(PathBuf),
    Postgres(Url),
}

impl Database {
    /// An SQLite file in `directory`. Both are created when first opened.
    pub fn sqlite(directory: impl Into<PathBuf>) -> Self {
        Self(Location::Directory(directory.into()))
    }

    /// The PostgreSQL database at `url`. Without an `sslmode`, one on another host must prove its name over TLS.
    pub fn postgres(url: &str) -> Result<Self, Invalid> {
        // The URL is not repeated, since it may hold a password.
        let url = Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "postgres" | "postgresql"));
        let problem = "expected postgres://USER:PASSWORD@HOST:PORT/DATABASE; for SQLite, give --data-dir";
        let mut url = url.ok_or_else(|| Invalid::new("--database-url", problem))?;
        // The default of PostgreSQL's clients, `prefer`, gives the password to anyone who answers.
        let has_mode = url.query_pairs().any(|(name, _)| name == "sslmode" || name == "ssl-mode")
            || std::env::var_os("PGSSLMODE").is_some_and(|mode| !mode.is_empty());
        if !has_mode && !is_local(&url) {
            url.query_pairs_mut().append_pair("sslmode", "verify-full");
        }
        Ok(Self(Location::Postgres(url)))
    }

    /// Whether it is an SQLite file that does not exist yet.
    pub fn is_unused(&self) -> bool {
        matches!(&self.0, Location::Directory(directory) if !directory.join(FILE_NAME).exists())
    }

    /// The flag that makes a command use it, from any directory. A URL has none, since it may hold a password.
    pub(crate) fn as_flag(&self) -> Option<String> {
        let Location::Directory(directory) = &self.0 else { return None };
        let directory = std::path::absolute(directory).unwrap_or_else(|_| directory.clone());
        Some(format!("--data-dir {}", shlex::try_quote(&directory.to_string_lossy()).unwrap_or_default()))
    }

    pub(super) async fn open(&self) -> Result<AnyPool, Error> {
        sqlx::any::install_default_drivers();
        let failed = |cause: &dyn Display| Error::Open(format!("cannot open {self}: {cause}"));
        let (url, setup, _lock) = match &self.0 {
            Location::Postgres(url) => (url.to_string(), POSTGRES_SETUP, None),
            Location::Directory(directory) => {
                let (url, lock) = prepare(directory).await.map_err(|error| failed(&error))?;
                (url, SQLITE_SETUP, Some(lock))
            }
        };
        // A pool retries in silence until it times out, so the first connection is made by hand.
        let connecting = tokio::time::timeout(CONNECT_TIME, AnyConnection::connect(&url)).await;
        let mut connection = connecting.map_err(|_| failed(&"it does not answer"))?.map_err(|error| {
            let is_about_tls = match &error {
                sqlx::Error::Io(error) => error.get_ref().is_some_and(|cause| cause.is::<rustls::Error>()),
                error => matches!(error, sqlx::Error::Tls(_)),
            };
            let advice = match error.to_string() {
                _ if is_about_tls => TLS_ADVICE,
                text if text.contains("extra_float_digits") => PARAMETER_ADVICE,
                _ => "",
            };
            failed(&format_args!("{error}{advice}"))
        })?;
        if matches!(self.0, Location::Postgres(_)) {
            let asking = tokio::time::timeout(3 * CONNECT_TIME, shares_sessions(&mut connection, &url)).await;
            if asking.map_err(|_| failed(&"it does not answer"))?.map_err(|error| failed(&error))? {
                return Err(Error::Incompatible(format!("cannot open {self}: {POOLING_ADVICE}")));
            }
        }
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

/// Whether a pooler lends `connection`'s session to others between transactions. Another client then takes that
/// session, or `connection` comes back to a different one.
async fn shares_sessions(connection: &mut AnyConnection, url: &str) -> sqlx::Result<bool> {
    // Not a prepared statement, which such a pooler may lose.
    const SESSION: &str = "SELECT pg_backend_pid()";
    let first: i32 = sqlx::raw_sql(SESSION).fetch_one(&mut *connection).await?.try_get(0)?;
    let mut other = AnyConnection::connect(url).await?;
    sqlx::raw_sql("BEGIN").execute(&mut other).await?;
    let others: i32 = sqlx::raw_sql(SESSION).fetch_one(&mut other).await?.try_get(0)?;
    // With a pool of one, asking again would wait for `other`.
    let is_shared = others == first
        || first != sqlx::raw_sql(SESSION).fetch_one(&mut *connection).await?.try_get::<i32, _>(0)?;
    sqlx::raw_sql("ROLLBACK").execute(&mut other).await?;
    other.close().await.map(|()| is_shared)
}

/// Whether the server is on this host. The URL's query and `PGHOST` can name the host too.
fn is_local(url: &Url) -> bool {
    url.as_str().parse().is_ok_and(|options: PgConnectOptions| {
        let host = options.get_host().trim_matches(['[', ']']);
        options.get_socket().is_some()
            || host.starts_with('/')
            || host == "localhost"
            || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    })
}

/// Keeps the database from other users, since a sweep's `env` may hold secrets. SQLite gives its log files the
/// mode of the main one. A mode that opens a file only to its group was chosen on purpose, and stays.
fn make_private(path: &Path) -> std::io::Result<()> {
    match File::options().write(true).create_new(true).mode(0o600).open(path) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => return Err(error),
        _ => {}
    }
    for extension in ["sqlite", "sqlite-wal", "sqlite-shm"] {
        let file = path.with_extension(extension);
        if file.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o007 != 0)
            && let Err(error) = std::fs::set_permissions(&file, Permissions::from_mode(0o600))
        {
            tracing::warn!("all users can read {}, and its mode cannot be changed: {error}", file.display());
        }
    }
    Ok(())
}

/// The file's URL, and a lock that keeps two processes from upgrading it at once.
async fn prepare(directory: &Path) -> std::io::Result<(String, File)> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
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
    make_private(&path)?;
    let url = Url::from_file_path(&path).map_err(|()| std::io::Error::other("the path is not absolute"))?;
    Ok((format!("sqlite://{}?mode=rwc", url.path()), lock))
}

/// Names the database, without any password.
impl Display for Database {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.0 {
            Location::Directory(directory) => write!(formatter, "the data directory {}", directory.display()),
            Location::Postgres(url) => {
                let (name, host) =
                    (url.path().trim_start_matches('/'), url.host_str().unwrap_or("localhost"));
                write!(formatter, "the PostgreSQL database {name:?} on {host}")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_on_another_host_is_verified_unless_the_url_says_otherwise() {
        for (url, query) in [
            ("db.example/a", Some("sslmode=verify-full")),
            ("192.0.2.1/a?sslrootcert=ca.crt", Some("sslrootcert=ca.crt&sslmode=verify-full")),
            ("localhost/a?host=db.example", Some("host=db.example&sslmode=verify-full")),
            ("db.example/a?sslmode=disable", Some("sslmode=disable")),
            ("localhost/a", None),
            ("127.0.0.1:5433/a", None),
            ("[::1]/a", None),
            ("%2Frun%2Fpostgresql/a", None),
        ] {
            let database = Database::postgres(&format!("postgres://user@{url}")).unwrap();
            assert!(matches!(database.0, Location::Postgres(url) if url.query() == query), "{url}");
        }
    }
}
