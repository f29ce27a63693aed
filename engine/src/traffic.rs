//! How much this process has sent, by path.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A way that data leaves a rank.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Route {
    Shm,
    Tcp,
    /// Into another GPU's memory.
    #[cfg_attr(not(feature = "cuda"), expect(dead_code))]
    Peer,
    /// From a GPU, through pinned memory.
    #[cfg_attr(not(feature = "cuda"), expect(dead_code))]
    HostMemory,
    Rdma,
}

const NAMES: [&str; 5] = ["Shm", "Tcp", "Peer", "HostMemory", "Rdma"];

/// A cache line to itself, since ranks may be threads of one process.
#[derive(Default)]
#[repr(align(64))]
struct ByteCounters([AtomicU64; NAMES.len()]);

/// Every meter's counts. A new meter reuses those of one that was dropped.
static ALL: Mutex<Vec<Arc<ByteCounters>>> = Mutex::new(Vec::new());

fn all() -> MutexGuard<'static, Vec<Arc<ByteCounters>>> {
    ALL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The only writer of its counts, so a message costs no locked instruction.
pub(crate) struct Meter(Arc<ByteCounters>);

impl Meter {
    pub(crate) fn new() -> Self {
        let mut all = all();
        let free = all.iter_mut().position(|counts| Arc::get_mut(counts).is_some()).unwrap_or(all.len());
        if free == all.len() {
            all.push(Arc::default());
        }
        Self(all[free].clone())
    }

    #[inline]
    pub(crate) fn add(&mut self, route: Route, bytes: u64) {
        let count = &self.0.0[route as usize];
        count.store(count.load(Relaxed).wrapping_add(bytes), Relaxed);
    }
}

/// The payload that all of this process's communicators have sent so far: by `Shm`, `Tcp` and `Rdma`, and from GPUs by
/// `Peer` and `HostMemory`.
pub fn sent_bytes() -> impl Iterator<Item = (&'static str, u64)> {
    let all = all();
    let totals: [u64; NAMES.len()] = std::array::from_fn(|route| {
        all.iter().fold(0, |sum: u64, counts| sum.wrapping_add(counts.0[route].load(Relaxed)))
    });
    NAMES.into_iter().zip(totals)
}
