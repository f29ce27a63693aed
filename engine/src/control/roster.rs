//! Who is in a job and where. This is the rendezvous's logic, without sockets or clocks.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::net::IpAddr;
use std::time::Duration;

use ringtune_core::{Paths, Transport};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::global_ranks::GlobalRanks;
use crate::options::{MAX_NAME_BYTES, check_rank_and_count};
use crate::verbs::RdmaOffer;
use crate::{Error, ErrorKind};

/// How a rank is reached.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Contact {
    pub(super) hostname: String,
    /// Without one, the rank is on the rendezvous's host, at whatever address reached that.
    pub(super) address: Option<IpAddr>,
    pub(super) port: u16,
    /// The name of its abstract Unix socket.
    pub(super) socket: String,
}

/// What a rank tells the rendezvous.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Hello {
    pub(super) version: String,
    pub(super) rank: u32,
    pub(super) ranks: u32,
    pub(super) transport: Transport,
    /// Ranks with one boot id compete for cores.
    pub(super) boot_id: String,
    /// Ranks that also share a network namespace are one host, and can pass each other memory.
    pub(super) network: u64,
    pub(super) cores: BTreeSet<usize>,
    pub(super) numa: Option<u32>,
    #[serde(default)]
    pub(super) rdma: RdmaOffer,
    pub(super) node: String,
    pub(super) contact: Contact,
    /// How much longer it will wait.
    pub(super) patience: Duration,
}

impl Hello {
    /// A rank checks its settings before it sends them, so a hello that fails this is garbled and is ignored.
    pub(super) fn is_well_formed(&self) -> bool {
        let names = [&self.version, &self.boot_id, &self.node, &self.contact.hostname, &self.contact.socket];
        check_rank_and_count(["rank", "ranks"], self.rank, self.ranks).is_ok()
            && self.rdma.is_well_formed()
            && names.iter().all(|name| name.len() <= MAX_NAME_BYTES)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct RosterEntry {
    /// Hosts are numbered in the order of their lowest ranks.
    pub(crate) host: u32,
    /// The name of its machine, which outlives a container's host name.
    pub(crate) node: String,
    /// Its NUMA node, if it can run on only one.
    pub(crate) numa: Option<u32>,
    /// Whether more ranks may run on its cores than it has cores.
    pub(crate) crowded: bool,
    #[serde(default)]
    pub(crate) rdma: RdmaOffer,
    pub(super) contact: Contact,
}

/// A communicator's ranks and where they run. The rendezvous builds it once and sends it to all, so every rank derives
/// the same layout and the same paths from it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Roster {
    /// The transport that was asked for.
    transport: Transport,
    hosts: u32,
    pub(crate) members: Vec<RosterEntry>,
    #[serde(default)]
    pub(crate) global: GlobalRanks,
}

impl Roster {
    pub(crate) fn ranks(&self) -> u32 {
        self.members.len() as u32
    }

    /// Whether it has `ranks` members, on hosts that are numbered as they should be.
    pub(super) fn is_well_formed(&self, ranks: u32) -> bool {
        let count =
            |hosts: u32, member: &RosterEntry| (member.host <= hosts).then(|| hosts.max(member.host + 1));
        self.members.len() == ranks as usize
            && self.members.iter().try_fold(0, count) == Some(self.hosts)
            && self.members.iter().all(|member| member.rdma.is_well_formed())
    }

    /// The same on all ranks, and another for each communicator, since a socket's name is random.
    pub(crate) fn id(&self) -> u64 {
        bytemuck::pod_read_unaligned(&Sha256::digest(&self.members[0].contact.socket)[..8])
    }

    pub(crate) fn hosts(&self) -> u32 {
        self.hosts
    }

    /// Whether two ranks are on one host, and the requested transport lets them use its memory.
    pub(crate) fn shares_memory(&self, one: u32, other: u32) -> bool {
        self.members[one as usize].host == self.members[other as usize].host
            && !matches!(self.transport, Transport::Tcp | Transport::Rdma)
    }

    pub(crate) fn asked_transport(&self) -> Transport {
        self.transport
    }

