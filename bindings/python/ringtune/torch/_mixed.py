"""The backend beside another one, in a group of PyTorch's own, as in `cpu:ringtune,cuda:nccl`.

Such a group wraps each `Work` that it gets from Python, and the wrapper can only be waited for: it never
says that it is completed, nor whom a message came from. So callers in Python are given the work itself.
"""

import functools
import threading
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import torch.distributed as dist

from ringtune.torch._backend import Backend
from ringtune.torch._rendezvous import Membership

_groups: set[int] = set()
"""The ids of the groups that have this backend."""
_latest = threading.local()


class MixedBackend(Backend):
    """Leaves each work where the call that asked for it can find it."""

    def __init__(self, membership: Membership, name: str, group: Any, methods: Iterable[str]) -> None:
        super().__init__(membership, name)
        self._group_id = group._id()
        _groups.add(self._group_id)
        for method in methods:
            stock = vars(dist.ProcessGroup).get(method)
            if stock is not None and not isinstance(stock, _Unwrapping):
                setattr(dist.ProcessGroup, method, _Unwrapping(method, stock))

    def _submit(self, *arguments: Any, **named: Any) -> dist.Work:
        work = super()._submit(*arguments, **named)
        _latest.work = weakref.ref(work)
        return work

    def shutdown(self) -> None:
        _groups.discard(self._group_id)
        super().shutdown()


class _Unwrapping:
    """Stands for a method of `ProcessGroup`. Every other group gets the method itself."""

    def __init__(self, name: str, method: Any) -> None:
        self._name, self._method = name, method

    def __get__(self, group: Any, owner: type | None = None) -> Any:
        bound = self._method.__get__(group, owner)
        is_mixed = type(group) is dist.ProcessGroup and group._id() in _groups  # type: ignore[attr-defined]
        if is_mixed and self._name in ("gather_single", "gather_into_tensor"):
            return functools.partial(_gather_single, group, bound)
        return functools.partial(_call, bound) if is_mixed else bound


def _gather_single(group: Any, method: Callable[..., Any], output: Any, input: Any, *options: Any) -> Any:
    """PyTorch does not pass this call on to a backend in Python."""
    backend = group._get_backend(input.device)
    return (backend.gather_single if isinstance(backend, Backend) else method)(output, input, *options)


def _call(method: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
    _latest.work = None
    wrapped = method(*arguments, **named)
    return (_latest.work and _latest.work()) or wrapped
