"""Fetching a job's profiles, and applying them."""

import atexit
import json
import logging
import os
import sys
import tempfile
from datetime import timedelta
from pathlib import Path
from typing import Any

from ringtune import _job
from ringtune._native import Error, JobSettings

_PLUGIN = Path(__file__).with_name("libnccl-tuner-ringtune.so")
_log = logging.getLogger("ringtune")


class Tuned:
    """One job's settings, from `fetch` or `load`. Where nothing is tuned, they change nothing."""

    def __init__(self, settings: JobSettings) -> None:
        self._take(settings)

    def _take(self, settings: JobSettings) -> None:
        self._settings = settings
        for warning in settings.warnings:
            _log.warning("ringtune: %s", warning)

    @property
    def revision(self) -> int | None:
        """0 for a cluster that has never been tuned, and None for a file that names none."""
        return self._settings.revision

    @property
    def profiles(self) -> list[dict[str, Any]]:
        """The profiles, newest first, as the tuner's JSON has them."""
        profiles: list[dict[str, Any]] = json.loads(self._settings.export("json"))
        return profiles

    @property
    def bucket_cap_mb(self) -> float | None:
        """For `DistributedDataParallel`, which takes None as its default."""
        size: float | None = json.loads(self._settings.export("ddp")).get("bucket_cap_mb")
        return size

    @property
    def zero_optimization(self) -> dict[str, int]:
        """To update the section of this name in DeepSpeed's configuration with."""
        options: dict[str, int] = json.loads(self._settings.export("deepspeed"))["zero_optimization"]
        return options

    @property
    def megatron_arguments(self) -> list[str]:
        """To add to Megatron-LM's command line."""
        return self._settings.export("megatron").split()

    @property
    def horovod_environment(self) -> dict[str, str]:
        """To set before `horovod.init()`."""
        lines = self._settings.export("horovod").splitlines()
        words = (line.removeprefix("export ") for line in lines if line.startswith("export "))
        return dict(word.split("=", 1) for word in words)

    def apply(self) -> "Tuned":
        """Sets the environment that NCCL and ringtune's engine read at start-up, on every rank."""
        distributed = sys.modules.get("torch.distributed")
        if distributed is not None and distributed.is_available() and distributed.is_initialized():
            raise Error("apply() must come before init_process_group, which reads the environment")
        if (updated := self._settings.updated()) is not None:
            self._take(updated)
        named = _job.variable("RINGTUNE_NCCL_PLUGIN")
        variables = self._settings.variables(Path(named).absolute() if named else _PLUGIN)
        variables["RINGTUNE_PROFILE"] = _write(self._settings.export("json"))
        for name, value in variables.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        return self

    def __repr__(self) -> str:
        return f"Tuned(revision={self.revision}, {len(self.profiles)} profile(s))"


def _write(text: str) -> str:
    try:
        with tempfile.NamedTemporaryFile("w", prefix="ringtune-", suffix=".json", delete=False) as file:
            file.write(text)
    except OSError as error:
        raise Error(f"the profile needs a temporary file; set TMPDIR: {error}") from None
    writer = os.getpid()
    # A forked child must leave the file to its parent.
    atexit.register(lambda: Path(file.name).unlink(missing_ok=True) if os.getpid() == writer else None)
    return file.name


def _needed(name: str, given: str | None, variable: str) -> str:
    found = given or _job.variable(variable)
    if found is None:
        raise Error(f"{name}: is needed; pass it, or set {variable}")
    return found


def fetch(
    url: str | None = None,
    *,
    cluster: str | None = None,
    job: str | None = None,
    run: str | None = None,
    workload: str | None = None,
    backend: str = "Nccl",
    nodes: int | None = None,
    ranks: int | None = None,
    revision: int | str | None = None,
    gpu: str | None = None,
    nccl_version: str | None = None,
    timeout: float = 120,
) -> Tuned:
    """Fetches the job's pinned revision from the tuner.

    Args:
        url: The tuner. By default RINGTUNE_URL.
        cluster: The name that profiles are published under. By default RINGTUNE_CLUSTER.
        job: What all ranks of this job, and no other job, call it. By default RINGTUNE_JOB, Slurm's
            id or torchrun's.
        run: What tells this run of the job from earlier ones under its id. By default RINGTUNE_RUN, or
            an id of this launch of torchrun, Open MPI 4 or Slurm.
        workload: The workloads whose buckets and rules the job gets, with commas between. By default
            RINGTUNE_WORKLOAD.
        backend: Whose buckets the job gets: "Nccl", "Cuda" or "Cpu".
        nodes: With `ranks`, the shape of the group that reduces gradients. By default the whole job's.
        ranks: That group's ranks on all of its nodes together.
        revision: Pins a new job to this revision, as 7 or "7@DIGEST", given a token. By default
            the current one.
        gpu: The GPU model. By default this node's.
        nccl_version: As in "2.27.5". By default that of PyTorch or of NVIDIA's wheel.
        timeout: How many seconds to keep trying to reach the tuner.

    Raises:
        Error: If the tuner cannot be reached or has no such cluster, or if this rank would choose unlike the
            others. Do not train on: other ranks may have the profile.
    """
    url, cluster = _needed("url", url, "RINGTUNE_URL"), _needed("cluster", cluster, "RINGTUNE_CLUSTER")
    if not 0 < timeout <= 86_400:
        raise Error(f"timeout: {timeout} is out of range; choose more than 0 seconds, and at most a day")
    if isinstance(revision, int) and not 0 <= revision < 2**63:
        raise Error(f"revision: {revision} is out of range")
    stated = _job.describe(backend, workload, nodes, ranks, gpu, nccl_version)
    patience = timedelta(seconds=timeout)
    job, run = _job.identify(job, run, patience)
    named = None if revision is None else str(revision)
    return Tuned(JobSettings.fetch(_job.FetchRequest(url, cluster, job, run, named, patience), stated))


def load(
    path: str | os.PathLike[str] | None = None,
    *,
    workload: str | None = None,
    backend: str = "Nccl",
    nodes: int | None = None,
    ranks: int | None = None,
    gpu: str | None = None,
    nccl_version: str | None = None,
) -> Tuned:
    """As `fetch`, from a profile file. By default that is RINGTUNE_PROFILE, which `ringtune exec` sets."""
    stated = _job.describe(backend, workload, nodes, ranks, gpu, nccl_version)
    path = path or _needed("path", None, "RINGTUNE_PROFILE")
    return Tuned(JobSettings.load(path, _job.variable("RINGTUNE_PIN"), stated))
