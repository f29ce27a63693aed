//! What runs when no profile has a rule.

use ringtune_core::{Algorithm, Collective, Paths};

const KIB: u64 = 1 << 10;

/// The algorithm for a whole buffer of `bytes`: few steps while latency dominates, and the fewest
/// bytes sent once bandwidth does.
pub fn default_algorithm(collective: Collective, bytes: u64, ranks: u32, paths: Paths) -> Algorithm {
    // A message costs a socket far more than a queue in memory, which moves every crossover up.
    let small = if paths == Paths::AllShm { 16 * KIB } else { 128 * KIB };
    let few_ranks = ranks <= 4;
    // With so few peers on one host, sending to each directly costs nothing more than a ring, and takes fewer steps.
    let reaches_all = few_ranks && ranks > 2 && paths == Paths::AllShm;
    // A ring's 2(n - 1) steps pay off only when each of them moves enough data.
    let ring_pays = ranks == 2 || bytes / u64::from(ranks) > 4 * small;
    match collective {
        // A few short messages at once cost less than a second step.
        Collective::AllReduce if reaches_all && bytes <= KIB => Algorithm::OneShot,
        // At the crossover itself, two ranks' ring is as fast on their own buffers, and faster on shared ones.
        Collective::AllReduce if ranks == 2 && bytes == small && paths == Paths::AllShm => Algorithm::Ring,
        Collective::AllReduce if bytes <= small => Algorithm::RecursiveDoubling,
        Collective::AllReduce if reaches_all && bytes < DEFAULT_STREAMING_BYTES as u64 => Algorithm::TwoShot,
        Collective::AllReduce if !ring_pays => Algorithm::HalvingDoubling,
        Collective::ReduceScatter | Collective::AllGather if few_ranks && !ring_pays => Algorithm::Direct,
        Collective::ReduceScatter if !ring_pays => Algorithm::RecursiveHalving,
        Collective::AllGather if !ring_pays => Algorithm::RecursiveDoubling,
        Collective::AllReduce | Collective::ReduceScatter | Collective::AllGather => Algorithm::Ring,
        Collective::Broadcast | Collective::Reduce if ring_pays => Algorithm::Chain,
        Collective::Broadcast | Collective::Reduce if few_ranks && bytes <= small => Algorithm::Direct,
        Collective::Broadcast if reaches_all && bytes <= 4 * small => Algorithm::Direct,
        Collective::Broadcast | Collective::Reduce => Algorithm::Tree,
        Collective::Barrier => Algorithm::RecursiveDoubling,
        Collective::AllToAll | Collective::SendRecv => Algorithm::Direct,
    }
}

/// One core drives all of a rank's channels, so more than one rarely pays without measuring.
pub(crate) const DEFAULT_CHANNELS: u32 = 1;

/// From this size, the ranks' buffers are unlikely to stay in the last cache level together.
pub(crate) const DEFAULT_STREAMING_BYTES: usize = 8 << 20;

/// In shared memory a chunk should stay in cache; on a socket it should save system calls.
pub fn default_chunk_bytes(paths: Paths) -> u64 {
    if paths == Paths::AllShm { 128 * KIB } else { 512 * KIB }
}

/// Whether data flows only from or to one rank.
pub const fn is_one_way(collective: Collective) -> bool {
    matches!(collective, Collective::Broadcast | Collective::Reduce | Collective::SendRecv)
}

/// The chunk for a whole buffer of `bytes`. Where data flows one way, its sender and its receiver work at the same time
/// only if there are several chunks.
pub(crate) fn default_chunk_for(collective: Collective, bytes: u64, paths: Paths) -> u64 {
    match default_chunk_bytes(paths) {
        usual if is_one_way(collective) && paths == Paths::AllShm => {
            (bytes / 2).next_multiple_of(4 * KIB).clamp(8 * KIB, usual)
        }
        // Such as DDP's buckets. Their progress threads compete with compute, and may sleep between any two chunks.
        usual if collective == Collective::AllReduce && bytes >= DEFAULT_STREAMING_BYTES as u64 => {
            usual.max(512 * KIB)
        }
        usual => usual,
    }
}
