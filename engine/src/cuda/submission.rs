//! The path that every call takes: from raw addresses, through the planner, to launches.

use std::sync::Arc;

use cudarc::driver::sys::CUstream;
use ringtune_core::{Candidate, Collective, DataType, Protocol, ReduceOp};
use ringtune_schedule::BuiltinProgram;
use ringtune_telemetry::{Ticket, Tracking};

use super::communicator::Communicator;
use super::launcher::{CallOrder, LaunchPart};
use super::region::{DeviceBuffers, DeviceCall, Region};
use super::rounds;
use crate::call::{CheckedCall, Extents, OpQueue, check_exchange};
use crate::planner::CallPlan;
use crate::transport::MessageHeader;
use crate::{Call, Error, ErrorKind, average};

impl Communicator {
    /// Starts a collective on raw addresses, for a caller that does not use cudarc's slices.
    ///
    /// # Safety
    /// The buffers must be memory of this rank's GPU, and be used by nothing else until the stream has
    /// got past the call. The stream must be live.
    pub unsafe fn run(&mut self, call: Call, buffers: DeviceBuffers, stream: CUstream) -> Result<(), Error> {
        // SAFETY: the caller keeps the same contract.
        unsafe { self.run_all(&[DeviceCall::Collective(call, buffers)], stream) }
    }

    /// Starts a send to a rank, a receive from one, or both at once.
    ///
    /// # Safety
    /// As for [`Self::run`].
    pub unsafe fn exchange(
        &mut self,
        datatype: DataType,
        outgoing: Option<(Region, u32)>,
        incoming: Option<(Region, u32)>,
        stream: CUstream,
    ) -> Result<(), Error> {
        let side = |side: Option<(Region, u32)>| side.map(|(region, peer)| (region.extent(), peer));
        let [send, receive] =
            check_exchange(datatype, side(outgoing), side(incoming), self.rank(), self.ranks())?;
        let send = send.map(|checked| (OpQueue::To(checked.receiver), checked));
        let receive = receive.map(|checked| (OpQueue::From(checked.call.root), checked));
        // SAFETY: a sender's program only reads its region, and a receiver's only writes its own.
        unsafe { self.submit(send.into_iter().chain(receive).collect(), CallOrder::Total, stream) }
    }

    /// Starts sends to ranks and receives from ranks as one [group](Self::group).
    ///
    /// # Safety
    /// As for [`Self::run`].
    pub unsafe fn exchange_all(
        &mut self,
        datatype: DataType,
        outgoing: &[(Region, u32)],
        incoming: &[(Region, u32)],
        stream: CUstream,
    ) -> Result<(), Error> {
        let sends = outgoing.iter().map(|(region, to)| DeviceCall::Send(datatype, *region, *to));
        let receives = incoming.iter().map(|(region, from)| DeviceCall::Recv(datatype, *region, *from));
        // SAFETY: the caller keeps the same contract.
        unsafe { self.run_all(&Vec::from_iter(sends.chain(receives)), stream) }
    }

    /// Starts calls on raw addresses as one [group](Self::group).
    ///
    /// # Safety
    /// As for [`Self::run`].
    pub unsafe fn run_all(&mut self, calls: &[DeviceCall], stream: CUstream) -> Result<(), Error> {
        // SAFETY: the caller keeps the same contract.
        unsafe { self.run_in_order(calls, CallOrder::Total, stream) }
    }

    /// As [`Self::run_all`], for a caller that gives each queue of calls a stream of its own.
    ///
    /// # Safety
    /// As for [`Self::run`].
    #[doc(hidden)]
    pub unsafe fn run_in_order(
        &mut self,
        calls: &[DeviceCall],
        order: CallOrder,
        stream: CUstream,
    ) -> Result<(), Error> {
        let checked = self.core.check_group(calls.iter().copied().map(Into::into).collect())?;
        // SAFETY: the operands were checked, and the caller vouches for them and the stream.
        unsafe { self.submit(checked, order, stream) }
    }

