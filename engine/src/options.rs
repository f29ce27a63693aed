//! A communicator's settings, and how they are read from the environment.

use std::fmt::{self, Display};
use std::io::Read;
use std::net::{IpAddr, Ipv4Addr, ToSocketAddrs};
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use ringtune_core::{MAX_DOCUMENT_BYTES, MAX_RANKS, Profile, Transport};

use crate::{Error, NumaBinding, RdmaOptions};

/// The engine's version. Every rank of a job must run the same one.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
/// The longest name of a node, as in DNS.
pub(crate) const MAX_NAME_BYTES: usize = 253;
const MAX_TIMEOUT: Duration = Duration::from_secs(365 * 86_400);

/// A communicator's settings. Start from [`Options::default`] or [`Options::from_env`].
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// How long to wait for the other ranks, and how long a call may go without progress.
    /// `RINGTUNE_TIMEOUT_SECONDS`; ten minutes by default.
    pub timeout: Duration,
    /// The path that data takes. `RINGTUNE_TRANSPORT`.
    pub transport: Transport,
    /// The profiles to choose from, newest first. `RINGTUNE_PROFILE` names a file of them.
    pub profiles: Vec<Profile>,
    /// What a rank must know to join a [`Job`]. `RINGTUNE_SECRET`. Only a job that meets on loopback can do without
    /// one. A unique id holds its own.
    pub secret: Option<String>,
    /// Where other hosts reach this rank. `RINGTUNE_ADDRESS`; by default, the address that routes
    /// to the rendezvous.
    pub address: Option<IpAddr>,
    /// This machine's name in a profile's `nodeOrder`. `RINGTUNE_NODE`; by default, the host name.
    pub node: Option<String>,
    /// The NUMA node to bind the connecting thread to. `RINGTUNE_NUMA_NODE`, a number or `auto`.
    pub numa: Option<NumaBinding>,
    /// Whether GPUs may write to each other's memory. `RINGTUNE_PEER_ACCESS`, `true` or `false`.
    pub peer_access: bool,
    /// How InfiniBand and RoCE are used. NCCL's `NCCL_IB_` variables.
    pub rdma: RdmaOptions,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            timeout: DEFAULT_TIMEOUT,
            transport: Transport::Auto,
            profiles: Vec::new(),
            secret: None,
            address: None,
            node: None,
            numa: None,
            peer_access: true,
            rdma: RdmaOptions::default(),
        }
    }
}

/// Leaves out the secret.
impl fmt::Debug for Options {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { timeout, transport, profiles, secret: _, address, node, numa, peer_access, rdma } = self;
        formatter
            .debug_struct("Options")
            .field("timeout", timeout)
            .field("transport", transport)
            .field("profiles", profiles)
            .field("address", address)
            .field("node", node)
            .field("numa", numa)
            .field("peer_access", peer_access)
            .field("rdma", rdma)
            .finish_non_exhaustive()
    }
}

impl Options {
    /// The defaults, changed by the `RINGTUNE_` and `NCCL_IB_` variables that are set.
    pub fn from_env() -> Result<Self, Error> {
        // In a labelled job's pod, a rank that sshd starts lacks the variable.
        let in_pod = || {
            Some(ringtune_core::pod::PROFILE_PATH.to_owned())
                .filter(|path| std::path::Path::new(path).exists())
        };
        let profiles = match variable::<String>("RINGTUNE_PROFILE", "a file")?.or_else(in_pod) {
            Some(path) => read_profiles(path).map_err(|error| Error::invalid("RINGTUNE_PROFILE", error))?,
            None => Vec::new(),
        };
        Ok(Self { profiles, ..Self::from_env_without_profile()? })
    }

