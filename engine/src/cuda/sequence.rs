//! Work that must run one piece after another, whichever streams and graphs the pieces are on.

use std::sync::{Arc, Mutex, Weak};

use cudarc::driver::sys::CUevent_record_flags::CU_EVENT_RECORD_EXTERNAL;
use cudarc::driver::sys::CUevent_wait_flags::CU_EVENT_WAIT_EXTERNAL;
use cudarc::driver::sys::{self, CUstream};

use super::capture::{GraphLife, LaunchStream};
use super::driver::{DeviceEvent, DriverResult, PrimaryContext, lock};
use crate::Error;

/// The end of the latest piece in one capture.
struct CapturedEnd {
    capture: u64,
    event: DeviceEvent,
    graph: Weak<GraphLife>,
}

/// An order among pieces of work. Each goes between [`Self::begin`] and [`Self::end`].
///
/// Outside a capture, that is a wait for an event and a record of it. A capture cannot depend on work outside it, so
/// there the graph gets nodes that wait for and record the same event whenever it is launched. Replays and other work
/// then run in the order that the host started them. Within one graph, ordinary edges order the pieces. NCCL's "strong
/// streams" work in the same way.
pub(super) struct Sequence {
    latest: DeviceEvent,
    captured: Mutex<Vec<CapturedEnd>>,
}

impl Sequence {
    /// # Safety
    /// The context must be current, and `idle` a stream of it that is not capturing.
    pub(super) unsafe fn new(context: &Arc<PrimaryContext>, idle: CUstream) -> Result<Self, Error> {
        let latest = DeviceEvent::untimed(context)?;
        // As in NCCL, a graph never waits for an event that has not been recorded.
        // SAFETY: by this function's contract.
        unsafe { latest.record(idle) }?;
        Ok(Self { latest, captured: Mutex::default() })
    }

    /// Makes the stream wait for the latest piece.
    pub(super) fn begin(&self, stream: &LaunchStream) -> Result<(), Error> {
        // SAFETY: the stream is live, and its context current.
        unsafe {
            let Some((capture, _)) = &stream.capture else { return self.latest.hold(stream.raw) };
            match lock(&self.captured).iter().find(|end| end.capture == capture.id) {
                Some(end) => end.event.hold(stream.raw),
                None => sys::cuStreamWaitEvent(stream.raw, self.latest.raw, CU_EVENT_WAIT_EXTERNAL as u32)
                    .doing("order a graph"),
            }
        }
    }

    /// Makes what is on the stream the latest piece.
    pub(super) fn end(&self, stream: &LaunchStream) -> Result<(), Error> {
        // SAFETY: the stream is live, and its context current.
        unsafe {
            let Some((capture, life)) = &stream.capture else { return self.latest.record(stream.raw) };
            sys::cuEventRecordWithFlags(self.latest.raw, stream.raw, CU_EVENT_RECORD_EXTERNAL as u32)
                .doing("order a graph")?;
            let mut captured = lock(&self.captured);
            captured.retain(|end| end.graph.strong_count() > 0);
            if let Some(end) = captured.iter().find(|end| end.capture == capture.id) {
                return end.event.record(stream.raw);
            }
            let event = DeviceEvent::untimed(&self.latest.context)?;
            event.record(stream.raw)?;
            captured.push(CapturedEnd { capture: capture.id, event, graph: Arc::downgrade(life) });
        }
        Ok(())
    }

    /// Whether all pieces have ended, and no graph could start another.
    pub(super) fn is_idle(&self) -> bool {
        lock(&self.captured).iter().all(|end| end.graph.strong_count() == 0) && self.has_ended()
    }

    /// Whether the pieces that have been started have ended.
    pub(super) fn has_ended(&self) -> bool {
        self.latest.is_reached()
    }

    /// Waits on the host for the pieces that have been started.
    pub(super) fn wait(&self) -> Result<(), Error> {
        self.latest.wait()
    }
}
