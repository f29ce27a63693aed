//! The calls that are in flight on one communicator.

use std::collections::{BTreeMap, VecDeque};

use ringtune_core::Collective;
use ringtune_telemetry::{Ticket, Tracking};

use crate::Error;
use crate::average::{WideBuffer, Widening};
use crate::call::{CheckedCall, GroupOp, OpQueue};
use crate::communicator_core::CommunicatorCore;
use crate::executor::{Advance, CallKey, Execution, Need, PreparedCall};
use crate::lane::{LaneId, first_lane};
use crate::pages::Pages;
use crate::transport::{Connections, MessageHeader};
use crate::waiter::PendingCalls;

impl OpQueue {
    /// Whether a lane's pending sends are this queue's.
    fn has_sent_to(self, lane_id: &LaneId) -> bool {
        match lane_id.lane < first_lane(Collective::SendRecv) {
            true => self == Self::Collectives,
            false => self == Self::To(lane_id.peer),
        }
    }
}

struct PendingOp {
    /// The number of its group.
    group: u64,
    execution: Execution<PreparedCall>,
    /// What an integer average runs on.
    wide: Option<WideBuffer>,
    ticket: Option<Ticket>,
}

/// The calls of groups and of non-blocking communicators, from [`Self::submit`] until they have ended.
///
/// The first calls of all queues advance side by side, so a Send that waits for its Recv holds up nothing else. The
/// caller tags each group with a `T`, and gets that back from [`Self::take_finished`].
pub(crate) struct PendingOps<T> {
    /// An empty queue is removed.
    queues: BTreeMap<OpQueue, VecDeque<PendingOp>>,
    /// By number, each with its tag and its count of unfinished calls.
    groups: BTreeMap<u64, (T, usize)>,
    submitted: u64,
    finished_tags: Vec<T>,
}

// SAFETY: its addresses are those of operations, and of the scratch memory of the communicator that it moves with.
unsafe impl<T: Send> Send for PendingOps<T> {}

impl<T> Default for PendingOps<T> {
    fn default() -> Self {
        Self { queues: BTreeMap::new(), groups: BTreeMap::new(), submitted: 0, finished_tags: Vec::new() }
    }
}

impl<T> PendingOps<T> {
    /// Starts all of `operations`, or none.
    ///
    /// # Safety
    /// Their memory must stay valid until `tag` has finished or been abandoned. `scratch` must outlive `self`, and its
    /// communicator must make no other call while any of these is in flight.
    pub(crate) unsafe fn submit(
        &mut self,
        core: &mut CommunicatorCore,
        scratch: &Pages,
        operations: Vec<GroupOp>,
        tracking: Tracking,
        tag: T,
    ) -> Result<(), Error> {
        let calls = core.check_group(operations);
        core.check_before(calls.iter().flatten().map(|(_, checked)| checked))?;
        let calls = calls?;
        let mut ops = Vec::with_capacity(calls.len());
        for &(queue, checked) in &calls {
            let prepared = PreparedCall::new(&mut core.planner, CallKey::of(&checked))?;
            core.last_setting = Some(prepared.setting());
            let CheckedCall { number, call, operands, .. } = checked;
            let mut wide = Widening::of(call, operands, core.rank, core.roster.ranks()).map(WideBuffer::new);
            let operands = wide.as_mut().map_or(operands, WideBuffer::operands);
            // SAFETY: the operands were checked. Only collectives use the scratch memory, and they run one at a time.
            let execution = unsafe { Execution::new(prepared, number, operands, scratch) };
            ops.push((queue, PendingOp { group: self.submitted, execution, wide, ticket: None }));
        }
        for ((_, op), (_, checked)) in ops.iter_mut().zip(&calls) {
            op.ticket = core.record(checked, Some(op.execution.setting()), tracking);
        }
        match ops.len() {
            0 => self.finished_tags.push(tag),
            calls => drop(self.groups.insert(self.submitted, (tag, calls))),
        }
        self.submitted += 1;
        ops.into_iter().for_each(|(queue, op)| self.queues.entry(queue).or_default().push_back(op));
        Ok(())
    }

    /// The groups that have ended since this was last asked.
    pub(crate) fn take_finished(&mut self) -> impl Iterator<Item = T> {
        self.finished_tags.drain(..)
    }

    /// Gives up the groups that have not ended.
    pub(crate) fn abandon(&mut self) -> impl Iterator<Item = T> + use<T> {
        self.queues.clear();
        std::mem::take(&mut self.groups).into_values().map(|(tag, _)| tag)
    }
}

impl<T> PendingCalls for PendingOps<T> {
    fn advance(&mut self, connections: &mut Connections) -> Result<Advance, Error> {
        let mut has_moved = connections.progress()?;
        for (queue, ops) in &mut self.queues {
            while let Some(PendingOp { group, execution, wide, ticket }) = ops.front_mut() {
                if let Some(wide) = wide {
                    // SAFETY: the caller of `submit` vouches for the input, and earlier collectives have ended.
                    unsafe { wide.load() };
                }
                let progress = execution.advance(connections)?;
                has_moved |= progress == Advance::Moved;
                if progress != Advance::Done
                    || connections.pending_sends().iter().any(|lane_id| queue.has_sent_to(lane_id))
                {
                    break;
                }
                execution.end(connections);
                if let Some(wide) = wide {
                    // SAFETY: the caller of `submit` vouches for the output.
                    unsafe { wide.store(connections.control.roster().ranks()) };
                }
                if let Some((recorder, ticket)) = connections.control.recorder().zip(*ticket) {
                    recorder.finish(ticket);
                }
                let (_, open) =
                    self.groups.get_mut(group).expect("a group stays until its last call has ended");
                *open -= 1;
                if *open == 0 {
                    self.finished_tags.extend(self.groups.remove(group).map(|(tag, _)| tag));
                }
                ops.pop_front();
                has_moved = true;
            }
        }
        self.queues.retain(|_, ops| !ops.is_empty());
        Ok(match (self.queues.is_empty(), has_moved) {
            (true, _) => Advance::Done,
            (false, true) => Advance::Moved,
            (false, false) => Advance::Blocked,
        })
    }

    fn needs(&self) -> impl Iterator<Item = (LaneId, Need)> {
        self.queues.values().filter_map(VecDeque::front).flat_map(|op| op.execution.needs())
    }

    fn header(&self) -> MessageHeader {
        self.queues.values().find_map(VecDeque::front).expect("something is in flight").execution.header()
    }
}
