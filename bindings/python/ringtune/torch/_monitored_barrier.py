"""A barrier at which rank 0 names the ranks that are late. Its errors are worded as Gloo's are."""

import time
from collections.abc import Callable
from datetime import timedelta

import torch
import torch.distributed as dist

from ringtune._native import Error

# Users' tags are not negative.
_TAG = -1
# PyTorch reads a wait of 0 as one without a limit.
_MIN_WAIT = timedelta(microseconds=1)

Post = Callable[[torch.Tensor, int, int], dist.Work]


def monitored_barrier(
    send: Post, recv: Post, place: tuple[int, int], timeout: timedelta, wait_all_ranks: bool
) -> None:
    """Each rank reports to rank 0, which answers once all have."""
    (rank, ranks), nothing = place, torch.empty(0, device="cpu")
    if rank != 0:
        try:
            send(nothing, 0, _TAG).wait()
            recv(nothing, 0, _TAG).wait()
        except Error as error:
            raise Error(
                f"Rank {rank} successfully reached monitoredBarrier, but received errors while waiting for "
                f"send/recv from rank 0. Please check rank 0 logs for faulty rank.\nThe cause: {error}"
            ) from None
        return
    deadline, limit = time.monotonic() + timeout.total_seconds(), timeout // timedelta(milliseconds=1)
    if not timeout and ranks > 1 and not wait_all_ranks:
        raise Error(f"Rank 0 timed out in monitoredBarrier after {limit} ms.")
    late = []
    for peer, report in [(peer, recv(nothing, peer, _TAG)) for peer in range(1, ranks)]:
        try:
            report.wait(max(timedelta(seconds=deadline - time.monotonic()), _MIN_WAIT))
        except Error as error:
            if not wait_all_ranks:
                problem = f"Rank {peer} failed to pass monitoredBarrier in {limit} ms"
                raise Error(f"[Rank 0]: {problem}\nThe cause: {error}") from None
            late.append(str(peer))
    if late:
        raise Error(f"[Rank 0]: Ranks {', '.join(late)} failed to pass monitoredBarrier in {limit} ms")
    for answer in [send(nothing, peer, _TAG) for peer in range(1, ranks)]:
        answer.wait()
