"""The backend of one group: what it does with each call, and its life from the rendezvous to the shutdown."""

import atexit
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch._C import _distributed_c10d as c10d

from ringtune._native import Error
from ringtune.torch._arguments import Options, Tensors, bounded, only, read_options, read_rank
from ringtune.torch._batch import Batch, Lane
from ringtune.torch._collectives import Collectives
from ringtune.torch._executors import EXECUTORS, Executor
from ringtune.torch._flight_recorder import RECORDER, Entry
from ringtune.torch._monitored_barrier import monitored_barrier
from ringtune.torch._profiling import Span, is_profiling
from ringtune.torch._releases import HAS_PYTHON_BACKENDS, NAME, BackendBase
from ringtune.torch._rendezvous import Membership
from ringtune.torch._scheduler import Scheduler
from ringtune.torch._work import Work

# How long calls that nobody has waited for may hold up the end of the process.
_EXIT_PATIENCE = timedelta(seconds=5)
# PyTorch writes "the group's timeout" as less than this.
_NO_TIME = timedelta(0)
_OF_MESSAGES = read_options(None, (), {})


class Backend(Collectives, BackendBase):  # type: ignore[misc]
    """Numbers and records each of a group's calls, and gives it to the executor for its tensors' device."""

    supports_splitting = supports_coalescing = supports_time_estimate = supports_shrinking = False
    supports_reconfigure = supports_window = False

    def __init__(self, membership: Membership, name: str) -> None:
        self._rank, self._ranks = self._place = membership.rank, membership.ranks
        BackendBase.__init__(self, *self._place)
        self.membership = membership
        self._cpu = Scheduler(membership)
        self._executors: dict[torch.device | None, Executor] = {None: self._cpu}
        self.log = RECORDER.add_group(name, membership.global_ranks, membership.timeout, self._poll)
        atexit.register(self._close, _EXIT_PATIENCE)

    def _submit(
        self, name: str, batch: Batch, inputs: Tensors, options: Options, lane: Lane = "collective"
    ) -> dist.Work:
        executor = self._executors.get(batch.device) or self._add_executor(batch.device)
        log, is_message = self.log, type(lane) is tuple
        if is_message:
            log.messages += 1
        else:
            log.collectives += 1
        batch.entry = Entry(log, name, inputs, batch.writes, is_message)
        RECORDER.entries.append(batch.entry)
        if (timeout := options.timeout) > _NO_TIME:
            batch.timeout = bounded(timeout)
        if is_profiling():
            batch.span = Span(f"{NAME}:{name.partition(' ')[0]}", inputs)
        return executor.submit(batch, lane, is_async=options.asyncOp)

    def _add_executor(self, device: torch.device | None) -> Executor:
        assert device is not None
        configs = dist.distributed_c10d._world.pg_backend_config
        config = next((text for group, text in configs.items() if group.group_name == self.log.name), "")
        if not HAS_PYTHON_BACKENDS and f"{device.type}:" in config and f"{device.type}:{NAME}" not in config:
            raise Error(f"{config} needs PyTorch 2.14; before it, give each backend a group of its own")
        if device.type not in EXECUTORS:
            raise Error(f"the ringtune backend takes no tensors on {device}")
        self._executors[device] = EXECUTORS[device.type](self.membership, device)
        return self._executors[device]

    def barrier(self, opts: Options = None, **named: Any) -> dist.Work:
        opts = read_options(opts, (), named)
        earlier = [work for executor in self._executors.values() for work in executor.barrier_after()]
        work = self._submit("barrier", Batch().barrier(), (), opts)
        if earlier:
            assert isinstance(work, Work)
            work.earlier = earlier
            if not opts.asyncOp:
                work.wait()
        return work

    def monitored_barrier(self, timeout: timedelta | Options = None, wait_all_ranks: bool = False) -> None:
        timeout = getattr(timeout, "timeout", timeout)
        if timeout is None or timeout < _NO_TIME:
            timeout = self.membership.timeout
        try:
            monitored_barrier(self._send, self._recv, self._place, timeout, wait_all_ranks)
        except Error:
            # The ranks that did come are still waiting.
            self.abort()
            raise

    def send(self, tensors: Tensors, dstRank: int, tag: int = 0) -> dist.Work:
        peer = read_rank("destination", dstRank, self._ranks)
        return self._send(only(tensors, "tensor list"), peer, _read_tag(tag))

    def recv(self, tensors: Tensors, srcRank: int, tag: int = 0) -> dist.Work:
        peer = read_rank("source", srcRank, self._ranks)
        return self._recv(only(tensors, "tensor list"), peer, _read_tag(tag))

    def recv_anysource(self, tensors: Tensors, tag: int = 0) -> dist.Work:
        batch = Batch().recv(only(tensors, "tensor list"), 0)
        return self._submit("recvAnySource", batch, tensors, _OF_MESSAGES, ("recv", None, _read_tag(tag)))

    def _send(self, tensor: torch.Tensor, peer: int, tag: int) -> dist.Work:
        name, batch = f"send {self._rank}->{peer}", Batch().send(tensor, peer)
        batch.outputs = [tensor]
        return self._submit(name, batch, [tensor], _OF_MESSAGES, ("send", peer, tag))

    def _recv(self, tensor: torch.Tensor, peer: int, tag: int) -> dist.Work:
        name, batch = f"recv {self._rank}<-{peer}", Batch().recv(tensor, peer)
        return self._submit(name, batch, [tensor], _OF_MESSAGES, ("recv", peer, tag))

    def set_timeout(self, timeout: timedelta) -> None:
        self.membership.timeout = self.log.timeout = bounded(timeout)
        for executor in self._executors.values():
            executor.set_timeout(self.membership.timeout)

    _set_default_timeout = set_timeout

    @property
    def options(self) -> Any:
        options: Any = c10d.Backend.Options(NAME, self.membership.timeout)
        options.global_ranks_in_group, options.group_name = self.membership.global_ranks, self.log.name
        return options

    def _get_sequence_number_for_group(self) -> int:
        return self.log.collectives + self.log.messages

    def _set_sequence_number_for_group(self) -> None:
        """The ranks need not agree on one, as all start from 0."""

    def _enable_collectives_timing(self) -> None:
        """The flight recorder always has the times."""

    def supports_tensor_alloc(self, device: object) -> bool:
        """FSDP would allocate for every call, and new shared memory is slow to map."""
        return False

    def rank(self) -> int:
        return self._rank

    def size(self) -> int:
        return self._ranks

    def name(self) -> str:
        return NAME

    getBackendName = _get_backend_name = name

    def shutdown(self) -> None:
        self._close(self.membership.timeout)
        atexit.unregister(self._close)

    def abort(self) -> None:
        for executor in self._executors.values():
            executor.abort()

    def _poll(self) -> None:
        for executor in list(self._executors.values()):
            executor.poll()

    def _close(self, patience: timedelta) -> None:
        for executor in reversed(self._executors.values()):
            executor.close(patience)
        self._poll()
        self.log.poll = None


def _read_tag(tag: int) -> int:
    if tag < 0:
        raise Error(f"Tag must be nonnegative, not {tag}")
    return int(tag)
