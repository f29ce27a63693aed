"""Tensors in memory that a host's ranks can read, so that their collectives copy less."""

import contextlib
import ctypes
import math
from collections.abc import Sequence
from types import FrameType

import torch
from torch.autograd.graph import _engine_run_backward

from ringtune._native import Error, SharedBuffer

MIN_BUCKET_BYTES = 16 << 10
"""A shorter bucket gains nothing from being shared."""


def _shared_bytes(length: int) -> torch.Tensor:
    buffer = SharedBuffer(length)
    view = (ctypes.c_char * length).from_address(buffer.address)
    view.buffer = buffer  # type: ignore[attr-defined]
    return torch.frombuffer(view, dtype=torch.uint8)


def shared_zeros(size: int | Sequence[int], dtype: torch.dtype | None = None) -> torch.Tensor:
    """As `torch.zeros`, in memory from which the other ranks of this host read directly.

    Calls on it, or on any view of it, are faster in every group. Each rank decides for itself whether to use
    one. It is slow to make, so keep it for many calls. It cannot be resized.
    """
    shape, dtype = [size] if isinstance(size, int) else list(size), dtype or torch.get_default_dtype()
    if min(shape, default=1) <= 0:
        return torch.zeros(shape, dtype=dtype, device="cpu")
    return _shared_bytes(math.prod(shape) * dtype.itemsize).view(dtype).view(shape).detach()


def share_if_bucket(tensor: torch.Tensor, caller: FrameType | None) -> None:
    """Moves a bucket of DDP's into shared memory, with all its views. A user's own tensor never moves.

    DDP allocates its buckets itself, and reduces them from C++ during the backward pass. It replaces them
    after the first step, so one moves when it comes for the second time.
    """
    if caller is None or caller.f_code is not _engine_run_backward.__code__ or not tensor.is_cpu:
        return
    storage = tensor.untyped_storage()
    # NumPy's views, and this move, both leave a storage that cannot be resized.
    if not storage.resizable() or storage.is_shared() or storage.nbytes() != tensor.nbytes:
        return
    calls = storage.ringtune_calls = getattr(storage, "ringtune_calls", 0) + 1  # type: ignore[attr-defined]
    if calls == 2 and hasattr(storage, "_swap_data_ptr_"):
        # Without the memory, the bucket works where it is.
        with contextlib.suppress(Error):
            storage._swap_data_ptr_(_shared_bytes(tensor.nbytes).untyped_storage().copy_(storage))
