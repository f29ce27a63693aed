import ctypes
import json
import os
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path
from unittest import mock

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
    with pytest.raises(ringtune.Error, match="the plugin does not load"):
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


def import_a_rule():
    """Publishes the next revision of `local`, with a rule for NCCL 2.29.2 on "H100"."""
    header = "# nccl-tests version 2.17.8 nccl-headers=22902 nccl-library=22902\n"
    header += "# Collective test starting: all_reduce_perf\n# Using devices\n"
    for rank in range(2):
        header += f"#  Rank  {rank} Group  0 Pid 71 on birch device  {rank} [0000:1{rank}:00] H100\n"
    header += "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n"
    forced = "birch:71:71 [0] NCCL INFO NCCL_ALGO set by environment to Tree\n"
    for name, log, figures in [("a", "", "100.0 10.49 10.49 0"), ("b", forced, "50.0 20.97 20.97 0")]:
        row = f"1048576 262144 float sum -1 {figures} {figures}\n"
        Path(name).write_text(f"{log}{header}{row}# Out of bounds values : 0 OK\n")
    subprocess.run(
        ["ringtune", "import", "a", "b", "--publish-unconfirmed", "--data-dir", "data"], check=True
    )


def roll_back(url):
    headers = {"Authorization": "Bearer test-token"}
    urllib.request.urlopen(urllib.request.Request(f"{url}/v1/clusters/local/rollback", b"", headers)).close()


def test_a_rank_that_would_choose_differently_is_stopped_and_both_are_named(serve, tmp_path):
    import_a_rule()
    os.environ.update(RINGTUNE_URL=serve(), RINGTUNE_CLUSTER="local", RINGTUNE_JOB="j", TMPDIR=str(tmp_path))

    def fetch(rank, version="2.29.2", gpu="H100"):
        os.environ.update(RANK=str(rank), RINGTUNE_NODE=f"node-{rank}")
        return ringtune.fetch(gpu=gpu, nccl_version=version)

    fetch(0)
    with pytest.raises(ringtune.Error, match=r"(?s)node-0 has .* 2\.29\.2.*node-1 has .* 2\.31\.2"):
        fetch(1, "2.31.2")
    fetch(1, gpu="A100").apply()
    assert (bool(os.environ["RINGTUNE_SELECT"]), os.environ["RINGTUNE_USER_NCCL_PROTO"]) == (True, "")
    with pytest.raises(ringtune.Error, match="there is no cluster lokal; choose from local"):
        ringtune.fetch(cluster="lokal")


def test_a_job_that_asks_for_the_efficiency_policy_gets_no_tuner(caplog):
    write_profiles()
    tuned = ringtune.load("profile.json", workload="net")
    os.environ["NCCL_CTA_POLICY"] = "EFFICIENCY"
    tuned.apply()
    assert "NCCL_TUNER_PLUGIN" not in os.environ and "efficiency policy" in caplog.text


def test_a_new_run_under_an_old_id_starts_afresh(serve, torchrun):
    import_a_rule()
    os.environ.update(RINGTUNE_URL=serve(), RINGTUNE_CLUSTER="local")

    def under_slurm(job):
        with mock.patch.dict(os.environ, SLURM_JOB_ID=job, TORCHELASTIC_RUN_ID="456"):
            return ringtune.fetch().revision

    def under_mpirun(key):
        with mock.patch.dict(os.environ, OMPI_MCA_orte_precondition_transports=key):
            return ringtune.fetch(job="train").revision

    assert (under_slurm("7"), under_mpirun("a"), torchrun("pinned.py").split()) == (1, 1, ["1", "1"])
    roll_back(os.environ["RINGTUNE_URL"])
    assert (under_slurm("7"), under_slurm("8"), torchrun("pinned.py").split()) == (1, 0, ["0", "0"])
    assert (under_mpirun("a"), under_mpirun("b")) == (1, 0)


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
