"""One of the two ranks of a PyTorch job that knows nothing of ringtune. It fails if a result is wrong."""

import os
from datetime import timedelta

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel


def check(rank: int, device: torch.device) -> None:
    # The second size, 4 KiB, is the one that the check's profile has a rule for.
    for count in (1023, 1024, 1 << 20):
        values = torch.full((count,), rank + 1.0, device=device)
        dist.all_reduce(values)
        assert bool((values == 3).all()), f"an AllReduce of {count} elements is wrong"

    torch.manual_seed(rank)
    model = DistributedDataParallel(torch.nn.Linear(256, 256).to(device))
    optimiser = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(5):
        optimiser.zero_grad()
        model(torch.randn(32, 256, device=device)).square().mean().backward()
        optimiser.step()
    weights = [torch.empty(256, 256, device=device) for _ in range(2)]
    dist.all_gather(weights, next(model.parameters()).detach())
    assert torch.equal(*weights), "the ranks' weights differ after five steps of DDP"


def main() -> None:
    rank = int(os.environ["NODE_RANK"])
    device = torch.device("cuda", rank % torch.cuda.device_count())
    torch.cuda.set_device(device)
    dist.init_process_group("nccl", rank=rank, world_size=2, timeout=timedelta(seconds=30))
    check(rank, device)
    dist.destroy_process_group()
    print(f"Rank {rank} of PyTorch {torch.__version__} is right.")


if __name__ == "__main__":
    main()
