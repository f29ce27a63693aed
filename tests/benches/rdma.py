#!/usr/bin/env python3
"""Compares the engine on one RDMA adapter with ib_write_bw and NCCL, in GB/s each way.

Run it on two hosts, with NODE_RANK (0 or 1), MASTER_ADDR and RINGTUNE_SECRET set. Node 0 prints the table.
It uses the port MASTER_PORT, or 29500, and the next one.
"""

import argparse
import json
import os
import subprocess
import sys
import time

#: How long one node waits for the other.
MAX_WAIT_SECONDS = 120
PORT = int(os.environ.get("MASTER_PORT", "29500"))


def engine(arguments: argparse.Namespace, collective: str, flags: list[str]) -> dict[int, float]:
    """The bus bandwidth of each size, from `ringtune bench`, which also checks the results."""
    variables = {
        "RANK": os.environ["NODE_RANK"],
        "WORLD_SIZE": "2",
        "MASTER_PORT": str(PORT),
        "RINGTUNE_TIMEOUT_SECONDS": str(MAX_WAIT_SECONDS),
        "NCCL_IB_HCA": f"={arguments.adapter}",
    }
    sizes = ["-b", str(arguments.min_bytes), "-e", str(arguments.max_bytes), "-f", str(arguments.factor)]
    command = [arguments.ringtune, "bench", collective, *sizes, "--json", *flags]
    output = subprocess.run(command, env=os.environ | variables, stdout=subprocess.PIPE, check=True).stdout
    return {row["bytes"]: row["busbw"] for row in json.loads(output)["rows"]} if output else {}


def write_bw(arguments: argparse.Namespace, size: int) -> float:
    """What ib_write_bw moves in each direction, with both hosts writing at once."""
    calls = max(5, min(5000, arguments.max_bytes * 16 // size))
    command = ["ib_write_bw", "-d", arguments.adapter, "-b", "-F", "--report_gbits"]
    command += ["-s", str(size), "-n", str(calls), "-p", str(PORT + 1)]
    for flag, name in [
        ("--gid-index", "NCCL_IB_GID_INDEX"),
        ("--tclass", "NCCL_IB_TC"),
        ("--sl", "NCCL_IB_SL"),
    ]:
        command += [f"{flag}={os.environ[name]}"] if os.environ.get(name) else []
    command += [os.environ["MASTER_ADDR"]] if os.environ["NODE_RANK"] == "1" else []
    deadline = time.monotonic() + MAX_WAIT_SECONDS
    while True:
        ended = subprocess.run(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
        )
        for fields in map(str.split, ended.stdout.splitlines()):
            if ended.returncode == 0 and fields[:2] == [str(size), str(calls)]:
                return float(fields[3]) / 8 / 2
        if "Couldn't connect" not in ended.stdout or time.monotonic() > deadline:
            sys.exit(f"ib_write_bw has failed:\n{ended.stdout}")
        time.sleep(0.2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("adapter", help="such as mlx5_0")
    parser.add_argument("--gpus", action="store_true", help="also measure the Cuda backend and NCCL")
    parser.add_argument("--min-bytes", type=int, default=64)
    parser.add_argument("--max-bytes", type=int, default=64 << 20)
    parser.add_argument("--factor", type=int, default=4, help="between one size and the next")
    parser.add_argument("--ringtune", default="ringtune", help="the program")
    arguments = parser.parse_args()
    for name in ["NODE_RANK", "MASTER_ADDR"]:
        if name not in os.environ:
            parser.error(f"{name} is not set")

    rdma = ["--transport", "rdma"]
    runs = {
        "SendRecv": ("SendRecv", rdma),
        "SendRecv, shared": ("SendRecv", [*rdma, "--shared-buffers"]),
        "AllReduce": ("AllReduce", rdma),
        "AllReduce, shared": ("AllReduce", [*rdma, "--shared-buffers"]),
    }
    if arguments.gpus:
        runs["AllReduce, Cuda"] = ("AllReduce", [*rdma, "--backend", "Cuda"])
        runs["AllReduce, NCCL"] = ("AllReduce", ["--backend", "Nccl"])
    sizes = [arguments.min_bytes]
    while sizes[-1] * arguments.factor <= arguments.max_bytes:
        sizes.append(sizes[-1] * arguments.factor)
    columns = {"ib_write_bw": {size: write_bw(arguments, size) for size in sizes}}
    columns |= {name: engine(arguments, *run) for name, run in runs.items()}
    if os.environ["NODE_RANK"] == "0":
        print(f"{'Bytes':>10}", *(f"{name:>18}" for name in columns))
        for size in sizes:
            print(f"{size:>10}", *(f"{column[size]:>18.4f}" for column in columns.values()))


if __name__ == "__main__":
    main()
