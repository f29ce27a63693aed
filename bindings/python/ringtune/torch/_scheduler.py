"""Starts a group's batches so that they have the effect of running one at a time."""

import contextlib
import functools
import itertools
import os
import threading
import time
from collections import deque
from collections.abc import Iterator
from datetime import timedelta

import torch
import torch.distributed as dist

from ringtune._native import Communicator, Error
from ringtune.torch._batch import Batch, Lane
from ringtune.torch._overlap import may_overlap, overlap
from ringtune.torch._rendezvous import Membership, connect
from ringtune.torch._work import Completer, Work


class Scheduler:
    """The executor for CPU tensors.

    The engine runs lanes side by side, and knows nothing of staged tensors. So a batch that shares memory
    with an unfinished earlier one is deferred until that has ended, as are the later batches of its lane. A
    thread starts them, and also runs programs. The caller never waits for that, since the earlier batch may
    need a call that the caller has yet to make.
    """

    def __init__(self, membership: Membership) -> None:
        self._engine = connect(membership, Communicator)
        self._completer, self._process = Completer(), os.getpid()
        self._timeout = membership.timeout
        self._call_timeout: timedelta | None = None
        """That of the latest collective, if it had its own. It then applies to all that are in flight."""
        self._numbers = itertools.count()
        # The unfinished batches, by number. Plain ones are collectives with nothing staged. The engine keeps
        # those in order among themselves, so they need no check against each other.
        self._plain: dict[int, tuple[Lane, Work]] = {}
        self._others: dict[int, tuple[Lane, Work]] = {}
        self._deferred: dict[Lane, deque[tuple[int, Work]]] = {}
        self._threads: dict[Lane, threading.Thread] = {}
        self._lock = threading.Lock()

    def submit(self, batch: Batch, lane: Lane, *, is_async: bool) -> Work:
        number, work = next(self._numbers), Work(batch, self._completer)
        is_plain = _is_plain(batch, lane)
        is_blocked = lane in self._deferred or (is_async and batch.program is not None)
        if not is_blocked and (self._others or (self._plain and not is_plain)):
            is_blocked = next(self._conflicts(number, batch, lane), None) is not None
        work.is_message = type(lane) is tuple
        # In a forked process nothing moves, and the engine refuses the call.
        if is_blocked and os.getpid() == self._process:
            work.started = threading.Event()
            self._track(number, work, lane, is_plain=is_plain)
            self._defer(number, work, lane)
        elif is_async:
            self._start(work, lane)
            self._track(number, work, lane, is_plain=is_plain)
        else:
            self._use_timeout(batch.timeout)
            self._run(batch)
            batch.finish()
            work.has_succeeded = True
            return work
        if not is_async:
            work.wait()
        elif batch.span is not None and not work.is_message:
            # The profiler should see when it ends, and not when its caller comes to look.
            self._completer.follow(work, torch.futures.Future())
        return work

    def barrier_after(self) -> list[dist.Work]:
        """The engine's barrier misses those that run beside it, or end with a copy."""
        return [work for lane, work in list(self._others.values()) if isinstance(lane, str)]

    def poll(self) -> None:
        for _, work in [*self._plain.values(), *self._others.values()]:
            work.have_own_calls_ended()

    def set_timeout(self, timeout: timedelta) -> None:
        self._engine.set_timeout(timeout, timeout)
        self._timeout, self._call_timeout = timeout, None

    def abort(self) -> None:
        self._engine.abort()

    def close(self, patience: timedelta) -> None:
        deadline = time.monotonic() + patience.total_seconds()
        threads = list(self._threads.values())
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
        self._engine.close(timedelta(seconds=max(deadline - time.monotonic(), 0)))
        for thread in threads:
            thread.join()
        self._completer.stop()

    def _use_timeout(self, timeout: timedelta | None) -> None:
        if timeout != self._call_timeout:
            self._engine.set_timeout(timeout or self._timeout, self._timeout)
            self._call_timeout = timeout

    def _run(self, batch: Batch) -> None:
        if batch.program is not None:
            batch.program(self._run)
            return
        batch.load()
        self._engine.run(batch.calls)
        batch.store()

    def _start(self, work: Work, lane: Lane) -> None:
        batch = work.batch
        batch.load()
        if isinstance(lane, tuple):
            work.handle = self._engine.post(batch.calls[0], lane[1], lane[2], batch.tensors)
            return
        self._use_timeout(batch.timeout)
        if batch.program is None:
            work.handle = self._engine.start(batch.calls, batch.tensors)
        else:
            self._run(batch)

    def _track(self, number: int, work: Work, lane: Lane, *, is_plain: bool) -> None:
        # Forgets the plain batches that nobody waits for, faster than they come. They end in order.
        for earlier in list(itertools.islice(self._plain, 2)):
            if (entry := self._plain.get(earlier)) and not entry[1].have_own_calls_ended():
                break
            self._plain.pop(earlier, None)
        unfinished = self._plain if is_plain else self._others
        unfinished[number] = lane, work
        work.on_end = functools.partial(unfinished.pop, number, None)

    def _conflicts(self, number: int, batch: Batch, lane: Lane) -> Iterator[Work]:
        """The unfinished batches before `number` that must end before `batch` starts."""
        for unfinished in [self._others] if _is_plain(batch, lane) else [self._others, self._plain]:
            for earlier, (its_lane, work) in list(unfinished.items()):
                # All ranks make their collectives in one order, so a needless wait among those is harmless.
                # With a send or a receive it could be a deadlock.
                test = may_overlap if isinstance(lane, str) and isinstance(its_lane, str) else overlap
                if earlier >= number:
                    break
                if work.have_own_calls_ended():
                    unfinished.pop(earlier, None)
                elif batch.conflicts_with(work.batch, test):
                    yield work

    def _defer(self, number: int, work: Work, lane: Lane) -> None:
        with self._lock:
            is_served = lane in self._deferred
            self._deferred.setdefault(lane, deque()).append((number, work))
            if not is_served:
                self._threads[lane] = threading.Thread(
                    target=self._serve, args=(lane,), name="ringtune-deferred", daemon=True
                )
                self._threads[lane].start()

    def _serve(self, lane: Lane) -> None:
        deferred = self._deferred[lane]
        while True:
            with self._lock:
                if not deferred:
                    del self._deferred[lane]
                    return
                number, work = deferred.popleft()
            try:
                for earlier in self._conflicts(number, work.batch, lane):
                    # Its own caller gets its error.
                    with contextlib.suppress(Error):
                        earlier.wait_for_own_calls()
                self._start(work, lane)
            except RuntimeError as error:
                # The peers would pair this call with the lane's next one.
                self._engine.abort()
                work.handle = Error(str(error))
            assert work.started is not None
            work.started.set()


def _is_plain(batch: Batch, lane: Lane) -> bool:
    return lane == "collective" and not batch.loads and not batch.stores and batch.program is None
