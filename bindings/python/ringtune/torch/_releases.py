"""What differs between PyTorch's releases.

From 2.14, a backend can be written in Python. Before that, only a whole group can, which some of PyTorch's
C++ passes by, and two functions of `torch.distributed` ask whether its backend is Gloo.
"""

import functools
import sys
from typing import Any

import torch
from torch.distributed import distributed_c10d

NAME = "ringtune"
HAS_PYTHON_BACKENDS = hasattr(torch._C._distributed_c10d._DistributedBackendOptions, "process_group")


class _PassesForGloo:
    """`_set_pg_timeout` leaves out any backend that is not an instance of Gloo's."""

    def __init__(self, rank: int, ranks: int) -> None:
        pass

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return getattr(distributed_c10d, "ProcessGroupGloo", type(self))


BackendBase: Any = torch._C._distributed_c10d.Backend if HAS_PYTHON_BACKENDS else _PassesForGloo


def _allow_monitored_barrier() -> None:
    """`monitored_barrier` refuses a backend by its name. Scripts may have imported it already, so it cannot
    be replaced: it alone is told another name."""
    get_backend, barrier = distributed_c10d.get_backend, distributed_c10d.monitored_barrier.__code__

    def get_backend_or_gloo(group: Any = None) -> Any:
        name = get_backend(group)
        return "gloo" if sys._getframe(1).f_code is barrier and NAME in name else name

    distributed_c10d.get_backend = get_backend_or_gloo


def _all_gather_out(input: torch.Tensor, ranks: int, group: Any, *, out: torch.Tensor) -> torch.Tensor:
    """Compiled graphs call this operator. PyTorch's own version never reaches a group's Python methods."""
    c10d: Any = torch._C._distributed_c10d
    group = c10d._resolve_process_group(group) if isinstance(group, str) else group
    c10d._register_work(out, group._allgather_base(out, input.contiguous()))
    return out


def keep_gloo_as_default() -> None:
    """Before 2.14, once any backend is registered, a group such as `cpu:gloo` gets no default backend. It
    then has no name and no sequence numbers."""
    if HAS_PYTHON_BACKENDS:
        return
    create = distributed_c10d._new_process_group_helper

    @functools.wraps(create)
    def create_with_default(*arguments: Any, **named: Any) -> Any:
        group, store = create(*arguments, **named)
        if type(group) is distributed_c10d.ProcessGroup and group.name() == "undefined":
            names = [group._get_backend(device).name() for device in group._device_types]
            if "gloo" in names:
                group._set_default_backend(group.BackendType.GLOO)
        return group, store

    distributed_c10d._new_process_group_helper = create_with_default


def make_up_for_older_releases() -> None:
    if not HAS_PYTHON_BACKENDS:
        _allow_monitored_barrier()
        torch.library.impl("_c10d_functional::all_gather_into_tensor_out", "cpu", _all_gather_out)