    /// As [`Options::from_env`], for a program that finds its profiles another way.
    #[doc(hidden)]
    pub fn from_env_without_profile() -> Result<Self, Error> {
        const TIMEOUT: &str = "RINGTUNE_TIMEOUT_SECONDS";
        let timeout = match variable(TIMEOUT, "a number of seconds")? {
            Some(seconds) => {
                check_timeout(TIMEOUT, Duration::try_from_secs_f64(seconds).unwrap_or_default())?
            }
            None => DEFAULT_TIMEOUT,
        };
        Ok(Self {
            timeout,
            transport: variable("RINGTUNE_TRANSPORT", "Auto, Shm, Tcp or Rdma")?.unwrap_or_default(),
            profiles: Vec::new(),
            secret: variable("RINGTUNE_SECRET", "text")?,
            node: variable("RINGTUNE_NODE", "text")?,
            numa: numa_binding()?,
            peer_access: variable("RINGTUNE_PEER_ACCESS", "true or false")?.unwrap_or(true),
            address: variable("RINGTUNE_ADDRESS", "an IPv4 or IPv6 address of this host")?,
            rdma: RdmaOptions {
                gpu_direct: variable("RINGTUNE_GPU_DIRECT", "true or false")?,
                ..RdmaOptions::from_variables(|name| std::env::var(name).ok())
            },
        })
    }

    pub(crate) fn has_secret(&self) -> bool {
        self.secret.as_ref().is_some_and(|secret| !secret.is_empty())
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        check_timeout("timeout", self.timeout)?;
        self.rdma.check()?;
        if let Some(address) = self.address.filter(IpAddr::is_unspecified) {
            return Err(Error::invalid("RINGTUNE_ADDRESS", format!("no rank can connect to {address}")));
        }
        if self
            .node
            .as_ref()
            .is_some_and(|node| node.len() > MAX_NAME_BYTES || node.contains(char::is_control))
        {
            let problem = format!("must be at most {MAX_NAME_BYTES} bytes, with no control character");
            return Err(Error::invalid("RINGTUNE_NODE", problem));
        }
        self.profiles
            .iter()
            .try_for_each(Profile::check)
            .map_err(|invalid| Error::invalid("profile", invalid))
    }
}

/// `auto` spreads a host's ranks over its NUMA nodes, if the launcher has numbered them.
fn numa_binding() -> Result<Option<NumaBinding>, Error> {
    let binding = variable("RINGTUNE_NUMA_NODE", "auto, or a node's number")?;
    if binding != Some(NumaBinding::Current) {
        return Ok(binding);
    }
    let local_rank = variable("LOCAL_RANK", "a whole number from 0")?;
    let Some((local_rank, local_ranks)) = local_rank.zip(variable("LOCAL_WORLD_SIZE", "a number of ranks")?)
    else {
        return Ok(binding);
    };
    check_rank_and_count(["LOCAL_RANK", "LOCAL_WORLD_SIZE"], local_rank, local_ranks)?;
    Ok(Some(NumaBinding::Spread { local_rank, local_ranks }))
}

pub(crate) fn check_timeout(field: &str, timeout: Duration) -> Result<Duration, Error> {
    if timeout.is_zero() || timeout > MAX_TIMEOUT {
        return Err(Error::invalid(field, "must be more than 0 seconds and at most a year"));
    }
    Ok(timeout)
}

/// A rank's place in a job whose rank 0 hosts the rendezvous.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Job {
    /// This rank, from 0. `RANK`.
    pub rank: u32,
    /// The number of ranks. `WORLD_SIZE`.
    pub ranks: u32,
    /// The name or address of rank 0's host. `MASTER_ADDR`.
    pub host: String,
    /// A free port there. `MASTER_PORT`.
    pub port: u16,
    /// For a subgroup that meets by itself, each rank's number in the whole job.
    #[doc(hidden)]
    pub global_ranks: Vec<u32>,
    /// Whether the launcher says that all ranks are on this host.
    is_local: bool,
}

impl Job {
    /// `rank` of `ranks`, whose rank 0 is at `host` and `port`.
    pub fn new(rank: u32, ranks: u32, host: impl Into<String>, port: u16) -> Self {
        Self { rank, ranks, host: host.into(), port, global_ranks: Vec::new(), is_local: false }
    }

