"""From tensors to the engine's calls. Contiguous tensors are used where they lie."""

from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from typing import Any, Literal

import torch
from torch.distributed import ReduceOp
from torch.distributed._functional_collectives import AsyncCollectiveTensor

from ringtune._native import Error
from ringtune.torch._flight_recorder import Entry
from ringtune.torch._overlap import Memory, MemorySet, extent, intersect, may_overlap
from ringtune.torch._profiling import Span

Lane = Literal["collective", "exchange"] | tuple[Literal["send", "recv"], int | None, int]
"""Batches of one lane pair up with the peers' by their order. An exchange is a collective that is made of
sends and receives. The user's own have a lane for each direction, peer and tag. A receive from any rank has
no peer."""

Operation = Any
"""A member of `ReduceOp.RedOpType`."""

Words = tuple[str, str]
"""The engine's names for a type and an operation."""

Run = Callable[["Batch"], None]

DATATYPES = {
    torch.float16: "F16",
    torch.bfloat16: "Bf16",
    torch.float32: "F32",
    torch.float64: "F64",
    torch.int8: "I8",
    torch.uint8: "U8",
    torch.int32: "I32",
    torch.int64: "I64",
    torch.uint32: "U32",
    torch.uint64: "U64",
}
_LINEAR: dict[Operation, str] = {ReduceOp.SUM: "Sum", ReduceOp.AVG: "Average"}
_OPERATIONS = _LINEAR | {ReduceOp.PRODUCT: "Product", ReduceOp.MIN: "Min", ReduceOp.MAX: "Max"}
_COMPLEX = {torch.complex32: "F16", torch.complex64: "F32", torch.complex128: "F64"}

_REDUCTIONS: dict[tuple[torch.dtype, Operation], Words] = {
    **{(dtype, op): (name, word) for dtype, name in DATATYPES.items() for op, word in _OPERATIONS.items()},
    **{(dtype, op): (name, word) for dtype, name in _COMPLEX.items() for op, word in _LINEAR.items()},
    # As bytes, they must stay 0 or 1.
    **{(torch.bool, op): ("U8", "Max") for op in [ReduceOp.SUM, ReduceOp.MAX, ReduceOp.BOR]},
    **{(torch.bool, op): ("U8", "Min") for op in [ReduceOp.PRODUCT, ReduceOp.MIN, ReduceOp.BAND]},
}
REDUCTIONS = {(dtype, op.value): words for (dtype, op), words in _REDUCTIONS.items()}
"""The reductions that the engine has. An operation's number is much quicker to look up than itself."""


def _moved(tensor: torch.Tensor) -> Words:
    """What is only moved can be any type, as bytes."""
    return DATATYPES.get(tensor.dtype, "U8"), "Sum"


def _split(memory: Memory, rows: Sequence[int]) -> list[Memory]:
    start, row_bytes, parts = memory[0], memory[1] // (sum(rows) or 1), []
    for count in rows:
        parts.append((start, count * row_bytes))
        start += count * row_bytes
    return parts


def copy_all(pairs: list[tuple[torch.Tensor, torch.Tensor]]) -> None:
    """Copies each second tensor to the first, whatever the modes of this thread and of autograd."""
    with torch.inference_mode():
        for target, source in pairs:
            target.detach().copy_(source)
    pairs.clear()


