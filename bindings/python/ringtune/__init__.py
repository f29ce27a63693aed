"""Gives a training job the collective-communication settings that were measured on its cluster.

    tuned = ringtune.fetch("http://ringtune:8080", cluster="h100-east", workload="gpt2").apply()
    torch.distributed.init_process_group("nccl")
    model = DistributedDataParallel(model, bucket_cap_mb=tuned.bucket_cap_mb)

It needs neither PyTorch nor a GPU. `ringtune.torch` has the parts that use PyTorch.
"""

from ringtune._client import Tuned, fetch, load
from ringtune._native import VERSION, Error
from ringtune._sweep import Tensor, Workload, write_sweep

__version__ = VERSION
__all__ = ["Error", "Tensor", "Tuned", "Workload", "fetch", "load", "write_sweep"]
