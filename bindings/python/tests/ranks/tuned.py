"""A job as the documentation has it. Each rank prints its revision, and the size that DDP cuts buckets at."""

import os

import torch
from torch.nn.parallel import DistributedDataParallel

import ringtune
import ringtune.torch

tuned = ringtune.fetch(cluster="local", job="training", workload="mlp", backend="Cpu").apply()
torch.distributed.init_process_group("ringtune")
model = DistributedDataParallel(torch.nn.Linear(4, 4), bucket_cap_mb=tuned.bucket_cap_mb)
model(torch.ones(4)).sum().backward()
os.write(1, f"{tuned.revision} {model.bucket_bytes_cap}\n".encode())