    /// Whether two ranks try RDMA. With `Auto` they take TCP after all if their adapters do not reach each other.
    pub(crate) fn uses_rdma(&self, one: u32, other: u32) -> bool {
        !self.shares_memory(one, other)
            && self.members[one as usize].rdma.matches(&self.members[other as usize].rdma)
    }

    /// Whether some ranks share no memory, and all such pairs try RDMA.
    pub(crate) fn is_all_rdma(&self) -> bool {
        self.paths() != Paths::AllShm
            && self.members.iter().all(|member| member.rdma.matches(&self.members[0].rdma))
    }

    /// The port that carries `rank`'s `channel`, which must have ports. A host's ranks start on different rails.
    pub(crate) fn rail(&self, rank: u32, channel: usize) -> usize {
        let member = &self.members[rank as usize];
        let local_rank =
            self.members[..rank as usize].iter().filter(|other| other.host == member.host).count();
        member.rdma.rails().cycle().nth(local_rank + channel).expect("a rank with ports has a rail")
    }

    pub(crate) fn paths(&self) -> Paths {
        self.transport.paths(self.hosts, self.ranks())
    }

    /// The transport in use, with `Auto` for a mix.
    pub(crate) fn transport(&self) -> Transport {
        self.paths().as_transport(self.is_all_rdma())
    }

    /// The roster of `ranks` alone, in that order.
    pub(super) fn subset(&self, ranks: &[u32]) -> Self {
        let mut hosts = BTreeMap::new();
        let renumbered = |rank: &u32| {
            let (member, next) = (&self.members[*rank as usize], hosts.len() as u32);
            RosterEntry { host: *hosts.entry(member.host).or_insert(next), ..member.clone() }
        };
        let members = ranks.iter().map(renumbered).collect();
        let global = GlobalRanks(ranks.iter().map(|rank| self.global.of(*rank)).collect());
        Self { transport: self.transport, hosts: hosts.len() as u32, members, global }
    }

    /// Names `rank` in a message, with its adapters if it crosses hosts by RDMA.
    pub(crate) fn name(&self, rank: u32) -> String {
        let rails = self.members[rank as usize].rdma.rails();
        self.name_with_ports(rank, rails.filter(|_| self.paths() != Paths::AllShm))
    }

    pub(crate) fn name_with_port(&self, rank: u32, port: usize) -> String {
        self.name_with_ports(rank, [port].into_iter())
    }

    fn name_with_ports(&self, rank: u32, ports: impl Iterator<Item = usize>) -> String {
        let RosterEntry { contact, rdma, .. } = &self.members[rank as usize];
        let names = Vec::from_iter(ports.filter_map(|port| rdma.ports.get(port).cloned()));
        let label = ["", ", adapter ", ", adapters "][names.len().min(2)];
        let (host, names) = (contact.hostname.escape_debug(), names.join(", "));
        format!("rank {} (on {host}{label}{})", self.global.of(rank), names.escape_debug())
    }

    /// An error that says of `rank` that it has this `problem`.
    pub(crate) fn blame(&self, rank: u32, kind: ErrorKind, problem: impl Display) -> Error {
        self.global.blame(rank, kind, format!("{} {problem}", self.name(rank)))
    }
}

/// The ranks that have arrived so far, each with a well-formed [`Hello`].
#[derive(Default)]
pub(super) struct RosterBuilder {
    hellos: BTreeMap<u32, Hello>,
    global: GlobalRanks,
}

impl RosterBuilder {
    pub(super) fn new(global: GlobalRanks) -> Self {
        Self { hellos: BTreeMap::new(), global }
    }

