"""What scripts do on Gloo, on three ranks. Where Gloo can say what is right, both backends run the check."""

import copy
import ctypes
import gc
import json
import os
import pickle
import time
import warnings
from datetime import timedelta
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as checkpoint
from torch.distributed import ReduceOp, monitored_barrier
from torch.distributed.distributed_c10d import _set_pg_timeout
from torch.nn.parallel import DistributedDataParallel

import ringtune
import ringtune.torch

dist.init_process_group("ringtune", timeout=timedelta(seconds=100))
rank, ranks = dist.get_rank(), range(dist.get_world_size())
after, before = (rank + 1) % 3, (rank - 1) % 3
is_recent = torch.__version__ >= "2.14"
groups = [dist.new_group(backend="gloo"), dist.group.WORLD]
if is_recent:
    groups.append(dist.new_group(backend="cpu:ringtune,cuda:gloo"))
checks = []


def is_shared(tensor):
    lines = (line.split() for line in Path("/proc/self/maps").read_text().splitlines())
    spans = ([int(end, 16) for end in line[0].split("-")] for line in lines if line[1].endswith("s"))
    return any(start <= tensor.data_ptr() < end for start, end in spans)


def as_on_gloo(check):
    """The check returns what it saw in a group."""

    def compare():
        expected, *others = (check(group) for group in groups)
        for seen in others:
            torch.testing.assert_close(seen, expected, rtol=0, atol=0, msg=lambda text: f"{check}: {text}")

    checks.append(compare)


@as_on_gloo
def messages_are_matched_by_tag(group):
    seen = []
    for length in [0, 3, 64, 65, 1 << 20]:
        sent = [(tag, torch.arange(length) + 10 * rank + turn) for turn, tag in enumerate([1, 2, 1, 3])]
        works = [dist.isend(tensor.float(), after, group, tag) for tag, tensor in sent]
        for tag in [3, 1, 2, 1]:
            dist.recv(tensor := torch.zeros(length), before, group, tag)
            seen.append(tensor)
        assert all(work.wait() for work in works)
    return seen


@as_on_gloo
def a_receive_from_any_rank_says_whose_message_it_took(group):
    if rank != 1:
        dist.send(torch.full((1000,), rank), 1, group, tag=5)
        dist.send(torch.full((2,), rank), 1, group, tag=6)
        return []
    first, second = torch.zeros(2, 1000, dtype=torch.int64)
    works = [dist.irecv(first, group=group, tag=5), dist.irecv(second, group=group, tag=5)]
    taken = [
        (work.wait() and work._source_rank(), one) for work, one in zip(works, [first, second], strict=True)
    ]
    for _ in range(2):
        # The message is shorter than its receive.
        tensor = torch.full((4,), 9)
        taken.append((10 + dist.recv(tensor, group=group, tag=6), tensor))
    return dict(taken)


@as_on_gloo
def bitwise_reductions(group):
    seen = []
    for op in [ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR]:
        for dtype, length in [(torch.int32, 1), (torch.int64, 1003), (torch.uint8, 33), (torch.int8, 0)]:
            own = torch.randint(128, (length,), dtype=dtype, generator=torch.Generator().manual_seed(rank))
            tensors = [own.clone(), own.clone(), own.clone()]
            works = [dist.all_reduce(tensor, op, group, async_op=True) for tensor in tensors[:2]]
            dist.reduce(tensors[2], 1, op, group)
            assert all(work.wait() for work in works)
            dist.reduce_scatter_tensor(share := torch.zeros_like(own), own.repeat(3), op, group)
            seen += [share, *tensors[: 3 if rank == 1 else 2]]
    return seen


