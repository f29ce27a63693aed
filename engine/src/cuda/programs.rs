//! What a program needs on the GPU before its first launch: its steps, and staging buffers to other hosts.

use std::collections::BTreeMap;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUdeviceptr, CUstream};
use ringtune_core::Collective;
use ringtune_schedule::Pattern;

use super::abi::{self, DeviceLink, LANES};
use super::driver::{DeviceMemory, DriverResult, PrimaryContext};
use super::kernels::{DeviceProgram, ProgramArena};
use super::paths::{GpuPaths, Path};
use super::proxy_handle::ProxyHandle;
use super::staging::{Staging, StagingBuffers};
use crate::Error;
use crate::lane::{self, LaneId};
use crate::planner::CallPlan;
use crate::traffic::Route;

pub(super) struct UploadedProgram {
    pub(super) program: DeviceProgram,
    /// The peers that it reaches through the proxy, and on how many channels they are staged.
    pub(super) proxied_peers: Vec<u32>,
    staged_channels: u32,
    /// The blocks that it sends to GPUs of this host. The connections count the rest.
    pub(super) local_blocks: [(Route, u64); 2],
}

/// The programs that a rank has uploaded, and the table of links that they run on.
pub(super) struct Programs {
    /// The links, and after them the word that says that a kernel has failed.
    link_table: DeviceMemory,
    ranks: u32,
    counter_mask: u32,
    arena: ProgramArena,
    uploaded: BTreeMap<(Pattern, bool), UploadedProgram>,
    stagings: BTreeMap<LaneId, Arc<StagingBuffers>>,
}

const fn link_offset(peer: u32, lane: usize) -> usize {
    (peer as usize * LANES + lane) * size_of::<DeviceLink>()
}

impl Programs {
    /// The context must be current.
    pub(super) fn new(
        context: &Arc<PrimaryContext>,
        paths: &GpuPaths,
        ranks: u32,
        counter_mask: u32,
    ) -> Result<Self, Error> {
        let table_bytes = link_offset(ranks, 0) + size_of::<u32>();
        let link_table = DeviceMemory::with_zeros(context, table_bytes, table_bytes)?;
        // SAFETY: each peer's links fit the table, and the null stream always exists.
        unsafe {
            paths.device_links().try_for_each(|(peer, lanes)| {
                link_table.write(link_offset(peer, 0), &lanes, std::ptr::null_mut())
            })?;
            sys::cuStreamSynchronize(std::ptr::null_mut()).doing("copy to the GPU")?;
        }
        let arena = ProgramArena::new(context)?;
        Ok(Self {
            link_table,
            ranks,
            counter_mask,
            arena,
            uploaded: BTreeMap::new(),
            stagings: BTreeMap::new(),
        })
    }

    pub(super) fn links(&self) -> CUdeviceptr {
        self.link_table.raw
    }

    pub(super) fn failure_flag(&self) -> CUdeviceptr {
        self.link_table.raw + link_offset(self.ranks, 0) as u64
    }

    /// At its first use, copies a program to the GPU and stages the lanes that it needs to other hosts.
    ///
    /// # Safety
    /// The context must be current. The copies go on `stream`, which must be of it and not be capturing.
    pub(super) unsafe fn prepare(
        &mut self,
        plan: &CallPlan,
        channels: u32,
        (paths, proxy): (&GpuPaths, &ProxyHandle),
        stream: CUstream,
    ) -> Result<&UploadedProgram, Error> {
        let pattern = plan.program.pattern;
        let key = (pattern, plan.is_ordered);
        if !self.uploaded.contains_key(&key) {
            // SAFETY: the caller vouches for the stream.
            let program = unsafe { self.arena.upload(&plan.program, stream) }?;
            let proxied_peers =
                plan.program.peers().into_iter().filter(|peer| paths.path_to(*peer).is_proxied()).collect();
            let local_blocks =
                [(Route::Peer, Path::Peer), (Route::HostMemory, Path::HostMemory)].map(|(route, path)| {
                    let steps = plan.program.steps.iter();
                    let sends =
                        steps.filter(|step| step.send.is_some_and(|peer| paths.path_to(peer) == path));
                    (
                        route,
                        sends.filter_map(|step| step.spans().next()).map(|span| u64::from(span.count)).sum(),
                    )
                });
            self.uploaded
                .insert(key, UploadedProgram { program, proxied_peers, staged_channels: 0, local_blocks });
        }
        for channel in self.uploaded[&key].staged_channels..channels {
            for peer in self.uploaded[&key].proxied_peers.clone() {
                // SAFETY: as above.
                unsafe { self.stage(peer, pattern.collective, channel, (paths, proxy), stream) }?;
            }
        }
        let uploaded = self.uploaded.get_mut(&key).expect("it is uploaded");
        uploaded.staged_channels = uploaded.staged_channels.max(channels);
        Ok(uploaded)
    }

    unsafe fn stage(
        &mut self,
        peer: u32,
        collective: Collective,
        channel: u32,
        (paths, proxy): (&GpuPaths, &ProxyHandle),
        stream: CUstream,
    ) -> Result<(), Error> {
        let lane_id = LaneId { peer, lane: lane::first_lane(collective) + channel as usize };
        if self.stagings.contains_key(&lane_id) {
            return Ok(());
        }
        let (slot_bytes, is_on_gpu) =
            (paths.queues.slot_bytes(collective, channel), paths.path_to(peer) == Path::GpuDirectRdma);
        let memory = StagingBuffers::new(&self.link_table.context, slot_bytes, is_on_gpu)?;
        let memory = self.stagings.entry(lane_id).or_insert(Arc::new(memory));
        let offset = link_offset(peer, abi::first_lane(collective) + channel as usize);
        // SAFETY: the link fits the table, no kernel uses it yet, and the caller vouches for the stream.
        unsafe { self.link_table.write(offset, &[memory.link()], stream) }?;
        proxy.stage(lane_id, Staging::new(memory.clone(), self.counter_mask));
        Ok(())
    }
}
