import os
import subprocess
import sys
from pathlib import Path

import pytest

RANKS = Path(__file__).with_name("ranks")


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, tmp_path):
    """No variable of ringtune's, NCCL's or a launcher's gets in, or out to the next test."""
    before = dict(os.environ)
    for name in before:
        if name.startswith(("RINGTUNE_", "NCCL_", "SLURM_", "TORCHELASTIC_")) or "WORLD_SIZE" in name:
            del os.environ[name]
    monkeypatch.chdir(tmp_path)
    yield
    os.environ.clear()
    os.environ.update(before)


def output_of(*arguments):
    variables = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, *arguments]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=1200, env=variables)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


@pytest.fixture
def run_script():
    """Runs a script of `ranks/` that starts its own ranks."""
    return lambda script, *arguments: output_of(RANKS / script, *arguments)


@pytest.fixture
def launch():
    """Runs a script of `ranks/` on each rank, and returns what they printed."""
    return lambda script, ranks=2: output_of(RANKS / "launch.py", str(ranks), RANKS / script)


@pytest.fixture
def torchrun():
    """As `launch`, with PyTorch's own launcher."""

    def run(script, *arguments, ranks=2):
        launcher = ["-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
        loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
        return output_of(*launcher, *loopback, RANKS / script, *arguments)

    return run


@pytest.fixture
def serve():
    """Starts a tuner on the results in `data`, and returns its URL."""
    tuners = []

    def start():
        command = ["ringtune", "serve", "--listen", "127.0.0.1:0", "--data-dir", "data"]
        variables = os.environ | {"RINGTUNE_TOKEN": "test-token"}
        tuners.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=variables))
        return next(line for line in tuners[-1].stderr if " at http" in line).split(" at ")[1].strip()

    yield start
    for tuner in tuners:
        tuner.kill()
        tuner.communicate()
