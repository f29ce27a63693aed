//! The PCIe tree as a list, for the text and the picture.

use ringtune_topology::{PciPosition, Pcie, Topology};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum PartKind {
    Socket,
    Switch,
    Gpu,
    Nic,
}

pub(super) struct TreeRow {
    pub(super) depth: usize,
    pub(super) part: PartKind,
    pub(super) name: String,
    pub(super) details: Vec<String>,
}

/// Each part is followed by those below it.
pub(super) fn tree(machine: &Topology) -> Vec<TreeRow> {
    let mut entries = Vec::new();
    for (place, socket) in machine.sockets.iter().enumerate() {
        let node = socket.numa_node.map(|node| format!("NUMA node {node}"));
        let details =
            node.into_iter().chain(socket.cpus.as_ref().map(|cpus| format!("CPUs {cpus}"))).collect();
        entries.push(TreeRow { depth: 0, part: PartKind::Socket, name: format!("Socket {place}"), details });
        list_below(machine, PciPosition { socket: place, switch: None }, 1, &mut entries);
    }
    entries
}

fn list_below(machine: &Topology, above: PciPosition, depth: usize, entries: &mut Vec<TreeRow>) {
    let entry = |part, name, kind: Option<String>, bus_id: &Option<String>, pcie: Option<Pcie>| {
        let details =
            [kind, bus_id.clone(), pcie.map(|link| link.to_string())].into_iter().flatten().collect();
        TreeRow { depth, part, name, details }
    };
    for gpu in machine.gpus.iter().filter(|gpu| gpu.place == above) {
        entries.push(entry(
            PartKind::Gpu,
            format!("GPU {}", gpu.index),
            gpu.model.clone(),
            &gpu.bus_id,
            gpu.pcie,
        ));
    }
    for nic in machine.nics.iter().filter(|nic| nic.place == above) {
        let kind = nic.network() + if nic.is_down { ", down" } else { "" };
        let bus_id = nic.bus_id.clone().filter(|bus_id| *bus_id != nic.name);
        entries.push(entry(PartKind::Nic, format!("NIC {}", nic.name), Some(kind), &bus_id, nic.pcie));
    }
    for (place, switch) in machine.switches.iter().enumerate().filter(|(_, switch)| switch.place == above) {
        entries.push(entry(PartKind::Switch, "PCIe switch".into(), None, &switch.bus_id, switch.pcie));
        list_below(machine, PciPosition { switch: Some(place), ..above }, depth + 1, entries);
    }
}
