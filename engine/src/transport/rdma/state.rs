//! What a rank keeps for all of its RDMA lanes together.

use std::sync::Arc;
use std::time::Instant;

use super::fallback::report_missing_ports;
use super::memory::CallMemory;
use super::rails::RailChooser;
use crate::control::ControlPlane;
use crate::lane::LaneId;

pub(crate) struct RdmaState {
    pub(crate) calls: Arc<CallMemory>,
    pub(crate) rails: RailChooser,
    /// Those that are open.
    pub(crate) lanes: Vec<LaneId>,
    /// When they were last checked, and since when one of their ports has been down.
    pub(crate) checked: Instant,
    pub(crate) down_since: Option<Instant>,
}

impl RdmaState {
    /// There is one if the rank has a peer to try RDMA with. If it should have and has not, that is reported.
    pub(crate) fn new(control: &ControlPlane) -> Option<Box<Self>> {
        let (roster, rank) = (control.roster(), control.rank());
        report_missing_ports(roster, rank);
        (0..roster.ranks()).any(|peer| peer != rank && roster.uses_rdma(rank, peer)).then(|| {
            let (calls, rails, lanes) = Default::default();
            Box::new(Self { calls, rails, lanes, checked: Instant::now(), down_since: None })
        })
    }
}
