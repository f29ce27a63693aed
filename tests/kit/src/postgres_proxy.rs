//! A proxy that reads enough of PostgreSQL's protocol to cut a write at a chosen point.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

/// Where in a write a connection is cut.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CutPoint {
    /// The server gets half of the statement's values.
    InStatement,
    /// It gets all but the commit.
    BeforeCommit,
    /// It commits, and its answer is lost.
    AfterCommit,
}

/// Passes plain connections from a loopback port to a server's.
pub struct PostgresProxy {
    port: u16,
    controls: Arc<ProxyControls>,
}

#[derive(Default)]
struct ProxyControls {
    /// A table, and where to cut the next insert into it.
    cut: Mutex<Option<(&'static str, CutPoint)>>,
    is_silent: AtomicBool,
    is_closed: AtomicBool,
}

impl PostgresProxy {
    /// Starts it, for the server at `server_port`.
    pub fn start(server_port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), controls: Arc::default() };
        let controls = proxy.controls.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !controls.is_closed.load(SeqCst)) {
                let controls = controls.clone();
                thread::spawn(move || ProxiedConnection::serve(client, server_port, &controls));
            }
        });
        proxy
    }

    /// Its port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Cuts the next connection that inserts into `table`.
    pub fn cut_next(&self, table: &'static str, point: CutPoint) {
        *self.controls.cut.lock().unwrap() = Some((table, point));
    }

    /// Whether that has happened.
    pub fn has_cut(&self) -> bool {
        self.controls.cut.lock().unwrap().is_none()
    }

    /// While it is silent, connections stay open and carry nothing.
    pub fn set_silent(&self, is_silent: bool) {
        self.controls.is_silent.store(is_silent, SeqCst);
    }
}

impl Drop for PostgresProxy {
    fn drop(&mut self) {
        self.set_silent(false);
        self.controls.is_closed.store(true, SeqCst);
        // This wakes the listener.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

struct ProxiedConnection<'a> {
    client: TcpStream,
    server: TcpStream,
    controls: &'a ProxyControls,
    loses_next_answer: AtomicBool,
}

impl<'a> ProxiedConnection<'a> {
    fn serve(client: TcpStream, server_port: u16, controls: &'a ProxyControls) -> io::Result<()> {
        let server = TcpStream::connect(("127.0.0.1", server_port))?;
        client.set_nodelay(true).and(server.set_nodelay(true))?;
        let link = Self { client, server, controls, loses_next_answer: AtomicBool::new(false) };
        let close = |_: io::Result<()>| {
            let _ = (link.client.shutdown(Shutdown::Both), link.server.shutdown(Shutdown::Both));
        };
        thread::scope(|scope| {
            scope.spawn(|| close(link.pass_answers()));
            close(link.pass_requests());
        });
        Ok(())
    }

    fn pass_answers(&self) -> io::Result<()> {
        let mut buffer = [0; 16 << 10];
        loop {
            let length = (&self.server).read(&mut buffer)?;
            if length == 0 || self.loses_next_answer.load(SeqCst) {
                return Ok(());
            }
            self.pass(&self.client, &buffer[..length])?;
        }
    }

    fn pass_requests(&self) -> io::Result<()> {
        // Only the first message has no letter before its length.
        self.pass(&self.server, &self.read_message(0)?)?;
        let mut session = ClientSession::default();
        loop {
            let message = self.read_message(1)?;
            let Some((step, inserts)) = session.follow(message[0], &message[5..]) else {
                self.pass(&self.server, &message)?;
                continue;
            };
            let is_due = |(table, point): &mut (&str, CutPoint)| {
                inserts.iter().any(|inserted| inserted == table)
                    && (*point == CutPoint::InStatement) == (step == WriteStep::Insert)
            };
            let cut = self.controls.cut.lock().unwrap().take_if(is_due);
            match cut.map(|(_, point)| point) {
                Some(CutPoint::InStatement) => return self.pass(&self.server, &message[..message.len() / 2]),
                Some(CutPoint::BeforeCommit) => return Ok(()),
                Some(CutPoint::AfterCommit) => self.loses_next_answer.store(true, SeqCst),
                None => {}
            }
            self.pass(&self.server, &message)?;
        }
    }

    fn read_message(&self, letters: usize) -> io::Result<Vec<u8>> {
        let mut message = vec![0; letters + 4];
        (&self.client).read_exact(&mut message)?;
        let length = u32::from_be_bytes(message[letters..].try_into().unwrap());
        message.resize(letters + length as usize, 0);
        (&self.client).read_exact(&mut message[letters + 4..]).map(|()| message)
    }

    fn pass(&self, mut to: &TcpStream, bytes: &[u8]) -> io::Result<()> {
        while self.controls.is_silent.load(SeqCst) {
            thread::sleep(Duration::from_millis(10));
        }
        to.write_all(bytes)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum WriteStep {
    Insert,
    Commit,
}

/// What a client's messages have done so far.
#[derive(Default)]
struct ClientSession {
    /// The table of each prepared insert.
    prepared: HashMap<String, Option<String>>,
    uncommitted: Vec<String>,
    is_in_transaction: bool,
}

impl ClientSession {
    /// If this message inserts or commits: which, and into what tables.
    fn follow(&mut self, letter: u8, body: &[u8]) -> Option<(WriteStep, Vec<String>)> {
        let mut texts = body.split(|byte| *byte == 0).map(String::from_utf8_lossy);
        let (first, second) = (texts.next().unwrap_or_default(), texts.next().unwrap_or_default());
        match (letter, first.split(' ').next().unwrap_or_default()) {
            // Parse, with a statement's name and its text.
            (b'P', _) => {
                let table =
                    second.split_once("INSERT INTO ").and_then(|(_, rest)| rest.split([' ', '\n']).next());
                self.prepared.insert(first.into_owned(), table.map(String::from));
            }
            // Bind, with a portal's name and a statement's.
            (b'B', _) => {
                let table = self.prepared.get(&*second)?.clone()?;
                self.uncommitted.push(table.clone());
                return Some((WriteStep::Insert, vec![table]));
            }
            // Sync, which commits a statement that stands alone.
            (b'S', _) if !self.is_in_transaction => {
                return Some((WriteStep::Commit, std::mem::take(&mut self.uncommitted)));
            }
            (b'Q', "BEGIN") => self.is_in_transaction = true,
            (b'Q', end @ ("COMMIT" | "ROLLBACK")) => {
                self.is_in_transaction = false;
                let tables = std::mem::take(&mut self.uncommitted);
                return (end == "COMMIT").then_some((WriteStep::Commit, tables));
            }
            _ => {}
        }
        None
    }
}
