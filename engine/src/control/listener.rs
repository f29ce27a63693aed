//! Accepts connections, and passes on those that prove the key.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use socket2::{SockAddr, Socket, Type};

use super::background::{Background, Bell, spawn};
use super::handshake::Key;
use super::wire::{Limit, TICK, Wire, poll_for};
use crate::Error;

/// Each handshake has a thread, so that a silent stranger delays no rank. Further ones queue.
const MAX_HANDSHAKES: usize = 128;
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
    Background::start("listen", move |stop| accept_until(stop, &sockets, key, Arc::new(host)))
}

fn accept_until(stop: &Bell, sockets: &[Socket], key: Key, host: Arc<impl Host>) {
    loop {
        let has_room = Arc::strong_count(&host) <= MAX_HANDSHAKES;
        let open = if has_room { sockets } else { &[] };
        let mut watched = vec![PollFd::new(stop, PollFlags::IN)];
        watched.extend(open.iter().map(|socket| PollFd::new(socket, PollFlags::IN)));
        poll_for(&mut watched, (!has_room).then_some(TICK));
        if !watched[0].revents().is_empty() {
            return;
        }
        if let Err(error) = open.iter().try_for_each(|socket| accept_one(socket, key, host.clone())) {
            host.fail(error);
            std::thread::sleep(TICK);
        }
    }
}

fn accept_one(listener: &Socket, key: Key, host: Arc<impl Host>) -> Result<(), Error> {
    let is_shortage = |error: &io::Error| {
        matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::ENOMEM | libc::ENOBUFS))
    };
    let (socket, from) = match listener.accept() {
        Ok(accepted) => accepted,
        Err(error) if is_shortage(&error) => return Err(Error::system("accept a connection", error)),
        Err(_) => return Ok(()),
    };
    let greet = move || {
        let limit = Limit::after(HANDSHAKE_TIME);
        let served = Wire::new(socket, &from).and_then(|wire| {
            key.accept(&wire, limit)?;
            host.serve(wire, limit)
        });
        match served {
            Err(error) if is_shortage(&error) => host.fail(Error::system("accept a connection", error)),
            Err(error) => tracing::debug!("dropped a connection from {:?}: {error}", from.as_socket()),
            Ok(()) => {}
        }
    };
    spawn("greet", greet).map(drop)
}
