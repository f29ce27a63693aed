"""The ringtune backend against Gloo: `all_reduce`, and a DDP step. Run it with torchrun, on two ranks."""

from functools import partial
from statistics import geometric_mean, median

import torch
import torch.distributed as dist
from timing import in_turns, perceptron, ratio, say, training_step
from torch.nn.parallel import DistributedDataParallel

import ringtune.torch  # noqa: F401

torch.set_num_threads(1)
dist.init_process_group("ringtune")
groups = [dist.new_group(backend="gloo"), dist.new_group(backend="ringtune")]

say(f"{'Bytes':>10} {'Gloo (us)':>10} {'ringtune':>10} {'Speedup':>8}")
speedups = []
for size in (1024 << shift for shift in range(0, 17, 2)):
    tensor = torch.ones(size // 4)
    for group in groups:
        dist.all_reduce(tensor, group=group)
    assert tensor.eq(dist.get_world_size() ** 2).all()
    sides = [partial(dist.all_reduce, tensor.zero_(), group=group) for group in groups]
    gloo, ours = in_turns(sides, rounds=11, calls=max(2, min(50, (16 << 20) // size)))
    speedups.append(ratio(gloo, ours))
    say(f"{size:10} {median(gloo) * 1e6:10.0f} {median(ours) * 1e6:10.0f} {speedups[-1]:8.1f}")
say(f"Geometric mean: {geometric_mean(speedups):.1f} (target 5)")

# 100 MB of gradients for a batch of 8.
batch = torch.randn(8, 1024)
steps = [
    training_step(DistributedDataParallel(perceptron(24, 1024), process_group=one), batch) for one in groups
]
gloo, ours = in_turns(steps, rounds=31)
say(f"DDP step: {median(gloo) * 1e3:.0f} ms on Gloo, {median(ours) * 1e3:.0f} ms on ringtune")
say(f"Speedup: {ratio(gloo, ours):.2f} (target 1.3)")
dist.destroy_process_group()
