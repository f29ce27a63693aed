import json
import os

import pytest

TRANSPORTS = [pytest.param("Shm", marks=pytest.mark.each_release), "Tcp"]


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_every_call_does_what_it_is_defined_to(launch, transport):
    os.environ["RINGTUNE_TRANSPORT"] = transport
    assert launch("calls.py", ranks=3) == "15 checks passed\n" * 3


@pytest.mark.each_release
def test_ddp_and_fsdp_train_to_the_same_losses_as_on_gloo(launch):
    results = json.loads(launch("training.py"))
    assert len(results) == 5
    for way, losses in results.items():
        assert losses["ringtune"] == pytest.approx(losses["gloo"], rel=1e-5), way
        assert losses["ringtune"][-1] < losses["ringtune"][0] / 2, way


@pytest.mark.each_release
def test_importing_it_changes_nothing_for_a_job_on_gloo(run_script):
    assert run_script("on_gloo.py") == "passed\n"


def test_a_rank_that_dies_is_named_in_the_backward_pass(torchrun):
    assert "rank 1 (on " in torchrun("dying.py")


def test_queued_calls_give_what_they_would_one_at_a_time(launch):
    assert launch("queues.py", ranks=3) == "passed\n" * 3


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_what_scripts_do_on_gloo_works(launch, transport):
    os.environ["RINGTUNE_TRANSPORT"] = transport
    assert launch("drop_in.py", ranks=3) == "21 checks passed\n" * 3


def test_pytorchs_own_tests_of_a_backend_pass(run_script):
    outcomes = json.loads(run_script("pytorch_suite.py").splitlines()[-1])
    assert {name: outcome for name, outcome in outcomes.items() if outcome.startswith("failed")} == {}
    assert list(outcomes.values()).count("passed") >= 127
