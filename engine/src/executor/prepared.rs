//! What is worked out once for all calls with the same arguments.

use std::sync::Arc;

use ringtune_core::{Collective, Setting};
use ringtune_schedule::{Buffer, Partition, slot_bytes};

use crate::call::CheckedCall;
use crate::kernels::ReduceKernels;
use crate::lane::first_lane;
use crate::planner::{CallPlan, Planner};
use crate::transport::{MIN_BYPASS_BYTES, MessageHeader};
use crate::{Call, Error, average};

/// One round of all channels fits the first channel's slot, and a message holds at least half of
/// a program's blocks.
pub(crate) const SCRATCH_BYTES: usize = 2 * slot_bytes(Collective::AllReduce, 0);

/// The arguments that decide how a call runs. Calls that differ only in their addresses share one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct CallKey {
    pub(crate) call: Call,
    pub(crate) receiver: u32,
    /// The whole buffer.
    pub(crate) bytes: usize,
}

impl CallKey {
    #[inline(always)]
    pub(crate) fn of(checked: &CheckedCall) -> Self {
        Self { call: checked.call, receiver: checked.receiver, bytes: checked.operands.bytes }
    }
}

/// All that can be worked out from a [`CallKey`]: the program, the cut of the buffer, and the kernels.
pub(crate) struct PreparedCall {
    pub(crate) key: CallKey,
    pub(super) plan: Arc<CallPlan>,
    pub(super) partition: Partition,
    pub(super) kernels: ReduceKernels,
    pub(super) header: MessageHeader,
    pub(super) first_lane: usize,
    pub(super) ranks: u32,
    /// Whether the blocks of a span lie side by side, and so move as one piece.
    pub(super) contiguous: bool,
    pub(super) streams_stores: bool,
    /// Of this rank's input and output.
    pub(super) lengths: [usize; 2],
    /// Whether any message is long enough to bypass its slot.
    pub(super) has_long_messages: bool,
    /// Whether this rank has a core to itself.
    pub(super) may_spin: bool,
}

impl PreparedCall {
    pub(crate) fn new(planner: &mut Planner, key: CallKey) -> Result<Self, Error> {
        let CallKey { call, receiver, bytes } = key;
        let (plan, candidate) = planner.lowered(call, receiver, bytes)?;
        let (executed, executed_bytes) = average::executed(call, bytes);
        let (paths, element) = (planner.paths, executed.datatype.bytes());
        let partition = Partition::new(
            call.collective,
            candidate,
            plan.program.blocking,
            paths,
            executed_bytes / element,
            element,
        );
        let scratch_bytes = partition.setting.channels as usize * plan.scratch_blocks * partition.slice_bytes;
        assert!(scratch_bytes <= SCRATCH_BYTES, "partial results must fit the scratch memory");
        let length = |buffer| match plan.program.blocks_of(plan.program.rank(), buffer) {
            0 => 0,
            blocks if blocks == plan.program.blocking.blocks => partition.bytes,
            _ => partition.block_bytes,
        };
        Ok(Self {
            lengths: [Buffer::Input, Buffer::Output].map(length),
            has_long_messages: partition.slice_bytes * plan.program.blocking.widest as usize
                >= MIN_BYPASS_BYTES,
            may_spin: !planner.is_crowded,
            contiguous: partition.rounds == 1 && plan.program.blocks_are_in_order(),
            streams_stores: partition.streams_stores(paths),
            header: MessageHeader::new(0, call, bytes, partition.setting),
            kernels: ReduceKernels::choose(executed.datatype, executed.op),
            first_lane: first_lane(call.collective),
            key,
            plan,
            partition,
            ranks: planner.shape.ranks,
        })
    }

    pub(crate) fn setting(&self) -> Setting {
        self.partition.setting
    }
}
