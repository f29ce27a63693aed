//! Calls that run beside the work of the caller's stream.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use cudarc::driver::{CudaContext, CudaSlice, CudaStream};
use ringtune_core::ReduceOp;

use super::capture::Capture;
use super::communicator::Communicator;
use super::driver::{DeviceEvent, DriverResult, lock};
use super::group::Group;
use super::launcher::CallOrder;
use super::proxy_thread::SharedStatus;
use crate::call::OpQueue;
use crate::options::check_rank;
use crate::{Element, Error};

/// The buffers of calls whose handles were dropped, each with the end of its calls.
type Abandoned = Mutex<Vec<(Arc<CallsEnd>, Box<dyn Send>)>>;

/// Where a stream has got past some calls.
struct CallsEnd {
    event: DeviceEvent,
    /// Such an event only orders a graph's nodes. The host must not ask about it.
    is_captured: bool,
}

impl CallsEnd {
    fn is_reached(&self) -> bool {
        !self.is_captured && self.event.is_reached()
    }
}

/// A communicator that runs its calls on streams of its own, so that the caller's stream goes on computing.
///
/// A call starts after all that is on the caller's stream, and owns its buffers until its [`Handle`] gives them back.
/// Collectives keep their order, as do the messages from one rank to another. Everything else overlaps while it fits the
/// GPU, so a Recv that is started early holds up nothing. Dropping this waits for all calls.
///
/// ```no_run
/// # use ringtune_engine::cuda::cudarc::driver::CudaContext;
/// # use ringtune_engine::{Communicator, Options, ReduceOp, cuda};
/// # let communicator = cuda::Communicator::new(&mut Communicator::from_env()?, 0, &Options::from_env()?)?;
/// let stream = CudaContext::new(0)?.new_stream()?;
/// let mut communicator = cuda::NonBlocking::new(communicator, stream.context())?;
/// let handle = communicator.all_reduce(stream.clone_htod(&[1.0_f32; 1024])?, ReduceOp::Sum, &stream)?;
/// // Launch compute on the stream here.
/// let sums = handle.wait(&stream)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct NonBlocking {
    /// It is dropped first, which waits for the calls on abandoned buffers.
    communicator: Communicator,
    streams: BTreeMap<OpQueue, Arc<CudaStream>>,
    abandoned: Arc<Abandoned>,
}

impl NonBlocking {
    /// `context` is the one that the slices are made with.
    pub fn new(communicator: Communicator, context: &Arc<CudaContext>) -> Result<Self, Error> {
        communicator.launcher.context.check_owns(context.cu_ctx())?;
        // cudarc waits for the whole GPU when it makes a context's first stream, so that must not be left to a call.
        let streams =
            BTreeMap::from([(OpQueue::Collectives, context.new_stream().doing("create a stream")?)]);
        Ok(Self { communicator, streams, abandoned: Arc::default() })
    }

    /// The communicator: for its rank and settings, to check on its calls, or to split it.
    pub fn communicator(&mut self) -> &mut Communicator {
        &mut self.communicator
    }

