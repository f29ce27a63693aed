"""Reductions that the engine lacks. The engine moves the data, and PyTorch does the arithmetic."""

import functools
from collections.abc import Callable, Iterable, Sequence

import torch
from torch.distributed import ReduceOp

from ringtune._native import Error
from ringtune.torch._batch import Batch, Operation, Run, copy_all

Tensors = Sequence[torch.Tensor]

# Up to this length, every rank gathers all inputs, which takes one call in place of two.
_MAX_GATHERED_BYTES = 16 << 10
_COMBINERS: dict[Operation, Callable[..., torch.Tensor]] = {
    ReduceOp.SUM: torch.add,
    ReduceOp.AVG: torch.add,
    ReduceOp.PRODUCT: torch.mul,
    ReduceOp.MIN: torch.minimum,
    ReduceOp.MAX: torch.maximum,
    ReduceOp.BAND: torch.bitwise_and,
    ReduceOp.BOR: torch.bitwise_or,
    ReduceOp.BXOR: torch.bitwise_xor,
}


def _check(dtype: torch.dtype, op: Operation) -> None:
    """A program must not fail halfway, when the other ranks already count on it."""
    sample = torch.empty(1, dtype=dtype, device="cpu")
    try:
        _COMBINERS[op](sample, sample)
        is_possible = op != ReduceOp.AVG or dtype.is_floating_point or dtype.is_complex
    except (KeyError, RuntimeError):
        is_possible = False
    if not is_possible:
        raise Error(f"unsupported reduction operation: the ringtune backend cannot reduce {dtype} by {op}")


def _combined(tensors: Iterable[torch.Tensor], op: Operation) -> torch.Tensor:
    return functools.reduce(_COMBINERS[op], (tensor.detach() for tensor in tensors))


def _padded(parts: Tensors, length: int) -> torch.Tensor:
    """A copy with a row of `length` for each part."""
    rows = parts[0].new_zeros(len(parts), length)
    for row, part in zip(rows, parts, strict=True):
        row[: part.numel()] = part.detach().flatten()
    return rows


def _reduce_into(row: int, rows: torch.Tensor, op: Operation) -> torch.Tensor:
    """Combines all rows into one of them."""
    parts = rows.unbind()
    result = parts[row]
    for other in parts[:row] + parts[row + 1 :]:
        _COMBINERS[op](result, other, out=result)
    return result.div_(len(parts)) if op == ReduceOp.AVG else result


def _all_reduce_in_place(run: Run, flat: torch.Tensor, op: Operation, place: tuple[int, int]) -> None:
    """Each rank reduces an equal share. All reduce the elements that are left over."""
    rank, ranks = place
    cut = len(flat) - len(flat) % ranks if flat.nbytes * ranks > _MAX_GATHERED_BYTES else 0
    if cut:
        rows = flat[:cut].view(ranks, -1)
        run(Batch().in_place("AllToAll", rows))
        run(Batch().separate("AllGather", _reduce_into(rank, rows, op), rows, place))
    if len(rest := flat[cut:]):
        rows = rest.new_empty(ranks, len(rest))
        run(Batch().separate("AllGather", rest, rows, place))
        rest.copy_(_reduce_into(0, rows, op))


def all_reduce(
    groups: Sequence[Tensors], op: Operation, place: tuple[int, int], root: int | None = None
) -> Batch:
    """The tensors of each group are reduced with each other too. With a `root`, only it gets the result."""
    tensors, gets_result = [tensor for group in groups for tensor in group], root in (None, place[0])
    _check(tensors[0].dtype, op)

    def program(run: Run) -> None:
        results = []
        with torch.inference_mode():
            for group in groups:
                total = _combined(group, op).contiguous()
                if len(groups) > 1 or not gets_result:
                    total = total.clone()
                _all_reduce_in_place(run, total.view(-1), op, place)
                results += [(tensor, total.view(tensor.shape)) for tensor in group]
        if gets_result:
            copy_all(results)

    return Batch().computed(program, [], tensors)


def reduce_scatter(outputs: Tensors, input_lists: Sequence[Tensors], op: Operation, ranks: int) -> Batch:
    """Each list has one tensor that the ranks share equally, or one of any size for each rank."""
    for output, (first, *others) in zip(outputs, input_lists, strict=True):
        _check(output.dtype, op)
        if not others and (first.dtype, first.numel()) != (output.dtype, output.numel() * ranks):
            raise Error(f"the input must hold {output.numel() * ranks} elements of {output.dtype}")

    def program(run: Run) -> None:
        results = []
        for output, inputs in zip(outputs, input_lists, strict=True):
            parts = inputs if len(inputs) > 1 else inputs[0].detach().flatten().tensor_split(ranks)
            rows = _padded(parts, max(part.numel() for part in parts))
            run(Batch().in_place("AllToAll", rows))
            results.append((output, _reduce_into(0, rows, op)[: output.numel()].view(output.shape)))
        copy_all(results)

    return Batch().computed(program, [tensor for inputs in input_lists for tensor in inputs], outputs)


def sparse_all_reduce(tensors: Tensors, op: Operation, place: tuple[int, int]) -> Batch:
    """Every rank gathers all the entries, and adds them up in the same order."""
    if op != ReduceOp.SUM:
        raise Error(f"unsupported reduction operation: sparse tensors can only be summed, not {op}")
    rank, ranks = place

    def gathered(run: Run, own: torch.Tensor, counts: list[int]) -> torch.Tensor:
        whole, batch = own.new_empty(sum(counts), *own.shape[1:]), Batch()
        parts = whole.split(counts)
        parts[rank].copy_(own)
        for root, part in enumerate(parts):
            batch.in_place("Broadcast", part, None, root)
        run(batch)
        return whole

    def program(run: Run) -> None:
        # The result's indices and values become the tensors' own, so they must be made in their mode.
        with torch.inference_mode(tensors[0].is_inference()), torch.no_grad():
            own = _combined(tensors, op).coalesce()
            layout = own.indices().new_tensor([own._nnz(), own.sparse_dim(), *own.shape])
            layouts = layout.new_empty(ranks, len(layout))
            run(Batch().separate("AllGather", layout, layouts, place))
            if (layouts[:, 1:] != layout[1:]).any():
                shapes = [f"{shape} with {sparse} sparse" for _, sparse, *shape in layouts.tolist()]
                raise Error(f"the ranks disagree about the sparse tensor's dimensions: {', '.join(shapes)}")
            counts = layouts[:, 0].tolist()
            indices, values = gathered(run, own.indices().T, counts).T, gathered(run, own.values(), counts)
            # The public constructor would warn the user of checks that are off.
            like = {"dtype": own.dtype, "layout": own.layout, "device": own.device}
            total = torch.ops.aten._sparse_coo_tensor_with_dims_and_tensors(
                own.sparse_dim(), own.dense_dim(), own.shape, indices, values, **like
            ).coalesce()
            for tensor in tensors:
                tensor.copy_(total)

    return Batch().computed(program, [], tensors)
