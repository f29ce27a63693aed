"""Whether two tensors share memory."""

from bisect import bisect_left, bisect_right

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


class MemorySet:
    """A union of ranges of memory."""

    def __init__(self) -> None:
        self._bounds: list[int] = []
        """The start and the end of each range, in order."""

    def add(self, memory: Memory) -> None:
        start, end = memory[0], sum(memory)
        if start < end:
            first, last = bisect_left(self._bounds, start), bisect_right(self._bounds, end)
            self._bounds[first:last] = [start][first % 2 :] + [end][last % 2 :]

    def intersects(self, memory: Memory) -> bool:
        first, last = bisect_right(self._bounds, memory[0]), bisect_left(self._bounds, sum(memory))
        return memory[1] > 0 and (first % 2 == 1 or first < last)


def may_overlap(one: torch.Tensor, other: torch.Tensor) -> bool:
    """Quick, but also true of views that interleave, such as two columns of a matrix."""
    if one.is_sparse or other.is_sparse:
        return one is other
    return intersect(extent(one), extent(other))


def overlap(one: torch.Tensor, other: torch.Tensor) -> bool:
    """Exact. For views that may interleave, it lists every element."""
    if not may_overlap(one, other):
        return False
    if one.is_sparse or (one.is_contiguous() and other.is_contiguous()):
        return True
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
