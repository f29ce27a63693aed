//! A rank's side of the rendezvous.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use socket2::{SockAddr, Socket};

use super::handshake::{AuthKey, random};
use super::id::UniqueId;
use super::listener::{bind, bind_tcp};
use super::rendezvous::{self, Welcome};
use super::roster::{Contact, Hello, Roster};
use super::socket::{ControlSocket, Deadline, TICK};
use crate::global_ranks::GlobalRanks;
use crate::verbs::RdmaPorts;
use crate::{Error, ErrorKind, Job, Options, VERSION, numa};

/// One address that swallows packets must not use up the whole timeout.
const ATTEMPT_TIME: Duration = Duration::from_secs(10);
/// The rendezvous answers at a rank's deadline, with the names of the missing. This is its margin.
const ANSWER_MARGIN: Duration = Duration::from_secs(2);

/// A rank's place in a communicator, as the rendezvous gives it. The control plane starts from this.
pub(crate) struct Membership {
    pub(crate) rank: u32,
    pub(crate) roster: Roster,
    pub(super) key: AuthKey,
    pub(super) listeners: Vec<Socket>,
    /// The address at which this rank reached the rendezvous's host.
    pub(super) gateway: IpAddr,
    pub(crate) ports: RdmaPorts,
}

struct RendezvousClient<'a> {
    host: &'a str,
    port: u16,
    key: AuthKey,
    /// Whether the rendezvous may not have started yet.
    may_be_late: bool,
    global: GlobalRanks,
}

impl Membership {
    pub(crate) fn by_id(id: &UniqueId, rank: u32, ranks: u32, options: &Options) -> Result<Self, Error> {
        let host = &id.address.ip().to_string();
        RendezvousClient {
            host,
            port: id.address.port(),
            key: id.key,
            may_be_late: false,
            global: GlobalRanks::default(),
        }
        .join(rank, ranks, options)
    }

    pub(crate) fn by_job(job: &Job, options: &Options) -> Result<Self, Error> {
        let host = &job.rendezvous_host(options)?;
        let key = AuthKey::from_secret(options.secret.as_deref());
        let client = RendezvousClient {
            host,
            port: job.port,
            key,
            may_be_late: true,
            global: GlobalRanks(job.global_ranks.clone()),
        };
        let server = match job.rank {
            0 => Some(rendezvous::host(client.bind(options)?, key, client.global.clone(), options.timeout)?),
            _ => None,
        };
        let membership = client.join(job.rank, job.ranks, options);
        // The process may exit after an error, so the server must first tell the other ranks the cause. It does not
        // know of a local error, though, and would only wait for this rank.
        if !membership
            .as_ref()
            .is_err_and(|error| matches!(error.kind(), ErrorKind::Invalid | ErrorKind::System))
        {
            server.map(|thread| thread.join());
        }
        membership
    }
}

