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

os.environ |= {"BACKEND": "ringtune", "WORLD_SIZE": "3", "OMP_NUM_THREADS": "1", "MASTER_ADDR": "127.0.0.1"}

import torch._dynamo
from torch.testing._internal import common_distributed

import ringtune.torch  # noqa: F401


def in_gloos_place(name, path):
    text = re.sub(r"""(["'])gloo\b""", r"\1ringtune", Path(path).read_text())
    text = text.replace("Backend.GLOO", "Backend.RINGTUNE").replace("mpi, nccl and ringtune", "some backends")
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = str(path)
    exec(compile(text, path, "exec"), vars(module))
    return module


def run(cases, patterns):
    for backends in common_distributed.DistTestCases.backend_feature.values():
        if "gloo" in backends:
            backends.add("ringtune")
    fork = multiprocessing.get_context("fork").Process
    common_distributed.MultiProcessTestCase._spawn_processes = lambda case: case._start_processes(fork)
    common_distributed.TIMEOUT_DEFAULT = 90
    outcomes = {}
    for case in cases:
        for name in unittest.defaultTestLoader.getTestCaseNames(case):
            if patterns and not any(re.search(pattern, name) for pattern in patterns):
                continue
            result = unittest.TestResult()
            unittest.TestSuite([case(name)]).run(result)
            problems = [text for _, text in result.errors + result.failures]
            outcome = f"skipped: {result.skipped[0][1]}" if result.skipped else "passed"
            outcomes[name] = f"failed: {problems[0]}" if problems else outcome
            print(name, outcomes[name], file=sys.stderr, flush=True)
    print(json.dumps(outcomes))


if __name__ == "__main__":
    folder = Path(torch.__file__).parent / "testing/_internal/distributed"
    suite = in_gloos_place("distributed_test", folder / "distributed_test.py")

    class TestRingtune(suite.TestDistBackend, suite.DistributedTest._DistTestBase):
        def setUp(self):
            super().setUp()
            self._spawn_processes()

    run([TestRingtune], sys.argv[1:])
