"""The checks find what they are meant to, on made-up crates."""

import tempfile
import unittest
from pathlib import Path

from check import circles, dependencies


def circles_in(files: dict[str, str]) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        for name, code in files.items():
            file = Path(folder, "src", name)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(code)
        return [problem.splitlines()[0] for problem in circles([folder])]


class Checks(unittest.TestCase):
    def test_a_circle_through_a_re_export(self) -> None:
        files = {"lib.rs": "mod a;\nmod b;\npub use a::{One, Two as Other};\n", "a.rs": "use crate::b::B;\n"}
        self.assertEqual(circles_in({**files, "b.rs": "use crate::Other;\n"}), ["b -> a -> b"])
        only_in_tests = "// crate::One\n#[cfg(test)]\nmod tests {\n    use crate::One;\n}\n"
        self.assertEqual(circles_in({**files, "b.rs": only_in_tests}), [])

    def test_a_child_that_uses_its_parent(self) -> None:
        files = {"lib.rs": "mod a;\n", "a/mod.rs": "mod b;\nfn f() { b::g() }\n", "a/b.rs": "use super::f;\n"}
        self.assertEqual(circles_in(files), ["a::b -> a -> a::b"])

    def test_a_dependency_through_another_crate(self) -> None:
        found = dependencies({"ringtune-nccl-plugin": ["ringtune-job"], "ringtune-job": ["ringtune-api"]})
        self.assertEqual(
            [problem.split(": ")[1] for problem in found],
            ["ringtune-nccl-plugin -> ringtune-job -> ringtune-api"],
        )