@as_on_gloo
def sparse_gradients(group):
    torch.manual_seed(0)
    layers = torch.nn.Sequential(torch.nn.EmbeddingBag(20, 4, sparse=True), torch.nn.Linear(4, 1, bias=False))
    model, seen = DistributedDataParallel(layers, process_group=group), []
    for step in range(3):
        model.zero_grad()
        model(torch.tensor([[rank, step, 7, 7][: rank + 2]])).sum().backward()
        seen.append(layers[0].weight.grad.to_dense().round(decimals=4))
    dist.all_reduce(tensor := (torch.eye(3) * rank).to_sparse(), group=group)
    return [*seen, tensor.indices(), tensor.values()]


@as_on_gloo
def ranks_with_uneven_inputs_average_over_those_that_remain(group):
    model, seen = DistributedDataParallel(torch.nn.Linear(1, 1, bias=False), process_group=group), []
    with model.join(divide_by_initial_world_size=False):
        for _ in range(rank + 1):
            model.zero_grad()
            model(torch.tensor([6.0 * rank])).sum().backward()
            seen.append(model.module.weight.grad.clone())
    return seen


@as_on_gloo
def short_forms_and_lists_of_local_tensors(group):
    one, two, three, parts = (
        torch.full((2,), rank + 1.0),
        torch.ones(2),
        torch.ones(2),
        list(torch.zeros(3, 2)),
    )
    group.allreduce(one, ReduceOp.MAX).wait()
    group.allreduce([two, one]).wait()
    group.allreduce_coalesced([three, three]).wait()
    group.broadcast(own := torch.full((2,), float(rank)), root=2).wait()
    group.allgather(parts, one * rank).wait()
    work = group.barrier(timedelta(seconds=100))
    while not work.is_completed():
        time.sleep(0.001)
    dist.all_gather_coalesced(
        lists := [[torch.zeros(2), torch.zeros(1)] for _ in ranks], [own, one[:1]], group
    )
    return [one, two, three, own, parts, lists]


@as_on_gloo
def calls_can_be_compiled(group):
    def step(tensor):
        dist.all_reduce(tensor := tensor + rank, group=group)
        dist.all_gather_into_tensor(whole := tensor.new_empty(6), tensor, group)
        return whole

    seen = torch.compile(step, backend="aot_eager", fullgraph=True)(torch.ones(2))
    # Inductor gathers into its own buffers.
    functional = torch.ops._c10d_functional
    gathered = functional.all_gather_into_tensor_out(seen, 3, group.group_name, out=torch.zeros(18))
    return functional.wait_tensor(gathered)


@as_on_gloo
def sequence_numbers_count_calls(group):
    backend = group._get_backend(torch.device("cpu"))
    start = backend._get_sequence_number_for_group()
    dist.all_reduce(torch.ones(1), group=group)
    dist.barrier(group)
    return backend._get_sequence_number_for_group() - start


@checks.append
def a_checkpoint_is_saved_in_the_background():
    checkpoint.async_save(
        {"shared": torch.ones(3), f"own{rank}": torch.tensor(rank)}, checkpoint_id="saved"
    ).result()
    checkpoint.load(state := {f"own{after}": torch.tensor(-1)}, checkpoint_id="saved")
    assert state[f"own{after}"] == after


@checks.append
def a_monitored_barrier_names_who_is_late():
    monitored_barrier()
    for wait_all_ranks, late in [(False, "Rank 2"), (True, "Ranks 2")]:
        group = dist.new_group()
        if rank < 2:
            with pytest.raises(
                RuntimeError, match=[f"{late} failed to pass", "Rank 1 successfully reached"][rank]
            ):
                dist.monitored_barrier(group, timedelta(seconds=2), wait_all_ranks)
        dist.barrier()


@checks.append
def timeouts_can_be_changed():
    short = timedelta(milliseconds=200)
    for is_message, is_for_one_call in [(False, False), (True, False), (False, True)]:
        group = dist.new_group([0, 1])
        if rank == 0 and not is_for_one_call:
            with warnings.catch_warnings():
                warnings.simplefilter("error", UserWarning)
                _set_pg_timeout(short, group)
        if rank == 0:
            with pytest.raises(ringtune.Error, match=r"rank 1 .* for 200ms"):
                dist.recv(torch.ones(1), 1, group) if is_message else None
                group.allreduce(torch.ones(1), timeout=short if is_for_one_call else None).wait()
        dist.barrier()


