//! Captures that are under way, and the calls that they forbid.
//!
//! The rules are those of `cuda.h`, under `cuStreamBeginCapture`, `cuThreadExchangeStreamCaptureMode` and the errors from
//! 900 on. A call that breaks one fails, and invalidates the capture.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_int;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::thread::ThreadId;

use super::status::*;
use super::work::{EventState, Task, call_back, refuse_in_callback};
use crate::exports::{Out, exports, require};

const GLOBAL: c_int = 0;
const RELAXED: c_int = 2;
const ACTIVE: c_int = 1;
const INVALIDATED: c_int = 2;

#[derive(Clone)]
pub(super) enum Node {
    Run(Task),
    Wait(Weak<EventState>),
    Record(Weak<EventState>),
}

/// Its destructor runs once no graph and no launch holds it.
pub(super) struct UserObject(pub(super) extern "C" fn(usize), pub(super) usize);

impl Drop for UserObject {
    fn drop(&mut self) {
        call_back(self.0, self.1);
    }
}

#[derive(Clone, Default)]
pub(super) struct Graph {
    /// Each with the earlier ones that it depends on.
    pub(super) nodes: Vec<(Node, BTreeSet<usize>)>,
    pub(super) objects: Vec<Arc<UserObject>>,
}

struct Capture {
    device: usize,
    origin: usize,
    mode: c_int,
    thread: ThreadId,
    is_valid: bool,
    /// Its address is the graph's handle.
    graph: Box<Mutex<Graph>>,
    /// For each stream that is in the capture, what its next node will depend on.
    streams: BTreeMap<usize, BTreeSet<usize>>,
}

impl Capture {
    fn fail<T>(&mut self, error: c_int) -> Result<T, c_int> {
        self.is_valid = false;
        Err(error)
    }
}

/// By id. Streams are known by their addresses.
pub(super) struct Captures(BTreeMap<u64, Capture>);

pub(super) fn captures() -> MutexGuard<'static, Captures> {
    static CAPTURES: Mutex<Captures> = Mutex::new(Captures(BTreeMap::new()));
    refuse_in_callback();
    CAPTURES.lock().unwrap()
}

thread_local! {
    static MODE: Cell<c_int> = const { Cell::new(GLOBAL) };
}

/// For the calls that NVIDIA terms "potentially unsafe": allocating, freeing, and waiting for or asking about work.
pub(super) fn check_unsafe_call() -> Result<(), c_int> {
    let (mode, thread) = (MODE.get(), std::thread::current().id());
    captures().forbid(|capture| match capture.thread == thread {
        true => mode != RELAXED && capture.mode != RELAXED,
        false => mode == GLOBAL && capture.mode == GLOBAL,
    })
}

impl Captures {
    fn of(&mut self, stream: usize) -> Option<(u64, &mut Capture)> {
        self.0
            .iter_mut()
            .find(|(_, capture)| capture.streams.contains_key(&stream))
            .map(|(id, one)| (*id, one))
    }

    fn valid(&mut self, stream: usize) -> Result<Option<(u64, &mut Capture)>, c_int> {
        let found = self.of(stream);
        require(found.as_ref().is_none_or(|(_, capture)| capture.is_valid), STREAM_CAPTURE_INVALIDATED)
            .map(|()| found)
    }

    fn forbid(&mut self, forbids: impl Fn(&Capture) -> bool) -> Result<(), c_int> {
        let broken = self.0.values_mut().filter(|capture| forbids(capture));
        broken
            .map(|capture| capture.fail(STREAM_CAPTURE_UNSUPPORTED))
            .collect::<Vec<_>>()
            .pop()
            .unwrap_or(Ok(()))
    }

    /// For a call that no mode allows on a capturing stream.
    pub(super) fn forbid_on_stream(&mut self, stream: usize) -> Result<(), c_int> {
        self.forbid(|capture| capture.streams.contains_key(&stream))
    }

    pub(super) fn forbid_on_device(&mut self, device: usize) -> Result<(), c_int> {
        self.forbid(|capture| capture.device == device)
    }

    /// The error for asking about an event that was last recorded in the capture `id`.
    pub(super) fn misuse_event(&mut self, id: u64) -> c_int {
        self.0
            .get_mut(&id)
            .map_or(Err(INVALID_VALUE), |capture| capture.fail::<()>(CAPTURED_EVENT))
            .unwrap_err()
    }

