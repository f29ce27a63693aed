"""What a job runs on, found without starting CUDA or NCCL."""

import ctypes
import importlib.metadata
import os
import sys
import uuid
from dataclasses import dataclass
from datetime import timedelta

from ringtune._native import Error


@dataclass(frozen=True)
class JobDescription:
    """What a job states of itself, and what is found on its node."""

    backend: str
    workload: str | None
    shape: tuple[int, int] | None
    gpu: str | None
    nccl_version: str | None
    found_gpu: str | None
    found_nccl_version: str | None


@dataclass(frozen=True)
class FetchRequest:
    """Which revision to fetch, from where, and for whom."""

    url: str
    cluster: str
    job: str
    run: str | None
    revision: str | None
    timeout: timedelta


def variable(name: str) -> str | None:
    """An empty variable counts as unset, since templates often leave one so."""
    return os.environ.get(name, "").strip() or None


def _count(name: str) -> int | None:
    text = variable(name)
    if text is not None and not (text.isascii() and text.isdigit() and int(text) > 0):
        raise Error(f"{name}: {text!r} is not a whole number from 1")
    return None if text is None else int(text)


def identify(job: str | None, run: str | None, timeout: timedelta) -> tuple[str, str | None]:
    """The job's id, and its run. Without a run, the native part takes Slurm's."""
    run = run or variable("RINGTUNE_RUN")
    launch = None if run else _torchrun_launch(timeout)
    torchruns, slurms = variable("TORCHELASTIC_RUN_ID"), variable("SLURM_JOB_ID")
    # Scripts often hold a fixed --rdzv-id, and it is "none" by default, so alone it is the last resort.
    default = torchruns if launch else slurms or (torchruns if torchruns != "none" else None)
    job = job or variable("RINGTUNE_JOB") or default
    if job is None:
        raise Error("job: is needed, so that all ranks get one revision; pass it, or set RINGTUNE_JOB")
    # Open MPI 4 draws this at random for each launch. Its job ids repeat, since they come from a process id.
    key = variable("OMPI_MCA_orte_precondition_transports")
    return job, run or launch or (key and f"mpirun-{uuid.uuid5(uuid.NAMESPACE_OID, key)}")


def _torchrun_launch(timeout: timedelta) -> str | None:
    """An id that is new for each launch. The first rank leaves it in torchrun's store, for all others."""
    if variable("TORCHELASTIC_USE_AGENT_STORE") != "True":
        return None
    try:
        from torch._C._distributed_c10d import TCPStore

        store = TCPStore(os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]), timeout=timeout)
        return store.compare_set("ringtune/run", "", f"torchrun-{uuid.uuid4()}").decode()
    except (ImportError, KeyError, ValueError, RuntimeError) as error:
        raise Error(
            f"run: cannot ask torchrun's store for it; pass it, or set RINGTUNE_RUN: {error}"
        ) from None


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
) -> JobDescription:
    """What is stated wins over the environment."""
    return JobDescription(
        backend=backend,
        workload=workload or variable("RINGTUNE_WORKLOAD"),
        shape=shape(nodes, ranks),
        gpu=gpu or variable("RINGTUNE_GPU"),
        nccl_version=version or variable("RINGTUNE_NCCL_VERSION"),
        found_gpu=gpu_model(),
        found_nccl_version=nccl_version(),
    )
