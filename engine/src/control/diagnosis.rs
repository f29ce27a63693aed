//! Finds the rank at fault for a lost connection or a stall, by probing the peers.

use std::fmt::Display;
use std::io;
use std::time::Duration;

use ringtune_diagnosis::{Culprit, FindingCode, RankState, Stall, follow_waits};

use super::abort::DEATH_DELAY;
use super::plane::ControlPlane;
use super::roster::Roster;
use super::server::{ConnectPurpose, ProbeReply};
use super::socket::{Deadline, TICK, means_gone};
use crate::{Error, ErrorKind};

/// A living rank answers from a thread of its own, well within this.
const PROBE_TIME: Duration = Duration::from_millis(750);
const DIAGNOSIS_TIME: Duration = Duration::from_secs(3);

impl ControlPlane {
    fn probe(&self, peer: u32) -> io::Result<ProbeReply> {
        let deadline = Deadline::after(PROBE_TIME).or_when(&self.abort_state.is_aborted);
        self.dial(peer, ConnectPurpose::Probe, deadline)?.receive(deadline)
    }

    pub(crate) fn has_left(&self, peer: u32) -> bool {
        self.probe(peer).is_err_and(|error| means_gone(&error))
    }

    fn blame(&self, kind: ErrorKind, rank: u32, what: impl Display) -> Error {
        self.abort_state.abort(self.roster.blame(rank, kind, what))
    }

    /// Fails the communicator because `peer` has closed its end.
    #[cold]
    pub(crate) fn explain_loss(&self, peer: u32) -> Error {
        // The peer may have left because of another's failure, and rank 0 will soon say whose.
        let grace = Deadline::after(2 * DEATH_DELAY).or_when(&self.abort_state.is_aborted);
        while !grace.has_passed() {
            std::thread::sleep(TICK / 4);
        }
        let root_is_silent = || self.probe(0).is_err_and(|error| error.kind() == io::ErrorKind::TimedOut);
        if self.rank != 0 && peer != 0 && root_is_silent() {
            return self.blame(
                ErrorKind::Timeout,
                0,
                format!("is frozen or unreachable, and rank {} has left", self.roster.global.of(peer)),
            );
        }
        self.blame(
            ErrorKind::PeerLost,
            peer,
            format!("has died or left while rank {} needed it", self.global_rank()),
        )
    }

    /// Fails the communicator because `activity` has waited for `peer` for the whole `timeout`.
    #[cold]
    pub(crate) fn explain_stall(&self, peer: u32, activity: &dyn Display, timeout: Duration) -> Error {
        let mut stalled =
            format!("rank {} made no progress for {timeout:?} in {activity}", self.global_rank());
        // The timeout may pass before an adapter's retries run out.
        if peer != self.rank && self.roster.uses_rdma(self.rank, peer) {
            stalled += &format!("; {} waited for {}", self.roster.name(self.rank), self.roster.name(peer));
        }
        let deadline = Deadline::after(DIAGNOSIS_TIME);
        let state_of = |peer| match self.probe(peer) {
            Ok(ProbeReply { failure: Some(failure), .. }) => Err(failure),
            Ok(ProbeReply { awaited: Some(next), .. })
                if next < self.roster.ranks() && !deadline.has_passed() =>
            {
                Ok(RankState::WaitsFor(next))
            }
            Ok(ProbeReply { awaited: Some(_), .. }) => Ok(RankState::Waits),
            Ok(_) => Ok(RankState::Running),
            Err(error) if means_gone(&error) => Ok(RankState::Gone),
            Err(_) => Ok(RankState::Silent),
        };
        let Roster { global, members, .. } = &*self.roster;
        let locate = |rank: u32| Culprit {
            rank: Some(global.of(rank)),
            ..Culprit::host(&members[rank as usize].contact.hostname)
        };
        self.abort_state.abort(match follow_waits(self.rank, peer, state_of, locate) {
            Ok(Stall { rank, finding }) if finding.code == FindingCode::RankDied => self.explain_loss(rank),
            Ok(Stall { rank, finding }) => {
                global.blame(rank, ErrorKind::Timeout, format!("{}; {stalled}", finding.summary))
            }
            Err(failure) => failure,
        })
    }
}
