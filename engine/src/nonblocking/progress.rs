//! Advances submitted calls, on the progress thread or on a caller that would otherwise wait for it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use ringtune_telemetry::Tracking;

use super::handle::{Completion, lock};
use crate::call::GroupOp;
use crate::executor::{Advance, Need};
use crate::lane::LaneId;
use crate::pending_ops::PendingOps;
use crate::transport::{Connections, MessageHeader};
use crate::waiter::{PendingCalls, Waiter};
use crate::{Communicator, Error, ErrorKind};

/// A submitted group's completion, and the buffers that must live until then.
#[derive(Clone)]
pub(super) struct Submission {
    pub(super) completion: Arc<Completion>,
    /// A caller that waits for its calls keeps its buffers itself.
    pub(super) buffers: Option<Arc<dyn Send + Sync>>,
}

#[derive(Default)]
pub(super) struct QueueState {
    groups: Vec<(Vec<GroupOp>, Submission)>,
    /// Counts those groups, and the ones in flight.
    pub(super) unfinished: usize,
    pub(super) is_closed: bool,
    /// A timeout that the communicator has yet to take.
    timeout: Option<Duration>,
}

/// Where callers leave groups for the thread that advances calls.
#[derive(Default)]
pub(super) struct SubmissionQueue {
    pub(super) state: Mutex<QueueState>,
    pub(super) changed: Condvar,
    /// Whether there are groups, for a loop that cannot afford the lock.
    has_groups: AtomicBool,
}

impl SubmissionQueue {
    /// # Safety
    /// The operations' memory must stay valid until the submission has completed.
    pub(super) unsafe fn push(&self, operations: Vec<GroupOp>, submission: Submission) {
        let mut state = lock(&self.state);
        state.groups.push((operations, submission));
        state.unfinished += 1;
        self.has_groups.store(true, SeqCst);
    }

    pub(super) fn set_timeout(&self, timeout: Duration) {
        lock(&self.state).timeout = Some(timeout);
        self.has_groups.store(true, SeqCst);
    }

    /// Takes the new groups, and brings `timeout` up to date.
    fn take(&self, timeout: &mut Duration) -> Vec<(Vec<GroupOp>, Submission)> {
        let mut state = lock(&self.state);
        *timeout = state.timeout.take().unwrap_or(*timeout);
        self.has_groups.store(false, SeqCst);
        std::mem::take(&mut state.groups)
    }

    fn complete(&self, submission: &Submission, result: Result<(), Error>) {
        lock(&self.state).unfinished -= 1;
        submission.completion.set(result);
    }

    /// Waits for work. Returns false if the queue is closed and empty.
    pub(super) fn await_work(&self) -> bool {
        let waited =
            self.changed.wait_while(lock(&self.state), |state| state.unfinished == 0 && !state.is_closed);
        waited.unwrap_or_else(PoisonError::into_inner).unfinished > 0
    }
}

/// Owns the communicator and its pending calls. Whichever thread holds its lock advances them.
pub(super) struct ProgressEngine {
    ops: PendingOps<Submission>,
    /// The progress thread's.
    waiter: Waiter,
    pub(super) communicator: Communicator,
}

impl ProgressEngine {
    pub(super) fn new(communicator: Communicator) -> Self {
        Self { ops: PendingOps::default(), waiter: communicator.waiter.for_background(), communicator }
    }

    /// Advances all calls until the group `own` has ended, or without one, until all have.
    pub(super) fn serve(&mut self, queue: &SubmissionQueue, own: Option<&Arc<Completion>>) {
        loop {
            for (operations, submission) in queue.take(&mut self.communicator.connections.timeout) {
                let Self { ops, communicator, .. } = self;
                let tracking =
                    if submission.buffers.is_some() { Tracking::Finishes } else { Tracking::Blocking };
                // SAFETY: whoever posted them has vouched for their memory, and only `self` makes calls.
                if let Err(error) = unsafe {
                    ops.submit(
                        &mut communicator.core,
                        &communicator.scratch,
                        operations,
                        tracking,
                        submission.clone(),
                    )
                } {
                    queue.complete(&submission, Err(error));
                }
            }
            let is_served = || own.is_some_and(|own| own.get().is_some());
            let Communicator { connections, waiter, .. } = &mut self.communicator;
            let waiter = if own.is_some() { waiter } else { &mut self.waiter };
            let mut calls = UntilChange { ops: &mut self.ops, queue, own, is_served: is_served() };
            // After a panic too, no call may go on writing to buffers that are about to be given back.
            let finished = catch_unwind(AssertUnwindSafe(|| waiter.finish(&mut calls, connections)));
            let (roster, rank) = (connections.control.roster(), connections.control.rank());
            let panicked = |_| Err(roster.blame(rank, ErrorKind::PeerLost, "has panicked"));
            if let Err(error) = finished.unwrap_or_else(panicked) {
                let error = connections.control.abort_state().abort(error);
                self.ops.take_finished().for_each(|submission| queue.complete(&submission, Ok(())));
                self.ops.abandon().for_each(|submission| queue.complete(&submission, Err(error.clone())));
            }
            if is_served() || (own.is_none() && !queue.has_groups.load(SeqCst)) {
                return;
            }
        }
    }
}

/// The pending calls, as the waiter sees them. They count as done as soon as the caller's own group has ended or new
/// groups have been submitted, so that `serve` gets control back.
struct UntilChange<'a> {
    ops: &'a mut PendingOps<Submission>,
    queue: &'a SubmissionQueue,
    own: Option<&'a Arc<Completion>>,
    is_served: bool,
}

impl PendingCalls for UntilChange<'_> {
    fn advance(&mut self, connections: &mut Connections) -> Result<Advance, Error> {
        let progress = self.ops.advance(connections)?;
        for submission in self.ops.take_finished() {
            self.is_served |= self.own.is_some_and(|own| Arc::ptr_eq(own, &submission.completion));
            self.queue.complete(&submission, Ok(()));
        }
        Ok(if self.is_served || self.queue.has_groups.load(SeqCst) { Advance::Done } else { progress })
    }

    fn needs(&self) -> impl Iterator<Item = (LaneId, Need)> {
        self.ops.needs()
    }

    fn header(&self) -> MessageHeader {
        self.ops.header()
    }
}
