//! Streams that may be capturing a CUDA graph, and what a graph keeps alive.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys::CUstreamCaptureStatus::*;
use cudarc::driver::sys::{self, CUgraph, CUstream};

use super::driver::DriverResult;
use crate::Error;

/// A capture that is under way.
#[derive(Clone, Copy)]
pub(super) struct Capture {
    /// No other capture of the process has it.
    pub(super) id: u64,
    graph: CUgraph,
}

impl Capture {
    /// The capture that `stream` is in, if any.
    ///
    /// # Safety
    /// The stream must be live, and its context current.
    pub(super) unsafe fn of(stream: CUstream) -> Result<Option<Self>, Error> {
        let (mut status, mut id, mut graph) = (CU_STREAM_CAPTURE_STATUS_NONE, 0, null_mut());
        // SAFETY: it writes one value to each place, and the last two may be null.
        unsafe {
            sys::cuStreamGetCaptureInfo_v2(stream, &mut status, &mut id, &mut graph, null_mut(), null_mut())
        }
        .doing("use the stream")?;
        match status {
            CU_STREAM_CAPTURE_STATUS_NONE => Ok(None),
            CU_STREAM_CAPTURE_STATUS_ACTIVE => Ok(Some(Self { id, graph })),
            CU_STREAM_CAPTURE_STATUS_INVALIDATED => {
                Err(Error::invalid("stream", "is in a capture that an earlier error has invalidated"))
            }
        }
    }

    /// Keeps `value` until the graph, its copies and their launches are all gone. The driver then drops it on a thread
    /// of its own, where no CUDA call is allowed.
    pub(super) fn keep<T: Send + Sync + 'static>(self, value: Arc<T>) -> Result<(), Error> {
        unsafe extern "C" fn release<T>(value: *mut c_void) {
            // SAFETY: it is from `into_raw`, and the driver calls this once.
            drop(unsafe { Arc::from_raw(value.cast_const().cast::<T>()) });
        }
        let (mut object, value) = (null_mut(), Arc::into_raw(value).cast_mut().cast());
        let flags = sys::CUuserObject_flags::CU_USER_OBJECT_NO_DESTRUCTOR_SYNC as u32;
        let moves = sys::CUuserObjectRetain_flags::CU_GRAPH_USER_OBJECT_MOVE as u32;
        // SAFETY: the object's one reference goes to the graph, which lives as long as the capture.
        unsafe {
            sys::cuUserObjectCreate(&mut object, value, Some(release::<T>), 1, flags)
                .doing("add to a graph")
                .inspect_err(|_| release::<T>(value))?;
            sys::cuGraphRetainUserObject(self.graph, object, 1, moves)
                .doing("add to a graph")
                .inspect_err(|_| _ = sys::cuUserObjectRelease(object, 1))
        }
    }
}

/// Lives as long as one graph. It holds a count of all graphs that use the same communicator.
pub(super) struct GraphLife(#[expect(dead_code, reason = "it is only counted")] Arc<()>);

/// A live stream of the communicator's GPU, and the capture that it is in.
pub(super) struct LaunchStream {
    pub(super) raw: CUstream,
    pub(super) capture: Option<(Capture, Arc<GraphLife>)>,
}

impl LaunchStream {
    /// If the stream is capturing, its graph holds a reference to `graphs` from now on.
    ///
    /// # Safety
    /// The stream must outlive this. Its context must be current now, and whenever this is used.
    pub(super) unsafe fn new(raw: CUstream, graphs: &Arc<()>) -> Result<Self, Error> {
        let join = |capture: Capture| {
            let life = Arc::new(GraphLife(graphs.clone()));
            capture.keep(life.clone()).map(|()| (capture, life))
        };
        // SAFETY: by this function's contract.
        Ok(Self { raw, capture: unsafe { Capture::of(raw) }?.map(join).transpose()? })
    }

    /// Runs `work` on the host when the stream gets here, and so at every replay of a graph. Neither `work` nor its drop
    /// may call CUDA or wait.
    pub(super) fn run_on_host<F: Fn() + Send + Sync + 'static>(&self, work: F) -> Result<(), Error> {
        unsafe extern "C" fn replay<F: Fn()>(work: *mut c_void) {
            // SAFETY: the graph keeps it.
            unsafe { (*work.cast::<F>())() }
        }
        unsafe extern "C" fn run_once<F: Fn()>(work: *mut c_void) {
            // SAFETY: it is from `into_raw`, and the driver calls this once.
            (*unsafe { Arc::from_raw(work.cast_const().cast::<F>()) })()
        }
        let work = Arc::new(work);
        let (function, argument): (sys::CUhostFn, _) = match &self.capture {
            Some((capture, _)) => {
                capture.keep(work.clone())?;
                (Some(replay::<F>), Arc::as_ptr(&work))
            }
            None => (Some(run_once::<F>), Arc::into_raw(work)),
        };
        // SAFETY: the stream is live, and the argument is what the function takes.
        unsafe { sys::cuLaunchHostFunc(self.raw, function, argument.cast_mut().cast()) }
            .doing("call the proxy")
    }
}
