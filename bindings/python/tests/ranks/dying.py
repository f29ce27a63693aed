"""Rank 1 dies in the middle of training. Rank 0 prints the error that it gets."""

import os

import torch
from torch.nn.parallel import DistributedDataParallel

import ringtune.torch  # noqa: F401

torch.distributed.init_process_group("ringtune")
model = DistributedDataParallel(torch.nn.Linear(4, 4))
if torch.distributed.get_rank() == 1:
    os._exit(0)
try:
    model(torch.ones(4)).sum().backward()
except RuntimeError as error:
    print(error)
