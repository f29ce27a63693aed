"""What runs a group's batches, for each kind of device."""

from collections.abc import Callable
from datetime import timedelta
from typing import Protocol

import torch
import torch.distributed as dist

from ringtune.torch._batch import Batch, Lane
from ringtune.torch._cuda import CudaExecutor
from ringtune.torch._rendezvous import Membership


class Executor(Protocol):
    """Runs the batches of one group whose tensors are on one device."""

    def submit(self, batch: Batch, lane: Lane, *, is_async: bool) -> dist.Work: ...

    def barrier_after(self) -> list[dist.Work]:
        """The unfinished collectives that a barrier must wait for, beside its own call."""

    def poll(self) -> None:
        """Finishes the batches that have ended, although nobody has waited for them."""

    def set_timeout(self, timeout: timedelta) -> None: ...

    def close(self, patience: timedelta) -> None:
        """Gives the unfinished batches `patience` to end, and fails them after that."""

    def abort(self) -> None: ...


EXECUTORS: dict[str, Callable[[Membership, torch.device], Executor]] = {"cuda": CudaExecutor}
"""By type of device. A group makes one when it first meets a tensor there. The CPU's is made at once."""
