"""Calls in flight, as PyTorch waits for them."""

import contextlib
import queue
import threading
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from ringtune._native import Error, Handle


class Completer:
    """Completes futures in order, on a thread that starts with the first. The engine's own takes no GIL."""

    def __init__(self) -> None:
        self._waiting: queue.SimpleQueue[tuple[Handle, torch.futures.Future[None]] | None] = (
            queue.SimpleQueue()
        )
        self._thread = threading.Thread(target=self._serve, name="ringtune-futures", daemon=True)
        self._lock = threading.Lock()

    def follow(self, handle: Handle, future: torch.futures.Future[None]) -> None:
        if threading.current_thread() is self._thread:
            # A callback may wait for a call of its own, which this thread would never get to.
            _complete(handle, future)
            return
        with self._lock:
            if self._thread.ident is None:
                self._thread.start()
        self._waiting.put((handle, future))

    def stop(self) -> None:
        """All calls must have ended. A thread that outlived the interpreter would crash in PyTorch."""
        self._waiting.put(None)
        if self._thread.is_alive() and threading.current_thread() is not self._thread:
            self._thread.join()

    def _serve(self) -> None:
        while (entry := self._waiting.get()) is not None:
            _complete(*entry)
            del entry


def _complete(handle: Handle, future: torch.futures.Future[None]) -> None:
    # The future's callback asks the handle again, and raises there.
    with contextlib.suppress(Error):
        handle.wait(None)
    future.set_result(None)


class Work(dist.Work):
    """Without a handle, the calls have ended. `copies` are as in a `Batch`."""

    def __init__(
        self,
        handle: Handle | None,
        outputs: Sequence[torch.Tensor],
        copies: list[tuple[torch.Tensor, torch.Tensor]],
        completer: Completer | None,
    ) -> None:
        super().__init__()
        self._handle, self._outputs, self._copies, self._completer = handle, outputs, copies, completer
        self._lock = threading.Lock()
        self._earlier: Sequence[Work] = ()

    def follow(self, earlier: Sequence["Work"]) -> None:
        """Makes it end only once those have."""
        self._earlier = earlier

    def wait(self, timeout: timedelta | None = None) -> bool:
        for work in self._earlier:
            work.wait(timeout)
        # PyTorch writes "no limit" as 0.
        if self._handle is not None and not self._handle.wait(timeout or None):
            raise Error(f"the call has not ended in {timeout}; it is still in flight")
        with self._lock:
            while self._copies:
                tensor, written = self._copies.pop()
                tensor.detach().copy_(written)
        return True

    def is_completed(self) -> bool:
        if self._handle is not None and not self._handle.is_done():
            return False
        if not all(work.is_completed() for work in self._earlier):
            return False
        self.exception()  # It writes the outputs that are not contiguous.
        return True

    def is_success(self) -> bool:
        return self.exception() is None

    def exception(self) -> Error | None:
        try:
            if self._handle is None or self._handle.is_done():
                self.wait()
        except Error as error:
            return error
        return None

    def result(self) -> list[torch.Tensor]:
        self.wait()
        return list(self._outputs)

    def get_future(self) -> Any:
        ended: torch.futures.Future[None] = torch.futures.Future()
        # Only an exception in a callback becomes an error that PyTorch's C++ understands.
        future = ended.then(lambda _: self.result())
        if self._handle is None or self._handle.is_done():
            ended.set_result(None)
        elif self._completer is not None:
            self._completer.follow(self._handle, ended)
        else:
            # Sends and receives end in any order, so each needs a thread of its own.
            threading.Thread(target=_complete, args=(self._handle, ended), daemon=True).start()
        return future
