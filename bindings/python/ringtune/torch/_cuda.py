"""Runs a group's batches on a GPU, ordered on the caller's stream as NCCL's are."""

import inspect
import sys
import threading
from collections import deque
from collections.abc import Sequence
from datetime import timedelta
from types import FrameType

import torch
import torch.distributed as dist

from ringtune._native import CudaCommunicator, Error
from ringtune.torch._batch import Batch, Lane
from ringtune.torch._cuda_engines import CudaEngines
from ringtune.torch._cuda_work import CudaWork, HostWait, Launch
from ringtune.torch._rendezvous import Membership

_BATCH_ISEND_IRECV = inspect.unwrap(dist.batch_isend_irecv).__code__
# From `submit`, through the backend and `isend` with their decorators.
_MAX_CALL_DEPTH = 10


class CudaExecutor:
    """The executor for the tensors on one GPU.

    A batch runs on a stream of the group's, after all that is on the caller's stream. Waiting for it makes
    the caller's stream wait, and not the host. Collectives share one stream. Messages have one for each peer
    and direction, and pair up by their order, whatever their tags.
    """

    def __init__(self, membership: Membership, device: torch.device) -> None:
        self._device, self._timeout = device, membership.timeout
        self._engines = CudaEngines(membership, device.index)
        self._streams: dict[object, torch.cuda.Stream] = {}
        self._unfinished: dict[object, deque[Launch]] = {}
        """For each stream, in order."""
        self._held: list[tuple[CudaWork, Lane]] = []
        """The messages so far of a `batch_isend_irecv`."""
        self._lock = threading.RLock()

    def submit(self, batch: Batch, lane: Lane, *, is_async: bool) -> CudaWork:
        if isinstance(lane, tuple) and lane[1] is None:
            raise Error("a CUDA tensor cannot be received from any source; name the rank, as with NCCL")
        work = CudaWork(batch, self._start_held)
        with self._lock:
            # Separate kernels are not sure to run at once, and these may need each other.
            if isinstance(lane, tuple) and (count := _batched_messages()):
                self._held.append((work, lane))
                if len(self._held) >= count:
                    self._start_held()
                return work
            self._start_held()
            self._start([work], lane, outlives_call=is_async, is_batched=False)
        if not is_async:
            work.wait()
        return work

    def barrier_after(self) -> list[dist.Work]:
        self.poll()
        return [HostWait(launch) for launch in list(self._unfinished.get(None, ()))[-1:]]

    def poll(self) -> None:
        if not self._lock.acquire(blocking=False):
            return
        try:
            # Another thread's current GPU may be one that this process has no context on.
            with torch.cuda.device(self._device):
                # Asking about an event would invalidate a capture.
                if not torch.cuda.is_current_stream_capturing():
                    for launches in self._unfinished.values():
                        while launches and launches[0].has_ended():
                            launches.popleft()
        finally:
            self._lock.release()

    def set_timeout(self, timeout: timedelta) -> None:
        self._timeout = timeout

    def abort(self) -> None:
        for engine in list(self._engines.connected.values()):
            engine.abort()

    def close(self, patience: timedelta) -> None:
        for engine in self._engines.connected.values():
            engine.close(patience)

    def _engine(self, batches: Sequence[Batch], lane: Lane, *, is_batched: bool) -> CudaCommunicator:
        if isinstance(lane, str):
            return self._engines.of_group(lane)
        if not is_batched:
            (batch,) = batches
            ((collective, datatype, operation, peer, given, room),) = batch.calls
            engine, peer = self._engines.for_message(peer)
            batch.calls = [(collective, datatype, operation, peer, given, room)]
            return engine
        try:
            return self._engines.of_group("collective")
        except Error as error:
            raise Error(f"{error}; all ranks must take part in a group's first batch on a GPU") from None

    def _start_held(self) -> None:
        with self._lock:
            held, self._held = self._held, []
            if held:
                self._start([work for work, _ in held], held[0][1], outlives_call=True, is_batched=True)

    def _start(self, works: Sequence[CudaWork], lane: Lane, *, outlives_call: bool, is_batched: bool) -> None:
        batches = [work.batch for work in works]
        engine = self._engine(batches, lane, is_batched=is_batched)
        key = lane[:2] if isinstance(lane, tuple) else None
        if key not in self._streams:
            self._streams[key] = torch.cuda.Stream(self._device)
        stream, timeout = self._streams[key], batches[0].timeout or self._timeout

        def run(*parts: Batch) -> None:
            if parts[0].program is not None:
                parts[0].program(run)
                return
            for part in parts:
                part.load()
            engine.start([call for part in parts for call in part.calls], stream.cuda_stream, timeout)
            for part in parts:
                part.store()

        self.poll()
        if outlives_call:
            _keep_memory(batches, stream)
        stream.wait_stream(torch.cuda.current_stream(self._device))
        with torch.cuda.stream(stream):
            run(*batches)
            launch = Launch(engine, stream, batches)
        for work in works:
            work.launch = launch
        if not launch.is_captured:
            self._unfinished.setdefault(key, deque()).append(launch)


def _keep_memory(batches: Sequence[Batch], stream: torch.cuda.Stream) -> None:
    """The caller may drop its tensors at once. Their memory must not be reused while `stream` needs it."""
    with torch.inference_mode():
        for batch in batches:
            for tensor in [*batch.tensors, *batch.reads, *batch.writes, *(one for _, one in batch.loads)]:
                tensor.record_stream(stream)


def _batched_messages() -> int:
    """The length of the `batch_isend_irecv` that this thread is in, or 0. PyTorch tells a backend of such a
    batch only if the group is one of its own C++ class."""
    frame: FrameType | None = sys._getframe(1)
    for _ in range(_MAX_CALL_DEPTH):
        if frame is None:
            break
        if frame.f_code is _BATCH_ISEND_IRECV:
            return len(frame.f_locals["p2p_op_list"])
        frame = frame.f_back
    return 0
