//! Turns executions, which never wait, into blocking calls: spin, then yield, then sleep.

use std::time::{Duration, Instant};

use crate::Error;
use crate::executor::{Execution, Need, Prepared, Progress};
use crate::transport::{LANES, Links, Port, Stamp, Watch};

/// Looks at the queues between two looks at the clock.
const SPINS_PER_CLOCK: u32 = 32;
/// Long enough for a peer on its own core to finish a chunk.
const SPIN_FOR: Duration = Duration::from_micros(50);
/// About what it costs to be woken. A progress thread often shares its core with the very peer that it awaits.
const BACKGROUND_SPIN_FOR: Duration = Duration::from_micros(10);
/// Several times what it costs to be woken.
const YIELD_FOR: Duration = Duration::from_millis(1);
/// Far longer than a store takes to reach another core.
const FIRST_NAP_MILLIS: i32 = 1;
/// How often a sleeping rank checks on a peer that it has no connection to.
const CHECK_EVERY: Duration = Duration::from_millis(400);

/// Calls that can be waited for.
pub(crate) trait Pending {
    /// Does what can be done without waiting.
    fn advance(&mut self, links: &mut Links) -> Result<Progress, Error>;

    /// What they lack, and where.
    fn needs(&self) -> impl Iterator<Item = (Port, Need)>;

    /// The call to name if they stall.
    fn stamp(&self) -> Stamp;
}

pub(crate) struct Waiter {
    /// Whether ranks outnumber cores. Spinning would then keep the awaited rank from running.
    crowded: bool,
    /// How long it waits before it sleeps.
    sleep_after: Duration,
    watched: Vec<libc::pollfd>,
}

impl Waiter {
    pub(crate) fn new(crowded: bool) -> Self {
        Self { crowded, sleep_after: YIELD_FOR, watched: Vec::with_capacity(4 * LANES) }
    }

    /// For a thread that shares its core with compute. If it yields, it is out for a whole time slice, but from
    /// sleep it is woken at once.
    pub(crate) fn for_background(&self) -> Self {
        let sleep_after = if self.crowded { Duration::ZERO } else { BACKGROUND_SPIN_FOR };
        Self { sleep_after, ..Self::new(self.crowded) }
    }

    /// Advances `calls` until all are done and their messages have left.
    #[inline]
    pub(crate) fn finish(&mut self, calls: &mut impl Pending, links: &mut Links) -> Result<(), Error> {
        let mut spins = 0;
        let mut blocked_since = None;
        loop {
            let mut progress = calls.advance(links)?;
            if progress == Progress::Blocked {
                spins += 1;
                if !self.crowded && spins % SPINS_PER_CLOCK != 0 {
                    std::hint::spin_loop();
                    continue;
                }
                let waited = blocked_since.get_or_insert_with(Instant::now).elapsed();
                if waited >= self.sleep_after {
                    progress = self.sleep(calls, links)?;
                } else if self.crowded || waited >= SPIN_FOR {
                    std::thread::yield_now();
                }
            }
            match progress {
                Progress::Done => return Ok(()),
                Progress::Blocked => {}
                Progress::Moved => {
                    links.control.check()?;
                    (spins, blocked_since) = (0, None);
                }
            }
        }
    }

    /// Sleeps until something moves, the communicator fails, or the timeout passes.
    #[cold]
    fn sleep(&mut self, calls: &mut impl Pending, links: &mut Links) -> Result<Progress, Error> {
        let start = Instant::now();
        let mut next_check = CHECK_EVERY;
        let mut seen_gone = false;
        loop {
            let will_be_woken = self.watch(calls, links);
            // What arrived before the peers were asked to ring would wake no one.
            let progress = calls.advance(links)?;
            if progress != Progress::Blocked {
                links.control.set_awaited(None);
                return Ok(progress);
            }
            links.control.check()?;
            let mut awaited = calls.needs().map(|(port, _)| port).peekable();
            let first =
                awaited.peek().or(links.backlogged().first()).copied().expect("a blocked call awaits a peer");
            if let Some(closed) = awaited.find(|port| links.is_closed(*port)) {
                return Err(links.control.explain_loss(closed.peer));
            }
            links.control.set_awaited(Some(first.peer));
            let waited = start.elapsed();
            if waited >= links.timeout {
                let call = calls.stamp().describe(&links.control.roster().global);
                return Err(links.control.explain_stall(first.peer, &call, links.timeout));
            }
            if waited >= next_check {
                next_check = waited + CHECK_EVERY;
                // A peer may connect, send and leave at once, so it must be missing twice.
                let gone = links.existing(first).is_none() && links.control.has_left(first.peer);
                if std::mem::replace(&mut seen_gone, gone) && gone {
                    return Err(links.control.explain_loss(first.peer));
                }
            }
            let until_check = next_check.min(links.timeout).saturating_sub(start.elapsed());
            let nap = if will_be_woken { until_check.as_millis() as i32 + 1 } else { FIRST_NAP_MILLIS };
            // SAFETY: the pointer and length describe `self.watched`. An early return, by a signal
            // or otherwise, only means another look at the queues.
            unsafe { libc::poll(self.watched.as_mut_ptr(), self.watched.len() as libc::nfds_t, nap) };
        }
    }

    /// Lists the descriptors that become ready when anything awaited may have changed, and says
    /// whether they are sure to.
    fn watch(&mut self, calls: &impl Pending, links: &mut Links) -> bool {
        self.watched.clear();
        let mut all_are_sure = true;
        let mut add = |Watch { fd, events, is_sure }| {
            self.watched.push(libc::pollfd { fd, events, revents: 0 });
            all_are_sure &= is_sure;
        };
        add(Watch { fd: links.control.watch(), events: libc::POLLIN, is_sure: true });
        for (port, need) in calls.needs() {
            links.watch(port, matches!(need, Need::RoomAt(_))).map(&mut add);
        }
        for index in 0..links.backlogged().len() {
            links.watch(links.backlogged()[index], true).map(&mut add);
        }
        all_are_sure
    }
}

impl<const N: usize> Pending for [Execution<&Prepared>; N] {
    #[inline]
    fn advance(&mut self, links: &mut Links) -> Result<Progress, Error> {
        let mut progress = if links.flush()? { Progress::Moved } else { Progress::Done };
        for execution in self {
            progress = progress.max(execution.advance(links)?);
        }
        Ok(if links.backlogged().is_empty() { progress } else { progress.max(Progress::Blocked) })
    }

    fn needs(&self) -> impl Iterator<Item = (Port, Need)> {
        self.iter().flat_map(Execution::needs)
    }

    fn stamp(&self) -> Stamp {
        self[0].stamp()
    }
}
