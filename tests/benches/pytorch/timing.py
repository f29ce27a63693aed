"""What the PyTorch benchmarks share."""

import statistics
import time
from collections.abc import Callable, Sequence

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel


def perceptron(layers: int, width: int) -> torch.nn.Module:
    return torch.nn.Sequential(
        *(part for _ in range(layers) for part in (torch.nn.Linear(width, width), torch.nn.Tanh()))
    )


def training_step(model: DistributedDataParallel, batch: torch.Tensor) -> Callable[[], object]:
    """A whole step, which has run often enough for DDP to have settled its buckets."""
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

    def step() -> None:
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()

    for _ in range(3):
        step()
    return step


def in_turns(sides: Sequence[Callable[[], object]], rounds: int, calls: int = 1) -> list[list[float]]:
    """For each side and round, the slowest rank's seconds for one call."""
    seconds = torch.zeros(len(sides), rounds, dtype=torch.float64)
    for turn in range(rounds):
        for side in ((turn + place) % len(sides) for place in range(len(sides))):
            dist.barrier()
            start = time.perf_counter()
            for _ in range(calls):
                sides[side]()
            seconds[side, turn] = (time.perf_counter() - start) / calls
    dist.all_reduce(seconds, dist.ReduceOp.MAX)
    return [[float(one) for one in side] for side in seconds]


def ratio(over: Sequence[float], under: Sequence[float]) -> float:
    """The median over the rounds."""
    return statistics.median(one / other for one, other in zip(over, under, strict=True))


def say(line: str) -> None:
    if dist.get_rank() == 0:
        print(line, flush=True)
