//! The part of a communicator that does not depend on where its buffers are.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use ringtune_core::{Backend, Profile, Setting};
use ringtune_telemetry::{Recorder, Ticket, Tracking};

use crate::call::{Call, CheckedCall, Extents, GroupOp, OpQueue, check_exchange};
use crate::control::{AbortState, ControlPlane, Membership, Roster, Subgroups};
use crate::planner::Planner;
use crate::recording::{call_record, start_recording};
use crate::transport::Connections;
use crate::{Error, ErrorKind};

/// What the CPU and the CUDA communicator share: who the ranks are, how each call is planned and numbered, and whether
/// the communicator has failed.
///
/// [`Self::connect`] makes one, together with the connections. Those stay apart from it, since on a GPU a thread of its
/// own drives them. A communicator passes each collective through [`Self::check_call`], asks the planner for a program,
/// runs that on its own executor, and gives any failure to [`Self::fail`].
pub(crate) struct CommunicatorCore {
    pub(crate) rank: u32,
    pub(crate) roster: Arc<Roster>,
    pub(crate) planner: Planner,
    /// All profiles that were given. A split communicator chooses among them again.
    pub(crate) profiles: Arc<[Profile]>,
    pub(crate) last_setting: Option<Setting>,
    pub(crate) subgroups: Subgroups,
    abort_state: Arc<AbortState>,
    /// The number of collective calls so far.
    calls: u64,
}

impl CommunicatorCore {
    /// Starts the control plane, and returns once all ranks are known to hold the same profile for `backend`.
    pub(crate) fn connect(
        membership: Membership,
        backend: Backend,
        profiles: Arc<[Profile]>,
        timeout: Duration,
    ) -> Result<(Self, Connections), Error> {
        let planner = Planner::new(backend, membership.rank, &membership.roster, &profiles)?;
        let (Membership { rank, roster, .. }, digest) =
            (&membership, planner.profile().map(Profile::content_digest));
        let (shape, place) = ([planner.shape.nodes, roster.ranks()], [*rank, roster.global.of(*rank)]);
        let recorder = start_recording(roster.id(), backend, shape, place, digest.as_deref());
        let control = ControlPlane::start(membership, digest, recorder, timeout)?;
        Ok((Self::new(&control, planner, profiles), Connections::new(control, timeout)))
    }

    pub(crate) fn new(control: &ControlPlane, planner: Planner, profiles: Arc<[Profile]>) -> Self {
        let (rank, roster, abort_state) =
            (control.rank(), control.roster().clone(), control.abort_state().clone());
        Self {
            rank,
            roster,
            planner,
            profiles,
            last_setting: None,
            subgroups: Subgroups::of(control),
            abort_state,
            calls: 0,
        }
    }

    /// Gives a collective its sequence number, and checks its arguments.
    #[inline(always)]
    pub(crate) fn check_call(&mut self, call: Call, extents: Extents) -> Result<CheckedCall, Error> {
        // A refused call counts too. Otherwise this rank's next call would pair up with the one that the others are in.
        self.calls += 1;
        let call = call.normalised();
        let operands = extents.check(call, self.rank, self.roster.ranks())?;
        Ok(CheckedCall { number: self.calls, call, receiver: 0, operands })
    }

    /// Checks each call of a group, and finds its queue.
    pub(crate) fn check_group(
        &mut self,
        operations: Vec<GroupOp>,
    ) -> Result<Vec<(OpQueue, CheckedCall)>, Error> {
        let (rank, ranks) = (self.rank, self.roster.ranks());
        let (mut checked, mut to_self, mut from_self) =
            (Vec::with_capacity(operations.len()), Vec::new(), Vec::new());
        let message = |queue, datatype, outgoing, incoming| {
            let [send, receive] = check_exchange(datatype, outgoing, incoming, rank, ranks)?;
            Ok((queue, send.or(receive).expect("one side was given")))
        };
        // It goes on after a refusal, so that every collective gets its number.
        for operation in operations {
            match operation {
                GroupOp::Collective(call, extents) => {
                    checked.push(self.check_call(call, extents).map(|call| (OpQueue::Collectives, call)))
                }
                GroupOp::Send(datatype, data, to) if to == rank => to_self.push((datatype, data)),
                GroupOp::Recv(datatype, data, from) if from == rank => from_self.push((datatype, data)),
                GroupOp::Send(datatype, data, to) => {
                    checked.push(message(OpQueue::To(to), datatype, Some((data, to)), None))
                }
                GroupOp::Recv(datatype, data, from) => {
                    checked.push(message(OpQueue::From(from), datatype, None, Some((data, from))))
                }
            }
        }
        let [sent, taken] =
            [&to_self, &from_self].map(|side| side.iter().map(|(datatype, (_, bytes))| (datatype, bytes)));
        if !sent.eq(taken) {
            let problem = "each Send to this rank itself needs a Recv of the same type and length";
            checked.push(Err(Error::invalid("group", problem)));
        }
        for ((datatype, sent), (_, taken)) in to_self.into_iter().zip(from_self) {
            checked.push(message(OpQueue::To(rank), datatype, Some((sent, rank)), Some((taken, rank))));
        }
        checked.into_iter().collect()
    }

