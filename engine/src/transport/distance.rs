//! Finds out whether a peer's cache is further away than memory.
//!
//! Between cores that share no cache, as on two sockets or two chiplets, data moves faster through
//! memory than from cache to cache. No table can say which case holds: a rank may be moved to another
//! core, and a hypervisor moves cores unseen. So a sender keeps timing a load from its peer.

use std::sync::LazyLock;
use std::sync::atomic::AtomicU32;

use crate::kernels::cache::{self, Line};

/// A probe costs up to a third of the shortest message that asks for one.
const MESSAGES_PER_PROBE: u8 = 16;
/// How many probes in a row overturn a settled verdict.
const CONVICTION: i8 = 3;

/// The least of several loads from memory, since whatever disturbs one makes it longer.
static MEMORY_TICKS: LazyLock<u64> = LazyLock::new(|| {
    let line = Line::default();
    let load = |_| {
        cache::evict(&line.0);
        cache::time_load(&line.0).1
    };
    (0..32).map(load).fold(u64::MAX, u64::min)
});

#[derive(Default)]
pub(super) struct Distance {
    /// Recent probes that found the peer far, less those that found it near.
    votes: i8,
    until_probe: u8,
    /// What the latest probe read.
    seen: u32,
}

impl Distance {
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
        self.votes = (self.votes + if is_far { 1 } else { -1 }).clamp(1 - CONVICTION, CONVICTION);
        self.until_probe = MESSAGES_PER_PROBE;
    }
}
