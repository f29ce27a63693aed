//! Accepts connections, and passes on those that prove the key.

use std::collections::VecDeque;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use socket2::{SockAddr, Socket, Type};

use super::background::{Background, EventFd, spawn};
use super::handshake::{AuthKey, Challenge};
use super::socket::{ControlSocket, Deadline, TICK, poll_for};
use crate::Error;

/// The most connections that have yet to prove the key. Further ones queue in the kernel.
const MAX_PENDING: usize = 128;
/// After this long, a pending handshake may be dropped to make room for a new one. A slow rank then dials again.
const GRACE: Duration = Duration::from_millis(200);
/// The most authenticated connections that are served at once, each on a thread.
const MAX_SERVED: usize = 128;
pub(super) const HANDSHAKE_TIME: Duration = Duration::from_secs(30);

pub(super) fn bind(address: &SockAddr) -> io::Result<Socket> {
    let socket = Socket::new(address.domain(), Type::STREAM, None)?;
    if !address.is_unix() {
        socket.set_reuse_address(true)?;
    }
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.bind(address)?;
    socket.listen(i32::MAX)?;
    socket.set_nonblocking(true)?;
    Ok(socket)
}

/// Listens on `address`, or without one, on every address of both families.
pub(super) fn bind_tcp(address: Option<IpAddr>, port: u16) -> io::Result<(Socket, u16)> {
    let bind_to = |address: IpAddr| bind(&SocketAddr::new(address, port).into());
    let socket = match address {
        Some(address) => bind_to(address)?,
        None => bind_to(Ipv6Addr::UNSPECIFIED.into()).or_else(|_| bind_to(Ipv4Addr::UNSPECIFIED.into()))?,
    };
    let port = socket.local_addr()?.as_socket().map_or(port, |bound| bound.port());
    Ok((socket, port))
}

/// Serves a listener's authenticated connections.
pub(super) trait ConnectionHandler: Send + Sync + 'static {
    /// Serves a connection that has proved the key. An error closes only that connection.
    fn serve(&self, stream: ControlSocket, deadline: Deadline<'_>) -> io::Result<()>;

    /// The listener has run out of a resource.
    fn fail(&self, error: Error);
}

/// Serves `sockets` until the result is dropped, which closes them.
pub(super) fn listen(
    sockets: Vec<Socket>,
    key: AuthKey,
    handler: impl ConnectionHandler,
) -> Result<Background, Error> {
    let mut handshakes = PendingHandshakes {
        key,
        handler: Arc::new(handler),
        clients: VecDeque::new(),
        capacity: MAX_PENDING,
    };
    Background::start("listen", move |stop| while handshakes.poll_once(stop, &sockets).is_continue() {})
}

/// A connection that has yet to prove the key.
struct PendingHandshake {
    stream: ControlSocket,
    challenge: Challenge,
    from: SockAddr,
    since: Instant,
}

/// Unauthenticated connections. They are polled on one thread, so idle clients cannot block ranks.
struct PendingHandshakes<H> {
    key: AuthKey,
    handler: Arc<H>,
    /// Oldest first.
    clients: VecDeque<PendingHandshake>,
    /// The most that may be pending. It drops while the process is short of descriptors.
    capacity: usize,
}

impl<H: ConnectionHandler> PendingHandshakes<H> {
    /// Waits for anything to happen, and deals with it.
    fn poll_once(&mut self, stop: &EventFd, sockets: &[Socket]) -> ControlFlow<()> {
        let open = if self.has_room() { sockets } else { &[] };
        let mut watched = vec![PollFd::new(stop, PollFlags::IN)];
        watched.extend(self.clients.iter().map(|client| PollFd::new(&client.stream.0, PollFlags::IN)));
        watched.extend(open.iter().map(|socket| PollFd::new(socket, PollFlags::IN)));
        let expiry = self.clients.front().map(|oldest| HANDSHAKE_TIME.saturating_sub(oldest.since.elapsed()));
        poll_for(&mut watched, if open.is_empty() { Some(TICK) } else { expiry });
        let ready: Vec<_> = watched.iter().map(|one| !one.revents().is_empty()).collect();
        if ready[0] {
            return ControlFlow::Break(());
        }
        let (readable, acceptable) = ready[1..].split_at(self.clients.len());
        for (client, is_readable) in std::mem::take(&mut self.clients).into_iter().zip(readable) {
            if *is_readable {
                self.advance(client);
            } else if client.since.elapsed() < HANDSHAKE_TIME {
                self.clients.push_back(client);
            }
        }
        if self.clients.is_empty() {
            self.capacity = MAX_PENDING;
        }
        open.iter().zip(acceptable).filter(|(_, is_ready)| **is_ready).for_each(|(one, _)| self.accept(one));
        ControlFlow::Continue(())
    }

    fn has_room(&self) -> bool {
        let has_capacity = self.clients.len() < self.capacity
            || self.clients.front().is_some_and(|oldest| oldest.since.elapsed() > GRACE);
        has_capacity && Arc::strong_count(&self.handler) <= MAX_SERVED
    }

    fn accept(&mut self, listener: &Socket) {
        if !self.has_room() {
            return;
        }
        if self.clients.len() >= self.capacity {
            self.clients.pop_front();
        }
        let (socket, from) = match listener.accept() {
            Ok(accepted) => accepted,
            Err(error) if !is_shortage(&error) => return,
            Err(_) if !self.clients.is_empty() => return self.capacity = self.clients.len(),
            Err(error) => {
                self.handler.fail(Error::system("accept a connection", error));
                return std::thread::sleep(TICK);
            }
        };
        match ControlSocket::new(socket, &from).and_then(|stream| Ok((Challenge::send(&stream)?, stream))) {
            Ok((challenge, stream)) => {
                self.clients.push_back(PendingHandshake { stream, challenge, from, since: Instant::now() })
            }
            Err(error) => log_drop(&from, &error),
        }
    }

    fn advance(&mut self, mut client: PendingHandshake) {
        match client.challenge.is_answered(&self.key, &client.stream) {
            Ok(false) => self.clients.push_back(client),
            Err(error) => log_drop(&client.from, &error),
            Ok(true) => {
                let handler = self.handler.clone();
                let serve = move || match handler.serve(client.stream, Deadline::after(HANDSHAKE_TIME)) {
                    Err(error) if is_shortage(&error) => {
                        handler.fail(Error::system("accept a connection", error))
                    }
                    Err(error) => log_drop(&client.from, &error),
                    Ok(()) => {}
                };
                if let Err(error) = spawn("serve", serve) {
                    self.handler.fail(error);
                }
            }
        }
    }
}

fn is_shortage(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::ENOMEM | libc::ENOBUFS))
}

fn log_drop(from: &SockAddr, error: &io::Error) {
    tracing::debug!("dropped a connection from {:?}: {error}", from.as_socket());
}
