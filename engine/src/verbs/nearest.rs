//! The ports that are nearest to a GPU.
#![cfg(feature = "cuda")]

use ringtune_topology::{PathKind, Topology};

use super::ports::RdmaPorts;

impl RdmaPorts {
    /// Makes the ports that are nearest to the GPU at `bus_id` the rank's rails.
    pub(crate) fn prefer_gpu(&mut self, bus_id: &str) {
        if self.all.is_empty() {
            return;
        }
        match Topology::here() {
            Ok(topology) => self.prefer_gpu_in(topology, bus_id),
            Err(problem) => tracing::warn!("the adapters that are nearest to the GPU are unknown: {problem}"),
        }
    }

    fn prefer_gpu_in(&mut self, mut topology: Topology, bus_id: &str) {
        let Some(gpu) = topology.find_gpu(bus_id) else { return };
        let (mut chosen, mut best) = (Vec::new(), None);
        loop {
            for nic in &mut topology.nics {
                nic.is_down = chosen.contains(&nic.name) || self.all.iter().all(|port| port.name != nic.name);
            }
            match topology.nearest_nics().get(gpu) {
                Some((nic, path)) if best.get_or_insert(*path).cost() == path.cost() => {
                    chosen.push(nic.name.clone())
                }
                _ => break,
            }
        }
        if let Some(path) = best {
            self.nearest = self.set_of(|port| chosen.contains(&port.name));
            // Through a processor's PCIe host bridge, an adapter reads GPU memory more slowly than the host's.
            self.are_beside_gpu = path.kind <= PathKind::C2C;
        }
    }
}

#[cfg(test)]
mod tests {
    use ringtune_topology::{Gpu, Nic, NicKind, PciPosition, Socket, Switch};

    use super::*;
    use crate::verbs::ports::tests::named;

    #[test]
    fn a_gpu_takes_the_allowed_ports_behind_its_own_switch() {
        let behind = |switch| PciPosition { socket: 0, switch: Some(switch) };
        let mut topology = Topology::default();
        topology.sockets.push(Socket::default());
        topology.switches = vec![Switch::default(); 2];
        for (index, bus_id) in (0..).zip(["0000:1b:00.0", "0000:9a:00.0"]) {
            topology.gpus.push(Gpu {
                index,
                bus_id: Some(bus_id.into()),
                place: behind(index as usize),
                ..Gpu::default()
            });
        }
        let nics = [("mlx5_0", 0), ("mlx5_1", 1), ("mlx5_2", 1)];
        topology.nics.extend(nics.map(|(name, switch)| Nic::new(name, NicKind::InfiniBand, behind(switch))));
        let rails = |allowed: &[&str], bus_id| {
            let mut ports = named(allowed);
            ports.prefer_gpu_in(topology.clone(), bus_id);
            (ports.nearest, ports.are_beside_gpu)
        };
        let all = nics.map(|(name, _)| name);
        assert_eq!(rails(&all, "0000:1B:00.0"), (0b001, true));
        assert_eq!(rails(&all, "0000:9A:00.0"), (0b110, true));
        assert_eq!(rails(&all[1..], "0000:1B:00.0"), (0b11, false));
    }
}