    pub(super) fn begin(&mut self, stream: usize, device: usize, mode: c_int) -> Result<(), c_int> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        require(self.of(stream).is_none(), ILLEGAL_STATE)?;
        let (thread, streams) = (std::thread::current().id(), BTreeMap::from([(stream, BTreeSet::new())]));
        let capture =
            Capture { device, origin: stream, mode, thread, is_valid: true, graph: Box::default(), streams };
        self.0.insert(NEXT_ID.fetch_add(1, SeqCst), capture);
        Ok(())
    }

    pub(super) fn end(&mut self, stream: usize) -> Result<Box<Mutex<Graph>>, c_int> {
        let (id, capture) = self.of(stream).ok_or(ILLEGAL_STATE)?;
        if capture.origin != stream {
            return capture.fail(STREAM_CAPTURE_UNMATCHED);
        }
        if capture.mode != RELAXED && capture.thread != std::thread::current().id() {
            return capture.fail(STREAM_CAPTURE_WRONG_THREAD);
        }
        let Capture { is_valid, graph, mut streams, .. } = self.0.remove(&id).unwrap();
        require(is_valid, STREAM_CAPTURE_INVALIDATED)?;
        let mut joined = streams.remove(&stream).unwrap();
        for (index, (_, dependencies)) in graph.lock().unwrap().nodes.iter().enumerate().rev() {
            require(joined.contains(&index), STREAM_CAPTURE_UNJOINED)?;
            joined.extend(dependencies);
        }
        Ok(graph)
    }

    /// The status, the id and the graph.
    pub(super) fn describe(&mut self, stream: usize) -> (c_int, u64, usize) {
        self.of(stream).map_or((0, 0, 0), |(id, capture)| {
            (
                if capture.is_valid { ACTIVE } else { INVALIDATED },
                id,
                std::ptr::from_ref(&*capture.graph).addr(),
            )
        })
    }

    /// Adds `node` to the stream's graph, and says whether it has one.
    pub(super) fn add(&mut self, stream: usize, node: Node) -> Result<bool, c_int> {
        let Some((_, capture)) = self.valid(stream)? else { return Ok(false) };
        let nodes = &mut capture.graph.get_mut().unwrap().nodes;
        let dependencies = capture.streams.insert(stream, BTreeSet::from([nodes.len()])).unwrap();
        nodes.push((node, dependencies));
        Ok(true)
    }

    /// What an event that is recorded on a capturing stream stands for.
    pub(super) fn latest_nodes(&mut self, stream: usize) -> Result<Option<(u64, BTreeSet<usize>)>, c_int> {
        Ok(self.valid(stream)?.map(|(id, capture)| (id, capture.streams[&stream].clone())))
    }

    /// A wait for an event of the capture `id`, which brings the stream into that.
    pub(super) fn join(&mut self, stream: usize, id: u64, nodes: BTreeSet<usize>) -> Result<(), c_int> {
        let is_open = self.0.contains_key(&id);
        if let Some((_, own)) = self.valid(stream)?.filter(|(own, _)| *own != id) {
            return own.fail(if is_open { STREAM_CAPTURE_MERGE } else { INVALID_VALUE });
        }
        let capture = self.0.get_mut(&id).ok_or(INVALID_VALUE)?;
        require(capture.is_valid, STREAM_CAPTURE_INVALIDATED)?;
        capture.streams.entry(stream).or_default().extend(nodes);
        Ok(())
    }

    /// Before a wait for work outside any capture.
    pub(super) fn check_isolation(&mut self, stream: usize) -> Result<(), c_int> {
        self.valid(stream)?.map_or(Ok(()), |(_, capture)| capture.fail(STREAM_CAPTURE_ISOLATION))
    }
}

exports! {
    fn cuThreadExchangeStreamCaptureMode(mode: &mut c_int) {
        require((GLOBAL..=RELAXED).contains(mode), INVALID_VALUE).map(|()| *mode = MODE.replace(*mode))
    }
    fn cuUserObjectCreate(object: Out<Box<UserObject>>, argument: usize, destructor: extern "C" fn(usize), count: u32, flags: u32) {
        assert_eq!(count, 1, "only one reference is modelled");
        require(flags == 1, INVALID_VALUE).map(|()| object.set(Box::new(UserObject(destructor, argument))))
    }
    fn cuUserObjectRelease(object: Box<UserObject>, _: u32) { drop(object) }
    fn cuGraphRetainUserObject(graph: &Mutex<Graph>, object: Box<UserObject>, count: u32, flags: u32) {
        assert_eq!([count, flags], [1, 1], "only moving the one reference is modelled");
        graph.lock().unwrap().objects.push(object.into())
    }
}
