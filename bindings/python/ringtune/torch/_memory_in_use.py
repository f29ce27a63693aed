"""The memory of many unfinished batches, to test a new one against all at once."""

from collections.abc import Iterable, Sequence

import torch

from ringtune.torch._batch import Batch
from ringtune.torch._overlap import MemorySet, extent


class MemoryInUse:
    """It never forgets a batch, so it may see a conflict where there is none any more."""

    def __init__(self, batches: Sequence[Batch]) -> None:
        self._written, self._read = MemorySet(), MemorySet()
        self._room = 2 * len(batches)
        for batch in batches:
            self.add(batch)

    def add(self, batch: Batch) -> None:
        self._room -= 1
        for memory, tensors in [(self._written, batch.writes), (self._read, batch.inputs())]:
            for tensor in tensors:
                if not tensor.is_sparse:
                    memory.add(extent(tensor))

    def is_stale(self) -> bool:
        """Whether it has doubled since it was made."""
        return self._room < 0

    def may_conflict(self, batch: Batch) -> bool:
        return _touch([*batch.writes, *batch.inputs()], self._written) or _touch(batch.writes, self._read)


def _touch(tensors: Iterable[torch.Tensor], memory: MemorySet) -> bool:
    return any(tensor.is_sparse or memory.intersects(extent(tensor)) for tensor in tensors)
