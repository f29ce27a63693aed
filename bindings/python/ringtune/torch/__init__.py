"""Importing this registers the `ringtune` backend of `torch.distributed`, for CPU tensors.

import ringtune.torch
torch.distributed.init_process_group("ringtune")
"""

import torch.distributed

from ringtune.torch._group import NAME, ProcessGroup
from ringtune.torch._tracing import trace

__all__ = ["trace"]

torch.distributed.Backend.register_backend(NAME, ProcessGroup, extended_api=True, devices=["cpu"])
