//! Streams, each of which is a thread. A stream has a clock, which only its kernels and its waits for events move.
//!
//! Nobody here creates a stream that synchronises with the default one, so that is a stream like any other.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, Weak};

use super::capture::{Graph, Node, captures, check_unsafe_call};
use super::context::current_device;
use super::status::STREAM_CAPTURE_UNSUPPORTED;
use super::work::{Mark, Task, call_back};
use crate::exports::{Out, exports};

const NON_BLOCKING: u32 = 1;

type Job = Box<dyn FnOnce() + Send>;

pub(crate) struct Stream {
    pub(super) device: usize,
    jobs: Sender<Job>,
    pending: Arc<AtomicUsize>,
    nanos: Arc<AtomicU64>,
}

static STREAMS: Mutex<Vec<Weak<Stream>>> = Mutex::new(Vec::new());

impl Stream {
    fn start(device: usize) -> Arc<Self> {
        let ((jobs, queue), pending) = (mpsc::channel::<Job>(), Arc::new(AtomicUsize::new(0)));
        let count = pending.clone();
        std::thread::spawn(move || {
            for job in queue {
                job();
                count.fetch_sub(1, SeqCst);
            }
        });
        let stream = Arc::new(Self { device, jobs, pending, nanos: Arc::default() });
        STREAMS.lock().unwrap().push(Arc::downgrade(&stream));
        stream
    }

    /// The null handle stands for the current context's default stream.
    pub(super) fn or_default(stream: Option<&Self>) -> &Self {
        static DEFAULTS: Mutex<BTreeMap<usize, &'static Arc<Stream>>> = Mutex::new(BTreeMap::new());
        stream.unwrap_or_else(|| {
            let device = current_device();
            let start = || &*Box::leak(Box::new(Self::start(device)));
            *DEFAULTS.lock().unwrap().entry(device).or_insert_with(start)
        })
    }

    pub(super) fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    fn run_later(&self, job: impl FnOnce() + Send + 'static) {
        self.pending.fetch_add(1, SeqCst);
        self.jobs.send(Box::new(job)).unwrap();
    }

    /// For work that never waits. On an idle stream it is done at once.
    fn run_soon(&self, job: impl FnOnce() + Send + 'static) {
        if self.pending.load(SeqCst) > 0 { self.run_later(job) } else { job() }
    }

    /// Puts a copy on the stream, or into its graph.
    pub(super) fn copy(&self, copy: impl Fn() + Send + Sync + 'static) -> Result<(), c_int> {
        let task: Task = Arc::new(move || {
            copy();
            0.0
        });
        if !captures().add(self.address(), Node::Run(task.clone()))? {
            self.run_soon(move || _ = task());
        }
        Ok(())
    }

    /// The same for work that may wait.
    pub(super) fn launch(&self, task: Task) -> Result<(), c_int> {
        if !captures().add(self.address(), Node::Run(task.clone()))? {
            run_kernel(Some(self), move || task());
        }
        Ok(())
    }

    pub(super) fn is_capturing(&self) -> bool {
        captures().describe(self.address()).0 != 0
    }

    pub(super) fn mark(&self) -> Mark {
        let mark = Mark::default();
        let (reached, nanos) = (mark.clone(), self.nanos.clone());
        self.run_soon(move || reached.set(nanos.load(SeqCst)).unwrap());
        mark
    }

    /// Holds later work until `awaited` is reached.
    pub(super) fn hold(&self, awaited: Mark) {
        let (is_reached, nanos) = (awaited.get().is_some(), self.nanos.clone());
        let wait = move || _ = nanos.fetch_max(*awaited.wait(), SeqCst);
        if is_reached { self.run_soon(wait) } else { self.run_later(wait) }
    }
}

/// `kernel` may wait for other ranks, and gives the microseconds that it took. Without a stream it runs at once.
pub(crate) fn run_kernel(stream: Option<&Stream>, kernel: impl FnOnce() -> f64 + Send + 'static) {
    match stream {
        Some(stream) => {
            let nanos = stream.nanos.clone();
            stream.run_later(move || _ = nanos.fetch_add((kernel() * 1e3) as u64, SeqCst))
        }
        None => _ = kernel(),
    }
}

pub(super) fn synchronize(stream: Option<&Stream>) -> Result<(), c_int> {
    let stream = Stream::or_default(stream);
    captures().forbid_on_stream(stream.address())?;
    check_unsafe_call().map(|()| _ = stream.mark().wait())
}

exports! {
    fn cuStreamCreate(stream: Out<*const Stream>, flags: u32) {
        assert_eq!(flags, NON_BLOCKING, "streams that wait for the default one are not modelled");
        stream.set(Arc::into_raw(Stream::start(current_device())))
    }
    fn cuStreamDestroy_v2(stream: *const Stream) {
        // SAFETY: it is from `cuStreamCreate`.
        drop(unsafe { Arc::from_raw(stream) })
    }
    fn cuStreamSynchronize(stream: Option<&Stream>) { synchronize(stream) }
    fn cuCtxSynchronize() {
        let device = current_device();
        captures().forbid_on_device(device)?;
        let streams = Vec::from_iter(STREAMS.lock().unwrap().iter().filter_map(Weak::upgrade));
        streams.iter().filter(|stream| stream.device == device).for_each(|stream| _ = stream.mark().wait());
        Ok(())
    }
    fn cuStreamGetCtx(stream: Option<&Stream>, context: Out<usize>) { context.set(Stream::or_default(stream).device + 1) }
    fn cuLaunchHostFunc(stream: Option<&Stream>, callback: extern "C" fn(usize), argument: usize) {
        Stream::or_default(stream).launch(Arc::new(move || *call_back(callback, argument).wait() as f64))
    }

    fn cuStreamBeginCapture_v2(stream: Option<&Stream>, mode: c_int) {
        let stream = stream.ok_or(STREAM_CAPTURE_UNSUPPORTED)?;
        captures().begin(stream.address(), stream.device, mode)
    }
    fn cuStreamEndCapture(stream: Option<&Stream>, graph: Out<Option<Box<Mutex<Graph>>>>) {
        let ended = captures().end(Stream::or_default(stream).address());
        let status = ended.as_ref().map(drop).map_err(|error| *error);
        graph.set(ended.ok());
        status
    }
    fn cuStreamIsCapturing(stream: Option<&Stream>, status: Out<c_int>) {
        status.set(captures().describe(Stream::or_default(stream).address()).0)
    }
    fn cuStreamGetCaptureInfo_v2(
        stream: Option<&Stream>, status: Out<c_int>, id: Option<&mut u64>, graph: Option<&mut usize>, nodes: usize, count: usize
    ) {
        assert_eq!([nodes, count], [0, 0], "nodes have no handles");
        let found = captures().describe(Stream::or_default(stream).address());
        status.set(found.0);
        id.into_iter().for_each(|id| *id = found.1);
        graph.into_iter().for_each(|graph| *graph = found.2)
    }
}
