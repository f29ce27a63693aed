from collections.abc import Sequence
from datetime import timedelta
from os import PathLike
from typing import TypeAlias

from ringtune._job import FetchRequest, JobDescription

VERSION: str

_Memory: TypeAlias = tuple[int, int] | None
_Call: TypeAlias = tuple[str, str, str, int, _Memory, _Memory]

class Error(RuntimeError): ...

def check_sweep(text: str) -> None: ...

class JobSettings:
    revision: int | None
    warnings: list[str]
    @staticmethod
    def fetch(request: FetchRequest, job: JobDescription) -> JobSettings: ...
    @staticmethod
    def load(path: str | PathLike[str], pin: str | None, job: JobDescription) -> JobSettings: ...
    def export(self, format: str) -> str: ...
    def variables(self, plugin: PathLike[str]) -> dict[str, str | None]: ...

class Handle:
    def is_done(self) -> bool: ...
    def wait(self, time: timedelta | None) -> bool: ...

class Communicator:
    def __init__(
        self,
        rank: int,
        ranks: int,
        address: tuple[str, int],
        global_ranks: Sequence[int],
        secret: str,
        timeout: timedelta,
    ) -> None: ...
    def run(self, second: bool, calls: Sequence[_Call]) -> None: ...
    def start(self, second: bool, calls: Sequence[_Call], tensors: object) -> Handle: ...
    def close(self, patience: timedelta) -> None: ...
    def abort(self) -> None: ...
