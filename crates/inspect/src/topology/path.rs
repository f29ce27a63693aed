//! The way that data takes from a GPU to another device.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use super::Topology;
use super::parts::{Link, LinkKind, Pcie, Peer, Place, Speed};

/// How far a path goes, nearest first. The last five are `nvidia-smi`'s PIX, PXB, PHB, NODE and SYS.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum PathKind {
    /// NVLink, direct or through NVSwitches.
    NVLink,
    /// AMD's xGMI.
    Xgmi,
    /// Through one PCIe switch.
    Switch,
    /// Through several PCIe switches.
    Switches,
    /// Through a processor's PCIe host bridge.
    HostBridge,
    /// Through several host bridges of one socket.
    Socket,
    /// Through the link between sockets.
    CrossSocket,
}

/// A path, and the speed of its slowest link.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Path {
    /// How far it goes.
    pub kind: PathKind,
    /// How many NVLinks or xGMI links it has side by side.
    pub links: Option<u32>,
    /// The speed in GB/s each way, where the source gives one. The link between sockets is not counted.
    pub gb_per_second: Option<f64>,
}

impl Path {
    /// Less is better: any direct link before PCIe, and then the nearer path before the faster.
    pub(super) fn cost(&self) -> (PathKind, i64) {
        (self.kind.max(PathKind::Xgmi), -(self.gb_per_second.unwrap_or(0.0) * 100.0) as i64)
    }

    /// Without its speed, as in `NVLink x2`.
    pub fn name(&self) -> String {
        let kind = match self.kind {
            PathKind::NVLink => "NVLink",
            PathKind::Xgmi => "xGMI",
            PathKind::Switch => "one PCIe switch (PIX)",
            PathKind::Switches => "several PCIe switches (PXB)",
            PathKind::HostBridge => "a host bridge (PHB)",
            PathKind::Socket => "several host bridges (NODE)",
            PathKind::CrossSocket => "the link between sockets (SYS)",
        };
        self.links.map_or(kind.into(), |count| format!("{kind} x{count}"))
    }

    fn over(link: &Link) -> Self {
        let kind = if link.kind == LinkKind::Xgmi { PathKind::Xgmi } else { PathKind::NVLink };
        Self { kind, links: Some(link.count), gb_per_second: Some(link.gb_per_second()) }
    }
}

impl Display for Path {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let bound = if self.kind >= PathKind::HostBridge { "at most " } else { "" };
        formatter.write_str(&self.name())?;
        self.gb_per_second.map_or(Ok(()), |speed| write!(formatter, ", {bound}{}", Speed(speed)))
    }
}

/// Where a path from a GPU leads.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum End {
    Gpu(usize),
    Nic(usize),
}

impl Topology {
    /// The best path between two places in [`Self::gpus`].
    pub fn gpu_path(&self, one: usize, other: usize) -> Path {
        let (low, high) = (one.min(other), one.max(other));
        let switched = self.link(low, Peer::NVSwitch).zip(self.link(high, Peer::NVSwitch));
        let switched = switched
            .map(|(one, other)| if one.gb_per_second() <= other.gb_per_second() { one } else { other });
        let linked = self.link(low, Peer::Gpu(high)).into_iter().chain(switched).map(Path::over);
        linked.min_by_key(Path::cost).unwrap_or_else(|| self.pcie_path(low, End::Gpu(high)))
    }

    pub(super) fn pcie_path(&self, gpu: usize, end: End) -> Path {
        if let Some(kind) = self.stated.get(&(gpu, end)) {
            return Path { kind: *kind, links: None, gb_per_second: None };
        }
        let (own, (place, pcie)) = (&self.gpus[gpu], self.attachment(end));
        let [mut ours, mut theirs] = [own.place, place].map(|place| self.switches_above(place));
        let mut has_common_switch = false;
        while !ours.is_empty() && ours.last() == theirs.last() {
            has_common_switch = ours.pop() == theirs.pop();
        }
        let kind = match has_common_switch {
            true if ours.is_empty() && theirs.is_empty() => PathKind::Switch,
            true => PathKind::Switches,
            false if own.place.socket == place.socket => PathKind::HostBridge,
            false => PathKind::CrossSocket,
        };
        let links =
            ours.iter().chain(&theirs).map(|switch| self.switches[*switch].pcie).chain([own.pcie, pcie]);
        Path {
            kind,
            links: None,
            gb_per_second: links.flatten().map(|link| link.gb_per_second).reduce(f64::min),
        }
    }

    fn attachment(&self, end: End) -> (Place, Option<Pcie>) {
        match end {
            End::Gpu(gpu) => (self.gpus[gpu].place, self.gpus[gpu].pcie),
            End::Nic(nic) => (self.nics[nic].place, self.nics[nic].pcie),
        }
    }

    /// Nearest first.
    fn switches_above(&self, place: Place) -> Vec<usize> {
        std::iter::successors(place.switch, |switch| self.switches[*switch].place.switch).collect()
    }
}
