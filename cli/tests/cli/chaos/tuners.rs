//! The tuners' processes, and their database.

use std::process::Command;
use std::sync::Arc;

use ringtune_testkit::{Api, PostgresProxy, PostgresServer, Process, SmallDisk, TETHER, eventually};
use tempfile::TempDir;

use super::replicas::{REPLICAS, Replicas, address};
use crate::common::{BINARY, Home, TOKEN};

/// The replica that reaches PostgreSQL through the proxy. The other finds a stopped server's port closed.
pub const PROXIED: usize = 0;

#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    Postgres,
    Sqlite,
}

enum Database {
    Postgres(PostgresServer, PostgresProxy),
    Sqlite(SmallDisk, TempDir),
}

pub struct Tuners {
    processes: [Option<Process>; REPLICAS],
    database: Database,
    replicas: Arc<Replicas>,
    home: Home,
}

impl Tuners {
    pub fn open(storage: Storage, replicas: &Arc<Replicas>) -> Self {
        let database = match storage {
            Storage::Postgres => {
                let server = PostgresServer::create();
                let proxy = PostgresProxy::start(server.port());
                Database::Postgres(server, proxy)
            }
            Storage::Sqlite => {
                let directory = tempfile::tempdir().unwrap();
                Database::Sqlite(SmallDisk::over(directory.path(), 128 << 20), directory)
            }
        };
        let mut tuners =
            Self { processes: Default::default(), database, replicas: replicas.clone(), home: Home::new() };
        (0..REPLICAS).for_each(|replica| tuners.start(replica));
        tuners
    }

    pub fn start(&mut self, replica: usize) {
        let (place, storage) = match &self.database {
            Database::Postgres(server, proxy) => {
                let port = if replica == PROXIED { proxy.port() } else { server.port() };
                (Vec::new(), format!("--database-url {}", PostgresServer::url_at(port)))
            }
            Database::Sqlite(disk, directory) => {
                (disk.on(), format!("--data-dir {}", directory.path().display()))
            }
        };
        let words: Vec<_> =
            TETHER.into_iter().chain(place.iter().map(String::as_str)).chain([BINARY]).collect();
        let line = format!("RINGTUNE_TOKEN={TOKEN} serve --listen {} {storage}", address(replica));
        let tuner = self.processes[replica].insert(Process::start(&mut self.home.program(&words, &line)));
        eventually("a tuner listens", || {
            assert!(!tuner.has_ended(), "{}", tuner.stderr());
            tuner.stderr().contains(&address(replica)).then_some(())
        });
        self.replicas.note_change(replica);
    }

    pub fn kill(&mut self, replica: usize) {
        self.replicas.note_change(replica);
        self.processes[replica] = None;
    }

    pub fn processes(&self) -> impl Iterator<Item = &Process> {
        self.processes.iter().flatten()
    }

    pub fn postgres(&mut self) -> &mut PostgresServer {
        let Database::Postgres(server, _) = &mut self.database else { panic!("this deployment has SQLite") };
        server
    }

    pub fn proxy(&self) -> &PostgresProxy {
        let Database::Postgres(_, proxy) = &self.database else { panic!("this deployment has SQLite") };
        proxy
    }

    pub fn fill_disk(&self) {
        let (disk, directory) = self.disk();
        // Otherwise SQLite would go on for a long while in the room that its log already has.
        let script = "import sqlite3, sys
while sqlite3.connect(sys.argv[1]).execute('PRAGMA wal_checkpoint(TRUNCATE)').fetchone()[0]: pass";
        let words = disk.on();
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .args(["python3", "-c", script])
            .arg(directory.path().join("ringtune.sqlite"));
        Process::start(&mut command).wait().text();
        disk.fill();
    }

    /// What each replica answers to `/readyz`.
    pub fn readiness(&self) -> [u16; REPLICAS] {
        std::array::from_fn(|replica| Api::new(format!("http://{}", address(replica))).get("/readyz").status)
    }

    pub fn free_disk(&self) {
        self.disk().0.free();
    }

    fn disk(&self) -> (&SmallDisk, &TempDir) {
        let Database::Sqlite(disk, directory) = &self.database else {
            panic!("this deployment has PostgreSQL")
        };
        (disk, directory)
    }
}
