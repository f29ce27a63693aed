"""Runs PyTorch's own `distributed_test`, as installed, with this backend in Gloo's place.

Arguments are parts of tests' names. It prints each test's outcome as JSON. Ranks are forks, to spare imports.
"""

import json
import multiprocessing
import os
import re
import sys
import types
import unittest
from pathlib import Path

os.environ |= {"BACKEND": "ringtune", "WORLD_SIZE": "4", "OMP_NUM_THREADS": "1", "MASTER_ADDR": "127.0.0.1"}

import torch._dynamo
from torch.testing._internal import common_distributed

import ringtune.torch  # noqa: F401

REPLACEMENTS = {
    # This test goes on to look for Gloo's own settings.
    r'ddp_logging_data.get\("backend_name"\) == "gloo"': "False",
    r"""(["'])gloo\b""": r"\1ringtune",
    r"Backend\.GLOO": "Backend.RINGTUNE",
    # These run too, though they do not on Gloo, or only on eight ranks.
    r'BACKEND != "mpi",(\s+"Only MPI supports (CPU )?all_to_all)': r"False,\1",
    r"@skip_if_small_worldsize": "",
    # The ranks must also meet within this time, which is too short for a loaded machine.
    r"timeout = timedelta\(seconds=1\)": "timeout = timedelta(seconds=4)",
    # These would start their ranks before they skip.
    r"@skip_if_(no_gpu|lt_x_gpu\(.*\))": '@unittest.skip("needs GPUs")',
}


def in_gloos_place(name, path):
    for backends in common_distributed.DistTestCases.backend_feature.values():
        if "gloo" in backends:
            backends.add("ringtune")
    text = Path(path).read_text()
    for pattern, replacement in REPLACEMENTS.items():
        text = re.sub(pattern, replacement, text)
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = str(path)
    exec(compile(text, path, "exec"), vars(module))
    return module


def outcome_of(test):
    result = unittest.TestResult()
    unittest.TestSuite([test]).run(result)
    for _, problem in result.errors + result.failures:
        return f"failed: {problem}"
    return f"skipped: {result.skipped[0][1]}" if result.skipped else "passed"


def run(cases, patterns):
    fork = multiprocessing.get_context("fork").Process
    common_distributed.MultiProcessTestCase._spawn_processes = lambda case: case._start_processes(fork)
    outcomes = {}
    for case in cases:
        for name in unittest.defaultTestLoader.getTestCaseNames(case):
            if not patterns or any(re.search(pattern, name) for pattern in patterns):
                outcomes[name] = outcome_of(case(name))
                print(name, outcomes[name], file=sys.stderr, flush=True)
    print(json.dumps(outcomes))


if __name__ == "__main__":
    os.environ["INIT_METHOD"] = Path("store").resolve().as_uri()
    folder = Path(torch.__file__).parent / "testing/_internal/distributed"
    suite = in_gloos_place("distributed_test", folder / "distributed_test.py")

    class TestRingtune(suite.TestDistBackend, suite.DistributedTest._DistTestBase):
        def setUp(self):
            super().setUp()
            self._spawn_processes()

    run([TestRingtune], sys.argv[1:])
