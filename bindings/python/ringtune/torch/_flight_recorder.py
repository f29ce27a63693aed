"""The backend's latest calls, in the format of PyTorch's flight recorder.

Only C++ can write to PyTorch's own. So this keeps its entries apart, and adds them when a dump is taken.
"""

import itertools
import json
import pickle
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
from torch._C._profiler import gather_traceback, symbolize_tracebacks

from ringtune._job import variable

_DEFAULT_SIZE = 2000
_TYPE_NAMES = {
    torch.bool: "Bool",
    torch.uint8: "Byte",
    torch.int8: "Char",
    torch.int16: "Short",
    torch.int32: "Int",
    torch.int64: "Long",
    torch.float16: "Half",
    torch.bfloat16: "BFloat16",
    torch.float32: "Float",
    torch.float64: "Double",
    torch.complex64: "ComplexFloat",
    torch.complex128: "ComplexDouble",
}


def _size() -> int:
    stated = variable("TORCH_FR_BUFFER_SIZE") or variable("TORCH_NCCL_TRACE_BUFFER_SIZE")
    return _DEFAULT_SIZE if stated is None else max(int(stated), 0)


@dataclass
class GroupLog:
    """What the recorder knows of one group, and the numbers of its calls."""

    id: int
    name: str
    description: str
    global_ranks: Sequence[int]
    timeout: timedelta
    poll: Callable[[], None] | None
    """Finishes the calls that have ended unseen. None once the group is shut down."""
    collectives: int = 0
    messages: int = 0
    last_finished: int = -1


class Entry:
    """One call. It keeps no tensor alive."""

    __slots__ = ("ended_ns", "facts", "group", "is_message", "name", "number")

    def __init__(
        self, group: GroupLog, name: str, inputs: Sequence[Any], outputs: Sequence[Any], is_message: bool
    ) -> None:
        self.group, self.name, self.is_message, self.number = group, name, is_message, group.collectives
        self.ended_ns = 0
        given = [(tensor.shape, tensor.dtype) for tensor in inputs]
        taken = [(tensor.shape, tensor.dtype) for tensor in outputs]
        stack = gather_traceback(True, False, False)
        self.facts = (
            group.messages,
            time.time_ns(),
            threading.get_ident(),
            group.timeout,
            given,
            taken,
            stack,
        )

    def sequence_number(self) -> int:
        """As Gloo counts: collectives and messages together."""
        return self.number + self.facts[0]

    def finish(self) -> None:
        if not self.ended_ns:
            self.ended_ns = time.time_ns()
            if not self.is_message and self.number > self.group.last_finished:
                self.group.last_finished = self.number

    def describe(self, first_id: int, has_stack: bool, absent: int | None) -> dict[str, Any]:
        """`absent` stands for a time that has not come. A call that has failed stays started."""
        messages, started_ns, thread, timeout, inputs, outputs, stack = self.facts
        names = {one.ident: one.name for one in threading.enumerate()}
        described = {
            "pg_id": first_id + self.group.id,
            "process_group": (self.group.name, self.group.description),
            "thread_name": names.get(thread, ""),
            "thread_id": str(thread),
            "collective_seq_id": self.number,
            "p2p_seq_id": messages,
            "op_id": self.sequence_number(),
            "profiling_name": f"ringtune:{self.name}",
            "time_created_ns": started_ns,
            "state": "completed" if self.ended_ns else "started",
            "time_discovered_started_ns": started_ns,
            "time_discovered_completed_ns": self.ended_ns or absent,
            "retired": bool(self.ended_ns),
            "timeout_ms": timeout // timedelta(milliseconds=1),
            "is_p2p": self.is_message,
        }
        for side, tensors in [("input", inputs), ("output", outputs)]:
            described[f"{side}_sizes"] = [list(shape) for shape, _ in tensors]
            described[f"{side}_dtypes"] = [_TYPE_NAMES.get(dtype, str(dtype)) for _, dtype in tensors]
        if has_stack:
            described["frames"] = symbolize_tracebacks([stack])[0]
        return described


