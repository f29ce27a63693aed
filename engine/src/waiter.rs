//! Turns executions, which never wait, into blocking calls: spin, then yield, then sleep.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::Error;
use crate::executor::{Advance, Execution, Need, PreparedCall};
use crate::lane::{LANES, LaneId};
use crate::transport::{Connection, Connections, MessageHeader, WaitDescriptor};

/// How many times the queues are polled for each reading of the clock.
const SPINS_PER_CLOCK: u32 = 32;
/// Long enough for a peer on its own core to finish a chunk.
const SPIN_FOR: Duration = Duration::from_micros(50);
/// About the cost of a wake-up. A progress thread may share its core with the peer that it waits for.
const BACKGROUND_SPIN_FOR: Duration = Duration::from_micros(10);
/// Several times what it costs to be woken.
const YIELD_FOR: Duration = Duration::from_millis(1);
/// A yield that takes this long has run another thread, and not for a whole time slice. That was probably a peer.
const PEER_TURN: Range<Duration> = Duration::from_micros(3)..Duration::from_micros(500);
/// Far longer than a store takes to reach another core.
const FIRST_NAP_MILLIS: i32 = 1;
/// How often a sleeping rank checks on a peer that it has no connection to.
const CHECK_EVERY: Duration = Duration::from_millis(400);

/// Calls that can be waited for.
pub(crate) trait PendingCalls {
    /// Does what can be done without waiting.
    fn advance(&mut self, connections: &mut Connections) -> Result<Advance, Error>;

    /// What they lack, and where.
    fn needs(&self) -> impl Iterator<Item = (LaneId, Need)>;

    /// The call to name if they stall.
    fn header(&self) -> MessageHeader;
}

struct RecallOnDrop<'a>(&'a mut Connections);

impl Drop for RecallOnDrop<'_> {
    fn drop(&mut self) {
        self.0.recall();
    }
}

/// Drives [`PendingCalls`] to their end on the current thread. It spins while an answer is likely soon, and then
/// sleeps in `poll`. It also ends a wait at the timeout, or when the peer has gone.
pub(crate) struct Waiter {
    /// Whether ranks outnumber cores. Spinning would then keep the awaited rank from running.
    crowded: bool,
    /// Whether the latest yield seemed to run a peer. The kernel may put two ranks on one core although there are enough.
    shares_core: bool,
    /// How long it waits before it sleeps.
    sleep_after: Duration,
    /// How many threads are waiting for this one's calls. Their cores are idle, so there is no reason to sleep early.
    pub(crate) idle_callers: Arc<AtomicUsize>,
    watched: Vec<libc::pollfd>,
}

impl Waiter {
    pub(crate) fn new(crowded: bool) -> Self {
        Self {
            crowded,
            shares_core: false,
            sleep_after: YIELD_FOR,
            idle_callers: Arc::default(),
            watched: Vec::with_capacity(4 * LANES),
        }
    }

    /// For a thread that shares its core with compute. It sleeps instead of yielding, since a yield would cost it a
    /// whole time slice.
    pub(crate) fn for_background(&self) -> Self {
        let sleep_after = if self.crowded { Duration::ZERO } else { BACKGROUND_SPIN_FOR };
        Self { sleep_after, idle_callers: self.idle_callers.clone(), ..Self::new(self.crowded) }
    }

    /// Advances `calls` until all are done and their messages have left. If it fails or panics, it recalls their buffers.
    #[inline]
    pub(crate) fn finish(
        &mut self,
        calls: &mut impl PendingCalls,
        connections: &mut Connections,
    ) -> Result<(), Error> {
        let guard = RecallOnDrop(connections);
        // The peers must hear the cause before they find the recall.
        self.drive(calls, guard.0).map_err(|error| guard.0.control.abort_state().abort(error))?;
        std::mem::forget(guard);
        Ok(())
    }

    #[inline]
    fn drive(&mut self, calls: &mut impl PendingCalls, connections: &mut Connections) -> Result<(), Error> {
        let mut spins = 0;
        let mut blocked_since = None;
        loop {
            let mut progress = calls.advance(connections)?;
            if progress == Advance::Blocked {
                spins += 1;
                let yields_at_once = self.crowded || self.shares_core;
                if !yields_at_once && spins % SPINS_PER_CLOCK != 0 {
                    std::hint::spin_loop();
                    continue;
                }
                let now = Instant::now();
                let waited = now - *blocked_since.get_or_insert(now);
                if waited >= self.sleep_after && (waited >= YIELD_FOR || self.idle_callers.load(Relaxed) == 0)
                {
                    progress = self.sleep(calls, connections)?;
                } else if yields_at_once || waited >= SPIN_FOR.min(self.sleep_after) {
                    std::thread::yield_now();
                    let is_foreground = self.sleep_after == YIELD_FOR;
                    self.shares_core = is_foreground && !self.crowded && PEER_TURN.contains(&now.elapsed());
                }
            }
            match progress {
                Advance::Done => return Ok(()),
                Advance::Blocked => {}
                Advance::Moved => {
                    connections.control.check()?;
                    (spins, blocked_since) = (0, None);
                }
            }
        }
    }

