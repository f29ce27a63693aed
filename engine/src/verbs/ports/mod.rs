//! The RDMA ports that a rank can use, as sysfs shows them, and the GID of each.

use std::net::Ipv6Addr;
use std::path::{Path, PathBuf};

use ringtune_core::{Size, Transport};
use rustix::fs::{Access, access};
use rustix::process::{Resource, getrlimit};
use rustix::thread::{CapabilitySet, capabilities};
use serde::{Deserialize, Serialize};

use super::layout::LinkLayout;
use super::options::RdmaOptions;
use super::sys::{Verbs, text};
use crate::lane::LANES;

/// A set of ports is the bits of a `u32`.
const MAX_PORTS: usize = 32;
/// A device's name has up to 63 bytes, and a port adds its number.
const MAX_PORT_NAME_BYTES: usize = 68;
const MAX_PROBLEM_BYTES: usize = 400;

/// One port of an adapter that is up, and that has an address.
#[derive(Debug, Clone)]
pub(super) struct Port {
    /// As NCCL and `ringtune topo` name it.
    pub(super) name: String,
    pub(super) device: String,
    pub(super) number: u8,
    pub(super) is_infiniband: bool,
    pub(super) gigabits: u32,
    pub(super) numa: Option<u32>,
    pub(super) gid_index: u8,
    pub(super) gid: Ipv6Addr,
}

/// The ports that a rank can use, and which of them it prefers. A rank finds them once, before its rendezvous, and its
/// subgroups inherit them.
#[derive(Debug, Clone, Default)]
pub(crate) struct RdmaPorts {
    pub(crate) options: RdmaOptions,
    pub(super) all: Vec<Port>,
    /// A bit for each of those that are nearest to the rank. They are its rails.
    pub(crate) nearest: u32,
    /// Whether those are close enough to the rank's GPU to reach its memory at full speed.
    #[cfg(feature = "cuda")]
    pub(crate) are_beside_gpu: bool,
}

/// What a rank tells the others about its ports.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RdmaOffer {
    pub(crate) ports: Vec<String>,
    pub(crate) nearest: u32,
    pub(crate) is_infiniband: bool,
    /// Why it has no ports.
    pub(crate) problem: String,
    /// Whether its machine has a port that is up, and that it was meant to use.
    pub(crate) has_working_adapter: bool,
}

impl RdmaOffer {
    pub(crate) fn is_well_formed(&self) -> bool {
        self.ports.len() <= MAX_PORTS
            && self.ports.iter().all(|name| name.len() <= MAX_PORT_NAME_BYTES)
            && self.problem.len() <= MAX_PROBLEM_BYTES
            && (self.ports.is_empty() || self.rails().next().is_some())
    }

    /// The indices of its nearest ports.
    pub(crate) fn rails(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.ports.len().min(MAX_PORTS)).filter(|port| self.nearest >> port & 1 == 1)
    }

    /// Whether the two ranks have ports of one kind.
    pub(crate) fn matches(&self, other: &Self) -> bool {
        !self.ports.is_empty() && !other.ports.is_empty() && self.is_infiniband == other.is_infiniband
    }
}

impl RdmaPorts {
    /// Looks for ports if `transport` may use them. The rank is one of `ranks`, and is bound to the node `numa`, if any.
    pub(crate) fn find(
        transport: Transport,
        options: &RdmaOptions,
        ranks: u32,
        numa: Option<u32>,
    ) -> (Self, RdmaOffer) {
        let mut ports = Self { options: options.clone(), ..Self::default() };
        if transport != Transport::Rdma && (transport != Transport::Auto || options.is_disabled) {
            return (ports, RdmaOffer { problem: "NCCL_IB_DISABLE is set".into(), ..RdmaOffer::default() });
        }
        let (sysfs, mut problem) = (Path::new("/sys"), String::new());
        let active = active_ports(sysfs);
        // A job that did not ask for RDMA must not fail later for want of locked memory.
        let has_memory =
            |all| if transport == Transport::Auto { check_lock_limit(ranks).map(|()| all) } else { Ok(all) };
        match usable_ports(sysfs, &active, options, check_device).and_then(has_memory) {
            Ok(all) => ports.all = all,
            Err(why) => problem = why[..why.floor_char_boundary(MAX_PROBLEM_BYTES)].into(),
        }
        ports.prefer_node(numa);
        let offer = RdmaOffer {
            ports: ports.all.iter().map(|port| port.name.clone()).collect(),
            nearest: ports.nearest,
            is_infiniband: ports.all.iter().any(|port| port.is_infiniband),
            problem,
            has_working_adapter: active.iter().any(|port| port.is_infiniband.is_some()),
        };
        (ports, offer)
    }

