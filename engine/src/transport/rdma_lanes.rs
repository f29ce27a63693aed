//! The part of [`Connections`] that is about RDMA: opening its lanes, watching them, and explaining their failures.

#[cfg(feature = "cuda")]
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use ringtune_core::Transport;

use super::connections::Connections;
#[cfg(feature = "cuda")]
use super::rdma::{GpuRegistration, StagingMemory};
use super::rdma::{RdmaCounts, RdmaState, explain_link_failure, report_unreachable};
#[cfg(feature = "cuda")]
use crate::control::LinkFailure;
use crate::control::{Endpoint, LinkRequest};
use crate::lane::LaneId;
use crate::{Error, ErrorKind};

/// How often a rank that is in a call looks at all of its lanes and ports.
const CHECK_EVERY: Duration = Duration::from_millis(200);

impl Connections {
    /// Opens a lane by RDMA, unless it has to take another transport.
    pub(super) fn open_by_rdma(
        &mut self,
        lane_id @ LaneId { peer, lane }: LaneId,
    ) -> Result<Option<Endpoint>, Error> {
        let (roster, rank) = (self.control.roster(), self.control.rank());
        let Some(rdma) = self.rdma.as_mut().filter(|_| roster.uses_rdma(rank, peer)) else { return Ok(None) };
        let error = match rdma.rails.choose(&self.control, lane_id, self.timeout)? {
            Ok(ports) => {
                match self.control.open_link(peer, LinkRequest { lane: Some(lane), ports }, self.timeout)? {
                    Ok((socket, link)) => {
                        return Ok(Some(Endpoint::Rdma { socket, link, lane, peer_port: ports[1] }));
                    }
                    // A probe needs little, so locked memory or queue pairs can run out only now.
                    Err(failure) => rdma.rails.give_up(roster, [rank, peer], ports, &failure),
                }
            }
            Err(error) => error,
        };
        if roster.asked_transport() == Transport::Rdma {
            return Err(error);
        }
        report_unreachable(roster, [rank, peer], &error.to_string());
        Ok(None)
    }

    /// Finds what no call would: a write that has failed since its call ended, a peer's end, and a port that is down.
    pub(super) fn check_rdma(&mut self) -> Result<(), Error> {
        let Some(RdmaState { checked, lanes, down_since, .. }) =
            self.rdma.as_deref_mut().filter(|rdma| rdma.checked.elapsed() >= CHECK_EVERY)
        else {
            return Ok(());
        };
        let (mut seen_ports, mut down) = (0_u32, None);
        let (lanes, since) = (lanes.clone(), down_since.take());
        *checked = Instant::now();
        for lane_id in lanes {
            let Some(connection) = self.rdma_connection_mut(lane_id) else { continue };
            connection.check();
            if connection.failure().is_some() {
                return Err(self.explain_loss(lane_id.peer));
            }
            let adapter = connection.adapter();
            if seen_ports >> adapter.index & 1 == 0 && !adapter.is_up() {
                down = Some(adapter.index);
            }
            seen_ports |= 1 << adapter.index;
        }
        let (Some(port), Some(rdma)) = (down, &mut self.rdma) else { return Ok(()) };
        // A connection outlives a short outage. This rank must still speak before its peers give up on it.
        let patience = self.control.adapters().ports.options.retry_time().min(self.timeout) / 2;
        if rdma.down_since.insert(since.unwrap_or_else(Instant::now)).elapsed() < patience {
            return Ok(());
        }
        Err(self.explain_port_down(port))
    }

    fn explain_port_down(&self, port: usize) -> Error {
        let (roster, rank) = (self.control.roster(), self.control.rank());
        let message = format!(
            "{} has a port that is down; check its cable and its switch",
            roster.name_with_port(rank, port)
        );
        self.control.abort_state().abort(roster.global.blame(rank, ErrorKind::Connect, message))
    }