    pub(super) fn admit(&mut self, hello: Hello) -> Result<(), Error> {
        let rank = self.global.of(hello.rank);
        let mismatch = |message: String| Err(self.global.blame(hello.rank, ErrorKind::Mismatch, message));
        if let Some(earlier) = self.hellos.get(&hello.rank) {
            let (one, other) = (&earlier.contact.hostname, &hello.contact.hostname);
            return mismatch(format!("two processes claim rank {rank}, on {one:?} and on {other:?}"));
        }
        if let Some(first) = self.hellos.values().next() {
            let settings = |hello: &Hello| {
                [
                    ("ringtune version", hello.version.clone()),
                    ("number of ranks (WORLD_SIZE)", hello.ranks.to_string()),
                    ("transport", hello.transport.to_string()),
                ]
            };
            if let Some(((what, theirs), (_, ours))) =
                settings(first).into_iter().zip(settings(&hello)).find(|(theirs, ours)| theirs != ours)
            {
                let other = self.global.of(first.rank);
                return mismatch(format!(
                    "the ranks disagree on the {what}: rank {other} has {theirs}, but rank {rank} has {ours}"
                ));
            }
        }
        self.hellos.insert(hello.rank, hello);
        Ok(())
    }

    pub(super) fn is_complete(&self) -> bool {
        self.hellos.values().next().is_some_and(|first| self.hellos.len() == first.ranks as usize)
    }

    pub(super) fn missing(&self) -> Vec<u32> {
        let ranks = self.hellos.values().next().map_or(0, |first| first.ranks);
        (0..ranks).filter(|rank| !self.hellos.contains_key(rank)).collect()
    }

    /// The roster, once all ranks have arrived.
    pub(super) fn roster(&self) -> Result<Roster, Error> {
        let mut hosts = BTreeMap::new();
        let mut machines = BTreeMap::<_, Vec<_>>::new();
        for hello in self.hellos.values() {
            let next = hosts.len() as u32;
            hosts.entry((&hello.boot_id, hello.network)).or_insert(next);
            machines.entry(&hello.boot_id).or_default().push(&hello.cores);
        }
        let members = self.hellos.values().map(|hello| RosterEntry {
            host: hosts[&(&hello.boot_id, hello.network)],
            node: hello.node.clone(),
            numa: hello.numa,
            crowded: machines[&hello.boot_id].iter().filter(|cores| !cores.is_disjoint(&hello.cores)).count()
                > hello.cores.len(),
            rdma: hello.rdma.clone(),
            contact: hello.contact.clone(),
        });
        let transport = self.hellos.values().next().map_or(Transport::Auto, |first| first.transport);
        let roster = Roster {
            transport,
            hosts: hosts.len() as u32,
            members: members.collect(),
            global: self.global.clone(),
        };
        roster.check_reachable()?;
        roster.check_rdma()?;
        Ok(roster)
    }
}

impl Roster {
    /// Refuses a job that has asked for RDMA, if some rank cannot use it.
    fn check_rdma(&self) -> Result<(), Error> {
        let first = &self.members[0].rdma;
        let odd = (0..).zip(&self.members).find(|(_, member)| !member.rdma.matches(first));
        let Some((rank, RosterEntry { rdma, .. })) = odd.filter(|_| self.transport == Transport::Rdma) else {
            return Ok(());
        };
        let problem = match rdma.ports.is_empty() {
            true => rdma.problem.replace(char::is_control, " "),
            false => {
                format!("of it and rank {}, one has InfiniBand and the other has RoCE", self.global.of(0))
            }
        };
        Err(self.blame(rank, ErrorKind::Connect, format!("cannot use RDMA: {problem}")))
    }

