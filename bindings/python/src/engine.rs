//! The engine's calls, on memory that Python names by address. None holds the GIL while it waits.

use std::ptr::{NonNull, slice_from_raw_parts_mut, with_exposed_provenance_mut};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use ringtune_engine::{Call, Collective, DataType, Group, Job, NonBlocking, Options, ReduceOp};

use crate::fail;

/// How often a wait looks for Ctrl-C.
const SIGNAL_TIME: Duration = Duration::from_millis(100);

/// An address and a length.
type AddressRange = (usize, usize);

/// A collective, type, operation and root or peer, then the input and the output. Without an input, a collective is in
/// place. A SendRecv has only one of the two.
type PyCall<'py> = (
    Bound<'py, PyAny>,
    Bound<'py, PyAny>,
    Bound<'py, PyAny>,
    u32,
    Option<AddressRange>,
    Option<AddressRange>,
);

struct RawCall {
    call: Call,
    input: Option<AddressRange>,
    output: Option<AddressRange>,
}

fn word<T: Copy>(all: &[T], name: fn(T) -> &'static str, given: &Bound<'_, PyAny>) -> PyResult<T> {
    let given: &str = given.extract()?;
    all.iter().copied().find(|one| name(*one) == given).ok_or_else(|| fail(format!("{given:?} is unknown")))
}

fn read(calls: Vec<PyCall<'_>>) -> PyResult<Vec<RawCall>> {
    let read = |(collective, datatype, op, root, input, output): PyCall<'_>| {
        let call = Call::new(
            word(Collective::ALL, Collective::name, &collective)?,
            word(DataType::ALL, DataType::name, &datatype)?,
        );
        if [input, output].iter().any(|memory| matches!(memory, Some((0, 1..)))) {
            return Err(fail("the tensor has no memory of its own; pass the plain tensor that it wraps"));
        }
        Ok(RawCall { call: call.op(word(ReduceOp::ALL, ReduceOp::name, &op)?).root(root), input, output })
    };
    calls.into_iter().map(read).collect()
}

/// An empty tensor has no address.
fn slice(memory: Option<AddressRange>) -> *mut [u8] {
    match memory {
        Some((address, bytes @ 1..)) => slice_from_raw_parts_mut(with_exposed_provenance_mut(address), bytes),
        _ => slice_from_raw_parts_mut(NonNull::dangling().as_ptr(), 0),
    }
}

fn add(group: &mut Group<'_>, operations: Vec<RawCall>) {
    for RawCall { call, input, output } in operations {
        // SAFETY: the package passes the memory of tensors that do not overlap, and keeps them until the call has ended.
        unsafe {
            match (call.collective, input) {
                (Collective::SendRecv, Some(_)) => group.send_raw(call.datatype, slice(input), call.root),
                (Collective::SendRecv, None) => group.recv_raw(call.datatype, slice(output), call.root),
                _ => group.run_raw(call, input.map(|_| slice(input).cast_const()), slice(output)),
            }
        };
    }
}

/// Two communicators of the same ranks. The second is for collectives that are made of sends and receives, which
/// must not pair up with the user's own.
#[pyclass(frozen)]
pub(crate) struct Communicator {
    both: Mutex<Option<Arc<[NonBlocking; 2]>>>,
    process: u32,
}

impl Communicator {
    fn open(&self) -> PyResult<Arc<[NonBlocking; 2]>> {
        if self.process != std::process::id() {
            return Err(fail("a process group cannot be used in a forked process"));
        }
        self.both
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
            .ok_or_else(|| fail("the process group has been shut down"))
    }

    fn take(&self) -> Option<Arc<[NonBlocking; 2]>> {
        let both = self.both.lock().unwrap_or_else(PoisonError::into_inner).take();
        if self.process == std::process::id() {
            return both;
        }
        // A forked process lacks the threads, and must not say goodbye for its parent.
        std::mem::forget(both);
        None
    }
}

#[pymethods]
impl Communicator {
    #[new]
    fn new(
        python: Python<'_>,
        rank: u32,
        ranks: u32,
        address: (String, u16),
        global_ranks: Vec<u32>,
        secret: String,
        timeout: Duration,
    ) -> PyResult<Self> {
        let connect = || {
            let mut options = Options::from_env()?;
            (options.secret, options.timeout) = (Some(secret), timeout);
            let mut job = Job::new(rank, ranks, address.0, address.1);
            job.global_ranks = global_ranks;
            let mut first = ringtune_engine::Communicator::join(&job, &options)?;
            let second = first.split(Some(0), 0)?.expect("this rank has a color");
            Ok::<_, ringtune_engine::Error>([NonBlocking::new(first)?, NonBlocking::new(second)?])
        };
        let both = python.detach(connect).map_err(fail)?;
        Ok(Self { both: Mutex::new(Some(Arc::new(both))), process: std::process::id() })
    }

    fn run(&self, python: Python<'_>, second: bool, calls: Vec<PyCall<'_>>) -> PyResult<()> {
        let (both, operations) = (self.open()?, read(calls)?);
        python.detach(|| both[usize::from(second)].group(|group| add(group, operations))).map_err(fail)
    }

    /// `tensors` stays alive until the calls have ended.
    fn start(
        &self,
        python: Python<'_>,
        second: bool,
        calls: Vec<PyCall<'_>>,
        tensors: Py<PyAny>,
    ) -> PyResult<Handle> {
        let (both, operations) = (self.open()?, read(calls)?);
        // The thread that is woken may take this one's core, and the GIL must not wait for that.
        Ok(Handle(
            python.detach(|| both[usize::from(second)].start(tensors, |_, group| add(group, operations))),
        ))
    }

    /// Gives the calls in flight `patience` to end, and aborts them after that.
    fn close(&self, python: Python<'_>, patience: Duration) {
        python.detach(|| {
            let start = Instant::now();
            for communicator in self.take().iter().flat_map(|both| both.iter()) {
                while !communicator.is_idle() && start.elapsed() < patience {
                    std::thread::sleep(Duration::from_millis(1));
                }
                if !communicator.is_idle() {
                    communicator.abort_handle().abort();
                }
            }
        })
    }

    fn abort(&self) {
        self.open()
            .iter()
            .flat_map(|both| both.iter())
            .for_each(|communicator| communicator.abort_handle().abort());
    }
}

impl Drop for Communicator {
    fn drop(&mut self) {
        self.take();
    }
}

#[pyclass(frozen)]
pub(crate) struct Handle(ringtune_engine::Handle<Py<PyAny>>);

#[pymethods]
impl Handle {
    fn is_done(&self) -> bool {
        self.0.is_done()
    }

    /// Says whether the calls have ended in time. Without a time, the communicator's timeout bounds the wait.
    fn wait(&self, python: Python<'_>, time: Option<Duration>) -> PyResult<bool> {
        let start = Instant::now();
        loop {
            let left = time.map_or(SIGNAL_TIME, |time| time.saturating_sub(start.elapsed()));
            match python.detach(|| self.0.wait_timeout(left.min(SIGNAL_TIME))) {
                Some(ended) => return ended.map(|()| true).map_err(fail),
                None if left.is_zero() => return Ok(false),
                None => python.check_signals()?,
            }
        }
    }
}