    /// Fails the communicator because a lane to `peer` has closed.
    #[cold]
    pub(super) fn explain_loss(&self, peer: u32) -> Error {
        let lanes = self.rdma.iter().flat_map(|rdma| &rdma.lanes).filter(|lane_id| lane_id.peer == peer);
        let mut connections = lanes.filter_map(|lane_id| self.rdma_connection(*lane_id));
        let Some((connection, fault)) = connections.find_map(|one| Some((one, one.failure()?))) else {
            return self.control.explain_loss(peer);
        };
        let adapter = connection.adapter();
        if !adapter.is_up() {
            return self.explain_port_down(adapter.index);
        }
        let failure = fault.clone().into();
        let (ranks, ports) = ([self.control.rank(), peer], [adapter.index, connection.peer_port]);
        self.control.abort_state().abort(explain_link_failure(self.control.roster(), ranks, ports, &failure))
    }

    pub(crate) fn rdma_counts(&self) -> RdmaCounts {
        let lanes = self.rdma.iter().flat_map(|rdma| &rdma.lanes);
        lanes
            .filter_map(|lane_id| self.rdma_connection(*lane_id))
            .fold(RdmaCounts::default(), |sum, one| sum + one.counts())
    }

    /// How this rank's adapters can reach its GPU's memory, of which `sample` is some, or why they should not.
    ///
    /// # Safety
    /// `sample` must be valid during the call.
    #[cfg(feature = "cuda")]
    pub(crate) unsafe fn check_gpu_direct(
        &self,
        sample: *mut [u8],
        dma_buf: Option<BorrowedFd<'_>>,
    ) -> Result<GpuRegistration, String> {
        let (roster, adapters) = (self.control.roster(), self.control.adapters());
        if !roster.is_all_rdma() || !self.rdma.as_ref().is_some_and(|rdma| rdma.rails.has_reached_all()) {
            return Err("some ranks reach each other by TCP".into());
        }
        match adapters.ports.options.gpu_direct {
            Some(false) => return Err("RINGTUNE_GPU_DIRECT is false".into()),
            None if !adapters.ports.are_beside_gpu => {
                return Err(
                    "no adapter shares a PCIe switch with the GPU; RINGTUNE_GPU_DIRECT=true overrides that"
                        .into(),
                );
            }
            _ => {}
        }
        let register = |port| {
            // SAFETY: the region is dropped at once.
            unsafe { GpuRegistration::register(&adapters.open(port)?, sample, dma_buf) }.map(|(_, way)| way)
        };
        let rails = roster.members[self.control.rank() as usize].rdma.rails();
        rails.map(register).reduce(Result::and).expect("a rank with ports has a rail")
    }

    /// Lets an open lane send from, and receive into, a GPU's staging slots. Says whether it does so without a copy.
    ///
    /// # Safety
    /// The memory must outlive the connections.
    #[cfg(feature = "cuda")]
    pub(crate) unsafe fn register_staging(
        &mut self,
        lane_id: LaneId,
        memory: *mut [u8],
        kind: StagingMemory<'_>,
    ) -> Result<bool, Error> {
        let (roster, rank) = (self.control.roster().clone(), self.control.rank());
        match (self.rdma_connection_mut(lane_id), kind) {
            (Some(connection), _) => {
                let ports = [connection.adapter().index, connection.peer_port];
                // SAFETY: the caller vouches for the memory.
                let registered =
                    unsafe { connection.register_staging(memory, kind) }.map_err(LinkFailure::Own);
                registered
                    .map(|()| true)
                    .map_err(|failure| explain_link_failure(&roster, [rank, lane_id.peer], ports, &failure))
            }
            (None, StagingMemory::Pinned) => Ok(false),
            (None, StagingMemory::Gpu { .. }) => {
                let problem = format!(
                    "is not reached by RDMA from {}, and TCP cannot carry GPU memory; mend the network, or set RINGTUNE_GPU_DIRECT=false",
                    roster.name(rank)
                );
                Err(roster.blame(lane_id.peer, ErrorKind::Connect, problem))
            }
        }
    }
}
