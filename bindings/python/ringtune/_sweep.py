"""Writing workloads into a Sweep file."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ringtune._native import check_sweep


class Tensor(NamedTuple):
    """Something that is sent, and the compute that goes with it."""

    bytes: int
    forward_micros: int = 0
    backward_micros: int = 0


@dataclass(frozen=True)
class Workload:
    """A training step for a sweep to replay. Its fields are those of a Sweep's `workloads`."""

    name: str
    tensors: Sequence[Tensor] = field(repr=False)
    parallelism: str = "Data"
    framework: str | None = None
    datatype: str | None = None
    threads: int | None = None


def _lines(workload: Workload, is_cpu: bool) -> Iterable[str]:
    yield f"    - name: {json.dumps(workload.name)}"
    for key in ["parallelism", "framework", "datatype", *(["threads"] if is_cpu else [])]:
        if (value := getattr(workload, key)) is not None:
            yield f"      {key}: {json.dumps(value)}"
    yield "      tensors:" if workload.tensors else "      tensors: []"
    for size, forward, backward in workload.tensors:
        yield f"        - {{bytes: {size:d}, forwardMicros: {forward:d}, backwardMicros: {backward:d}}}"


def write_sweep(
    path: str | os.PathLike[str], *workloads: Workload, name: str | None = None, **spec: object
) -> None:
    """Writes a Sweep that tunes `workloads`, for `ringtune tune` or `kubectl apply`.

    `spec` holds its other fields, such as `backend="Nccl", nodes=2, ranks_per_node=8`. Unless `collectives`
    is among them, only the sizes that the workloads send are tuned.

    Raises:
        Error: If the Sweep could not run. Nothing is written then.
    """
    fields = {"collectives": [], "budgetSeconds": 600} | {_camel(key): value for key, value in spec.items()}
    is_cpu = str(fields.get("backend", "Cpu")).lower() == "cpu"
    # Kubernetes takes fewer names than a workload can have.
    name = name or "-".join(workload.name for workload in workloads).lower().replace("_", "-")[:63].strip(
        "-."
    )
    lines = [
        "apiVersion: ringtune.dev/v1alpha1",
        "kind: Sweep",
        "metadata:",
        f"  name: {json.dumps(name)}",
        "spec:",
    ]
    lines += [f"  {key}: {json.dumps(value)}" for key, value in fields.items()]
    lines += ["  workloads:", *(line for workload in workloads for line in _lines(workload, is_cpu))]
    text = "\n".join(lines) + "\n"
    check_sweep(text)
    Path(path).write_text(text, encoding="utf-8")


def _camel(key: str) -> str:
    first, *rest = key.split("_")
    return first + "".join(word.capitalize() for word in rest)
