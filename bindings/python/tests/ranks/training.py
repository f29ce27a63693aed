"""Trains one model in several ways, on Gloo and on ringtune. Rank 0 prints each way's losses."""

import json

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks import powerSGD_hook
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.nn.parallel import DistributedDataParallel

import ringtune.torch  # noqa: F401


def ddp(model, group):
    return DistributedDataParallel(model, process_group=group, bucket_cap_mb=0.01)


def ddp_with_unused_parameters(model, group):
    model.register_parameter("unused", nn.Parameter(torch.ones(3)))
    options = {"find_unused_parameters": True, "gradient_as_bucket_view": True}
    return DistributedDataParallel(model, process_group=group, **options)


def ddp_with_a_hook_that_makes_calls(model, group):
    model = DistributedDataParallel(model, process_group=group)
    model.register_comm_hook(
        powerSGD_hook.PowerSGDState(group, start_powerSGD_iter=2), powerSGD_hook.powerSGD_hook
    )
    return model


def fsdp1(model, group):
    return FullyShardedDataParallel(model, process_group=group, device_id=torch.device("cpu"))


def fsdp2(model, group):
    for part in [model[0], model[3], model]:
        fully_shard(part, mesh=DeviceMesh.from_group(group, "cpu"))
    return model


def train(wrap, group):
    torch.manual_seed(0)
    layers = [
        nn.Linear(16, 65),
        nn.BatchNorm1d(65),
        nn.Tanh(),
        nn.Linear(65, 64),
        nn.Tanh(),
        nn.Linear(64, 1),
    ]
    model = wrap(nn.Sequential(*layers), group)
    optimizer, losses = torch.optim.SGD(model.parameters(), lr=0.02), []
    inputs = torch.randn(32, 16, generator=torch.Generator().manual_seed(dist.get_rank()))
    for _ in range(20):
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(inputs), inputs.sum(1, keepdim=True))
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


dist.init_process_group("ringtune")
groups = {"ringtune": dist.group.WORLD, "gloo": dist.new_group(backend="gloo")}
ways = [ddp, ddp_with_unused_parameters, ddp_with_a_hook_that_makes_calls, fsdp1, fsdp2]
results = {way.__name__: {name: train(way, group) for name, group in groups.items()} for way in ways}
if dist.get_rank() == 0:
    print(json.dumps(results))
dist.destroy_process_group()
