//! A group's communicator for GPU memory. No call holds the GIL while it waits.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use ringtune_engine::cuda::{self, CallOrder, DeviceBuffers, DeviceCall, Region};
use ringtune_engine::{AbortHandle, Collective, Error, Options};

use crate::calls::{AddressRange, PyCall, RawCall, read};
use crate::closable::Closable;
use crate::engine::join;
use crate::error::fail;

/// One rank's end of a process group on one GPU, from its rendezvous until it is closed.
#[pyclass(frozen)]
pub(crate) struct CudaCommunicator {
    connected: Closable<cuda::Communicator>,
    /// Why a kernel gave up, for work that is waited for after the close.
    failure: OnceLock<Error>,
    abort: AbortHandle,
    /// Whether a kernel that fails ends the process. One that this rank has aborted does not.
    ends_process: Arc<AtomicBool>,
}

fn region(memory: Option<AddressRange>) -> Region {
    let (address, bytes) = memory.unwrap_or_default();
    Region { address: address as u64, bytes }
}

fn on_device(RawCall { call, input, output }: RawCall) -> DeviceCall {
    match (call.collective, input) {
        (Collective::SendRecv, Some(_)) => DeviceCall::Send(call.datatype, region(input), call.root),
        (Collective::SendRecv, None) => DeviceCall::Recv(call.datatype, region(output), call.root),
        (_, Some(_)) => DeviceCall::Collective(call, DeviceBuffers::Separate(region(input), region(output))),
        (_, None) => DeviceCall::Collective(call, DeviceBuffers::InPlace(region(output))),
    }
}

impl CudaCommunicator {
    fn with<R: Send>(
        &self,
        python: Python<'_>,
        work: impl FnOnce(&mut cuda::Communicator) -> Result<R, Error> + Send,
    ) -> PyResult<R> {
        python.detach(|| self.connected.with(work))?.map_err(fail)
    }
}

#[pymethods]
impl CudaCommunicator {
    #[new]
    #[expect(clippy::too_many_arguments, reason = "the rendezvous gives six")]
    fn new(
        python: Python<'_>,
        gpu: u32,
        ends_process: bool,
        rank: u32,
        ranks: u32,
        address: (String, u16),
        global_ranks: Vec<u32>,
        secret: String,
        timeout: Duration,
    ) -> PyResult<Self> {
        let connect = || {
            let mut options = Options::from_env()?;
            options.timeout = timeout;
            cuda::Communicator::new(
                &mut join(rank, ranks, address, global_ranks, secret, timeout)?,
                gpu,
                &options,
            )
        };
        let mut connected = python.detach(connect).map_err(fail)?;
        let ends_process = Arc::new(AtomicBool::new(ends_process));
        let is_armed = ends_process.clone();
        // Nobody waits for a call on the host, so the stream would go on to train on its output, or to save it.
        connected.before_failed_kernels_end(move |error| {
            if is_armed.load(SeqCst) {
                eprintln!("ringtune: a call on GPU {gpu} has failed, so the process ends before it uses the output: {error}");
                std::process::abort();
            }
        });
        let abort = connected.abort_handle();
        Ok(Self { connected: Closable::new(connected), failure: OnceLock::new(), abort, ends_process })
    }

    /// Puts the calls on a stream, as one group.
    fn start(
        &self,
        python: Python<'_>,
        calls: Vec<PyCall<'_>>,
        stream: usize,
        timeout: Duration,
    ) -> PyResult<()> {
        let calls = Vec::from_iter(read(calls)?.into_iter().map(on_device));
        self.with(python, |connected| {
            connected.set_timeout(timeout)?;
            let stream = std::ptr::with_exposed_provenance_mut(stream);
            // SAFETY: the package passes a live stream, and tensors that PyTorch keeps until the stream has got past them.
            unsafe { connected.run_in_order(&calls, CallOrder::ByQueue, stream) }
        })
    }

    /// Fails if a kernel has given up.
    fn check(&self, python: Python<'_>) -> PyResult<()> {
        let checked = self.with(python, |connected| Ok(connected.check()));
        // Closing has waited for every call.
        checked.unwrap_or_else(|_| self.failure.get().cloned().map_or(Ok(()), Err)).map_err(fail)
    }

    /// Gives the calls in flight `patience` to end, and aborts them after that.
    fn close(&self, python: Python<'_>, patience: Duration) {
        let start = Instant::now();
        while self.with(python, |connected| Ok(connected.is_idle())).is_ok_and(|is_idle| !is_idle) {
            if start.elapsed() >= patience {
                self.abort();
            }
            python.detach(|| std::thread::sleep(Duration::from_millis(1)));
        }
        if let Ok(Err(error)) = self.with(python, |connected| Ok(connected.check())) {
            let _ = self.failure.set(error);
        }
        python.detach(|| drop(self.connected.take()));
    }

    fn abort(&self) {
        if self.connected.is_ours() {
            self.ends_process.store(false, SeqCst);
            self.abort.abort();
        }
    }
}
