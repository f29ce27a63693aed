//! A group's communicators for host memory. No call holds the GIL while it waits.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use ringtune_engine::{AbortHandle, Error, ErrorKind, Job, Mailbox, NonBlocking, Options};

use crate::calls::{PyCall, RawCall, add, read, read_one, slice};
use crate::closable::Closable;
use crate::error::fail;

/// How often a wait looks for Ctrl-C.
const SIGNAL_TIME: Duration = Duration::from_millis(100);

/// Scripts tell a timeout from other failures by Gloo's words for it.
fn fail_call(error: Error, waited: Duration, timeout: Duration) -> PyErr {
    match error.kind() {
        ErrorKind::Timeout | ErrorKind::PeerLost if waited >= timeout => {
            fail(format!("[ringtune] Timed out waiting {}ms: {error}", timeout.as_millis()))
        }
        ErrorKind::Timeout => fail(format!("[ringtune] Timed out waiting: {error}")),
        _ => fail(error),
    }
}

/// Joins the ranks that meet at `address`.
pub(crate) fn join(
    rank: u32,
    ranks: u32,
    address: (String, u16),
    global_ranks: Vec<u32>,
    secret: String,
    timeout: Duration,
) -> Result<ringtune_engine::Communicator, Error> {
    let mut options = Options::from_env()?;
    (options.secret, options.timeout) = (Some(secret), timeout);
    let mut job = Job::new(rank, ranks, address.0, address.1);
    job.global_ranks = global_ranks;
    ringtune_engine::Communicator::join(&job, &options)
}

/// The user's messages have a communicator of their own, so they cannot pair up with the sends and receives that some
/// collectives are made of.
struct Connected {
    collectives: NonBlocking,
    messages: Mailbox,
    /// Those of collectives and of messages.
    timeouts: Mutex<[Duration; 2]>,
}

impl Connected {
    fn timeouts(&self) -> MutexGuard<'_, [Duration; 2]> {
        self.timeouts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn abort_handles(&self) -> [AbortHandle; 2] {
        [self.collectives.abort_handle(), self.messages.abort_handle()]
    }
}

/// One rank's end of a process group, from its rendezvous until it is closed.
#[pyclass(frozen)]
pub(crate) struct Communicator {
    connected: Closable<Arc<Connected>>,
}

