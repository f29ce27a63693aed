"""From tensors to the engine's calls. Contiguous tensors are used where they lie."""

from typing import Any

import torch
from torch.distributed import ReduceOp
from torch.distributed._functional_collectives import AsyncCollectiveTensor

from ringtune._native import Error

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

Memory = tuple[int, int]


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


def _overlap(one: Memory, other: Memory) -> bool:
    return one[0] < other[0] + other[1] and other[0] < one[0] + one[1]


def _unwrap(tensor: torch.Tensor) -> torch.Tensor:
    """Subclasses that wrap other tensors have no memory of their own."""
    if isinstance(tensor, AsyncCollectiveTensor):
        return tensor.wait()
    if hasattr(tensor, "__tensor_flatten__"):
        raise Error(f"the ringtune backend cannot send a {type(tensor).__name__}; pass its local tensor")
    return tensor


class Batch:
    """The calls that make up one of PyTorch's."""

    __slots__ = ("calls", "copies", "outputs", "tensors")

    def __init__(self) -> None:
        self.calls: list[tuple[str, str, str, int, Memory | None, Memory | None]] = []
        self.outputs: list[torch.Tensor] = []
        self.copies: list[tuple[torch.Tensor, torch.Tensor]] = []
        """Each output that is not contiguous, with what is written in its place."""
        self.tensors: list[torch.Tensor] = []
        """All that the calls touch."""

    def memory(self, tensor: torch.Tensor, *, is_output: bool = False) -> Memory:
        if type(tensor) is not torch.Tensor:
            tensor = _unwrap(tensor)
        if not tensor.is_cpu or tensor.layout is not torch.strided:
            hint = "; a GPU backend needs a group of its own" if tensor.is_cuda else ""
            raise Error(
                f"the ringtune backend takes dense CPU tensors, not {tensor.layout} on {tensor.device}{hint}"
            )
        plain = tensor
        if not tensor.is_contiguous() or tensor.is_conj() or tensor.is_neg():
            plain = tensor.detach().resolve_conj().resolve_neg().contiguous()
            self.copies += [(tensor, plain)] if is_output else []
        if is_output:
            self.outputs.append(tensor)
        self.tensors.append(plain)
        address, length = plain.data_ptr(), plain.nbytes
        if length and not plain.untyped_storage().nbytes():
            raise Error("the tensor's storage has been freed")
        return address, length

    def in_place(
        self, collective: str, tensor: torch.Tensor, op: ReduceOp | None = None, root: int = 0
    ) -> "Batch":
        self.calls.append(
            (collective, *_words(tensor.dtype, op), root, None, self.memory(tensor, is_output=True))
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
        given, room = self.memory(source), (0, 0) if output is None else self.memory(output, is_output=True)
        if _overlap(given, room):
            part, whole = (given, room) if collective == "AllGather" else (room, given)
            rank, ranks = place if collective in ("AllGather", "ReduceScatter") else (0, 1)
            if (part[0], part[1] * ranks) == (whole[0] + rank * part[1], whole[1]):
                given, room = None, whole
            else:
                given = self.memory(source.detach().clone())
        self.calls.append((collective, *_words(source.dtype, op), root, given, room))
        return self

    def send(self, tensor: torch.Tensor, peer: int) -> "Batch":
        self.calls.append(("SendRecv", *_words(tensor.dtype, None), peer, self.memory(tensor), None))
        return self

    def recv(self, tensor: torch.Tensor, peer: int) -> "Batch":
        self.calls.append(
            ("SendRecv", *_words(tensor.dtype, None), peer, None, self.memory(tensor, is_output=True))
        )
        return self

    def exchange(self, sent: dict[int, torch.Tensor], taken: dict[int, torch.Tensor]) -> "Batch":
        """Both are by peer. What is sent is copied only if something that arrives would overwrite it."""
        for peer, tensor in taken.items():
            self.recv(tensor, peer)
        written = [call[5] for call in self.calls if call[5] is not None]
        for peer, tensor in sent.items():
            memory = self.memory(tensor)
            self.send(
                tensor.detach().clone() if any(_overlap(memory, one) for one in written) else tensor, peer
            )
        return self

    def apart_from(self, source: torch.Tensor, outputs: list[torch.Tensor]) -> torch.Tensor:
        """`source`, or a copy of it if one of `outputs` would overwrite it before it is sent."""
        memory = self.memory(source)
        is_at_risk = any(_overlap(memory, self.memory(one)) for one in outputs if one.is_contiguous())
        return source.detach().clone() if is_at_risk else source
