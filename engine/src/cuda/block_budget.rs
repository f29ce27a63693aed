//! Shares a GPU's blocks among all communicators of the process, so that their kernels cannot deadlock.
//!
//! A kernel spins until its peers' kernels run. If two did not fit a GPU together, one rank could start the first and
//! another rank the second, and each would hold the SMs that the other kernel needs. NCCL's answer is to start all
//! kernels of a context in the order of the host's calls. Here that order binds only kernels that do not fit together.
//! Any others overlap, in any order.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};

use cudarc::driver::sys::CUdevice;

use super::capture::LaunchStream;
use super::driver::{PrimaryContext, lock};
use super::sequence::Sequence;
use crate::Error;

/// Blocks that one launch at a time may use. Each queue of calls in a communicator has one.
pub(super) struct Reservation {
    pub(super) launches: Sequence,
    /// It changes only under the budget's lock.
    blocks: AtomicU32,
    /// A Recv may be started long before its Send, so its blocks are the last to be borrowed.
    is_for_messages: bool,
    /// Held from the wait for the last launch until the next is recorded.
    turn: Mutex<()>,
}

impl Reservation {
    fn is_idle(&self) -> bool {
        self.turn.try_lock().is_ok() && self.launches.is_idle()
    }
}

struct Reservations {
    capacity: u32,
    all: Vec<Arc<Reservation>>,
}

/// The blocks that one GPU can run at once, divided into reservations that never add up to more.
///
/// A launch holds reservations that cover its blocks, from its start to its end. So whichever launches are ready at one
/// time, they all fit. A launch that lacks blocks takes free ones, then those of idle reservations, and at last borrows
/// busy ones. Only borrowing makes it wait for another communicator, and always for a call that the host made earlier.
pub(super) struct BlockBudget(Mutex<Reservations>);

impl BlockBudget {
    /// The one budget of the context's GPU.
    pub(super) fn of(context: &PrimaryContext) -> Arc<Self> {
        static BUDGETS: Mutex<BTreeMap<CUdevice, Weak<BlockBudget>>> = Mutex::new(BTreeMap::new());
        let mut budgets = lock(&BUDGETS);
        let known = budgets.entry(context.device).or_default();
        known.upgrade().unwrap_or_else(|| {
            let budget = Arc::new(Self(Mutex::new(Reservations { capacity: u32::MAX, all: Vec::new() })));
            *known = Arc::downgrade(&budget);
            budget
        })
    }

    /// Lowers the capacity to `blocks`, and returns it. Another communicator may know of more processes on the GPU.
    pub(super) fn limit(&self, blocks: u32) -> u32 {
        let mut reservations = lock(&self.0);
        reservations.capacity = reservations.capacity.min(blocks);
        reservations.capacity
    }

    /// A reservation that has no blocks yet.
    pub(super) fn reserve(&self, launches: Sequence, is_for_messages: bool) -> Arc<Reservation> {
        let new =
            Arc::new(Reservation { launches, blocks: 0.into(), is_for_messages, turn: Mutex::default() });
        let all = &mut lock(&self.0).all;
        all.retain(|one| Arc::strong_count(one) > 1 || !one.is_idle());
        all.push(new.clone());
        new
    }

    /// Lets `launch` put kernels of up to `blocks` on the stream, after all earlier launches that held any of `own`.
    pub(super) fn launch(
        &self,
        own: Vec<Arc<Reservation>>,
        blocks: u32,
        stream: &LaunchStream,
        launch: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        let reservations = lock(&self.0);
        let held = reservations.cover(own, blocks);
        let _turns = Vec::from_iter(held.iter().map(|one| lock(&one.turn)));
        // A launch can block, and must not hold up those of other threads that fit beside it.
        drop(reservations);
        held.iter().try_for_each(|one| one.launches.begin(stream))?;
        let launched = launch();
        launched.and(held.iter().try_for_each(|one| one.launches.end(stream)))
    }
}

impl Reservations {
    /// Grows the first of `held`, or adds others, until they have `blocks` together.
    fn cover(&self, mut held: Vec<Arc<Reservation>>, blocks: u32) -> Vec<Arc<Reservation>> {
        let total = |some: &[Arc<Reservation>]| some.iter().map(|one| one.blocks.load(Relaxed)).sum::<u32>();
        if total(&held) >= blocks {
            return held;
        }
        let lacking = |held: &[Arc<Reservation>]| blocks.saturating_sub(total(held));
        let free = self.capacity.saturating_sub(total(&self.all));
        held[0].blocks.fetch_add(free.min(lacking(&held)), Relaxed);
        let mut others = self.all.clone();
        others.retain(|other| {
            other.blocks.load(Relaxed) > 0 && !held.iter().any(|one| Arc::ptr_eq(one, other))
        });
        others.sort_by_key(|other| (other.is_for_messages, Reverse(other.blocks.load(Relaxed))));
        others.retain(|other| {
            let moved = other.blocks.load(Relaxed).min(lacking(&held));
            let gives = moved > 0 && other.is_idle();
            if gives {
                other.blocks.fetch_sub(moved, Relaxed);
                held[0].blocks.fetch_add(moved, Relaxed);
            }
            !gives
        });
        for busy in others {
            if lacking(&held) > 0 {
                held.push(busy);
            }
        }
        held
    }
}
