//! The PCIe tree, the NUMA nodes and the NICs, as the kernel shows them. What cannot be read is left out.

use std::path::{Path, PathBuf};

use ringtune_core::text::excerpt;

use crate::graph::Topology;
use crate::parts::{Gpu, Nic, NicKind, PciPosition, Pcie, Socket, Switch};

const NVIDIA: &str = "0x10de";
const AMD: &str = "0x1002";
const MELLANOX: &str = "0x15b3";
const AMAZON: &str = "0x1d0f";

pub(super) fn value(directory: &Path, file: &str) -> String {
    std::fs::read_to_string(directory.join(file)).map(|text| text.trim().to_owned()).unwrap_or_default()
}

pub(super) fn entries(directory: PathBuf) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

pub(super) fn name(path: &Path) -> String {
    excerpt(&path.file_name().unwrap_or_default().to_string_lossy())
}

pub(super) fn is_nvswitch(sysfs: &Path, bus_id: &str) -> bool {
    value(&sysfs.join("bus/pci/devices").join(bus_id), "class") == "0x068000"
}

/// The machine without the NVIDIA GPUs that are `hidden`, and whether it has any such GPU at all.
pub(super) fn read(sysfs: &Path, is_hidden: impl Fn(&str) -> bool) -> (Topology, bool) {
    let socket = |node: &PathBuf| {
        let cpus = Some(excerpt(&value(node, "cpulist"))).filter(|cpus| !cpus.is_empty())?;
        Some(Socket { numa_node: Some(name(node).strip_prefix("node")?.parse().ok()?), cpus: Some(cpus) })
    };
    let mut topology = Topology::default();
    topology.sockets.extend(entries(sysfs.join("devices/system/node")).iter().filter_map(socket));
    topology.sockets.sort_by_key(|socket| socket.numa_node);
    let mut has_nvidia = false;
    for device in entries(sysfs.join("bus/pci/devices")).iter().filter_map(|link| link.canonicalize().ok()) {
        let (class, vendor, bus_id) = (value(&device, "class"), value(&device, "vendor"), name(&device));
        // A server's own VGA chip is of another vendor.
        let is_gpu =
            (class.starts_with("0x03") || class.starts_with("0x12")) && [NVIDIA, AMD].contains(&&*vendor);
        has_nvidia |= is_gpu && vendor == NVIDIA;
        if is_gpu && !(vendor == NVIDIA && is_hidden(&bus_id)) {
            let (place, model) = (place(&mut topology, &device), excerpt(&value(&device, "product_name")));
            let model = Some(model).filter(|model| !model.is_empty());
            topology.gpus.push(Gpu {
                index: 0,
                model,
                bus_id: Some(bus_id),
                place,
                pcie: link_above(&device),
            });
        } else if let ports @ [_, ..] = &ports(&device, &vendor)[..] {
            let (place, pcie) = (place(&mut topology, &device), link_above(&device));
            topology.nics.extend(ports.iter().map(|port| Nic {
                bus_id: Some(bus_id.clone()),
                place,
                pcie,
                ..port.clone()
            }));
        }
    }
    (topology, has_nvidia)
}

/// Adds the switches above `device`. Below the root port, each has two directories: its port upwards and one downwards.
fn place(topology: &mut Topology, device: &Path) -> PciPosition {
    let node = value(device, "numa_node").parse().ok();
    let socket = topology.sockets.iter().position(|socket| socket.numa_node == node).unwrap_or(0);
    let mut bridges: Vec<_> =
        device.ancestors().skip(1).take_while(|above| value(above, "class").starts_with("0x0604")).collect();
    bridges.reverse();
    let mut place = PciPosition { socket, switch: None };
    for upstream in bridges.into_iter().skip(1).step_by(2) {
        let bus_id = Some(name(upstream));
        let known =
            topology.switches.iter().position(|switch| switch.bus_id == bus_id).unwrap_or_else(|| {
                topology.switches.push(Switch { bus_id, place, pcie: link_above(upstream) });
                topology.switches.len() - 1
            });
        place = PciPosition { switch: Some(known), ..topology.switches[known].place };
    }
    place
}

/// An idle GPU slows its link down, so the speed is the most that both ends can do. The width is the current one.
fn link_above(device: &Path) -> Option<Pcie> {
    let width = ["current_link_width", "max_link_width"].map(|file| value(device, file));
    let at = |end: &Path| width.iter().find_map(|width| Pcie::parse(&value(end, "max_link_speed"), width));
    let own = at(device)?;
    Some(device.parent().and_then(at).filter(|port| port.generation < own.generation).unwrap_or(own))
}

/// An adapter's RDMA ports, or else its network interfaces.
fn ports(device: &Path, vendor: &str) -> Vec<Nic> {
    let mut found = Vec::new();
    for adapter in entries(device.join("infiniband")) {
        let ports = entries(adapter.join("ports"));
        for port in &ports {
            let kind = match &*value(port, "link_layer") {
                "InfiniBand" => NicKind::InfiniBand,
                "Ethernet" => NicKind::RoCE,
                _ if vendor == AMAZON => NicKind::Efa,
                _ => NicKind::Rdma,
            };
            let name =
                if ports.len() == 1 { name(&adapter) } else { format!("{}:{}", name(&adapter), name(port)) };
            found.push(Nic {
                gigabits: value(port, "rate")
                    .split(' ')
                    .next()
                    .and_then(|rate| rate.parse().ok())
                    .filter(|rate| *rate > 0.0),
                is_down: !value(port, "state").contains("ACTIVE"),
                ..Nic::new(&name, kind, PciPosition::default())
            });
        }
    }
    if !found.is_empty() || !value(device, "class").starts_with("0x02") {
        return found;
    }
    let virtio = entries(device.into()).into_iter().filter(|child| name(child).starts_with("virtio"));
    let interface = |interface: PathBuf| Nic {
        gigabits: value(&interface, "speed")
            .parse::<u32>()
            .ok()
            .filter(|rate| *rate > 0)
            .map(|rate| f64::from(rate) / 1e3),
        is_down: value(&interface, "operstate") == "down",
        ..Nic::new(&name(&interface), NicKind::Ethernet, PciPosition::default())
    };
    found.extend(virtio.chain([device.into()]).flat_map(|holder| entries(holder.join("net"))).map(interface));
    if found.is_empty() {
        found.extend(unusable_rdma_adapter(device, vendor));
    }
    found
}

/// An RDMA adapter that shows no port: its driver is not loaded, or it belongs to another network namespace.
fn unusable_rdma_adapter(device: &Path, vendor: &str) -> Option<Nic> {
    let kind = match vendor {
        _ if value(device, "class").starts_with("0x0207") => NicKind::InfiniBand,
        AMAZON if value(device, "device").starts_with("0xefa") => NicKind::Efa,
        MELLANOX => NicKind::Rdma,
        _ => return None,
    };
    Some(Nic { is_down: true, ..Nic::new(&name(device), kind, PciPosition::default()) })
}
