"""Makes CPU tensors pass for CUDA tensors, on the stand-in driver, whose device memory is host memory.

Streams, events and graphs are the driver's. PyTorch's own operations run on the host once the current stream
has got to them, so one that is on the wrong stream sees wrong data, as it would on a GPU.
"""

import contextlib
import ctypes
import threading

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ringtune.torch._backend import Backend

driver = ctypes.CDLL("libcuda.so.1")
NOT_READY = 600
storages = []
kept = []
"""The tensors that a stream was said to use."""


def call(name, *arguments):
    status = getattr(driver, name)(*arguments)
    assert status == 0, f"{name} gave {status}"


def created(name, *arguments):
    handle = ctypes.c_void_p()
    call(name, ctypes.byref(handle), *arguments)
    return handle


class Event:
    def __init__(self):
        self.handle = created("cuEventCreate", 2)

    def query(self):
        status = driver.cuEventQuery(self.handle)
        assert status in (0, NOT_READY), status
        return status == 0


class Stream:
    def __init__(self, device=None, *, is_default=False):
        self.device, self.handle = device, ctypes.c_void_p() if is_default else created("cuStreamCreate", 1)
        self.cuda_stream = self.handle.value or 0

    def record_event(self):
        event = Event()
        call("cuEventRecord", event.handle, self.handle)
        return event

    def wait_event(self, event):
        call("cuStreamWaitEvent", self.handle, event.handle, 0)

    def wait_stream(self, other):
        self.wait_event(other.record_event())


class Current(threading.local):
    stream = Stream(is_default=True)


current = Current()


@contextlib.contextmanager
def stream(chosen):
    before, current.stream = current.stream, chosen
    try:
        yield
    finally:
        current.stream = before


def is_capturing():
    status = ctypes.c_int()
    call("cuStreamIsCapturing", current.stream.handle, ctypes.byref(status))
    return status.value != 0


class Graph:
    def replay(self):
        call("cuGraphLaunch", self.executable, current.stream.handle)

    def __del__(self):
        call("cuGraphExecDestroy", self.executable)


@contextlib.contextmanager
def graph(result):
    call("cuCtxSynchronize")
    with stream(Stream()):
        call("cuStreamBeginCapture_v2", current.stream.handle, 0)
        yield
        captured = ctypes.c_void_p()
        call("cuStreamEndCapture", current.stream.handle, ctypes.byref(captured))
    result.executable = created("cuGraphInstantiateWithFlags", captured, ctypes.c_uint64(0))
    call("cuGraphDestroy", captured)


class Future(torch.futures.Future):
    """A future with devices orders its users after the stream that completed it. Any other does not."""

    def __init__(self, *, devices=None):
        super().__init__()
        self.is_on_gpu = bool(devices)

    def set_result(self, result):
        if self.is_on_gpu:
            call("cuStreamSynchronize", current.stream.handle)
        super().set_result(result)


class InStreamOrder(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, arguments=(), named=None):
        is_compute = function.namespace == "aten" and not function.is_view
        if is_compute and not is_capturing():
            call("cuStreamSynchronize", current.stream.handle)
        result = function(*arguments, **(named or {}))
        # On a GPU, memory that is freed is reused only by later work on the same stream.
        if isinstance(result, torch.Tensor) and result.layout is torch.strided:
            storages.append(result.untyped_storage())
        return result


def install(gpu):
    """From now on, tensors are on the GPU, unless their shape is (1,)."""
    device, submit = torch.device("cuda", gpu), Backend._submit
    call("cuCtxSetCurrent", created("cuDevicePrimaryCtxRetain", gpu))
    torch.cuda.Stream, torch.cuda.stream, torch.cuda.CUDAGraph, torch.cuda.graph = (
        Stream,
        stream,
        Graph,
        graph,
    )
    torch.cuda.current_stream = lambda device=None: current.stream
    torch.cuda.device = contextlib.nullcontext
    torch.cuda.is_current_stream_capturing = is_capturing
    torch.futures.Future = Future
    torch.Tensor.record_stream = lambda tensor, stream: kept.append(tensor)

    def submit_on_gpu(backend, name, batch, *arguments):
        if any(tensor.shape != (1,) for tensor in [*batch.tensors, *batch.writes]):
            batch.device = device
        return submit(backend, name, batch, *arguments)

    Backend._submit = submit_on_gpu
    InStreamOrder().__enter__()