    /// Starts the calls that `fill` adds on parts of `buffers`, as one [`Group`], after what is on `stream`.
    pub fn start<B: Send + 'static>(
        &mut self,
        mut buffers: B,
        stream: &CudaStream,
        fill: impl for<'b> FnOnce(&'b mut B, &mut Group<'b>),
    ) -> Result<Handle<B>, Error> {
        let started = self.fork(Group::filled(|group| fill(&mut buffers, group)), stream);
        Ok(Handle {
            end: Arc::new(started.map_err(|error| self.communicator.fail_unless_refused(error))?),
            buffers: Some(buffers),
            status: self.communicator.launcher.shared.clone(),
            abandoned: self.abandoned.clone(),
        })
    }

    fn fork(&mut self, group: Group<'_>, stream: &CudaStream) -> Result<CallsEnd, Error> {
        let (caller, own) = (self.communicator.raw_stream(stream)?, self.stream_of(group.first_queue())?);
        let context = self.communicator.launcher.context.clone();
        let _current = context.enter()?;
        // SAFETY: both streams are borrowed, and are of the current context.
        unsafe {
            let capture = Capture::of(caller)?.map(|capture| capture.id);
            if Capture::of(own.cu_stream())?.is_some_and(|own| Some(own.id) != capture) {
                return Err(Error::invalid(
                    "stream",
                    "is not in the capture that this communicator's calls are in",
                ));
            }
            if capture.is_none() {
                lock(&self.abandoned).retain(|(end, _)| !end.is_reached());
            }
            let (ready, event) = (DeviceEvent::untimed(&context)?, DeviceEvent::untimed(&context)?);
            ready.record(caller)?;
            ready.hold(own.cu_stream())?;
            group.start(&mut self.communicator, CallOrder::ByQueue, &own)?;
            event.record(own.cu_stream())?;
            Ok(CallsEnd { event, is_captured: capture.is_some() })
        }
    }

    fn stream_of(&mut self, queue: OpQueue) -> Result<Arc<CudaStream>, Error> {
        let is_known = match queue {
            OpQueue::To(peer) | OpQueue::From(peer) => {
                check_rank("peer", peer, self.communicator.ranks()).is_ok()
            }
            OpQueue::Collectives => true,
        };
        // A group with a peer that does not exist is about to be refused.
        let queue = if is_known { queue } else { OpQueue::Collectives };
        if !self.streams.contains_key(&queue) {
            let stream =
                self.streams[&OpQueue::Collectives].context().new_stream().doing("create a stream")?;
            self.streams.insert(queue, stream);
        }
        Ok(self.streams[&queue].clone())
    }

    /// Starts replacing `data` with its reduction over all ranks.
    pub fn all_reduce<T: Element>(
        &mut self,
        data: CudaSlice<T>,
        op: ReduceOp,
        stream: &CudaStream,
    ) -> Result<Handle<CudaSlice<T>>, Error> {
        self.start(data, stream, |data, group| _ = group.all_reduce_in_place(data, op))
    }

    /// Starts sending `data` to a rank.
    pub fn send<T: Element>(
        &mut self,
        data: CudaSlice<T>,
        to: u32,
        stream: &CudaStream,
    ) -> Result<Handle<CudaSlice<T>>, Error> {
        self.start(data, stream, |data, group| _ = group.send(data, to))
    }

    /// Starts filling `data` with the next message from a rank.
    pub fn recv<T: Element>(
        &mut self,
        data: CudaSlice<T>,
        from: u32,
        stream: &CudaStream,
    ) -> Result<Handle<CudaSlice<T>>, Error> {
        self.start(data, stream, |data, group| _ = group.recv(data, from))
    }
}

impl fmt::Debug for NonBlocking {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "cuda::NonBlocking(rank {} of {})",
            self.communicator.rank(),
            self.communicator.ranks()
        )
    }
}

/// Calls that are in flight on a GPU, and their buffers. Dropping it leaves them running.
#[must_use = "only `wait` and `synchronize` give the buffers back"]
pub struct Handle<B: Send + 'static> {
    end: Arc<CallsEnd>,
    buffers: Option<B>,
    status: Arc<SharedStatus>,
    abandoned: Arc<Abandoned>,
}

impl<B: Send + 'static> Handle<B> {
    /// Makes later work on `stream` wait for the calls, and gives their buffers back at once. As after any call on a
    /// stream, only [`Communicator::synchronize`] or [`Communicator::check`] proves that they succeeded.
    pub fn wait(self, stream: &CudaStream) -> Result<B, Error> {
        let context = self.end.event.context.clone();
        context.check_owns(stream.context().cu_ctx())?;
        let _current = context.enter()?;
        // SAFETY: the stream is borrowed, and is of the current context.
        unsafe { self.end.event.hold(stream.cu_stream()) }?;
        self.finish()
    }

    /// Waits on the host for the calls, and gives their buffers back. It fails unless their outputs are right.
    pub fn synchronize(self) -> Result<B, Error> {
        if self.end.is_captured {
            return Err(Error::invalid("handle", "is of calls in a graph, which only a stream can wait for"));
        }
        self.end.event.wait()?;
        self.finish()
    }

    fn finish(mut self) -> Result<B, Error> {
        self.status.check()?;
        Ok(self.buffers.take().expect("the buffers are taken once"))
    }

    /// Whether the calls have ended, well or not. Calls in a graph never have.
    pub fn is_done(&self) -> bool {
        self.end.is_reached()
    }
}

impl<B: Send + 'static> Drop for Handle<B> {
    fn drop(&mut self) {
        if let Some(buffers) = self.buffers.take() {
            lock(&self.abandoned).push((self.end.clone(), Box::new(buffers)));
        }
    }
}

impl<B: Send + 'static> fmt::Debug for Handle<B> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "cuda::Handle(done: {})", self.is_done())
    }
}
