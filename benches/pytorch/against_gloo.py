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


def send_nothing(_: object, bucket: dist.GradBucket) -> torch.futures.Future[torch.Tensor]:
    done: torch.futures.Future[torch.Tensor] = torch.futures.Future()
    done.set_result(bucket.buffer())
    return done


# 100 MB of gradients for a batch of 8. The step that sends nothing shows the most that any backend could gain.
batch = torch.randn(8, 1024)
say(f"{'DDP step':>24} {'Gloo (ms)':>10} {'ringtune':>10} {'Unsent':>8} {'Speedup':>8} {'At most':>8}")
for name, has_views in [("defaults", False), ("gradient_as_bucket_view", True)]:
    models = [
        DistributedDataParallel(perceptron(24, 1024), process_group=group, gradient_as_bucket_view=has_views)
        for group in [*groups, groups[-1]]
    ]
    models[-1].register_comm_hook(None, send_nothing)
    gloo, ours, unsent = in_turns([training_step(model, batch) for model in models], rounds=31)
    times = f"{median(gloo) * 1e3:10.0f} {median(ours) * 1e3:10.0f} {median(unsent) * 1e3:8.0f}"
    say(f"{name:>24} {times} {ratio(gloo, ours):8.2f} {ratio(gloo, unsent):8.2f}")
say("Target: 1.3")
dist.destroy_process_group()
