"""Rank 1 leaves out a call on the GPU."""

import os
import resource
import sys
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist

import ringtune.torch

sys.path.insert(0, str(Path(__file__).parent))
import stand_in

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
dist.init_process_group("ringtune")
rank = dist.get_rank()
stand_in.install(rank)
values = torch.ones(2)
dist.all_reduce(values)
if rank == 0:
    dist.distributed_c10d._set_pg_timeout(timedelta(seconds=1))
    work = dist.all_reduce(values, async_op=True)
    work.wait()
    os.write(1, f"the output is used: {values.sum()}\n".encode())
    try:
        work.wait()
    except ringtune.Error as error:
        os.write(1, f"raised: {error}\n".encode())
    dist.distributed_c10d._set_pg_timeout(timedelta(seconds=60))
dist.barrier()
dist.destroy_process_group()
if rank == 0:
    assert not work.is_success(), "the shutdown has hidden the failure"
