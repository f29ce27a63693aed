"""From tensors to the engine's calls. Contiguous tensors are used where they lie."""

from collections.abc import Callable
from typing import Any

import torch
from torch.distributed import ReduceOp
from torch.distributed._functional_collectives import AsyncCollectiveTensor

from ringtune._native import Error
from ringtune.torch._overlap import Memory, intersect, may_overlap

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
_OPERATIONS: dict[Any, str] = {
    ReduceOp.SUM: "Sum",
    ReduceOp.PRODUCT: "Product",
    ReduceOp.MIN: "Min",
    ReduceOp.MAX: "Max",
    ReduceOp.AVG: "Average",
}
# As bytes, they must stay 0 or 1.
_BOOL_OPERATIONS: dict[Any, str] = {
    **dict.fromkeys([ReduceOp.SUM, ReduceOp.MAX, ReduceOp.BOR], "Max"),
    **dict.fromkeys([ReduceOp.PRODUCT, ReduceOp.MIN, ReduceOp.BAND], "Min"),
}


def _words(dtype: torch.dtype, op: ReduceOp | None) -> tuple[str, str]:
    """The engine's type and operation. What is only moved can be any type, as bytes."""
    if op is None:
        return DATATYPES.get(dtype, "U8"), "Sum"
    datatype, operations = (
        ("U8", _BOOL_OPERATIONS) if dtype is torch.bool else (DATATYPES.get(dtype), _OPERATIONS)
    )
    kind = getattr(op, "op", op)
    operation = operations.get(kind)
    if datatype is None or operation is None:
        raise Error(f"the ringtune backend cannot reduce {dtype} by {kind}")
    return datatype, operation


def _dense(tensor: torch.Tensor) -> torch.Tensor:
    """The plain CPU tensor that holds the data. Subclasses that wrap another have no memory of their own."""
    if type(tensor) is not torch.Tensor:
        if isinstance(tensor, AsyncCollectiveTensor):
            tensor = tensor.wait()
        elif hasattr(tensor, "__tensor_flatten__"):
            raise Error(f"the ringtune backend cannot send a {type(tensor).__name__}; pass its local tensor")
    if not tensor.is_cpu or tensor.layout is not torch.strided:
        hint = "; a GPU backend needs a group of its own" if tensor.is_cuda else ""
        raise Error(
            f"the ringtune backend takes dense CPU tensors, not {tensor.layout} on {tensor.device}{hint}"
        )
    if tensor.numel() and not tensor.untyped_storage().nbytes():
        raise Error("the tensor's storage has been freed")
    return tensor


def _copy(pairs: list[tuple[torch.Tensor, torch.Tensor]]) -> None:
    """Copies each second tensor to the first, whatever the modes of this thread and of autograd."""
    if pairs:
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

    __slots__ = ("calls", "loads", "outputs", "reads", "stores", "tensors", "writes")

    def __init__(self) -> None:
        self.calls: list[tuple[str, str, str, int, Memory | None, Memory | None]] = []
        self.loads: list[tuple[torch.Tensor, torch.Tensor]] = []
        self.stores: list[tuple[torch.Tensor, torch.Tensor]] = []
        self.reads: list[torch.Tensor] = []
        """The inputs that are not staged."""
        self.writes: list[torch.Tensor] = []
        self.outputs = self.writes
        """What PyTorch gets as the result."""
        self.tensors: list[torch.Tensor] = []
        """All that the engine touches."""

    def load(self) -> None:
        _copy(self.loads)

    def store(self) -> None:
        _copy(self.stores)

    def conflicts_with(self, other: "Batch", overlap: Callable[[torch.Tensor, torch.Tensor], bool]) -> bool:
        """Whether either batch writes memory that the other still needs."""
        return any(
            overlap(written, used)
            for writer, user in [(self, other), (other, self)]
            for written in writer.writes
            for used in [*user.writes, *user.reads, *(source for _, source in user.loads)]
        )

    def _memory(self, tensor: torch.Tensor, *, is_output: bool = False, is_staged: bool = False) -> Memory:
        tensor = plain = _dense(tensor)
        if is_staged or not tensor.is_contiguous() or tensor.is_conj() or tensor.is_neg():
            plain = torch.empty_like(tensor.detach(), memory_format=torch.contiguous_format)
            self.loads.append((plain, tensor))
            if is_output:
                if any(
                    size > 1 and not step for size, step in zip(tensor.shape, tensor.stride(), strict=True)
                ):
                    raise Error(
                        "an expanded tensor cannot be an output, as its elements share memory; clone it"
                    )
                self.stores.append((tensor, plain))
        elif not is_output:
            self.reads.append(tensor)
        if is_output:
            self.writes.append(tensor)
        self.tensors.append(plain)
        return plain.data_ptr(), plain.nbytes

    def _is_overwritten(self, source: torch.Tensor) -> bool:
        """Whether one of the calls so far may write to `source`."""
        source = _dense(source)
        return any(may_overlap(source, written) for written in self.writes)

    def in_place(
        self, collective: str, tensor: torch.Tensor, op: ReduceOp | None = None, root: int = 0
    ) -> "Batch":
        self.calls.append(
            (collective, *_words(tensor.dtype, op), root, None, self._memory(tensor, is_output=True))
        )
        return self

    def separate(
        self,
        collective: str,
        source: torch.Tensor,
        output: torch.Tensor | None,
        place: tuple[int, int],
        op: ReduceOp | None = None,
        root: int = 0,
    ) -> "Batch":
        """`place` is the rank and their number. The tensors may overlap, as FSDP's shard and its whole do."""
        if output is not None and source.dtype != output.dtype:
            raise Error(f"the input is {source.dtype}, but the output is {output.dtype}")
        given: Memory | None
        given = self._memory(source, is_staged=self._is_overwritten(source))
        room = (0, 0) if output is None else self._memory(output, is_output=True)
        if intersect(given, room):
            part, whole = (given, room) if collective == "AllGather" else (room, given)
            rank, ranks = place if collective in ("AllGather", "ReduceScatter") else (0, 1)
            if (part[0], part[1] * ranks) == (whole[0] + rank * part[1], whole[1]):
                given, room = None, whole
            else:
                given = self._memory(source, is_staged=True)
        self.calls.append((collective, *_words(source.dtype, op), root, given, room))
        return self

    def send(self, tensor: torch.Tensor, peer: int) -> "Batch":
        memory = self._memory(tensor, is_staged=self._is_overwritten(tensor))
        self.calls.append(("SendRecv", *_words(tensor.dtype, None), peer, memory, None))
        return self

    def recv(self, tensor: torch.Tensor, peer: int) -> "Batch":
        self.calls.append(
            ("SendRecv", *_words(tensor.dtype, None), peer, None, self._memory(tensor, is_output=True))
        )
        return self

    def exchange(self, sent: dict[int, torch.Tensor], taken: dict[int, torch.Tensor]) -> "Batch":
        """Both are by peer. What is sent is copied only if something that arrives would overwrite it."""
        for peer, tensor in taken.items():
            self.recv(tensor, peer)
        for peer, tensor in sent.items():
            self.send(tensor, peer)
        return self
