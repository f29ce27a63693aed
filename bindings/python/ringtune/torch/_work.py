"""Calls in flight, as PyTorch waits for them."""

import contextlib
import queue
import threading
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from ringtune._native import Error, Handle
from ringtune.torch._batch import Batch


class Completer:
    """Completes futures in order, on a thread that starts with the first. The engine's own takes no GIL."""

    def __init__(self) -> None:
        self._waiting: queue.SimpleQueue[tuple[Work, torch.futures.Future[None]] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="ringtune-futures", daemon=True)
        self._lock = threading.Lock()

    def follow(self, work: "Work", future: torch.futures.Future[None]) -> None:
        if threading.current_thread() is self._thread:
            # A callback may wait for a call of its own, which this thread would never get to.
            _complete(work, future)
            return
        with self._lock:
            if self._thread.ident is None:
                self._thread.start()
        self._waiting.put((work, future))

    def stop(self) -> None:
        """All calls must have ended. A thread that outlived the interpreter would crash in PyTorch."""
        self._waiting.put(None)
        if self._thread.is_alive() and threading.current_thread() is not self._thread:
            self._thread.join()

    def _serve(self) -> None:
        while (entry := self._waiting.get()) is not None:
            _complete(*entry)
            del entry


def _complete(work: "Work", future: torch.futures.Future[None]) -> None:
    # The future's callback waits again, and raises there.
    with contextlib.suppress(Error):
        work.wait()
    future.set_result(None)


class Work(dist.Work):
    """What PyTorch gets for one batch. Whoever first sees that the calls have ended stores their outputs."""

    def __init__(self, batch: Batch, completer: Completer | None = None) -> None:
        super().__init__()
        self.batch, self._completer = batch, completer
        self.outputs: Sequence[torch.Tensor] = batch.outputs
        self.earlier: Sequence[Work] = ()
        """It ends only once these have."""
        self.handle: Handle | Error | None = None
        """The engine's calls, or why they could not start. None for calls that blocked until their end."""
        self.started: threading.Event | None = None
        """For a batch that has had to wait for its turn: set once `handle` is."""
        self.on_end: Callable[[], object] = bool
        self._lock = threading.Lock()

    def wait(self, timeout: timedelta | None = None) -> bool:
        for work in self.earlier:
            work.wait(timeout)
        self.wait_for_own_calls(timeout)
        return True

    def wait_for_own_calls(self, timeout: timedelta | None = None) -> None:
        # PyTorch writes "no limit" as 0.
        if self.started is not None and not self.started.wait(timeout.total_seconds() if timeout else None):
            raise Error(
                f"the call has not started in {timeout}; an earlier call on its tensors is still in flight"
            )
        if isinstance(self.handle, Error):
            raise self.handle
        if self.handle is not None and not self.handle.wait(timeout or None):
            raise Error(f"the call has not ended in {timeout}; it is still in flight")
        with self._lock:
            self.batch.store()
        self.on_end()

    def have_own_calls_ended(self) -> bool:
        if self.started is not None and not self.started.is_set():
            return False
        if isinstance(self.handle, Handle) and not self.handle.is_done():
            return False
        with contextlib.suppress(Error):
            self.wait_for_own_calls()
        return True

    def is_completed(self) -> bool:
        return self.have_own_calls_ended() and all(work.is_completed() for work in self.earlier)

    def is_success(self) -> bool:
        return self.exception() is None

    def exception(self) -> Error | None:
        try:
            if self.is_completed():
                self.wait()
        except Error as error:
            return error
        return None

    def result(self) -> list[torch.Tensor]:
        self.wait()
        return list(self.outputs)

    def get_future(self) -> Any:
        ended: torch.futures.Future[None] = torch.futures.Future()
        # Only an exception in a callback becomes an error that PyTorch's C++ understands.
        future = ended.then(lambda _: self.result())
        if self.is_completed():
            ended.set_result(None)
        elif self._completer is not None:
            self._completer.follow(self, ended)
        else:
            # Sends and receives end in any order, so each needs a thread of its own.
            threading.Thread(target=_complete, args=(self, ended), daemon=True).start()
        return future
