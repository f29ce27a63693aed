"""One rank of a PyTorch job on the `ringtune` backend, with CUDA tensors. It fails if a result is wrong.

The package's tests run the same checks on the stand-in for a GPU.
"""

import copy
import os
from datetime import timedelta

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

import ringtune.torch  # noqa: F401

# More than the queues between two ranks hold.
LONG = 3_000_001


def expect(what: str, found: torch.Tensor, expected: torch.Tensor | float) -> None:
    assert bool((found.cpu() == expected).all()), f"{what} is wrong: {found}"


def check_collectives(rank: int, ranks: int, device: torch.device) -> None:
    total = ranks * (ranks + 1) // 2
    for dtype in (torch.float32, torch.bfloat16, torch.int64, torch.int16):
        values = torch.full((50, 41), rank + 1, dtype=dtype, device=device)
        dist.all_reduce(values[:, ::2])
        expect(f"a strided all_reduce of {dtype}", values[:, ::2], total)
        expect("what lies between its elements", values[:, 1::2], rank + 1)
    whole, share = torch.zeros(ranks, 7, device=device), torch.full((1, 7), rank + 1.0, device=device)
    dist.all_gather_into_tensor(whole, share)
    expect("all_gather_into_tensor", whole, torch.arange(1, ranks + 1)[:, None])
    dist.reduce_scatter_tensor(share, whole, dist.ReduceOp.AVG)
    expect("reduce_scatter_tensor", share, rank + 1)
    dist.broadcast(share, ranks - 1)
    expect("broadcast", share, ranks)
    sizes = list(range(1, ranks + 1))
    taken = torch.zeros(total, device=device)
    given = torch.full((ranks * (rank + 1),), float(rank), device=device)
    dist.all_to_all_single(taken, given, sizes, [rank + 1] * ranks)
    expect("an uneven all_to_all_single", taken, torch.arange(ranks).repeat_interleave(torch.tensor(sizes)))
    dist.barrier()


def check_streams(rank: int, ranks: int, device: torch.device) -> None:
    """No call holds the host, and each follows the stream that it is made on."""
    values, side = torch.zeros(LONG, device=device), torch.cuda.Stream(device)
    side.wait_stream(torch.cuda.current_stream(device))
    signal = torch.zeros(1)
    if rank > 0:
        dist.recv(signal, 0)
    with torch.cuda.stream(side):
        values.add_(1)
        dist.all_reduce(values)
        work = dist.all_reduce(values, async_op=True)
    if rank == 0:
        assert not work.is_completed(), "a call has ended before the other ranks made it"
        for peer in range(1, ranks):
            dist.send(signal, peer)
    work.wait()
    expect("an all_reduce on another stream", values, ranks**2)
    (result,) = dist.all_reduce(values, async_op=True).get_future().wait()
    expect("a future's value", result, ranks**3)


def check_messages(rank: int, ranks: int, device: torch.device) -> None:
    following, previous = (rank + 1) % ranks, (rank - 1) % ranks
    own, taken = torch.full((LONG,), float(rank), device=device), torch.full((LONG,), -1.0, device=device)
    calls = [dist.P2POp(dist.irecv, taken, previous), dist.P2POp(dist.isend, own, following)]
    for work in dist.batch_isend_irecv(calls):
        work.wait()
    expect("batch_isend_irecv", taken, previous)
    if rank == 0:
        dist.send(own[:5] + 7, 1)
    elif rank == 1:
        dist.recv(taken[:5], 0)
        expect("recv", taken[:5], 7)


def check_groups(rank: int, ranks: int, device: torch.device) -> None:
    halves = [dist.new_group(list(range(first, ranks, 2))) for first in range(2)]
    half, whole = torch.ones(100_000, device=device), torch.ones(100_000, device=device)
    works = [
        dist.all_reduce(half, group=halves[rank % 2], async_op=True),
        dist.all_reduce(whole, async_op=True),
    ]
    for work in works:
        work.wait()
    expect("a subgroup's all_reduce", half, len(range(rank % 2, ranks, 2)))
    expect("an all_reduce beside it", whole, ranks)


def check_graphs(rank: int, ranks: int, device: torch.device) -> None:
    values, whole = torch.zeros(1000, device=device), torch.zeros(ranks * 1000, device=device)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        dist.all_reduce(values)
        dist.all_gather_into_tensor(whole, values, async_op=True).wait()
    for replay in range(20):
        values.fill_(replay)
        graph.replay()
        dist.all_reduce(values)
        expect("a replay", whole, replay * ranks)
        expect("a call after a replay", values, replay * ranks**2)


def check_training(rank: int, ranks: int, device: torch.device) -> None:
    torch.manual_seed(0)
    alone = torch.nn.Sequential(*(torch.nn.Linear(64, 64, dtype=torch.float64) for _ in range(4))).to(device)
    model = DistributedDataParallel(copy.deepcopy(alone), bucket_cap_mb=0.05)
    for _ in range(3):
        inputs = torch.randn(ranks, 8, 64, dtype=torch.float64).to(device)
        model.zero_grad()
        alone.zero_grad()
        model(inputs[rank]).square().mean().backward()
        alone(inputs).square().mean().backward()
        for found, expected in zip(model.parameters(), alone.parameters(), strict=True):
            torch.testing.assert_close(found.grad, expected.grad)


CHECKS = [check_collectives, check_streams, check_messages, check_groups, check_graphs, check_training]


def main() -> None:
    rank = int(os.environ["NODE_RANK"])
    device = torch.device("cuda", rank % torch.cuda.device_count())
    torch.cuda.set_device(device)
    dist.init_process_group("ringtune", rank=rank, world_size=2, timeout=timedelta(seconds=30))
    for check in CHECKS:
        check(rank, 2, device)
        print(f"Rank {rank} of PyTorch {torch.__version__} passes {check.__name__}.", flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
