"""Whether two tensors share memory."""

import torch

Memory = tuple[int, int]
"""An address and a length in bytes."""


def extent(tensor: torch.Tensor) -> Memory:
    """From a tensor's first element to its last, with any gaps."""
    if tensor.is_contiguous():
        return tensor.data_ptr(), tensor.nbytes
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.data_ptr(), (last + 1) * tensor.element_size()


def intersect(one: Memory, other: Memory) -> bool:
    return max(one[0], other[0]) < min(one[0] + one[1], other[0] + other[1])


def may_overlap(one: torch.Tensor, other: torch.Tensor) -> bool:
    """Quick, but also true of views that interleave, such as two columns of a matrix."""
    return intersect(extent(one), extent(other))


def overlap(one: torch.Tensor, other: torch.Tensor) -> bool:
    """Exact. For views that may interleave, it lists every element."""
    if not may_overlap(one, other):
        return False
    (starts, length), (other_starts, other_length) = _pieces(one), _pieces(other)
    starts = starts.sort().values
    begun = torch.searchsorted(starts, other_starts + other_length)
    ended = torch.searchsorted(starts + length, other_starts, right=True)
    return bool((begun > ended).any())


def _pieces(tensor: torch.Tensor) -> tuple[torch.Tensor, int]:
    """The addresses of pieces that make up the tensor, and the length of each."""
    starts = torch.tensor([tensor.data_ptr()], device="cpu")
    if tensor.is_contiguous():
        return starts, tensor.nbytes
    for size, stride in zip(tensor.shape, tensor.stride(), strict=True):
        offsets = torch.arange(size, device="cpu") * stride * tensor.element_size()
        starts = (starts[:, None] + offsets).flatten()
    return starts, tensor.element_size()
