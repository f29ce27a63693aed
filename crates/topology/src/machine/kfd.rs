//! The xGMI links that AMD's driver shows in sysfs.

use std::path::Path;

use super::sysfs::{entries, value};
use crate::graph::Topology;
use crate::parts::{GpuLink, LinkKind, Peer};

const XGMI: u64 = 11;
/// For a driver that gives no speed: that of the slowest generation.
const MIN_MEGABYTES: u64 = 46_000;

fn property(directory: &Path, name: &str) -> Option<u64> {
    value(directory, "properties")
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
}

pub(super) fn add_links(topology: &mut Topology, sysfs: &Path) {
    let nodes = sysfs.join("class/kfd/kfd/topology/nodes");
    let gpu_at = |node: &Path| {
        let (domain, place) = (property(node, "domain").unwrap_or(0), property(node, "location_id")?);
        topology.find_gpu(&format!("{domain:04x}:{:02x}:{:02x}.{}", place >> 8, place >> 3 & 0x1f, place & 7))
    };
    let link = |node: &Path, link: &Path| {
        property(link, "type").filter(|kind| *kind == XGMI)?;
        let peer = gpu_at(&nodes.join(property(link, "node_to")?.to_string()))?;
        let megabytes = property(link, "max_bandwidth").filter(|speed| *speed > 0).unwrap_or(MIN_MEGABYTES);
        let each_gb_per_second = megabytes as f64 / 1e3;
        Some(GpuLink {
            kind: LinkKind::Xgmi,
            gpu: gpu_at(node)?,
            peer: Peer::Gpu(peer),
            count: 1,
            each_gb_per_second,
        })
    };
    let mut links = Vec::new();
    for node in entries(nodes.clone()) {
        links.extend(entries(node.join("io_links")).iter().filter_map(|one| link(&node, one)));
    }
    // Both ends list each link, and `add_link` needs the earlier GPU's first.
    links.sort_by_key(|link| link.gpu);
    links.into_iter().for_each(|link| topology.add_link(link));
}
