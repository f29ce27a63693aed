"""Groups of three ranks whose first call on a GPU is a message."""

import os
import sys
from datetime import timedelta
from pathlib import Path

import pytest
import torch
import torch.distributed as dist

import ringtune.torch

sys.path.insert(0, str(Path(__file__).parent))
import stand_in

TIMEOUT = timedelta(seconds=60)
dist.init_process_group("ringtune", timeout=TIMEOUT)
rank = dist.get_rank()
ring, late, absent = (dist.new_group(timeout=TIMEOUT) for _ in range(3))
stand_in.install(rank)


def pass_along(stages):
    values, place = torch.zeros(2), stages.index(rank)
    if place > 0:
        dist.recv(values, stages[place - 1])
        assert (values == place).all()
    if place + 1 < len(stages):
        dist.send(values + 1, stages[place + 1])


# Rank 2 makes no call on its GPU until the others' message has arrived.
if rank < 2:
    pass_along([0, 1])
dist.barrier()
pass_along([2, 1, 0])
# The pairs go on working beside the whole group, which serves ranks 0 and 2.
values = torch.ones(2)
dist.all_reduce(values)
assert (values == 3).all()
pass_along([1, 0, 2])

# Each rank's first call waits for a rank that waits for another.
own, taken = torch.full((2,), float(rank)), torch.zeros(2)
for work in [dist.isend(own, (rank + 1) % 3, ring), dist.irecv(taken, (rank - 1) % 3, ring)]:
    work.wait()
assert (taken == (rank - 1) % 3).all()

# The receiver starts with a collective.
values = torch.ones(2)
if rank == 0:
    dist.send(own + 5, 1, late)
dist.all_reduce(values, group=late)
assert (values == 3).all()
if rank == 1:
    dist.recv(taken, 0, late)
    assert (taken == 5).all()

if rank == 0:
    dist.distributed_c10d._set_pg_timeout(timedelta(seconds=0.1), absent)
    with pytest.raises(ringtune.Error, match="Rank 2 made no matching call"):
        dist.send(own, 2, absent)
dist.barrier()
dist.destroy_process_group()
os.write(1, f"rank {rank} is right\n".encode())
