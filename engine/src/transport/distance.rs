//! Finds out whether a peer's cache is further away than memory.
//!
//! Between cores that share no cache, as on two sockets or two chiplets, data moves faster through
//! memory than from cache to cache. No table can say which case holds: a rank may be moved to another
//! core, and a hypervisor moves cores unseen. So a sender keeps timing a load from its peer.

use std::sync::LazyLock;
use std::sync::atomic::AtomicU32;

use crate::kernels::cache::{self, CacheLine};

/// Probes are rare, since one costs up to a third of the shortest message that could stream.
const MESSAGES_PER_PROBE: u8 = 16;
/// It takes this many contrary probes in a row to change a settled answer.
const MAX_VOTES: i8 = 3;

/// The time of a load from memory. Noise only adds time, so it is the fastest of several.
static MEMORY_TICKS: LazyLock<u64> = LazyLock::new(|| {
    let line = CacheLine::default();
    let load = |_| {
        cache::evict(&line.0);
        cache::time_load(&line.0).1
    };
    (0..32).map(load).fold(u64::MAX, u64::min)
});

#[derive(Default)]
pub(super) struct CacheDistance {
    /// Recent probes that found the peer far, less those that found it near.
    votes: i8,
    until_probe: u8,
    /// What the latest probe read.
    seen: u32,
}

impl CacheDistance {
    /// The peer must be the only one that writes `word`. Others here last read it as `seen`.
    #[inline]
    pub(super) fn is_far(&mut self, word: &AtomicU32, seen: u32) -> bool {
        match self.until_probe.checked_sub(1) {
            Some(left) => self.until_probe = left,
            None => self.probe(word, seen),
        }
        self.votes > 0
    }

    #[cold]
    fn probe(&mut self, word: &AtomicU32, seen: u32) {
        let (value, from_peer) = cache::time_load(word);
        // An unchanged word came from this core's own cache, and tells nothing.
        if value != seen && value != std::mem::replace(&mut self.seen, value) {
            self.vote(from_peer > *MEMORY_TICKS - *MEMORY_TICKS / 16);
        }
    }

    fn vote(&mut self, is_far: bool) {
        self.votes = (self.votes + if is_far { 1 } else { -1 }).clamp(1 - MAX_VOTES, MAX_VOTES);
        self.until_probe = MESSAGES_PER_PROBE;
    }
}
