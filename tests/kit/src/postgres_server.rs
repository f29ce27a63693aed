//! A PostgreSQL server that belongs to one test, which may therefore stop it.

use std::os::unix::fs::chown;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::{Process, Signal, eventually, free_port, send};

/// The user `nobody`, since PostgreSQL refuses to run as root.
const OWNER: u32 = 65534;

/// A server on loopback that trusts the user `ringtune`. Start it only on a network of the test's own.
pub struct PostgresServer {
    running: Option<Process>,
    programs: PathBuf,
    port: u16,
    data: TempDir,
}

impl PostgresServer {
    /// Creates and starts it. It needs root.
    pub fn create() -> Self {
        let data = tempfile::tempdir_in("/tmp").unwrap();
        chown(&data, Some(OWNER), Some(OWNER)).unwrap();
        let mut server = Self { running: None, programs: find_programs(), port: free_port(), data };
        let flags = ["--no-sync", "--no-locale", "--encoding=UTF8", "--username=ringtune", "--auth=trust"];
        Process::start(server.command("initdb").args(flags)).wait().text();
        server.start();
        server
    }

    /// Its port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Its database, as reached at `port`: its own, or a proxy's.
    pub fn url_at(port: u16) -> String {
        format!("postgres://ringtune@127.0.0.1:{port}/postgres?sslmode=disable")
    }

    /// Starts it again, and waits until it has recovered.
    pub fn start(&mut self) {
        let mut command = self.command("postgres");
        command.args(["-h", "127.0.0.1", "-p", &self.port.to_string(), "-k", ""]);
        // What a crashed process has written is still there, so only a power cut would need fsync.
        command.args(["--fsync=off", "--dynamic-shared-memory-type=mmap"]);
        let server = self.running.insert(Process::start(&mut command));
        eventually("PostgreSQL is ready", || {
            assert!(!server.has_ended(), "{}", server.stderr());
            server.stderr().contains("ready to accept connections").then_some(())
        });
    }

    /// Rolls back open transactions, and shuts it down in good order.
    pub fn stop(&mut self) {
        self.end(Signal::INT);
    }

    /// Ends it at once, so that the next start must replay its log.
    pub fn crash(&mut self) {
        self.end(Signal::QUIT);
    }

    fn end(&mut self, signal: Signal) {
        if let Some(server) = self.running.take() {
            send(server.id(), signal);
            server.wait();
        }
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new("setpriv");
        command.args([format!("--reuid={OWNER}"), format!("--regid={OWNER}")]);
        command.args(["--clear-groups", "--pdeathsig", "QUIT"]).arg(self.programs.join(program));
        command.arg("-D").arg(self.data.path()).current_dir("/").env("LC_ALL", "C");
        command
    }
}

impl Drop for PostgresServer {
    /// It is not sent SIGKILL, which would leak its System V memory.
    fn drop(&mut self) {
        self.crash();
    }
}

/// Debian keeps the server's programs off the path.
fn find_programs() -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    std::env::split_paths(&path)
        .chain(versions.map(|version| version.path().join("bin")))
        .find(|directory| directory.join("initdb").exists())
        .expect("this test needs PostgreSQL's server programs, initdb and postgres")
}
