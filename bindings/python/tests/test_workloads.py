import json
import os
import subprocess
from pathlib import Path

import pytest
import torch
from torch import nn

import ringtune
import ringtune.torch


class Tangled(nn.Module):
    """Its layers run in another order than they are declared, and not all of them learn."""

    def __init__(self):
        super().__init__()
        self.last, self.first = nn.Linear(300, 2, bias=False), nn.LazyLinear(300, bias=False)
        self.norm, self.unused = nn.BatchNorm1d(300, affine=False), nn.Linear(1, 1)
        self.frozen = nn.Linear(300, 300).requires_grad_(False)

    def forward(self, data, scale):
        return {"out": [self.last(nn.functional.dropout(self.frozen(self.norm(self.first(data))))) * scale]}


def test_a_trace_follows_the_gradients_and_leaves_the_module_as_it_was():
    module, data = Tangled(), torch.randn(64, 100)
    gradient = module.last.weight.grad = torch.ones(2, 300)
    state = torch.get_rng_state()
    workload = ringtune.torch.trace(module, data, scale=2, name="tangled")
    assert [tensor.bytes for tensor in workload.tensors] == [100 * 300 * 4, 300 * 2 * 4]
    assert all(tensor.forward_micros > 0 and tensor.backward_micros > 0 for tensor in workload.tensors)
    assert (workload.datatype, workload.threads) == ("F32", torch.get_num_threads())
    assert module.last.weight.grad is gradient and gradient.eq(1).all() and module.first.weight.grad is None
    assert module.norm.num_batches_tracked == 0 and torch.get_rng_state().equal(state)


def test_what_cannot_be_traced_or_swept_is_refused():
    with pytest.raises(ringtune.Error, match="depends on no parameter"):
        ringtune.torch.trace(nn.ReLU(), torch.ones(1), name="a")
    workload = ringtune.Workload("a\nb: c", [ringtune.Tensor(4)])
    with pytest.raises(ringtune.Error, match=r"spec.workloads\[0\].name: .* is not a valid name"):
        ringtune.write_sweep("sweep.yaml", workload, name="a")
    assert not Path("sweep.yaml").exists()


def test_a_traced_module_is_tuned_and_its_job_gets_what_was_published(serve, torchrun):
    module = nn.Sequential(*(nn.Linear(128, 128) for _ in range(6)))
    workload = ringtune.torch.trace(module, torch.randn(64, 128), name="mlp")
    search = {"algorithms": ["Ring"], "channels": [1], "bucketSizes": ["128Ki"]}
    ringtune.write_sweep("sweep.yaml", workload, budget_seconds=10, max_noise_percent=100_000, search=search)
    profile = json.loads(
        subprocess.check_output(["ringtune", "tune", "sweep.yaml", "--json", "--data-dir", "data"])
    )
    published = profile["buckets"].get("mlp", {}).get("bytes")
    os.environ["RINGTUNE_URL"] = serve()
    assert torchrun("tuned.py") == f"1 {published or 25 << 20}\n" * 2