    /// Reduces `input` into `output` on this GPU alone, with the collectives' kernel on its most channels.
    ///
    /// # Safety
    /// As for [`Self::run`].
    #[doc(hidden)]
    pub unsafe fn accumulate(
        &mut self,
        datatype: DataType,
        input: Region,
        output: Region,
        stream: CUstream,
    ) -> Result<(), Error> {
        let call = Call::new(Collective::AllReduce, datatype).op(ReduceOp::Sum);
        let operands =
            Extents::Separate(input.extent(), output.extent()).check(call, self.rank(), self.ranks())?;
        let candidate = Candidate {
            protocol: Some(Protocol::Simple),
            channels: Some(u32::MAX),
            ..Candidate::new(BuiltinProgram::accumulation().pattern.algorithm)
        };
        let checked = CheckedCall { number: 0, call, receiver: 0, operands };
        let plan = Arc::new(CallPlan::new(BuiltinProgram::accumulation()));
        let part = self.part(OpQueue::Collectives, checked, plan, candidate);
        self.check()?;
        let _current = self.launcher.context.enter()?;
        // SAFETY: as in `run`.
        unsafe {
            let stream = self.launcher.stream(stream)?;
            self.launcher.launch(&[part], Vec::new(), CallOrder::Total, &stream)
        }
    }

    fn part(
        &self,
        queue: OpQueue,
        checked: CheckedCall,
        plan: Arc<CallPlan>,
        candidate: Candidate,
    ) -> LaunchPart {
        let CheckedCall { number, call, operands, .. } = checked;
        let (_, bytes) = average::executed(call, operands.bytes);
        let partition =
            self.launcher.paths.queues.partition(call.collective, candidate, plan.program.blocking, bytes);
        let header = MessageHeader::new(number, call, operands.bytes, partition.setting);
        LaunchPart { queue, checked, plan, partition, header }
    }

    /// Starts all of `calls`, or none if one is refused.
    unsafe fn submit(
        &mut self,
        calls: Vec<(OpQueue, CheckedCall)>,
        order: CallOrder,
        stream: CUstream,
    ) -> Result<(), Error> {
        // The first fails only once the second does.
        let _ = self.check();
        self.core.check_before(calls.iter().map(|(_, checked)| checked))?;
        let mut parts = Vec::with_capacity(calls.len());
        for (queue, checked) in calls {
            let (plan, candidate) =
                self.core.planner.lowered(checked.call, checked.receiver, checked.operands.bytes)?;
            let part = self.part(queue, checked, plan, candidate);
            self.core.last_setting = Some(part.partition.setting);
            parts.push((queue, part.partition.setting.channels, part));
        }
        let launches =
            rounds::launches(parts, [self.rank(), self.ranks()], self.launcher.paths.queues.resident_blocks);
        // SAFETY: the caller vouches for the stream and the operands.
        let launched = self.launcher.context.enter().and_then(|_current| unsafe {
            let stream = self.launcher.stream(stream)?;
            launches.iter().try_for_each(|parts| {
                // A captured call has not been made, and its replays are not seen.
                let tickets = if stream.capture.is_none() { self.record(parts) } else { Vec::new() };
                self.launcher.launch(parts, tickets, order, &stream)
            })
        });
        launched.map_err(|error| self.fail_unless_refused(error))
    }

    /// After any error but a refusal, the peers would wait for a call that this rank has not made.
    pub(super) fn fail_unless_refused(&self, error: Error) -> Error {
        if error.kind() == ErrorKind::Invalid { error } else { self.core.fail(error) }
    }

    /// Records a launch's calls if the job is watched. They get tickets if their end will be seen.
    fn record(&self, parts: &[LaunchPart]) -> Vec<Ticket> {
        let Some(timer) = &self.launcher.shared.timer else { return Vec::new() };
        let tracking = if timer.has_room() { Tracking::Finishes } else { Tracking::Unseen };
        let tickets = parts
            .iter()
            .filter_map(|part| self.core.record(&part.checked, Some(part.partition.setting), tracking));
        tickets.filter(|_| tracking == Tracking::Finishes).collect()
    }
}
