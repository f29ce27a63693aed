//! This machine: the PCIe tree from sysfs, and the GPUs' own links from their drivers.

mod kfd;
mod nvml;
mod sysfs;

use std::path::Path;

use ringtune_core::Invalid;

use self::nvml::Remote;
use super::Topology;
use super::parts::{Gpu, Link, Peer, Socket};

pub(super) fn read(sysfs: &Path, library: &Path) -> Result<Topology, Invalid> {
    let known = nvml::gpus(library);
    // In a container, sysfs has all of the host's GPUs and NVML only the container's.
    let is_hidden =
        |bus_id: &str| known.as_ref().is_some_and(|known| known.iter().all(|gpu| gpu.bus_id != bus_id));
    let (mut topology, has_nvidia) = sysfs::read(sysfs, is_hidden);
    if topology.sockets.is_empty() {
        topology.sockets.push(Socket::default());
    }
    for gpu in known.iter().flatten() {
        if topology.find_gpu(&gpu.bus_id).is_none() {
            topology.gpus.push(Gpu { bus_id: Some(gpu.bus_id.clone()), ..Gpu::default() });
        }
    }
    // NVML and nvidia-smi count in this order too.
    topology.gpus.sort_by(|one, other| one.bus_id.cmp(&other.bus_id));
    (0..).zip(&mut topology.gpus).for_each(|(index, gpu)| gpu.index = index);
    topology.check_size()?;
    for gpu in known.iter().flatten() {
        add_nvidia_gpu(&mut topology, gpu, sysfs);
    }
    if has_nvidia && known.is_none() {
        topology.notes.push("NVML does not load or start, so any NVLinks are not shown.".into());
    }
    kfd::add_links(&mut topology, sysfs);
    Ok(topology)
}

fn add_nvidia_gpu(topology: &mut Topology, known: &nvml::Gpu, sysfs: &Path) {
    let Some(gpu) = topology.find_gpu(&known.bus_id) else { return };
    topology.gpus[gpu].model = known.model.clone();
    let peer = |remote: &Remote| match remote {
        Remote::Switch => Some(Peer::NVSwitch),
        Remote::Cpu => Some(Peer::Cpu),
        Remote::Device(bus_id) if sysfs::is_nvswitch(sysfs, bus_id) => Some(Peer::NVSwitch),
        Remote::Device(bus_id) => topology.find_gpu(bus_id).map(Peer::Gpu),
    };
    let mut peers: Vec<_> = known.links.iter().filter_map(peer).collect();
    peers.sort();
    for bonded in peers.chunk_by(PartialEq::eq) {
        topology.add_link(Link::nvlink(gpu, bonded[0], bonded.len() as u32, known.capability));
    }
}