class Batch:
    """The engine's calls for one of PyTorch's.

    The engine needs contiguous memory, and inputs that no output overwrites. Any other tensor is staged: the
    calls use a copy of it. Building a batch only checks the tensors. `load` fills the copies just before the
    calls start, and `store` writes the staged outputs back after they end.
    """

    device: torch.device | None = None
    """Where its tensors are, unless that is the CPU."""
    program: Callable[[Run], None] | None = None
    """In place of `calls`, a function that computes between the batches that it runs."""
    timeout: timedelta | None = None
    """The call's own, in place of the group's."""
    entry: Entry | None = None
    span: Span | None = None
    _written: MemorySet | None = None
    _merged = 0
    """How many of `writes` are in `_written`."""

    def __init__(self) -> None:
        self.calls: list[tuple[str, str, str, int, Memory | None, Memory | None]] = []
        self.loads: list[tuple[torch.Tensor, torch.Tensor]] = []
        self.stores: list[tuple[torch.Tensor, torch.Tensor]] = []
        self.reads: list[torch.Tensor] = []
        """The inputs that are not staged."""
        self.writes: list[torch.Tensor] = []
        self.outputs: Sequence[Any] = self.writes
        """What PyTorch gets as the result."""
        self.tensors: list[torch.Tensor] = []
        """All that the engine touches."""

    def load(self) -> None:
        if self.loads:
            copy_all(self.loads)

    def store(self) -> None:
        if self.stores:
            copy_all(self.stores)

    def finish(self) -> None:
        """Tells the flight recorder and the profiler that it has succeeded."""
        if self.entry is not None:
            self.entry.finish()
        if self.span is not None:
            self.span.finish()

    def inputs(self) -> list[torch.Tensor]:
        """The caller's tensors that it has yet to read."""
        return [*self.reads, *(source for _, source in self.loads)]

    def conflicts_with(self, other: "Batch", overlap: Callable[[torch.Tensor, torch.Tensor], bool]) -> bool:
        """Whether either batch writes memory that the other still needs."""
        return any(
            overlap(written, used)
            for writer, user in [(self, other), (other, self)]
            for written in writer.writes
            for used in [*user.writes, *user.inputs()]
        )

    def _checked(self, tensor: torch.Tensor, layout: torch.layout = torch.strided) -> torch.Tensor:
        """The plain tensor that holds the data. Subclasses that wrap another have no memory of their own."""
        if type(tensor) is not torch.Tensor:
            if isinstance(tensor, AsyncCollectiveTensor):
                tensor = tensor.wait()
            elif hasattr(tensor, "__tensor_flatten__"):
                name = type(tensor).__name__
                raise Error(f"the ringtune backend cannot send a {name}; pass its local tensor")
        if tensor.layout is not layout:
            raise Error(f"unsupported layout: {tensor.layout}; only all_reduce takes sparse tensors, as COO")
        device = None if tensor.is_cpu else tensor.device
        if device != self.device:
            if self.device is not None or self.reads or self.writes or self.tensors:
                raise Error(f"one call has tensors on {self.device or 'cpu'} and on {tensor.device}")
            self.device = device
        if layout is torch.strided and not tensor.untyped_storage().nbytes() and tensor.numel():
            raise Error("the tensor's storage has been freed")
        return tensor

    def _add_write(self, tensor: torch.Tensor) -> None:
        """For an output that may have gaps."""
        if any(size > 1 and not step for size, step in zip(tensor.shape, tensor.stride(), strict=True)):
            raise Error("an expanded tensor cannot be an output, as its elements share memory; clone it")
        self.writes.append(tensor)

    def _memory(self, tensor: torch.Tensor, is_output: bool, is_staged: bool = False) -> Memory:
        if is_staged or not tensor.is_contiguous() or tensor.is_conj() or tensor.is_neg():
            plain = torch.empty_like(tensor.detach(), memory_format=torch.contiguous_format)
            self.loads.append((plain, tensor))
            if is_output:
                self._add_write(tensor)
                self.stores.append((tensor, plain))
            tensor = plain
        else:
            (self.writes if is_output else self.reads).append(tensor)
        self.tensors.append(tensor)
        return tensor.data_ptr(), tensor.nbytes

    def _input(self, tensor: torch.Tensor) -> Memory:
        tensor = self._checked(tensor)
        return self._memory(tensor, False, bool(self.writes) and self._is_overwritten(tensor))

    def _output(self, tensor: torch.Tensor) -> Memory:
        return self._memory(self._checked(tensor), True)

    def _is_overwritten(self, source: torch.Tensor) -> bool:
        """Whether one of the calls so far may write to `source`."""
        if len(self.writes) == 1:
            return may_overlap(source, self.writes[0])
        self._written = self._written or MemorySet()
        for written in self.writes[self._merged :]:
            self._written.add(extent(written))
        self._merged = len(self.writes)
        return self._written.intersects(extent(source))

    def in_place(
        self, collective: str, tensor: torch.Tensor, words: Words | None = None, root: int = 0
    ) -> "Batch":
        tensor = self._checked(tensor)
        is_staged = words is not None and bool(self.writes) and self._is_overwritten(tensor)
        datatype, operation = words or _moved(tensor)
        self.calls.append(
            (collective, datatype, operation, root, None, self._memory(tensor, True, is_staged))
        )
        return self

    def separate(
        self,
        collective: str,
        source: torch.Tensor,
        output: torch.Tensor | None,
        place: tuple[int, int],
        words: Words | None = None,
        root: int = 0,
    ) -> "Batch":
        """`place` is the rank and their number. The tensors may overlap, as FSDP's shard and its whole do."""
        if output is not None and source.dtype != output.dtype:
            raise Error(f"invalid tensor type: the input is {source.dtype}, but the output is {output.dtype}")
        given: Memory | None
        given = self._input(source)
        room = (0, 0) if output is None else self._output(output)
        if intersect(given, room):
            part, whole = (given, room) if collective == "AllGather" else (room, given)
            rank, ranks = place if collective in ("AllGather", "ReduceScatter") else (0, 1)
            if (part[0], part[1] * ranks) == (whole[0] + rank * part[1], whole[1]):
                given, room = None, whole
            else:
                given = self._memory(self._checked(source), False, is_staged=True)
        datatype, operation = words or _moved(source)
        self.calls.append((collective, datatype, operation, root, given, room))
        return self

    def barrier(self) -> "Batch":
        self.calls.append(("Barrier", "U8", "Sum", 0, None, (0, 0)))
        return self

    def send(self, tensor: torch.Tensor, peer: int) -> "Batch":
        self.calls.append(("SendRecv", *_moved(tensor), peer, self._input(tensor), None))
        return self

    def recv(self, tensor: torch.Tensor, peer: int) -> "Batch":
        self.calls.append(("SendRecv", *_moved(tensor), peer, None, self._output(tensor)))
        return self

    def send_rows(self, tensor: torch.Tensor, rows: Sequence[int]) -> "Batch":
        """Sends each rank its number of the tensor's rows, in order."""
        words, parts = _moved(tensor), _split(self._input(tensor), rows)
        self.calls += [("SendRecv", *words, peer, part, None) for peer, part in enumerate(parts)]
        return self

    def recv_rows(self, tensor: torch.Tensor, rows: Sequence[int]) -> "Batch":
        words, parts = _moved(tensor), _split(self._output(tensor), rows)
        self.calls += [("SendRecv", *words, peer, None, part) for peer, part in enumerate(parts)]
        return self

    def exchange(self, sent: dict[int, torch.Tensor], taken: dict[int, torch.Tensor]) -> "Batch":
        """Both are by peer. What is sent is copied only if something that arrives would overwrite it."""
        for peer, tensor in taken.items():
            self.recv(tensor, peer)
        for peer, tensor in sent.items():
            self.send(tensor, peer)
        return self

    def copy(self, target: torch.Tensor, source: torch.Tensor) -> "Batch":
        """Copies an output to another, once the calls have ended."""
        self._add_write(self._checked(target))
        self.stores.append((target, source))
        return self

    def computed(
        self, program: Callable[[Run], None], inputs: Iterable[torch.Tensor], outputs: Iterable[torch.Tensor]
    ) -> "Batch":
        """`program` reads only `inputs`, and writes only `outputs`."""
        self.program = program
        for tensor in inputs:
            self.reads.append(self._checked(tensor))
        for tensor in outputs:
            if tensor.is_sparse:
                self.writes.append(self._checked(tensor, torch.sparse_coo))
            else:
                self._add_write(self._checked(tensor))
        return self
