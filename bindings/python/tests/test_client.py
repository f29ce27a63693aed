import ctypes
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import ringtune

PLUGIN = "libnccl-tuner-ringtune.so"
RULE = {"collective": "AllReduce", "minBytes": 0, "maxBytes": 99, "algorithm": "Ring", "channels": 2}


def write_profiles(version="2.30.7"):
    profile = {"backend": "Nccl", "nodes": 2, "rules": [], "env": {"NCCL_NTHREADS": "256"}}
    profile["fingerprint"] = {"ncclVersion": version, "gpu": "H100"}
    buckets = {
        "net": {"datatype": "Bf16", "bytes": "4Mi", "rules": [RULE]},
        "zero": {"parallelism": "Sharded", "bytes": 8192, "gatherBytes": 4096},
    }
    profiles = [
        profile | {"ranks": 16, "buckets": buckets},
        profile | {"ranks": 2, "buckets": {"net": {"bytes": "1Mi"}}},
    ]
    Path("profile.json").write_text(json.dumps(profiles))
    os.environ.update(
        WORLD_SIZE="16", LOCAL_WORLD_SIZE="8", RINGTUNE_NCCL_VERSION=version, RINGTUNE_GPU="H100"
    )


def test_the_client_does_not_import_pytorch():
    script = "import sys; sys.modules['torch'] = None\n"
    script += "import ringtune; print(ringtune.load('profile.json').apply())"
    write_profiles()
    assert (
        subprocess.check_output([sys.executable, "-c", script], text=True)
        == "Tuned(revision=None, 2 profile(s))\n"
    )


def test_each_framework_gets_the_buckets_of_the_jobs_shape_in_its_own_unit():
    write_profiles()
    tuned = ringtune.load("profile.json", workload="net")
    assert tuned.bucket_cap_mb == 4
    assert tuned.megatron_arguments == ["--overlap-grad-reduce", "--ddp-bucket-size", "2097152"]
    assert tuned.horovod_environment == {"HOROVOD_FUSION_THRESHOLD": "4194304"}
    assert ringtune.load("profile.json", workload="net", nodes=2, ranks=2).bucket_cap_mb == 1
    sizes = {"reduce_bucket_size": 2048, "allgather_bucket_size": 1024, "stage3_prefetch_bucket_size": 1024}
    assert ringtune.load("profile.json", workload="zero").zero_optimization == sizes


@pytest.mark.parametrize(
    "stated", [{"workload": "typo"}, {"backend": "cpu"}, {"gpu": "A100"}, {"nodes": 1, "ranks": 8}]
)
def test_what_is_not_tuned_changes_nothing_and_says_so(stated, caplog):
    write_profiles()
    tuned = ringtune.load("profile.json", **{"workload": "net"} | stated)
    settings = (
        tuned.bucket_cap_mb,
        tuned.zero_optimization,
        tuned.megatron_arguments,
        tuned.horovod_environment,
    )
    assert settings == (None, {}, [], {})
    assert "is not tuned for" in caplog.text


def test_nccl_gets_its_variables_and_the_plugin_only_if_a_rule_needs_that():
    write_profiles()
    os.environ["NCCL_TUNER_PLUGIN"] = "vendor"
    ringtune.load("profile.json", workload="zero").apply()
    assert (os.environ["NCCL_NTHREADS"], os.environ["NCCL_TUNER_PLUGIN"]) == ("256", "vendor")
    for _ in range(2):
        ringtune.load("profile.json", workload="net").apply()
    assert Path(os.environ["NCCL_TUNER_PLUGIN"]) == Path(ringtune.__file__).with_name(PLUGIN)
    assert os.environ["RINGTUNE_NEXT_TUNER"] == "vendor"
    assert json.loads(Path(os.environ["RINGTUNE_PROFILE"]).read_text())[0]["rules"][0]["channels"] == 2


def test_an_nccl_that_takes_no_path_finds_the_plugin_by_name():
    write_profiles("2.27.3")
    ringtune.load("profile.json", workload="net").apply()
    assert os.environ["NCCL_TUNER_PLUGIN"] == "ringtune"
    assert ctypes.CDLL(PLUGIN).ncclTunerPlugin_v4


def test_a_plugin_that_does_not_load_stops_the_job_before_anything_is_set():
    write_profiles()
    os.environ["RINGTUNE_NCCL_PLUGIN"] = "profile.json"
    with pytest.raises(ringtune.Error, match="plugin, which does not load"):
        ringtune.load("profile.json", workload="net").apply()
    assert "NCCL_NTHREADS" not in os.environ


def test_nccls_version_is_that_of_its_wheel(monkeypatch):
    write_profiles()
    del os.environ["RINGTUNE_NCCL_VERSION"]
    Path("nvidia_nccl_cu13-2.30.7.dist-info").mkdir()
    Path("nvidia_nccl_cu13-2.30.7.dist-info/METADATA").write_text("Name: nvidia-nccl-cu13\nVersion: 2.30.7\n")
    monkeypatch.syspath_prepend(".")
    ringtune.load("profile.json").apply()
    assert os.environ["NCCL_NTHREADS"] == "256"


def test_a_job_keeps_its_revision_and_an_untuned_cluster_stops_none(serve):
    os.environ.update(RINGTUNE_URL=serve(), RINGTUNE_CLUSTER="local", TORCHELASTIC_RUN_ID="early")
    assert ringtune.fetch(workload="net").apply().bucket_cap_mb is None
    subprocess.run(
        ["ringtune", "tune", "--budget", "1", "--max-noise", "100000", "--data-dir", "data"], check=True
    )
    early, late = ringtune.fetch(), ringtune.fetch(job="late")
    assert (early.revision, early.profiles, late.revision, late.profiles[0]["backend"]) == (0, [], 1, "Cpu")


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ({}, "refused"),
        ({"url": None}, "url: is needed; pass it, or set RINGTUNE_URL"),
        ({"job": None}, "job: is needed"),
        ({"cluster": "a/b"}, "cluster: .* is not a valid name"),
        ({"workload": "a b"}, "workload: .* is not a valid name"),
        ({"backend": "gloo"}, "choose from Cpu, Cuda, Nccl"),
        ({"nccl_version": "2"}, "nccl_version: .* is not an NCCL version"),
        ({"nodes": 2}, "give both or neither"),
        ({"timeout": -1}, "timeout: -1 is out of range"),
    ],
)
def test_a_fetch_that_fails_names_the_cause(arguments, phrase):
    os.environ["TORCHELASTIC_RUN_ID"] = "none"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        usual = {
            "url": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "cluster": "a",
            "job": "a",
            "timeout": 0.2,
        }
        with pytest.raises(ringtune.Error, match=phrase):
            ringtune.fetch(**usual | arguments)
