"""The process group, and how PyTorch comes to make one."""

import functools
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import PrefixStore, Store

from ringtune._native import Error
from ringtune.torch._arguments import Options, bounded
from ringtune.torch._backend import Backend
from ringtune.torch._collectives import Collectives
from ringtune.torch._executors import EXECUTORS
from ringtune.torch._flight_recorder import RECORDER
from ringtune.torch._mixed import MixedBackend
from ringtune.torch._releases import (
    HAS_PYTHON_BACKENDS,
    NAME,
    keep_gloo_as_default,
    make_up_for_older_releases,
)
from ringtune.torch._rendezvous import Membership
from ringtune.torch._work import keep_works_of_reducers

_Base: Any = dist.ProcessGroup

_CALLS = [
    *(name for name in vars(Collectives) if not name.startswith("_")),
    *["_allgather_base", "_reduce_scatter_base", "barrier", "send", "recv", "recv_anysource"],
]
"""The methods that return a `Work`."""
_OTHER_METHODS = [
    "monitored_barrier",
    "set_timeout",
    "shutdown",
    "abort",
    "_get_sequence_number_for_group",
    "_set_sequence_number_for_group",
    "_enable_collectives_timing",
]


class ProcessGroup(_Base):  # type: ignore[misc]
    """A group whose only backend is ringtune's. Its methods are the backend's own, so calls from Python skip
    PyTorch's dispatcher, and get the backend's `Work` with all of its methods."""

    def __init__(self, membership: Membership, name: str) -> None:
        _Base.__init__(self, membership.rank, membership.ranks)
        self._backend, self._splits = Backend(membership, name), 0
        for method in [*_CALLS, *_OTHER_METHODS]:
            setattr(self, method, getattr(self._backend, method))
        if HAS_PYTHON_BACKENDS:
            self._set_default_backend(_Base.BackendType.CUSTOM)
            for device in self._device_types:
                self._register_backend(device, _Base.BackendType.CUSTOM, self._backend)

    @property
    def _device_types(self) -> list[torch.device]:
        return [torch.device(kind) for kind in ["cpu", *EXECUTORS]]

    def _get_backend(self, device: torch.device) -> Backend:
        if torch.device(torch.device(device).type) not in self._device_types:
            raise Error(f"the ringtune backend takes no tensors on {device}")
        return self._backend

    def get_group_store(self) -> Store:
        return self._backend.membership.store

    def _has_hooks(self) -> bool:
        return False

    def split_group(
        self,
        ranks: Sequence[int],
        timeout: timedelta | None = None,
        opts: Options = None,
        group_name: str | None = None,
        group_desc: str | None = None,
        device_types: object = None,
    ) -> "ProcessGroup | None":
        """All ranks call it, each with the ranks of its own new group."""
        self._splits += 1
        parent = self._backend.membership
        if parent.rank not in ranks:
            return None
        name = group_name or f"{self.group_name}:split:{self._splits}:{list(ranks)}"
        store, global_ranks = (
            PrefixStore(f"{name}/", parent.store),
            [parent.global_ranks[r] for r in ranks],
        )
        timeout = bounded(timeout or parent.timeout)
        group = ProcessGroup(
            Membership(store, ranks.index(parent.rank), len(ranks), global_ranks, timeout), name
        )
        group.setGroupDesc(group_desc or f"{self.group_desc}:split:{self._splits}")
        return group

    # PyTorch keeps these in a group's C++ backends, which this may lack.

    def getBackendName(self) -> str:
        return NAME

    def getGroupName(self) -> str:
        return self._backend.log.name

    def setGroupName(self, name: str) -> None:
        self._backend.log.name = name

    def getGroupDesc(self) -> str:
        return self._backend.log.description

    def setGroupDesc(self, description: str) -> None:
        self._backend.log.description = description

    def __repr__(self) -> str:
        return f"ringtune.ProcessGroup(rank {self.rank()} of {self.size()})"


@functools.cache
def _adapt_pytorch() -> None:
    """This waits for the first group, so that a job on another backend can import the package unharmed."""
    make_up_for_older_releases()
    keep_works_of_reducers()


def _create(options: Options, _backend_options: Options = None) -> ProcessGroup | Backend:
    _adapt_pytorch()
    rank, ranks, name = options.group_rank, options.group_size, options.group_id
    # PyTorch lists no ranks for the default group.
    global_ranks = options.global_ranks_in_group or range(ranks)
    membership = Membership(options.store, rank, ranks, list(global_ranks), bounded(options.timeout))
    # PyTorch has begun a group of its own. Only another backend gives that a name, or a device so early.
    stock = getattr(options, "process_group", None)
    if stock is not None and (stock.name() != "custom" or stock._device_types):
        return MixedBackend(membership, name, stock, _CALLS)
    return ProcessGroup(membership, name)


def register() -> None:
    """Makes the backend known to PyTorch. From 2.14, PyTorch calls this itself when a script names it."""
    if NAME.upper() not in dist.Backend._plugins:
        # PyTorch puts tensors of its own on any device that a backend lists. `device_count` may start the
        # driver, after which forks cannot use it and CUDA_VISIBLE_DEVICES is not read again.
        has_gpus = torch.backends.cuda.is_built() and torch.cuda._device_count_nvml() > 0
        devices = ["cpu", "cuda"] if has_gpus else ["cpu"]
        dist.Backend.register_backend(NAME, _create, extended_api=True, devices=devices)
        keep_gloo_as_default()
        RECORDER.install()
