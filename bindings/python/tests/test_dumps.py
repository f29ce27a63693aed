"""`ringtune doctor` on the flight-recorder dumps of real jobs."""

import json
import os
import pickle
import subprocess
from pathlib import Path

import pytest

EXPECTED = {
    "none": [],
    "hang": [("collective-timeout", [1])],
    "late": [("collective-timeout", [1])],
    "kill": [("collective-timeout", [1])],
    "other": [("collective-mismatch", [1])],
}


def diagnose(folder):
    findings = json.loads(subprocess.check_output(["ringtune", "doctor", "--json", folder]))["findings"]
    return [(one["code"], [culprit["rank"] for culprit in one["culprits"]]) for one in findings]


@pytest.mark.parametrize("backend", ["gloo", "ringtune"])
def test_the_broken_rank_is_named_and_its_victims_are_not(run_script, backend):
    run_script("broken_jobs.py", backend, *EXPECTED)
    assert {fault: diagnose(fault) for fault in EXPECTED} == EXPECTED

    if backend == "gloo":
        # A dump that is taken right after a call can show that call as open.
        dump = pickle.loads(Path("none/trace_0").read_bytes())
        dump["entries"][-1] |= {"retired": False, "state": "scheduled"}
        Path("none/trace_0").write_bytes(pickle.dumps(dump))
        assert diagnose("none") == []

    # People load a dump, and save it again with Python's own pickler.
    for rank, protocol in enumerate((2, 3, 5)):
        path = Path("hang", f"trace_{rank}")
        path.write_bytes(pickle.dumps(pickle.loads(path.read_bytes()), protocol))
    assert diagnose("hang") == EXPECTED["hang"]


def test_nothing_in_a_pickle_is_run():
    class Harmful:
        def __reduce__(self):
            return os.mkdir, ("made",)

    Path("trace_0").write_bytes(pickle.dumps({"version": "2.10", "pg_config": {}, "entries": [Harmful()]}))
    ended = subprocess.run(["ringtune", "doctor", "trace_0"], capture_output=True, text=True)
    assert "is not plain data, and is never run" in ended.stderr
    assert not Path("made").exists()