    pub(super) fn prefer_node(&mut self, numa: Option<u32>) {
        let merit = |port: &Port| (port.gigabits, numa.is_some() && port.numa == numa);
        let best = self.all.iter().map(merit).max();
        self.nearest = self.set_of(|port| Some(merit(port)) == best);
    }

    pub(super) fn set_of(&self, is_in: impl Fn(&Port) -> bool) -> u32 {
        self.all.iter().enumerate().fold(0, |set, (index, port)| set | u32::from(is_in(port)) << index)
    }

    /// The kind and the rate of the fastest port, as in `RoCE 100 Gb/s`.
    pub(crate) fn network(&self) -> Option<String> {
        let port = self.all.iter().max_by_key(|port| port.gigabits)?;
        Some(format!("{} {} Gb/s", if port.is_infiniband { "InfiniBand" } else { "RoCE" }, port.gigabits))
    }
}

/// The network that a job of `ranks` ranks would use from this machine by RDMA, or why it would use none.
pub fn rdma_network(transport: Transport, options: &RdmaOptions, ranks: u32) -> Result<String, String> {
    let (ports, offer) = RdmaPorts::find(transport, options, ranks, None);
    ports.network().ok_or(offer.problem)
}

struct ActivePort {
    name: String,
    device: String,
    number: u8,
    /// Nothing for a port that is neither InfiniBand nor RoCE, such as one of EFA or iWARP.
    is_infiniband: Option<bool>,
    folder: PathBuf,
}

fn value(folder: &Path, file: &str) -> Option<String> {
    Some(std::fs::read_to_string(folder.join(file)).ok()?.trim().to_owned())
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut names = Vec::from_iter(entries.filter_map(|entry| entry.file_name().into_string().ok()));
    // This puts mlx5_2 before mlx5_10.
    names.sort_by(|one, other| (one.len(), one).cmp(&(other.len(), other)));
    names
}

fn active_ports(sysfs: &Path) -> Vec<ActivePort> {
    let (devices, mut active) = (sysfs.join("class/infiniband"), Vec::new());
    for device in names_in(&devices) {
        let ports = devices.join(&device).join("ports");
        let numbers = names_in(&ports);
        // iWARP and usNIC run on Ethernet too, but are other types of node.
        let is_channel_adapter =
            value(&devices.join(&device), "node_type").is_none_or(|kind| kind.ends_with(": CA"));
        for number in numbers.iter().filter_map(|number| number.parse::<u8>().ok()) {
            let folder = ports.join(number.to_string());
            let is_infiniband = match value(&folder, "link_layer").as_deref() {
                Some("InfiniBand") => Some(true),
                Some("Ethernet") if is_channel_adapter => Some(false),
                _ => None,
            };
            if value(&folder, "state").is_some_and(|state| state.ends_with("ACTIVE")) {
                let name = if numbers.len() == 1 { device.clone() } else { format!("{device}:{number}") };
                active.push(ActivePort { name, device: device.clone(), number, is_infiniband, folder });
            }
        }
    }
    active
}

