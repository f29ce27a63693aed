"""Calls in flight on a GPU, as PyTorch waits for them."""

import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from ringtune._native import CudaCommunicator, Error
from ringtune.torch._batch import Batch

_POLL_SECONDS = 1e-4


class Launch:
    """The end of some batches on their stream, which must be the current one. It keeps no tensor alive."""

    def __init__(self, engine: CudaCommunicator, stream: torch.cuda.Stream, batches: Sequence[Batch]) -> None:
        self.engine, self.stream, self.end = engine, stream, stream.record_event()
        self.is_captured = torch.cuda.is_current_stream_capturing()
        self._entries = [batch.entry for batch in batches if batch.entry is not None]
        for batch in batches:
            # As for NCCL, the profiler shows the time on the host. The kernel has an event of its own.
            if batch.span is not None:
                batch.span.finish()
        if self.is_captured:
            self._finish()

    def _finish(self) -> None:
        for entry in self._entries:
            entry.finish()

    def has_ended(self) -> bool:
        """Well or not. What is in a graph never has."""
        if self.is_captured or not self.end.query():
            return False
        if self.failure() is None:
            self._finish()
        return True

    def failure(self) -> Error | None:
        try:
            self.engine.check()
        except Error as error:
            return error
        return None

    def wait_on_host(self, timeout: timedelta | None) -> None:
        """Without a timeout, the kernel's own bounds the wait."""
        start = time.monotonic()
        while not self.has_ended():
            if timeout and time.monotonic() - start > timeout.total_seconds():
                raise Error(
                    f"Operation timed out! The call has not ended in {timeout}; it is still in flight"
                )
            time.sleep(_POLL_SECONDS)
        self.engine.check()


class CudaWork(dist.Work):
    """What PyTorch gets for one batch on a GPU."""

    launch: Launch | None = None
    """None while the batch is held back for others. `start` then starts it."""

    def __init__(self, batch: Batch, start: Callable[[], None]) -> None:
        dist.Work.__init__(self)
        self.batch, self._start = batch, start

    def _started(self) -> Launch:
        if self.launch is None:
            self._start()
        if self.launch is None:
            raise Error("the call was never started, as another one of its batch was refused")
        return self.launch

    def wait(self, timeout: timedelta | None = None) -> bool:
        """Makes the current stream wait. As with NCCL, the host waits too only if there is a timeout."""
        launch = self._started()
        torch.cuda.current_stream(launch.stream.device).wait_event(launch.end)
        if timeout and not launch.is_captured:
            launch.wait_on_host(timeout)
        launch.engine.check()
        return True

    def synchronize(self) -> None:
        self.wait()

    def is_completed(self) -> bool:
        return self._started().has_ended()

    def is_success(self) -> bool:
        return self.exception() is None

    def exception(self) -> Error | None:
        return self._started().failure()

    def result(self) -> list[torch.Tensor]:
        return list(self.batch.outputs)

    def get_future(self) -> Any:
        """It is complete at once. Whoever uses its value is made to wait for the stream that completed it."""
        stream = self._started().stream
        future: torch.futures.Future[list[torch.Tensor]] = torch.futures.Future(devices=[stream.device])
        with torch.cuda.stream(stream):
            future.set_result(self.result())
        return future


class HostWait(dist.Work):
    """For a barrier, which holds the host until the GPU has ended the collectives before it."""

    def __init__(self, launch: Launch) -> None:
        dist.Work.__init__(self)
        self._launch = launch

    def wait(self, timeout: timedelta | None = None) -> bool:
        self._launch.wait_on_host(timeout)
        return True

    def is_completed(self) -> bool:
        return self._launch.has_ended()
