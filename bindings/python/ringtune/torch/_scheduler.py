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
from ringtune.torch._memory_in_use import MemoryInUse
from ringtune.torch._overlap import may_overlap, overlap
from ringtune.torch._rendezvous import Membership, connect
from ringtune.torch._work import Completer, Work

_MAX_COMPARED = 16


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
        self._plain_numbers: deque[int] = deque()
        self._in_use: MemoryInUse | None = None
        self._deferred: dict[Lane, deque[tuple[int, Work]]] = {}
        self._threads: list[threading.Thread] = []
        self._lock = threading.Lock()

    def submit(self, batch: Batch, lane: Lane, *, is_async: bool) -> Work:
        number, work = next(self._numbers), Work(batch, self._completer)
        is_plain = _is_plain(batch, lane)
        is_blocked = lane in self._deferred or (is_async and batch.program is not None)
        if not is_blocked and (self._others or (self._plain and not is_plain)) and self._may_conflict(batch):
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
        return [work for lane, work in self._others.copy().values() if isinstance(lane, str)]

    def poll(self) -> None:
        for work in self._unfinished():
            work.have_own_calls_ended()

    def set_timeout(self, timeout: timedelta) -> None:
        self._engine.set_timeout(timeout, timeout)
        self._timeout, self._call_timeout = timeout, None

    def abort(self) -> None:
        self._engine.abort()

    def close(self, patience: timedelta) -> None:
        deadline = time.monotonic() + patience.total_seconds()
        threads = self._threads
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
        unfinished = self._plain if is_plain else self._others
        work.on_end = functools.partial(unfinished.pop, number, None)
        with self._lock:
            if self._in_use is not None:
                self._in_use.add(work.batch)
            # Forgets the plain batches that nobody waits for. They end in order.
            while self._plain_numbers:
                entry = self._plain.get(self._plain_numbers[0])
                if entry is not None and not entry[1].have_own_calls_ended():
                    break
                self._plain.pop(self._plain_numbers.popleft(), None)
            unfinished[number] = lane, work
            if is_plain:
                self._plain_numbers.append(number)

    def _may_conflict(self, batch: Batch) -> bool:
        """A quick test, which spares a long queue the comparison of every pair."""
        with self._lock:
            if len(self._plain) + len(self._others) <= _MAX_COMPARED:
                self._in_use = None
                return True
            if self._in_use is None or self._in_use.is_stale():
                self._in_use = MemoryInUse(
                    [w.batch for w in self._unfinished() if not w.have_own_calls_ended()]
                )
            return self._in_use.may_conflict(batch)

    def _unfinished(self) -> list[Work]:
        return [work for _, work in (self._plain | self._others).values()]

    def _conflicts(self, number: int, batch: Batch, lane: Lane) -> Iterator[Work]:
        """The unfinished batches before `number` that must end before `batch` starts."""
        for unfinished in [self._others] if _is_plain(batch, lane) else [self._others, self._plain]:
            for earlier, (its_lane, work) in unfinished.copy().items():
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
                thread = threading.Thread(
                    target=self._serve, args=(lane,), name="ringtune-deferred", daemon=True
                )
                thread.start()
                self._threads = [thread, *(one for one in self._threads if one.is_alive())]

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
            except Exception as error:
                # The peers would pair this call with the lane's next one.
                self._engine.abort()
                work.handle = Error(str(error))
            assert work.started is not None
            work.started.set()


def _is_plain(batch: Batch, lane: Lane) -> bool:
    return lane == "collective" and not batch.loads and not batch.stores and batch.program is None