class FlightRecorder:
    """The latest entries of all groups in this process."""

    def __init__(self) -> None:
        self.entries: deque[Entry] = deque(maxlen=0)
        self._groups: list[GroupLog] = []
        self._ids = itertools.count()

    def add_group(
        self, name: str, global_ranks: Sequence[int], timeout: timedelta, poll: Callable[[], None]
    ) -> GroupLog:
        if (size := _size()) != self.entries.maxlen:
            self.entries = deque(self.entries, maxlen=size)
        # A group that has been shut down is forgotten with its last entry.
        recorded = {entry.group.id for entry in list(self.entries)}
        self._groups = [group for group in self._groups if group.poll or group.id in recorded]
        description = "default_pg" if name == "0" else "undefined"
        self._groups.append(GroupLog(next(self._ids), name, description, global_ranks, timeout, poll))
        return self._groups[-1]

    def add_to(
        self, dump: dict[str, Any], *, has_entries: bool, has_stacks: bool, only_active: bool, is_json: bool
    ) -> None:
        groups = self._groups if self.entries.maxlen else []
        # These groups are numbered after PyTorch's own.
        first_id = 1 + max(map(int, dump.get("pg_status") or {}), default=-1)
        for group in groups:
            if group.poll is not None:
                group.poll()
            config = {"name": group.name, "desc": group.description, "ranks": str(list(group.global_ranks))}
            dump["pg_config"] = (dump.get("pg_config") or {}) | {group.name: config}
            last = group.collectives or -1
            numbers = {"enqueued": last, "started": last, "completed": group.last_finished}
            status = {f"last_{key}_collective": str(one) if is_json else one for key, one in numbers.items()}
            dump["pg_status"] = (dump.get("pg_status") or {}) | {str(first_id + group.id): status}
        if not (has_entries and groups):
            return
        entries, theirs = list(self.entries), dump.get("entries", [])
        dropped = max(sum(group.collectives + group.messages for group in groups) - len(entries), 0)
        ours = [
            entry.describe(first_id, has_stacks, 0 if is_json else None) | {"record_id": number}
            for number, entry in enumerate(entries, dropped + len(theirs))
            if not (only_active and entry.ended_ns)
        ]
        dump["entries"] = sorted(theirs + ours, key=lambda entry: entry["time_created_ns"])

    def install(self) -> None:
        """Wraps PyTorch's functions that take a dump. Other backends' dumps stay as they are."""
        c10d: Any = torch._C._distributed_c10d
        as_pickle, as_json = c10d._dump_fr_trace, c10d._dump_fr_trace_json

        def _dump_fr_trace(
            includeCollectives: bool | None = None,
            includeStackTraces: bool | None = None,
            onlyActive: bool | None = None,
        ) -> bytes:
            stock: bytes = as_pickle(includeCollectives, includeStackTraces, onlyActive)
            if not self._groups:
                return stock
            dump = pickle.loads(stock)
            self.add_to(
                dump,
                has_entries=includeCollectives is not False,
                has_stacks=includeStackTraces is not False,
                only_active=bool(onlyActive),
                is_json=False,
            )
            return pickle.dumps(dump, protocol=2)

        def _dump_fr_trace_json(
            includeCollectives: bool | None = None, onlyActive: bool | None = None
        ) -> bytes:
            stock: bytes = as_json(includeCollectives, onlyActive)
            if not self._groups:
                return stock
            dump = json.loads(stock)
            self.add_to(
                dump,
                has_entries=includeCollectives is not False,
                has_stacks=False,
                only_active=bool(onlyActive),
                is_json=True,
            )
            return json.dumps(dump).encode()

        c10d._dump_fr_trace, c10d._dump_fr_trace_json = _dump_fr_trace, _dump_fr_trace_json


RECORDER = FlightRecorder()