    /// Sleeps until something moves, the communicator fails, or the timeout passes.
    #[cold]
    fn sleep(
        &mut self,
        calls: &mut impl PendingCalls,
        connections: &mut Connections,
    ) -> Result<Advance, Error> {
        let start = Instant::now();
        let mut next_check = CHECK_EVERY;
        let mut seen_gone = false;
        loop {
            let will_be_woken = self.watch(calls, connections);
            // A message that arrived before the wake-up was requested would wake no one.
            let progress = calls.advance(connections)?;
            if progress != Advance::Blocked {
                connections.control.set_awaited(None);
                return Ok(progress);
            }
            connections.control.check()?;
            let awaited = || {
                calls.needs().map(|(lane_id, _)| lane_id).chain(connections.pending_sends().iter().copied())
            };
            let first = awaited().next().expect("a blocked call awaits a peer");
            if let Some(closed) = awaited().find(|lane_id| connections.is_closed(*lane_id)) {
                return Err(connections.control.explain_loss(closed.peer));
            }
            connections.control.set_awaited(Some(first.peer));
            connections.record_health();
            let waited = start.elapsed();
            if waited >= connections.timeout {
                let call = calls.header().describe(&connections.control.roster().global);
                return Err(connections.control.explain_stall(first.peer, &call, connections.timeout));
            }
            if waited >= next_check {
                next_check = waited + CHECK_EVERY;
                // A peer may connect, send and leave at once, so it must be missing twice.
                let gone = connections.existing(first).is_none() && connections.control.has_left(first.peer);
                if std::mem::replace(&mut seen_gone, gone) && gone {
                    return Err(connections.control.explain_loss(first.peer));
                }
            }
            let until_check = next_check.min(connections.timeout).saturating_sub(start.elapsed());
            let nap = if will_be_woken { until_check.as_millis() as i32 + 1 } else { FIRST_NAP_MILLIS };
            // SAFETY: the pointer and length describe `self.watched`. An early return, by a signal
            // or otherwise, only means that the queues are polled again.
            unsafe { libc::poll(self.watched.as_mut_ptr(), self.watched.len() as libc::nfds_t, nap) };
        }
    }

    /// Lists the descriptors that become ready when anything awaited may have changed, and says
    /// whether all of them are reliable.
    fn watch(&mut self, calls: &impl PendingCalls, connections: &mut Connections) -> bool {
        self.watched.clear();
        let mut all_are_reliable = true;
        let mut add = |WaitDescriptor { fd, events, is_reliable }| {
            self.watched.push(libc::pollfd { fd, events, revents: 0 });
            all_are_reliable &= is_reliable;
        };
        add(WaitDescriptor {
            fd: connections.control.wait_descriptor(),
            events: libc::POLLIN,
            is_reliable: true,
        });
        for (lane_id, need) in calls.needs() {
            connections
                .existing(lane_id)
                .into_iter()
                .for_each(|connection| add(connection.wait_descriptor(matches!(need, Need::RoomAt(_)))));
        }
        for index in 0..connections.pending_sends().len() {
            let lane_id = connections.pending_sends()[index];
            connections
                .existing(lane_id)
                .into_iter()
                .for_each(|connection| add(connection.wait_descriptor(true)));
        }
        all_are_reliable
    }
}

impl<const N: usize> PendingCalls for [Execution<&PreparedCall>; N] {
    #[inline]
    fn advance(&mut self, connections: &mut Connections) -> Result<Advance, Error> {
        let mut progress = if connections.progress()? { Advance::Moved } else { Advance::Done };
        for execution in self {
            progress = progress.max(execution.advance(connections)?);
        }
        Ok(if connections.pending_sends().is_empty() { progress } else { progress.max(Advance::Blocked) })
    }

    fn needs(&self) -> impl Iterator<Item = (LaneId, Need)> {
        self.iter().flat_map(Execution::needs)
    }

    fn header(&self) -> MessageHeader {
        self[0].header()
    }
}
