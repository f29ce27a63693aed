//! A topology with what follows from it, as JSON and as text.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use ringtune_core::Fingerprint;
use serde::Serialize;

use super::Topology;
use super::parts::{Nic, NicKind, Peer, ranges};
use super::path::{End, Path};
use super::ring::Bottleneck;
use crate::text::{counted, joined};

/// What `ringtune topo` shows.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview<'a> {
    /// The machine.
    #[serde(flatten)]
    pub topology: &'a Topology,
    /// One for each GPU, if any NIC is up.
    pub nearest_nics: Vec<NearestNic>,
    /// The GPUs' indices in the best order.
    pub ring: Vec<u32>,
    /// Its worst hop.
    pub bottleneck: Option<Bottleneck>,
    /// That of the ring in index order.
    pub index_order_bottleneck: Option<Bottleneck>,
    #[serde(skip)]
    pub(super) ring_places: Vec<usize>,
}

/// The NIC that a GPU should use.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NearestNic {
    /// The GPU's index.
    pub gpu: u32,
    /// The NIC's name.
    pub nic: String,
    /// The way there.
    pub path: Path,
}

impl Topology {
    /// Finds the nearest NICs and the best ring.
    pub fn overview(&self) -> Overview<'_> {
        let in_order = Vec::from_iter(0..self.gpus.len());
        let ring_places = self.best_ring(&in_order);
        let nearest = |(gpu, (nic, path)): (usize, (&Nic, Path))| NearestNic {
            gpu: self.gpus[gpu].index,
            nic: nic.name.clone(),
            path,
        };
        Overview {
            topology: self,
            nearest_nics: self.nearest_nics().into_iter().enumerate().map(nearest).collect(),
            ring: ring_places.iter().map(|place| self.gpus[*place].index).collect(),
            bottleneck: self.bottleneck(&ring_places),
            index_order_bottleneck: self.bottleneck(&in_order),
            ring_places,
        }
    }

    /// How these places in [`Self::gpus`] are wired, in words that are the same on like machines. Like machines can
    /// give a job different ones of their GPUs, so the kinds of PCIe path are not told apart.
    pub fn facts(&self, gpus: &[usize]) -> Fingerprint {
        let worst = self.bottleneck(&self.best_ring(gpus));
        let links = worst.map(|worst| worst.path.links.map_or("PCIe".into(), |_| worst.path.name()));
        let nearest = self.nearest_nics();
        let rdma =
            gpus.iter().filter_map(|gpu| nearest.get(*gpu)).filter(|(nic, _)| nic.kind != NicKind::Ethernet);
        let networks = BTreeSet::from_iter(rdma.map(|(nic, _)| nic.network()));
        let nics = (!networks.is_empty()).then(|| joined(networks, ", "));
        [("gpuLinks", links), (Fingerprint::NICS, nics)]
            .into_iter()
            .filter_map(|(name, fact)| Some((name, fact?)))
            .collect()
    }

    /// One for each GPU, unless none is up. NCCL takes any RDMA adapter before plain Ethernet. GPUs share out
    /// the NICs that are as good as each other.
    fn nearest_nics(&self) -> Vec<(&Nic, Path)> {
        let mut users = vec![0_usize; self.nics.len()];
        let nearest = |gpu: usize| {
            let up = self.nics.iter().enumerate().filter(|(_, nic)| !nic.is_down);
            let paths = up.map(|(place, nic)| (place, nic, self.pcie_path(gpu, End::Nic(place))));
            let (place, nic, path) = paths.min_by_key(|(place, nic, path)| {
                let rate = nic.gigabits.unwrap_or(0.0) as u64;
                (nic.kind == NicKind::Ethernet, path.cost(), Reverse(rate), users[*place])
            })?;
            users[place] += 1;
            Some((nic, path))
        };
        (0..self.gpus.len()).filter_map(nearest).collect()
    }

    /// For each GPU, a line for each kind of link with the peers that it leads to.
    fn link_lines(&self) -> Vec<String> {
        let lines_of = |gpu: usize| {
            let mut groups = Vec::<(String, Vec<u32>)>::new();
            for (other, peer) in self.gpus.iter().enumerate() {
                let Some(link) = self.link(gpu.min(other), Peer::Gpu(gpu.max(other))) else { continue };
                let name = link.to_string();
                match groups.iter_mut().find(|(known, _)| *known == name) {
                    Some((_, peers)) => peers.push(peer.index),
                    None => groups.push((name, vec![peer.index])),
                }
            }
            let direct = groups.into_iter().map(|(link, peers)| format!("GPU {}: {link}", ranges(&peers)));
            let shared = [(Peer::NVSwitch, "NVSwitch"), (Peer::Cpu, "its CPU")];
            let shared = shared
                .into_iter()
                .filter_map(move |(peer, name)| Some(format!("{name}: {}", self.link(gpu, peer)?)));
            direct.chain(shared).map(move |rest| format!("GPU {} to {rest}", self.gpus[gpu].index))
        };
        (0..self.gpus.len()).flat_map(lines_of).collect()
    }
}

impl Overview<'_> {
    pub(super) fn ring_lines(&self) -> Vec<String> {
        let (Some(best), Some(in_order)) = (self.bottleneck, self.index_order_bottleneck) else {
            return Vec::new();
        };
        vec![
            format!("Best ring:       {}", joined(&self.ring, " ")),
            format!("Its bottleneck:  {best}"),
            format!("In index order:  {in_order}"),
        ]
    }
}

impl Display for Bottleneck {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let Self { path, between: [one, other], hops } = self;
        write!(formatter, "{path}, from GPU {one} to {other}")?;
        if *hops > 1 { write!(formatter, " and on {}", counted(hops - 1, "more hop")) } else { Ok(()) }
    }
}

impl Display for Overview<'_> {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let machine = self.topology;
        let counts =
            [(machine.sockets.len(), "socket"), (machine.gpus.len(), "GPU"), (machine.nics.len(), "NIC")];
        let tree = machine.tree().into_iter().map(|entry| {
            format!("{}{}  {}", "  ".repeat(entry.depth), entry.name, entry.details.join("  "))
                .trim_end()
                .to_owned()
        });
        let titled = |title: &str, lines: Vec<String>| match lines.is_empty() {
            true => String::new(),
            false => format!("{title}\n  {}", lines.join("\n  ")),
        };
        let nearest =
            self.nearest_nics.iter().map(|one| format!("GPU {}: {}, through {}", one.gpu, one.nic, one.path));
        let parts = [
            joined(counts.map(|(count, noun)| counted(count, noun)), ", "),
            joined(tree, "\n"),
            titled("Links", machine.link_lines()),
            titled("Nearest NICs", nearest.collect()),
            self.ring_lines().join("\n"),
            machine.notes.join("\n"),
        ];
        formatter.write_str(&joined(parts.iter().filter(|part| !part.is_empty()), "\n\n"))
    }
}
