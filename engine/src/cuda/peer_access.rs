//! Decides which GPUs of a host may write straight into each other's memory.

use std::ffi::CString;

use cudarc::driver::sys;
use ringtune_topology::{PathKind, Topology};

use super::driver::{DriverResult, PrimaryContext};
use crate::{Error, ErrorKind};

pub(super) struct PeerAccess<'a> {
    context: &'a PrimaryContext,
    topology: Option<&'a Topology>,
    max_distance: PathKind,
}

impl<'a> PeerAccess<'a> {
    /// `local_gpus` counts the communicator's GPUs on this host.
    pub(super) fn new(
        context: &'a PrimaryContext,
        topology: Option<&'a Topology>,
        local_gpus: usize,
    ) -> Self {
        let is_amd =
            || std::fs::read_to_string("/proc/cpuinfo").is_ok_and(|text| text.contains("AuthenticAMD"));
        // Without the NVLinks, every path would look like PCIe. The driver and the test write then decide.
        let topology = topology.filter(|topology| !topology.may_lack_nvlinks);
        Self { context, topology, max_distance: max_distance(local_gpus, is_amd) }
    }

    /// Says why the context's GPU, at the PCI address `own`, must not write to the one at `theirs`.
    pub(super) fn check(&self, own: &str, theirs: &str) -> Result<(), Error> {
        if own == theirs {
            return Ok(());
        }
        let refuse = |reason: &str| Err(Error::new(ErrorKind::Device, reason));
        let bus_id = CString::new(theirs).unwrap_or_default();
        let (mut device, mut can_access) = (0, 0);
        // SAFETY: each call writes one integer.
        unsafe {
            sys::cuDeviceGetByPCIBusId(&mut device, bus_id.as_ptr())
                .doing("see its GPU, which CUDA_VISIBLE_DEVICES may hide")?;
            sys::cuDeviceCanAccessPeer(&mut can_access, self.context.device, device)
                .doing("ask about peer access")?;
        }
        let path = self.topology.and_then(|topology| {
            Some(topology.gpu_path(topology.find_gpu(own)?, topology.find_gpu(theirs)?))
        });
        match path.filter(|path| path.kind > self.max_distance) {
            _ if can_access == 0 => refuse("the two GPUs have no peer access"),
            Some(path) => refuse(&format!("peer access would cross {}", path.name())),
            None => Ok(()),
        }
    }
}

/// NCCL's limit. The driver allows peer access through a processor, but there it is slow or loses writes. The exception
/// is a single pair of GPUs on an AMD processor.
fn max_distance(local_gpus: usize, is_amd: impl FnOnce() -> bool) -> PathKind {
    if local_gpus <= 2 && is_amd() { PathKind::CrossSocket } else { PathKind::Switches }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_single_pair_on_amd_goes_beyond_pcie_switches() {
        assert_eq!(max_distance(2, || true), PathKind::CrossSocket);
        assert_eq!([max_distance(3, || true), max_distance(2, || false)], [PathKind::Switches; 2]);
    }
}
