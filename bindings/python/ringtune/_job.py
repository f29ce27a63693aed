"""What a job runs on, found without starting CUDA or NCCL."""

import ctypes
import importlib.metadata
import os
import sys
from dataclasses import dataclass

from ringtune._native import Error


@dataclass(frozen=True)
class Job:
    backend: str
    workload: str | None
    shape: tuple[int, int] | None
    gpu: str | None
    nccl_version: str | None


def variable(name: str) -> str | None:
    """An empty variable counts as unset, since templates often leave one so."""
    return os.environ.get(name, "").strip() or None


def _count(name: str) -> int | None:
    text = variable(name)
    if text is not None and not (text.isascii() and text.isdigit() and int(text) > 0):
        raise Error(f"{name}: {text!r} is not a whole number from 1")
    return None if text is None else int(text)


def job_id() -> str:
    # torchrun's id is "none" unless it was given one or runs standalone.
    run = variable("TORCHELASTIC_RUN_ID")
    found = variable("RINGTUNE_JOB") or (run if run != "none" else None) or variable("SLURM_JOB_ID")
    if found is None:
        raise Error(
            "job: is needed, so that all ranks get one revision; pass it, set RINGTUNE_JOB, "
            "or give torchrun an --rdzv-id that is new for each job"
        )
    return found


def shape(nodes: int | None, ranks: int | None) -> tuple[int, int] | None:
    if nodes is not None and ranks is not None:
        if not 1 <= nodes <= ranks < 2**32:
            raise Error(f"nodes and ranks: {nodes} and {ranks} are no job's; ranks counts those of all nodes")
        return nodes, ranks
    if nodes is not None or ranks is not None:
        raise Error("nodes and ranks: give both or neither")
    ranks, local = _count("WORLD_SIZE"), _count("LOCAL_WORLD_SIZE")
    nodes = _count("GROUP_WORLD_SIZE") or (ranks and local and ranks // local) or _count("SLURM_NNODES")
    ranks = ranks or _count("SLURM_NTASKS")
    return (nodes, ranks) if nodes and ranks else None


def nccl_version() -> str | None:
    """That of PyTorch if it is imported, or else of NVIDIA's wheel."""
    torch = sys.modules.get("torch")
    if torch is not None and torch.distributed.is_available() and torch.distributed.is_nccl_available():
        return ".".join(map(str, torch.cuda.nccl.version()[:3]))
    wheels = importlib.metadata.distributions()
    versions = {wheel.version for wheel in wheels if _is_nccl(wheel.metadata["Name"] or "")}
    return ".".join(versions.pop().split(".")[:3]) if len(versions) == 1 else None


def _is_nccl(name: str) -> bool:
    return name.lower().replace("_", "-").startswith("nvidia-nccl-cu")


def gpu_model() -> str | None:
    """NVML makes no CUDA context, so the process can still fork, and choose its devices."""
    try:
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return None
    if nvml.nvmlInit_v2() != 0:
        return None
    try:
        device, name = ctypes.c_void_p(), ctypes.create_string_buffer(96)
        if nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(device)) != 0:
            return None
        return name.value.decode() if nvml.nvmlDeviceGetName(device, name, len(name)) == 0 else None
    finally:
        nvml.nvmlShutdown()


def describe(
    backend: str,
    workload: str | None,
    nodes: int | None,
    ranks: int | None,
    gpu: str | None,
    version: str | None,
) -> Job:
    """What is stated wins over the environment, and that over what is found."""
    return Job(
        backend=backend,
        workload=workload or variable("RINGTUNE_WORKLOAD"),
        shape=shape(nodes, ranks),
        gpu=gpu or variable("RINGTUNE_GPU") or gpu_model(),
        nccl_version=version or variable("RINGTUNE_NCCL_VERSION") or nccl_version(),
    )
