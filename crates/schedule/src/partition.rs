//! How a buffer is cut into blocks, slices, rounds and channels.

use std::ops::Range;

use ringtune_core::{Algorithm, Candidate, Collective, Paths, Protocol, Setting, Size, Switches};

use crate::Layout;
use crate::defaults::{DEFAULT_CHANNELS, DEFAULT_STREAMING_BYTES, default_chunk_for};

/// The messages that a rank can send to one peer on one channel before the peer takes any.
pub const QUEUE_DEPTH: usize = 4;

/// Streaming stores end with a wait for memory, which a shorter message cannot make up for.
pub const MIN_STREAMED_MESSAGE: usize = 4 << 10;
/// A smaller output fits any processor's cache.
const MIN_STREAMED_OUTPUT: usize = 1 << 20;

/// The size of a queue slot on `channel`, counted from 0.
///
/// Slots halve as the channel count doubles. That keeps one round of all channels within a fixed
/// budget, and all sixteen channels' queues within three times the size of the first.
pub const fn slot_bytes(collective: Collective, channel: u32) -> usize {
    round_budget(collective) / (channel + 1).next_power_of_two() as usize
}

const fn round_budget(collective: Collective) -> usize {
    // Send and Recv have queues of their own, which must fit in what the collectives' leave over.
    if matches!(collective, Collective::SendRecv) { 256 << 10 } else { 512 << 10 }
}

/// How an algorithm divides the whole buffer. It is the same on every rank.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Blocking {
    /// The number of blocks.
    pub blocks: u32,
    /// The most blocks in one message.
    pub widest: u32,
}

impl Blocking {
    /// The blocking of `algorithm` for `collective` on the ranks of `layout`.
    pub fn of(collective: Collective, algorithm: Algorithm, layout: &Layout) -> Self {
        if (collective, algorithm) == (Collective::AllReduce, Algorithm::Hierarchical) {
            let (groups, smallest) = (layout.groups().count(), layout.groups().map(<[u32]>::len).min());
            return Self { blocks: (groups * smallest.unwrap_or(1)) as u32, widest: groups as u32 };
        }
        let ranks = layout.ranks();
        let blocks = match algorithm {
            _ if collective.has_shares() => ranks,
            Algorithm::Ring | Algorithm::TwoShot => ranks,
            Algorithm::HalvingDoubling => 1 << ranks.ilog2(),
            Algorithm::DoubleBinaryTree => ranks.min(2),
            _ => 1,
        };
        let widest = match algorithm {
            // Beyond a power of two, the extra ranks hand over their whole buffer.
            Algorithm::RecursiveDoubling | Algorithm::RecursiveHalving | Algorithm::HalvingDoubling => {
                if ranks.is_power_of_two() {
                    blocks.div_ceil(2)
                } else {
                    blocks
                }
            }
            _ => 1,
        };
        Self { blocks, widest }
    }
}

/// The cut of one call's buffer. Lengths are in bytes, and always whole elements.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Partition {
    /// The whole buffer.
    pub bytes: usize,
    /// A block. Where blocks do not divide the buffer, the last ones are short or empty.
    pub block_bytes: usize,
    /// The part of a block that one round handles.
    pub slice_bytes: usize,
    /// The number of rounds. An empty buffer has one, so that ranks still meet and compare calls.
    pub rounds: usize,
    /// What runs. Round `r` goes to channel `r % channels`.
    pub setting: Setting,
}

impl Partition {
    /// Cuts `elements` elements of `element_bytes` each as `candidate` asks, within the queues' limits.
    pub fn new(
        collective: Collective,
        candidate: Candidate,
        blocking: Blocking,
        paths: Paths,
        elements: usize,
        element_bytes: usize,
    ) -> Self {
        // The shortest message that an algorithm can send has one element of each of its blocks.
        let least_message = blocking.widest as usize * element_bytes;
        let mut channels = candidate.channels.unwrap_or(DEFAULT_CHANNELS);
        while channels > 1 && slot_bytes(collective, channels - 1) < least_message {
            channels -= 1;
        }
        let chunk = candidate.chunk_bytes.map_or_else(
            || default_chunk_for(collective, (elements * element_bytes) as u64, paths),
            |chunk| chunk.0,
        );
        let chunk = (chunk as usize).min(slot_bytes(collective, channels - 1));
        let mut longest_slice = chunk / least_message;
        if longest_slice >= 64 {
            // Keeps slices on cache-line boundaries.
            longest_slice -= longest_slice % 64;
        }
        let mut block = elements.div_ceil(blocking.blocks as usize);
        if blocking.blocks > 1 && !collective.has_shares() && block * element_bytes >= MIN_STREAMED_MESSAGE {
            // Two ranks that wrote the same cache line would take it from each other.
            block = block.next_multiple_of(64 / element_bytes);
        }
        let slice = block.div_ceil(channels as usize).min(longest_slice.max(1));
        let rounds = if block == slice { 1 } else { block.div_ceil(slice) };
        let (bytes, message) = (elements * element_bytes, slice * least_message);
        Self {
            bytes,
            block_bytes: block * element_bytes,
            slice_bytes: slice * element_bytes,
            rounds,
            setting: Setting {
                algorithm: candidate.algorithm,
                channels: rounds.min(channels as usize) as u32,
                protocol: Protocol::Simple,
                chunk_bytes: Some(Size(message as u64)),
                settings: effective(candidate.settings, paths, bytes, message),
            },
        }
    }

    /// Whether results bypass the cache on their way to the output.
    pub fn streams_stores(&self, paths: Paths) -> bool {
        let message = self.setting.chunk_bytes.map_or(0, |chunk| chunk.0 as usize);
        can_stream(paths, message)
            && self.setting.settings.streaming_stores.unwrap_or(self.bytes >= DEFAULT_STREAMING_BYTES)
    }

    /// The number of rounds that `channel` handles.
    pub fn rounds_on(&self, channel: u32) -> usize {
        match self.setting.channels {
            // A division is a noticeable part of a short call.
            1 => self.rounds,
            channels => (self.rounds - channel as usize).div_ceil(channels as usize),
        }
    }

    /// The bytes of the whole buffer that `round` handles in `block`.
    #[inline]
    pub fn slice(&self, block: u32, round: usize) -> Range<usize> {
        let block_start = block as usize * self.block_bytes;
        let block_end = (block_start + self.block_bytes).min(self.bytes);
        let start = (block_start + round * self.slice_bytes).min(block_end);
        start..(start + self.slice_bytes).min(block_end)
    }
}

/// A socket's data is copied by the kernel, which wants it in the cache.
fn can_stream(paths: Paths, message: usize) -> bool {
    paths != Paths::AllTcp && message >= MIN_STREAMED_MESSAGE
}

/// Those of `asked` that change how a buffer of `bytes` runs, in messages of up to `message` bytes.
fn effective(asked: Switches, paths: Paths, bytes: usize, message: usize) -> Switches {
    if !can_stream(paths, message) {
        return asked.without_streaming();
    }
    let is_change =
        |streams: &bool| bytes >= MIN_STREAMED_OUTPUT && *streams != (bytes >= DEFAULT_STREAMING_BYTES);
    Switches { streaming_stores: asked.streaming_stores.filter(is_change), ..asked }
}