@checks.append
def a_receive_that_nobody_waits_for_outlasts_the_timeout_and_holds_up_no_shutdown():
    group = dist.new_group()
    _set_pg_timeout(timedelta(milliseconds=50), group)
    late, never = (
        dist.irecv(tensor := torch.zeros(1), before, group),
        dist.irecv(torch.zeros(1), group=group, tag=1),
    )
    time.sleep(0.6)
    _set_pg_timeout(timedelta(seconds=100), group)
    dist.barrier()
    dist.send(torch.ones(1), after, group)
    assert late.wait() and tensor == 1
    dist.barrier()
    dist.destroy_process_group(group)
    with pytest.raises(ringtune.Error):
        never.wait()


@checks.append
def the_profiler_shows_each_call():
    with torch.profiler.profile(record_shapes=True) as profile:
        dist.all_reduce(torch.ones(2, 3))
        works = [dist.isend(torch.ones(4), after), dist.broadcast(torch.ones(5), 0, async_op=True)]
        dist.recv(torch.ones(4), before)
        assert all(work.wait() for work in works)
    events = {event.name: event for event in profile.events() if event.name.startswith("ringtune:")}
    shapes = {"all_reduce": [2, 3], "send": [4], "broadcast": [5], "recv": [4]}
    assert {name: event.input_shapes for name, event in events.items()} == {
        f"ringtune:{name}": [shape] for name, shape in shapes.items()
    }
    assert all(event.is_async and event.cpu_time_total > 0 for event in events.values())


@checks.append
def the_flight_recorder_has_the_entries_that_gloo_would():
    recorder = torch._C._distributed_c10d
    for group in groups[:2]:
        dist.all_reduce(torch.ones(2, 3), group=group)
    for dump in [pickle.loads(recorder._dump_fr_trace()), json.loads(recorder._dump_fr_trace_json())]:
        theirs, ours = dump["entries"][-2:]
        assert (ours["profiling_name"], ours["state"]) == ("ringtune:all_reduce", "completed")
        assert {key: type(theirs[key]) for key in theirs if "time_discovered" not in key} == {
            key: type(ours[key]) for key in ours if "time_discovered" not in key
        }
        assert all(ours[key] == theirs[key] for key in ["input_sizes", "input_dtypes", "output_sizes"])
        assert dump["pg_config"]["0"]["ranks"] == "[0, 1, 2]"


@checks.append
def a_message_that_does_not_fit_is_an_error():
    group = dist.new_group()
    if rank == 0:
        dist.send(torch.ones(3), 1, group, tag=4)
    if rank == 1:
        with pytest.raises(
            ringtune.Error, match="rank 0 sent 12 bytes with tag 4, but rank 1 has room for 8"
        ):
            dist.recv(torch.ones(2), 0, group, tag=4)
    dist.barrier()


@checks.append
def shared_tensors_give_the_same_bits():
    for length in [0, 5, 300_001]:
        own = torch.randn(3, length, generator=torch.Generator().manual_seed(rank)).bfloat16()
        # Rank 2 does without.
        shared = (ringtune.torch.shared_zeros if rank < 2 else torch.zeros)((3, length), dtype=torch.bfloat16)
        assert shared.shape == own.shape and not shared.any()
        for tensor in [shared.copy_(own), own]:
            dist.all_reduce(tensor)
            dist.all_gather_into_tensor(tensor.view(-1), tensor[rank].add_(rank))
            sent = dist.isend(tensor[0], after)
            dist.recv(tensor[1], before)
            sent.wait()
        assert shared.equal(own)


