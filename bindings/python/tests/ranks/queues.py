"""Random queues of asynchronous calls on views of one buffer, against the same calls made one at a time."""

import os
import random
import time
from collections.abc import Callable
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist

import ringtune
import ringtune.torch

dist.init_process_group("ringtune", timeout=timedelta(seconds=100))
rank, ranks = dist.get_rank(), dist.get_world_size()
LENGTH = 96


def view(buffer: torch.Tensor, chance: random.Random, rows: int, columns: int) -> torch.Tensor:
    """Contiguous, transposed, or with gaps. The buffer is so short that most views overlap."""
    strides = chance.choice([(columns, 1), (columns, 1), (1, rows), (2 * columns, 2), (columns + 1, 1)])
    reach = rows * columns and (rows - 1) * strides[0] + (columns - 1) * strides[1] + 1
    return buffer.as_strided((rows, columns), strides, chance.randrange(LENGTH - reach))


def start_call(buffer: torch.Tensor, chance: random.Random) -> list[dist.Work]:
    rows, columns = chance.choice([(2, 3), (2, 3), (3, 3), (1, 1), (0, 2), (2, 0)])
    root, other = chance.sample(range(ranks), 2)
    # The ranks agree on the call and its sizes, but not on where the tensors lie.
    own = random.Random(chance.random() + rank)
    part, second = view(buffer, own, rows, columns), view(buffer, own, rows, columns)
    whole, second_whole = view(buffer, own, ranks * rows, columns), view(buffer, own, ranks * rows, columns)
    parts, is_root, group = list(whole.tensor_split(ranks)), rank == root, dist.group.WORLD
    calls: list[Callable[[], dist.Work | None]] = [
        lambda: dist.all_reduce(part, async_op=True),
        lambda: dist.broadcast(whole, root, async_op=True),
        lambda: dist.reduce(part, root, async_op=True),
        lambda: dist.all_gather_into_tensor(whole, part, async_op=True),
        lambda: dist.all_gather(parts, part, async_op=True),
        lambda: dist.reduce_scatter_tensor(part, whole, async_op=True),
        lambda: dist.reduce_scatter(part, parts, async_op=True),
        lambda: dist.all_to_all_single(whole, second_whole, async_op=True),
        lambda: dist.gather(part, parts if is_root else None, root, async_op=True),
        lambda: dist.scatter(part, parts if is_root else None, root, async_op=True),
        lambda: group.allreduce_coalesced([part, second]),
        lambda: dist.isend(part, other) if is_root else dist.irecv(part, root) if rank == other else None,
        lambda: dist.all_reduce(part),
    ]
    work = chance.choice(calls)()
    return [] if work is None else [work]


def run(seed: int, is_queued: bool) -> torch.Tensor:
    chance, works = random.Random(seed), []
    buffer = torch.arange(LENGTH) + 1000 * rank
    if is_queued and rank == seed % ranks:
        time.sleep(0.005)  # The other ranks' calls pile up.
    for _ in range(12):
        works += start_call(buffer, chance)
        while works and not is_queued:
            works.pop().wait()
    random.Random(seed + rank).shuffle(works)
    for work in works:
        work.wait()
    return buffer


for seed in range(150):
    torch.testing.assert_close(run(seed, is_queued=True), run(seed, is_queued=False), msg=f"seed {seed}")

ones = torch.ones(2, 3).T
first, last = dist.all_reduce(ones, async_op=True), dist.all_reduce(ones, async_op=True)
assert last.get_future().wait()[0].eq(ranks**2).all() and first.is_completed()

# A call that has to wait does not hold up its caller, whose message the other ranks need first.
if rank == 0:
    works = [dist.all_reduce(ones, async_op=True), dist.all_reduce(ones, async_op=True)]
    with pytest.raises(ringtune.Error, match="has not started"):
        works[1].wait(timedelta(milliseconds=1))
    dist.send(torch.zeros(1), 1)
else:
    if rank == 1:
        dist.recv(torch.zeros(1), 0)
    works = [dist.all_reduce(ones, async_op=True), dist.all_reduce(ones, async_op=True)]
dist.barrier()
assert ones.eq(ranks**4).all()

# Columns interleave without overlapping, so a send must not wait for the receive before it.
grid = torch.full((4, 2), float(rank))
works = [dist.irecv(grid[:, 0], (rank - 1) % ranks), dist.isend(grid[:, 1], (rank + 1) % ranks)]
assert all(work.wait() for work in works) and grid.tolist() == [[(rank - 1) % ranks, rank]] * 4

with torch.inference_mode():
    ones = torch.ones(2, 3).T
    works = [dist.all_reduce(ones, async_op=True), dist.all_reduce(ones, async_op=True)]
assert works[1].wait() and ones.eq(ranks**2).all()

dist.destroy_process_group()
os.write(1, b"passed\n")
