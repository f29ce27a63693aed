//! Accepts connections, and passes on those that prove the key.

use std::collections::VecDeque;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use socket2::{SockAddr, Socket, Type};

use super::background::{Background, Bell, spawn};
use super::handshake::{Challenge, Key};
use super::wire::{Limit, TICK, Wire, poll_for};
use crate::Error;

/// The most connections that have yet to prove the key. Further ones queue in the kernel.
const MAX_CALLERS: usize = 128;
/// After this, a caller must give its place to one that queues. If it was only a slow rank, it dials again.
const GRACE: Duration = Duration::from_millis(200);
/// The most that have proved it and are being served, each on a thread.
const MAX_GUESTS: usize = 128;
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

/// What becomes of a listener's connections.
pub(super) trait Host: Send + Sync + 'static {
    /// Serves a connection that has proved the key. An error closes only that connection.
    fn serve(&self, wire: Wire, limit: Limit<'_>) -> io::Result<()>;

    /// The listener has run out of a resource.
    fn fail(&self, error: Error);
}

/// Serves `sockets` until the result is dropped, which closes them.
pub(super) fn listen(sockets: Vec<Socket>, key: Key, host: impl Host) -> Result<Background, Error> {
    let mut porch = Porch { key, host: Arc::new(host), callers: VecDeque::new(), places: MAX_CALLERS };
    Background::start("listen", move |stop| while porch.turn(stop, &sockets).is_continue() {})
}

/// A connection that has yet to prove the key.
struct Caller {
    wire: Wire,
    challenge: Challenge,
    from: SockAddr,
    since: Instant,
}

/// Where callers wait. They cost no thread, and however many they are, they keep no rank out.
struct Porch<H> {
    key: Key,
    host: Arc<H>,
    /// Oldest first.
    callers: VecDeque<Caller>,
    /// Fewer than usual while the process is short of descriptors.
    places: usize,
}

impl<H: Host> Porch<H> {
    /// Waits for anything to happen, and deals with it.
    fn turn(&mut self, stop: &Bell, sockets: &[Socket]) -> ControlFlow<()> {
        let open = if self.has_room() { sockets } else { &[] };
        let mut watched = vec![PollFd::new(stop, PollFlags::IN)];
        watched.extend(self.callers.iter().map(|caller| PollFd::new(&caller.wire.0, PollFlags::IN)));
        watched.extend(open.iter().map(|socket| PollFd::new(socket, PollFlags::IN)));
        let expiry = self.callers.front().map(|oldest| HANDSHAKE_TIME.saturating_sub(oldest.since.elapsed()));
        poll_for(&mut watched, if open.is_empty() { Some(TICK) } else { expiry });
        let ready: Vec<_> = watched.iter().map(|one| !one.revents().is_empty()).collect();
        if ready[0] {
            return ControlFlow::Break(());
        }
        let (have_spoken, have_knocked) = ready[1..].split_at(self.callers.len());
        for (caller, has_spoken) in std::mem::take(&mut self.callers).into_iter().zip(have_spoken) {
            if *has_spoken {
                self.hear(caller);
            } else if caller.since.elapsed() < HANDSHAKE_TIME {
                self.callers.push_back(caller);
            }
        }
        if self.callers.is_empty() {
            self.places = MAX_CALLERS;
        }
        open.iter().zip(have_knocked).filter(|(_, knocked)| **knocked).for_each(|(one, _)| self.accept(one));
        ControlFlow::Continue(())
    }

    fn has_room(&self) -> bool {
        let has_place = self.callers.len() < self.places
            || self.callers.front().is_some_and(|oldest| oldest.since.elapsed() > GRACE);
        has_place && Arc::strong_count(&self.host) <= MAX_GUESTS
    }

    fn accept(&mut self, listener: &Socket) {
        if !self.has_room() {
            return;
        }
        if self.callers.len() >= self.places {
            self.callers.pop_front();
        }
        let (socket, from) = match listener.accept() {
            Ok(accepted) => accepted,
            Err(error) if !is_shortage(&error) => return,
            Err(_) if !self.callers.is_empty() => return self.places = self.callers.len(),
            Err(error) => {
                self.host.fail(Error::system("accept a connection", error));
                return std::thread::sleep(TICK);
            }
        };
        match Wire::new(socket, &from).and_then(|wire| Ok((Challenge::send(&wire)?, wire))) {
            Ok((challenge, wire)) => {
                self.callers.push_back(Caller { wire, challenge, from, since: Instant::now() })
            }
            Err(error) => note_drop(&from, &error),
        }
    }

    fn hear(&mut self, mut caller: Caller) {
        match caller.challenge.is_met(&self.key, &caller.wire) {
            Ok(false) => self.callers.push_back(caller),
            Err(error) => note_drop(&caller.from, &error),
            Ok(true) => {
                let host = self.host.clone();
                let serve = move || match host.serve(caller.wire, Limit::after(HANDSHAKE_TIME)) {
                    Err(error) if is_shortage(&error) => {
                        host.fail(Error::system("accept a connection", error))
                    }
                    Err(error) => note_drop(&caller.from, &error),
                    Ok(()) => {}
                };
                if let Err(error) = spawn("greet", serve) {
                    self.host.fail(error);
                }
            }
        }
    }
}

fn is_shortage(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::ENOMEM | libc::ENOBUFS))
}

fn note_drop(from: &SockAddr, error: &io::Error) {
    tracing::debug!("dropped a connection from {:?}: {error}", from.as_socket());
}
