"""The process group. PyTorch's names for its methods vary between releases, so some have two."""

import atexit
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from ringtune._native import Error
from ringtune.torch._batch import Batch
from ringtune.torch._rendezvous import connect
from ringtune.torch._scheduler import Lane, Scheduler
from ringtune.torch._work import Work

NAME = "ringtune"
# How long calls that nobody has waited for may hold up the end of the process.
_EXIT_PATIENCE = timedelta(seconds=5)

Tensors = Sequence[torch.Tensor]
# The classes of options have no common base.
Options = Any
_Base: Any = dist.ProcessGroup


def _op(options: Options) -> dist.ReduceOp:
    op: dist.ReduceOp = (options or dist.AllreduceOptions()).reduceOp
    return op


def _root(options: Options) -> int:
    root: int = 0 if options is None else options.rootRank
    if root < 0:
        raise Error(f"root: {root} is out of range")
    return root


class ProcessGroup(_Base):  # type: ignore[misc]
    """Turns each of PyTorch's calls into a `Batch`, and gives that to the group's `Scheduler`."""

    def __init__(self, options: Options, _backend_options: Options = None) -> None:
        rank, ranks = options.group_rank, options.group_size
        super().__init__(rank, ranks)
        self._place, self._timeout = (rank, ranks), options.timeout
        self._name = self._description = ""
        # PyTorch lists no ranks for the default group.
        global_ranks = options.global_ranks_in_group or list(range(ranks))
        self._scheduler = Scheduler(connect(options.store, rank, ranks, global_ranks, self._timeout))
        atexit.register(self._scheduler.close, _EXIT_PATIENCE)

    def _submit(self, batch: Batch, options: Options, lane: Lane = "collective") -> Work:
        return self._scheduler.submit(batch, lane, is_async=getattr(options, "asyncOp", True))

    def _submit_all(self, batches: Sequence[Batch], options: Options) -> Work:
        """Coalesced calls may share tensors, so each is a batch of its own."""
        if len(batches) == 1:
            return self._submit(batches[0], options)
        work = Work(Batch(), self._scheduler.completer)
        work.earlier = [self._submit(batch, options) for batch in batches]
        work.outputs = [output for batch in batches for output in batch.outputs]
        return work

    def _by_rank(self, tensors: Tensors) -> dict[int, torch.Tensor]:
        if len(tensors) != self._place[1]:
            raise Error(f"expected a tensor for each of the {self._place[1]} ranks, not {len(tensors)}")
        return dict(enumerate(tensors))

    def allreduce(self, tensors: Tensors, opts: Options = None) -> Work:
        return self._submit_all(
            [Batch().in_place("AllReduce", tensor, _op(opts)) for tensor in tensors], opts
        )

    allreduce_coalesced = allreduce

    def broadcast(self, tensors: Tensors, opts: Options = None) -> Work:
        (tensor,) = tensors
        return self._submit(Batch().in_place("Broadcast", tensor, None, _root(opts)), opts)

    def reduce(self, tensors: Tensors, opts: Options = None) -> Work:
        (tensor,) = tensors
        return self._submit(Batch().in_place("Reduce", tensor, _op(opts), _root(opts)), opts)

    def barrier(self, opts: Options = None) -> Work:
        earlier = self._scheduler.unordered_collectives()
        batch = Batch().in_place("Barrier", torch.empty(0, dtype=torch.uint8, device="cpu"))
        work = self._submit(batch, opts)
        work.earlier = earlier
        if not getattr(opts, "asyncOp", True):
            work.wait()
        return work

    def all_gather_single_coalesced(self, outputs: Tensors, inputs: Tensors, opts: Options = None) -> Work:
        pairs = zip(inputs, outputs, strict=True)
        return self._submit_all([Batch().separate("AllGather", *pair, self._place) for pair in pairs], opts)

    def all_gather_single(self, output: torch.Tensor, input: torch.Tensor, opts: Options = None) -> Work:
        return self.all_gather_single_coalesced([output], [input], opts)

    allgather_into_tensor_coalesced, _allgather_base = all_gather_single_coalesced, all_gather_single

    def allgather(self, output_lists: Sequence[Tensors], inputs: Tensors, opts: Options = None) -> Work:
        """A broadcast from each rank needs no copy, and lets their tensors differ in size."""
        batch = Batch()
        for outputs, source in zip(output_lists, inputs, strict=True):
            for root, output in self._by_rank(outputs).items():
                if root == self._place[0]:
                    batch.separate("Broadcast", source, output, self._place, None, root)
                else:
                    batch.in_place("Broadcast", output, None, root)
        return self._submit(batch, opts)

    def reduce_scatter_single_coalesced(
        self, outputs: Tensors, inputs: Tensors, opts: Options = None
    ) -> Work:
        pairs, op = zip(inputs, outputs, strict=True), _op(opts)
        return self._submit_all(
            [Batch().separate("ReduceScatter", *pair, self._place, op) for pair in pairs], opts
        )

    def reduce_scatter_single(self, output: torch.Tensor, input: torch.Tensor, opts: Options = None) -> Work:
        return self.reduce_scatter_single_coalesced([output], [input], opts)

    reduce_scatter_tensor_coalesced, _reduce_scatter_base = (
        reduce_scatter_single_coalesced,
        reduce_scatter_single,
    )

    def reduce_scatter(self, outputs: Tensors, input_lists: Sequence[Tensors], opts: Options = None) -> Work:
        batch = Batch()
        for output, inputs in zip(outputs, input_lists, strict=True):
            for root, source in self._by_rank(inputs).items():
                batch.separate(
                    "Reduce", source, output if root == self._place[0] else None, self._place, _op(opts), root
                )
        return self._submit(batch, opts)

    def all_to_all_single(
        self,
        output: torch.Tensor,
        input: torch.Tensor,
        output_split_sizes: Sequence[int] | None,
        input_split_sizes: Sequence[int] | None,
        opts: Options = None,
    ) -> Work:
        """Ranks need not all give sizes, so all take the one path that can do with them."""
        sent, taken = self._split(input, input_split_sizes), self._split(output, output_split_sizes)
        batch = Batch().exchange(self._by_rank(sent), self._by_rank(taken))
        batch.outputs = [output]
        return self._submit(batch, opts, "exchange")

    alltoall_base = all_to_all_single

    def _split(self, tensor: torch.Tensor, sizes: Sequence[int] | None) -> Tensors:
        ranks = self._place[1]
        if not sizes and len(tensor) % ranks:
            raise Error(f"cannot share {len(tensor)} rows equally among {ranks} ranks")
        return tensor.detach().split_with_sizes(list(sizes or [len(tensor) // ranks] * ranks))

    def alltoall(self, outputs: Tensors, inputs: Tensors, opts: Options = None) -> Work:
        return self._submit(Batch().exchange(self._by_rank(inputs), self._by_rank(outputs)), opts, "exchange")

    def gather(self, output_lists: Sequence[Tensors], inputs: Tensors, opts: Options = None) -> Work:
        taken = self._by_rank(output_lists[0]) if _root(opts) == self._place[0] else {}
        return self._submit(Batch().exchange({_root(opts): inputs[0]}, taken), opts, "exchange")

    def scatter(self, outputs: Tensors, input_lists: Sequence[Tensors], opts: Options = None) -> Work:
        sent = self._by_rank(input_lists[0]) if _root(opts) == self._place[0] else {}
        return self._submit(Batch().exchange(sent, {_root(opts): outputs[0]}), opts, "exchange")

    def send(self, tensors: Tensors, dstRank: int, tag: int = 0) -> Work:
        return self._start_message(Batch().send(tensors[0], dstRank), ("send", dstRank), tag)

    def recv(self, tensors: Tensors, srcRank: int, tag: int = 0) -> Work:
        return self._start_message(Batch().recv(tensors[0], srcRank), ("recv", srcRank), tag)

    def recv_anysource(self, tensors: Tensors, tag: int = 0) -> Work:
        raise Error("the ringtune backend needs the rank to receive from; pass src")

    def _start_message(self, batch: Batch, lane: Lane, tag: int) -> Work:
        if tag != 0:
            raise Error("the ringtune backend has no tags: messages between two ranks arrive in order")
        return self._submit(batch, None, lane)

    def shutdown(self) -> None:
        self._scheduler.close(self._timeout)
        atexit.unregister(self._scheduler.close)

    def abort(self) -> None:
        self._scheduler.abort()

    # PyTorch keeps these in a group's C++ backends, of which this has none.

    def getBackendName(self) -> str:
        return NAME

    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description

    def __repr__(self) -> str:
        return "ringtune.ProcessGroup(rank {} of {})".format(*self._place)
