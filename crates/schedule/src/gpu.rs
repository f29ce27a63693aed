//! The queues between GPUs, and how a buffer is cut to fit them.

use ringtune_core::{Backend, Candidate, Collective, Protocol, Setting, Size};

use crate::{Blocking, Partition, slot_bytes};

/// What a GPU thread moves at once. Slices are multiples of it, and are padded to it in a message.
pub const VECTOR_BYTES: usize = 16;
/// The data in one slot of the LL protocol, which takes twice that with its flags.
pub const LL_SLOT_BYTES: usize = 8 << 10;

const MAX_SLOT: usize = 256 << 10;
/// One round of all channels.
const ROUND_BUDGET: usize = 4 << 20;
const SEND_RECV_CHANNELS: u32 = 8;
/// Without a setting, LL is used up to this size, and a channel is added for each so many bytes of a block.
const MAX_DEFAULT_LL: usize = 64 << 10;
const BYTES_PER_DEFAULT_CHANNEL: [usize; 2] = [2 << 10, 32 << 10];
const MAX_DEFAULT_CHANNELS: u32 = 32;

/// What the slowest pair of ranks in a job allows. All ranks cut their buffers by the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct GpuQueues {
    /// Whether some queues are in pinned host memory, where they are no larger than the CPU's.
    pub are_narrow: bool,
    /// Whether LL can be used. A socket gains nothing from it.
    pub have_ll: bool,
    /// The most blocks that every rank's GPU can run at once.
    pub resident_blocks: u32,
}

impl GpuQueues {
    /// The largest queues that there are.
    pub const WIDEST: Self = Self { are_narrow: false, have_ll: true, resident_blocks: u32::MAX };

    /// The most channels for `collective`. A send and a receive must fit the GPU together.
    pub fn channels(self, collective: Collective) -> u32 {
        let backend = if self.are_narrow { Backend::Cpu } else { Backend::Cuda };
        match collective {
            Collective::SendRecv => SEND_RECV_CHANNELS.min(self.resident_blocks / 2),
            _ => backend.max_channels().min(self.resident_blocks),
        }
    }

    /// The size of a Simple slot on `channel`, counted from 0.
    pub fn slot_bytes(self, collective: Collective, channel: u32) -> usize {
        let wide = MAX_SLOT.min(ROUND_BUDGET / (channel + 1).next_power_of_two() as usize);
        if self.are_narrow { wide.min(slot_bytes(collective, channel)) } else { wide }
    }

    /// The most that a program's partial results take. A message holds at least half of its blocks.
    pub const SCRATCH_BYTES: usize = 2 * ROUND_BUDGET;

    /// Cuts a whole buffer of `bytes` as `candidate` asks, within these queues' limits.
    pub fn partition(
        self,
        collective: Collective,
        candidate: Candidate,
        blocking: Blocking,
        bytes: usize,
    ) -> Partition {
        let least_message = blocking.widest as usize * VECTOR_BYTES;
        let wants_ll =
            candidate.protocol.map_or(bytes <= MAX_DEFAULT_LL, |protocol| protocol == Protocol::LL);
        let is_ll = wants_ll && self.have_ll && least_message <= LL_SLOT_BYTES;
        let slot =
            |channels: u32| if is_ll { LL_SLOT_BYTES } else { self.slot_bytes(collective, channels - 1) };
        let unit = if collective.has_shares() { 1 } else { VECTOR_BYTES };
        let block = bytes.div_ceil(blocking.blocks as usize).next_multiple_of(unit);

        let worthwhile = block * blocking.widest as usize / BYTES_PER_DEFAULT_CHANNEL[usize::from(!is_ll)];
        let usual = worthwhile.clamp(1, MAX_DEFAULT_CHANNELS as usize) as u32;
        let mut channels = candidate.channels.unwrap_or(usual).min(self.channels(collective));
        while channels > 1 && slot(channels) < least_message {
            channels -= 1;
        }
        let chunk = candidate.chunk_bytes.map_or(usize::MAX, |chunk| chunk.0 as usize).min(slot(channels));
        let longest_slice = (chunk / least_message).max(1) * VECTOR_BYTES;
        let slice = block.div_ceil(channels as usize).next_multiple_of(VECTOR_BYTES).min(longest_slice);
        let rounds = if slice == 0 { 1 } else { block.div_ceil(slice) };
        let setting = Setting {
            algorithm: candidate.algorithm,
            protocol: if is_ll { Protocol::LL } else { Protocol::Simple },
            channels: rounds.min(channels as usize) as u32,
            chunk_bytes: Some(Size((slice * blocking.widest as usize) as u64)),
            settings: candidate.settings.without_streaming(),
        };
        Partition { bytes, block_bytes: block, slice_bytes: slice, rounds, setting }
    }
}