impl Communicator {
    fn open(&self) -> PyResult<Arc<Connected>> {
        self.connected.with(|connected| connected.clone())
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
            let mut first = join(rank, ranks, address, global_ranks, secret, timeout)?;
            let second = first.split(Some(0), 0)?.expect("this rank has a color");
            Ok::<_, Error>(Connected {
                collectives: NonBlocking::new(first)?,
                messages: Mailbox::new(second)?,
                timeouts: Mutex::new([timeout; 2]),
            })
        };
        let connected = python.detach(connect).map_err(fail)?;
        Ok(Self { connected: Closable::new(Arc::new(connected)) })
    }

    fn run(&self, python: Python<'_>, calls: Vec<PyCall<'_>>) -> PyResult<()> {
        let (connected, operations) = (self.open()?, read(calls)?);
        let start = Instant::now();
        let ended = python.detach(|| connected.collectives.group(|group| add(group, operations)));
        ended.map_err(|error| fail_call(error, start.elapsed(), connected.timeouts()[0]))
    }

    /// `tensors` stays alive until the calls have ended.
    fn start(&self, python: Python<'_>, calls: Vec<PyCall<'_>>, tensors: Py<PyAny>) -> PyResult<Handle> {
        let (connected, operations) = (self.open()?, read(calls)?);
        // The thread that is woken may take this one's core, and the GIL must not wait for that.
        let handle =
            python.detach(|| connected.collectives.start(tensors, |_, group| add(group, operations)));
        let timeout = connected.timeouts()[0];
        Ok(Handle { in_flight: InFlight::Calls(handle), timeout })
    }

    /// Starts a SendRecv as a message with a tag. Without a `peer`, it receives from any rank.
    fn post(
        &self,
        python: Python<'_>,
        call: PyCall<'_>,
        peer: Option<u32>,
        tag: i64,
        tensors: Py<PyAny>,
    ) -> PyResult<Handle> {
        let (connected, RawCall { call, input, output }) = (self.open()?, read_one(call)?);
        // SAFETY: the memory is that of `tensors`, and the package starts no other call that uses it meanwhile.
        let posted = python.detach(|| unsafe {
            match input {
                Some(_) => connected.messages.send(slice(input), call.root, tag, tensors),
                None => connected.messages.recv(slice(output), peer, tag, tensors),
            }
        });
        let timeout = connected.timeouts()[1];
        Ok(Handle {
            in_flight: InFlight::Message(posted.map_err(fail)?, Arc::downgrade(&connected)),
            timeout,
        })
    }

    fn set_timeout(&self, collectives: Duration, messages: Duration) -> PyResult<()> {
        let connected = self.open()?;
        connected.collectives.set_timeout(collectives).map_err(fail)?;
        connected.messages.set_timeout(messages).map_err(fail)?;
        *connected.timeouts() = [collectives, messages];
        Ok(())
    }

    /// Gives the calls in flight `patience` to end, and aborts them after that.
    fn close(&self, python: Python<'_>, patience: Duration) {
        python.detach(|| {
            let (Some(connected), start) = (self.connected.take(), Instant::now()) else { return };
            let are_idle = || [connected.collectives.is_idle(), connected.messages.is_idle()];
            while are_idle().contains(&false) && start.elapsed() < patience {
                std::thread::sleep(Duration::from_millis(1));
            }
            let handles = connected.abort_handles().into_iter().zip(are_idle());
            handles.filter(|(_, is_idle)| !is_idle).for_each(|(handle, _)| handle.abort());
            connected.messages.close();
        })
    }

    fn abort(&self) {
        self.open().iter().flat_map(|connected| connected.abort_handles()).for_each(|handle| handle.abort());
    }
}

enum InFlight {
    Calls(ringtune_engine::Handle<Py<PyAny>>),
    /// It must not keep a closed group connected.
    Message(ringtune_engine::Message, Weak<Connected>),
}

/// Calls, or a message, that have been started.
#[pyclass(frozen)]
pub(crate) struct Handle {
    in_flight: InFlight,
    timeout: Duration,
}

impl Handle {
    fn wait_timeout(&self, time: Duration) -> Option<Result<(), Error>> {
        match &self.in_flight {
            InFlight::Calls(handle) => handle.wait_timeout(time),
            InFlight::Message(message, connected) => match connected.upgrade() {
                Some(connected) => connected.messages.wait(message, time),
                // The mailbox is being closed, which ends every message.
                None => message.result(),
            },
        }
    }
}

#[pymethods]
impl Handle {
    fn is_done(&self) -> bool {
        match &self.in_flight {
            InFlight::Calls(handle) => handle.is_done(),
            InFlight::Message(message, _) => message.result().is_some(),
        }
    }

    /// The rank whose message a receive has taken.
    fn sender(&self) -> Option<u32> {
        match &self.in_flight {
            InFlight::Calls(_) => None,
            InFlight::Message(message, _) => message.sender(),
        }
    }

    /// Says whether the calls have ended in time. Without a time, the communicator's timeout bounds the wait.
    fn wait(&self, python: Python<'_>, time: Option<Duration>) -> PyResult<bool> {
        let start = Instant::now();
        loop {
            let left = time.map_or(SIGNAL_TIME, |time| time.saturating_sub(start.elapsed()));
            match python.detach(|| self.wait_timeout(left.min(SIGNAL_TIME))) {
                Some(ended) => {
                    return ended
                        .map(|()| true)
                        .map_err(|error| fail_call(error, start.elapsed(), self.timeout));
                }
                None if left.is_zero() => return Ok(false),
                None => python.check_signals()?,
            }
        }
    }
}
