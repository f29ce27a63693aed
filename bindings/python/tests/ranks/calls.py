"""Each call against its definition, on three ranks. It ends without destroying its group."""

import os
import threading
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from torch.distributed import ReduceOp
from torch.testing._internal.two_tensor import TwoTensor

import ringtune
import ringtune.torch

dist.init_process_group("ringtune", timeout=timedelta(seconds=100))
rank, ranks = dist.get_rank(), range(dist.get_world_size())
after, before = (rank + 1) % 3, (rank - 1) % 3
checks = []


def of(rank, length=6, dtype=torch.float32):
    return (torch.arange(length) % 3 + rank + 1).to(dtype)


def same(got, expected):
    torch.testing.assert_close(got, expected, rtol=0, atol=0)


@checks.append
def reductions():
    floats = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
    operations = {
        ReduceOp.SUM: torch.sum,
        ReduceOp.PRODUCT: torch.prod,
        ReduceOp.MIN: torch.amin,
        ReduceOp.MAX: torch.amax,
    }
    for dtype in [*floats, torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64]:
        for op, reduce in operations.items():
            for length in [0, 5, 300_000]:
                dist.all_reduce(tensor := of(rank, length, dtype), op)
                same(tensor, reduce(torch.stack([of(one, length) for one in ranks]), 0).to(dtype))
    dist.all_reduce(tensor := of(rank), ReduceOp.AVG)
    same(tensor, of(1))
    dist.all_reduce(tensor := torch.tensor([199 + rank], dtype=torch.uint8), ReduceOp.AVG)
    assert tensor.item() == 200
    dist.all_reduce(tensor := torch.tensor([rank > 0, False]))
    same(tensor.view(torch.uint8), torch.tensor([1, 0], dtype=torch.uint8))
    dist.reduce(tensor := of(rank), 1)
    same(tensor, 3 * of(1) if rank == 1 else of(rank))


@checks.append
def views_are_written_where_they_lie():
    for is_async in [False, True]:
        whole = of(rank, 12)
        works = [
            dist.all_reduce(whole[:6:2], async_op=is_async),
            dist.broadcast(whole[6:], 2, async_op=is_async),
        ]
        assert all(work is None or work.wait() for work in works)
        same(whole, torch.cat([torch.stack([3 * of(1)[::2], of(rank)[1::2]], 1).flatten(), of(2)]))
    dist.broadcast(tensor := of(rank, 3, torch.int16), 1)
    same(tensor, of(1, 3, torch.int16))


@checks.append
def contiguous_tensors_are_not_copied():
    whole, part = torch.zeros(18), of(rank)
    shard, outputs = whole[6 * rank :][:6], list(torch.zeros(3, 6))
    with torch.profiler.profile() as profile:
        dist.all_reduce(part)
        dist.all_gather_into_tensor(whole, shard)
        dist.reduce_scatter_tensor(shard, whole)
        dist.all_gather(outputs, part)
        dist.all_to_all_single(torch.empty(6), part)
    names = {event.name for event in profile.events()}
    assert "ringtune:all_to_all" in names and not names & {"aten::copy_", "aten::clone"}, names


@checks.append
def gathers():
    expected = torch.cat([of(one) for one in ranks])
    for start in [None, 6 * rank, 1]:
        whole = torch.zeros(18)
        dist.all_gather_into_tensor(whole, of(rank) if start is None else whole[start:][:6].copy_(of(rank)))
        same(whole, expected)
    dist.all_gather(outputs := [torch.zeros(one) for one in ranks], of(rank, rank))
    same(outputs, [of(one, one) for one in ranks])
    outputs = [of(rank) for _ in ranks]
    dist.all_gather(outputs, outputs[0])
    same(torch.cat(outputs), expected)
    dist.gather(of(rank), outputs := [torch.zeros(6) for _ in ranks] if rank == 2 else None, dst=2)
    assert rank != 2 or torch.cat(outputs).equal(expected)
    dist.all_gather_object(outputs := [None] * 3, {"rank": "x" * rank})
    assert outputs == [{"rank": "x" * one} for one in ranks]
    same(functional.all_gather_tensor(of(rank), 0, dist.group.WORLD).wait(), expected)


@checks.append
def scatters():
    for start in [None, 2 * rank, 1]:
        whole = of(rank)
        dist.reduce_scatter_tensor(share := torch.zeros(2) if start is None else whole[start:][:2], whole)
        same(share, 3 * of(1)[2 * rank :][:2])
    inputs = list(of(rank).split(2))
    dist.reduce_scatter(inputs[2], inputs)
    same(inputs[2], 3 * of(1)[2 * rank :][:2])
    dist.scatter(tensor := torch.zeros(6), [of(one) for one in ranks] if rank == 1 else None, src=1)
    same(tensor, of(rank))


@checks.append
def exchanges():
    tensor = torch.arange(3.0) + 10 * rank
    dist.all_to_all_single(tensor, tensor)
    same(tensor, 10 * torch.arange(3.0) + rank)
    dist.all_to_all_single(
        output := torch.zeros(3 * rank, 2), torch.full((3, 2), float(rank)), [rank] * 3, [0, 1, 2]
    )
    same(output[:, 1], torch.arange(3.0).repeat_interleave(rank))
    dist.all_to_all(outputs := [torch.zeros(one) for one in ranks], [of(one, rank) for one in ranks])
    same(outputs, [of(rank, one) for one in ranks])


