"""PyTorch's collectives, each as a `Batch`. Their names vary between releases, so some have two."""

import sys
from collections.abc import Sequence
from typing import Any

import torch
import torch.distributed as dist

from ringtune._native import Error
from ringtune.torch import _programs as programs
from ringtune.torch._arguments import (
    Options,
    Tensors,
    by_rank,
    check_alike,
    check_filled,
    listed,
    only,
    read_options,
    read_rank,
    read_root_tensor,
)
from ringtune.torch._batch import REDUCTIONS, Batch, Lane
from ringtune.torch._shared import MIN_BUCKET_BYTES, share_if_bucket


class Collectives:
    """The part of a backend that checks each collective's tensors, and says which calls it is made of.

    A method takes what that of `torch.distributed.ProcessGroup` does: lists of tensors and an object of
    options, or a short form such as `allreduce(tensor, op)`.
    """

    _rank: int
    _ranks: int
    _place: tuple[int, int]

    def _submit(
        self, name: str, batch: Batch, inputs: Tensors, options: Options, lane: Lane = "collective"
    ) -> dist.Work:
        raise NotImplementedError

    def allreduce(self, tensors: Any, opts: Options = None, *more: Any, **named: Any) -> dist.Work:
        tensors, opts = listed(tensors), read_options(opts, more, named, "op")
        if len(tensors) != 1:
            check_filled(tensors)
            check_alike(tensors, tensors[0])
        tensor, op = tensors[0], opts.reduceOp.op
        if tensor.is_sparse:
            batch = programs.sparse_all_reduce(tensors, op, self._place)
            return self._submit("sparse_all_reduce", batch, tensors, opts)
        if len(tensors) > 1 or (words := REDUCTIONS.get((tensor.dtype, op.value))) is None:
            return self._submit("all_reduce", programs.all_reduce([tensors], op, self._place), tensors, opts)
        if tensor.nbytes >= MIN_BUCKET_BYTES:
            share_if_bucket(tensor, sys._getframe().f_back)
        return self._submit("all_reduce", Batch().in_place("AllReduce", tensor, words), tensors, opts)

    def allreduce_coalesced(self, tensors: Tensors, opts: Options = None) -> dist.Work:
        opts = read_options(opts, (), {})
        check_filled(tensors)
        check_alike(tensors, tensors[0], in_size=False)
        op, batch = opts.reduceOp.op, Batch()
        if words := REDUCTIONS.get((tensors[0].dtype, op.value)):
            for tensor in tensors:
                batch.in_place("AllReduce", tensor, words)
        else:
            batch = programs.all_reduce([[tensor] for tensor in tensors], op, self._place)
        return self._submit("all_reduce", batch, tensors, opts)

    def broadcast(self, tensors: Any, opts: Options = None, *more: Any, **named: Any) -> dist.Work:
        tensors, opts = listed(tensors), read_options(opts, more, named, "root")
        root, source = read_rank("root", opts.rootRank, self._ranks), read_root_tensor(opts, tensors)
        batch = Batch().in_place("Broadcast", source, None, root)
        if len(tensors) > 1:
            check_alike(tensors, source)
            for tensor in tensors:
                if tensor is not source:
                    batch.copy(tensor, source)
            batch.outputs = tensors
        return self._submit("broadcast", batch, tensors, opts)

    def reduce(self, tensors: Any, opts: Options = None, *more: Any, **named: Any) -> dist.Work:
        tensors, opts = listed(tensors), read_options(opts, more, named, "root", "op")
        root, tensor = read_rank("root", opts.rootRank, self._ranks), read_root_tensor(opts, tensors)
        only(tensors, "tensor list")
        op = opts.reduceOp.op
        if words := REDUCTIONS.get((tensor.dtype, op.value)):
            return self._submit("reduce", Batch().in_place("Reduce", tensor, words, root), tensors, opts)
        return self._submit("reduce", programs.all_reduce([tensors], op, self._place, root), tensors, opts)

    def all_gather_single_coalesced(
        self, outputs: Tensors, inputs: Tensors, opts: Options = None
    ) -> dist.Work:
        batch = Batch()
        for output, source in zip(outputs, inputs, strict=True):
            batch.separate("AllGather", source, output, self._place)
        return self._submit("all_gather", batch, inputs, read_options(opts, (), {}))

    def all_gather_single(self, output: torch.Tensor, input: torch.Tensor, opts: Options = None) -> dist.Work:
        batch = Batch().separate("AllGather", input, output, self._place)
        return self._submit("all_gather", batch, [input], read_options(opts, (), {}))

    allgather_into_tensor_coalesced, _allgather_base = all_gather_single_coalesced, all_gather_single

    def _broadcast_from_each(self, outputs: Tensors, inputs: Tensors) -> Batch:
        """Broadcasts need no copy, and let the ranks' tensors differ in size. `outputs` are in rank order."""
        batch = Batch()
        for index, output in enumerate(outputs):
            root, own = divmod(index, len(inputs))
            if root == self._rank:
                batch.separate("Broadcast", inputs[own], output, self._place, None, root)
            else:
                batch.in_place("Broadcast", output, None, root)
        return batch

    def allgather(
        self, output_tensors: Any, input_tensors: Any, opts: Options = None, *more: Any, **named: Any
    ) -> dist.Work:
        output_lists = [output_tensors] if isinstance(input_tensors, torch.Tensor) else output_tensors
        inputs, opts = listed(input_tensors), read_options(opts, more, named)
        check_filled(inputs, "input tensor list")
        if len(output_lists) != len(inputs):
            raise Error("the call requires input/output tensor lists to have the same length")
        for outputs in output_lists:
            if len(outputs) != len(inputs) * self._ranks:
                raise Error(
                    f"invalid output tensor list: it has {len(outputs)} tensors, "
                    f"and needs {len(inputs)} for each of the {self._ranks} ranks"
                )
            check_alike(outputs, inputs[0], in_size=len(inputs) > 1)
        check_alike(inputs, output_lists[0][self._rank * len(inputs)])
        batch = self._broadcast_from_each(output_lists[0], inputs)
        for outputs in output_lists[1:]:
            for output, source in zip(outputs, output_lists[0], strict=True):
                batch.copy(output, source)
            batch.outputs = output_lists
        return self._submit("all_gather", batch, inputs, opts)

    def allgather_coalesced(
        self, output_lists: Sequence[Tensors], input_list: Tensors, opts: Options = None
    ) -> dist.Work:
        check_filled(input_list, "input tensor list")
        if len(output_lists) != self._ranks:
            raise Error(f"the number of output lists should be equal to world size, {self._ranks}")
        for outputs in output_lists:
            if len(outputs) != len(input_list):
                raise Error(f"invalid output size: a list has {len(outputs)} tensors, not {len(input_list)}")
            for index, (output, source) in enumerate(zip(outputs, input_list, strict=True)):
                if output.shape != source.shape:
                    raise Error(f"invalid size of output tensor at index {index}: expected {source.shape}")
                if output.dtype != source.dtype:
                    raise Error(f"invalid tensor type at index {index}: expected {source.dtype}")
        batch = self._broadcast_from_each([one for outputs in output_lists for one in outputs], input_list)
        batch.outputs = output_lists
        return self._submit("all_gather", batch, input_list, read_options(opts, (), {}))

    def reduce_scatter_single_coalesced(
        self, outputs: Tensors, inputs: Tensors, opts: Options = None
    ) -> dist.Work:
        opts, batch = read_options(opts, (), {}), Batch()
        op = opts.reduceOp.op
        for output, source in zip(outputs, inputs, strict=True):
            if (words := REDUCTIONS.get((source.dtype, op.value))) is None:
                batch = programs.reduce_scatter(outputs, [[whole] for whole in inputs], op, self._ranks)
                break
            batch.separate("ReduceScatter", source, output, self._place, words)
        return self._submit("reduce_scatter", batch, inputs, opts)

    def reduce_scatter_single(
        self, output: torch.Tensor, input: torch.Tensor, opts: Options = None
    ) -> dist.Work:
        return self.reduce_scatter_single_coalesced([output], [input], opts)

    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced
    _reduce_scatter_base = reduce_scatter_single

    def reduce_scatter(
        self, output_tensors: Any, input_tensors: Any, opts: Options = None, *more: Any, **named: Any
    ) -> dist.Work:
        is_short, opts = isinstance(output_tensors, torch.Tensor), read_options(opts, more, named, "op")
        output = only(listed(output_tensors), "output tensor list")
        inputs = input_tensors if is_short else only(input_tensors, "input list")
        parts, op, batch = by_rank(inputs, self._ranks, "input"), opts.reduceOp.op, Batch()
        check_alike(inputs, output, in_size=False)
        check_alike([output], parts[self._rank])
        if words := REDUCTIONS.get((output.dtype, op.value)):
            for root, part in parts.items():
                batch.separate(
                    "Reduce", part, output if root == self._rank else None, self._place, words, root
                )
        else:
            batch = programs.reduce_scatter([output], [inputs], op, self._ranks)
        return self._submit("reduce_scatter", batch, inputs, opts)

    def all_to_all_single(
        self,
        output: torch.Tensor,
        input: torch.Tensor,
        output_split_sizes: Sequence[int] | None,
        input_split_sizes: Sequence[int] | None,
        opts: Options = None,
        **named: Any,
    ) -> dist.Work:
        """Ranks need not all give sizes, so all take the one path that can do with them."""
        batch = Batch().recv_rows(output, self._rows(output, output_split_sizes))
        batch.send_rows(input, self._rows(input, input_split_sizes))
        return self._submit("all_to_all", batch, [input], read_options(opts, (), named), "exchange")

    alltoall_base = all_to_all_single

    def _rows(self, tensor: torch.Tensor, sizes: Sequence[int] | None) -> Sequence[int]:
        """How many of the tensor's rows are for each rank."""
        rows, ranks = tensor.size(0), self._ranks
        sizes = [] if sizes is None else [int(size) for size in sizes]
        if not sizes:
            if rows % ranks:
                raise Error(f"cannot share {rows} rows equally among {ranks} ranks")
            return [rows // ranks] * ranks
        if len(sizes) != ranks or sum(sizes) != rows or min(sizes) < 0:
            raise Error(f"the split sizes {sizes} do not share {rows} rows among {ranks} ranks")
        return sizes

    def alltoall(self, output_tensors: Tensors, input_tensors: Tensors, opts: Options = None) -> dist.Work:
        sent = by_rank(input_tensors, self._ranks, "input")
        batch = Batch().exchange(sent, by_rank(output_tensors, self._ranks, "output"))
        return self._submit("all_to_all", batch, input_tensors, read_options(opts, (), {}), "exchange")

    def _parts_of_root(
        self, lists: Sequence[Tensors], own: torch.Tensor, root: int, what: str
    ) -> dict[int, torch.Tensor]:
        """What the root gathers into, or scatters from."""
        if root != self._rank:
            if any(lists):
                raise Error(f"the call requires empty {what} on non-root ranks")
            return {}
        parts = only(lists, f"{what} list containing a list with {self._ranks} tensors")
        check_alike(parts, own)
        return by_rank(parts, self._ranks, what)

    def gather(
        self, output_tensors: Any, input_tensors: Any, opts: Options = None, *more: Any, **named: Any
    ) -> dist.Work:
        lists = [output_tensors] if isinstance(input_tensors, torch.Tensor) else output_tensors
        opts = read_options(opts, more, named, "root")
        root = read_rank("root", opts.rootRank, self._ranks)
        own = only(listed(input_tensors), "input tensor list")
        batch = Batch().exchange({root: own}, self._parts_of_root(lists, own, root, "output"))
        return self._submit("gather", batch, [own], opts, "exchange")

    def gather_single(self, output: torch.Tensor, input: torch.Tensor, opts: Options = None) -> dist.Work:
        opts = read_options(opts, (), {})
        root, batch = read_rank("root", opts.rootRank, self._ranks), Batch()
        if root == self._rank:
            if (output.dtype, output.numel()) != (input.dtype, input.numel() * self._ranks):
                raise Error(f"the output must hold {input.numel() * self._ranks} elements of {input.dtype}")
            batch.recv_rows(output, [1] * self._ranks)
        return self._submit("gather", batch.send(input, root), [input], opts, "exchange")

    gather_into_tensor = gather_single

    def scatter(
        self, output_tensors: Any, input_tensors: Any, opts: Options = None, *more: Any, **named: Any
    ) -> dist.Work:
        lists = [input_tensors] if isinstance(output_tensors, torch.Tensor) else input_tensors
        opts = read_options(opts, more, named, "root")
        root = read_rank("root", opts.rootRank, self._ranks)
        own = only(listed(output_tensors), "output tensor list")
        sent = self._parts_of_root(lists, own, root, "input")
        return self._submit(
            "scatter", Batch().exchange(sent, {root: own}), [*sent.values()], opts, "exchange"
        )
