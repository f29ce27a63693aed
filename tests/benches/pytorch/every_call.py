"""Every call of `torch.distributed`, against Gloo. Run it with torchrun, on any number of ranks from 2.

Each input is written just before its call, as a job's is. Arguments choose rows by a part of their names.
"""

import sys
import time
import warnings
from collections.abc import Callable
from statistics import geometric_mean
from typing import Any

import torch
import torch.distributed as dist
from timing import say

import ringtune.torch

# Each is a little off a power of two.
SIZES = [12, 4_100, 66_000, 1_050_000, 16_800_000]
Call = Callable[[Any], object]

warnings.simplefilter("ignore", FutureWarning)
torch.set_num_threads(1)
dist.init_process_group("ringtune")
rank, ranks = dist.get_rank(), dist.get_world_size()
gloo, ours = dist.new_group(backend="gloo"), dist.new_group()


def calls_on(whole: torch.Tensor, other: torch.Tensor) -> dict[str, Call]:
    parts, others = list(whole.chunk(ranks)), list(other.chunk(ranks))
    own, share, after, before = parts[rank], others[rank], (rank + 1) % ranks, (rank - 1) % ranks

    def ring(group: Any) -> None:
        sent = dist.isend(whole, after, group)
        dist.recv(other, before, group)
        assert sent is not None and sent.wait()

    return {
        "all_reduce": lambda group: dist.all_reduce(whole, group=group),
        "all_reduce, async": lambda group: dist.all_reduce(whole, group=group, async_op=True).wait(),
        "all_reduce, future": lambda group: group.allreduce([whole]).get_future().wait(),
        "broadcast": lambda group: dist.broadcast(whole, 0, group),
        "reduce": lambda group: dist.reduce(whole, 0, group=group),
        "all_gather_into_tensor": lambda group: dist.all_gather_into_tensor(other, own, group),
        "all_gather_into_tensor, in place": lambda group: dist.all_gather_into_tensor(whole, own, group),
        "all_gather": lambda group: dist.all_gather(others, own, group),
        "reduce_scatter_tensor": lambda group: dist.reduce_scatter_tensor(share, whole, group=group),
        "reduce_scatter_tensor, in place": lambda group: dist.reduce_scatter_tensor(own, whole, group=group),
        "reduce_scatter": lambda group: dist.reduce_scatter(share, parts, group=group),
        "all_to_all_single": lambda group: dist.all_to_all_single(other, whole, group=group),
        "gather": lambda group: dist.gather(own, None if rank else others, 0, group),
        "scatter": lambda group: dist.scatter(share, None if rank else parts, 0, group),
        "send and recv": ring,
    }


def cases(size: int) -> dict[str, tuple[torch.Tensor, Call]]:
    def pair(dtype: torch.dtype, make: Callable[..., torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor]:
        length = max(size // dtype.itemsize // ranks, 1) * ranks
        return make(length, dtype=dtype), make(length, dtype=dtype)

    whole, other = pair(torch.float32, torch.zeros)
    found = {name: (whole, call) for name, call in calls_on(whole, other).items()}
    whole, other = pair(torch.float32, ringtune.torch.shared_zeros)
    for name in ["all_reduce", "all_gather_into_tensor", "reduce_scatter_tensor", "broadcast"]:
        found[f"{name}, shared"] = whole, calls_on(whole, other)[name]
    for dtype in [torch.bfloat16, torch.float16, torch.float64, torch.int64]:
        whole, other = pair(dtype, torch.zeros)
        found[f"all_reduce, {dtype}"] = whole, calls_on(whole, other)["all_reduce"]
    bits = pair(torch.int32, torch.zeros)[0]
    found["all_reduce, BOR"] = bits, lambda group: dist.all_reduce(bits, dist.ReduceOp.BOR, group)
    return found


def microseconds(tensor: torch.Tensor, call: Call, group: Any, rounds: int) -> float:
    """The slowest rank's, in the median round."""
    seconds = []
    for _ in range(rounds + 1):
        tensor.fill_(1)
        dist.barrier()
        start = time.perf_counter()
        call(group)
        seconds.append(time.perf_counter() - start)
    times = torch.tensor(seconds[1:])
    dist.all_reduce(times, dist.ReduceOp.MAX)
    return float(times.median()) * 1e6


rows: dict[str, list[tuple[float, float]]] = {}
for size in SIZES:
    rounds = max(5, min(101, (16 << 20) // size))
    for name, (tensor, call) in cases(size).items():
        if not sys.argv[1:] or any(part in name for part in sys.argv[1:]):
            times = microseconds(tensor, call, ours, rounds), microseconds(tensor, call, gloo, 5)
            rows.setdefault(name, []).append(times)
say(f"{'us (speedup over Gloo), by bytes':34}" + "".join(f"{size:16}" for size in SIZES))
for name, row in rows.items():
    say(f"{name:34}" + "".join(f"{own:8.0f} ({theirs / own:5.1f})" for own, theirs in row))
speedups = [theirs / own for row in rows.values() for own, theirs in row]
say(f"Geometric mean: {geometric_mean(speedups):.1f}; least: {min(speedups):.2f}")
dist.destroy_process_group()
