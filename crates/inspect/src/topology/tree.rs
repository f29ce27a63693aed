//! The PCIe tree as a list, for the text and the picture.

use super::Topology;
use super::parts::{Pcie, Place};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    Socket,
    Switch,
    Gpu,
    Nic,
}

pub(super) struct Entry {
    pub(super) depth: usize,
    pub(super) part: Part,
    pub(super) name: String,
    pub(super) details: Vec<String>,
}

impl Topology {
    /// Each part is followed by those below it.
    pub(super) fn tree(&self) -> Vec<Entry> {
        let mut entries = Vec::new();
        for (place, socket) in self.sockets.iter().enumerate() {
            let node = socket.numa_node.map(|node| format!("NUMA node {node}"));
            let details =
                node.into_iter().chain(socket.cpus.as_ref().map(|cpus| format!("CPUs {cpus}"))).collect();
            entries.push(Entry { depth: 0, part: Part::Socket, name: format!("Socket {place}"), details });
            self.list_below(Place { socket: place, switch: None }, 1, &mut entries);
        }
        entries
    }

    fn list_below(&self, above: Place, depth: usize, entries: &mut Vec<Entry>) {
        let entry = |part, name, kind: Option<String>, bus_id: &Option<String>, pcie: Option<Pcie>| {
            let details =
                [kind, bus_id.clone(), pcie.map(|link| link.to_string())].into_iter().flatten().collect();
            Entry { depth, part, name, details }
        };
        for gpu in self.gpus.iter().filter(|gpu| gpu.place == above) {
            entries.push(entry(
                Part::Gpu,
                format!("GPU {}", gpu.index),
                gpu.model.clone(),
                &gpu.bus_id,
                gpu.pcie,
            ));
        }
        for nic in self.nics.iter().filter(|nic| nic.place == above) {
            let kind = nic.network() + if nic.is_down { ", down" } else { "" };
            let bus_id = nic.bus_id.clone().filter(|bus_id| *bus_id != nic.name);
            entries.push(entry(Part::Nic, format!("NIC {}", nic.name), Some(kind), &bus_id, nic.pcie));
        }
        for (place, switch) in self.switches.iter().enumerate().filter(|(_, switch)| switch.place == above) {
            entries.push(entry(Part::Switch, "PCIe switch".into(), None, &switch.bus_id, switch.pcie));
            self.list_below(Place { switch: Some(place), ..above }, depth + 1, entries);
        }
    }
}
