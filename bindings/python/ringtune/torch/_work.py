"""Calls in flight, as PyTorch waits for them."""

import contextlib
import queue
import threading
import weakref
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import OpType, Reducer  # type: ignore[attr-defined]

from ringtune._native import Error, Handle
from ringtune.torch._batch import Batch

_OP_TYPES = {
    "all_reduce": OpType.ALLREDUCE,
    "sparse_all_reduce": OpType._ALLREDUCE_SPARSE,
    "all_gather": OpType.ALLGATHER,
    "all_to_all": OpType.ALLTOALL,
}
"""Those whose names differ from the calls'."""


class Completer:
    """Completes futures on threads of its own. The engine's take no GIL."""

    def __init__(self) -> None:
        self._waiting: queue.SimpleQueue[tuple[Work, torch.futures.Future[None]] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="ringtune-futures", daemon=True)
        self._of_messages: list[threading.Thread] = []
        self._lock = threading.Lock()

    def follow(self, work: "Work", future: torch.futures.Future[None]) -> None:
        if work.is_message:
            # Sends and receives end in any order, so each needs a thread.
            thread = threading.Thread(target=_complete, args=(work, future), daemon=True)
            with self._lock:
                thread.start()
                self._of_messages = [thread, *(one for one in self._of_messages if one.is_alive())]
        elif threading.current_thread() is self._thread:
            # A callback may wait for a call of its own, which this thread would never get to.
            _complete(work, future)
        else:
            with self._lock:
                if self._thread.ident is None:
                    self._thread.start()
            self._waiting.put((work, future))

    def stop(self) -> None:
        """All calls must have ended. A thread that outlived the interpreter would crash in PyTorch."""
        self._waiting.put(None)
        for thread in [self._thread, *self._of_messages]:
            if thread.is_alive() and threading.current_thread() is not thread:
                thread.join()

    def _serve(self) -> None:
        while (entry := self._waiting.get()) is not None:
            _complete(*entry)
            del entry


def _complete(work: "Work", future: torch.futures.Future[None]) -> None:
    # The future's callback waits again, and raises there.
    with contextlib.suppress(Exception):
        work.wait()
    future.set_result(None)


class Work(dist.Work):
    """What PyTorch gets for one batch. Whoever first sees that the calls have ended stores their outputs."""

    earlier: Sequence[dist.Work] = ()
    """It ends only once these have."""
    handle: Handle | Error | None = None
    """The engine's calls, or why they could not start. None for calls that blocked until their end."""
    started: threading.Event | None = None
    """For a batch that has had to wait for its turn: set once `handle` is."""
    on_end: Callable[[], object] | None = None
    is_message = False
    has_succeeded = False

    def __init__(self, batch: Batch, completer: Completer) -> None:
        dist.Work.__init__(self)
        self.batch, self._completer, self._lock = batch, completer, threading.Lock()

    def wait(self, timeout: timedelta | None = None) -> bool:
        for work in self.earlier:
            work.wait(timeout or timedelta(0))
        if not self.has_succeeded:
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
            limit = (timeout or timedelta(0)) / timedelta(milliseconds=1)
            raise Error(f"Timed out waiting {limit:.0f}ms; the call is still in flight")
        with self._lock:
            self.batch.store()
            self.batch.finish()
        self.has_succeeded = True
        if self.on_end is not None:
            self.on_end()

    def have_own_calls_ended(self) -> bool:
        if self.has_succeeded:
            return True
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
        return list(self.batch.outputs)

    def _source_rank(self) -> int:
        sender = self.handle.sender() if isinstance(self.handle, Handle) else None
        if sender is None:
            raise Error("only a receive that has ended has a source rank")
        return sender

    source_rank = _source_rank

    def _get_op_type(self) -> Any:
        name = self.batch.entry.name.partition(" ")[0] if self.batch.entry else "unknown"
        return _OP_TYPES[name] if name in _OP_TYPES else getattr(OpType, name.upper())

    def _get_sequence_number(self) -> int:
        return self.batch.entry.sequence_number() if self.batch.entry else 0

    def get_future(self) -> Any:
        ended: torch.futures.Future[None] = torch.futures.Future()
        # Only an exception in a callback becomes an error that PyTorch's C++ understands.
        future = ended.then(lambda _: self.result())
        if self.is_completed():
            ended.set_result(None)
        else:
            self._completer.follow(self, ended)
        return future


def keep_works_of_reducers() -> None:
    """Under `join`, DDP gives its reducer a work and drops it. C++ would not keep its Python part."""
    set_work: Any = Reducer._set_forward_pass_work_handle
    kept: weakref.WeakKeyDictionary[Reducer, dist.Work] = weakref.WeakKeyDictionary()

    def set_and_keep(reducer: Reducer, work: dist.Work, use_static_world_size: bool) -> None:
        set_work(reducer, work, use_static_world_size)
        kept[reducer] = work

    Reducer._set_forward_pass_work_handle = set_and_keep  # type: ignore[method-assign,assignment]
