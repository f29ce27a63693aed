"""For `ddp_buckets.rs`: `trace` writes the Sweep, and `train` is one rank of the comparison."""

import sys
from statistics import median

import torch
import torch.distributed as dist
from timing import in_turns, perceptron, ratio, say, training_step
from torch.nn.parallel import DistributedDataParallel

import ringtune
import ringtune.torch

LAYERS, WIDTH, BATCH = 32, 256, 1024
GRID_MIB = [0.25, 0.5, 1, 2, 4, 8, 16]

torch.set_num_threads(1)
batch = torch.randn(BATCH, WIDTH)

if sys.argv[1] == "trace":
    workload = ringtune.torch.trace(perceptron(LAYERS, WIDTH), batch, name="perceptron")
    ringtune.write_sweep("sweep.yaml", workload, nodes=4, ranks_per_node=1, budget_seconds=600)
else:
    tuned = ringtune.load("profile.json", workload="perceptron", backend="Cpu", nodes=4, ranks=4).apply()
    dist.init_process_group("ringtune")
    sizes = {"DDP's default": None, "Published": tuned.bucket_cap_mb} | {
        f"{size} MiB": size for size in GRID_MIB
    }
    models = [
        DistributedDataParallel(perceptron(LAYERS, WIDTH), bucket_cap_mb=size) for size in sizes.values()
    ]
    default, published, *grid = times = in_turns([training_step(model, batch) for model in models], rounds=11)
    for name, seconds in zip(sizes, times, strict=True):
        say(f"{name}: {median(seconds) * 1e3:.0f} ms ({min(seconds) * 1e3:.0f} to {max(seconds) * 1e3:.0f})")
    say(f"Published over the grid's best: {ratio(published, min(grid, key=median)):.3f} (limit 1.05)")
    say(f"Gain over DDP's default: {ratio(default, published):.2f}")
    dist.destroy_process_group()