    /// Fails if the communicator has, on any rank.
    #[inline]
    pub(crate) fn check(&self) -> Result<(), Error> {
        self.abort_state.check()
    }

    /// As [`Self::check`]. A watched job also records the `calls` that are refused, which show what this rank meant to do.
    #[inline]
    pub(crate) fn check_before<'a>(
        &self,
        calls: impl IntoIterator<Item = &'a CheckedCall>,
    ) -> Result<(), Error> {
        self.check().inspect_err(|_| {
            calls.into_iter().for_each(|call| _ = self.record(call, None, Tracking::Blocking))
        })
    }

    #[inline(always)]
    pub(crate) fn recorder(&self) -> Option<&Recorder> {
        self.abort_state.recorder.as_deref()
    }

    /// Records that this rank has made a call, if the job is watched.
    #[inline(always)]
    pub(crate) fn record(
        &self,
        call: &CheckedCall,
        setting: Option<Setting>,
        tracking: Tracking,
    ) -> Option<Ticket> {
        Some(self.recorder()?.enqueue(&call_record(call, self.rank, setting, tracking)))
    }

    /// Fails the communicator on every rank, and returns the first cause, which may be an earlier one.
    pub(crate) fn fail(&self, error: Error) -> Error {
        self.abort_state.abort(error)
    }

    pub(crate) fn abort_handle(&self) -> AbortHandle {
        AbortHandle {
            rank: self.rank,
            global_rank: self.roster.global.of(self.rank),
            abort_state: self.abort_state.clone(),
        }
    }
}

/// The public methods that are the same on both communicators. Each has a field `core`.
macro_rules! core_methods {
    () => {
        /// This rank, from 0.
        pub fn rank(&self) -> u32 {
            self.core.rank
        }

        /// The number of ranks.
        pub fn ranks(&self) -> u32 {
            self.core.roster.ranks()
        }

        /// The shape that a profile must have to apply.
        pub fn shape(&self) -> $crate::Shape {
            self.core.planner.shape
        }

        /// `Shm` if all ranks share memory, `Rdma` or `Tcp` if none do, and `Auto` for a mix.
        pub fn transport(&self) -> $crate::Transport {
            self.core.roster.transport()
        }

        /// The profile in use, if one of the given ones fits the job.
        pub fn profile(&self) -> Option<&$crate::Profile> {
            self.core.planner.profile()
        }

        /// What `collective` would run with on a whole buffer of `bytes`: the forced candidate, else
        /// the profile's rule, else the default.
        pub fn candidate_for(&self, collective: $crate::Collective, bytes: u64) -> $crate::Candidate {
            self.core.planner.candidate(collective, bytes)
        }

        /// What the latest call really ran with.
        pub fn last_setting(&self) -> Option<$crate::Setting> {
            self.core.last_setting
        }

        /// A handle that can end this communicator's calls.
        pub fn abort_handle(&self) -> $crate::AbortHandle {
            self.core.abort_handle()
        }
    };
}
pub(crate) use core_methods;

/// Ends a communicator's calls from another thread.
#[derive(Clone)]
pub struct AbortHandle {
    pub(crate) rank: u32,
    global_rank: u32,
    pub(crate) abort_state: Arc<AbortState>,
}

impl fmt::Debug for AbortHandle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "AbortHandle(rank {})", self.rank)
    }
}

impl AbortHandle {
    /// Fails the current call and all later ones, on every rank.
    pub fn abort(&self) {
        let message = format!("rank {} aborted the communicator", self.global_rank);
        self.abort_state
            .abort(Error::new(ErrorKind::Aborted, message).with_culprit(self.rank, self.global_rank));
    }
}
