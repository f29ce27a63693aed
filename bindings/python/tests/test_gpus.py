"""CUDA tensors, as far as the stand-in for a GPU can show. `ranks/stand_in.py` says how."""

import json
from pathlib import Path

import pytest

STAND_IN = Path(__file__).parents[3] / "target/debug/deps/libringtune_stand_in.so"


@pytest.fixture(autouse=True)
def stand_in(monkeypatch, tmp_path, own_environment):
    (tmp_path / "libcuda.so.1").symlink_to(STAND_IN.resolve(strict=True))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    # Each message then has one block, and each collective all of them.
    monkeypatch.setenv("STAND_IN", json.dumps({"multiprocessors": 2}))


@pytest.mark.parametrize(("transport", "ranks"), [("Auto", 3), ("Tcp", 2)])
def test_the_bundles_checks_pass(launch, monkeypatch, transport, ranks):
    monkeypatch.setenv("RINGTUNE_TRANSPORT", transport)
    assert launch("gpus.py", ranks).count("is right") == ranks


def test_a_first_message_needs_only_its_two_ranks(launch):
    assert launch("gpu_pipeline.py", 3).count("is right") == 3


def test_a_failed_call_ends_the_process_before_its_output_is_used(launch):
    with pytest.raises(AssertionError, match=r"a call on GPU 0 has failed.*rank 1 ") as ended:
        launch("gpu_failure.py")
    assert "the output is used:" not in str(ended.value)


def test_it_raises_instead_when_pytorchs_variable_says_so(launch, monkeypatch):
    monkeypatch.setenv("TORCH_NCCL_ASYNC_ERROR_HANDLING", "0")
    assert "raised: rank 1 " in launch("gpu_failure.py")
