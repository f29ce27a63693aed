//! Chooses the two ports that a lane to a peer runs between.

use std::collections::BTreeMap;
use std::time::Duration;

use ringtune_core::MAX_CHANNELS;

use crate::control::{ControlPlane, LinkFailure, LinkRequest, Roster};
use crate::lane::LaneId;
use crate::{Error, ErrorKind};

/// This rank's port and a peer's, each by its place among its rank's ports.
type PortPair = [usize; 2];
/// The pair that failed first, and how.
type RailFailure = (PortPair, LinkFailure);

/// Stripes a rank's channels over its rails, and remembers which of them reach which host.
///
/// Adapters that are up may still be on different networks, and some networks join only the same rail of each host. So
/// each pair of ports is probed before its first use.
#[derive(Default)]
pub(crate) struct RailChooser {
    /// By the peer's host, this rank's port, and the name of the peer's.
    probed: BTreeMap<(u32, usize, String), Result<(), LinkFailure>>,
    /// The hosts that no pair was found for. A failed probe takes seconds, so they are not probed again.
    unreachable: BTreeMap<u32, String>,
}

impl RailChooser {
    /// The ports for a lane, or why none reach the peer.
    pub(crate) fn choose(
        &mut self,
        control: &ControlPlane,
        LaneId { peer, lane }: LaneId,
        timeout: Duration,
    ) -> Result<Result<PortPair, Error>, Error> {
        let (roster, rank) = (control.roster(), control.rank());
        let theirs = &roster.members[peer as usize];
        if let Some(message) = self.unreachable.get(&theirs.host) {
            return Ok(Err(roster.global.blame(peer, ErrorKind::Connect, message)));
        }
        let known = self.probed.iter().filter(|((host, ..), result)| *host == theirs.host && result.is_ok());
        let known = known.filter_map(|((_, own, name), _)| {
            Some([*own, theirs.rdma.ports.iter().position(|one| one == name)?])
        });
        let tried =
            Vec::from_iter(candidates(roster, [rank, peer], lane % MAX_CHANNELS as usize).chain(known));
        let mut first_failure: Option<RailFailure> = None;
        for ports in tried {
            let key = (theirs.host, ports[0], theirs.rdma.ports[ports[1]].clone());
            if !self.probed.contains_key(&key) {
                let result = control.open_link(peer, LinkRequest { lane: None, ports }, timeout)?.map(drop);
                if let Err(failure) = &result {
                    tracing::warn!("{}", explain_link_failure(roster, [rank, peer], ports, failure));
                }
                self.probed.insert(key.clone(), result);
            }
            match &self.probed[&key] {
                Ok(()) => return Ok(Ok(ports)),
                Err(failure) => _ = first_failure.get_or_insert_with(|| (ports, failure.clone())),
            }
        }
        let (ports, failure) = first_failure.expect("a rank with ports has a rail");
        let error = explain_link_failure(roster, [rank, peer], ports, &failure);
        self.unreachable.insert(theirs.host, error.to_string());
        Ok(Err(error))
    }

    #[cfg(feature = "cuda")]
    pub(crate) fn has_reached_all(&self) -> bool {
        self.unreachable.is_empty()
    }
}

/// Best first: each rank's own rail for `channel`, the same rail on both hosts, and each rank's next rail.
fn candidates(roster: &Roster, ranks: [u32; 2], channel: usize) -> impl Iterator<Item = PortPair> {
    let [nearest, next] = [channel, channel + 1].map(|channel| ranks.map(|rank| roster.rail(rank, channel)));
    let [own, theirs] = ranks.map(|rank| &roster.members[rank as usize].rdma.ports);
    let same = theirs.iter().position(|name| *name == own[nearest[0]]).map(|theirs| [nearest[0], theirs]);
    [Some(nearest), same, Some(next)].into_iter().flatten()
}

pub(crate) fn explain_link_failure(
    roster: &Roster,
    [rank, peer]: [u32; 2],
    ports: PortPair,
    failure: &LinkFailure,
) -> Error {
    let [own, theirs] =
        [(rank, ports[0]), (peer, ports[1])].map(|(rank, port)| roster.name_with_port(rank, port));
    let (culprit, kind, message) = match failure {
        LinkFailure::Own(problem) => {
            (rank, ErrorKind::System, format!("{own} cannot connect to {theirs}: {problem}"))
        }
        LinkFailure::Peer(problem) => {
            (peer, ErrorKind::System, format!("{theirs} cannot connect to {own}: {problem}"))
        }
        LinkFailure::Unreachable(problem) => (
            peer,
            ErrorKind::Connect,
            format!(
                "{own} cannot reach {theirs} by RDMA: {problem}; check both ports, their GIDs and MTUs, and the switches between them"
            ),
        ),
    };
    roster.global.blame(culprit, kind, message)
}
