//! Events. One that is recorded in a capture stands for nodes of the graph, and not for work.

use std::ffi::c_int;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::capture::{Node, captures, check_unsafe_call};
use super::context::current_device;
use super::status::{ILLEGAL_STATE, INVALID_HANDLE, NOT_READY};
use super::streams::Stream;
use super::work::{EventState, Mark, Recorded};
use crate::exports::{Out, exports, require};

const DISABLE_TIMING: u32 = 2;
/// The flag of a wait or a record that makes it a node. It is invalid outside a capture.
const EXTERNAL: u32 = 1;

struct Event {
    device: usize,
    can_time: bool,
    /// Until its first record, it stands for no work at all.
    unrecorded: Mark,
    state: Arc<EventState>,
}

impl Event {
    fn recorded(&self) -> Recorded {
        self.state.lock().unwrap().clone()
    }

    /// For the calls that ask about it from the host.
    fn work(&self) -> Result<Mark, c_int> {
        match self.recorded() {
            Recorded::Work(mark) => check_unsafe_call().map(|()| mark),
            Recorded::Nodes(capture, _) => Err(captures().misuse_event(capture)),
        }
    }

    fn record(&self, stream: &Stream, flags: u32) -> Result<(), c_int> {
        require(self.device == stream.device, INVALID_HANDLE)?;
        if flags == EXTERNAL {
            return require(
                captures().add(stream.address(), Node::Record(Arc::downgrade(&self.state)))?,
                ILLEGAL_STATE,
            );
        }
        let nodes = captures().latest_nodes(stream.address())?;
        let recorded =
            nodes.map_or_else(|| Recorded::Work(stream.mark()), |(id, nodes)| Recorded::Nodes(id, nodes));
        *self.state.lock().unwrap() = recorded;
        Ok(())
    }

    fn hold(&self, stream: &Stream, flags: u32) -> Result<(), c_int> {
        if flags == EXTERNAL {
            return require(
                captures().add(stream.address(), Node::Wait(Arc::downgrade(&self.state)))?,
                ILLEGAL_STATE,
            );
        }
        match self.recorded() {
            Recorded::Nodes(capture, nodes) => captures().join(stream.address(), capture, nodes),
            Recorded::Work(mark) if Arc::ptr_eq(&mark, &self.unrecorded) => Ok(()),
            Recorded::Work(mark) => {
                captures().check_isolation(stream.address())?;
                stream.hold(mark);
                Ok(())
            }
        }
    }
}

exports! {
    fn cuEventCreate(event: Out<Box<Event>>, flags: u32) {
        let unrecorded = Mark::new(0.into());
        let state = Arc::new(Mutex::new(Recorded::Work(unrecorded.clone())));
        event.set(Box::new(Event { device: current_device(), can_time: flags & DISABLE_TIMING == 0, unrecorded, state }))
    }
    fn cuEventDestroy_v2(event: Box<Event>) { drop(event) }
    fn cuEventRecord(event: &Event, stream: Option<&Stream>) { event.record(Stream::or_default(stream), 0) }
    fn cuEventRecordWithFlags(event: &Event, stream: Option<&Stream>, flags: u32) { event.record(Stream::or_default(stream), flags) }
    fn cuStreamWaitEvent(stream: Option<&Stream>, event: &Event, flags: u32) { event.hold(Stream::or_default(stream), flags) }
    fn cuEventQuery(event: &Event) {
        // Callers poll in a loop, on the cores that the kernels need.
        require(event.work()?.get().is_some(), NOT_READY).inspect_err(|_| std::thread::sleep(Duration::from_micros(50)))
    }
    fn cuEventSynchronize(event: &Event) { event.work().map(|mark| _ = mark.wait()) }
    fn cuEventElapsedTime(millis: Out<f32>, start: &Event, end: &Event) {
        require(start.can_time && end.can_time, INVALID_HANDLE)?;
        let nanos = |event: &Event| event.work()?.get().copied().ok_or(NOT_READY);
        millis.set((nanos(end)? - nanos(start)?) as f32 / 1e6);
        Ok(())
    }
}