impl RendezvousClient<'_> {
    fn literal_address(&self) -> Option<IpAddr> {
        if self.host.eq_ignore_ascii_case("localhost") {
            return Some(Ipv4Addr::LOCALHOST.into());
        }
        self.host.parse().ok()
    }

    /// A name may not resolve yet, and a literal address may be a proxy's: both listen everywhere.
    fn bind(&self, options: &Options) -> Result<Socket, Error> {
        let bound = match bind_tcp(self.literal_address(), self.port) {
            Err(error) if error.kind() == io::ErrorKind::AddrNotAvailable && options.has_secret() => {
                bind_tcp(None, self.port)
            }
            bound => bound,
        };
        bound.map(|(socket, _)| socket).map_err(|error| {
            let message = format!(
                "rank {} cannot listen on port {}: {error}; choose another MASTER_PORT",
                self.global.of(0),
                self.port
            );
            Error::new(ErrorKind::Connect, message)
        })
    }

    fn join(&self, rank: u32, ranks: u32, options: &Options) -> Result<Membership, Error> {
        let deadline = Deadline::after(options.timeout);
        let cores = numa::allowed_cores()?;
        let numa = numa::Nodes::of(&cores).only();
        let (ports, rdma) = RdmaPorts::find(options.transport, &options.rdma, ranks, numa);
        let (stream, gateway) = self.reach(deadline)?;
        let (contact, listeners) = self.open_listeners(&stream, options)?;
        let hello = Hello {
            version: VERSION.into(),
            rank,
            ranks,
            transport: options.transport,
            // Without /proc nothing shows that two ranks share a host, so each counts as its own.
            boot_id: std::fs::read_to_string("/proc/sys/kernel/random/boot_id")
                .unwrap_or(contact.socket.clone()),
            network: std::fs::metadata("/proc/thread-self/ns/net").map_or(rank.into(), |file| file.ino()),
            numa,
            rdma,
            cores,
            node: options.node.clone().unwrap_or(contact.hostname.clone()),
            contact,
            patience: deadline.remaining(),
        };
        let deadline = Deadline::after(hello.patience + ANSWER_MARGIN);
        let answer =
            stream.send(&hello, deadline).and_then(|()| stream.receive::<Result<Welcome, Error>>(deadline));
        let Welcome { roster, salt } = answer.map_err(|error| self.failure("gave no answer", &error))??;
        if !roster.is_well_formed(ranks) {
            return Err(self.failure("gave a garbled answer", &io::ErrorKind::InvalidData.into()));
        }
        Ok(Membership { rank, roster, key: self.key.derive(&salt), listeners, gateway, ports })
    }

    /// Connects, retrying while the name does not resolve or nothing listens yet.
    fn reach(&self, deadline: Deadline<'_>) -> Result<(ControlSocket, IpAddr), Error> {
        let (mut pause, mut warned) = (TICK / 4, Instant::now());
        loop {
            let error = match self.attempt(Deadline::after(deadline.remaining().clamp(TICK, ATTEMPT_TIME))) {
                Ok(reached) => return Ok(reached),
                Err(error) => error,
            };
            match error.kind() {
                io::ErrorKind::InvalidInput if self.may_be_late => {
                    return Err(self.failure("refused this rank; check RINGTUNE_SECRET", &error));
                }
                io::ErrorKind::InvalidInput | io::ErrorKind::ConnectionRefused if !self.may_be_late => {
                    return Err(self.failure("is over; its id was used, or its maker has ended", &error));
                }
                _ if deadline.has_passed() => {
                    return Err(self.failure("was not reached before the timeout", &error));
                }
                _ if warned.elapsed() > ATTEMPT_TIME => {
                    tracing::warn!("{}; still trying", self.failure("is not reached yet", &error));
                    warned = Instant::now();
                }
                _ => {}
            }
            std::thread::sleep(pause.min(deadline.remaining()));
            pause = (pause * 2).min(Duration::from_millis(250));
        }
    }

    fn attempt(&self, deadline: Deadline<'_>) -> io::Result<(ControlSocket, IpAddr)> {
        let addresses: Vec<_> = match self.literal_address() {
            Some(address) => vec![SocketAddr::new(address, self.port)],
            None => (self.host, self.port).to_socket_addrs().map_err(io::Error::other)?.collect(),
        };
        let share = deadline.remaining() / addresses.len().max(1) as u32;
        let mut failure = io::Error::other("the name has no address");
        for address in addresses {
            match self.key.dial(&address.into(), Deadline::after(share)) {
                Ok(stream) => return Ok((stream, address.ip())),
                Err(error) if error.kind() == io::ErrorKind::InvalidInput => return Err(error),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    fn open_listeners(
        &self,
        stream: &ControlSocket,
        options: &Options,
    ) -> Result<(Contact, Vec<Socket>), Error> {
        let routed = stream.0.local_addr().ok().and_then(|local| local.as_socket()).map(|local| local.ip());
        // Many systems resolve their own name to a loopback address, which other hosts cannot use.
        let routed = routed.filter(|address| !address.is_loopback() || self.literal_address().is_some());
        let address = options.address.or(routed);
        let (tcp, port) = bind_tcp(address, 0).map_err(|error| match options.address {
            Some(address) => {
                Error::invalid("RINGTUNE_ADDRESS", format!("cannot listen on {address}: {error}"))
            }
            None => Error::system("listen for peers", error),
        })?;
        let (unix, socket) = open_unix_listener()?;
        let hostname = rustix::system::uname().nodename().to_string_lossy().into_owned();
        Ok((Contact { hostname, address, port, socket }, vec![tcp, unix]))
    }

    fn failure(&self, what: &str, cause: &io::Error) -> Error {
        let place = format!("{:?} port {}", self.host, self.port);
        if self.may_be_late {
            self.global.blame(
                0,
                ErrorKind::Connect,
                format!("rank {}'s rendezvous at {place} {what} ({cause})", self.global.of(0)),
            )
        } else {
            Error::new(ErrorKind::Connect, format!("the rendezvous at {place} {what} ({cause})"))
        }
    }
}

pub(super) const SOCKET_NAME_BYTES: usize = "ringtune-".len() + 24;

pub(super) fn open_unix_listener() -> Result<(Socket, String), Error> {
    let open = || {
        let name = format!("ringtune-{}", hex::encode(random::<12>()?));
        Ok::<_, io::Error>((bind(&unix_address(&name)?)?, name))
    };
    open().map_err(|error| Error::system("listen for peers", error))
}

/// An abstract address: it is in no file system, and vanishes with its process.
pub(super) fn unix_address(name: &str) -> io::Result<SockAddr> {
    SockAddr::unix(format!("\0{name}"))
}
