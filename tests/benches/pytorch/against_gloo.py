"""The ringtune backend against Gloo: `all_reduce`, and a DDP step. Run it with torchrun, on two ranks."""

from collections.abc import Callable
from functools import partial
from statistics import geometric_mean, median

import torch
import torch.distributed as dist
from timing import in_turns, perceptron, ratio, say, training_step
from torch._C._distributed_c10d import GradBucket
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


class Embeddings(torch.nn.Module):
    """A recommender's tables, with dense gradients: much to send, and little to compute."""

    def __init__(self, tables: int, rows: int, width: int) -> None:
        super().__init__()
        self.tables = torch.nn.ModuleList(torch.nn.Embedding(rows, width) for _ in range(tables))

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return torch.cat([table(column) for table, column in zip(self.tables, ids.T, strict=True)], dim=1)


def send_nothing(_: object, bucket: GradBucket) -> torch.futures.Future[torch.Tensor]:
    done: torch.futures.Future[torch.Tensor] = torch.futures.Future()
    done.set_result(bucket.buffer())
    return done


# Each has 100 MB of gradients. The step that sends nothing shows the most that any backend could gain.
layers: Callable[[], torch.nn.Module] = partial(perceptron, 24, 1024)
tables: Callable[[], torch.nn.Module] = partial(Embeddings, 24, 4096, 256)
features, ids = torch.randn(8, 1024), torch.randint(4096, (8, 24))
say(f"{'DDP step':>24} {'Gloo (ms)':>10} {'ringtune':>10} {'Unsent':>8} {'Speedup':>8} {'At most':>8}")
for name, build, batch, has_views in [
    ("perceptron", layers, features, False),
    ("with bucket views", layers, features, True),
    ("embeddings", tables, ids, False),
    ("with bucket views", tables, ids, True),
]:
    models = [
        DistributedDataParallel(build(), process_group=group, gradient_as_bucket_view=has_views)
        for group in [*groups, groups[-1]]
    ]
    models[-1].register_comm_hook(None, send_nothing)
    gloo, ours, unsent = in_turns([training_step(model, batch) for model in models], rounds=31)
    times = f"{median(gloo) * 1e3:10.0f} {median(ours) * 1e3:10.0f} {median(unsent) * 1e3:8.0f}"
    say(f"{name:>24} {times} {ratio(gloo, ours):8.2f} {ratio(gloo, unsent):8.2f}")
say("Target: 1.3")
dist.destroy_process_group()
