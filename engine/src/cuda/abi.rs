//! What the host and the kernels share. `kernels/abi.h` says the same in C++, with shorter names.

use std::sync::atomic::{AtomicU32, AtomicU64};

use bytemuck::{Pod, Zeroable};
use cudarc::driver::sys::CUdeviceptr;
use ringtune_core::Collective;
use ringtune_schedule::{GpuQueues, LL_SLOT_BYTES, QUEUE_DEPTH};

pub(super) const NOBODY: u32 = u32::MAX;

/// Send and Recv have lanes of their own, after the collectives'.
const COLLECTIVE_LANES: usize = 64;
pub(super) const LANES: usize = COLLECTIVE_LANES + 8;

pub(super) const fn first_lane(collective: Collective) -> usize {
    if matches!(collective, Collective::SendRecv) { COLLECTIVE_LANES } else { 0 }
}

/// A lane's flags are the count of messages that the peer has taken, then a header for each slot.
/// Unless it leads to a socket, the LL protocol's slots follow.
pub(super) const HEADER_BYTES: usize = 128;
pub(super) const LINES_OFFSET: usize = 1024;
const LANE_FLAG_BYTES: usize = LINES_OFFSET + QUEUE_DEPTH * 2 * LL_SLOT_BYTES;

/// The memory that one rank receives from one peer of its host in: all lanes' flags, then their slots.
#[derive(Clone, Copy)]
pub(super) struct Inbox(pub(super) GpuQueues);

impl Inbox {
    /// The part that must start as zeros.
    pub(super) const FLAG_BYTES: usize = LANES * LANE_FLAG_BYTES;

    fn slot_bytes(self, lane: usize) -> usize {
        let collective = if lane < COLLECTIVE_LANES { Collective::AllReduce } else { Collective::SendRecv };
        let (queues, channel) =
            (GpuQueues { resident_blocks: u32::MAX, ..self.0 }, (lane - first_lane(collective)) as u32);
        if channel < queues.channels(collective) { queues.slot_bytes(collective, channel) } else { 0 }
    }

    fn slots_offset(self, lane: usize) -> usize {
        Self::FLAG_BYTES + (0..lane).map(|earlier| QUEUE_DEPTH * self.slot_bytes(earlier)).sum::<usize>()
    }

    pub(super) fn bytes(self) -> usize {
        self.slots_offset(LANES)
    }

    /// Each lane's link, for inboxes at these addresses.
    pub(super) fn device_links(self, own: CUdeviceptr, theirs: CUdeviceptr) -> [DeviceLink; LANES] {
        std::array::from_fn(|lane| {
            let (flags, slots) = ((lane * LANE_FLAG_BYTES) as u64, self.slots_offset(lane) as u64);
            DeviceLink {
                own_flags: own + flags,
                peer_flags: theirs + flags,
                own_slots: own + slots,
                peer_slots: theirs + slots,
                slot_bytes: self.slot_bytes(lane) as u32,
                has_lines: 1,
                counters: [0; 2],
            }
        })
    }
}

/// One lane to one peer.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct DeviceLink {
    pub(super) own_flags: CUdeviceptr,
    pub(super) peer_flags: CUdeviceptr,
    pub(super) own_slots: CUdeviceptr,
    pub(super) peer_slots: CUdeviceptr,
    pub(super) slot_bytes: u32,
    pub(super) has_lines: u32,
    /// The messages sent and received, which the kernels keep from launch to launch.
    pub(super) counters: [u32; 2],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct DeviceStep {
    pub(super) from: u32,
    pub(super) to: u32,
    pub(super) lag: u32,
    pub(super) pieces: u32,
    pub(super) completes: u32,
    /// The block whose slice is as long as the first piece.
    pub(super) measured_block: u32,
    /// The source, the operand and the store: each a buffer's number, or 0, and a first block.
    pub(super) places: [[u32; 2]; 3],
}

/// One program on one pair of buffers.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct DeviceWork {
    pub(super) steps: CUdeviceptr,
    /// The share that each block stands for, in the buffers whose numbers are bits of `shared_buffers`.
    pub(super) shares: CUdeviceptr,
    pub(super) input: CUdeviceptr,
    pub(super) output: CUdeviceptr,
    pub(super) bytes: u64,
    pub(super) block_bytes: u64,
    pub(super) rounds: u64,
    pub(super) header: [u64; 3],
    pub(super) slice_bytes: u32,
    pub(super) step_count: u32,
    pub(super) last_lag: u32,
    pub(super) channels: u32,
    pub(super) first_lane: u32,
    pub(super) scratch_blocks: u32,
    pub(super) shared_buffers: u32,
    pub(super) is_ll: u32,
}

/// What a launch does. An integer average takes one of each.
#[derive(Clone, Copy)]
#[repr(u32)]
pub(super) enum LaunchPhase {
    Collective,
    Widen,
    Narrow,
}

/// The programs that one launch can run side by side: enough for a Send to and a Recv from each of 8 GPUs.
pub(super) const MAX_WORKS: usize = 16;

/// A kernel's one argument.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct LaunchArguments {
    pub(super) work: [DeviceWork; MAX_WORKS],
    /// [`LANES`] links for each rank.
    pub(super) links: CUdeviceptr,
    pub(super) scratch: CUdeviceptr,
    pub(super) status: CUdeviceptr,
    /// A word on the GPU, which is cheaper for each launch to read than the status.
    pub(super) has_failed: CUdeviceptr,
    pub(super) timeout_nanos: u64,
    pub(super) datatype: u32,
    pub(super) op: u32,
    pub(super) ranks: u32,
    pub(super) phase: LaunchPhase,
}

impl LaunchArguments {
    /// Each channel of each program is a block.
    pub(super) fn blocks(&self) -> u32 {
        self.work.iter().map(|work| work.channels).sum()
    }
}

/// Values of [`KernelStatus::ending`]. Any other means that a kernel obeyed `abort`.
pub(super) const RUNNING: u32 = 0;
pub(super) const TIMED_OUT: u32 = 2;
pub(super) const MISMATCHED: u32 = 3;

/// In pinned host memory.
#[repr(C)]
pub(super) struct KernelStatus {
    /// The host sets it to end every wait.
    pub(super) abort: AtomicU32,
    /// The host sets it to let kernels that have given up end.
    pub(super) may_end: AtomicU32,
    /// The peer that a kernel has long been waiting for.
    pub(super) awaited: AtomicU32,
    /// It is set before any kernel ends early, which can be before `ending` is.
    pub(super) has_stopped: AtomicU32,
    /// Why a kernel gave up. Writing it publishes the rest.
    pub(super) ending: AtomicU32,
    pub(super) peer: AtomicU32,
    pub(super) theirs: [AtomicU64; 3],
    pub(super) ours: [AtomicU64; 3],
}