    fn check_reachable(&self) -> Result<(), Error> {
        let find =
            |test: fn(&RosterEntry) -> bool| self.members.iter().position(test).map(|rank| rank as u32);
        let Some(remote) = find(|member| member.host != 0) else {
            return Ok(());
        };
        let (rank, problem) = if self.transport == Transport::Shm {
            (
                remote,
                format!(
                    "is on another host than rank {}, which Shm cannot reach; choose Auto or Tcp",
                    self.global.of(0)
                ),
            )
        } else if let Some(rank) = find(|member| member.contact.address.is_some_and(|at| at.is_loopback())) {
            (
                rank,
                "offers a loopback address to other hosts; set RINGTUNE_ADDRESS to one that they can reach"
                    .into(),
            )
        } else {
            return Ok(());
        };
        Err(self.blame(rank, ErrorKind::Connect, problem))
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub(in crate::control) fn hello(rank: u32, ranks: u32, machine: &str, cores: &[usize]) -> Hello {
        Hello {
            version: "1".into(),
            rank,
            ranks,
            transport: Transport::Auto,
            boot_id: machine.into(),
            network: 1,
            numa: None,
            rdma: RdmaOffer::default(),
            node: machine.into(),
            cores: cores.iter().copied().collect(),
            contact: Contact { hostname: machine.into(), address: None, port: 1, socket: String::new() },
            patience: Duration::ZERO,
        }
    }

    pub(in crate::control) fn gather(hellos: impl IntoIterator<Item = Hello>) -> Result<Roster, Error> {
        let mut builder = RosterBuilder::default();
        hellos.into_iter().try_for_each(|hello| builder.admit(hello))?;
        assert!(builder.is_complete());
        builder.roster()
    }

    #[test]
    fn ranks_share_memory_within_a_host_and_are_crowded_only_on_shared_cores() {
        let places = [("b", &[0]), ("a", &[0]), ("b", &[1]), ("a", &[0])];
        let roster =
            gather((0..4).zip(places).map(|(rank, (host, cores))| hello(rank, 4, host, cores))).unwrap();
        let members: Vec<_> = roster.members.iter().map(|member| (member.host, member.crowded)).collect();
        assert_eq!(members, [(0, false), (1, true), (0, false), (1, true)]);
        assert!(roster.shares_memory(0, 2) && !roster.shares_memory(0, 1));
        assert_eq!(roster.paths(), Paths::Mixed);
    }

    #[test]
    fn channels_and_a_host_s_ranks_take_turns_on_its_rails_and_a_host_without_ports_gets_tcp() {
        let rdma = RdmaOffer {
            ports: ["a0", "a1", "a2"].map(String::from).into(),
            nearest: 0b101,
            ..RdmaOffer::default()
        };
        let job = |transport, last: &RdmaOffer| {
            let places = (0..).zip([("a", &rdma), ("a", &rdma), ("b", &rdma), ("c", last)]);
            gather(places.map(|(rank, (host, rdma))| Hello {
                transport,
                rdma: rdma.clone(),
                ..hello(rank, 4, host, &[0])
            }))
        };
        let roster = job(Transport::Auto, &rdma).unwrap();
        let rails = [0, 1, 2].map(|rank| [0, 1, 2].map(|channel| roster.rail(rank, channel)));
        assert_eq!(rails, [[0, 2, 0], [2, 0, 2], [0, 2, 0]]);
        assert!(roster.is_all_rdma() && roster.uses_rdma(0, 3) && !roster.uses_rdma(0, 1));
        assert_eq!(roster.name(2), "rank 2 (on b, adapters a0, a2)");
        let forced = job(Transport::Rdma, &rdma).unwrap();
        assert!(forced.uses_rdma(0, 1) && forced.transport() == Transport::Rdma);

        let without = RdmaOffer { problem: "no RDMA port is up".into(), ..RdmaOffer::default() };
        let roster = job(Transport::Auto, &without).unwrap();
        assert!(!roster.is_all_rdma() && roster.uses_rdma(0, 2) && !roster.uses_rdma(0, 3));
        let error = job(Transport::Rdma, &without).unwrap_err();
        assert_eq!(error.to_string(), "rank 3 (on c) cannot use RDMA: no RDMA port is up");
    }

    #[test]
    fn a_loopback_address_between_hosts_names_the_setting() {
        let mut loopback = hello(1, 2, "b", &[0]);
        loopback.contact.address = Some([127, 0, 0, 1].into());
        let error = gather([hello(0, 2, "a", &[0]), loopback]).unwrap_err();
        assert_eq!(error.rank(), Some(1));
        assert!(error.to_string().contains("RINGTUNE_ADDRESS"), "{error}");
    }

    #[test]
    fn shared_memory_is_refused_between_hosts() {
        let shm = |hello| Hello { transport: Transport::Shm, ..hello };
        let error = gather([hello(0, 2, "a", &[0]), hello(1, 2, "b", &[0])].map(shm)).unwrap_err();
        assert!(error.to_string().contains("choose Auto or Tcp"), "{error}");
    }
}
