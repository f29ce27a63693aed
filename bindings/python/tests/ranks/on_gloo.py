"""A job on Gloo that imports the package, as one does for `trace`."""

import torch
import torch.distributed as dist
from torch.distributed import distributed_c10d


def functions():
    return [distributed_c10d.get_backend, vars(dist.Reducer).copy(), vars(dist.ProcessGroup).copy()]


before, stock_dump = functions(), torch._C._distributed_c10d._dump_fr_trace

import ringtune.torch  # noqa: E402, F401

dist.init_process_group("cpu:gloo", store=dist.HashStore(), rank=0, world_size=1)
assert (dist.group.WORLD.name(), dist.group.WORLD._get_sequence_number_for_group()) == ("gloo", 0)
assert torch._C._distributed_c10d._dump_fr_trace() == stock_dump()
assert functions() == before
dist.destroy_process_group()
print("passed")
