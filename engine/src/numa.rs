//! NUMA nodes: which one a rank runs on, and binding to one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::str::FromStr;

use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

use crate::Error;

/// The NUMA node to keep a rank on. Its queues, and memory that it touches first, then lie there too.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum NumaBinding {
    /// The one that the rank is running on.
    Current,
    /// A host's ranks are dealt to its nodes in equal runs.
    Spread {
        /// This rank's place on its host.
        local_rank: u32,
        /// The number of ranks on its host.
        local_ranks: u32,
    },
    /// The one with this number.
    Node(u32),
}

impl FromStr for NumaBinding {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text.eq_ignore_ascii_case("auto") {
            return Ok(Self::Current);
        }
        let refuse = |_| Error::invalid("numa", format!("{text:?} is neither auto nor a node's number"));
        text.parse().map(Self::Node).map_err(refuse)
    }
}

pub(crate) type Cores = BTreeSet<usize>;

pub(crate) fn allowed_cores() -> Result<Cores, Error> {
    let cores = sched_getaffinity(None).map_err(|errno| Error::system("read the CPU affinity", errno))?;
    Ok((0..CpuSet::MAX_CPU).filter(|core| cores.is_set(*core)).collect())
}

/// The nodes that have any of a rank's cores, with those cores.
pub(crate) struct Nodes(BTreeMap<u32, Cores>);

impl Nodes {
    pub(crate) fn of(allowed: &Cores) -> Self {
        Self::read(Path::new("/sys/devices/system/node"), allowed)
    }

    /// A machine that lists no nodes has one.
    fn read(directory: &Path, allowed: &Cores) -> Self {
        let node = |entry: std::fs::DirEntry| {
            let number = entry.file_name().to_str()?.strip_prefix("node")?.parse().ok()?;
            let list = std::fs::read_to_string(entry.path().join("cpulist")).ok()?;
            let cores_in = |range: &str| {
                let (first, last) = range.split_once('-').unwrap_or((range, range));
                let range = first.parse().ok()?..=last.parse().ok()?;
                Some(allowed.iter().copied().filter(move |core| range.contains(core)))
            };
            let cores: Cores = list.trim().split(',').filter_map(cores_in).flatten().collect();
            (!cores.is_empty()).then_some((number, cores))
        };
        let nodes: BTreeMap<_, _> =
            std::fs::read_dir(directory).into_iter().flatten().flatten().filter_map(node).collect();
        Self(if nodes.is_empty() { [(0, allowed.clone())].into() } else { nodes })
    }

    /// The rank's node, if it can run on no other.
    pub(crate) fn only(&self) -> Option<u32> {
        self.0.keys().next().copied().filter(|_| self.0.len() == 1)
    }

    fn choose(&self, binding: NumaBinding, current_core: usize) -> Result<&Cores, Error> {
        let mut all = self.0.values();
        let chosen = match binding {
            NumaBinding::Current => all.clone().find(|cores| cores.contains(&current_core)).or(all.next()),
            NumaBinding::Spread { local_rank, local_ranks } => {
                all.nth(local_rank as usize * self.0.len() / local_ranks.max(1) as usize)
            }
            NumaBinding::Node(number) => self.0.get(&number),
        };
        chosen.ok_or_else(|| {
            let nodes = Vec::from_iter(self.0.keys());
            Error::invalid(
                "RINGTUNE_NUMA_NODE",
                format!("{binding:?} has no core that this rank may use; it has cores on {nodes:?}"),
            )
        })
    }
}

/// Binds the calling thread, and the threads that it starts later.
pub(crate) fn bind(binding: NumaBinding) -> Result<(), Error> {
    let mut set = CpuSet::new();
    Nodes::of(&allowed_cores()?).choose(binding, sched_getcpu())?.iter().for_each(|core| set.set(*core));
    sched_setaffinity(None, &set).map_err(|errno| Error::system("bind to a NUMA node", errno))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rank_is_bound_only_to_cores_that_it_may_use() {
        let directory = tempfile::tempdir().unwrap();
        for (node, list) in [("node0", "0-1,4-5\n"), ("node1", "2-3,6\n"), ("node2", "\n")] {
            std::fs::create_dir(directory.path().join(node)).unwrap();
            std::fs::write(directory.path().join(node).join("cpulist"), list).unwrap();
        }
        let nodes = Nodes::read(directory.path(), &(1..7).collect());
        let chosen = |binding| Vec::from_iter(nodes.choose(binding, 6).unwrap().iter().copied());
        assert_eq!((chosen(NumaBinding::Current), nodes.only()), (vec![2, 3, 6], None));
        assert_eq!(chosen(NumaBinding::Node(0)), [1, 4, 5]);
        let spread = (0..4).map(|local_rank| chosen(NumaBinding::Spread { local_rank, local_ranks: 4 })[0]);
        assert_eq!(spread.collect::<Vec<_>>(), [1, 1, 2, 2]);
        let refusal = nodes.choose(NumaBinding::Node(2), 0).unwrap_err().to_string();
        assert!(refusal.contains("RINGTUNE_NUMA_NODE") && refusal.contains("[0, 1]"), "{refusal}");
        assert_eq!(Nodes::read(directory.path(), &[3].into()).only(), Some(1));
        assert_eq!(Nodes::read(&directory.path().join("absent"), &[3].into()).only(), Some(0));
    }
}
