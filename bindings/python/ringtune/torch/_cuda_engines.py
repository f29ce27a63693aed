"""A group's communicators on one GPU. Each is connected at the first call that needs it."""

import dataclasses
import functools
import time
from typing import Literal

from torch._C._distributed_c10d import PrefixStore

from ringtune._job import variable
from ringtune._native import CudaCommunicator, Error
from ringtune.torch._rendezvous import Membership, connect, fresh_prefix

_MIN_POLL_SECONDS, _MAX_POLL_SECONDS = 0.001, 0.2

Purpose = Literal["collective", "exchange"]
"""Exchanges have a communicator of their own, or they could pair up with the user's messages."""


class CudaEngines:
    """The communicators of the whole group, and those of pairs of its ranks.

    A pipeline's first call may be a `send` that only its receiver knows of. As with NCCL, the two then get a
    communicator of their own, and keep it for their single messages. Ranks that have connected the whole
    group by then need none.
    """

    def __init__(self, membership: Membership, gpu: int) -> None:
        ends_process = variable("TORCH_NCCL_ASYNC_ERROR_HANDLING") not in ("0", "2")
        self._membership, self._join = membership, functools.partial(CudaCommunicator, gpu, ends_process)
        self._store = PrefixStore(f"{fresh_prefix(membership)}/cuda/", membership.store)
        self.connected: dict[Purpose | int, CudaCommunicator] = {}
        """A pair's is under the peer."""

    def of_group(self, purpose: Purpose) -> CudaCommunicator:
        """All ranks must call this, if it is the first time."""
        if purpose not in self.connected:
            self._store.add(f"joins/{purpose}/{self._membership.rank}", 1)
            store = PrefixStore(f"{purpose}/", self._store)
            self.connected[purpose] = connect(dataclasses.replace(self._membership, store=store), self._join)
        return self.connected[purpose]

    def for_message(self, peer: int) -> tuple[CudaCommunicator, int]:
        """The communicator for a message that is in no batch, and the peer's rank in it."""
        own = self._membership
        if peer not in self.connected:
            if "collective" in self.connected or own.ranks == 2 or peer == own.rank or not self._meet(peer):
                return self.of_group("collective"), peer
            pair = sorted([own.rank, peer])
            store, names = PrefixStore(f"{pair}/", self._store), [own.global_ranks[rank] for rank in pair]
            membership = Membership(store, pair.index(own.rank), 2, names, own.timeout)
            self.connected[peer] = connect(membership, self._join)
        return self.connected[peer], int(peer > own.rank)

    def _meet(self, peer: int) -> bool:
        """Waits until the peer asks for the pair too. It is false if the peer cannot before the whole group
        has connected, since it is waiting for that or, by way of other ranks, for this one."""
        own, store, start = self._membership, self._store, time.monotonic()
        store.add(f"asks/{own.rank}/{peer}", 1)
        store.add(f"awaits/{own.rank}", peer + 1)
        try:
            # The last rank to join a cycle sees it. Waits that two readings agree on hold at the same time.
            if len(cycle := self._cycle()) > 2 and cycle == self._cycle():
                return False
            while not store.add(f"asks/{peer}/{own.rank}", 0):
                if store.add(f"joins/collective/{peer}", 0):
                    return False
                waited = time.monotonic() - start
                if waited > own.timeout.total_seconds():
                    name = own.global_ranks[peer]
                    raise Error(f"Operation timed out! Rank {name} made no matching call in {own.timeout}")
                time.sleep(min(_MIN_POLL_SECONDS + waited / 4, _MAX_POLL_SECONDS))
            return True
        finally:
            store.add(f"awaits/{own.rank}", -peer - 1)

    def _cycle(self) -> list[int]:
        """The ranks that each wait to meet the next, if that leads from this one back to it."""
        chain = [self._membership.rank]
        while (awaited := self._store.add(f"awaits/{chain[-1]}", 0) - 1) >= 0 and awaited not in chain:
            chain.append(awaited)
        return chain if awaited == chain[0] else []