@checks.append
def the_buckets_of_ddp_move_to_shared_memory_and_no_other_tensor_does():
    gradients, own, alone = [], torch.ones(1 << 16), dist.new_subgroups(1)[0]
    for group in groups:
        torch.manual_seed(0)
        layer = torch.nn.Linear(256, 64, bias=False)
        layer.weight.register_hook(lambda _: dist.all_reduce(own, group=alone))
        model = DistributedDataParallel(layer, process_group=group, gradient_as_bucket_view=True)
        with model.join():
            for step in range(6 - rank):
                model.zero_grad(set_to_none=False)
                model(torch.full((256,), 3.0 * (rank + step))).sum().backward()
                gradients.append(layer.weight.grad.clone())
        assert is_shared(layer.weight.grad) == (group is not groups[0]) and not is_shared(own)
    assert all(one.equal(gradients[index % (6 - rank)]) for index, one in enumerate(gradients))


@checks.append
def a_moved_bucket_can_be_copied_is_safe_from_forks_and_is_freed():
    for options in [{}, {"find_unused_parameters": True}, {"static_graph": True}]:
        layer = torch.nn.Linear(256, 64, bias=False)
        model = DistributedDataParallel(layer, gradient_as_bucket_view=True, **options)
        for _ in range(4):
            model.zero_grad()
            model(torch.full((256,), 3.0 * rank)).sum().backward()
        gradient = layer.weight.grad
        assert is_shared(gradient)
        if (child := os.fork()) == 0:
            os._exit(int(not gradient.add_(1).eq(4).all()))
        assert os.waitpid(child, 0)[1] == 0
        for one in [gradient, copy.deepcopy(gradient), pickle.loads(pickle.dumps(gradient))]:
            assert one.eq(3).all()
        memory = (ctypes.c_float * 1).from_address(gradient.data_ptr())
        del layer, model, gradient
        # The backend's threads may hold a call's tensors until the next one has ended.
        for _ in range(2):
            dist.barrier(async_op=True).get_future().wait()
        deadline = time.monotonic() + 60
        # Pages that were given back read as zeros.
        while memory[0] != 0:
            assert time.monotonic() < deadline
            time.sleep(0.01)
            gc.collect()


@checks.append
def a_gather_can_fill_one_tensor():
    options, whole = dist.GatherOptions(), torch.zeros(3, 2)
    options.rootRank = 2
    for group in groups[1:]:
        group.gather_single(whole.zero_(), torch.full((2,), rank + 1.0), options).wait()
        assert whole[:, 1].tolist() == ([1, 2, 3] if rank == 2 else [0, 0, 0])


@checks.append
def a_group_can_be_split():
    members = [0, 2] if rank != 1 else [1]
    group = dist.group.WORLD.split_group(members)
    group.allreduce(tensor := torch.tensor(rank + 1)).wait()
    assert (group.size(), tensor) == (len(members), [4, 2, 4][rank])


@checks.append
def another_backend_for_other_devices_is_kept_or_refused():
    group = dist.new_group(backend="cpu:ringtune,meta:gloo")
    dist.all_reduce(tensor := torch.ones(1), group=group)
    assert tensor == 3
    if is_recent:
        assert [group._get_backend(torch.device(one)).name() for one in ["cpu", "meta"]] == [
            "ringtune",
            "gloo",
        ]
    else:
        with pytest.raises(ringtune.Error, match=r"needs PyTorch 2\.14"):
            group.allreduce(torch.ones(1, device="meta"))


for check in checks:
    check()

# A server takes messages from any rank, while those that have sent theirs leave.
if rank == 1:
    assert {dist.recv(torch.zeros(1)) for _ in range(2)} == {0, 2}
    with pytest.raises(ringtune.Error, match="has died or left"):
        dist.recv(torch.zeros(1))
else:
    time.sleep(rank * 0.6)
    dist.send(torch.zeros(1), 1)
dist.destroy_process_group()
os.write(1, f"{len(checks)} checks passed\n".encode())
