//! The adapter that each GPU uses, and the facts about a machine that go into a fingerprint.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use ringtune_core::Fingerprint;
use ringtune_core::text::joined;

use crate::graph::Topology;
use crate::parts::{Nic, NicKind};
use crate::path::{DevicePath, PathEnd};

impl Topology {
    /// How `gpus` are wired, in words that are equal on identical machines. Such machines may give a job
    /// different GPUs, so all PCIe paths count as one kind.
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

    /// The best NIC for each GPU, or nothing if no NIC is up. As in NCCL, any RDMA adapter comes before plain
    /// Ethernet. GPUs are spread over equally good NICs.
    pub fn nearest_nics(&self) -> Vec<(&Nic, DevicePath)> {
        let mut users = vec![0_usize; self.nics.len()];
        let nearest = |gpu: usize| {
            let up = self.nics.iter().enumerate().filter(|(_, nic)| !nic.is_down);
            let paths = up.map(|(place, nic)| (place, nic, self.pcie_path(gpu, PathEnd::Nic(place))));
            let (place, nic, path) = paths.min_by_key(|(place, nic, path)| {
                let rate = nic.gigabits.unwrap_or(0.0) as u64;
                (nic.kind == NicKind::Ethernet, path.cost(), Reverse(rate), users[*place])
            })?;
            users[place] += 1;
            Some((nic, path))
        };
        (0..self.gpus.len()).filter_map(nearest).collect()
    }

    /// The names of the RDMA adapters, whether or not they are up.
    pub fn rdma_adapters(&self) -> Vec<String> {
        self.nics.iter().filter(|nic| nic.kind != NicKind::Ethernet).map(|nic| nic.name.clone()).collect()
    }
}
