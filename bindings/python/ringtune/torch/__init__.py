"""Importing this registers the `ringtune` backend of `torch.distributed`.

import ringtune.torch
torch.distributed.init_process_group("ringtune")
"""

from ringtune.torch._group import register
from ringtune.torch._shared import shared_zeros
from ringtune.torch._tracing import trace

__all__ = ["register", "shared_zeros", "trace"]

register()