/// Those of `active` that can be used, or why the most promising one cannot.
fn usable_ports(
    sysfs: &Path,
    active: &[ActivePort],
    options: &RdmaOptions,
    check_device: impl Fn(&str) -> Result<(), String>,
) -> Result<Vec<Port>, String> {
    let usable = |ActivePort { name, device, number, is_infiniband, folder }: &ActivePort| {
        let is_infiniband = is_infiniband.ok_or_else(|| format!("{name} is neither InfiniBand nor RoCE"))?;
        check_device(device)?;
        let (gid_index, gid) =
            choose_gid(sysfs, folder, if is_infiniband { Some(0) } else { options.gid_index })
                .map_err(|problem| format!("{name} {problem}"))?;
        let gigabits =
            value(folder, "rate").and_then(|rate| rate.split([' ', '.']).next()?.parse().ok()).unwrap_or(0);
        let numa = value(folder, "../../device/numa_node").and_then(|node| node.parse().ok());
        Ok(Port {
            name: name.clone(),
            device: device.clone(),
            number: *number,
            is_infiniband,
            gigabits,
            numa,
            gid_index,
            gid,
        })
    };
    let first = active.first().ok_or("no RDMA port is up")?;
    if let Some(problem) = &options.problem {
        return Err(problem.clone());
    }
    let results: Vec<Result<Port, String>> =
        active.iter().filter(|port| options.allows(&port.device, port.number)).map(usable).collect();
    let mut ports = Vec::from_iter(results.iter().flatten().cloned());
    if ports.is_empty() {
        let unlisted = || format!("NCCL_IB_HCA allows none of the ports that are up, such as {}", first.name);
        return Err(results.into_iter().find_map(Result::err).unwrap_or_else(unlisted));
    }
    // Where a machine has both kinds, the slower serves its storage or its management.
    let total_rate = |is_infiniband: bool| {
        let of_kind = ports.iter().filter(|port| port.is_infiniband == is_infiniband);
        of_kind.map(|port| port.gigabits).reduce(u32::saturating_add)
    };
    let is_infiniband = total_rate(true) >= total_rate(false);
    ports.retain(|port| port.is_infiniband == is_infiniband);
    ports.truncate(MAX_PORTS);
    Ok(ports)
}

/// The GID at `given`, or else the best routable one of RoCE v2.
fn choose_gid(sysfs: &Path, port: &Path, given: Option<u8>) -> Result<(u8, Ipv6Addr), String> {
    let at = |index: u8| {
        let gid: Ipv6Addr = value(port, &format!("gids/{index}"))?.parse().ok()?;
        // An unused entry has no interface part.
        (gid.to_bits() as u64 != 0).then_some((index, gid))
    };
    if let Some(index) = given {
        return at(index).ok_or_else(|| format!("has no GID at index {index}; unset NCCL_IB_GID_INDEX"));
    }
    let attribute = |name, index| value(port, &format!("gid_attrs/{name}/{index}"));
    let all = names_in(&port.join("gids")).into_iter().filter_map(|index| at(index.parse().ok()?));
    let routable = all.filter(|(index, gid)| {
        !gid.is_unicast_link_local() && attribute("types", *index).is_some_and(|kind| kind == "RoCE v2")
    });
    // A pod also sees the GIDs of its node's interface and of other pods'.
    let is_own =
        |index| attribute("ndevs", index).is_some_and(|name| sysfs.join("class/net").join(name).exists());
    routable.min_by_key(|(index, gid)| (!is_own(*index), gid.to_ipv4_mapped().is_none())).ok_or_else(|| {
        "has no routable RoCE v2 GID; give its interface an IP address, or set NCCL_IB_GID_INDEX".into()
    })
}

/// A pod sees its node's adapters in sysfs, even those that it has not been given.
fn check_device(name: &str) -> Result<(), String> {
    let file = Verbs::get()?.with_devices(|devices| {
        let device = devices.iter().find(|device| text(&device.name) == name)?;
        Some(Path::new("/dev/infiniband").join(text(&device.file_name)))
    });
    let file = file.ok_or_else(|| {
        format!("libibverbs does not list {name}; give the job /dev/infiniband, and install the adapter's provider")
    })?;
    access(&file, Access::READ_OK | Access::WRITE_OK)
        .map_err(|error| format!("{name} needs {}, which cannot be opened: {error}", file.display()))
}

/// The memory that this process may lock, if there is a limit.
pub(super) fn lock_limit() -> Option<u64> {
    let is_exempt = capabilities(None).is_ok_and(|sets| sets.effective.contains(CapabilitySet::IPC_LOCK));
    getrlimit(Resource::Memlock).current.filter(|_| !is_exempt)
}

fn check_lock_limit(ranks: u32) -> Result<(), String> {
    let for_each_peer: usize = (0..LANES).map(|lane| LinkLayout::of(Some(lane)).bytes()).sum();
    // One more share is left for the calls' own buffers.
    let needed = for_each_peer.next_multiple_of(1 << 20) as u64 * u64::from(ranks);
    match lock_limit().filter(|limit| *limit < needed) {
        Some(limit) => Err(format!(
            "a rank may lock {} of memory, and may need {}; {LOCK_ADVICE}",
            Size(limit),
            Size(needed)
        )),
        None => Ok(()),
    }
}

pub(super) const LOCK_ADVICE: &str = "make `ulimit -l` unlimited, or give it the capability IPC_LOCK";

#[cfg(test)]
pub(super) mod tests;
