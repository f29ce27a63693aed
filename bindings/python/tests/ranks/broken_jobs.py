"""Runs jobs of two tensor groups of two ranks, breaks rank 1 of each, and dumps the flight recorder.

The first argument is the backend. Each other is a fault, and names the folder of its job's dumps. The ranks
are forks, to spare imports.
"""

import datetime
import os
import signal
import sys
import time
from pathlib import Path

import torch
import torch._inductor.codecache  # A dump imports it, which would take each rank a second.
import torch.distributed as dist

import ringtune.torch  # noqa: F401

RANKS, CULPRIT, STEPS = 4, 1, 4
TIMEOUT = datetime.timedelta(seconds=3)
recorder = torch._C._distributed_c10d


def train(fault: str, rank: int) -> None:
    store = Path(f"{fault}.store").resolve().as_uri()
    dist.init_process_group(sys.argv[1], init_method=store, rank=rank, world_size=RANKS)
    pair = [dist.new_group([first, first + 1]) for first in (0, 2)][rank // 2]
    values = torch.ones(64)
    for step in range(STEPS):
        is_struck = (rank, step) == (CULPRIT, 2)
        if step == 2 and fault != "none":
            dist.barrier()
            for group in (pair, None):
                dist.distributed_c10d._set_pg_timeout(TIMEOUT, group)
        if is_struck and fault == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if is_struck and fault in ("hang", "late"):
            while len(list(Path(fault).glob("trace_*"))) < RANKS - 1:
                time.sleep(0.05)
            if fault == "hang":
                return
        dist.all_reduce(values, group=pair)
        if is_struck and fault == "other":
            dist.broadcast(values, 0)
        dist.all_reduce(values)


def run_rank(fault: str, rank: int) -> None:
    try:
        train(fault, rank)
    except RuntimeError as error:
        print(f"{fault}: rank {rank}: {error}", flush=True)
    # Gloo writes no dump by itself, and retires a call only after it has woken the caller.
    time.sleep(0.5)
    dump = recorder._dump_fr_trace_json() if rank == 3 else recorder._dump_fr_trace()
    Path(fault, f"trace_{rank}").write_bytes(dump)


for fault in sys.argv[2:]:
    Path(fault).mkdir()
    for rank in range(RANKS):
        if os.fork() == 0:
            run_rank(fault, rank)
            os._exit(0)
    for _ in range(RANKS):
        os.wait()