@checks.append
def messages_cross_and_pair_up_with_no_collective():
    early = dist.irecv(message := torch.zeros(6), before)
    dist.scatter(tensor := torch.zeros(6), [of(5)] * 3 if rank == 0 else None, src=0)
    with pytest.raises(ringtune.Error, match="still in flight"):
        early.wait(timedelta(milliseconds=10))
    dist.barrier()
    calls = [dist.P2POp(dist.isend, of(rank), after), dist.P2POp(dist.isend, of(rank, 1 << 22), after)]
    works = dist.batch_isend_irecv([*calls, dist.P2POp(dist.irecv, long := torch.zeros(1 << 22), before)])
    assert all(work.wait() for work in works)
    same(
        [tensor, early.get_future().wait()[0], message, long],
        [of(5), of(before), of(before), of(before, 1 << 22)],
    )


@checks.append
def a_barrier_ends_every_earlier_collective():
    strided, long = of(rank, 12), torch.zeros(3 << 22)
    dist.all_reduce(strided[::2], async_op=True)
    dist.all_to_all_single(long, torch.full((3 << 22,), rank + 1.0), async_op=True)
    dist.barrier()
    same([long.view(3, -1)[:, -1], strided[::2]], [torch.arange(3.0) + 1, 3 * of(1, 12)[::2]])


@checks.append
def the_result_of_a_functional_collective_can_be_sent_on():
    pending = functional.all_reduce(of(rank), "sum", dist.group.WORLD)
    dist.group.WORLD.allreduce([pending]).wait()
    same(pending.wait(), 9 * of(1))


@checks.append
def a_waiting_call_releases_the_gil():
    if rank == 0:
        waiter = threading.Thread(target=dist.barrier)
        waiter.start()
        waiter.join(0.2)
        dist.send(of(0), 1)
        waiter.join()
    else:
        rank == 1 and dist.recv(torch.zeros(6), 0)
        dist.barrier()


@checks.append
def subgroups():
    group = dist.new_group([1, 2])
    if rank > 0:
        dist.broadcast(tensor := of(rank), 2, group)
        same(tensor, of(2))
        assert dist.get_backend(group) == "ringtune"
        dist.destroy_process_group(group)
        with pytest.raises(ringtune.Error, match="shut down"):
            group.allreduce([tensor])


@checks.append
def an_error_in_a_subgroup_names_global_ranks():
    group = dist.new_group([1, 2])
    if rank == 2:
        dist.destroy_process_group(group)
    if rank == 1:
        with pytest.raises(ringtune.Error, match=r"rank 2 \(on .* while rank 1 needed it"):
            dist.all_reduce(of(rank), group=group)
    dist.barrier()


@checks.append
def a_forked_child_leaves_the_group_alone():
    if (child := os.fork()) == 0:
        try:
            dist.barrier()
        except ringtune.Error:
            dist.group.WORLD.shutdown()
            os._exit(0)
        os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    dist.barrier()


@checks.append
def refusals_name_their_cause_and_harm_nothing():
    freed = of(0)
    freed.untyped_storage().resize_(0)
    for call, phrase in [
        (lambda: dist.all_reduce(of(0), ReduceOp.BXOR), r"cannot reduce torch\.float32 by .*BXOR"),
        (lambda: dist.all_reduce(of(0).to_sparse(), ReduceOp.MAX), "can only be summed"),
        (lambda: dist.broadcast(of(0).to_sparse(), 0), "only all_reduce takes sparse tensors"),
        (lambda: dist.all_reduce(torch.empty(3, device="meta")), "on meta"),
        (lambda: dist.all_gather_into_tensor(of(0), torch.empty(2, device="meta")), "on meta and on cpu"),
        (lambda: dist.all_reduce(torch.ones(1).expand(3)), "an expanded tensor"),
        (lambda: dist.all_reduce(freed), "has been freed"),
        (lambda: dist.group.WORLD.allreduce([TwoTensor(of(0), of(0))]), "cannot send a TwoTensor"),
        (
            lambda: dist.all_gather_into_tensor(torch.zeros(9), of(0)),
            "holds 6 elements, but this AllGather needs 3",
        ),
        (lambda: dist.all_gather_into_tensor(of(0), of(0)[:2].int()), "is torch.int32"),
        (lambda: dist.all_gather([of(0)], of(0)), "each of the 3 ranks"),
        (lambda: dist.all_to_all_single(of(0, 4), of(0, 4)), "cannot share 4 rows"),
        (lambda: dist.all_to_all_single(of(0), of(0), [1, 1, 1], [2, 2, 2]), "do not share 6 rows"),
        (lambda: dist.send(of(0), after, tag=-1), "nonnegative"),
        (lambda: dist.group.WORLD.send([of(0)], rank, 0), "with itself"),
    ]:
        with pytest.raises(ringtune.Error, match=phrase):
            call()
    dist.barrier()


@checks.append
def a_disagreement_fails_the_future_on_every_rank():
    future = dist.all_reduce(of(0, 5 + rank), group=dist.new_group(), async_op=True).get_future()
    with pytest.raises(RuntimeError, match="the ranks disagree"):
        future.wait()
    dist.barrier()


for check in checks:
    check()
os.write(1, f"{len(checks)} checks passed\n".encode())
