"""The GPU bundle's checks of the backend, on the stand-in."""

import os
import runpy
import sys
from datetime import timedelta
from pathlib import Path

import pytest
import torch
import torch.distributed as dist

import ringtune

sys.path.insert(0, str(Path(__file__).parent))
import stand_in

bundle = runpy.run_path(str(Path(__file__).parents[4] / "tests/gpu-check/torch_backend.py"))
dist.init_process_group("ringtune", timeout=timedelta(seconds=120))
rank, ranks = dist.get_rank(), dist.get_world_size()
stand_in.install(rank)
for check in bundle["CHECKS"]:
    check(rank, ranks, torch.device("cpu"))

with pytest.raises(ringtune.Error, match="cannot be received from any source"):
    dist.recv(torch.zeros(2))
# A rank can exchange with itself only within one launch.
own, copy = torch.ones(2), torch.zeros(2)
for work in dist.batch_isend_irecv([dist.P2POp(dist.irecv, copy, rank), dist.P2POp(dist.isend, own, rank)]):
    work.wait()
assert torch.equal(copy, own)
values = torch.ones(2)
dist.all_reduce(values, async_op=True)
assert any(tensor is values for tensor in stand_in.kept)
dist.barrier()
assert values.tolist() == [ranks, ranks]
dist.destroy_process_group()
os.write(1, f"rank {rank} is right\n".encode())
