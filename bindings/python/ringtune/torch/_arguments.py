"""Reads and checks the arguments of a group's methods. Scripts and tests match Gloo's errors by their first
words, so these begin alike."""

from collections.abc import Sequence
from datetime import timedelta
from types import SimpleNamespace
from typing import Any

import torch
from torch._C import _distributed_c10d as c10d
from torch.distributed import ReduceOp

from ringtune._native import Error

Tensors = Sequence[torch.Tensor]
# The classes of options have no common base.
Options = Any

_OPTIONS = {
    c10d.AllgatherOptions,
    c10d.AllreduceCoalescedOptions,
    c10d.AllreduceOptions,
    c10d.AllToAllOptions,
    c10d.BarrierOptions,
    c10d.BroadcastOptions,
    c10d.GatherOptions,
    c10d.ReduceOptions,
    c10d.ReduceScatterOptions,
    c10d.ScatterOptions,
}
_MIN_TIMEOUT, _MAX_TIMEOUT = timedelta(milliseconds=1), timedelta(days=365)


def bounded(timeout: timedelta) -> timedelta:
    """The nearest timeout that the engine takes."""
    return min(max(timeout, _MIN_TIMEOUT), _MAX_TIMEOUT)


def read_options(first: Any, more: tuple[Any, ...], named: dict[str, Any], *names: str) -> Options:
    """Each method takes an object of options, or in its short form the arguments `names` and a timeout."""
    if type(first) in _OPTIONS:
        return first
    names, placed = (*names, "timeout"), () if first is None and not more else (first, *more)
    given = dict(zip(names, placed, strict=False)) | named
    if len(given) != len(placed) + len(named) or not given.keys() <= set(names):
        raise TypeError(f"expected options, or the arguments {', '.join(names)}")
    op = given.get("op", ReduceOp.SUM)
    return SimpleNamespace(
        reduceOp=op if type(op) is ReduceOp else ReduceOp(op),
        rootRank=given.get("root", 0),
        rootTensor=0,
        asyncOp=True,
        timeout=given.get("timeout") or timedelta(0),
    )


def listed(tensors: torch.Tensor | Tensors) -> Tensors:
    return [tensors] if isinstance(tensors, torch.Tensor) else tensors


def read_rank(role: str, rank: int, ranks: int) -> int:
    if not 0 <= rank < ranks:
        raise Error(f"invalid {role} rank: {rank} is out of range; choose from 0 to {ranks - 1}")
    return int(rank)


def read_root_tensor(options: Options, tensors: Tensors) -> torch.Tensor:
    index: int = options.rootTensor
    if not 0 <= index < len(tensors):
        raise Error(f"invalid root tensor: {index}, in a list of {len(tensors)}")
    return tensors[index]


def only(items: Sequence[Any], what: str) -> Any:
    if len(items) != 1:
        raise Error(f"the call requires a single-element {what}, not one of {len(items)}")
    return items[0]


def by_rank(tensors: Tensors, ranks: int, what: str) -> dict[int, torch.Tensor]:
    if len(tensors) != ranks:
        raise Error(
            f"Incorrect {what} list size {len(tensors)}. "
            f"{what.capitalize()} list size should be {ranks}, same as size of the process group."
        )
    return dict(enumerate(tensors))


def check_alike(tensors: Tensors, model: torch.Tensor, *, in_size: bool = True) -> None:
    for index, tensor in enumerate(tensors):
        if tensor.layout is not model.layout:
            raise Error(f"invalid tensor layout at index {index}: {tensor.layout}, not {model.layout}")
        if tensor.dtype != model.dtype:
            raise Error(
                f"invalid tensor type at index {index}: {tensor.dtype}, not {model.dtype}; "
                "the tensors must all have the same type"
            )
        if in_size and tensor.numel() != model.numel():
            raise Error(
                f"invalid tensor size at index {index}: {tensor.numel()} elements, not {model.numel()}"
            )


def check_filled(tensors: Tensors, what: str = "tensor list") -> None:
    if not tensors:
        raise Error(f"the call requires non-empty {what}")