    /// Reads `RANK`, `WORLD_SIZE`, `MASTER_ADDR` and `MASTER_PORT`.
    pub fn from_env() -> Result<Self, Error> {
        let job = Self::new(
            required("RANK", "a whole number from 0")?,
            required("WORLD_SIZE", "the number of ranks")?,
            required::<String>("MASTER_ADDR", "the name or address of rank 0's host")?,
            required::<std::num::NonZeroU16>("MASTER_PORT", "a port from 1 to 65535")?.get(),
        );
        check_rank_and_count(["RANK", "WORLD_SIZE"], job.rank, job.ranks)?;
        Ok(Self { is_local: variable("LOCAL_WORLD_SIZE", "a number of ranks") == Ok(Some(job.ranks)), ..job })
    }

    /// The name or address at which the ranks meet. Without a secret anyone who reached it could join, so it must then
    /// be a loopback address.
    #[doc(hidden)]
    pub fn rendezvous_host(&self, options: &Options) -> Result<String, Error> {
        let host = self.host.trim_start_matches('[').trim_end_matches(']');
        if options.has_secret() || host.eq_ignore_ascii_case("localhost") {
            return Ok(host.into());
        }
        let addresses = (host, self.port).to_socket_addrs().into_iter().flatten().map(|address| address.ip());
        match addresses.filter(IpAddr::is_loopback).min() {
            Some(loopback) => Ok(loopback.to_string()),
            None if self.is_local || self.ranks == 1 => Ok(Ipv4Addr::LOCALHOST.to_string()),
            None => Err(Error::invalid(
                "RINGTUNE_SECRET",
                format!(
                    "is not set, so anyone who reaches {host:?} could join this job; give every rank the same \
                     random text, such as the output of `openssl rand -hex 32`"
                ),
            )),
        }
    }
}

pub(crate) fn check_rank_and_count(
    [rank_field, ranks_field]: [&str; 2],
    rank: u32,
    ranks: u32,
) -> Result<(), Error> {
    if !(1..=MAX_RANKS).contains(&ranks) {
        return Err(Error::invalid(
            ranks_field,
            format!("{ranks} is out of range; choose from 1 to {MAX_RANKS}"),
        ));
    }
    check_rank(rank_field, rank, ranks)
}

#[inline]
pub(crate) fn check_rank(field: &str, rank: u32, ranks: u32) -> Result<(), Error> {
    if rank >= ranks {
        return Err(Error::invalid(field, format!("{rank} is out of range; choose from 0 to {}", ranks - 1)));
    }
    Ok(())
}

/// Reads a YAML or JSON file that holds one profile or a list of them.
pub fn read_profiles(path: impl AsRef<Path>) -> Result<Vec<Profile>, Error> {
    let path = path.as_ref();
    let blame = |problem: &dyn Display| Error::invalid(&path.display().to_string(), problem);
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_DOCUMENT_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| blame(&error))?;
    let profiles = Profile::read_all(&bytes).map_err(|invalid| blame(&invalid))?;
    for profile in &profiles {
        if profile.digest.as_ref().is_some_and(|digest| *digest != profile.content_digest()) {
            tracing::warn!("{}: the profile has changed since it was published", path.display());
        }
    }
    Ok(profiles)
}

/// An empty variable counts as unset, since templates often leave one so.
fn variable<T: FromStr>(name: &str, expected: &str) -> Result<Option<T>, Error> {
    let Some(value) = std::env::var_os(name) else {
        return Ok(None);
    };
    let text = value.to_str().ok_or_else(|| Error::invalid(name, "is not UTF-8 text"))?.trim();
    if text.is_empty() {
        return Ok(None);
    }
    text.parse()
        .map(Some)
        .map_err(|_| Error::invalid(name, format!("{text:?} is not valid; expected {expected}")))
}

fn required<T: FromStr>(name: &str, expected: &str) -> Result<T, Error> {
    variable(name, expected)?.ok_or_else(|| Error::invalid(name, format!("is not set; expected {expected}")))
}
