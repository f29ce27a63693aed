//! The caller's side of a non-blocking communicator.

use std::cell::UnsafeCell;
use std::fmt;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use ringtune_core::ReduceOp;

use super::handle::{Completion, Handle, OwnedBuffers, lock};
use super::progress::{ProgressEngine, Submission, SubmissionQueue};
use crate::control::spawn;
use crate::options::check_timeout;
use crate::{AbortHandle, Communicator, Element, Error, Group, SharedBuffer};

/// A communicator with a thread that moves its calls on.
///
/// Calls are ordered as if all were in one [`Group`]. A call owns its buffers until it has ended, and its
/// [`Handle`] gives them back. The timeout runs whenever calls are in flight and none moves. Dropping this waits
/// for them.
///
/// ```no_run
/// use ringtune_engine::{Communicator, NonBlocking, ReduceOp};
///
/// let communicator = NonBlocking::new(Communicator::from_env()?)?;
/// let handle = communicator.all_reduce(vec![1.0_f32; 1 << 20], ReduceOp::Sum);
/// // Compute here.
/// let sums = handle.wait()?;
/// # Ok::<(), ringtune_engine::Error>(())
/// ```
pub struct NonBlocking {
    shared: Arc<(SubmissionQueue, Mutex<ProgressEngine>)>,
    thread: Option<JoinHandle<()>>,
    abort: AbortHandle,
    ranks: u32,
    idle_callers: Arc<AtomicUsize>,
}

impl NonBlocking {
    /// Starts the thread, which sleeps while nothing is in flight.
    pub fn new(communicator: Communicator) -> Result<Self, Error> {
        let (abort, ranks) = (communicator.abort_handle(), communicator.ranks());
        let idle_callers = communicator.waiter.idle_callers.clone();
        let shared = Arc::new((SubmissionQueue::default(), Mutex::new(ProgressEngine::new(communicator))));
        let own = shared.clone();
        let thread = spawn("calls", move || {
            let (queue, engine) = &*own;
            while queue.await_work() {
                lock(engine).serve(queue, None);
            }
        })?;
        Ok(Self { shared, thread: Some(thread), abort, ranks, idle_callers })
    }

    /// This rank, from 0.
    pub fn rank(&self) -> u32 {
        self.abort.rank
    }

    /// The number of ranks.
    pub fn ranks(&self) -> u32 {
        self.ranks
    }

    /// A handle that can end this communicator's calls.
    pub fn abort_handle(&self) -> AbortHandle {
        self.abort.clone()
    }

    /// Sets how long calls may go without progress, from now on. It applies to those in flight too.
    pub fn set_timeout(&self, timeout: Duration) -> Result<(), Error> {
        self.shared.0.set_timeout(check_timeout("timeout", timeout)?);
        self.wake();
        Ok(())
    }

    /// As [`Communicator::allocate`]. It does not wait for calls. [`Self::start`] runs calls on the buffer.
    pub fn allocate<T: Element>(&self, length: usize) -> Result<SharedBuffer<T>, Error> {
        SharedBuffer::zeroed(length)
    }

    /// Whether every call has ended.
    pub fn is_idle(&self) -> bool {
        lock(&self.shared.0.state).unfinished == 0
    }

    /// Starts the calls that `fill` adds on parts of `buffers`. If they are refused, the handle says why.
    pub fn start<B: Send + 'static>(
        &self,
        buffers: B,
        fill: impl for<'b> FnOnce(&'b mut B, &mut Group<'b>),
    ) -> Handle<B> {
        let (owned, completion) =
            (Arc::new(OwnedBuffers(UnsafeCell::new(Some(buffers)))), Arc::<Completion>::default());
        // SAFETY: nothing else has the buffers yet.
        let buffers = unsafe { &mut *owned.0.get() }.as_mut().expect("it has just been filled");
        let submission = Submission { completion: completion.clone(), buffers: Some(owned.clone()) };
        // SAFETY: the group borrows the buffers, which the submission keeps alive and the handle leaves alone.
        unsafe { self.shared.0.push(Group::filled(|group| fill(buffers, group)).operations, submission) };
        self.wake();
        Handle {
            completion,
            owned,
            recorder: self.abort.abort_state.recorder.clone(),
            idle_callers: self.idle_callers.clone(),
        }
    }

    /// Starts replacing `data` with its reduction over all ranks.
    pub fn all_reduce<T: Element>(&self, data: Vec<T>, op: ReduceOp) -> Handle<Vec<T>> {
        self.start(data, |data, group| _ = group.all_reduce_in_place(data, op))
    }

    /// Starts sending `data` to a rank.
    pub fn send<T: Element>(&self, data: Vec<T>, to: u32) -> Handle<Vec<T>> {
        self.start(data, |data, group| _ = group.send(data, to))
    }

    /// Starts filling `data` with the next message from a rank.
    pub fn recv<T: Element>(&self, data: Vec<T>, from: u32) -> Handle<Vec<T>> {
        self.start(data, |data, group| _ = group.recv(data, from))
    }

    /// Runs the calls that `fill` adds, and waits for just those. Where it can, it runs them on this thread.
    pub fn group<'a>(&self, fill: impl FnOnce(&mut Group<'a>)) -> Result<(), Error> {
        let ((queue, engine), completion) = (&*self.shared, Arc::<Completion>::default());
        // SAFETY: the buffers stay borrowed until this returns, which is after the calls have ended.
        unsafe {
            queue.push(
                Group::filled(fill).operations,
                Submission { completion: completion.clone(), buffers: None },
            )
        };
        match engine.try_lock() {
            Ok(mut engine) => engine.serve(queue, Some(&completion)),
            Err(_) => self.wake(),
        }
        completion.wait()
    }

    /// Waits for all calls, and then lends the communicator to `work`: for its settings, or to split it.
    pub fn lend<R>(&mut self, work: impl FnOnce(&mut Communicator) -> R) -> R {
        let (queue, engine) = &*self.shared;
        let mut engine = lock(engine);
        engine.serve(queue, None);
        work(&mut engine.communicator)
    }

    /// The thread may be idle, or asleep in a call that awaits a peer.
    fn wake(&self) {
        self.shared.0.changed.notify_one();
        self.abort.abort_state.wake();
    }
}

impl Drop for NonBlocking {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.abort.abort();
        }
        lock(&self.shared.0.state).is_closed = true;
        self.wake();
        self.thread.take().map(JoinHandle::join);
    }
}

impl fmt::Debug for NonBlocking {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "NonBlocking(rank {} of {})", self.rank(), self.ranks)
    }
}
