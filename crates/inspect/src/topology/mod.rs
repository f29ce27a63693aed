//! How a machine's GPUs and NICs are wired.

mod machine;
mod matrix;
mod overview;
mod parts;
mod path;
mod ring;
mod svg;
mod tree;
mod xml;

use std::collections::BTreeMap;
use std::io::Read;

use ringtune_core::Invalid;
use serde::Serialize;

use crate::input::limits::{DEVICES, TOPOLOGY_BYTES};
use crate::input::{Input, read_whole, too_many};

pub use overview::{NearestNic, Overview};
pub use parts::{Gpu, Link, LinkKind, Nic, NicKind, Pcie, Peer, Place, Socket, Switch};
pub use path::{Path, PathKind};
pub use ring::Bottleneck;

const EXPECTED: &str = "NCCL's topology XML or the output of `nvidia-smi topo -m`";
/// Names a file that stands for this machine, whose sysfs may not show the real wiring if it is virtual.
const FILE_VARIABLE: &str = "RINGTUNE_TOPO_FILE";

/// One machine. Its parts refer to each other by their places in these lists.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Topology {
    /// The processors' NUMA nodes.
    pub sockets: Vec<Socket>,
    /// The PCIe switches, each after the one above it.
    pub switches: Vec<Switch>,
    /// The GPUs, by rising index.
    pub gpus: Vec<Gpu>,
    /// The network adapters, one for each port.
    pub nics: Vec<Nic>,
    /// The links that are not PCIe.
    pub links: Vec<Link>,
    /// What the source leaves open.
    pub notes: Vec<String>,
    /// The paths from each GPU that the source gives in place of a tree.
    #[serde(skip)]
    stated: BTreeMap<(usize, path::End), PathKind>,
}

impl Topology {
    /// Reads NCCL's XML, or the matrix of `nvidia-smi topo -m`.
    pub fn read(reader: impl Read) -> Result<Self, Invalid> {
        let Input { head, text } = Input::open(reader, EXPECTED)?;
        let text = read_whole(text, TOPOLOGY_BYTES, "a topology")?;
        let found = match xml::start_in(&text) {
            Some(start) => Some(xml::read(&text, start)?),
            None => matrix::read(&text)?,
        };
        found.ok_or_else(|| head.wrong_kind())
    }

    /// This machine, from sysfs and NVML, or from the file that `RINGTUNE_TOPO_FILE` names.
    pub fn here() -> Result<Self, Invalid> {
        let Some(path) = std::env::var_os(FILE_VARIABLE).filter(|path| !path.is_empty()) else {
            return Self::of_machine("/sys".as_ref(), "libnvidia-ml.so.1".as_ref());
        };
        let read = std::fs::File::open(&path).map_err(|error| Invalid::new("", error)).and_then(Self::read);
        read.map_err(|invalid| Invalid::new(FILE_VARIABLE, format!("{}: {invalid}", path.display())))
    }

    /// The machine whose sysfs is at `sysfs`, with what the NVML library `nvml` adds if it loads.
    pub fn of_machine(sysfs: &std::path::Path, nvml: &std::path::Path) -> Result<Self, Invalid> {
        machine::read(sysfs, nvml)
    }

    /// The place in [`Self::gpus`] of the GPU with this PCI address, in any of its spellings.
    pub fn find_gpu(&self, bus_id: &str) -> Option<usize> {
        let wanted = parts::normal_bus_id(bus_id);
        self.gpus.iter().position(|gpu| gpu.bus_id.as_ref() == Some(&wanted))
    }

    fn check_size(&self) -> Result<(), Invalid> {
        let counts = [
            ("GPUs", self.gpus.len()),
            ("NICs", self.nics.len()),
            ("PCIe switches", self.switches.len()),
            ("sockets", self.sockets.len()),
        ];
        counts
            .iter()
            .find(|(_, count)| *count > DEVICES)
            .map_or(Ok(()), |(what, _)| Err(too_many(what, DEVICES)))
    }

    /// Adds a link, unless the GPU at its other end has told of it.
    fn add_link(&mut self, link: Link) {
        match link.peer {
            Peer::Gpu(peer) if peer == link.gpu => {}
            Peer::Gpu(peer) if peer < link.gpu => {
                let mirrored = Link { gpu: peer, peer: Peer::Gpu(link.gpu), ..link };
                if self.link(peer, mirrored.peer).is_none() {
                    self.insert_link(mirrored);
                }
            }
            _ => self.insert_link(link),
        }
    }

    /// Keeps the links in order, with one entry for each pair of ends.
    fn insert_link(&mut self, link: Link) {
        match self.links.binary_search_by_key(&(link.gpu, link.peer), |known| (known.gpu, known.peer)) {
            Ok(place) => self.links[place].count = self.links[place].count.saturating_add(link.count),
            Err(place) => self.links.insert(place, link),
        }
    }

    fn link(&self, gpu: usize, peer: Peer) -> Option<&Link> {
        let place = self.links.binary_search_by_key(&(gpu, peer), |known| (known.gpu, known.peer));
        place.ok().map(|place| &self.links[place])
    }
}
